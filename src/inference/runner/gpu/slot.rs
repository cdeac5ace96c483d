//! What belongs to one batch on the GPU: its table, its results and its events.

use std::sync::Arc;

use super::plan::Plan;
use crate::foreign::cuda::{DeviceBuffer, Event, PinnedBuffer};
use crate::inference::runner::lanes::{Lease, Marker, Slot};
use crate::inference::runner::{Column, Outputs};
use crate::values::error::Result;
use crate::values::tensor::{Shared, TensorInfo};

pub struct GpuSlot {
    pub table: PinnedBuffer,
    /// Pictures in pageable memory, and item sizes, on their way to the device.
    pub staging: Option<PinnedBuffer>,
    /// Those of the signature, with this batch's number of any rows that vary.
    pub outputs: Vec<Arc<TensorInfo>>,
    pub host: Vec<Option<PinnedBuffer>>,
    /// Empty, or a buffer for each output.
    pub device: Vec<DeviceBuffer>,
    /// Empty, or a buffer for each input.
    pub inputs: Vec<PinnedBuffer>,
    pub reduced: Option<PinnedBuffer>,
    /// Reached when the items' memory has been read, where that is wanted early.
    pub read: Option<Event>,
    pub done: Event,
}

/// Tensor meta has host pointers even where nothing is copied to them.
fn is_on_host(plan: &Plan, output: usize) -> bool {
    plan.to_host[output] || plan.delivery.device_outputs
}

/// The host and device memory of one slot's results.
pub fn bytes(plan: &Plan) -> (usize, usize) {
    let signature = plan.signature();
    let mut host = plan
        .decoder
        .as_ref()
        .map_or(0, |stage| stage.result_bytes());
    let mut device = 0;
    for (output, info) in signature.outputs.iter().enumerate() {
        if is_on_host(plan, output) {
            host += info.room();
        }
        if plan.has_device_copies() {
            device += info.room();
        }
    }
    (
        host * signature.batches.most,
        device * signature.batches.most,
    )
}

impl GpuSlot {
    pub fn new(plan: &Plan) -> Result<Self> {
        let device = plan.device();
        let signature = plan.signature();
        let batch = signature.batches.most;
        let pinned = |item_bytes: usize| PinnedBuffer::new(device, item_bytes * batch);
        let outputs = || signature.outputs.iter();
        let host = outputs().enumerate().map(|(output, info)| {
            is_on_host(plan, output)
                .then(|| pinned(info.room()))
                .transpose()
        });
        let copies = outputs()
            .filter(|_| plan.has_device_copies())
            .map(|info| DeviceBuffer::for_application(device, info.room() * batch));
        let inputs = signature
            .inputs
            .iter()
            .filter(|_| plan.delivery.inputs)
            .map(|input| pinned(input.info.bytes()));
        Ok(Self {
            table: PinnedBuffer::new(device, plan.table_bytes(batch))?,
            staging: None,
            outputs: signature.outputs.clone(),
            host: host.collect::<Result<_>>()?,
            device: copies.collect::<Result<_>>()?,
            inputs: inputs.collect::<Result<_>>()?,
            reduced: plan
                .decoder
                .as_ref()
                .map(|stage| pinned(stage.result_bytes()))
                .transpose()?,
            read: plan
                .delivery
                .early_release
                .then(|| Event::new(device))
                .transpose()?,
            done: Event::new(device)?,
        })
    }
}

impl Slot for GpuSlot {
    type Marker = Event;

    fn read(&self) -> &Event {
        self.read.as_ref().unwrap_or(&self.done)
    }

    fn done(&self) -> &Event {
        &self.done
    }
}

impl Marker for Event {
    fn is_reached(&self) -> Result<bool> {
        Event::is_reached(self)
    }

    fn wait(&self) -> Result<()> {
        Event::wait(self)
    }
}

/// # Safety
/// The slot's batch must be done.
pub unsafe fn outputs(plan: &Plan, slot: &Arc<Lease<GpuSlot>>, count: usize) -> Outputs {
    let view = |buffer: Option<&PinnedBuffer>, item_bytes: usize| {
        let data = buffer.map_or(&[][..], |buffer| &buffer[..item_bytes * count]);
        // SAFETY: the batch is done, and nothing writes to the slot while the lease lives.
        unsafe { Shared::from_raw(data.as_ptr(), data.len(), slot.clone()) }
    };
    let column = |info: &Arc<TensorInfo>, host, device| Column {
        info: info.clone(),
        host: view(host, info.bytes()),
        device,
    };
    let on_device = |output: usize| match (slot.device.get(output), &slot.host[output]) {
        (Some(copy), _) => copy.address(),
        // An integrated GPU reads the pinned buffer.
        (None, Some(pinned)) if plan.delivery.device_outputs => pinned.address(),
        _ => 0,
    };
    let signature = plan.signature();
    let outputs = slot.outputs.iter().enumerate();
    let inputs = signature.inputs.iter().zip(&slot.inputs);
    let stage = plan.decoder.as_ref();
    Outputs {
        count,
        outputs: outputs
            .map(|(index, info)| column(info, slot.host[index].as_ref(), on_device(index)))
            .collect(),
        inputs: inputs
            .map(|(input, host)| column(&input.info, Some(host), 0))
            .collect(),
        reduced: stage.map(|stage| view(slot.reduced.as_ref(), stage.result_bytes())),
        decoded: Vec::new(),
    }
}
