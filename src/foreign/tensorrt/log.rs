//! TensorRT's messages: all go to the debug log, and recent errors into our own errors.

use std::collections::VecDeque;
use std::ffi::{CStr, c_char};
use std::time::Instant;

use parking_lot::Mutex;

use crate::values::error::{Error, Result, error};
use crate::values::log::LOAD;

/// TensorRT has one logger per process, and logs from its own threads too.
static ERRORS: Mutex<VecDeque<(Instant, String)>> = Mutex::new(VecDeque::new());
const KEPT: usize = 32;
const QUOTED: usize = 3;

#[unsafe(no_mangle)]
unsafe extern "C" fn rsinfer_tensorrt_log(severity: i32, message: *const c_char) {
    if message.is_null() {
        return;
    }
    // SAFETY: TensorRT passes a C string.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    match severity {
        0 | 1 => {
            gst::error!(LOAD, "TensorRT: {message}");
            let mut errors = ERRORS.lock();
            if errors.len() == KEPT {
                errors.pop_front();
            }
            errors.push_back((Instant::now(), message.trim().to_owned()));
        }
        2 => gst::warning!(LOAD, "TensorRT: {message}"),
        3 => gst::debug!(LOAD, "TensorRT: {message}"),
        _ => gst::trace!(LOAD, "TensorRT: {message}"),
    }
}

/// Adds TensorRT's last error to a failure that CUDA reported.
pub fn with_last_message(mut failure: Error) -> Error {
    let errors = ERRORS.lock();
    let last = errors.back().map_or("none", |(_, message)| message);
    failure.message += &format!(". TensorRT's last message: {last}");
    failure
}

/// Runs one TensorRT call; `None` becomes an error that quotes what TensorRT logged meanwhile.
#[cfg_attr(test, track_caller)]
pub fn checked<T>(function: &'static str, call: impl FnOnce() -> Option<T>) -> Result<T> {
    let began = Instant::now();
    if !crate::foreign::fault::strikes(function)
        && let Some(value) = call()
    {
        return Ok(value);
    }
    let errors = ERRORS.lock();
    let said = errors
        .iter()
        .filter(|(time, _)| *time >= began)
        .map(|(_, message)| message.as_str());
    match said.take(QUOTED).collect::<Vec<_>>().join("; ") {
        said if said.is_empty() => Err(error!(Runtime, "{function} failed without a message")),
        said => Err(error!(Runtime, "{function} failed: {said}")),
    }
}
