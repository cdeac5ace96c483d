//! Lets the process end at any time.
//!
//! `exit` destroys the statics of TensorRT, CUDA, ONNX Runtime and custom libraries, which crashes
//! any thread that is in them. So a thread holds a [`Busy`] for as long as it may call them, and
//! steps [`aside`] while it waits for others. The exit cancels the work, waits until no thread is
//! busy, and lets none become so again.

mod handler;
mod thread_exit;

use std::cell::Cell;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

pub use handler::{expect_new_statics, stay_ahead_of, watch_this_thread};
pub use thread_exit::Trap;

/// How long the exit waits for [`Task::Stream`].
const PATIENCE: Duration = Duration::from_secs(10);
/// How long it waits for [`Task::Setup`] if a busy thread exits, as that may hold a lock.
const PATIENCE_FROM_WITHIN: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Task {
    /// Inference, parsers and callbacks. They may hang, so the exit waits for a limited time.
    Stream,
    /// A load, a build or the set-up of a context. The exit waits until it is over.
    Setup,
}

/// A number for each [`Task`].
type Counts = [usize; 2];
type Callback = dyn Fn() + Send + Sync;

struct State {
    busy: Counts,
    cancellers: Vec<Weak<Callback>>,
}

static STATE: Mutex<State> = Mutex::new(State {
    busy: [0; 2],
    cancellers: Vec::new(),
});
static EXIT_BEGAN: OnceLock<Instant> = OnceLock::new();
static LEFT: Condvar = Condvar::new();

thread_local! {
    /// This thread's part of [`State::busy`].
    static HELD: Cell<Counts> = const { Cell::new([0; 2]) };
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
}

fn depth() -> usize {
    HELD.get().iter().sum()
}

/// Makes `held` this thread's part. That fails only where an idle thread would become busy after
/// the exit has begun.
fn hold(held: Counts) -> bool {
    let mut state = STATE.lock();
    let is_closed = has_begun() && !IS_EXITING.get();
    if is_closed && depth() == 0 && held != [0; 2] {
        return false;
    }
    let before = HELD.replace(held);
    for (task, busy) in state.busy.iter_mut().enumerate() {
        *busy = *busy + held[task] - before[task];
    }
    LEFT.notify_all();
    true
}

/// Keeps this thread out of the way until the process is gone.
fn retire() -> ! {
    hold([0; 2]);
    loop {
        std::thread::sleep(Duration::MAX);
    }
}

pub fn has_begun() -> bool {
    EXIT_BEGAN.get().is_some()
}

/// Holds up the exit while it lives. Guards may nest, and an inner one is cheap and never blocks.
///
/// A thread of ours takes one first of all, so that it also covers the destructors of what the
/// thread owns. A TensorRT build or the set-up of a context takes a [`Task::Setup`], as
/// `tensorrt::Setup` does, and should end early once its `Loading` is cancelled. A busy thread
/// waits for another one only [`aside`].
pub struct Busy {
    task: Task,
    /// With a thread's outermost guard.
    _watch: Option<(Trap, handler::Watch)>,
}

impl Busy {
    /// Never returns once the exit has begun, unless this thread is busy already or is exiting.
    pub fn begin(task: Task) -> Self {
        Self::try_begin(task).unwrap_or_else(|| retire())
    }

    /// For the application's threads, which one of its exit handlers may be waiting for.
    pub fn try_begin(task: Task) -> Option<Self> {
        let is_outermost = depth() == 0;
        let mut held = HELD.get();
        held[task as usize] += 1;
        hold(held).then(|| Self {
            task,
            _watch: is_outermost.then(|| (Trap::set(), handler::Watch::begin())),
        })
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut held = HELD.get();
        held[self.task as usize] -= 1;
        hold(held);
    }
}

/// Runs what the exit must not wait for, such as a wait for work or a push downstream. Once the
/// exit has begun, it never returns.
///
/// Within nested guards the thread stays busy, since it may be in a library's callback.
pub fn aside<T>(wait: impl FnOnce() -> T) -> T {
    struct Resume(Counts);
    impl Drop for Resume {
        fn drop(&mut self) {
            if !hold(self.0) {
                retire();
            }
        }
    }

    if depth() != 1 || IS_EXITING.get() {
        return wait();
    }
    if has_begun() {
        retire();
    }
    let _resume = Resume(HELD.get());
    hold([0; 2]);
    wait()
}

/// For an application's thread whose call the exit has cut short. Were that to fail at once, the
/// application might exit a second time, with another status.
pub fn give_way() {
    if !IS_EXITING.get() {
        std::thread::sleep(PATIENCE);
    }
}

/// While this lives, the exit calls its function before it waits. The function must not block.
pub struct Canceller {
    _callback: Arc<Callback>,
}

impl Canceller {
    pub fn new(cancel: impl Fn() + Send + Sync + 'static) -> Self {
        let callback: Arc<Callback> = Arc::new(cancel);
        let cancellers = &mut STATE.lock().cancellers;
        cancellers.retain(|other| other.strong_count() > 0);
        cancellers.push(Arc::downgrade(&callback));
        Self {
            _callback: callback,
        }
    }
}

/// The exit's first step.
fn close_and_drain() {
    if IS_EXITING.replace(true) {
        return;
    }
    let was_busy = depth() > 0;
    hold([0; 2]);
    let deadline = *EXIT_BEGAN.get_or_init(Instant::now) + PATIENCE;
    let cancellers = std::mem::take(&mut STATE.lock().cancellers);
    for cancel in cancellers.iter().filter_map(Weak::upgrade) {
        cancel();
    }
    let mut state = STATE.lock();
    let has = |task: Task| move |state: &mut State| state.busy[task as usize] > 0;
    LEFT.wait_while_until(&mut state, has(Task::Stream), deadline);
    if was_busy {
        LEFT.wait_while_for(&mut state, has(Task::Setup), PATIENCE_FROM_WITHIN);
    } else {
        LEFT.wait_while(&mut state, has(Task::Setup));
    }
}
