//! Keeps the process from ending under a thread of ours that has outlived its element.
//!
//! `exit` destroys the statics of TensorRT, ONNX Runtime and custom libraries, which crashes a
//! thread that is still in them. An `atexit` handler comes too late for statics made after it was
//! registered, but the exiting thread's own destructors run before all handlers. So each thread
//! that makes or stops an element waits as it ends.

use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const POLL: Duration = Duration::from_millis(5);

struct Straggler {
    thread: JoinHandle<()>,
    deadline: Option<Instant>,
}

static STRAGGLERS: Mutex<Vec<Straggler>> = Mutex::new(Vec::new());

impl Straggler {
    fn is_awaited(&self) -> bool {
        !self.thread.is_finished() && self.deadline.is_none_or(|end| Instant::now() < end)
    }
}

/// Makes the exit wait for `thread`: until it ends, or at most `patience` from now.
pub fn outlast(thread: JoinHandle<()>, patience: Option<Duration>) {
    let deadline = patience.map(|patience| Instant::now() + patience);
    let mut stragglers = STRAGGLERS.lock();
    stragglers.retain(Straggler::is_awaited);
    stragglers.push(Straggler { thread, deadline });
}

pub fn wait_for_stragglers() {
    // SAFETY: it has no preconditions, and unlike Rust's own it works in an exit handler.
    let caller = unsafe { libc::pthread_self() };
    // An application's callback may call `exit` on a straggler.
    let is_in_the_way =
        |other: &Straggler| other.is_awaited() && other.thread.as_pthread_t() != caller;
    while STRAGGLERS.lock().iter().any(is_in_the_way) {
        std::thread::sleep(POLL);
    }
}

/// Makes this thread wait for the stragglers when it ends or calls `exit`.
pub fn guard_this_thread() {
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            wait_for_stragglers();
        }
    }
    thread_local!(static GUARD: Guard = const { Guard });
    // It fails only on a thread that has waited already.
    _ = GUARD.try_with(|_| ());
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_guarded_thread_outlasts_work_but_not_a_hang_or_itself() {
        let ((done, is_done), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let work = std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(200));
            wait_for_stragglers();
            done.send(()).unwrap();
        });
        outlast(work, None);
        let hang = std::thread::spawn(move || _ = released.recv());
        outlast(hang, Some(Duration::from_millis(50)));
        std::thread::spawn(guard_this_thread).join().unwrap();
        assert_eq!(is_done.try_recv(), Ok(()));
        assert_eq!(release.send(()), Ok(()));
    }
}
