//! Tracks the threads that are building, loading or freeing something in TensorRT.
//!
//! Such work may synchronise the whole device, which fails while any stream is being captured.
//! And the process must not exit in the middle of it, because TensorRT's static destructors would
//! pull its state from under the thread.

use parking_lot::{Condvar, Mutex};

use crate::foreign::exit::{Busy, Task};

static THREADS: Mutex<Vec<libc::pthread_t>> = Mutex::new(Vec::new());
static ENDED: Condvar = Condvar::new();

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions, and unlike Rust's own it works in an exit handler.
    unsafe { libc::pthread_self() }
}

/// Marks this thread while it lives. Marks may nest.
pub struct Setup {
    thread: libc::pthread_t,
    _busy: Busy,
}

impl Setup {
    pub fn begin() -> Self {
        let busy = Busy::begin(Task::Setup);
        let thread = this_thread();
        THREADS.lock().push(thread);
        Self {
            thread,
            _busy: busy,
        }
    }
}

impl Drop for Setup {
    fn drop(&mut self) {
        let mut threads = THREADS.lock();
        if let Some(index) = threads.iter().position(|thread| *thread == self.thread) {
            threads.swap_remove(index);
        }
        ENDED.notify_all();
    }
}

/// Runs `capture` and keeps set-up from starting meanwhile, or gives `None` if some is under way.
pub fn between_setups<T>(capture: impl FnOnce() -> T) -> Option<T> {
    let threads = THREADS.lock();
    threads.is_empty().then(capture)
}

/// Returns once no other thread is setting anything up.
#[cfg(test)]
pub fn wait_for_setups() {
    let is_busy = |threads: &mut Vec<_>| threads.iter().any(|thread| *thread != this_thread());
    ENDED.wait_while(&mut THREADS.lock(), is_busy);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn captures_give_way_to_set_up_and_a_thread_never_waits_for_itself() {
        let outer = Setup::begin();
        let inner = Setup::begin();
        wait_for_setups();
        drop(inner);
        assert_eq!(between_setups(|| 1), None);
        let waiter = std::thread::spawn(|| {
            wait_for_setups();
            between_setups(|| 2)
        });
        drop(outer);
        assert_eq!(waiter.join().unwrap(), Some(2));
    }
}
