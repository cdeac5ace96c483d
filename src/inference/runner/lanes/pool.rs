//! Slots outlive their batch for as long as its outputs are in use, and are then used again.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::values::error::Result;

/// Free slots. It grows on demand; each element bounds how many it has out.
pub struct Pool<S>(Arc<Mutex<Vec<S>>>);

impl<S> Default for Pool<S> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<S> Pool<S> {
    pub fn take(&self, make: impl FnOnce() -> Result<S>) -> Result<Lease<S>> {
        let free = self.0.lock().pop();
        Ok(Lease {
            slot: Some(free.map_or_else(make, Ok)?),
            pool: Arc::downgrade(&self.0),
        })
    }
}

/// A slot in use. It keeps no engine alive, so metadata that outlives the element holds only
/// its own memory.
pub struct Lease<S> {
    slot: Option<S>,
    pool: Weak<Mutex<Vec<S>>>,
}

const HAS_SLOT: &str = "a lease has its slot until it is dropped";

impl<S> Deref for Lease<S> {
    type Target = S;

    fn deref(&self) -> &S {
        self.slot.as_ref().expect(HAS_SLOT)
    }
}

impl<S> DerefMut for Lease<S> {
    fn deref_mut(&mut self) -> &mut S {
        self.slot.as_mut().expect(HAS_SLOT)
    }
}

impl<S> Drop for Lease<S> {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            pool.lock().extend(self.slot.take());
        }
    }
}
