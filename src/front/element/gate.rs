//! A counter that makes a producer wait while too much is outstanding.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// How often a waiter asks whether it should give up.
const PATIENCE: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Count {
    taken: Mutex<usize>,
    released: Condvar,
}

#[derive(Clone, Default)]
pub struct Gate(Arc<Count>);

/// Counts until it is dropped, which may be on any thread and after the element is gone.
pub struct Permit(Arc<Count>);

impl Gate {
    /// Waits until fewer than `limit` permits are out, or `give_up` says so.
    pub fn enter(&self, limit: usize, mut give_up: impl FnMut() -> bool) -> Option<Permit> {
        loop {
            let mut taken = self.0.taken.lock();
            if *taken >= limit {
                self.0.released.wait_for(&mut taken, PATIENCE);
            }
            if *taken < limit {
                *taken += 1;
                return Some(Permit(self.0.clone()));
            }
            drop(taken);
            if give_up() {
                return None;
            }
        }
    }

    /// Waits until no permit is out, and returns whether that happened.
    pub fn drain(&self, give_up: impl FnMut() -> bool) -> bool {
        self.enter(1, give_up).is_some()
    }

    pub fn count(&self) -> usize {
        *self.0.taken.lock()
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        *self.0.taken.lock() -= 1;
        self.0.released.notify_all();
    }
}
