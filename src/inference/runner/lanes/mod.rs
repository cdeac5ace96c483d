//! Batches take turns on several lanes, and leave their results in slots.

mod device;
mod lane;
mod policy;
mod pool;
mod programs;
#[cfg(test)]
mod tests;
mod waiting;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

pub use device::{Accelerator, Marker, Queue, Slot};
use lane::Lane;
pub use policy::Policy;
pub use pool::Lease;
use pool::Pool;
use waiting::{BatchTimes, InFlight};

use super::{BatchInput, Outputs, Submitted};
use crate::description::spec::ThresholdOverrides;
use crate::inference::engine::Loading;
use crate::values::error::{Error, Result};
use crate::values::log::RUN;

/// A graph's first launch is slow, so the fastest of this many batches counts.
const TRIALS: usize = 3;

pub struct Lanes<A: Accelerator> {
    lanes: Vec<Mutex<Lane<A>>>,
    turn: AtomicUsize,
    times: Arc<BatchTimes>,
    pool: Pool<A::Slot>,
    accelerator: Arc<A>,
    /// The time of one full batch on an idle device.
    pub latency: Duration,
}

impl<A: Accelerator> Lanes<A> {
    /// Where the policy leaves the number of lanes open, `useful` gives it from a batch's time.
    pub fn new(
        accelerator: Arc<A>,
        policy: &Policy,
        useful: impl FnOnce(Duration) -> Result<usize>,
        loading: &Loading,
    ) -> Result<Self> {
        let first = Lane::new(&accelerator, policy)?;
        if let Some(cause) = first.graph_failure() {
            loading.info(format!(
                "This engine cannot be captured in a CUDA graph, so it runs without: {cause}"
            ));
        }
        let mut lanes = Self {
            lanes: vec![Mutex::new(first)],
            turn: AtomicUsize::new(0),
            times: BatchTimes::new(accelerator.batches().most),
            pool: Pool::default(),
            accelerator,
            latency: Duration::MAX,
        };
        lanes.time_full_batches()?;
        let count = policy.lanes.map_or_else(|| useful(lanes.latency), Ok)?;
        gst::debug!(RUN, "A batch takes {:?}; {count} lanes", lanes.latency);
        while lanes.count() < count {
            if loading.is_cancelled() {
                return Err(Error::cancelled());
            }
            let lane = Lane::new(&lanes.accelerator, policy)?;
            lanes.lanes.push(Mutex::new(lane));
        }
        // The first batches then allocate nothing.
        let slots: Result<Vec<_>> = (0..=count).map(|_| lanes.take_slot()).collect();
        drop(slots?);
        Ok(lanes)
    }

    /// Runs full batches of whatever the inputs hold, through to their slots.
    fn time_full_batches(&mut self) -> Result<()> {
        let blanks = vec![BatchInput::Rows(Default::default()); self.accelerator.batches().most];
        drop(self.take_slot()?);
        for _ in 0..TRIALS {
            let began = Instant::now();
            // SAFETY: the items name no memory.
            unsafe { self.submit(&blanks, ThresholdOverrides::default()) }?.wait()?;
            self.latency = self.latency.min(began.elapsed());
        }
        Ok(())
    }

    fn take_slot(&self) -> Result<Lease<A::Slot>> {
        let slot = self.pool.take(|| self.accelerator.new_slot());
        slot.map_err(A::explain)
    }

    pub fn count(&self) -> usize {
        self.lanes.len()
    }

    /// Whether any batch has had another size than the contexts that a lane began with.
    pub fn have_met_new_sizes(&self) -> bool {
        let mut lanes = self.lanes.iter();
        lanes.any(|lane| lane.lock().programs.have_met_new_sizes())
    }

    /// Batch sizes whose contexts are being made.
    pub fn sizes_in_preparation(&self) -> usize {
        let lanes = self.lanes.iter();
        lanes
            .map(|lane| lane.lock().programs.in_preparation())
            .sum()
    }

    /// Every lane, kept from batches for as long as the guards live.
    pub fn hold_all(&self) -> Vec<MutexGuard<'_, Lane<A>>> {
        self.lanes.iter().map(Mutex::lock).collect()
    }

    /// # Safety
    /// As for [`super::Runner::submit`].
    pub unsafe fn submit(
        &self,
        items: &[BatchInput],
        thresholds: ThresholdOverrides,
    ) -> Result<Box<dyn Submitted>> {
        let mut slot = self.take_slot()?;
        let flight = self.times.begin(items.len());
        // An idle runner keeps to its first lane, whose memory is still in the GPU's cache.
        if flight.is_alone {
            self.turn.store(0, Ordering::Relaxed);
        }
        let index = self.turn.fetch_add(1, Ordering::Relaxed) % self.count();
        // SAFETY: by the caller, and `Queued` keeps the slot until it is done.
        let batch = unsafe {
            self.lanes[index]
                .lock()
                .submit(items, thresholds, &mut slot)
        }?;
        gst::log!(RUN, "{} items run as {batch} on lane {index}", items.len());
        Ok(Box::new(Queued {
            slot: Arc::new(slot),
            accelerator: self.accelerator.clone(),
            flight,
        }))
    }
}

/// A batch whose work has all been queued.
struct Queued<A: Accelerator> {
    slot: Arc<Lease<A::Slot>>,
    accelerator: Arc<A>,
    flight: InFlight,
}

impl<A: Accelerator> Submitted for Queued<A> {
    fn wait_for_inputs(&self) -> Result<()> {
        self.slot.read().wait().map_err(A::explain)
    }

    fn is_done(&self) -> Result<bool> {
        self.slot.done().is_reached().map_err(A::explain)
    }

    fn wait(&self) -> Result<Outputs> {
        self.flight.wait(self.slot.done()).map_err(A::explain)?;
        // SAFETY: the batch is done.
        Ok(unsafe { self.accelerator.outputs(&self.slot, self.flight.count) })
    }
}

impl<A: Accelerator> Drop for Queued<A> {
    fn drop(&mut self) {
        // The slot must not be reused, nor the items' memory freed, while the device is at them.
        _ = self.slot.done().wait();
    }
}
