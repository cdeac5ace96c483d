//! Writes lines on a thread of its own, so that no reader can hold the caller against its will.

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::destination::{Destination, Existing};

/// How far a pipe's reader may fall behind before [`LineWriter::wait_for_room`] waits.
const PIPE_BACKLOG: usize = 1 << 20;
/// The most that is kept for a caller who does not wait.
const MAX_BACKLOG: usize = 256 << 20;
/// How soon a wait notices that its caller has given up.
const POLL: Duration = Duration::from_millis(10);
/// How long the last lines get when the writer is dropped.
const CLOSING_TIME: Duration = Duration::from_millis(500);

/// Each line arrives whole or not at all, and no failure raises a signal. After the first failure
/// nothing more is written, and every call returns it.
pub struct LineWriter {
    queue: Arc<Queue>,
    allowed_backlog: usize,
    lacked_reader: bool,
}

#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    lines: VecDeque<String>,
    /// The bytes of `lines`, and of the line that is being written.
    backlog: usize,
    failure: Option<String>,
    is_closed: bool,
}

impl State {
    fn check(&self) -> io::Result<()> {
        match &self.failure {
            Some(cause) => Err(io::Error::other(cause.clone())),
            None => Ok(()),
        }
    }
}

impl LineWriter {
    /// Returns at once, also for a FIFO that nobody reads yet.
    pub fn open(path: &Path, existing: Existing) -> io::Result<Self> {
        Self::start(Destination::open(path, existing)?)
    }

    pub fn standard_output() -> io::Result<Self> {
        Self::start(Destination::standard_output()?)
    }

    fn start(destination: Destination) -> io::Result<Self> {
        let writer = Self {
            queue: Arc::default(),
            allowed_backlog: if destination.is_regular() {
                0
            } else {
                PIPE_BACKLOG
            },
            lacked_reader: destination.lacks_reader(),
        };
        let queue = writer.queue.clone();
        crate::foreign::threads::spawn("rsinfer-lines", move || queue.serve(destination))
            .map_err(io::Error::other)?;
        Ok(writer)
    }

    /// Whether it is a FIFO that had no reader when it was opened.
    pub fn lacked_reader(&self) -> bool {
        self.lacked_reader
    }

    /// Queues `line` and a line break. It never waits.
    pub fn push(&self, mut line: String) -> io::Result<()> {
        line.push('\n');
        let mut state = self.queue.state.lock();
        if state.backlog > MAX_BACKLOG {
            let cause = format!("its reader is over {} MiB behind", MAX_BACKLOG >> 20);
            state.failure.get_or_insert(cause);
        }
        state.check()?;
        state.backlog += line.len();
        state.lines.push_back(line);
        self.queue.changed.notify_all();
        Ok(())
    }

    /// Waits until a file has every line, or a pipe's reader is not far behind.
    pub fn wait_for_room(&self, give_up: impl Fn() -> bool) -> io::Result<()> {
        self.wait(self.allowed_backlog, give_up).map(drop)
    }

    /// Waits until every line is written. Returns false if `give_up` came first.
    pub fn drain(&self, give_up: impl Fn() -> bool) -> io::Result<bool> {
        self.wait(0, give_up)
    }

    fn wait(&self, backlog: usize, give_up: impl Fn() -> bool) -> io::Result<bool> {
        loop {
            let mut state = self.queue.state.lock();
            let is_behind = |state: &mut State| state.backlog > backlog && state.failure.is_none();
            (self.queue.changed).wait_while_for(&mut state, is_behind, POLL);
            state.check()?;
            if state.backlog <= backlog {
                return Ok(true);
            }
            drop(state);
            if give_up() {
                return Ok(false);
            }
        }
    }
}

impl Drop for LineWriter {
    /// The thread then ends by itself, once it has finished a line that it has begun.
    fn drop(&mut self) {
        let deadline = Instant::now() + CLOSING_TIME;
        if let Ok(false) = self.drain(|| Instant::now() > deadline) {
            gst::warning!(
                crate::values::log::ATTACH,
                "The reader has not taken the last results"
            );
        }
        self.queue.state.lock().is_closed = true;
        self.queue.changed.notify_all();
    }
}

impl Queue {
    fn serve(&self, mut destination: Destination) {
        block_write_signals();
        let is_closed = || self.state.lock().is_closed;
        while let Some(line) = self.next_line() {
            let outcome = destination.write(line.as_bytes(), &is_closed);
            let mut state = self.state.lock();
            state.backlog -= line.len();
            if let Err(cause) = outcome {
                state.failure = Some(cause.to_string());
            }
            self.changed.notify_all();
        }
    }

    fn next_line(&self) -> Option<String> {
        let mut state = self.state.lock();
        while !state.is_closed && state.failure.is_none() {
            if let Some(line) = state.lines.pop_front() {
                return Some(line);
            }
            self.changed.wait(&mut state);
        }
        None
    }
}

/// The kernel sends these to the thread that writes. Blocked, they go when that thread ends.
fn block_write_signals() {
    // SAFETY: the set is a local, and only this thread's mask changes.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, libc::SIGPIPE);
        libc::sigaddset(&mut signals, libc::SIGXFSZ);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
}
