//! Counts the batches whose outputs left with a buffer. They may outlive the element.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct HeldOutputs {
    batches: Mutex<usize>,
    released: Condvar,
}

/// Counts until it is dropped, on any thread.
pub struct HeldBatch(Arc<HeldOutputs>);

impl HeldOutputs {
    /// Counts a further batch, if fewer than `limit` are held before `patience` runs out.
    pub fn try_hold(self: &Arc<Self>, limit: usize, patience: Duration) -> Option<HeldBatch> {
        let mut batches = self.batches.lock();
        if *batches >= limit {
            self.released.wait_for(&mut batches, patience);
        }
        if *batches >= limit {
            return None;
        }
        *batches += 1;
        Some(HeldBatch(self.clone()))
    }
}

impl Drop for HeldBatch {
    fn drop(&mut self) {
        *self.0.batches.lock() -= 1;
        self.0.released.notify_one();
    }
}
