//! A started element: its two threads, and the state that they share with the pads.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use gst::prelude::*;
use gst::{FlowError, FlowSuccess};
use parking_lot::Mutex;

use super::bus;
use super::gate::Gate;
use super::input::Input;
use super::output::Output;
use super::session::Session;
use super::settings::Settings;
use super::stats::Stats;
use super::work::{Incoming, Ticket};
use crate::config::{Config, SelectConfig};
use crate::engine::onnxruntime::Interrupter;
use crate::error::{Error, ErrorKind, Result, error};
use crate::exit::{self, Busy, Canceller, Task};
use crate::{CAT, threads};

/// Buffers and events inside the element, at least. More lanes get more.
const QUEUE_DEPTH: usize = 8;
/// A thread stuck in downstream, in a parser or in a build is left behind after this long.
const STOP_TIMEOUT: Duration = Duration::from_millis(1500);

/// The settings that act at once when they change.
pub struct Live {
    pub select: SelectConfig,
    pub filter_out_class_ids: BTreeSet<u32>,
}

impl From<&Config> for Live {
    fn from(config: &Config) -> Self {
        Self {
            select: config.select.clone(),
            filter_out_class_ids: config.decode.filter_out_class_ids.clone(),
        }
    }
}

impl Live {
    /// These settings, after `change` to a config that has them.
    pub fn with(&self, change: impl FnOnce(&mut Config) -> Result<()>) -> Result<Self> {
        let mut config = Config {
            select: self.select.clone(),
            ..Config::default()
        };
        config
            .decode
            .filter_out_class_ids
            .clone_from(&self.filter_out_class_ids);
        change(&mut config)?;
        Ok(Self::from(&config))
    }
}

pub fn catch_panic(work: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(error!(
            Runtime,
            "rsinfer panicked, which is a bug: {}",
            text.unwrap_or("no message")
        ))
    })
}

struct Flow {
    flushing: bool,
    failed: bool,
    epoch: u64,
    downstream: Result<FlowSuccess, FlowError>,
    /// Sticky events that a flush overtook.
    overtaken: Vec<gst::Event>,
}

pub struct Shared {
    element: glib::WeakRef<gst::Element>,
    pub name: CString,
    pub srcpad: gst::Pad,
    pub stats: Arc<Stats>,
    pub live: Mutex<Arc<Live>>,
    /// The model that new buffers get.
    pub session: Mutex<Arc<Session>>,
    /// A model that takes over at the next buffer, and its path.
    pub successor: Mutex<Option<(Arc<Session>, String)>>,
    pub stopping: AtomicBool,
    flow: Mutex<Flow>,
    failing: Mutex<()>,
    queued: Gate,
    running: Gate,
    _at_exit: Canceller,
}

impl Shared {
    /// Does nothing after the stop, since a thread that was left behind must not disturb the next run.
    pub fn post(&self, post: impl FnOnce(&gst::Element)) {
        if let Some(element) = self.element.upgrade().filter(|_| !self.is_stopping()) {
            // The last reference to the element may be this one.
            exit::aside(move || post(&element));
        }
    }

    /// Makes every thread give up its work, and frees a streaming thread that waits for room.
    pub fn begin_stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.session.lock().stop();
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    fn refusal(&self) -> Result<(), FlowError> {
        match &*self.flow.lock() {
            flow if flow.flushing || self.is_stopping() => Err(FlowError::Flushing),
            flow if flow.failed => Err(FlowError::Error),
            _ => Ok(()),
        }
    }

    /// Whether buffers are being thrown away: in a flush, at the stop, or after a failure.
    pub fn is_discarding(&self) -> bool {
        self.refusal().is_err()
    }

    /// Runs a stage. The first failure or panic is posted, and ends the stream.
    pub fn guard(&self, work: impl FnOnce() -> Result<()>) {
        if let Err(cause) = catch_panic(work) {
            self.fail(&cause);
        }
    }

    pub fn fail(&self, cause: &Error) {
        // Upstream answers the flow error with an error of its own, so ours must be posted first.
        let _turn = exit::aside(|| self.failing.lock());
        if cause.kind == ErrorKind::Cancelled || self.flow.lock().failed {
            return gst::debug!(
                CAT,
                obj = self.srcpad,
                "After the end of the stream: {cause}"
            );
        }
        self.post(|element| bus::stream_error(element, cause));
        self.flow.lock().failed = true;
    }

    /// Keeps downstream's answer for upstream, and returns whether it is news.
    pub fn pushed(&self, ticket: &Ticket, result: Result<FlowSuccess, FlowError>) -> bool {
        let mut flow = self.flow.lock();
        ticket.epoch == flow.epoch && std::mem::replace(&mut flow.downstream, result) != result
    }

    pub fn push_event(&self, event: gst::Event) {
        use gst::EventType::{Eos, Segment, StreamGroupDone};
        if self.is_stopping() {
            return;
        }
        let mut flow = self.flow.lock();
        if !flow.flushing {
            drop(flow);
            // The pad keeps a sticky event unless a flush has started meanwhile.
            if exit::aside(|| self.srcpad.push_event(event.clone())) {
                return;
            }
            flow = self.flow.lock();
        }
        if flow.flushing
            && event.is_sticky()
            && !matches!(event.type_(), Segment | Eos | StreamGroupDone)
        {
            flow.overtaken.push(event);
        }
    }

    /// Starts a thread that the stop and the exit wait for.
    pub fn spawn(
        &self,
        name: &str,
        task: Task,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let running = self.running.enter(usize::MAX, || false);
        let thread = threads::spawn(name, move || {
            let _busy = Busy::begin(task);
            work();
            drop(running);
        });
        thread.map(drop)
    }
}

fn stop_at_exit(shared: Weak<Shared>) -> Canceller {
    Canceller::new(move || {
        if let Some(shared) = shared.upgrade() {
            shared.begin_stop();
            shared
                .session
                .lock()
                .model
                .interrupter
                .iter()
                .for_each(Interrupter::interrupt);
        }
    })
}

/// The next item for one of the element's threads, until the sender is gone.
pub fn next<T>(receiver: &Receiver<T>) -> Option<T> {
    exit::aside(|| receiver.recv().ok())
}

/// The sink side of a started element.
pub struct Queues {
    pub shared: Arc<Shared>,
    incoming: Sender<Incoming>,
    depth: usize,
}

impl Queues {
    pub fn start(
        element: &gst::Element,
        srcpad: &gst::Pad,
        session: Session,
        settings: &Settings,
        stats: Arc<Stats>,
    ) -> Result<Self> {
        let depth = session.depth.max(QUEUE_DEPTH);
        let flow = Flow {
            flushing: false,
            failed: false,
            epoch: 0,
            downstream: Ok(FlowSuccess::Ok),
            overtaken: Vec::new(),
        };
        let shared = Arc::new_cyclic(|shared| Shared {
            element: element.downgrade(),
            name: CString::new(element.name().as_str()).unwrap_or_default(),
            srcpad: srcpad.clone(),
            stats,
            live: Mutex::new(Arc::new(Live::from(&settings.combine().0))),
            session: Mutex::new(Arc::new(session)),
            successor: Mutex::default(),
            stopping: AtomicBool::new(false),
            flow: Mutex::new(flow),
            failing: Mutex::default(),
            queued: Gate::default(),
            running: Gate::default(),
            _at_exit: stop_at_exit(shared.clone()),
        });
        // The gates bound both channels: `queued` the buffers and events, the session's the chunks.
        let ((incoming, to_input), (outgoing, to_output)) = (mpsc::channel(), mpsc::channel());
        let (input, output) = (
            Input::new(shared.clone(), outgoing)?,
            Output::new(shared.clone(), settings)?,
        );
        shared.spawn("rsinfer-input", Task::Stream, move || input.run(to_input))?;
        shared.spawn("rsinfer-output", Task::Stream, move || {
            output.run(to_output)
        })?;
        Ok(Self {
            shared,
            incoming,
            depth,
        })
    }

    fn ticket(&self, give_up: impl FnMut() -> bool) -> Option<Ticket> {
        let permit = self.shared.queued.enter(self.depth, give_up)?;
        Some(Ticket {
            _permit: permit,
            epoch: self.shared.flow.lock().epoch,
        })
    }

    fn is_flushing(&self) -> bool {
        self.shared.refusal() == Err(FlowError::Flushing)
    }

    pub fn push_buffer(&self, buffer: gst::Buffer) -> Result<FlowSuccess, FlowError> {
        let ticket = self.ticket(|| self.shared.is_discarding());
        self.shared.refusal()?;
        self.incoming
            .send(Incoming::Buffer(buffer, ticket.ok_or(FlowError::Flushing)?))
            .map_err(|_| FlowError::Error)?;
        self.shared.flow.lock().downstream
    }

    pub fn push_event(&self, event: gst::Event) -> Result<FlowSuccess, FlowError> {
        if matches!(
            event.type_(),
            gst::EventType::Segment | gst::EventType::StreamStart
        ) {
            self.new_epoch();
        }
        let ticket = self.ticket(|| self.is_flushing());
        self.incoming
            .send(Incoming::Event(event, ticket.ok_or(FlowError::Flushing)?))
            .map_err(|_| FlowError::Error)?;
        Ok(FlowSuccess::Ok)
    }

    fn new_epoch(&self) {
        let mut flow = self.shared.flow.lock();
        flow.epoch += 1;
        flow.downstream = Ok(FlowSuccess::Ok);
    }

    /// Waits until everything queued has left, and returns false if a flush came first.
    pub fn drain(&self) -> bool {
        self.shared.queued.drain(|| self.is_flushing())
    }

    pub fn start_flush(&self) {
        self.shared.flow.lock().flushing = true;
        self.shared.session.lock().hurry();
    }

    pub fn stop_flush(&self, event: gst::Event) -> bool {
        self.shared.queued.drain(|| self.shared.is_stopping());
        let forwarded = self.shared.srcpad.push_event(event);
        self.new_epoch();
        let overtaken = std::mem::take(&mut self.shared.flow.lock().overtaken);
        for event in &overtaken {
            _ = self.shared.srcpad.store_sticky_event(event);
        }
        self.shared.flow.lock().flushing = false;
        forwarded
    }

    /// Buffers and events now inside the element, and the most there can be.
    pub fn fill(&self) -> (usize, usize) {
        (self.shared.queued.count(), self.depth)
    }

    /// Ends the threads. Call it once the pads are inactive and nothing else holds the queues.
    pub fn join(shared: &Shared) {
        let deadline = Instant::now() + STOP_TIMEOUT;
        if !shared
            .running
            .drain(|| Instant::now() > deadline || exit::has_begun())
        {
            gst::warning!(
                CAT,
                obj = shared.srcpad,
                "A thread is still busy, and will end by itself"
            );
        }
    }
}
