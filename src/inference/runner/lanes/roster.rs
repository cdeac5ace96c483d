//! The lanes of the moment, and the choice of one for each batch.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Instant;

use parking_lot::Mutex;

use super::growth::{Found, Growth, Step};
use super::lane::Lane;
use super::{Accelerator, Policy};
use crate::foreign::exit::{Busy, Task};
use crate::foreign::threads;
use crate::values::error::Result;
use crate::values::log::RUN;

pub type SharedLane<A> = Arc<Mutex<Lane<A>>>;

/// Counts a batch on a lane until it is dropped.
pub struct Booking(Arc<AtomicUsize>);

impl Drop for Booking {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

struct Entry<A: Accelerator> {
    lane: SharedLane<A>,
    batches: Arc<AtomicUsize>,
}

pub struct Roster<A: Accelerator> {
    entries: Vec<Entry<A>>,
    /// Up to this many are added under load.
    pub most: usize,
    growth: Growth,
    coming: Option<Receiver<Result<Lane<A>>>>,
    accelerator: Arc<A>,
    policy: Policy,
}

impl<A: Accelerator> Roster<A> {
    pub fn new(accelerator: Arc<A>, policy: Policy) -> Self {
        Self {
            entries: Vec::new(),
            most: 1,
            growth: Growth::new(),
            coming: None,
            accelerator,
            policy,
        }
    }

    pub fn add(&mut self, lane: Lane<A>) {
        self.entries.push(Entry {
            lane: Arc::new(Mutex::new(lane)),
            batches: Arc::default(),
        });
    }

    pub fn lanes(&mut self) -> Vec<SharedLane<A>> {
        self.take_arrival();
        self.entries.iter().map(|it| it.lane.clone()).collect()
    }

    pub fn is_growing(&self) -> bool {
        self.coming.is_some()
    }

    /// The first of the least busy lanes, so that an idle runner keeps to memory that is in the
    /// GPU's cache. Also gives its index.
    pub fn book(&mut self, items: usize) -> (usize, SharedLane<A>, Booking) {
        self.take_arrival();
        self.adapt(items);
        let entries = self.entries.iter().enumerate();
        let least_busy = entries.min_by_key(|(_, entry)| entry.batches.load(Relaxed));
        let (index, entry) = least_busy.expect("the first lane stays");
        entry.batches.fetch_add(1, Relaxed);
        (index, entry.lane.clone(), Booking(entry.batches.clone()))
    }

    fn adapt(&mut self, items: usize) {
        let count = self.entries.len();
        let busy = self
            .entries
            .iter()
            .filter(|it| it.batches.load(Relaxed) > 0);
        let found = match busy.count() {
            0 => Found::AllIdle,
            busy if busy < count => Found::FreeLane,
            _ => Found::Queue,
        };
        match self
            .growth
            .note(Instant::now(), items, found, count < self.most)
        {
            Some(Step::Add) => self.order_lane(),
            Some(Step::Remove) => {
                gst::debug!(RUN, "Lane {} does not pay", count - 1);
                let entry = self.entries.pop();
                in_background(move || drop(entry));
            }
            None => {}
        }
    }

    fn order_lane(&mut self) {
        gst::debug!(
            RUN,
            "Batches queue up, so lane {} is made",
            self.entries.len()
        );
        let (sender, receiver) = mpsc::channel();
        let accelerator = self.accelerator.clone();
        let policy = self.policy.clone();
        in_background(move || _ = sender.send(Lane::new(&accelerator, &policy)));
        self.coming = Some(receiver);
    }

    fn take_arrival(&mut self) {
        let Some(coming) = &self.coming else {
            return;
        };
        match coming.try_recv() {
            Err(TryRecvError::Empty) => return,
            Ok(Ok(lane)) => {
                gst::debug!(RUN, "Lane {} is ready", self.entries.len());
                self.add(lane);
                self.growth.note_new_lane();
            }
            Ok(Err(cause)) => {
                gst::warning!(RUN, "There is no further lane: {cause}");
                self.growth.rest(Instant::now());
            }
            Err(TryRecvError::Disconnected) => self.growth.rest(Instant::now()),
        }
        self.coming = None;
    }
}

/// Making or freeing a lane would hold up the stream. Without a thread, `work` is only dropped.
fn in_background(work: impl FnOnce() + Send + 'static) {
    _ = threads::spawn("rsinfer-lane", move || {
        let _busy = Busy::begin(Task::Setup);
        work();
    });
}
