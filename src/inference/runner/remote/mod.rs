//! `isolation=process`: a runner whose engine and decoder are in a worker process.
//!
//! Results are copied out of the shared memory, so nothing that the worker does later, and not its
//! death, can change what a buffer holds.

mod link;
mod loans;
pub mod messages;
mod packing;
mod post;
mod restarts;
mod supervisor;

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::transfer::{Downloader, Uploader};
use super::{BatchInput, Column, Outputs, Runner, RunnerInfo, Submitted, WorkerNews};
use crate::description::spec::{ModelSpec, ThresholdOverrides};
use crate::foreign::cuda::Device;
use crate::foreign::process::SharedMemory;
use crate::foreign::threads;
use crate::inference::engine::Loading;
use crate::values::error::{Error, Result, bail, error};
use crate::values::signature::Signature;
use link::Ticket;
use loans::Loan;
use messages::{Description, Order, Reply, ToWorker};
use packing::{Packed, Packer};
use post::{Connection, Post};
use supervisor::{Progress, Supervisor};

/// How often the first load looks whether it is cancelled.
const CANCEL_POLL: Duration = Duration::from_millis(20);

/// Dropping it ends the worker, and waits for that.
struct Supervision {
    post: Arc<Post>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Supervision {
    fn drop(&mut self) {
        self.post.stop();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

pub struct RemoteRunner {
    supervision: Supervision,
    signature: Signature,
    info: RunnerInfo,
    gpu_id: u32,
    downloader: Mutex<Downloader>,
    /// Present where outputs need a copy in the application's device memory.
    uploader: Option<Arc<Uploader>>,
}

impl RemoteRunner {
    pub fn start(spec: &ModelSpec, loading: &Loading) -> Result<(Self, Box<Description>)> {
        let post = Arc::<Post>::default();
        let supervisor = Supervisor::new(spec.clone(), post.clone());
        let (progress, news) = mpsc::channel();
        let thread = threads::spawn("rsinfer-watch", move || supervisor.work(progress))?;
        let supervision = Supervision {
            post,
            thread: Some(thread),
        };
        let description = loop {
            match news.recv_timeout(CANCEL_POLL) {
                _ if loading.is_cancelled() => return Err(Error::cancelled()),
                Ok(Progress::Notice(notice)) => loading.notify(notice),
                Ok(Progress::Loaded(loaded)) => break loaded?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    bail!(Runtime, "the worker's watch panicked")
                }
            }
        };
        let gpu_id = spec.engine.gpu_id;
        let mut uploader = None;
        if spec.delivery.tensor_meta && description.has_device == Ok(true) {
            let most = description.signature.batches.most;
            uploader = Some(Arc::new(Uploader::new(Device::open(gpu_id)?, most)?));
        }
        let mut info = description.info.clone();
        info.description += ", in a worker process";
        let runner = Self {
            supervision,
            signature: description.signature.clone(),
            info,
            gpu_id,
            downloader: Mutex::new(Downloader::new(gpu_id)),
            uploader,
        };
        Ok((runner, description))
    }
}

fn take_tray(connection: &Connection) -> Result<(usize, SharedMemory)> {
    let mut trays = connection.trays.lock();
    if let Some(free) = trays.free.pop() {
        return Ok(free);
    }
    let memory = SharedMemory::new();
    let memory = memory.map_err(|cause| error!(Runtime, "making shared memory: {cause}"))?;
    let tray = trays.made;
    trays.made += 1;
    connection
        .link
        .tell(&ToWorker::Share { tray }, Some(memory.file()));
    Ok((tray, memory))
}

impl Runner for RemoteRunner {
    unsafe fn submit(
        &self,
        items: &[BatchInput],
        thresholds: ThresholdOverrides,
    ) -> Result<Box<dyn Submitted>> {
        let connection = self.supervision.post.connection()?;
        let (tray, mut memory) = take_tray(&connection)?;
        let mut loans = connection.loans.lock();
        loans.sweep(&connection.link);
        let packer = Packer {
            link: &connection.link,
            loans: &mut loans,
            downloader: &mut self.downloader.lock(),
            tray: &mut memory,
            gpu_id: self.gpu_id,
            packed: Packed::default(),
        };
        // SAFETY: by the caller.
        let packed = unsafe { packer.pack(items, &self.signature) };
        drop(loans);
        let packed = match packed {
            Ok(packed) => packed,
            Err(cause) => {
                connection.trays.lock().free.push((tray, memory));
                return Err(cause);
            }
        };
        let ticket = connection.link.ask(|ticket| {
            ToWorker::Run(Order {
                ticket,
                tray,
                tray_bytes: packed.tray_bytes,
                thresholds,
                pictures: packed.pictures,
                items: packed.items,
            })
        });
        Ok(Box::new(Sent {
            ticket,
            count: items.len(),
            tray: Mutex::new(Some((tray, memory))),
            loans: packed.loans,
            connection,
            uploader: self.uploader.clone(),
            outputs: OnceCell::new(),
        }))
    }

    fn info(&self) -> &RunnerInfo {
        &self.info
    }

    fn engine_rate(&self, _: Duration) -> Result<f64> {
        bail!(Config, "the engine's own rate needs isolation=none")
    }

    fn interrupt(&self) {
        self.supervision.post.stop();
    }

    fn worker_news(&self, known_restarts: u64) -> Option<WorkerNews> {
        let post = &self.supervision.post;
        let (restarts, causes) = post.restarts_after(known_restarts);
        let connection = post.connection_within(Duration::ZERO);
        Some(WorkerNews {
            is_restarting: connection.is_none(),
            process: connection.and_then(Result::ok).map(|it| it.process),
            restarts,
            causes,
        })
    }
}

/// A batch that the worker has.
struct Sent {
    ticket: Ticket,
    count: usize,
    tray: Mutex<Option<(usize, SharedMemory)>>,
    loans: Vec<Loan>,
    connection: Arc<Connection>,
    uploader: Option<Arc<Uploader>>,
    /// Several elements may wait for their parts of one batch.
    outputs: OnceCell<Result<Outputs>>,
}

impl Sent {
    fn read_reply(&self, bytes: usize) -> Result<Outputs> {
        let mut tray = self.tray.lock();
        let (_, memory) = tray.as_mut().expect("only the drop takes it");
        let Some(reply) = parse(memory, bytes).filter(|reply| reply.is_whole(self.count)) else {
            // Something has written over the worker's memory, so it is made to end.
            self.connection.link.channel.stop_sending();
            bail!(Lost, "the worker's results are damaged");
        };
        let column = |(info, host)| Column {
            info,
            host,
            device: 0,
        };
        let mut outputs: Vec<_> = reply.outputs.into_iter().map(column).collect();
        if let Some(uploader) = &self.uploader {
            uploader.upload(&mut outputs)?;
        }
        Ok(Outputs {
            count: self.count,
            outputs,
            inputs: reply.inputs.into_iter().map(column).collect(),
            reduced: None,
            decoded: reply.decoded,
        })
    }
}

fn parse(memory: &mut SharedMemory, bytes: usize) -> Option<Reply> {
    if bytes as u64 > memory.size().ok()? {
        return None;
    }
    rmp_serde::from_slice(memory.view(bytes).ok()?).ok()
}

impl Submitted for Sent {
    fn wait_for_inputs(&self) -> Result<()> {
        if self.loans.is_empty() {
            return Ok(());
        }
        self.ticket.wait().map(drop)
    }

    fn is_done(&self) -> Result<bool> {
        Ok(self.ticket.is_answered())
    }

    fn wait(&self) -> Result<Outputs> {
        let bytes = self.ticket.wait()?;
        self.outputs.get_or_init(|| self.read_reply(bytes)).clone()
    }
}

impl Drop for Sent {
    fn drop(&mut self) {
        _ = self.ticket.wait();
        self.connection
            .trays
            .lock()
            .free
            .extend(self.tray.lock().take());
    }
}
