//! Measures rsinfer, nvinfer and the bare engine on the same engine files. `docs/performance.md`
//! describes the method.

mod agreement;
mod bare;
mod contender;
mod feed;
#[path = "../../tests/support/nvds.rs"]
mod nvds;
mod report;
mod sources;
mod workloads;

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;

use contender::{Contender, Process, Role, Round};
use workloads::Workload;

#[derive(Parser)]
pub struct Options {
    /// The folder that tools/bench_models.py filled. Engines and results go there too.
    #[arg(long)]
    models: PathBuf,
    /// An 80-class detector that takes BGR / 255 and gives rows of x1, y1, x2, y2, score, class.
    #[arg(long)]
    detector: PathBuf,
    /// DeepStream-Yolo's libnvdsinfer_custom_impl_Yolo.so. nvinfer cannot run the detector without.
    #[arg(long)]
    parser: Option<PathBuf>,
    /// A 1080p H.265 video in MP4. Without one, frames are a test pattern and the end-to-end case is left out.
    #[arg(long)]
    video: Option<PathBuf>,
    /// Run only these workloads.
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(3..))]
    rounds: u32,
    /// The length of a round.
    #[arg(long, default_value_t = 1.0)]
    seconds: f64,
    /// Be one contender of one workload, as `workload/index`.
    #[arg(long, hide = true)]
    serve: Option<String>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let mut options = Options::parse();
    for path in [&mut options.models, &mut options.detector]
        .into_iter()
        .chain(&mut options.parser)
        .chain(&mut options.video)
    {
        *path = path
            .canonicalize()
            .unwrap_or_else(|cause| panic!("{}: {cause}", path.display()));
    }
    gst::init().unwrap();
    gstrsinfer::plugin_register_static().unwrap();
    let mut workloads = workloads::all(&options);
    if let Some((name, index)) = options
        .serve
        .as_deref()
        .and_then(|serve| serve.split_once('/'))
    {
        let workload = workloads
            .iter()
            .find(|workload| workload.name == name)
            .unwrap();
        return contender::serve(
            workload,
            &workload.contenders[index.parse::<usize>().unwrap()],
            &options,
        );
    }
    workloads.retain(|workload| {
        options.only.is_empty() || options.only.iter().any(|name| name == workload.name)
    });

    let has_nvinfer = gst::ElementFactory::find("nvinfer").is_some();
    if !has_nvinfer {
        println!("nvinfer is not installed, so it is left out.");
    }
    let mut stages: Vec<_> = workloads
        .iter()
        .flat_map(|workload| &workload.stages)
        .collect();
    stages.sort_by_key(|stage| stage.engine.clone());
    stages.dedup_by_key(|stage| stage.engine.clone());
    std::thread::scope(|scope| {
        stages
            .iter()
            .for_each(|stage| _ = scope.spawn(|| stage.build_engine()))
    });
    sources::prepare_frames(&options);

    let (mut rows, path) = (Vec::new(), options.models.join("results.json"));
    for workload in &workloads {
        let with_nvinfer = has_nvinfer && (options.parser.is_some() || !workload.needs_parser());
        let entered = workload.contenders.iter().enumerate();
        let entered = entered.filter(|(_, it)| with_nvinfer || it.role != Role::Nvinfer);
        let measured = if workload.times_starts {
            entered
                .map(|(index, it)| time_starts(workload, index, it, &options))
                .collect()
        } else {
            measure(workload, entered, &options)
        };
        report::print(&measured);
        rows.extend(measured);
        std::fs::write(&path, serde_json::to_string_pretty(&rows).unwrap()).unwrap();
    }
    println!("The figures are in {}", path.display());
    assert!(
        rows.iter().all(report::Row::agrees),
        "the results differ between contenders"
    );
}

/// From a process's start to its first results, as the latency. The rate is starts a second.
fn time_starts(
    workload: &Workload,
    index: usize,
    contender: &Contender,
    options: &Options,
) -> report::Row {
    let start = |_| {
        let began = Instant::now();
        let mut process = Process::start(workload.name, index);
        assert!(!process.wait_until_ready().is_empty());
        let seconds = began.elapsed().as_secs_f64();
        Round {
            rate: 1.0 / seconds,
            p50_ms: Some(seconds * 1e3),
            ..Round::default()
        }
    };
    let rounds = Vec::from_iter((0..options.rounds).map(start));
    report::Row::new(workload.name, contender.label, &rounds, [None; 2], None)
}

/// Each contender is a process, so that its memory is its own. They take turns, round by round.
fn measure<'a>(
    workload: &Workload,
    entered: impl Iterator<Item = (usize, &'a Contender)>,
    options: &Options,
) -> Vec<report::Row> {
    let mut processes: Vec<_> = entered
        .map(|(index, contender)| (contender, Process::start(workload.name, index)))
        .collect();
    let samples: Vec<_> = processes
        .iter_mut()
        .map(|(_, process)| process.wait_until_ready())
        .collect();
    // In turn, since each finds out for itself which lanes pay.
    for (_, process) in &mut processes {
        process.round();
    }
    let mut rounds = vec![Vec::new(); processes.len()];
    for _ in 0..options.rounds {
        processes
            .iter_mut()
            .zip(&mut rounds)
            .for_each(|((_, process), rounds)| rounds.push(process.round()));
    }
    let reference = samples.iter().position(|sample| !sample.is_empty());
    let rows = processes.iter().zip(rounds).zip(&samples).map(
        |(((contender, process), rounds), sample)| {
            let agreement = reference
                .filter(|_| !sample.is_empty())
                .map(|reference| agreement::compare(&samples[reference], sample));
            report::Row::new(
                workload.name,
                contender.label,
                &rounds,
                process.memory(),
                agreement,
            )
        },
    );
    rows.collect()
}
