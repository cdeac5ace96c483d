//! All that the threads of a running element share: one state, behind one mutex.
//!
//! Each method is one transition. None runs a model or users' code, or drops a buffer or a model,
//! under the lock. Each kind of waiter has a condition variable of its own, so that a transition
//! wakes only the thread that it concerns.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gst::{FlowError, FlowSuccess};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::downstream::{Downstream, Epoch};
use super::session::Session;
use super::work::{Arrival, Incoming, Outgoing};
use crate::description::spec::Tuning;

/// An element that has been full for this long is not waited for by those that share its engine.
const BLOCKED_AFTER: Duration = Duration::from_millis(100);
/// It says so this often, since each batch that it still submits takes that back.
const BLOCKED_REPEAT: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Health {
    Sound,
    /// The error is being posted. Upstream answers a flow error with one of its own, which must
    /// come second.
    Failing,
    Failed,
}

struct State {
    incoming: VecDeque<Incoming>,
    outgoing: VecDeque<Outgoing>,
    /// Buffers and events between the two pads.
    inside: usize,
    /// The most of them.
    capacity: usize,
    /// Batches between submission and decoding.
    in_flight: usize,
    /// From the start of the work on a buffer to its results, for the latest batch.
    inference_time: Duration,

    is_flushing: bool,
    is_stopping: bool,
    has_input_ended: bool,
    health: Health,
    downstream: Downstream,
    /// Sticky events that a flush overtook.
    overtaken: Vec<gst::Event>,

    session: Arc<Session>,
    /// For the next buffer, and so for the successor if there is one.
    tuning: Arc<Tuning>,
    /// A model that takes over at the next buffer, and its path.
    successor: Option<(Arc<Session>, PathBuf)>,
    /// Models that the loader is to free.
    retired: Vec<Arc<Session>>,
    are_swaps_waiting: bool,
}

impl State {
    fn takes_events(&self) -> Result<(), FlowError> {
        if self.is_flushing || self.is_stopping {
            return Err(FlowError::Flushing);
        }
        Ok(())
    }

    fn takes_buffers(&self) -> Result<(), FlowError> {
        self.takes_events()?;
        if self.health == Health::Failed {
            return Err(FlowError::Error);
        }
        Ok(())
    }

    fn is_discarding(&self) -> bool {
        self.is_flushing || self.is_stopping || self.health != Health::Sound
    }
}

pub struct RunState {
    state: Mutex<State>,
    wake_upstream: Condvar,
    wake_input: Condvar,
    /// The input thread again, while it waits with a batch.
    wake_submitter: Condvar,
    wake_output: Condvar,
    wake_loader: Condvar,
}

/// What the input thread infers one buffer with.
pub struct Turn {
    pub session: Arc<Session>,
    pub tuning: Arc<Tuning>,
    /// The path of a model that has just taken over, and its predecessor.
    pub swapped: Option<(PathBuf, Arc<Session>)>,
}

pub enum LoaderWork {
    Free(Vec<Arc<Session>>),
    Swaps,
}

impl RunState {
    pub fn new(session: Session) -> Self {
        let capacity = session.least_inside();
        let state = State {
            incoming: VecDeque::with_capacity(capacity),
            outgoing: VecDeque::with_capacity(2 * capacity),
            inside: 0,
            capacity,
            in_flight: 0,
            inference_time: session.model.info().latency,
            is_flushing: false,
            is_stopping: false,
            has_input_ended: false,
            health: Health::Sound,
            downstream: Downstream::default(),
            overtaken: Vec::new(),
            session: Arc::new(session),
            tuning: Arc::default(),
            successor: None,
            retired: Vec::new(),
            are_swaps_waiting: false,
        };
        Self {
            state: Mutex::new(state),
            wake_upstream: Condvar::new(),
            wake_input: Condvar::new(),
            wake_submitter: Condvar::new(),
            wake_output: Condvar::new(),
            wake_loader: Condvar::new(),
        }
    }

    pub fn session(&self) -> Arc<Session> {
        self.state.lock().session.clone()
    }

    /// The one that the next buffer gets.
    pub fn next_session(&self) -> Arc<Session> {
        let state = self.state.lock();
        let successor = state.successor.as_ref().map(|(session, _)| session);
        successor.unwrap_or(&state.session).clone()
    }

    pub fn capacity(&self) -> usize {
        self.state.lock().capacity
    }

    pub fn set_capacity(&self, capacity: usize) {
        if std::mem::replace(&mut self.state.lock().capacity, capacity) < capacity {
            self.wake_upstream.notify_all();
        }
    }

    pub fn inside(&self) -> usize {
        self.state.lock().inside
    }

    /// Whether buffers are being thrown away: in a flush, at the stop, or after a failure.
    pub fn is_discarding(&self) -> bool {
        self.state.lock().is_discarding()
    }

    pub fn retune(&self, tuning: Tuning) {
        self.state.lock().tuning = Arc::new(tuning);
    }

    /// Whether this is the first failure. Its reporter calls [`Self::end_failure`] next.
    pub fn begin_failure(&self) -> bool {
        let mut state = self.state.lock();
        let is_first = state.health == Health::Sound;
        if is_first {
            state.health = Health::Failing;
        }
        is_first
    }

    pub fn end_failure(&self) {
        self.state.lock().health = Health::Failed;
        self.wake_producers();
    }

    pub fn begin_stop(&self) {
        self.state.lock().is_stopping = true;
        self.wake_producers();
        self.wake_loader.notify_one();
    }

    fn wake_producers(&self) {
        self.wake_upstream.notify_all();
        self.wake_input.notify_one();
        self.wake_submitter.notify_one();
    }
}

/// The pads' side.
impl RunState {
    /// Waits for room. Gives downstream's answer to an earlier buffer.
    pub fn queue_buffer(&self, buffer: gst::Buffer) -> Result<FlowSuccess, FlowError> {
        let time = Instant::now();
        let mut state = self.wait_for_room(State::takes_buffers)?;
        let epoch = state.downstream.epoch();
        let answer = state.downstream.tell_upstream();
        self.admit(
            state,
            Incoming::Buffer(Arrival {
                buffer,
                epoch,
                time,
            }),
        );
        answer
    }

    pub fn queue_event(&self, event: gst::Event) -> Result<FlowSuccess, FlowError> {
        use gst::EventType::{Caps, Segment, StreamStart};
        let mut state = self.wait_for_room(State::takes_events)?;
        if matches!(event.type_(), StreamStart | Caps | Segment) {
            state.downstream.begin_epoch();
        }
        self.admit(state, Incoming::Event(event));
        Ok(FlowSuccess::Ok)
    }

    fn wait_for_room(
        &self,
        is_open: impl Fn(&State) -> Result<(), FlowError>,
    ) -> Result<MutexGuard<'_, State>, FlowError> {
        let mut state = self.state.lock();
        let mut patience = BLOCKED_AFTER;
        loop {
            is_open(&state)?;
            if state.inside < state.capacity {
                return Ok(state);
            }
            if self
                .wake_upstream
                .wait_for(&mut state, patience)
                .timed_out()
            {
                state.session.model.step_back();
                patience = BLOCKED_REPEAT;
            }
        }
    }

    fn admit(&self, mut state: MutexGuard<State>, item: Incoming) {
        state.inside += 1;
        state.incoming.push_back(item);
        drop(state);
        self.wake_input.notify_one();
    }

    /// Waits until everything queued has left, and returns false if a flush came first.
    pub fn drain(&self) -> bool {
        let mut state = self.state.lock();
        let is_busy = |state: &mut State| state.inside > 0 && state.takes_events().is_ok();
        self.wake_upstream.wait_while(&mut state, is_busy);
        state.inside == 0
    }

    pub fn begin_flush(&self) {
        self.state.lock().is_flushing = true;
        self.wake_producers();
    }

    /// Waits until everything queued has been thrown away.
    pub fn wait_for_flush(&self) {
        let is_busy = |state: &mut State| state.inside > 0 && !state.is_stopping;
        self.wake_upstream
            .wait_while(&mut self.state.lock(), is_busy);
    }

    /// Gives the sticky events that the flush overtook.
    pub fn end_flush(&self) -> Vec<gst::Event> {
        let mut state = self.state.lock();
        state.is_flushing = false;
        state.downstream.forget();
        std::mem::take(&mut state.overtaken)
    }

    /// Downstream has changed, so its earlier answers no longer hold.
    pub fn relink(&self) {
        self.state.lock().downstream.forget();
    }
}

/// The input thread's side.
impl RunState {
    /// Waits for a buffer or an event. After the stop's last one, it gives `None`.
    pub fn next_incoming(&self) -> Option<Incoming> {
        let mut state = self.state.lock();
        let is_idle = |state: &mut State| state.incoming.is_empty() && !state.is_stopping;
        self.wake_input.wait_while(&mut state, is_idle);
        let item = state.incoming.pop_front();
        if item.is_none() {
            state.has_input_ended = true;
            self.wake_output.notify_one();
        }
        item
    }

    /// As [`Self::next_incoming`], but gives `None` once fewer than `enough` batches are in flight.
    pub fn next_incoming_while_busy(&self, enough: usize) -> Option<Incoming> {
        let mut state = self.state.lock();
        self.wake_input.wait_while(&mut state, |state| {
            state.incoming.is_empty() && state.in_flight >= enough && !state.is_discarding()
        });
        state.incoming.pop_front()
    }

    /// Waits until no batch is in flight, and gives the time of an inference. Gives `None` instead
    /// once a newer buffer is waiting and `is_outdated` agrees.
    pub fn wait_for_idle_model(&self, is_outdated: impl Fn(Duration) -> bool) -> Option<Duration> {
        let mut state = self.state.lock();
        loop {
            let has_newer = state
                .incoming
                .iter()
                .any(|it| matches!(it, Incoming::Buffer(_)));
            if state.is_discarding() || (has_newer && is_outdated(state.inference_time)) {
                return None;
            }
            if state.in_flight == 0 {
                return Some(state.inference_time);
            }
            self.wake_input.wait(&mut state);
        }
    }

    /// Puts a model that a swap has loaded in charge. `None` says to throw the buffer away.
    pub fn begin_buffer(&self) -> Option<Turn> {
        let mut state = self.state.lock();
        if state.is_discarding() {
            return None;
        }
        let successor = state.successor.take();
        let swapped =
            successor.map(|(new, path)| (path, std::mem::replace(&mut state.session, new)));
        Some(Turn {
            session: state.session.clone(),
            tuning: state.tuning.clone(),
            swapped,
        })
    }

    /// Waits until fewer than `depth` batches are in flight. False says to submit no more.
    pub fn wait_to_submit(&self, depth: usize) -> bool {
        let mut state = self.state.lock();
        let is_full = |state: &mut State| state.in_flight >= depth && !state.is_discarding();
        self.wake_submitter.wait_while(&mut state, is_full);
        !state.is_discarding()
    }

    pub fn send(&self, item: Outgoing) {
        let mut state = self.state.lock();
        if let Outgoing::Batch(batch) = &item {
            state.in_flight += 1;
            state.inference_time = state.inference_time.max(batch.began.elapsed());
        }
        state.outgoing.push_back(item);
        drop(state);
        self.wake_output.notify_one();
    }
}

/// The output thread's side.
impl RunState {
    /// Waits for work. After the input thread's last, it gives `None`.
    pub fn next_outgoing(&self) -> Option<Outgoing> {
        let mut state = self.state.lock();
        let is_idle = |state: &mut State| state.outgoing.is_empty() && !state.has_input_ended;
        self.wake_output.wait_while(&mut state, is_idle);
        state.outgoing.pop_front()
    }

    pub fn end_batch(&self) {
        self.state.lock().in_flight -= 1;
        self.wake_input.notify_one();
        self.wake_submitter.notify_one();
    }

    pub fn note_inference_time(&self, time: Duration) {
        self.state.lock().inference_time = time;
    }

    /// A buffer or an event has been pushed, or has been thrown away by either thread.
    pub fn end_item(&self) {
        self.state.lock().inside -= 1;
        self.wake_upstream.notify_one();
    }

    /// Keeps downstream's answer for upstream, and returns whether it is news.
    pub fn note_answer(&self, epoch: Epoch, answer: Result<FlowSuccess, FlowError>) -> bool {
        self.state.lock().downstream.note(epoch, answer)
    }

    pub fn take_unheard_refusal(&self) -> Option<FlowError> {
        self.state.lock().downstream.take_unheard()
    }

    pub fn passes_events(&self) -> bool {
        self.state.lock().takes_events().is_ok()
    }

    /// Keeps an event that has not been pushed for the end of the flush, if it outlasts one.
    pub fn keep_if_overtaken(&self, event: gst::Event) {
        use gst::EventType::{Eos, Segment, StreamGroupDone};
        let mut state = self.state.lock();
        let ends_at_flush = matches!(event.type_(), Segment | Eos | StreamGroupDone);
        if state.is_flushing && event.is_sticky() && !ends_at_flush {
            state.overtaken.push(event);
        }
    }

    /// Hands a replaced model to the loader, since freeing an engine would hold up the stream.
    pub fn retire(&self, old: Arc<Session>) {
        self.state.lock().retired.push(old);
        self.wake_loader.notify_one();
    }
}

/// The loader's side.
impl RunState {
    pub fn announce_swaps(&self) {
        self.state.lock().are_swaps_waiting = true;
        self.wake_loader.notify_one();
    }

    /// Waits for work, until the stop.
    pub fn next_loader_work(&self) -> Option<LoaderWork> {
        let mut state = self.state.lock();
        loop {
            if state.is_stopping {
                return None;
            }
            if !state.retired.is_empty() {
                return Some(LoaderWork::Free(std::mem::take(&mut state.retired)));
            }
            if state.are_swaps_waiting {
                state.are_swaps_waiting = false;
                return Some(LoaderWork::Swaps);
            }
            self.wake_loader.wait(&mut state);
        }
    }

    pub fn has_successor(&self) -> bool {
        self.state.lock().successor.is_some()
    }

    pub fn set_successor(&self, session: Arc<Session>, tuning: Tuning, path: PathBuf) {
        let mut state = self.state.lock();
        state.successor = Some((session, path));
        state.tuning = Arc::new(tuning);
    }
}
