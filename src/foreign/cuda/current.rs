//! Makes a context current for a while, and leaves the thread as it was.

use std::marker::PhantomData;
use std::ptr::null_mut;

use cudarc::driver::sys::{CUcontext, CUstreamCaptureMode};

use super::driver;
use super::status::call;
use crate::values::error::Result;

const DEFAULT_MODE: u32 = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL as u32;
const RELAXED_MODE: u32 = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32;

/// Sets this thread's `CUstreamCaptureMode`, and returns the one that it had.
pub fn set_capture_mode(mut mode: u32) -> u32 {
    // SAFETY: the driver checks the value.
    match unsafe { driver::cuThreadExchangeStreamCaptureMode(&mut mode) } {
        driver::SUCCESS => mode,
        // CUDA has not been started, so nobody has changed the mode.
        _ => DEFAULT_MODE,
    }
}

pub fn capture_mode() -> u32 {
    let mode = set_capture_mode(DEFAULT_MODE);
    set_capture_mode(mode);
    mode
}

/// A `CUcontext`. None that rsinfer makes or retains is ever destroyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(usize);

impl Handle {
    /// # Safety
    /// `context` must be alive whenever the result is entered.
    pub(super) unsafe fn from_raw(context: CUcontext) -> Self {
        Self(context as usize)
    }

    pub(super) fn raw(self) -> CUcontext {
        self.0 as CUcontext
    }

    pub(super) fn enter(self) -> Result<Current> {
        // SAFETY: the context is alive, by `from_raw`.
        unsafe { call!(cuCtxPushCurrent_v2(self.raw())) }?;
        Ok(Current {
            capture_mode: set_capture_mode(RELAXED_MODE),
            _this_thread_only: PhantomData,
        })
    }
}

/// While this lives, a context is current, and the thread's capture mode is relaxed.
///
/// In the default mode, a graph capture by any thread in any context makes this thread's
/// allocations and waits fail, and is itself ruined by them.
pub struct Current {
    /// The thread's own mode.
    capture_mode: u32,
    _this_thread_only: PhantomData<*const ()>,
}

impl Drop for Current {
    fn drop(&mut self) {
        set_capture_mode(self.capture_mode);
        // SAFETY: this undoes the push of `enter`, on the same thread.
        unsafe { driver::cuCtxPopCurrent_v2(&mut null_mut()) };
    }
}
