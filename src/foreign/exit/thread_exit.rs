//! Catches `pthread_exit`, which aborts the process if it unwinds through Rust's frames.
//!
//! Python calls it, as it ends, on each thread that is in a probe or another callback.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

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

/// While this lives, a `pthread_exit` on this thread leaves it asleep for good.
pub struct Trap(NonNull<CleanupBuffer>);

impl Trap {
    pub fn set() -> Self {
        extern "C" fn retire(_: *mut c_void) {
            super::retire();
        }
        // glibc runs a routine once its buffer is not in what is left of the stack. For a buffer on
        // the heap, that is before the first frame is unwound.
        let buffer = NonNull::from(Box::leak(Box::<CleanupBuffer>::default()));
        // SAFETY: the buffer lives until it is popped.
        unsafe { _pthread_cleanup_push(buffer.as_ptr(), retire, std::ptr::null_mut()) };
        Self(buffer)
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        // SAFETY: this thread pushed the buffer, which came from a box. Traps end in reverse order.
        unsafe {
            _pthread_cleanup_pop(self.0.as_ptr(), 0);
            drop(Box::from_raw(self.0.as_ptr()));
        }
    }
}
