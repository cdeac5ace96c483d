//! What lanes need of a device and its engine. TensorRT on CUDA is one such, and the tests have
//! another.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use super::Lease;
use crate::description::spec::ThresholdOverrides;
use crate::inference::runner::{BatchInput, Outputs};
use crate::values::error::{Error, Result};
use crate::values::signature::Batches;

/// A device with an engine on it.
pub trait Accelerator: Send + Sync + 'static {
    type Queue: Queue<Slot = Self::Slot>;
    type Slot: Slot;

    fn batches(&self) -> Batches;

    fn new_queue(self: &Arc<Self>) -> Result<Self::Queue>;

    fn new_slot(&self) -> Result<Self::Slot>;

    /// Views of a slot, which keep it from being reused.
    ///
    /// # Safety
    /// The slot's batch, of at least `count` items, must be done.
    unsafe fn outputs(&self, slot: &Arc<Lease<Self::Slot>>, count: usize) -> Outputs;

    /// Adds what the engine has to say to a failure of the device.
    fn explain(failure: Error) -> Error;

    /// Whether a fault has left the device unusable.
    fn is_lost(&self) -> bool;
}

/// Memory for what belongs to one batch, and the points that this batch passes.
pub trait Slot: Send + Sync + 'static {
    type Marker: Marker;

    /// Reached when the items' memory has been read.
    fn read(&self) -> &Self::Marker;

    fn done(&self) -> &Self::Marker;
}

/// A point in a queue.
pub trait Marker {
    fn is_reached(&self) -> Result<bool>;
    fn wait(&self) -> Result<()>;
}

/// Work in order, with tensors of its own. Only `synchronize` waits for the device.
///
/// Each unsafe function queues work, and needs what it is given to stay valid until that has run.
/// `batch` is the size that the engine runs at, which may be more than there are items.
pub trait Queue: Send + 'static {
    /// An execution context with one batch size.
    type Context: Send;
    /// A run that was captured. It is valid only while its context keeps its size.
    type Graph: Send;
    type Slot;

    fn new_context(&self, batch: usize) -> Result<Self::Context>;

    /// As [`Self::new_context`], on another thread, and with the slow first run behind it.
    fn new_context_later(&self, batch: usize) -> Receiver<Result<Self::Context>>;

    fn resize(&self, context: &mut Self::Context, batch: usize) -> Result<()>;

    /// Fills the inputs with something harmless, and the constant ones for good.
    fn clear_inputs(&self) -> Result<()>;

    /// Brings the items to the inputs.
    unsafe fn load(
        &mut self,
        items: &[BatchInput],
        batch: usize,
        thresholds: ThresholdOverrides,
        slot: &mut Self::Slot,
    ) -> Result<()>;

    /// The work that is the same for every batch of this size.
    unsafe fn run(&self, context: &mut Self::Context, batch: usize) -> Result<()>;

    /// Records [`Self::run`] without running it, or gives `None` if that cannot be done just now.
    fn capture(&self, context: &mut Self::Context, batch: usize) -> Option<Result<Self::Graph>>;

    unsafe fn launch(&self, graph: &Self::Graph) -> Result<()>;

    /// Copies the first `count` items' results of the context's run to the slot, and marks it done.
    unsafe fn deliver(
        &self,
        context: &mut Self::Context,
        count: usize,
        slot: &mut Self::Slot,
    ) -> Result<()>;

    fn synchronize(&self) -> Result<()>;
}
