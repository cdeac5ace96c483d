//! The thread that starts a model's worker, listens to it, and replaces it when it ends.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use super::link::Link;
use super::messages::{Description, FromWorker, ToWorker};
use super::post::Post;
use super::restarts::Restarts;
use crate::description::model_file::ModelFiles;
use crate::description::spec::ModelSpec;
use crate::foreign::process::{WorkerProcess, worker_program};
use crate::inference::engine::Notice;
use crate::values::error::{Error, ErrorKind, Result, bail, error};
use crate::values::log::LOAD;

/// How often the thread looks for the stop and for a hang.
const POLL: Duration = Duration::from_millis(20);
/// What a worker gets to end by itself. The element's stop waits longer.
const GRACE: Duration = Duration::from_millis(700);
/// A restart may take this many times as long as the first load, and `worker-timeout` more.
const RELOAD_FACTOR: u32 = 4;

/// What the first load tells the thread that waits for it.
pub enum Progress {
    Notice(Notice),
    Loaded(Result<Box<Description>>),
}

/// Why the thread has stopped listening to a worker.
enum End {
    Stop,
    /// The channel has closed, or has carried nonsense.
    Gone(std::io::Error),
    Fault(Error),
    Hang(Duration),
    Refusal(Error),
}

struct Worker {
    process: WorkerProcess,
    link: Arc<Link>,
    has_given_results: bool,
}

impl Worker {
    /// Waits until it is gone, and says why it went.
    fn bury(self, end: End) -> (Arc<Link>, Error) {
        self.link.channel.stop_sending();
        let grace = match end {
            End::Hang(_) => Duration::ZERO,
            _ => GRACE,
        };
        let status = self.process.end(grace);
        let cause = match end {
            End::Stop => Error::cancelled(),
            End::Refusal(cause) => cause,
            End::Fault(cause) => error!(Lost, "{cause}"),
            End::Hang(time) => error!(
                Lost,
                "it hung for {} s, which worker-timeout does not allow",
                time.as_secs()
            ),
            End::Gone(cause) if cause.kind() == std::io::ErrorKind::Other => {
                error!(Lost, "its message cannot be read ({cause})")
            }
            End::Gone(_) => error!(Lost, "{status}"),
        };
        (self.link, cause)
    }
}

pub struct Supervisor {
    spec: ModelSpec,
    post: Arc<Post>,
    program: PathBuf,
    /// The spec's paths may start from there.
    folder: Option<PathBuf>,
}

impl Supervisor {
    pub fn new(spec: ModelSpec, post: Arc<Post>) -> Self {
        Self {
            spec,
            post,
            program: worker_program(),
            folder: std::env::current_dir().ok(),
        }
    }

    pub fn work(self, progress: Sender<Progress>) {
        let began = Instant::now();
        let notify = |notice| _ = progress.send(Progress::Notice(notice));
        let (worker, description) = match self.start(Duration::MAX, notify) {
            Ok(started) => started,
            Err(cause) => {
                _ = progress.send(Progress::Loaded(Err(self.explain_first(cause))));
                return;
            }
        };
        let patience = began.elapsed() * RELOAD_FACTOR + self.spec.engine.worker_timeout;
        let files = self.files();
        self.post.open(&worker.link, worker.process.id());
        _ = progress.send(Progress::Loaded(Ok(description.clone())));
        let restart = || self.restart(&files, &description, patience);
        self.keep_running(worker, restart);
    }

    fn files(&self) -> ModelFiles {
        ModelFiles::of(self.spec.files(), self.folder.as_deref())
    }

    fn explain_first(&self, cause: Error) -> Error {
        if cause.kind != ErrorKind::Lost {
            return cause;
        }
        let program = self.program.display();
        error!(
            Runtime,
            "the worker ({program}) did not load the model: {cause}"
        )
    }

    fn keep_running(&self, first: Worker, restart: impl Fn() -> Result<Worker>) {
        let mut restarts = Restarts::new(self.spec.engine.worker_restarts);
        let mut next = Ok(first);
        loop {
            let (link, cause, gave_results) = match next {
                Ok(mut worker) => {
                    let end = self.serve(&mut worker);
                    self.post.suspend();
                    let gave_results = worker.has_given_results;
                    let (link, cause) = worker.bury(end);
                    (Some(link), cause, gave_results)
                }
                Err(cause) => (None, cause, false),
            };
            let verdict = self.judge(cause, gave_results, &mut restarts);
            let is_over = verdict.kind != ErrorKind::Lost;
            if is_over {
                self.post.close(verdict.clone());
            } else {
                self.post.note_restart(verdict.message.clone());
            }
            if let Some(link) = link {
                link.end(verdict);
            }
            if is_over {
                return;
            }
            next = restart().inspect(|worker| self.post.open(&worker.link, worker.process.id()));
        }
    }

    /// An error of the kind `Lost` means a restart.
    fn judge(&self, cause: Error, gave_results: bool, restarts: &mut Restarts) -> Error {
        match cause.kind {
            _ if self.post.is_stopping() => Error::cancelled(),
            // After a fault, the GPU's memory may take a moment to come free.
            ErrorKind::Lost | ErrorKind::Runtime => {
                match restarts.allow(Instant::now(), gave_results) {
                    Ok(()) => error!(Lost, "The model's worker is restarted: {cause}"),
                    Err(limit) => error!(
                        Runtime,
                        "the model's worker is given up, as {limit}: {cause}"
                    ),
                }
            }
            _ => cause.during("restarting the model's worker"),
        }
    }

    /// The stream must go on with the model that it began with.
    fn restart(
        &self,
        files: &ModelFiles,
        first: &Description,
        patience: Duration,
    ) -> Result<Worker> {
        if let Some(path) = self.files().changed_since(files) {
            bail!(Model, "{} has changed since the start", path.display());
        }
        let (worker, description) =
            self.start(patience, |notice| gst::info!(LOAD, "{notice:?}"))?;
        let is_same = description.signature == first.signature
            && description.info.is_on_gpu == first.info.is_on_gpu;
        if !is_same {
            let now = description.info.description;
            let cause = error!(Runtime, "it now runs as another model, with {now}");
            return Err(worker.bury(End::Refusal(cause)).1);
        }
        Ok(worker)
    }

    fn start(
        &self,
        patience: Duration,
        notify: impl Fn(Notice),
    ) -> Result<(Worker, Box<Description>)> {
        let started = WorkerProcess::start(&self.program, self.folder.as_deref());
        let (process, channel) = started.map_err(|cause| {
            error!(
                Library,
                "isolation=process needs the rsinfer command, and {} does not start: {cause}. Name \
                 its file in RSINFER_WORKER",
                self.program.display()
            )
        })?;
        gst::debug!(LOAD, "Process {} is the worker", process.id());
        let worker = Worker {
            process,
            link: Arc::new(Link::new(channel)),
            has_given_results: false,
        };
        worker
            .link
            .tell(&ToWorker::Load(Box::new(self.spec.clone())), None);
        let began = Instant::now();
        let end = loop {
            match self.next_message(&worker.link) {
                Ok(Some(FromWorker::Notice(notice))) => notify(notice),
                Ok(Some(FromWorker::Loaded(Ok(description)))) => return Ok((worker, description)),
                Ok(Some(FromWorker::Loaded(Err(cause)))) => break End::Refusal(cause),
                Ok(_) if began.elapsed() > patience => break End::Hang(patience),
                Ok(_) => {}
                Err(end) => break end,
            }
        };
        Err(worker.bury(end).1)
    }

    fn serve(&self, worker: &mut Worker) -> End {
        let timeout = self.spec.engine.worker_timeout;
        loop {
            match self.next_message(&worker.link) {
                Ok(Some(FromWorker::Answer { ticket, bytes })) => {
                    worker.has_given_results |= bytes.as_ref().is_ok_and(|&bytes| bytes > 0);
                    worker.link.answer(ticket, bytes);
                }
                Ok(_) if worker.link.silence() > timeout => return End::Hang(timeout),
                Ok(_) => self.post.sweep(),
                Err(end) => return end,
            }
        }
    }

    /// `None` after a short wait in vain.
    fn next_message(&self, link: &Link) -> Result<Option<FromWorker>, End> {
        if self.post.is_stopping() {
            return Err(End::Stop);
        }
        if !link.channel.is_ready_within(POLL).map_err(End::Gone)? {
            return Ok(None);
        }
        match link.channel.receive().map_err(End::Gone)? {
            (FromWorker::Fault(cause), _) => Err(End::Fault(cause)),
            (message, _) => Ok(Some(message)),
        }
    }
}
