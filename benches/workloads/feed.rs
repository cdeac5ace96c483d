//! Pushes buffers through a chain of elements with a bounded number in flight, and times them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use gst::prelude::*;
use serde_json::Value;

use crate::sources::{Fed, Source};
use crate::{agreement, nvds};

/// The first buffer also waits for kernels to be compiled.
const PATIENCE: Duration = Duration::from_secs(120);
/// rsinfer decides on a lane within this time under load, or within these buffers if they take longer.
const WARM_UP: Duration = Duration::from_millis(450);
const WARM_UP_BUFFERS: u32 = 100;
const LEAST_BUFFERS: usize = 4;
const MOST_SOURCES: u32 = 80;

/// Microseconds by stage.
pub type Profile = BTreeMap<String, f64>;

pub struct Chain {
    elements: Vec<gst::Element>,
    pipeline: gst::Pipeline,
    /// Ours, before and after the elements.
    pads: [gst::Pad; 2],
    arrivals: Receiver<(Instant, gst::Buffer)>,
    source: Source,
}

impl Chain {
    fn statistic(&self, name: &str) -> Vec<u32> {
        let ours = self.elements.iter().filter(|it| it.has_property("lanes"));
        let stats = ours.map(|it| it.property::<gst::Structure>("stats"));
        stats.map(|stats| stats.get(name).unwrap()).collect()
    }

    /// Whether an rsinfer is still making a batch size or a lane ready.
    fn is_preparing(&self) -> bool {
        self.statistic("preparing").iter().any(|&count| count > 0)
    }

    /// Those that each rsinfer has now.
    pub fn lanes(&self) -> Vec<u32> {
        self.statistic("lanes-in-use")
    }

    /// The last rsinfer's items so far, for each of these: `frames` or `batches`.
    pub fn items_for_each(&self, counter: &str) -> Option<f64> {
        let last = self.elements.last().filter(|it| it.has_property("lanes"))?;
        let stats = last.property::<gst::Structure>("stats");
        let [items, others] = ["items", counter].map(|name| stats.get::<u64>(name).unwrap());
        Some(items as f64 / others as f64)
    }

    /// Offers the source the elements' memory, and gives the number of buffers that they ask for.
    pub fn negotiate(&mut self) -> usize {
        // NVMM's pools are not asked to grow, so the feed stands for another kind of decoder here.
        let mut caps = self.source.caps();
        caps.make_mut().set_features(0, None);
        let mut query = gst::query::Allocation::new(Some(&caps), true);
        self.pads[0].peer_query(&mut query);
        self.source
            .offer(query.allocation_params().next().and_then(|it| it.0));
        query
            .allocation_pools()
            .next()
            .map_or(0, |(_, _, least, _)| least as usize)
    }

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
        chain.pads[0].push_event(gst::event::Caps::new(&chain.source.caps()));
        let segment = gst::FormattedSegment::<gst::ClockTime>::new();
        chain.pads[0].push_event(gst::event::Segment::new(&segment));
        // nvinfer skips the objects of sources that it has not been told of.
        for source in 0..MOST_SOURCES {
            chain.pads[0].push_event(nvds::pad_added(source));
        }
        chain
    }

    fn fail(&self) -> ! {
        let bus = self.pipeline.bus().unwrap();
        match bus
            .pop_filtered(&[gst::MessageType::Error])
            .as_ref()
            .map(|message| message.view())
        {
            Some(gst::MessageView::Error(error)) => panic!("{}", error.error()),
            _ => panic!("the pipeline stopped without an error"),
        }
    }

    fn push(&self, buffer: gst::Buffer) {
        self.pads[0].push(buffer).unwrap_or_else(|_| self.fail());
    }

    fn pull(&self) -> (Instant, gst::Buffer) {
        self.arrivals
            .recv_timeout(PATIENCE)
            .unwrap_or_else(|_| self.fail())
    }

    /// The results of the frames of so many buffers, which are pushed at once.
    pub fn sample(&mut self, buffers: usize) -> Vec<Value> {
        for _ in 0..buffers {
            let (buffer, _) = self.source.next();
            self.push(buffer);
        }
        (0..buffers)
            .flat_map(|_| agreement::read(&self.pull().1))
            .collect()
    }

    /// The microseconds that the chain's rsinfer elements have spent in each stage.
    fn stage_totals(&self) -> Profile {
        let mut totals = Profile::new();
        for element in self.elements.iter().filter(|it| it.has_property("lanes")) {
            let stats = element.property::<gst::Structure>("stats");
            let buffers = stats.get::<u64>("buffers").unwrap() as f64;
            for (name, value) in stats.iter() {
                if let Some(stage) = name.strip_suffix("-us") {
                    *totals.entry(stage.into()).or_default() +=
                        value.get::<f64>().unwrap() * buffers;
                }
            }
        }
        totals
    }

    fn run(&mut self, in_flight: usize, time: Duration) -> (Fed, Vec<Duration>) {
        let (began, mut sent) = (Instant::now(), VecDeque::new());
        let (mut all, mut latencies) = (Fed::default(), Vec::new());
        loop {
            if sent.len() < in_flight
                && (began.elapsed() < time
                    || latencies.len() + sent.len() < in_flight.max(LEAST_BUFFERS))
            {
                let (buffer, fed) = self.source.next();
                all += fed;
                sent.push_back(Instant::now());
                self.push(buffer);
            } else if let Some(departure) = sent.pop_front() {
                let (arrival, _) = self.pull();
                latencies.push(arrival - departure);
            } else {
                return (all, latencies);
            }
        }
    }
}

pub struct Run {
    pub fed: Fed,
    pub time: Duration,
    /// Of the whole process, the feeder included.
    pub cpu: Duration,
    /// For one buffer of the first chain.
    pub profile: Profile,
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
    let before = chains[0].stage_totals();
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
    let mut profile = chains[0].stage_totals();
    for (stage, total) in &mut profile {
        *total = (*total - before[stage]) / runs[0].1.len() as f64;
    }
    let mut fed = Fed::default();
    runs.iter().for_each(|(own, _)| fed += *own);
    Run {
        fed,
        time,
        cpu,
        profile,
        latencies,
    }
}

/// Runs until the lanes have settled, every batch size that comes is ready, and pools have filled.
pub fn warm_up(chains: &mut [Chain], in_flight: usize) {
    let began = Instant::now();
    // This one also pays for the pools, which is no time to decide in.
    let first = run(chains, in_flight, WARM_UP);
    let enough = WARM_UP.max(first.time / first.latencies.len() as u32 * WARM_UP_BUFFERS);
    loop {
        let lanes = chains[0].lanes();
        run(chains, in_flight, enough);
        run(chains, 1, WARM_UP / 10);
        let is_settled = !chains[0].is_preparing() && chains[0].lanes() == lanes;
        if is_settled || began.elapsed() > PATIENCE {
            return;
        }
        while chains[0].is_preparing() {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
