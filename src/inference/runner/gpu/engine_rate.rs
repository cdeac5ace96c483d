//! The limit of a model's speed: its engine alone, as one CUDA graph on each lane.

use std::time::{Duration, Instant};

use super::plan::Plan;
use super::queue::GpuQueue;
use crate::foreign::cuda::{Event, Graph};
use crate::foreign::tensorrt::{Context, between_setups};
use crate::inference::runner::lanes::Lanes;
use crate::values::error::Result;

/// Launches queued on each lane.
const AHEAD: usize = 3;

struct BareLane<'a> {
    queue: &'a GpuQueue,
    context: &'a mut Context,
    /// `None` where the lane itself runs without graphs.
    graph: Option<Graph>,
}

impl BareLane<'_> {
    fn launch(&mut self) -> Result<()> {
        let stream = self.queue.stream();
        // SAFETY: the lane owns the context and its memory, and waits for its stream at its end.
        unsafe {
            match &self.graph {
                Some(graph) => graph.launch(stream),
                None => self.context.enqueue(stream),
            }
        }
    }
}

pub fn measure(lanes: &Lanes<Plan>, time: Duration) -> Result<f64> {
    let lanes = lanes.in_use();
    let mut held: Vec<_> = lanes.iter().map(|lane| lane.lock()).collect();
    let mut bare = Vec::new();
    for lane in &mut held {
        let lane = &mut **lane;
        let has_graphs = lane.programs.has_graphs();
        let context = lane.programs.largest_context(&lane.queue)?;
        let queue = &lane.queue;
        let stream = queue.stream();
        queue.fill_picture_input()?;
        // SAFETY: as in `launch`.
        let mut enqueue = || unsafe { context.enqueue(stream) };
        enqueue()?;
        let graph = has_graphs.then(|| between_setups(|| stream.capture(enqueue)));
        bare.push(BareLane {
            graph: graph.flatten().transpose()?,
            queue,
            context,
        });
    }
    let batch = bare[0].context.batch();
    let launches = launch_for(&mut bare, time)?;
    Ok(launches * batch as f64)
}

/// Launches a second.
fn launch_for(lanes: &mut [BareLane], time: Duration) -> Result<f64> {
    let device = lanes[0].queue.stream().device();
    let events = (0..lanes.len() * AHEAD).map(|_| Event::new(device));
    let events = events.collect::<Result<Vec<_>>>()?;
    let began = Instant::now();
    let mut launches = 0;
    while launches == 0 || began.elapsed() < time {
        let lane = &mut lanes[launches % lanes.len()];
        let event = &events[launches % events.len()];
        while !event.is_reached()? {}
        lane.launch()?;
        event.record(lane.queue.stream())?;
        launches += 1;
    }
    for lane in lanes {
        lane.queue.stream().synchronize()?;
    }
    Ok(launches as f64 / began.elapsed().as_secs_f64())
}
