//! Runs batches of items through preprocessing and an engine, on the GPU or on the CPU.

mod batcher;
mod cpu;
mod extra_inputs;
mod gpu;
mod host_copy;
mod lanes;
pub mod remote;
mod transfer;
mod trial;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

pub use batcher::{Batcher, Member};
use cpu::CpuRunner;
pub use extra_inputs::ExtraInputs;
use gpu::GpuRunner;
pub use trial::try_engine;

use serde::{Deserialize, Serialize};

use crate::description::spec::{ModelSpec, ThresholdOverrides};
use crate::foreign::cuda::Device;
use crate::inference::decode::{Counts, Decoder};
use crate::inference::engine::{Engine, Loading};
use crate::inference::preprocess::{Placement, Preprocessor};
use crate::values::error::Result;
use crate::values::image::Frame;
use crate::values::results::{Decoded, Mapping};
use crate::values::tensor::{Shared, Tensor, TensorInfo};

/// Where one item of a batch is. It owns nothing.
#[derive(Clone, Debug)]
pub enum BatchInput {
    Picture(Frame, Placement),
    /// Ready tensors: an input's index, and the host or device address of this item's data.
    Rows(SmallVec<[(usize, u64); 1]>, Mapping),
}

impl BatchInput {
    /// Rows whose results nobody maps back.
    pub fn rows(rows: impl IntoIterator<Item = (usize, u64)>) -> Self {
        Self::Rows(rows.into_iter().collect(), Mapping::unscaled([1, 1]))
    }

    /// The way back for the item's results.
    pub fn mapping(&self) -> Mapping {
        match self {
            Self::Picture(_, placement) => placement.mapping(),
            Self::Rows(_, mapping) => *mapping,
        }
    }
}

/// What a runner works with, besides its engine.
pub struct Stages<'a> {
    /// `None` where the input comes as ready tensors.
    pub preprocessor: Option<Arc<Preprocessor>>,
    pub decoder: &'a Decoder,
    pub extra: ExtraInputs,
}

/// The runner for this engine. On the CPU, it uploads its outputs to `device`.
pub fn start(
    engine: Engine,
    stages: Stages,
    spec: &ModelSpec,
    device: Option<Device>,
    loading: &Loading,
) -> Result<Arc<dyn Runner>> {
    Ok(match engine {
        Engine::TensorRt(opened) => Arc::new(GpuRunner::new(opened, stages, spec, loading)?),
        Engine::Cpu { session, .. } => Arc::new(CpuRunner::new(session, stages, spec, device)?),
    })
}

/// What a caller needs to know to keep a runner busy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunnerInfo {
    pub description: String,
    pub is_on_gpu: bool,
    pub lanes: usize,
    /// The time of one full batch on an idle runner.
    pub latency: Duration,
    /// The host and device memory that one batch's outputs hold.
    pub output_bytes: usize,
    /// How many batches' outputs fit under `max-gpu-mem-per`.
    pub outputs_that_fit: usize,
}

pub trait Runner: Send + Sync {
    /// Starts a batch of at least one item, and at most the signature's largest batch.
    ///
    /// # Safety
    /// The items' memory must stay valid until the result is dropped or has been waited for.
    unsafe fn submit(
        &self,
        items: &[BatchInput],
        thresholds: ThresholdOverrides,
    ) -> Result<Box<dyn Submitted>>;

    fn info(&self) -> &RunnerInfo;

    /// The items a second of the engine alone, on full batches.
    fn engine_rate(&self, time: Duration) -> Result<f64>;

    /// Of the most that [`RunnerInfo`] gives.
    fn lanes_in_use(&self) -> usize {
        self.info().lanes
    }

    /// Batch sizes that another thread is making ready. Their batches are padded meanwhile.
    fn sizes_in_preparation(&self) -> usize {
        0
    }

    /// Ends a batch that could outlast a stop, and fails all later ones.
    fn interrupt(&self) {}

    /// `None` unless the model is in a worker process.
    fn worker_news(&self, _known_restarts: u64) -> Option<WorkerNews> {
        None
    }
}

pub struct WorkerNews {
    /// Whether a batch would have to wait for a new worker.
    pub is_restarting: bool,
    pub process: Option<u32>,
    pub restarts: u64,
    /// A sentence for each restart that was not known.
    pub causes: Vec<String>,
}

/// A batch under way. Dropping it waits until the items' memory has been read.
pub trait Submitted: Send + Sync {
    fn wait_for_inputs(&self) -> Result<()>;
    fn is_done(&self) -> Result<bool>;
    fn wait(&self) -> Result<Outputs>;
}

/// One tensor's data for a run of items.
#[derive(Clone)]
pub struct Column {
    pub info: Arc<TensorInfo>,
    /// Empty where nothing needs the data on the host. It also keeps `device` alive.
    pub host: Shared<u8>,
    /// 0 where there is no device copy.
    pub device: u64,
}

impl Column {
    fn items(&self, range: &Range<usize>) -> Self {
        let bytes = self.info.bytes();
        let host = if self.host.is_empty() {
            0..0
        } else {
            range.start * bytes..range.end * bytes
        };
        let device = if self.device == 0 {
            0
        } else {
            self.device + (range.start * bytes) as u64
        };
        Self {
            info: self.info.clone(),
            host: self.host.slice(host),
            device,
        }
    }
}

/// The results of a run of items. The memory is reused once every view of it is gone.
#[derive(Clone)]
pub struct Outputs {
    pub count: usize,
    pub outputs: Vec<Column>,
    /// Empty unless the spec's delivery has them.
    pub inputs: Vec<Column>,
    /// What the decoder's device stage made, in equal parts for each item.
    reduced: Option<Shared<u8>>,
    /// Empty, unless a worker process has decoded each item already.
    pub decoded: Vec<Result<(Decoded, Counts)>>,
}

impl Outputs {
    fn items(&self, range: Range<usize>) -> Self {
        let cut = |columns: &[Column]| columns.iter().map(|column| column.items(&range)).collect();
        Self {
            count: range.len(),
            outputs: cut(&self.outputs),
            inputs: cut(&self.inputs),
            reduced: self.reduced_part(&range),
            decoded: self.decoded.get(range).unwrap_or_default().to_vec(),
        }
    }

    fn reduced_part(&self, range: &Range<usize>) -> Option<Shared<u8>> {
        let all = self.reduced.as_ref()?;
        let bytes = all.len() / self.count;
        Some(all.slice(range.start * bytes..range.end * bytes))
    }

    pub fn reduced(&self, item: usize) -> Option<Shared<u8>> {
        self.reduced_part(&(item..item + 1))
    }

    pub fn tensors(&self, item: usize) -> impl Iterator<Item = Tensor> {
        let columns = self
            .outputs
            .iter()
            .map(move |column| column.items(&(item..item + 1)));
        columns.map(|Column { info, host, device }| Tensor { info, host, device })
    }

    /// Keeps `guard` alive for as long as any view of these outputs.
    pub fn hold(&mut self, guard: impl Send + Sync + 'static) {
        let guard = Arc::new(guard);
        for data in self
            .outputs
            .iter_mut()
            .map(|column| &mut column.host)
            .chain(&mut self.reduced)
        {
            *data = data.clone().holding(guard.clone());
        }
        for (decoded, _) in self.decoded.iter_mut().flatten() {
            if let Decoded::Segmentation(map) = decoded {
                map.class_map = map.class_map.clone().holding(guard.clone());
            }
        }
    }
}
