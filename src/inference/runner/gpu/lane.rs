//! A lane: one stream with its own tensors. Batches queue on it without any wait on the host.

use std::sync::Arc;

use bytemuck::Zeroable;

use super::Plan;
use super::pace::{Flight, Pace};
use super::programs::Programs;
use super::slot::{Lease, Queued, Slot};
use super::staging::Staging;
use crate::foreign::cuda::{DeviceBuffer, Stream};
use crate::foreign::tensorrt::{Bindings, Context, Setup, with_last_message};
use crate::inference::preprocess::Job;
use crate::inference::runner::{ExtraInputs, Item, Pending};
use crate::values::error::{Error, ErrorKind, Result, bail};

/// The part of a lane that its graphs refer to.
struct Fixed {
    stream: Stream,
    bindings: Arc<Bindings>,
    /// The addresses of the outputs, in the decoder's order.
    outputs: Vec<u64>,
    table: DeviceBuffer,
    scratch: DeviceBuffer,
    plan: Arc<Plan>,
}

pub struct Lane {
    programs: Programs,
    staging: Staging,
    fixed: Fixed,
}

impl Lane {
    /// Makes a lane and runs its largest batch once, or with `warm_up` every size.
    pub fn new(plan: Arc<Plan>, stream: Stream, warm_up: bool) -> Result<Self> {
        let (signature, device) = (plan.signature(), plan.device());
        let batches = signature.batches;
        let bindings = plan.engine.allocate()?;
        let mut table = vec![0; plan.table_bytes(batches.most).max(1)];
        if let Some(stage) = &plan.decoder {
            stage.write_parameters(&mut table[..stage.parameter_bytes()]);
        }
        let fixed = Fixed {
            outputs: signature
                .outputs
                .iter()
                .map(|info| bindings.address(info.binding))
                .collect(),
            table: stream.upload(&table)?,
            scratch: DeviceBuffer::new(
                device,
                plan.decoder
                    .as_ref()
                    .map_or(0, |stage| stage.scratch_bytes(batches.most)),
            )?,
            bindings: bindings.clone(),
            plan: plan.clone(),
            stream,
        };
        // A further context has its first run beside the lanes.
        let can_grow = plan.engine.shares_weights() && plan.freedom.overlap;
        let programs = Programs::new(bindings, batches, plan.freedom.graphs, can_grow)?;
        let mut lane = Self {
            programs,
            staging: Staging::default(),
            fixed,
        };
        let warmed = lane.warm_up(warm_up);
        lane.settle(warmed)
            .map_err(|cause| cause.during("the trial inference"))?;
        Ok(lane)
    }

    fn warm_up(&mut self, every_size: bool) -> Result<()> {
        let Fixed { stream, plan, .. } = &self.fixed;
        let signature = plan.signature();
        // SAFETY: the lane and the plan own all this memory, and `settle` waits for the stream.
        unsafe {
            for (index, input) in signature.inputs.iter().enumerate() {
                stream.zero(
                    self.fixed.input(index),
                    input.info.bytes() * signature.batches.most,
                )?;
            }
            for (index, bytes) in &plan.extra.constants {
                stream.copy(self.fixed.input(*index), bytes.as_ptr() as u64, bytes.len())?;
            }
            let smaller = if every_size {
                self.programs.add_every_size()?
            } else {
                Vec::new()
            };
            for count in smaller.into_iter().chain([signature.batches.most]) {
                let (program, batch) = self.programs.choose(count)?;
                self.programs
                    .run(program, stream, |context| self.fixed.record(context, batch))?;
            }
        }
        Ok(())
    }

    /// Waits for the stream. TensorRT reports a faulting kernel in its own words, if at all, so
    /// what CUDA has to say comes first.
    fn settle(&self, outcome: Result<()>) -> Result<()> {
        match (self.fixed.stream.synchronize(), outcome) {
            (_, Err(cause)) if cause.kind == ErrorKind::Input => Err(cause),
            (Err(cause), _) => Err(with_last_message(cause)),
            (Ok(()), outcome) => outcome,
        }
    }

    pub fn graph_failure(&self) -> Option<&Error> {
        self.programs.graph_failure.as_ref()
    }

    pub fn has_new_shapes(&self) -> bool {
        self.programs.has_new_shapes()
    }

    /// Runs a full batch of whatever the inputs hold, through to its slot.
    pub fn try_batch(&mut self, slot: Lease) -> Result<()> {
        let items = vec![Item::Rows(Default::default()); self.fixed.plan.signature().batches.most];
        let flight = Pace::new(items.len()).begin(items.len());
        // SAFETY: the items name no memory.
        unsafe { self.submit(&items, slot, flight) }?
            .wait()
            .map(drop)
    }

    /// # Safety
    /// As for [`crate::inference::runner::Runner::submit`].
    pub unsafe fn submit(
        &mut self,
        items: &[Item],
        mut slot: Lease,
        flight: Flight,
    ) -> Result<Queued> {
        // SAFETY: by the caller. On failure, `settle` waits before the slot and the items are let go.
        if let Err(cause) = unsafe { self.queue(items, &mut slot) } {
            self.settle(Err(cause))?;
        }
        Ok(Queued::new(slot, self.fixed.plan.clone(), flight))
    }

    /// # Safety
    /// The items' memory and the slot must stay valid until the stream has passed all this.
    unsafe fn queue(&mut self, items: &[Item], slot: &mut Slot) -> Result<()> {
        let (program, batch) = self.programs.choose(items.len())?;
        let Fixed {
            stream,
            plan,
            table,
            ..
        } = &self.fixed;
        let sizes_bytes = plan
            .extra
            .item_sizes
            .iter()
            .map(|&index| plan.signature().inputs[index].info.bytes() * items.len())
            .sum();
        // SAFETY: by the caller; the lane's own memory lives until its stream is idle.
        unsafe {
            self.staging
                .stage(items, stream, &mut slot.staging, sizes_bytes)?;
            self.write_table(items, batch, &mut slot.table);
            if plan.table_bytes(batch) > 0 {
                stream.copy(
                    table.address(),
                    slot.table.address(),
                    plan.table_bytes(batch),
                )?;
            }
            self.fixed.copy_sizes(items, slot)?;
            self.fixed.copy_rows(items)?;
            if !plan.fused {
                self.fixed.preprocess(batch)?;
            }
            if let Some(read) = &slot.read {
                read.record(stream)?;
            }
            self.programs
                .run(program, stream, |context| self.fixed.record(context, batch))?;
            self.fixed.deliver(items.len(), batch, slot)?;
        }
        slot.done.record(stream)
    }

    fn write_table(&self, items: &[Item], batch: usize, table: &mut [u8]) {
        let plan = &self.fixed.plan;
        if let Some(stage) = &plan.decoder {
            stage.write_parameters(&mut table[..stage.parameter_bytes()]);
        }
        let Some((preprocessor, _)) = &plan.preprocessor else {
            return;
        };
        let jobs: &mut [Job] =
            bytemuck::cast_slice_mut(&mut table[plan.jobs_offset()..plan.table_bytes(batch)]);
        let mut locate = self.staging.locator();
        for (index, job) in jobs.iter_mut().enumerate() {
            *job = match items.get(index) {
                Some(Item::Picture(frame, placement)) => {
                    preprocessor.job(&locate(frame), placement)
                }
                _ => Job::zeroed(),
            };
        }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        _ = self.fixed.stream.synchronize();
    }
}

/// Each function here queues work: the memory it is given must stay valid until that has run.
impl Fixed {
    fn input(&self, index: usize) -> u64 {
        self.bindings
            .address(self.plan.signature().inputs[index].info.binding)
    }

    /// The work that is the same for every batch of this size, and so can be a graph.
    unsafe fn record(&self, context: &mut Context, batch: usize) -> Result<()> {
        // SAFETY: by the caller; the lane's memory is sized for the largest batch.
        unsafe {
            if self.plan.fused {
                self.preprocess(batch)?;
            }
            let apart_from_captures = self.plan.freedom.may_synchronise.then(Setup::begin);
            context.enqueue(&self.stream)?;
            drop(apart_from_captures);
            match &self.plan.decoder {
                Some(stage) => stage.record(
                    &self.stream,
                    &self.outputs,
                    batch,
                    self.table.address(),
                    self.scratch.address(),
                ),
                None => Ok(()),
            }
        }
    }

    unsafe fn preprocess(&self, batch: usize) -> Result<()> {
        let Some((_, kernel)) = &self.plan.preprocessor else {
            return Ok(());
        };
        let jobs = self.table.address() + self.plan.jobs_offset() as u64;
        // SAFETY: by the caller; the table has a job, and the input has room, for each item.
        unsafe {
            kernel.launch(
                &self.stream,
                jobs,
                batch,
                self.input(self.plan.signature().picture),
            )
        }
    }

    unsafe fn copy_sizes(&self, items: &[Item], slot: &mut Slot) -> Result<()> {
        let mut free = slot.staging.as_deref_mut().unwrap_or_default();
        for &index in &self.plan.extra.item_sizes {
            let info = &self.plan.signature().inputs[index].info;
            let (sizes, rest) = free.split_at_mut(info.bytes() * items.len());
            ExtraInputs::write_sizes(items, info, sizes);
            // SAFETY: by the caller; the input has room for each item.
            unsafe {
                self.stream
                    .copy(self.input(index), sizes.as_ptr() as u64, sizes.len())
            }?;
            free = rest;
        }
        Ok(())
    }

    /// Copies ready tensors to the inputs, with one copy for each run of neighbouring rows.
    unsafe fn copy_rows(&self, items: &[Item]) -> Result<()> {
        for (index, input) in self.plan.signature().inputs.iter().enumerate() {
            let bytes = input.info.bytes();
            let address = |item: &Item| match item {
                Item::Rows(rows) => rows
                    .iter()
                    .find(|(input, _)| *input == index)
                    .map(|(_, address)| *address),
                Item::Picture(..) => None,
            };
            let mut to = self.input(index);
            for run in items.chunk_by(|a, b| address(a).map(|a| a + bytes as u64) == address(b)) {
                if let Some(from) = address(&run[0]) {
                    if let Some(crate::foreign::cuda::Owner::OtherDevice(other)) =
                        self.plan.device().owner(from)?
                    {
                        bail!(
                            Input,
                            "the tensor for input {} is in the memory of GPU {other}",
                            input.info
                        );
                    }
                    // SAFETY: by the caller; the input has room for each item.
                    unsafe { self.stream.copy(to, from, bytes * run.len()) }?;
                }
                to += (bytes * run.len()) as u64;
            }
        }
        Ok(())
    }

    /// Copies the first `count` items' results out of the lane.
    unsafe fn deliver(&self, count: usize, batch: usize, slot: &Slot) -> Result<()> {
        let (plan, stream, signature) = (&self.plan, &self.stream, self.plan.signature());
        // SAFETY: by the caller; the slot's buffers are sized for the largest batch.
        unsafe {
            if let Some((stage, reduced)) = plan.decoder.as_ref().zip(slot.reduced.as_ref()) {
                stage.deliver(
                    stream,
                    batch,
                    count,
                    self.scratch.address(),
                    reduced.address(),
                )?;
            }
            for (index, info) in signature.outputs.iter().enumerate() {
                let host = slot.host[index]
                    .as_ref()
                    .filter(|_| plan.to_host[index])
                    .map(|host| host.address());
                for to in slot
                    .device
                    .get(index)
                    .map(DeviceBuffer::address)
                    .into_iter()
                    .chain(host)
                {
                    stream.copy(to, self.outputs[index], info.bytes() * count)?;
                }
            }
            for (index, (input, host)) in signature.inputs.iter().zip(&slot.inputs).enumerate() {
                stream.copy(
                    host.address(),
                    self.input(index),
                    input.info.bytes() * count,
                )?;
            }
        }
        Ok(())
    }
}
