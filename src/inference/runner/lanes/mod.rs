//! Batches take turns on several lanes, and leave their results in slots.

mod device;
mod growth;
mod lane;
mod policy;
mod pool;
mod programs;
mod roster;
#[cfg(test)]
mod tests;
mod waiting;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub use device::{Accelerator, Marker, Queue, Slot};
use lane::Lane;
pub use policy::Policy;
pub use pool::Lease;
use pool::Pool;
use roster::{Booking, Roster, SharedLane};
pub use waiting::SHORT_BATCH;
use waiting::{BatchTimes, InFlight};

use super::{BatchInput, Outputs, Submitted};
use crate::description::spec::ThresholdOverrides;
use crate::inference::engine::Loading;
use crate::values::error::{Error, Result};
use crate::values::log::RUN;

/// A graph's first launch is slow, so the fastest of this many batches counts.
const TRIALS: usize = 3;

pub struct Lanes<A: Accelerator> {
    roster: Mutex<Roster<A>>,
    times: Arc<BatchTimes>,
    pool: Pool<A::Slot>,
    accelerator: Arc<A>,
    /// The time of one full batch on an idle device.
    pub latency: Duration,
}

impl<A: Accelerator> Lanes<A> {
    /// Where the policy leaves the number of lanes open, `useful` gives the most from a batch's
    /// time, and all but the first come under load.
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
        let mut roster = Roster::new(accelerator.clone(), policy.clone());
        roster.add(first);
        let mut lanes = Self {
            roster: Mutex::new(roster),
            times: BatchTimes::new(accelerator.batches().most),
            pool: Pool::default(),
            accelerator,
            latency: Duration::MAX,
        };
        lanes.time_full_batches()?;
        let count = policy.lanes.map_or_else(|| useful(lanes.latency), Ok)?;
        gst::debug!(
            RUN,
            "A batch takes {:?}; up to {count} lanes",
            lanes.latency
        );
        lanes.times.expect(lanes.latency, count);
        lanes.roster.get_mut().most = count;
        let is_fixed = policy.lanes.is_some() || policy.warms_every_size;
        let at_start = if is_fixed { count } else { 1 };
        for _ in 1..at_start {
            if loading.is_cancelled() {
                return Err(Error::cancelled());
            }
            let lane = Lane::new(&lanes.accelerator, policy)?;
            lanes.roster.get_mut().add(lane);
        }
        // The first batches then allocate nothing.
        let slots: Result<Vec<_>> = (0..=at_start).map(|_| lanes.take_slot()).collect();
        drop(slots?);
        Ok(lanes)
    }

    /// Runs full batches of whatever the inputs hold, through to their slots.
    fn time_full_batches(&mut self) -> Result<()> {
        let blanks = vec![BatchInput::rows([]); self.accelerator.batches().most];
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

    /// The most that there may be.
    pub fn count(&self) -> usize {
        self.roster.lock().most
    }

    /// Those that there are now.
    pub fn in_use(&self) -> Vec<SharedLane<A>> {
        self.roster.lock().lanes()
    }

    /// Whether any batch has had another size than the contexts that a lane began with.
    pub fn have_met_new_sizes(&self) -> bool {
        let lanes = self.in_use();
        lanes
            .iter()
            .any(|lane| lane.lock().programs.have_met_new_sizes())
    }

    /// Batch sizes whose contexts are being made, and any lane that is.
    pub fn sizes_in_preparation(&self) -> usize {
        let lanes = self.in_use();
        let sizes = lanes
            .iter()
            .map(|lane| lane.lock().programs.in_preparation());
        sizes.sum::<usize>() + usize::from(self.roster.lock().is_growing())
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
        let (index, lane, booking) = self.roster.lock().book(items.len());
        // SAFETY: by the caller, and `Queued` keeps the slot until it is done.
        let batch = unsafe { lane.lock().submit(items, thresholds, &mut slot) }?;
        gst::log!(RUN, "{} items run as {batch} on lane {index}", items.len());
        Ok(Box::new(Queued {
            slot: Arc::new(slot),
            accelerator: self.accelerator.clone(),
            flight,
            _booking: booking,
        }))
    }
}

/// A batch whose work has all been queued.
struct Queued<A: Accelerator> {
    slot: Arc<Lease<A::Slot>>,
    accelerator: Arc<A>,
    flight: InFlight,
    _booking: Booking,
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
