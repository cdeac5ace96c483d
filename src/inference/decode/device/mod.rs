//! The part of decoding that runs on the GPU, so that only its result crosses to the host.

mod detect;
mod segment;
mod summits;
mod text_levels;

use std::sync::Arc;

use bytemuck::Zeroable;

use super::Task;
use super::detector::Reader;
use crate::description::layouts::Field;
use crate::description::spec::ThresholdOverrides;
use crate::foreign::cuda::{self, ImageStore, Module, Stream};
use crate::values::error::{Result, bail};
use crate::values::tensor::{DataType, TensorInfo};

/// The kernels index an item's output with 32 bits.
const MAX_ELEMENTS: usize = 1 << 30;

/// A device stage before its kernels are compiled.
pub enum Plan {
    Detect(Box<detect::Plan>),
    Segment(segment::Plan),
    Summits(summits::Plan),
    TextLevels(text_levels::Plan),
}

impl Plan {
    pub(super) fn new(task: &Task, outputs: &[Arc<TensorInfo>]) -> Option<Self> {
        if outputs.iter().any(|info| info.elements() > MAX_ELEMENTS) {
            return None;
        }
        let outputs = Outputs(outputs.to_vec());
        match task {
            Task::Detect(detector) => Some(match &detector.reader {
                Reader::TextLines(lines) => {
                    Self::TextLevels(text_levels::Plan::new(lines.leveller.clone(), outputs))
                }
                _ => Self::Detect(detect::Plan::new(detector, outputs)?.into()),
            }),
            Task::Segment(segmenter) => segment::Plan::new(segmenter, outputs).map(Self::Segment),
            Task::Pose(reader) => summits::Plan::new(reader.search(), outputs).map(Self::Summits),
            Task::Read(reader) => summits::Plan::new(reader.search(), outputs).map(Self::Summits),
            Task::Unparsed | Task::Classify(_) | Task::Map(_) | Task::Embed(_) => None,
        }
    }

    #[cfg(test)]
    pub fn compile(&self, capability: u32) -> Result<Vec<u8>> {
        let (source, defines) = self.program();
        crate::foreign::cuda::compile(source, &defines, capability)
    }

    fn program(&self) -> (&'static str, Vec<String>) {
        match self {
            Self::Detect(plan) => (detect::SOURCE, plan.defines()),
            Self::Segment(plan) => (segment::SOURCE, plan.defines()),
            Self::Summits(plan) => (summits::SOURCE, plan.defines()),
            Self::TextLevels(plan) => (text_levels::SOURCE, plan.defines()),
        }
    }
}

/// Reduces a batch's outputs on the GPU. It has no state of its own, so lanes can share it.
pub struct DeviceStage(Stage);

enum Stage {
    Detect(Box<detect::Plan>, detect::Kernels),
    Segment(segment::Plan, cuda::Kernel),
    Summits(summits::Plan, cuda::Kernel),
    TextLevels(text_levels::Plan, cuda::Kernel),
}

impl DeviceStage {
    pub(super) fn load(
        plan: Plan,
        stream: &Stream,
        store: Option<&dyn ImageStore>,
    ) -> Result<Self> {
        let (source, defines) = plan.program();
        let module = Module::load(stream.device(), source, &defines, store)?;
        Ok(Self(match plan {
            Plan::Detect(plan) => Stage::Detect(plan, detect::Kernels::new(&module)?),
            Plan::Segment(plan) => Stage::Segment(plan, module.kernel(segment::KERNEL)?),
            Plan::Summits(plan) => Stage::Summits(plan, module.kernel(summits::KERNEL)?),
            Plan::TextLevels(plan) => Stage::TextLevels(plan, module.kernel(text_levels::KERNEL)?),
        }))
    }

    /// Whether decoding still reads this output on the host.
    pub fn needs_host(&self, output: usize) -> bool {
        match &self.0 {
            Stage::Detect(plan, _) => plan.mask_output() == Some(output),
            Stage::Summits(plan, _) => plan.search.needs_host && output == 0,
            Stage::Segment(plan, _) => output == 0 && plan.segmenter.reads_scores(),
            Stage::TextLevels(..) => false,
        }
    }

    pub fn parameter_bytes(&self) -> usize {
        match &self.0 {
            Stage::Detect(plan, _) => plan.parameter_bytes(),
            Stage::Segment(..) | Stage::Summits(..) | Stage::TextLevels(..) => size_of::<f32>(),
        }
    }

    /// Writes a batch's thresholds into [`Self::parameter_bytes`] bytes.
    pub fn write_parameters(&self, overrides: ThresholdOverrides, out: &mut [u8]) {
        let mut slots = out.chunks_exact_mut(size_of::<f32>());
        let mut write = |values: &[f32]| {
            for (value, slot) in values.iter().zip(&mut slots) {
                slot.copy_from_slice(&value.to_ne_bytes());
            }
        };
        match &self.0 {
            Stage::Detect(plan, _) => {
                let thresholds = plan.detector.thresholds(overrides);
                write(&[thresholds.lowest]);
                write(&thresholds.score);
                write(&thresholds.iou);
            }
            Stage::Segment(plan, _) => write(&[plan.segmenter.floor(overrides)]),
            Stage::Summits(..) | Stage::TextLevels(..) => write(&[0.0]),
        }
    }

    /// Whether a run's scratch memory is its result, so that it can run straight into pinned memory.
    pub fn works_in_its_result(&self) -> bool {
        !matches!(self.0, Stage::Detect(..))
    }

    /// The device memory that a run works in. It need not be initialised.
    pub fn scratch_bytes(&self, max_batch: usize) -> usize {
        match &self.0 {
            Stage::Detect(plan, _) => plan.scratch_bytes() * max_batch,
            Stage::Segment(..) | Stage::Summits(..) | Stage::TextLevels(..) => {
                self.result_bytes() * max_batch
            }
        }
    }

    /// The room for one item's result, a multiple of 8.
    pub fn result_bytes(&self) -> usize {
        match &self.0 {
            Stage::Detect(plan, _) => plan.result_bytes(),
            Stage::Segment(plan, _) => plan.result_bytes(),
            Stage::Summits(plan, _) => plan.result_bytes(),
            Stage::TextLevels(plan, _) => plan.result_bytes(),
        }
    }

    /// Queues the work for `batch` items. It can be captured in a graph.
    ///
    /// # Safety
    /// `outputs` must hold each output's device address, with `batch` items there. `parameters`
    /// and `scratch` must be device memory of the sizes above, aligned to 4 and 8 bytes. All must
    /// stay valid until the work has run.
    pub unsafe fn record(
        &self,
        stream: &Stream,
        outputs: &[u64],
        batch: usize,
        parameters: u64,
        scratch: u64,
    ) -> Result<()> {
        let run = Run {
            stream,
            outputs,
            batch: batch as u32,
            parameters,
            scratch,
        };
        // SAFETY: by the caller.
        unsafe {
            match &self.0 {
                _ if batch == 0 => Ok(()),
                Stage::Detect(plan, kernels) => plan.record(kernels, &run),
                Stage::Segment(plan, kernel) => plan.record(kernel, &run),
                Stage::Summits(plan, kernel) => plan.record(kernel, &run),
                Stage::TextLevels(plan, kernel) => plan.record(kernel, &run),
            }
        }
    }

    /// Queues the copy of the first `count` items' results, [`Self::result_bytes`] apart.
    ///
    /// # Safety
    /// It must follow the work of [`Self::record`] on `scratch`. `result` must be pinned memory for
    /// `count` results, aligned to 8 bytes. Both must stay valid until the copy has run.
    pub unsafe fn deliver(
        &self,
        stream: &Stream,
        batch: usize,
        count: usize,
        scratch: u64,
        result: u64,
    ) -> Result<()> {
        let count = count.min(batch);
        // SAFETY: by the caller.
        unsafe {
            match &self.0 {
                _ if count == 0 => Ok(()),
                Stage::Detect(plan, kernels) => {
                    plan.deliver(kernels, stream, count, scratch, result)
                }
                Stage::Segment(..) | Stage::Summits(..) | Stage::TextLevels(..) => {
                    stream.copy(result, scratch, count * self.result_bytes())
                }
            }
        }
    }
}

/// The arguments of [`DeviceStage::record`].
struct Run<'a> {
    stream: &'a Stream,
    outputs: &'a [u64],
    batch: u32,
    parameters: u64,
    scratch: u64,
}

/// `Field` of `common.cu`.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
struct DeviceField {
    address: u64,
    item_bytes: u64,
    row_step: u32,
    step: u32,
    columns: u32,
    data_type: u32,
}

struct Outputs(Vec<Arc<TensorInfo>>);

impl Outputs {
    /// The number and the name of the field's type in `common.cu`.
    fn data_type(&self, field: Field) -> (u32, &'static str) {
        match self.0[field.output].data_type {
            DataType::F32 => (0, "float"),
            DataType::F16 => (1, "f16"),
            DataType::I8 => (2, "i8"),
            DataType::I32 => (3, "int"),
            DataType::I64 => (4, "i64"),
            DataType::U8 | DataType::Bool => (5, "u8"),
        }
    }

    fn score_type(&self, scores: Field) -> String {
        format!("SCORE_TYPE={}", self.data_type(scores).1)
    }

    fn bind(&self, field: impl Into<Option<Field>>, run: &Run) -> Result<DeviceField> {
        let Some(field) = field.into() else {
            return Ok(DeviceField::zeroed());
        };
        let info = &self.0[field.output];
        let Some(address) = run
            .outputs
            .get(field.output)
            .filter(|&&address| address != 0)
        else {
            bail!(Runtime, "output {info} is not on the GPU");
        };
        Ok(DeviceField {
            address: address + (field.offset * info.data_type.size()) as u64,
            item_bytes: info.bytes() as u64,
            row_step: field.row_step as u32,
            step: field.step as u32,
            columns: field.columns as u32,
            data_type: self.data_type(field).0,
        })
    }
}
