//! TensorRT work that nobody waits for. The process must not exit in the middle of it, because
//! TensorRT's static destructors would pull its state from under the thread.

use std::sync::Once;

use parking_lot::{Condvar, Mutex};

static RUNNING: Mutex<usize> = Mutex::new(0);
static ENDED: Condvar = Condvar::new();

/// Holds up the process's exit while it lives.
pub struct Busy(());

impl Busy {
    pub fn begin() -> Self {
        static REGISTERED: Once = Once::new();
        // SAFETY: GStreamer never unloads a plugin, so the function stays valid.
        REGISTERED.call_once(|| _ = unsafe { libc::atexit(wait_for_background_work) });
        *RUNNING.lock() += 1;
        Self(())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        *RUNNING.lock() -= 1;
        ENDED.notify_all();
    }
}

/// Returns once no thread is building an engine or preparing an execution context.
pub extern "C" fn wait_for_background_work() {
    ENDED.wait_while(&mut RUNNING.lock(), |running| *running > 0);
}
