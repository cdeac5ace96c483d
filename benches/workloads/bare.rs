//! The limit: the engine alone, as three CUDA graphs on three streams.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use glib::prelude::*;
use gstrsinfer::foreign::cuda::{Event, Graph, Stream};
use gstrsinfer::foreign::tensorrt::Context;
use gstrsinfer::front::element::Settings;
use gstrsinfer::inference::engine::tensorrt;
use gstrsinfer::inference::engine::{Loading, Sources};
use gstrsinfer::inference::model::Request;
use gstrsinfer::values::error::Result;

use crate::workloads::Stage;

const STREAMS: usize = 3;
/// Launches queued on each stream.
const AHEAD: usize = 3;

pub fn load<T>(config: &Path, open: impl FnOnce(&Request, &Loading) -> Result<T>) -> T {
    let mut settings = Settings::default();
    settings.set("config-file-path", &config.to_str().to_value());
    let loading = Loading {
        cancelled: &AtomicBool::new(false),
        listener: &|_| {},
    };
    open(&settings.request().unwrap().0, &loading).unwrap()
}

pub struct Bare {
    lanes: Vec<(Graph, Context, Stream)>,
    events: Vec<Event>,
    batch: u32,
}

impl Bare {
    pub fn new(stage: &Stage) -> Self {
        let open = |request: &Request, loading: &Loading| {
            tensorrt::open(&request.config, &Sources::open(&request.config)?, loading)
        };
        let engine = load(stage.config("").path(), open).engine;
        let (input, batch) = (&engine.signature().inputs[0].info, stage.batch as usize);
        // Zeros would run faster than pictures do.
        let values: Vec<f32> = (0..input.bytes() * batch / 4)
            .map(|index| (index * 7919 % 256) as f32 / 255.0)
            .collect();
        let lane = |_| {
            let (stream, bindings) = (
                Stream::new(engine.device()).unwrap(),
                engine.allocate().unwrap(),
            );
            let mut context = bindings.context(batch).unwrap();
            // SAFETY: the values fit the input, and all of it outlives the wait.
            unsafe {
                stream
                    .copy(
                        bindings.address(input.binding),
                        values.as_ptr() as u64,
                        values.len() * 4,
                    )
                    .unwrap();
                context.enqueue(&stream).unwrap();
                stream.synchronize().unwrap();
                (
                    stream.capture(|| context.enqueue(&stream)).unwrap(),
                    context,
                    stream,
                )
            }
        };
        let events = (0..STREAMS * AHEAD)
            .map(|_| Event::new(engine.device()).unwrap())
            .collect();
        let mut bare = Self {
            lanes: (0..STREAMS).map(lane).collect(),
            events,
            batch: stage.batch,
        };
        bare.rate(Duration::from_millis(200));
        bare
    }

    /// Items a second.
    pub fn rate(&mut self, time: Duration) -> f64 {
        let (began, mut launches) = (Instant::now(), 0);
        while began.elapsed() < time {
            let ((graph, _, stream), event) = (
                &self.lanes[launches % STREAMS],
                &self.events[launches % self.events.len()],
            );
            while !event.is_reached().unwrap() {}
            // SAFETY: the contexts own the graphs' memory, and outlive the wait below.
            unsafe { graph.launch(stream) }.unwrap();
            event.record(stream).unwrap();
            launches += 1;
        }
        self.lanes
            .iter()
            .for_each(|(.., stream)| stream.synchronize().unwrap());
        launches as f64 * f64::from(self.batch) / began.elapsed().as_secs_f64()
    }
}
