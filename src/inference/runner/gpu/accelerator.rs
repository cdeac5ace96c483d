//! A plan as the device that lanes run on.

use std::sync::Arc;

use super::plan::Plan;
use super::queue::GpuQueue;
use super::slot::GpuSlot;
use crate::foreign::cuda;
use crate::foreign::tensorrt::with_last_message;
use crate::inference::runner::Outputs;
use crate::inference::runner::lanes::{Accelerator, Lease};
use crate::values::error::{Error, Result};
use crate::values::signature::Batches;

impl Accelerator for Plan {
    type Queue = GpuQueue;
    type Slot = GpuSlot;

    fn batches(&self) -> Batches {
        self.signature().batches
    }

    fn new_queue(self: &Arc<Self>) -> Result<GpuQueue> {
        GpuQueue::new(self.clone())
    }

    fn new_slot(&self) -> Result<GpuSlot> {
        GpuSlot::new(self)
    }

    unsafe fn outputs(&self, slot: &Arc<Lease<GpuSlot>>, count: usize) -> Outputs {
        // SAFETY: by the caller.
        unsafe { super::slot::outputs(self, slot, count) }
    }

    fn explain(failure: Error) -> Error {
        with_last_message(failure)
    }

    fn is_lost(&self) -> bool {
        cuda::is_lost()
    }
}
