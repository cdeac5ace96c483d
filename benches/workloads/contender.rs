//! A contender's process, from both sides. It answers each line of input with one round.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use gst::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Options;
use crate::bare;
use crate::feed::{self, Chain, Profile};
use crate::sources;
use crate::workloads::{Feed, Workload};

/// Marks our lines among whatever the libraries print.
const ANSWER: &str = "answer: ";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Nvinfer,
    /// With these further config keys.
    Rsinfer(&'static str),
    Bare,
    /// The feed with no element: the floor under every CPU figure.
    Feeder,
}

#[derive(Clone, Copy)]
pub struct Contender {
    pub label: &'static str,
    pub role: Role,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Round {
    pub rate: f64,
    pub cpu_us_per_frame: Option<f64>,
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    /// rsinfer's stages under load, and with one buffer in flight.
    pub profiles: [Profile; 2],
}

fn answer(value: &impl Serialize) {
    println!("\n{ANSWER}{}", serde_json::to_string(value).unwrap());
}

pub fn serve(workload: &Workload, contender: &Contender, options: &Options) {
    let time = Duration::from_secs_f64(options.seconds);
    let (factory, keys) = match contender.role {
        Role::Bare => {
            let model = bare::load(&workload.stages[0]);
            answer(&Vec::<Value>::new());
            return std::io::stdin().lines().for_each(|_| {
                answer(&Round {
                    rate: model.engine_rate(time).unwrap(),
                    ..Round::default()
                })
            });
        }
        Role::Nvinfer => ("nvinfer", ""),
        Role::Rsinfer(keys) => ("rsinfer", keys),
        Role::Feeder => ("identity", ""),
    };
    let configs: Vec<_> = workload
        .stages
        .iter()
        .map(|stage| stage.config(keys))
        .collect();
    let element = |config: &tempfile::NamedTempFile| {
        let element = gst::ElementFactory::make(factory).build().unwrap();
        if contender.role != Role::Feeder {
            element.set_property("config-file-path", config.path().to_str());
        }
        element
    };
    let streams = if let Feed::Streams(count) = workload.feed {
        count
    } else {
        1
    };
    let chain = || {
        Chain::new(
            configs.iter().map(element).collect(),
            sources::open(workload.feed, options),
        )
    };
    let mut chains: Vec<_> = std::thread::scope(|scope| {
        let starting: Vec<_> = (0..streams).map(|_| scope.spawn(chain)).collect();
        starting.into_iter().map(|it| it.join().unwrap()).collect()
    });

    let is_compared = contender.role != Role::Feeder && !matches!(workload.feed, Feed::Streams(_));
    let sample = if is_compared {
        chains[0].sample()
    } else {
        Vec::new()
    };
    feed::warm_up(&mut chains, workload.in_flight, time / 2);
    answer(&sample);
    for _ in std::io::stdin().lines() {
        let loaded = feed::run(&mut chains, workload.in_flight, time);
        let idle = feed::run(&mut chains, 1, time / 3);
        let per_frame = if let Feed::Batches {
            objects: objects @ 1..,
            ..
        } = workload.feed
        {
            objects
        } else {
            1
        };
        answer(&Round {
            rate: loaded.frames as f64 * f64::from(per_frame) / loaded.time.as_secs_f64(),
            cpu_us_per_frame: Some(loaded.cpu.as_secs_f64() * 1e6 / loaded.frames as f64),
            p50_ms: Some(idle.latency_ms(0.5)),
            p99_ms: Some(idle.latency_ms(0.99)),
            profiles: [loaded.profile, idle.profile],
        });
    }
    // SAFETY: ends the process at once; tearing down is not measured.
    unsafe { libc::_exit(0) }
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

    /// Gives the results of the first buffer, where the contender has any.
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
