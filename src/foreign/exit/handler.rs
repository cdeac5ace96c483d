//! Keeps our exit handler ahead of the libraries' destructors.
//!
//! Handlers run last to first, and a library registers one for each static that it makes, which may
//! be in the middle of a long call. So ours is registered again and again:
//!
//! - by the exiting thread's thread-local destructors, which run before all handlers;
//! - right behind each static of the engines' libraries, once those are open;
//! - for all other statics, by a thread of its own while anything is loaded.
//!
//! An exit from a thread that never met us can still fall into one of that thread's pauses, so they
//! are short while statics are being made.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, Once, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

use crate::foreign::library::redirect_import;
use crate::foreign::threads;

/// Statics are made when code first runs, so a pause is this part of the time since then.
const PAUSE_SHARE: u32 = 256;
const SHORTEST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// After this many registrations, of 32 bytes each, the earlier ones are withdrawn.
const MOST_REGISTRATIONS: u32 = 4096;

unsafe extern "C" {
    fn __cxa_atexit(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        owner: *const c_void,
    ) -> c_int;
    /// Runs the handlers of this owner, and removes them.
    fn __cxa_finalize(owner: *const c_void);
}

/// Its address is also the owner of these registrations.
static REGISTRATIONS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static IS_WITHDRAWING: Cell<bool> = const { Cell::new(false) };
}

/// The child of a `fork` has our state, but none of our threads.
fn is_forked() -> bool {
    static PROCESS: OnceLock<u32> = OnceLock::new();
    *PROCESS.get_or_init(std::process::id) != std::process::id()
}

extern "C" fn at_exit(_: *mut c_void) {
    if !IS_WITHDRAWING.get() && !is_forked() {
        super::close_and_drain();
    }
}

fn register() {
    static LASTING: Once = Once::new();
    if is_forked() {
        return;
    }
    keep_forks_out();
    let owner = (&raw const REGISTRATIONS).cast();
    let count = REGISTRATIONS.fetch_add(1, Ordering::Relaxed);
    // SAFETY: GStreamer never unloads a plugin, so the handler stays valid. No library has this
    // owner, so only our own registrations are withdrawn.
    unsafe {
        LASTING.call_once(|| _ = __cxa_atexit(at_exit, std::ptr::null_mut(), std::ptr::null()));
        if count % MOST_REGISTRATIONS == MOST_REGISTRATIONS - 1 && !super::has_begun() {
            IS_WITHDRAWING.set(true);
            __cxa_finalize(owner);
            IS_WITHDRAWING.set(false);
        }
        __cxa_atexit(at_exit, std::ptr::null_mut(), owner);
    }
    give_turn_back();
}

/// Has our handler registered right behind each one that this open library registers from now on.
pub fn stay_ahead_of(library: &Path) {
    extern "C" fn register_both(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        owner: *const c_void,
    ) -> c_int {
        // SAFETY: the library's own call, passed on.
        let status = unsafe { __cxa_atexit(handler, argument, owner) };
        register();
        status
    }

    register();
    // SAFETY: ours has the import's signature.
    unsafe { redirect_import(library, "__cxa_atexit", register_both as *const c_void) };
}

/// Held during a registration and during a `fork`. A child that was forked within a registration
/// would find libc's list of handlers locked, and hang in its `exit`.
static TURN: AtomicBool = AtomicBool::new(false);

fn keep_forks_out() {
    static HOOKS: Once = Once::new();
    // SAFETY: the hooks only use an atomic, and stay valid since the plugin is never unloaded.
    HOOKS.call_once(|| unsafe {
        libc::pthread_atfork(Some(take_turn), Some(give_turn_back), Some(give_turn_back));
    });
    take_turn();
}

/// Gives up after a while: in some releases of glibc, a withdrawal waits for the `fork`.
extern "C" fn take_turn() {
    let deadline = Instant::now() + LONGEST_PAUSE;
    while TURN.swap(true, Ordering::Acquire) && Instant::now() < deadline {
        std::thread::yield_now();
    }
}

extern "C" fn give_turn_back() {
    TURN.store(false, Ordering::Release);
}

/// Puts our handler first if this thread calls `exit`. If the thread merely ends, nothing waits.
pub fn watch_this_thread() {
    struct Registrar;
    impl Drop for Registrar {
        fn drop(&mut self) {
            register();
        }
    }
    thread_local!(static REGISTRAR: Registrar = const { Registrar });
    // It fails only on a thread that is ending already.
    _ = REGISTRAR.try_with(|_| ());
}

struct Watcher {
    watches: usize,
    is_running: bool,
    /// When code last began to run for the first time.
    since: Option<Instant>,
}

/// A first wait with `parking_lot` would block for as long as another thread is in `dlopen`.
static WATCHER: Mutex<Watcher> = Mutex::new(Watcher {
    watches: 0,
    is_running: false,
    since: None,
});
static CHANGED: Condvar = Condvar::new();

fn watcher() -> MutexGuard<'static, Watcher> {
    WATCHER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says that a library is about to run code for the first time.
pub fn expect_new_statics() {
    watcher().since = Some(Instant::now());
    CHANGED.notify_one();
}

fn keep_registering() {
    while !super::has_begun() {
        register();
        let mut watcher = watcher();
        if watcher.watches == 0 {
            watcher.is_running = false;
            return;
        }
        let age = watcher.since.map(|since| since.elapsed());
        let pause = age.unwrap_or_default() / PAUSE_SHARE;
        drop(CHANGED.wait_timeout(watcher, pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)));
    }
}

/// Waits for the thread, which could not start during a `dlopen` that the caller goes on to make.
fn start_watcher() -> bool {
    let (started, has_started) = mpsc::channel::<()>();
    let thread = threads::spawn("rsinfer-exit", move || {
        drop(started);
        keep_registering();
    });
    _ = has_started.recv_timeout(LONGEST_PAUSE);
    thread.is_ok()
}

/// The handler is kept ahead while one of these lives.
pub struct Watch(());

impl Watch {
    pub fn begin() -> Self {
        watch_this_thread();
        register();
        expect_new_statics();
        let mut watcher = watcher();
        watcher.watches += 1;
        if !watcher.is_running {
            watcher.is_running = start_watcher();
        }
        Self(())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        watcher().watches -= 1;
        CHANGED.notify_one();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn registrations_neither_pile_up_nor_begin_the_exit() {
        // SAFETY: it has no preconditions.
        let heap = || unsafe { libc::mallinfo2() }.uordblks;
        let before = heap();
        (0..2_000_000).for_each(|_| super::register());
        assert!(heap() < before + (32 << 20));
        assert!(!crate::foreign::exit::has_begun());
    }
}
