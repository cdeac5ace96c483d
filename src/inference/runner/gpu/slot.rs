//! Slots hold what belongs to one batch, and outlive it for as long as its outputs are in use.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Plan;
use super::pace::Flight;
use crate::foreign::cuda::{DeviceBuffer, Event, PinnedBuffer};
use crate::foreign::tensorrt::with_last_message;
use crate::inference::runner::{Column, Outputs, Pending};
use crate::values::error::Result;
use crate::values::tensor::{Shared, TensorInfo};

pub struct Slot {
    pub table: PinnedBuffer,
    /// Pictures in pageable memory, and item sizes, on their way to the device.
    pub staging: Option<PinnedBuffer>,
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
    plan.to_host[output] || plan.wants.device_outputs
}

/// The host and device memory of one slot's results.
pub fn bytes(plan: &Plan) -> (usize, usize) {
    let outputs = || {
        plan.signature()
            .outputs
            .iter()
            .map(|info| info.bytes())
            .enumerate()
    };
    let host: usize = outputs()
        .filter(|(output, _)| is_on_host(plan, *output))
        .map(|(_, bytes)| bytes)
        .sum();
    let device: usize = outputs()
        .filter(|_| plan.wants.device_outputs)
        .map(|(_, bytes)| bytes)
        .sum();
    let batch = plan.signature().batches.most;
    (
        (host
            + plan
                .decoder
                .as_ref()
                .map_or(0, |stage| stage.result_bytes()))
            * batch,
        device * batch,
    )
}

impl Slot {
    fn new(plan: &Plan) -> Result<Self> {
        let (device, signature) = (plan.device(), plan.signature());
        let batch = signature.batches.most;
        let pinned = |item_bytes: usize| PinnedBuffer::new(device, item_bytes * batch);
        let outputs = || signature.outputs.iter();
        let host = outputs().enumerate().map(|(output, info)| {
            is_on_host(plan, output)
                .then(|| pinned(info.bytes()))
                .transpose()
        });
        let copies = outputs()
            .filter(|_| plan.wants.device_outputs)
            .map(|info| DeviceBuffer::for_application(device, info.bytes() * batch));
        let inputs = signature
            .inputs
            .iter()
            .filter(|_| plan.wants.inputs)
            .map(|input| pinned(input.info.bytes()));
        Ok(Self {
            table: PinnedBuffer::new(device, plan.table_bytes(batch))?,
            staging: None,
            host: host.collect::<Result<_>>()?,
            device: copies.collect::<Result<_>>()?,
            inputs: inputs.collect::<Result<_>>()?,
            reduced: plan
                .decoder
                .as_ref()
                .map(|stage| pinned(stage.result_bytes()))
                .transpose()?,
            read: plan
                .wants
                .early_release
                .then(|| Event::new(device))
                .transpose()?,
            done: Event::new(device)?,
        })
    }
}

/// Free slots. It grows on demand; each element bounds how many it has out.
pub struct Pool {
    plan: Arc<Plan>,
    free: Mutex<Vec<Slot>>,
}

impl Pool {
    pub fn new(plan: Arc<Plan>) -> Arc<Self> {
        Arc::new(Self {
            plan,
            free: Mutex::default(),
        })
    }

    pub fn take(self: &Arc<Self>) -> Result<Lease> {
        let free = self.free.lock().pop();
        let slot = free.map_or_else(|| Slot::new(&self.plan), Ok)?;
        Ok(Lease {
            slot: Some(slot),
            pool: Arc::downgrade(self),
        })
    }
}

/// A slot in use. It keeps no engine alive, so metadata that outlives the element holds only
/// its own memory.
pub struct Lease {
    slot: Option<Slot>,
    pool: Weak<Pool>,
}

impl Deref for Lease {
    type Target = Slot;

    fn deref(&self) -> &Slot {
        self.slot
            .as_ref()
            .expect("a lease has its slot until it is dropped")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Slot {
        self.slot
            .as_mut()
            .expect("a lease has its slot until it is dropped")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            pool.free.lock().extend(self.slot.take());
        }
    }
}

/// A batch whose work has all been queued.
pub struct Queued {
    lease: Arc<Lease>,
    plan: Arc<Plan>,
    flight: Flight,
}

impl Queued {
    pub fn new(lease: Lease, plan: Arc<Plan>, flight: Flight) -> Self {
        Self {
            lease: Arc::new(lease),
            plan,
            flight,
        }
    }

    fn view(&self, buffer: Option<&PinnedBuffer>, item_bytes: usize) -> Shared<u8> {
        let data = buffer.map_or(&[][..], |buffer| &buffer[..item_bytes * self.flight.count]);
        // SAFETY: the batch is done, and nothing writes to the slot while the lease lives.
        unsafe { Shared::from_raw(data.as_ptr(), data.len(), self.lease.clone()) }
    }

    fn column(
        &self,
        info: &Arc<TensorInfo>,
        host: Option<&PinnedBuffer>,
        device: Option<&DeviceBuffer>,
    ) -> Column {
        Column {
            info: info.clone(),
            host: self.view(host, info.bytes()),
            device: device.map_or(0, DeviceBuffer::address),
        }
    }
}

impl Pending for Queued {
    fn wait_for_inputs(&self) -> Result<()> {
        let read = self.lease.read.as_ref().unwrap_or(&self.lease.done);
        read.wait().map_err(with_last_message)
    }

    fn is_done(&self) -> Result<bool> {
        self.lease.done.is_reached().map_err(with_last_message)
    }

    fn wait(&self) -> Result<Outputs> {
        self.flight
            .wait(&self.lease.done)
            .map_err(with_last_message)?;
        let (slot, signature) = (&**self.lease, self.plan.signature());
        let outputs = signature.outputs.iter().enumerate().map(|(index, info)| {
            self.column(info, slot.host[index].as_ref(), slot.device.get(index))
        });
        let inputs = signature
            .inputs
            .iter()
            .zip(&slot.inputs)
            .map(|(input, host)| self.column(&input.info, Some(host), None));
        Ok(Outputs {
            count: self.flight.count,
            outputs: outputs.collect(),
            inputs: inputs.collect(),
            reduced: self
                .plan
                .decoder
                .as_ref()
                .map(|stage| self.view(slot.reduced.as_ref(), stage.result_bytes())),
        })
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        // The slot must not be reused, nor the items' memory freed, while the GPU is at them.
        _ = self.lease.done.wait();
    }
}
