//! A lane: one queue with its programs. Batches line up on it without any wait on the host.

use std::sync::Arc;

use super::programs::Programs;
use super::{Accelerator, Policy, Queue};
use crate::description::spec::ThresholdOverrides;
use crate::inference::runner::BatchInput;
use crate::values::error::{Error, ErrorKind, Result};

pub struct Lane<A: Accelerator> {
    // Its graphs refer to the queue's memory, so it is dropped first.
    pub programs: Programs<A::Queue>,
    pub queue: A::Queue,
    accelerator: Arc<A>,
}

impl<A: Accelerator> Lane<A> {
    /// Makes a lane and runs its largest batch once, or every size if the policy says so.
    pub fn new(accelerator: &Arc<A>, policy: &Policy) -> Result<Self> {
        let queue = accelerator.new_queue()?;
        let mut lane = Self {
            programs: Programs::new(&queue, accelerator.batches(), policy)?,
            queue,
            accelerator: accelerator.clone(),
        };
        let warmed = lane.warm_up(policy.warms_every_size);
        lane.settle(warmed)
            .map_err(|cause| cause.during("the trial inference"))?;
        Ok(lane)
    }

    fn warm_up(&mut self, every_size: bool) -> Result<()> {
        self.queue.clear_inputs()?;
        let mut counts = Vec::new();
        if every_size {
            counts = self.programs.add_every_size(&self.queue)?;
        }
        counts.push(self.accelerator.batches().most);
        for count in counts {
            let (program, _) = self.programs.choose(&self.queue, count)?;
            self.run(program)?;
        }
        Ok(())
    }

    fn run(&mut self, program: usize) -> Result<()> {
        let is_lost = || self.accelerator.is_lost();
        // SAFETY: the lane waits for its queue before it drops the programs.
        unsafe { self.programs.run(&self.queue, program, is_lost) }
    }

    /// Waits for the queue. An engine reports a faulting kernel in its own words, if at all, so
    /// what the device has to say comes first.
    fn settle(&self, outcome: Result<()>) -> Result<()> {
        match (self.queue.synchronize(), outcome) {
            (_, Err(cause)) if cause.kind == ErrorKind::Input => Err(cause),
            (Err(cause), _) => Err(A::explain(cause)),
            (Ok(()), outcome) => outcome,
        }
    }

    pub fn graph_failure(&self) -> Option<&Error> {
        self.programs.graph_failure()
    }

    /// Queues a batch, and gives the size that it runs at. After a failure, nothing is under way.
    ///
    /// # Safety
    /// The items' memory and the slot must stay valid until the slot is done.
    pub unsafe fn submit(
        &mut self,
        items: &[BatchInput],
        thresholds: ThresholdOverrides,
        slot: &mut A::Slot,
    ) -> Result<usize> {
        let mut queue_all = || {
            let (program, batch) = self.programs.choose(&self.queue, items.len())?;
            // SAFETY: by the caller.
            unsafe { self.queue.load(items, batch, thresholds, slot) }?;
            self.run(program)?;
            let context = self.programs.context(&self.queue, program)?;
            // SAFETY: by the caller.
            unsafe { self.queue.deliver(context, items.len(), slot) }?;
            Ok(batch)
        };
        queue_all().or_else(|cause: Error| {
            self.settle(Err(cause.clone()))?;
            Err(cause)
        })
    }
}

impl<A: Accelerator> Drop for Lane<A> {
    fn drop(&mut self) {
        _ = self.queue.synchronize();
    }
}
