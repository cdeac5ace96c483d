//! Keeps one camera connected, on a thread of its own. Its tracks' ids and its counts outlast a
//! connection.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gst::prelude::*;

use super::backoff::Backoff;
use super::metrics::METRICS;
use super::models::Models;
use super::plan;
use super::reporter::Reporter;
use crate::front::command::terminal;
use crate::front::flow::{Chain, Ending, Pace, Source};

const POLL: Duration = Duration::from_millis(250);
/// With this many connections that do not close, no more are made.
const MOST_STUCK_SOURCES: usize = 4;

pub struct Camera {
    pub plan: plan::Camera,
    stop: Option<mpsc::Sender<()>>,
    thread: JoinHandle<Result<()>>,
}

impl Camera {
    pub fn start(plan: plan::Camera, models: Arc<Models>, reporter: Reporter) -> Result<Self> {
        let (stop, stopping) = mpsc::channel();
        let keeper = Keeper {
            plan: plan.clone(),
            models,
            reporter: Arc::new(reporter),
            stopping,
        };
        let thread = std::thread::Builder::new().name("rsinfer-camera".into());
        Ok(Self {
            plan,
            stop: Some(stop),
            thread: thread
                .spawn(move || keeper.run())
                .context("cannot start a thread")?,
        })
    }

    /// It ends by itself only for a fault that concerns all cameras.
    pub fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn begin_stop(&mut self) {
        self.stop = None;
    }

    pub fn finish(mut self) -> Result<()> {
        self.begin_stop();
        self.thread.join().ok().context("its thread panicked")?
    }
}

struct Keeper {
    plan: plan::Camera,
    models: Arc<Models>,
    reporter: Arc<Reporter>,
    stopping: Receiver<()>,
}

/// The camera's elements, and the first of its models.
struct Elements {
    chain: Chain,
    first: gst::Element,
}

impl Keeper {
    fn run(self) -> Result<()> {
        let mut elements = self.build()?;
        let mut backoff = Backoff::default();
        let mut stuck = Vec::<Source>::new();
        let mut last_cause = String::new();
        loop {
            let began = Instant::now();
            let mut source = Source::open(&self.plan.uri, &elements.chain, Pace::Live, false);
            let (cause, had_frames) = match &source {
                Err(cause) => (format!("{cause:#}"), false),
                Ok(source) => match self.follow(source, &elements) {
                    Some(cause) => (cause, source.frames() > 0),
                    None => return Ok(()),
                },
            };
            self.reporter
                .failed(&cause, had_frames || cause != last_cause);
            last_cause = cause;
            let pause = backoff.next(if had_frames {
                began.elapsed()
            } else {
                Duration::ZERO
            });
            if source.as_mut().is_ok_and(|source| !source.close()) {
                stuck.extend(source);
            }
            if let Some(failure) = elements.chain.failure() {
                // Anything but a bad frame is the model's or the GPU's fault.
                if failure.kind::<gst::StreamError>().is_none() {
                    return Err(failure.clone().into());
                }
                elements = self.build()?;
            }
            loop {
                if self.is_stopped_within(pause) {
                    return Ok(());
                }
                self.note_times(&elements);
                stuck.retain_mut(|source| !source.close());
                if stuck.len() < MOST_STUCK_SOURCES {
                    break;
                }
            }
        }
    }

    fn is_stopped_within(&self, time: Duration) -> bool {
        self.stopping.recv_timeout(time) != Err(RecvTimeoutError::Timeout)
    }

    /// The tracker comes right after the first model, so that the others can remember its objects.
    fn build(&self) -> Result<Elements> {
        let models = (0..self.models.recipes.len()).map(|index| self.models.element(index));
        let mut elements = models.collect::<Result<Vec<_>>>()?;
        elements.insert(1, self.plan.tracker.make(|_| {})?);
        if let Some(counting) = &self.plan.counting {
            elements.push(counting.make(|_| {})?);
        }
        let (models, name) = (self.models.clone(), self.reporter.camera.clone());
        let hear = move |message: &gst::Message| {
            if let Some(text) = terminal::news(message).filter(|text| !models.has_told(text)) {
                terminal::tell(format_args!("{name}: {text}"));
            }
        };
        let reporter = self.reporter.clone();
        Ok(Elements {
            chain: Chain::start(&elements, hear, move |frame| reporter.frame(&frame))?,
            first: elements.swap_remove(0),
        })
    }

    /// Returns why the connection ended, or `None` if the camera is to stop.
    fn follow(&self, source: &Source, elements: &Elements) -> Option<String> {
        let mut is_up = false;
        while !self.is_stopped_within(POLL) {
            if !is_up && source.frames() > 0 {
                is_up = true;
                self.reporter.came_up();
            }
            self.note_times(elements);
            if let Some(failure) = elements.chain.failure() {
                return Some(failure.to_string());
            }
            match source.ending(Some(self.plan.timeout)) {
                Some(Ending::Broken(cause) | Ending::Frozen(cause)) => return Some(cause),
                Some(Ending::Complete) => return Some("its stream has ended".into()),
                None => {}
            }
        }
        None
    }

    fn note_times(&self, elements: &Elements) {
        let stats = elements.first.property::<gst::Structure>("stats");
        METRICS.note_times(&self.reporter.camera, &stats);
    }
}
