//! Keeps ONNX Runtime from reporting to Microsoft.
//!
//! From 1.29, official builds store a device id and send an event while their environment is made,
//! before any call can switch that off. Only a variable prevents it, which they read then.

use std::ffi::{CStr, c_char};
use std::ptr::null;
use std::sync::atomic::{AtomicPtr, Ordering};

const SWITCH: &CStr = c"ORT_DISABLE_TELEMETRY=1";

unsafe extern "C" {
    static environ: AtomicPtr<*const c_char>;
}

/// Runs `start` with the variable set, and leaves the application's variables as they were.
///
/// `setenv` would free the list under any thread that is reading it. So a longer list stands in
/// for a moment, and is never freed.
pub fn switched_off<T>(start: impl FnOnce() -> T) -> T {
    // SAFETY: the C library defines it as a pointer, which has the layout of the atomic.
    let list = unsafe { &environ };
    let original = list.load(Ordering::Acquire);
    // SAFETY: it is the process's list.
    let entries = unsafe { entries_of(original) };
    let stand_in = [&[SWITCH.as_ptr()], &entries[..], &[null()]].concat();
    let stand_in = stand_in.leak().as_mut_ptr();
    list.store(stand_in, Ordering::Release);

    let started = start();

    // SAFETY: the stand-in ends in null, and is never freed.
    let is_untouched = unsafe { entries_of(stand_in) }.get(1..) == Some(&entries[..]);
    // What the application has set meanwhile must not be undone.
    if is_untouched {
        _ = list.compare_exchange(stand_in, original, Ordering::AcqRel, Ordering::Relaxed);
    }
    started
}

/// # Safety
/// `list` must be null, or end in null.
unsafe fn entries_of(list: *const *const c_char) -> Vec<*const c_char> {
    if list.is_null() {
        return Vec::new();
    }
    // SAFETY: it stops at the null.
    let entries = (0..).map(|index| unsafe { *list.add(index) });
    entries.take_while(|entry| !entry.is_null()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_switch_is_set_only_while_the_runtime_starts() {
        let variables = || std::env::vars_os().collect::<Vec<_>>();
        let before = variables();
        let (switch, during) =
            switched_off(|| (std::env::var("ORT_DISABLE_TELEMETRY"), variables()));
        assert_eq!(switch.as_deref(), Ok("1"));
        assert_eq!(during[1..], before);
        assert_eq!(variables(), before);
    }
}
