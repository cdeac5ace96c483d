//! A lane's stream and tensors, and the work that one batch queues there.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use bytemuck::Zeroable;

use super::plan::Plan;
use super::slot::GpuSlot;
use super::staging::Staging;
use crate::description::spec::ThresholdOverrides;
use crate::foreign::cuda::{DeviceBuffer, Graph, Owner, Stream};
use crate::foreign::tensorrt::{Bindings, Context, Setup, between_setups};
use crate::inference::preprocess::Job;
use crate::inference::runner::lanes::Queue;
use crate::inference::runner::{BatchInput, ExtraInputs};
use crate::values::error::{Result, bail};
use crate::values::tensor::DataType;

pub struct GpuQueue {
    staging: Staging,
    stream: Stream,
    bindings: Arc<Bindings>,
    /// The addresses of the outputs, in the decoder's order.
    outputs: Vec<u64>,
    /// A graph has fixed arguments, so its kernels read what changes from here.
    table: DeviceBuffer,
    scratch: DeviceBuffer,
    plan: Arc<Plan>,
}

impl GpuQueue {
    pub fn new(plan: Arc<Plan>) -> Result<Self> {
        let signature = plan.signature();
        let most = signature.batches.most;
        let stream = Stream::new(plan.device())?;
        let bindings = plan.engine.allocate()?;
        let mut table = vec![0; plan.table_bytes(most).max(1)];
        let mut scratch_bytes = 0;
        if let Some(stage) = &plan.decoder {
            let parameters = &mut table[..stage.parameter_bytes()];
            stage.write_parameters(ThresholdOverrides::default(), parameters);
            scratch_bytes = stage.scratch_bytes(most);
        }
        let outputs = signature.outputs.iter();
        Ok(Self {
            staging: Staging::default(),
            outputs: outputs.map(|info| bindings.address(info.binding)).collect(),
            table: stream.upload(&table)?,
            scratch: DeviceBuffer::new(plan.device(), scratch_bytes)?,
            stream,
            bindings,
            plan,
        })
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Writes a pattern of levels, since zeros would run faster than pictures do.
    pub fn fill_picture_input(&self) -> Result<()> {
        let signature = self.plan.signature();
        let info = &signature.inputs[signature.picture].info;
        let levels = (0..info.elements() * signature.batches.most).map(|it| (it * 7919) as u8);
        let fractions = levels.clone().map(|level| f32::from(level) / 255.0);
        let bytes: Vec<u8> = match info.data_type {
            DataType::F32 => fractions.flat_map(f32::to_ne_bytes).collect(),
            DataType::F16 => fractions
                .flat_map(|it| half::f16::from_f32(it).to_ne_bytes())
                .collect(),
            DataType::U8 => levels.collect(),
            _ => return Ok(()),
        };
        let to = self.input(signature.picture);
        // SAFETY: the input holds the largest batch, and the bytes outlive the wait.
        unsafe { self.stream.copy(to, bytes.as_ptr() as u64, bytes.len()) }?;
        self.stream.synchronize()
    }

    fn input(&self, index: usize) -> u64 {
        let binding = self.plan.signature().inputs[index].info.binding;
        self.bindings.address(binding)
    }

    fn write_table(
        &self,
        items: &[BatchInput],
        batch: usize,
        thresholds: ThresholdOverrides,
        table: &mut [u8],
    ) {
        let plan = &self.plan;
        if let Some(stage) = &plan.decoder {
            stage.write_parameters(thresholds, &mut table[..stage.parameter_bytes()]);
        }
        let Some((preprocessor, _)) = &plan.preprocessor else {
            return;
        };
        let jobs: &mut [Job] =
            bytemuck::cast_slice_mut(&mut table[plan.jobs_offset()..plan.table_bytes(batch)]);
        let mut locate = self.staging.locator();
        for (index, job) in jobs.iter_mut().enumerate() {
            *job = match items.get(index) {
                Some(BatchInput::Picture(frame, placement)) => {
                    preprocessor.job(&locate(frame), placement)
                }
                _ => Job::zeroed(),
            };
        }
    }
}

/// Each of these queues work: the memory it is given must stay valid until that has run.
impl GpuQueue {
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

    unsafe fn copy_sizes(&self, items: &[BatchInput], slot: &mut GpuSlot) -> Result<()> {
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
    unsafe fn copy_rows(&self, items: &[BatchInput]) -> Result<()> {
        for (index, input) in self.plan.signature().inputs.iter().enumerate() {
            let bytes = input.info.bytes();
            let address = |item: &BatchInput| match item {
                BatchInput::Rows(rows, _) => rows
                    .iter()
                    .find(|(input, _)| *input == index)
                    .map(|(_, address)| *address),
                BatchInput::Picture(..) => None,
            };
            let mut to = self.input(index);
            for run in items.chunk_by(|a, b| address(a).map(|a| a + bytes as u64) == address(b)) {
                if let Some(from) = address(&run[0]) {
                    if let Some(Owner::OtherDevice(other)) = self.plan.device().owner(from)? {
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
}

impl Queue for GpuQueue {
    type Context = Context;
    type Graph = Graph;
    type Slot = GpuSlot;

    fn new_context(&self, batch: usize) -> Result<Context> {
        self.bindings.context(batch)
    }

    fn new_context_later(&self, batch: usize) -> Receiver<Result<Context>> {
        self.bindings.context_later(batch)
    }

    fn resize(&self, context: &mut Context, batch: usize) -> Result<()> {
        context.set_batch(batch)
    }

    fn clear_inputs(&self) -> Result<()> {
        let signature = self.plan.signature();
        // SAFETY: the queue and the plan own all this memory, and the lane waits before its end.
        unsafe {
            for (index, input) in signature.inputs.iter().enumerate() {
                let bytes = input.info.bytes() * signature.batches.most;
                self.stream.zero(self.input(index), bytes)?;
            }
            for (index, bytes) in &self.plan.extra.constants {
                self.stream
                    .copy(self.input(*index), bytes.as_ptr() as u64, bytes.len())?;
            }
        }
        Ok(())
    }

    unsafe fn load(
        &mut self,
        items: &[BatchInput],
        batch: usize,
        thresholds: ThresholdOverrides,
        slot: &mut GpuSlot,
    ) -> Result<()> {
        let plan = &self.plan;
        let size_inputs = plan.extra.item_sizes.iter();
        let size_bytes = size_inputs.map(|&index| plan.signature().inputs[index].info.bytes());
        let sizes_bytes = size_bytes.sum::<usize>() * items.len();
        let table_bytes = plan.table_bytes(batch);
        // SAFETY: by the caller; the queue's own memory lives until its stream is idle.
        unsafe {
            self.staging
                .stage(items, &self.stream, &mut slot.staging, sizes_bytes)?;
            self.write_table(items, batch, thresholds, &mut slot.table);
            if table_bytes > 0 {
                self.stream
                    .copy(self.table.address(), slot.table.address(), table_bytes)?;
            }
            self.copy_sizes(items, slot)?;
            self.copy_rows(items)?;
            if !self.plan.is_fused {
                self.preprocess(batch)?;
            }
        }
        slot.read
            .as_ref()
            .map_or(Ok(()), |read| read.record(&self.stream))
    }

    unsafe fn run(&self, context: &mut Context, batch: usize) -> Result<()> {
        // SAFETY: by the caller; the queue's memory is sized for the largest batch.
        unsafe {
            if self.plan.is_fused {
                self.preprocess(batch)?;
            }
            let apart_from_captures = self.plan.may_synchronise.then(Setup::begin);
            context.enqueue(&self.stream)?;
            drop(apart_from_captures);
            let Some(stage) = &self.plan.decoder else {
                return Ok(());
            };
            if self.plan.in_place_decoder().is_some() {
                return Ok(());
            }
            let parameters = self.table.address();
            stage.record(
                &self.stream,
                &self.outputs,
                batch,
                parameters,
                self.scratch.address(),
            )
        }
    }

    fn capture(&self, context: &mut Context, batch: usize) -> Option<Result<Graph>> {
        // SAFETY: nothing runs in a capture.
        between_setups(|| self.stream.capture(|| unsafe { self.run(context, batch) }))
    }

    unsafe fn launch(&self, graph: &Graph) -> Result<()> {
        // SAFETY: by the caller.
        unsafe { graph.launch(&self.stream) }
    }

    unsafe fn deliver(
        &self,
        context: &mut Context,
        count: usize,
        slot: &mut GpuSlot,
    ) -> Result<()> {
        let Self { plan, stream, .. } = self;
        let signature = plan.signature();
        let batch = context.batch();
        if signature.varies() {
            slot.outputs = context.outputs_as_run()?;
        }
        // SAFETY: by the caller; the slot's buffers are sized for the largest batch.
        unsafe {
            if let Some((stage, reduced)) = plan.in_place_decoder().zip(slot.reduced.as_ref()) {
                let parameters = self.table.address();
                stage.record(stream, &self.outputs, count, parameters, reduced.address())?;
            } else if let Some((stage, reduced)) = plan.decoder.as_ref().zip(slot.reduced.as_ref())
            {
                stage.deliver(
                    stream,
                    batch,
                    count,
                    self.scratch.address(),
                    reduced.address(),
                )?;
            }
            for (index, info) in slot.outputs.iter().enumerate() {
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
        slot.done.record(stream)
    }

    fn synchronize(&self) -> Result<()> {
        self.stream.synchronize()
    }
}
