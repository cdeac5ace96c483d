//! The threads of a run: input, output and loader.
//!
//! The output thread is no pad task. A task holds its pad's stream lock, which deactivating the pad
//! waits for without a limit, so a parser or a probe that hangs would hang the stop. A task's
//! thread also comes from a common pool, whose stack size and CUDA context are not ours to set.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::input::Input;
use super::output::Output;
use super::run::Run;
use super::settings::{Listeners, Settings};
use super::swap::Loader;
use crate::foreign::exit::{self, Busy, Task};
use crate::foreign::threads;
use crate::values::error::Result;
use crate::values::log::CAT;

/// A thread stuck in downstream, in a parser or in a build is left behind after this long.
const STOP_TIMEOUT: Duration = Duration::from_millis(1500);
/// How often the stop looks whether the process has begun to exit.
const EXIT_POLL: Duration = Duration::from_millis(20);

struct Worker {
    id: ThreadId,
    /// Disconnects once the thread has let go of the run.
    alive: Receiver<()>,
}

/// Dropping it stops the run, without waiting.
pub struct Workers {
    pub run: Arc<Run>,
    threads: Vec<Worker>,
}

impl Workers {
    pub fn start(
        run: Arc<Run>,
        settings: Arc<Mutex<Settings>>,
        listeners: &Listeners,
    ) -> Result<Self> {
        let input = Input::new(run.clone())?;
        let output = Output::new(run.clone(), listeners)?;
        let loader = Loader::new(run.clone(), settings);
        let mut workers = Self {
            run,
            threads: Vec::new(),
        };
        workers.spawn("rsinfer-input", Task::Stream, move || input.work())?;
        workers.spawn("rsinfer-output", Task::Stream, move || output.work())?;
        workers.spawn("rsinfer-load", Task::Setup, move || loader.work())?;
        Ok(workers)
    }

    fn spawn(
        &mut self,
        name: &str,
        task: Task,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let (life, alive): (Sender<()>, _) = mpsc::channel();
        let run = self.run.clone();
        let thread = threads::spawn(name, move || {
            let _busy = Busy::begin(task);
            if let Err(cause) = run.state.session().model.prepare_this_thread() {
                gst::warning!(CAT, obj = run.srcpad, "{cause}");
            }
            drop(run);
            work();
            drop(life);
        })?;
        let id = thread.thread().id();
        self.threads.push(Worker { id, alive });
        Ok(())
    }

    /// Ends the threads, and frees the model unless one of them has to be left behind.
    pub fn stop(self) {
        self.run.begin_stop();
        let deadline = Instant::now() + STOP_TIMEOUT;
        // A probe may stop the element from one of those threads.
        let own = thread::current().id();
        for worker in self.threads.iter().filter(|worker| worker.id != own) {
            if !worker.ends_before(deadline) {
                let text = "A thread is still busy, and will end by itself";
                gst::warning!(CAT, obj = self.run.srcpad, "{text}");
            }
        }
        // The model lives in libraries that the exit may have destroyed by now.
        match Busy::try_begin(Task::Setup) {
            Some(_busy) if !exit::has_begun() => drop(self),
            _ => std::mem::forget(self),
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if !self.run.is_cancelled() {
            self.run.begin_stop();
        }
    }
}

impl Worker {
    fn ends_before(&self, deadline: Instant) -> bool {
        while self.alive.recv_timeout(EXIT_POLL) == Err(RecvTimeoutError::Timeout) {
            if Instant::now() > deadline || exit::has_begun() {
                return false;
            }
        }
        true
    }
}
