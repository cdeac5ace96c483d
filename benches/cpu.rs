//! What the element adds to ONNX Runtime's own time for a detector, from 1080p NV12 frames, how NMS
//! on the host grows with the candidates, and what the tracker takes.

#[path = "../tests/support/nvds.rs"]
mod nvds;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Parser;
use gst::prelude::*;
use gstrsinfer::{Item, Model, Picture};

const ROUNDS: usize = 100;
/// Few enough that a shared machine keeps its speed within a round.
const FRAMES: usize = 20;

#[derive(Parser)]
struct Options {
    /// The folder that tools/bench_models.py filled.
    #[arg(long)]
    models: PathBuf,
    /// A detector that takes BGR / 255 as fp32 and gives rows of x1, y1, x2, y2, score, class.
    #[arg(long)]
    detector: PathBuf,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

fn element(options: &Options) -> gst_check::Harness {
    let config = tempfile::NamedTempFile::new().unwrap();
    let keys = "backend=cpu\ndecoder=rows\nnum-detected-classes=80\ncluster-mode=2\n\
                scaling-filter=1\nmodel-color-format=1\nnet-scale-factor=0.00392156862745098";
    let detector = options.detector.canonicalize().unwrap();
    let text = format!("[property]\nonnx-file={}\n{keys}\n", detector.display());
    std::fs::write(&config, text).unwrap();
    let element = gst::ElementFactory::make("rsinfer").build().unwrap();
    element.set_property("config-file-path", config.path().to_str());
    let mut harness = gst_check::Harness::with_element(&element, Some("sink"), Some("src"));
    harness.set_src_caps_str("video/x-raw,format=NV12,width=1920,height=1080,framerate=30/1");
    harness
}

/// Milliseconds for each frame of one round.
fn time(round: impl FnOnce()) -> f64 {
    let began = Instant::now();
    round();
    began.elapsed().as_secs_f64() * 1e3 / FRAMES as f64
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Gives the microseconds to decode and suppress this many scattered boxes, at each call.
fn suppression(options: &Options, candidates: usize) -> impl Fn() -> f64 + use<> {
    let path = options.models.join(format!("scattered{candidates}.onnx"));
    let keys = [
        ("backend", "cpu"),
        ("decoder", "rows"),
        ("cluster-mode", "2"),
    ];
    let model = Model::from_file(path, &keys).unwrap();
    let item = Item::whole(&Picture::rgb(640, 360, vec![0; 640 * 360 * 3]).unwrap());
    // On the CPU the engine runs in `submit`, and only decoding is left for `wait`.
    move || {
        let pending = model.submit(std::slice::from_ref(&item)).unwrap();
        let began = Instant::now();
        let kept = pending.wait().unwrap()[0].objects().len();
        assert!((candidates / 2..=candidates).contains(&kept));
        began.elapsed().as_secs_f64() * 1e6
    }
}

fn print_suppression(options: &Options) {
    let counts = [300, 3000, 30_000];
    let timers = counts.map(|candidates| suppression(options, candidates));
    // They take turns, each after a call that fills the caches.
    let time = |timer: &dyn Fn() -> f64| [timer(), timer()][1];
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| timers.each_ref().map(|timer| time(timer))));
    println!("\n| Candidates | µs | Against a tenth of them |\n|--:|--:|--:|");
    for (index, candidates) in counts.into_iter().enumerate() {
        let time = median(rounds.iter().map(|times| times[index]).collect());
        let growth = index.checked_sub(1).map(|fewer| {
            let ratios = rounds.iter().map(|times| times[index] / times[fewer]);
            format!("{:.1}x", median(ratios.collect()))
        });
        println!(
            "| {candidates} | {time:.0} | {} |",
            growth.unwrap_or_default()
        );
    }
}

/// Microseconds in `rsinfertrack` for a frame of 100 walkers, which `frame` puts on a buffer.
fn tracking(frame: impl Fn(i32, &[[f32; 4]]) -> gst::Buffer) -> f64 {
    let mut harness = gst_check::Harness::new_parse("rsinfertrack threshold=0");
    harness.set_src_caps(nvds::caps("NV12", 1920, 1080));
    let round = |number: i32| {
        let walker = |index: i32| {
            let walked = number % 400 * (index % 5 - 2) / 2;
            [400 + index * 53 % 1100 + walked, index * 89 % 900, 50, 120].map(|it| it as f32)
        };
        let buffer = frame(number, &Vec::from_iter((0..100).map(walker)));
        let began = Instant::now();
        let tracked = harness.push_and_pull(buffer).unwrap();
        let time = began.elapsed().as_secs_f64() * 1e6;
        drop(tracked);
        time
    };
    median((0..400).map(round).collect())
}

fn print_tracking() {
    let batched = tracking(|frame_num, boxes| {
        let mut buffer = gst::Buffer::new();
        let slot = nvds::Slot {
            source: 0,
            batch_id: 0,
            frame_num,
        };
        nvds::add_batch_meta(buffer.make_mut(), &[slot], [1920, 1080]);
        nvds::add_objects(
            &buffer,
            0,
            &Vec::from_iter(boxes.iter().copied().map(nvds::Object::at)),
        );
        buffer
    });
    let plain = tracking(|_, boxes| {
        let mut buffer = gst::Buffer::new();
        for bounds in boxes.iter().map(|bounds| bounds.map(|it| it as u32)) {
            gst_video::VideoRegionOfInterestMeta::add(buffer.make_mut(), "person", bounds.into());
        }
        buffer
    });
    println!("\n| rsinfertrack, 100 objects | µs |\n|---|--:|");
    println!("| In a batch meta | {batched:.0} |\n| On plain video | {plain:.0} |");
}

fn main() {
    let options = Options::parse();
    gst::init().unwrap();
    gstrsinfer::plugin_register_static().unwrap();
    let mut harness = element(&options);
    let pixels = (0..1920 * 1620).map(|index: usize| (index * 7919 % 251) as u8);
    let frame = gst::Buffer::from_mut_slice(pixels.collect::<Vec<_>>());

    let keys = [("backend", "cpu"), ("network-type", "100")];
    let engine = Model::from_file(&options.detector, &keys).unwrap();
    let first_rate = engine.engine_rate(Duration::from_secs(1)).unwrap();
    let round_time = Duration::from_secs_f64(FRAMES as f64 / first_rate);

    // They take turns, so that a change in the machine's speed meets all three.
    let mut round = || {
        let bare = 1e3 / engine.engine_rate(round_time).unwrap();
        let streamed = time(|| {
            (0..FRAMES).for_each(|_| _ = harness.push(frame.copy()).unwrap());
            (0..FRAMES).for_each(|_| drop(harness.pull().unwrap()));
        });
        let single =
            time(|| (0..FRAMES).for_each(|_| drop(harness.push_and_pull(frame.copy()).unwrap())));
        [bare, streamed, single]
    };
    round();
    let rounds: Vec<_> = (0..ROUNDS).map(|_| round()).collect();

    println!("\n| On the CPU | ms a frame | Added |\n|---|--:|--:|");
    let labels = ["ONNX Runtime alone", "rsinfer", "rsinfer, one in flight"];
    for (index, label) in labels.iter().enumerate() {
        let milliseconds = median(rounds.iter().map(|times| times[index]).collect());
        let ratio = median(rounds.iter().map(|times| times[index] / times[0]).collect());
        let added = (ratio - 1.0) * 100.0;
        println!("| {label} | {milliseconds:.2} | {added:.1}% |");
    }
    print_suppression(&options);
    print_tracking();
}
