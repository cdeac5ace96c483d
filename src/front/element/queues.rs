//! A started element: its two threads, and the state that they share with the pads.

use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use gst::prelude::*;
use gst::{FlowError, FlowSuccess};
use parking_lot::Mutex;

use super::downstream::Downstream;
use super::gate::Gate;
use super::input::Input;
use super::output::Output;
use super::session::Session;
use super::settings::Settings;
use super::stats::Stats;
use super::work::{Incoming, Ticket};
use super::{bus, properties};
use crate::description::config::{Config, SelectConfig};
use crate::description::spec::{ThresholdOverrides, Tuning};
use crate::foreign::exit::{self, Busy, Canceller, Task};
use crate::foreign::threads;
use crate::values::error::{Error, ErrorKind, Result, error};
use crate::values::log::CAT;

/// Buffers and events inside the element, at least. More lanes get more.
const QUEUE_DEPTH: usize = 8;
/// A thread stuck in downstream, in a parser or in a build is left behind after this long.
const STOP_TIMEOUT: Duration = Duration::from_millis(1500);
/// An element that has been full for this long is not waited for by those that share its engine.
const BLOCKED_AFTER: Duration = Duration::from_millis(100);

/// The settings that act at once when they change.
#[derive(Clone)]
pub struct Live {
    pub select: SelectConfig,
    pub tuning: Arc<Tuning>,
}

impl Live {
    fn new(config: &Config, thresholds: ThresholdOverrides) -> Self {
        let tuning = Tuning {
            thresholds,
            filter_out_class_ids: config.decode.filter_out_class_ids.clone(),
            ..Tuning::default()
        };
        Self {
            select: config.select.clone(),
            tuning: Arc::new(tuning),
        }
    }

    /// These settings, after `change` to a config that has them.
    pub fn with(&self, change: impl FnOnce(&mut Config) -> Result<()>) -> Result<Self> {
        let mut config = Config {
            select: self.select.clone(),
            ..Config::default()
        };
        config.decode.filter_out_class_ids = self.tuning.filter_out_class_ids.clone();
        change(&mut config)?;
        Ok(Self::new(&config, self.tuning.thresholds))
    }
}

pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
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

#[derive(Default)]
struct Flow {
    flushing: bool,
    failed: bool,
    downstream: Downstream,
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
    pub successor: Mutex<Option<(Arc<Session>, PathBuf)>>,
    pub stopping: AtomicBool,
    flow: Mutex<Flow>,
    failing: Mutex<()>,
    queued: Gate,
    running: Gate,
    threads: Mutex<Vec<ThreadId>>,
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
        self.session.lock().model.stop();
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
        self.session.lock().model.step_back();
    }

    pub fn push_buffer(&self, buffer: gst::Buffer, ticket: &Ticket) {
        let answer = exit::aside(|| self.srcpad.push(buffer));
        let is_news = self.flow.lock().downstream.note(ticket.epoch, answer);
        // Any other refusal may pass, and is upstream's to judge.
        if is_news && answer == Err(FlowError::Error) {
            self.post_refusal(FlowError::Error);
        }
    }

    fn post_refusal(&self, refusal: FlowError) {
        let cause = error!(Input, "downstream refused a buffer: {refusal}");
        self.post(|element| bus::stream_error(element, &cause));
    }

    /// Downstream has changed, so its earlier answers no longer hold.
    pub fn reconfigure(&self) {
        self.flow.lock().downstream.forget();
    }

    pub fn push_event(&self, event: gst::Event) {
        use gst::EventType::{Eos, Segment, SegmentDone, StreamGroupDone};
        if self.is_stopping() {
            return;
        }
        let mut flow = self.flow.lock();
        if !flow.flushing {
            let is_end = matches!(event.type_(), Eos | SegmentDone);
            let unheard = is_end.then(|| flow.downstream.take_unheard());
            drop(flow);
            if let Some(refusal) = unheard.flatten() {
                self.post_refusal(refusal);
            }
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
        let model = self.session.lock().model.clone();
        let thread = threads::spawn(name, move || {
            let _busy = Busy::begin(task);
            if let Err(cause) = model.prepare_this_thread() {
                gst::warning!(CAT, "{cause}");
            }
            drop(model);
            work();
            drop(running);
        })?;
        self.threads.lock().push(thread.thread().id());
        Ok(())
    }
}

/// An element's name need not be UTF-8.
fn name_of(element: &gst::Element) -> CString {
    let name = element.property_value("name");
    CString::new(properties::bytes(&name)).unwrap_or_default()
}

fn stop_at_exit(shared: Weak<Shared>) -> Canceller {
    Canceller::new(move || {
        if let Some(shared) = shared.upgrade() {
            shared.begin_stop();
            shared.session.lock().model.stop_for_all();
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
        session.model.expect_items();
        let depth = session.depth.max(QUEUE_DEPTH);
        let shared = Arc::new_cyclic(|shared| Shared {
            element: element.downgrade(),
            name: name_of(element),
            srcpad: srcpad.clone(),
            stats,
            live: Mutex::new(Arc::new(Live::new(
                &settings.combine().0,
                settings.thresholds,
            ))),
            session: Mutex::new(Arc::new(session)),
            successor: Mutex::default(),
            stopping: AtomicBool::new(false),
            flow: Mutex::default(),
            failing: Mutex::default(),
            queued: Gate::default(),
            running: Gate::default(),
            threads: Mutex::default(),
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

    fn ticket(&self, give_up: impl Fn() -> bool) -> Option<Ticket> {
        let began = Instant::now();
        let permit = self.shared.queued.enter(self.depth, || {
            if began.elapsed() > BLOCKED_AFTER {
                self.shared.session.lock().model.step_back();
            }
            give_up()
        })?;
        Some(Ticket {
            _permit: permit,
            epoch: self.shared.flow.lock().downstream.epoch(),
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
        self.shared.flow.lock().downstream.tell_upstream()
    }

    pub fn push_event(&self, event: gst::Event) -> Result<FlowSuccess, FlowError> {
        use gst::EventType::{Caps, Segment, StreamStart};
        if matches!(event.type_(), StreamStart | Caps | Segment) {
            self.shared.flow.lock().downstream.begin_epoch();
        }
        let ticket = self.ticket(|| self.is_flushing());
        self.incoming
            .send(Incoming::Event(event, ticket.ok_or(FlowError::Flushing)?))
            .map_err(|_| FlowError::Error)?;
        Ok(FlowSuccess::Ok)
    }

    /// Waits until everything queued has left, and returns false if a flush came first.
    pub fn drain(&self) -> bool {
        self.shared.queued.drain(|| self.is_flushing())
    }

    pub fn start_flush(&self) {
        self.shared.flow.lock().flushing = true;
        self.shared.session.lock().model.hurry();
    }

    pub fn stop_flush(&self, event: gst::Event) -> bool {
        self.shared.queued.drain(|| self.shared.is_stopping());
        let forwarded = self.shared.srcpad.push_event(event);
        self.shared.reconfigure();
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
        let give_up = || Instant::now() > deadline || exit::has_begun();
        // A probe may stop the element from one of those threads.
        let is_own = shared.threads.lock().contains(&std::thread::current().id());
        let limit = 1 + usize::from(is_own);
        if shared.running.enter(limit, give_up).is_none() {
            gst::warning!(
                CAT,
                obj = shared.srcpad,
                "A thread is still busy, and will end by itself"
            );
        }
    }
}
