//! Joins the items of several elements into the batches of one runner.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::{Condvar, Mutex};

use super::{BatchInput, Outputs, Runner, RunnerInfo, Submitted};
use crate::description::spec::ThresholdOverrides;
use crate::foreign::exit::{self, Busy, Task};
use crate::foreign::threads;
use crate::values::error::{ErrorKind, Result, error};

/// A member that has been silent for this long, and then misses a batch, is no longer waited for.
const SILENT_AFTER: Duration = Duration::from_secs(1);

/// A batch, and one request's items in it.
type Answer = OnceCell<Result<(Arc<dyn Submitted>, Range<usize>)>>;

struct Request {
    items: Vec<BatchInput>,
    thresholds: ThresholdOverrides,
    due: Instant,
    answer: Arc<Answer>,
}

#[derive(Default)]
struct State {
    requests: VecDeque<Request>,
    items: usize,
    /// The members that a batch waits for, and when each was last heard of.
    expected: BTreeMap<u64, Instant>,
    joined: u64,
    closed: bool,
}

impl State {
    /// The oldest request, and those after it that fit and have its thresholds: the GPU decodes a
    /// batch with one set of them.
    fn take_batch(&mut self, batch_size: usize) -> Vec<Request> {
        let mut batch = Vec::<Request>::new();
        let mut room = batch_size;
        let mut next = 0;
        while let Some(request) = self.requests.get(next) {
            if batch
                .first()
                .is_some_and(|first| first.thresholds != request.thresholds)
            {
                next += 1;
                continue;
            }
            if request.items.len() > room {
                break;
            }
            room -= request.items.len();
            batch.extend(self.requests.remove(next));
        }
        self.items -= batch_size - room;
        // The rest were ripe as well, and must not wait for those that have just been served.
        if next > 0 {
            let now = Instant::now();
            self.requests
                .iter_mut()
                .for_each(|request| request.due = now);
        }
        batch
    }
}

struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    runner: Arc<dyn Runner>,
    batch_size: usize,
}

pub struct Batcher {
    queue: Arc<Queue>,
    thread: Option<JoinHandle<()>>,
}

impl Batcher {
    pub fn new(runner: Arc<dyn Runner>, batch_size: usize) -> Result<Self> {
        let queue = Arc::new(Queue {
            state: Mutex::default(),
            changed: Condvar::new(),
            runner,
            batch_size,
        });
        let served = queue.clone();
        let thread = threads::spawn("rsinfer-batch", move || {
            let _busy = Busy::begin(Task::Stream);
            while let Some(requests) = exit::aside(|| served.next_batch()) {
                served.run(&requests);
            }
        })?;
        Ok(Self {
            queue,
            thread: Some(thread),
        })
    }

    /// A way in for one element, whose items wait at most `timeout` for those of others.
    pub fn join(&self, timeout: Duration) -> Member {
        let mut state = self.queue.state.lock();
        state.joined += 1;
        let mut info = self.queue.runner.info().clone();
        info.latency += timeout;
        Member {
            id: state.joined,
            queue: self.queue.clone(),
            timeout,
            info,
        }
    }
}

impl Drop for Batcher {
    fn drop(&mut self) {
        self.queue.state.lock().closed = true;
        self.queue.changed.notify_one();
        // During the exit, the thread never ends.
        if !exit::has_begun() {
            _ = exit::aside(|| self.thread.take().map(JoinHandle::join));
        }
    }
}

impl Queue {
    /// Waiting longer gains nothing once the batch is full, or there are as many requests as members.
    fn is_ripe(&self, state: &State) -> bool {
        state.items >= self.batch_size || state.requests.len() >= state.expected.len()
    }

    fn hurry(&self) {
        let now = Instant::now();
        (self.state.lock().requests.iter_mut()).for_each(|request| request.due = now);
        self.changed.notify_one();
    }

    /// Returns false if the request's batch has started.
    fn withdraw(&self, answer: &Arc<Answer>) -> bool {
        let mut state = self.state.lock();
        let is_it = |request: &Request| Arc::ptr_eq(&request.answer, answer);
        let index = state.requests.iter().position(is_it);
        let Some(request) = index.and_then(|index| state.requests.remove(index)) else {
            return false;
        };
        state.items -= request.items.len();
        true
    }

    fn next_batch(&self) -> Option<Vec<Request>> {
        let mut state = self.state.lock();
        loop {
            match state.requests.iter().map(|request| request.due).min() {
                None if state.closed => return None,
                None => self.changed.wait(&mut state),
                Some(_) if self.is_ripe(&state) => break,
                Some(due) if due <= Instant::now() => {
                    state
                        .expected
                        .retain(|_, heard| heard.elapsed() < SILENT_AFTER);
                    break;
                }
                Some(due) => _ = self.changed.wait_until(&mut state, due),
            }
        }
        Some(state.take_batch(self.batch_size))
    }

    fn run(&self, requests: &[Request]) {
        let items: Vec<_> = requests
            .iter()
            .flat_map(|request| request.items.iter().cloned())
            .collect();
        let thresholds = requests[0].thresholds;
        // SAFETY: each member keeps its items' memory until it has its answer, and has waited for it.
        let submitted = catch_unwind(AssertUnwindSafe(|| unsafe {
            self.runner.submit(&items, thresholds)
        }));
        match submitted.unwrap_or_else(|_| Err(error!(Runtime, "the batching thread panicked"))) {
            // One stream's bad buffer must not fail the others.
            Err(cause) if cause.kind == ErrorKind::Input && requests.len() > 1 => {
                requests.chunks(1).for_each(|request| self.run(request))
            }
            outcome => {
                let (outcome, mut first) = (outcome.map(Arc::<dyn Submitted>::from), 0);
                for request in requests {
                    let range = first..first + request.items.len();
                    first = range.end;
                    _ = request
                        .answer
                        .set(outcome.clone().map(|batch| (batch, range)));
                }
            }
        }
    }
}

/// One element's view of a shared runner. It must not outlive its [`Batcher`].
pub struct Member {
    id: u64,
    queue: Arc<Queue>,
    timeout: Duration,
    info: RunnerInfo,
}

impl Member {
    /// Starts what is waiting without regard to the timeout, for a flush or a stop.
    pub fn hurry(&self) {
        self.queue.hurry();
    }

    /// Makes batches wait for this member, as each of its requests does.
    pub fn expect(&self) {
        let mut state = self.queue.state.lock();
        state.expected.insert(self.id, Instant::now());
    }

    /// Lets batches start without this member, until its next request.
    pub fn step_back(&self) {
        self.queue.state.lock().expected.remove(&self.id);
        self.queue.changed.notify_one();
    }
}

impl Runner for Member {
    unsafe fn submit(
        &self,
        items: &[BatchInput],
        thresholds: ThresholdOverrides,
    ) -> Result<Box<dyn Submitted>> {
        let answer = Arc::<Answer>::default();
        let mut state = self.queue.state.lock();
        let now = Instant::now();
        state.expected.insert(self.id, now);
        let due = now + self.timeout;
        let is_most_urgent = state.requests.iter().all(|request| request.due > due);
        state.items += items.len();
        state.requests.push_back(Request {
            items: items.to_vec(),
            thresholds,
            due,
            answer: answer.clone(),
        });
        if is_most_urgent || self.queue.is_ripe(&state) {
            self.queue.changed.notify_one();
        }
        Ok(Box::new(Share(answer, self.queue.clone())))
    }

    fn info(&self) -> &RunnerInfo {
        &self.info
    }

    fn engine_rate(&self, time: Duration) -> Result<f64> {
        self.queue.runner.engine_rate(time)
    }

    fn sizes_in_preparation(&self) -> usize {
        self.queue.runner.sizes_in_preparation()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.step_back();
    }
}

struct Share(Arc<Answer>, Arc<Queue>);

impl Share {
    fn answer(&self) -> Result<&(Arc<dyn Submitted>, Range<usize>)> {
        let answer = self
            .0
            .get()
            .unwrap_or_else(|| exit::aside(|| self.0.wait()));
        answer.as_ref().map_err(Clone::clone)
    }
}

impl Submitted for Share {
    fn wait_for_inputs(&self) -> Result<()> {
        self.answer()?.0.wait_for_inputs()
    }

    fn is_done(&self) -> Result<bool> {
        self.0.get().map_or(Ok(false), |answer| {
            answer.as_ref().map_err(Clone::clone)?.0.is_done()
        })
    }

    fn wait(&self) -> Result<Outputs> {
        let (batch, range) = self.answer()?;
        Ok(batch.wait()?.items(range.clone()))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.0.get().is_some() || !self.1.withdraw(&self.0) {
            _ = self.wait_for_inputs();
        }
    }
}
