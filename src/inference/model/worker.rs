//! The worker process of `isolation=process`: it loads one model, and runs the batches it is sent.
//!
//! The main thread submits them, and a second one waits for each, decodes it and replies.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;

use super::Pipeline;
use crate::description::config::NetworkType;
use crate::description::spec::{ModelSpec, ThresholdOverrides};
use crate::foreign::cuda::{self, Device, Imported};
use crate::foreign::exit::{Busy, Task};
use crate::foreign::process::{Channel, SharedMemory};
use crate::foreign::threads;
use crate::inference::decode::Counts;
use crate::inference::engine::{Loading, Sources};
use crate::inference::runner::remote::messages::{
    FromWorker, Order, Place, Reply, SentItem, ToWorker,
};
use crate::inference::runner::{BatchInput, Column, Submitted};
use crate::values::error::{Error, Result, error};
use crate::values::image::{Frame, Memory};
use crate::values::results::Mapping;

type Tray = Arc<Mutex<SharedMemory>>;

/// Returns when the application has closed the channel.
pub fn serve_as_worker(channel: Channel) -> io::Result<()> {
    let channel = Arc::new(channel);
    cuda::expect_restarts();
    let (ToWorker::Load(spec), _) = channel.receive()? else {
        return Err(io::Error::other("the first message is no model"));
    };
    let loaded = load(*spec, &channel).map(Arc::new);
    let description = loaded.as_ref().map(|it| Box::new(it.description()));
    channel.send(&FromWorker::Loaded(description.map_err(Clone::clone)))?;
    let Ok(pipeline) = loaded else {
        return Ok(());
    };
    let (batches, queue) = mpsc::channel();
    let replier = Replier {
        pipeline: pipeline.clone(),
        channel: channel.clone(),
    };
    let replying = threads::spawn("rsinfer-output", move || replier.work(queue));
    let replying = replying.map_err(io::Error::other)?;
    let mut desk = Desk {
        pipeline,
        trays: HashMap::new(),
        imports: HashMap::new(),
    };
    while let Ok((message, file)) = channel.receive() {
        match message {
            ToWorker::Load(_) => return Err(io::Error::other("a second model has come")),
            ToWorker::Share { tray } => {
                let file = file.ok_or_else(|| io::Error::other("a tray has no file"))?;
                desk.trays.insert(tray, Arc::new(Mutex::new(file.into())));
            }
            ToWorker::Open { ticket, id, handle } => {
                let device = Device::open(desk.pipeline.spec.engine.gpu_id);
                let opened = device.and_then(|device| Imported::open(device, handle));
                let kept = opened.map(|memory| desk.imports.insert(id, memory));
                answer(&channel, ticket, kept.map(|_| 0));
            }
            ToWorker::Close { id } => drop(desk.imports.remove(&id)),
            ToWorker::Run(order) => _ = batches.send((order.ticket, desk.start(&order))),
        }
    }
    drop(batches);
    _ = replying.join();
    Ok(())
}

fn load(mut spec: ModelSpec, channel: &Channel) -> Result<Pipeline> {
    let _busy = Busy::begin(Task::Setup);
    let delivery = &mut spec.delivery;
    // The application makes its own device tensors, from the host's.
    delivery.host_outputs |= delivery.tensor_meta || spec.decode.network_type == NetworkType::Other;
    delivery.early_release = false;
    let loading = Loading {
        cancelled: &AtomicBool::new(false),
        listener: &|notice| _ = channel.send(&FromWorker::Notice(notice)),
    };
    let sources = Sources::open(&spec.engine)?;
    Pipeline::load_here(spec, &sources, &loading)
}

/// After a fault on the GPU, this ends the process instead.
fn answer(channel: &Channel, ticket: u64, bytes: Result<usize>) {
    if let Some(fault) = cuda::fault() {
        _ = channel.send(&FromWorker::Fault(bytes.err().unwrap_or(fault)));
        // SAFETY: it ends the process without destructors, which may abort after a fault.
        unsafe { libc::_exit(libc::EXIT_FAILURE) };
    }
    _ = channel.send(&FromWorker::Answer { ticket, bytes });
}

fn sharing_failed(cause: impl std::fmt::Display) -> Error {
    error!(Runtime, "the worker's shared memory: {cause}")
}

struct Started {
    submitted: Box<dyn Submitted>,
    mappings: Vec<Mapping>,
    thresholds: ThresholdOverrides,
    tray: Tray,
}

/// The main thread's state.
struct Desk {
    pipeline: Arc<Pipeline>,
    trays: HashMap<usize, Tray>,
    imports: HashMap<u64, Imported>,
}

impl Desk {
    fn start(&self, order: &Order) -> Result<Started> {
        let tray = self.trays[&order.tray].clone();
        let mut memory = tray.lock();
        let tray_start = memory
            .view(order.tray_bytes)
            .map_err(sharing_failed)?
            .as_ptr();
        drop(memory);
        let locate = |place| match place {
            Place::Tray => (tray_start as u64, Memory::Host),
            Place::Device(id) => (self.imports[&id].address(), Memory::Mapped),
        };
        let input = |item: &SentItem| match item {
            SentItem::Picture(index, placement) => {
                let (place, mut image) = order.pictures[*index];
                let (start, memory) = locate(place);
                for channel in &mut image.channels {
                    channel.address += start;
                }
                BatchInput::Picture(Frame { image, memory }, *placement)
            }
            SentItem::Rows(rows, mapping) => {
                let row = |&(input, place, offset)| (input, locate(place).0 + offset);
                BatchInput::Rows(rows.iter().map(row).collect(), *mapping)
            }
        };
        let inputs: Vec<_> = order.items.iter().map(input).collect();
        // SAFETY: the application keeps the tray and the loans as they are until it has the answer.
        let submitted = unsafe { self.pipeline.runner.submit(&inputs, order.thresholds) }?;
        Ok(Started {
            submitted,
            mappings: inputs.iter().map(BatchInput::mapping).collect(),
            thresholds: order.thresholds,
            tray,
        })
    }
}

struct Replier {
    pipeline: Arc<Pipeline>,
    channel: Arc<Channel>,
}

impl Replier {
    fn work(self, queue: mpsc::Receiver<(u64, Result<Started>)>) {
        // Parsers find the primary context current, as in the application.
        if let Some(device) = self.pipeline.device_tensors.device() {
            _ = device.bind_primary();
        }
        for (ticket, started) in queue {
            answer(&self.channel, ticket, started.and_then(|it| self.reply(it)));
        }
    }

    /// Writes the reply to the batch's tray, and gives its length.
    fn reply(&self, batch: Started) -> Result<usize> {
        let outputs = batch.submitted.wait()?;
        let decode = |(item, mapping)| {
            let tensors: Vec<_> = outputs.tensors(item).collect();
            let reduced = outputs.reduced(item);
            let mut counts = Counts::default();
            let decoder = &self.pipeline.decoder;
            let decoded = decoder.decode(
                &tensors,
                reduced.as_ref(),
                mapping,
                batch.thresholds,
                &mut counts,
            );
            Ok((decoded?, counts))
        };
        let sends_outputs = self.pipeline.spec.delivery.host_outputs;
        let part = |column: &Column, is_sent: bool| {
            let bytes = if is_sent { column.host.len() } else { 0 };
            (column.info.clone(), column.host.slice(0..bytes))
        };
        let reply = Reply {
            decoded: batch.mappings.iter().enumerate().map(decode).collect(),
            outputs: outputs
                .outputs
                .iter()
                .map(|it| part(it, sends_outputs))
                .collect(),
            inputs: outputs.inputs.iter().map(|it| part(it, true)).collect(),
        };
        let mut memory = batch.tray.lock();
        let mut writer = memory.writer();
        rmp_serde::encode::write(&mut writer, &reply).map_err(sharing_failed)?;
        Ok(writer.written)
    }
}
