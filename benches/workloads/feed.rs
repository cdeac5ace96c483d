//! Pushes buffers through a chain of elements with a bounded number in flight, and times them.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use gst::prelude::*;
use serde_json::Value;

use crate::nvds;
use crate::sources::Source;

/// The first buffer also waits for kernels to be compiled.
const PATIENCE: Duration = Duration::from_secs(120);
const LEAST_BUFFERS: usize = 4;
const MOST_SOURCES: u32 = 80;

pub struct Chain {
    elements: Vec<gst::Element>,
    pipeline: gst::Pipeline,
    /// Ours, before and after the elements.
    pads: [gst::Pad; 2],
    arrivals: Receiver<(Instant, gst::Buffer)>,
    source: Source,
}

impl Chain {
    pub fn new(elements: Vec<gst::Element>, source: Source) -> Self {
        let (arrived, arrivals) = mpsc::channel();
        let start = gst::Pad::new(gst::PadDirection::Src);
        let end = gst::Pad::builder(gst::PadDirection::Sink)
            .event_function(|_, _, _| true)
            .chain_function(move |_, _, buffer| {
                arrived
                    .send((Instant::now(), buffer))
                    .map(|()| gst::FlowSuccess::Ok)
                    .map_err(|_| gst::FlowError::Flushing)
            });
        let pads = [start, end.build()];
        let pipeline = gst::Pipeline::new();
        pipeline.add_many(&elements).unwrap();
        elements
            .windows(2)
            .for_each(|pair| pair[0].link(&pair[1]).unwrap());
        let unchecked = gst::PadLinkCheck::empty();
        pads[0]
            .link_full(&elements[0].static_pad("sink").unwrap(), unchecked)
            .unwrap();
        elements
            .last()
            .unwrap()
            .static_pad("src")
            .unwrap()
            .link_full(&pads[1], unchecked)
            .unwrap();
        pads.iter().for_each(|pad| pad.set_active(true).unwrap());

        let chain = Self {
            elements,
            pipeline,
            pads,
            arrivals,
            source,
        };
        chain
            .pipeline
            .set_state(gst::State::Playing)
            .unwrap_or_else(|_| chain.fail());
        chain.pads[0].push_event(gst::event::StreamStart::new("bench"));
        chain.pads[0].push_event(gst::event::Caps::new(&Source::caps()));
        let segment = gst::FormattedSegment::<gst::ClockTime>::new();
        chain.pads[0].push_event(gst::event::Segment::new(&segment));
        // nvinfer skips the objects of sources that it has not been told of.
        for source in 0..MOST_SOURCES {
            chain.pads[0].push_event(nvds::pad_added(source));
        }
        chain
    }

    fn fail(&self) -> ! {
        panic!(
            "the pipeline failed: {:?}",
            self.pipeline
                .bus()
                .unwrap()
                .pop_filtered(&[gst::MessageType::Error])
        )
    }

    fn push(&self, buffer: gst::Buffer) {
        self.pads[0].push(buffer).unwrap_or_else(|_| self.fail());
    }

    fn pull(&self) -> (Instant, gst::Buffer) {
        self.arrivals
            .recv_timeout(PATIENCE)
            .unwrap_or_else(|_| self.fail())
    }

    /// The results of one buffer's first frames.
    pub fn sample(&mut self) -> Vec<Value> {
        let (buffer, _) = self.source.next();
        self.push(buffer);
        nvds::read(&self.pull().1)
    }

    pub fn stats(&self) -> Vec<String> {
        let ours = self
            .elements
            .iter()
            .filter(|element| element.has_property("stats") && element.has_property("lanes"));
        ours.map(|element| element.property::<gst::Structure>("stats").to_string())
            .collect()
    }

    fn run(&mut self, in_flight: usize, time: Duration) -> (u64, Vec<Duration>) {
        let (began, mut sent) = (Instant::now(), VecDeque::new());
        let (mut frames, mut latencies) = (0, Vec::new());
        loop {
            if sent.len() < in_flight
                && (began.elapsed() < time || latencies.len() + sent.len() < LEAST_BUFFERS)
            {
                let (buffer, count) = self.source.next();
                frames += u64::from(count);
                sent.push_back(Instant::now());
                self.push(buffer);
            } else if let Some(departure) = sent.pop_front() {
                let (arrival, _) = self.pull();
                latencies.push(arrival - departure);
            } else {
                return (frames, latencies);
            }
        }
    }
}

pub struct Run {
    pub frames: u64,
    pub time: Duration,
    /// Of the whole process, the feeder included.
    pub cpu: Duration,
    latencies: Vec<Duration>,
}

impl Run {
    pub fn latency_ms(&self, quantile: f64) -> f64 {
        self.latencies[((self.latencies.len() - 1) as f64 * quantile).round() as usize]
            .as_secs_f64()
            * 1e3
    }
}

fn cpu_time() -> Duration {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Runs all chains at once, each on a thread of its own.
pub fn run(chains: &mut [Chain], in_flight: usize, time: Duration) -> Run {
    let (began, cpu) = (Instant::now(), cpu_time());
    let runs: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = chains
            .iter_mut()
            .map(|chain| scope.spawn(move || chain.run(in_flight, time)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    let (time, cpu) = (began.elapsed(), cpu_time() - cpu);
    let mut latencies: Vec<_> = runs
        .iter()
        .flat_map(|(_, latencies)| latencies)
        .copied()
        .collect();
    latencies.sort();
    Run {
        frames: runs.iter().map(|(frames, _)| frames).sum(),
        time,
        cpu,
        latencies,
    }
}
