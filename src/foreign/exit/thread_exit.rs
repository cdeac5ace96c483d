//! Catches `pthread_exit`, which aborts the process if it unwinds through Rust's frames.
//!
//! Python calls it, as it ends, on each thread that is in a probe or another callback.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;

/// Room for glibc's `struct _pthread_cleanup_buffer`.
type CleanupBuffer = [usize; 4];

unsafe extern "C" {
    fn _pthread_cleanup_push(
        buffer: *mut CleanupBuffer,
        routine: extern "C" fn(*mut c_void),
        argument: *mut c_void,
    );
    fn _pthread_cleanup_pop(buffer: *mut CleanupBuffer, execute: c_int);
}

/// A buffer that glibc has, and the one that this thread gave it before.
struct Registration {
    buffer: CleanupBuffer,
    earlier: *mut Registration,
}

thread_local! {
    static LATEST: Cell<*mut Registration> = const { Cell::new(null_mut()) };
}

/// While this lives, a `pthread_exit` on this thread leaves it asleep for good.
pub struct Trap {
    _this_thread_only: PhantomData<*const ()>,
}

impl Trap {
    pub fn set() -> Self {
        extern "C" fn retire(_: *mut c_void) {
            super::retire();
        }
        // glibc runs a routine once its buffer is not in what is left of the stack. For a buffer on
        // the heap, that is before the first frame is unwound.
        let registration = Box::into_raw(Box::new(Registration {
            buffer: CleanupBuffer::default(),
            earlier: LATEST.get(),
        }));
        LATEST.set(registration);
        // SAFETY: the buffer lives until it is popped.
        unsafe { _pthread_cleanup_push(&raw mut (*registration).buffer, retire, null_mut()) };
        Self {
            _this_thread_only: PhantomData,
        }
    }
}

impl Drop for Trap {
    /// glibc's buffers must go in reverse order. All are alike, so any trap takes the latest.
    fn drop(&mut self) {
        let registration = LATEST.get();
        // SAFETY: this thread has a boxed registration for each of its traps, and this is the last
        // that it pushed.
        unsafe {
            _pthread_cleanup_pop(&raw mut (*registration).buffer, 0);
            LATEST.set(Box::from_raw(registration).earlier);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traps_may_end_in_any_order() {
        let first = Trap::set();
        let bottom = LATEST.get();
        let second = Trap::set();
        drop(first);
        assert_eq!(LATEST.get(), bottom);
        drop(second);
        assert!(LATEST.get().is_null());
    }
}
