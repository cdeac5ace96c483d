//! A contender's process, from both sides. It answers each line of input: the first with a warm-up,
//! and each further one with a round.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use gst::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::feed::{self, Chain, Profile};
use crate::workloads::{Feed, Workload};
use crate::{Options, bare, sources};

/// Marks our lines among whatever the libraries print.
const ANSWER: &str = "answer: ";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Nvinfer,
    /// With these further config keys.
    Rsinfer(&'static str),
    Bare,
    /// CUDA's own copy of a frame to the GPU.
    Upload {
        is_pinned: bool,
    },
    /// The feed with no element.
    Feeder,
    /// That and the bare engine at once, which have only the GPU in common. The rate is the
    /// engine's or the feed's.
    Neighbours {
        is_engines_rate: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Contender {
    pub label: &'static str,
    pub role: Role,
    /// In place of the workload's.
    pub feed: Option<Feed>,
}

impl Contender {
    pub fn new(label: &'static str, role: Role) -> Self {
        Self {
            label,
            role,
            feed: None,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Round {
    pub rate: f64,
    pub cpu_us_per_frame: Option<f64>,
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    pub lanes: Option<u32>,
    /// The last element's items for each frame, and for each batch.
    pub items_each: [Option<f64>; 2],
    /// rsinfer's stages under load, and with one buffer in flight.
    pub profiles: [Profile; 2],
}

fn answer(value: &impl Serialize) {
    println!("\n{ANSWER}{}", serde_json::to_string(value).unwrap());
}

/// For a contender that has no results, and only a rate.
fn serve_rates(mut rate: impl FnMut() -> f64) {
    answer(&Vec::<Value>::new());
    for _ in std::io::stdin().lines() {
        answer(&Round {
            rate: rate(),
            ..Round::default()
        });
    }
}

pub fn serve(workload: &Workload, contender: &Contender, options: &Options) {
    let time = Duration::from_secs_f64(options.seconds);
    match contender.role {
        Role::Bare => {
            let model = bare::load(workload.stages.last().unwrap());
            serve_rates(|| model.engine_rate(time).unwrap());
        }
        Role::Upload { is_pinned } => {
            let upload = bare::Upload::new(is_pinned);
            serve_rates(|| upload.rate(time));
        }
        Role::Nvinfer => serve_elements(workload, contender, "nvinfer", "", options),
        Role::Rsinfer(keys) => serve_elements(workload, contender, "rsinfer", keys, options),
        Role::Feeder => serve_elements(workload, contender, "identity", "", options),
        Role::Neighbours { is_engines_rate } => {
            let model = bare::load(workload.stages.last().unwrap());
            let identity = gst::ElementFactory::make("identity").build().unwrap();
            let mut chains = [Chain::new(
                vec![identity],
                sources::open(workload.feed, options),
            )];
            serve_rates(|| {
                std::thread::scope(|scope| {
                    let engine = scope.spawn(|| model.engine_rate(time).unwrap());
                    let run = feed::run(&mut chains, workload.in_flight, time);
                    let engines_rate = engine.join().unwrap();
                    let feeds_rate = run.fed.items as f64 / run.time.as_secs_f64();
                    if is_engines_rate {
                        engines_rate
                    } else {
                        feeds_rate
                    }
                })
            });
        }
    }
    // SAFETY: ends the process at once; tearing down is not measured.
    unsafe { libc::_exit(0) }
}

fn serve_elements(
    workload: &Workload,
    contender: &Contender,
    factory: &str,
    keys: &str,
    options: &Options,
) {
    let feed = contender.feed.unwrap_or(workload.feed);
    let configs = Vec::from_iter(workload.stages.iter().map(|stage| stage.config(keys)));
    let element = |config: &tempfile::NamedTempFile| {
        let element = gst::ElementFactory::make(factory).build().unwrap();
        if contender.role != Role::Feeder {
            element.set_property("config-file-path", config.path().to_str());
        }
        element
    };
    let chain = || {
        let elements = configs.iter().map(element).collect();
        Chain::new(elements, sources::open(feed, options))
    };
    let streams = if let Feed::Streams(count) = feed {
        count
    } else {
        1
    };
    let mut chains: Vec<_> = std::thread::scope(|scope| {
        let starting: Vec<_> = (0..streams).map(|_| scope.spawn(chain)).collect();
        starting.into_iter().map(|it| it.join().unwrap()).collect()
    });
    let asked = chains[0].negotiate();
    let in_flight = workload
        .in_flight
        .max(if workload.is_file { asked } else { 0 });

    // Where batches are filled across buffers, so are those of the sample.
    let is_untidy = workload.is_file || matches!(feed, Feed::Crowd(_) | Feed::Varying(_));
    let sampled = match feed {
        _ if contender.role == Role::Feeder => 0,
        Feed::Streams(_) => 0,
        _ if is_untidy => workload.in_flight,
        _ => 1,
    };
    answer(&chains[0].sample(sampled));

    let time = Duration::from_secs_f64(options.seconds);
    for (index, _) in std::io::stdin().lines().enumerate() {
        if index == 0 {
            feed::warm_up(&mut chains, in_flight);
            answer(&Round::default());
            continue;
        }
        let loaded = feed::run(&mut chains, in_flight, time);
        let idle = feed::run(&mut chains, 1, time / 3);
        let items = loaded.fed.items * u64::from(workload.items_each);
        answer(&Round {
            rate: items as f64 / loaded.time.as_secs_f64(),
            cpu_us_per_frame: Some(loaded.cpu.as_secs_f64() * 1e6 / loaded.fed.frames as f64),
            p50_ms: Some(idle.latency_ms(0.5)),
            p99_ms: Some(idle.latency_ms(0.99)),
            lanes: chains[0].lanes().last().copied(),
            items_each: ["frames", "batches"].map(|it| chains[0].items_for_each(it)),
            profiles: [loaded.profile, idle.profile],
        });
    }
}

pub struct Process {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub fn start(workload: &str, contender: usize) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(std::env::args_os().skip(1))
            .arg("--serve")
            .arg(format!("{workload}/{contender}"));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            lines: BufReader::new(child.stdout.take().unwrap()).lines(),
            child,
        }
    }

    fn read<T: DeserializeOwned>(&mut self) -> T {
        let line = self
            .lines
            .by_ref()
            .map(Result::unwrap)
            .find(|line| line.starts_with(ANSWER));
        serde_json::from_str(&line.expect("a contender ended early")[ANSWER.len()..]).unwrap()
    }

    /// Gives the results of the first buffers, where the contender has any.
    pub fn wait_until_ready(&mut self) -> Vec<Value> {
        self.read()
    }

    pub fn round(&mut self) -> Round {
        writeln!(self.child.stdin.as_mut().unwrap()).unwrap();
        self.read()
    }

    /// MiB of the host's memory, and of the GPU's where nvidia-smi tells.
    pub fn memory(&self) -> [Option<u64>; 2] {
        let pid = self.child.id();
        let field = |text: &str, prefix: &str| {
            text.lines().find_map(|line| {
                line.strip_prefix(prefix)?
                    .split_whitespace()
                    .next()?
                    .parse::<u64>()
                    .ok()
            })
        };
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let smi = Command::new("nvidia-smi")
            .args([
                "--query-compute-apps=pid,used_memory",
                "--format=csv,noheader",
            ])
            .output();
        [
            field(&status, "VmRSS:").map(|kib| kib >> 10),
            smi.ok()
                .and_then(|smi| field(&String::from_utf8_lossy(&smi.stdout), &format!("{pid},"))),
        ]
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        _ = self.child.wait();
    }
}
