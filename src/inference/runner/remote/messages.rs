//! What the application and its worker say to each other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::description::spec::{ModelSpec, ThresholdOverrides};
use crate::foreign::cuda::IpcHandle;
use crate::inference::decode::Counts;
use crate::inference::engine::Notice;
use crate::inference::preprocess::Placement;
use crate::inference::runner::RunnerInfo;
use crate::values::error::{Error, Result};
use crate::values::image::Image;
use crate::values::results::{Decoded, Mapping};
use crate::values::signature::Signature;
use crate::values::tensor::{NetworkSize, Shared, TensorInfo};

#[derive(Serialize, Deserialize)]
pub enum ToWorker {
    /// The first message.
    Load(Box<ModelSpec>),
    /// With the file of the shared memory that gets this number.
    Share {
        tray: usize,
    },
    Open {
        ticket: u64,
        id: u64,
        handle: IpcHandle,
    },
    Close {
        id: u64,
    },
    Run(Order),
}

#[derive(Serialize, Deserialize)]
pub enum FromWorker {
    Notice(Notice),
    Loaded(Result<Box<Description>>),
    /// For a batch, how many bytes of its tray the [`Reply`] has.
    Answer {
        ticket: u64,
        bytes: Result<usize>,
    },
    /// CUDA is unusable, and the worker is about to end.
    Fault(Error),
}

/// What the application needs to know of a model that it has not loaded.
#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    /// With what the model's shapes have settled.
    pub spec: ModelSpec,
    pub signature: Signature,
    pub network: NetworkSize,
    pub filled_inputs: Vec<bool>,
    pub decoding: String,
    pub class_names: Option<Vec<Arc<str>>>,
    pub info: RunnerInfo,
    /// Whether its outputs can be on a GPU, and otherwise why that is a fault, if it is one.
    pub has_device: Result<bool>,
}

/// One batch.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub ticket: u64,
    /// The shared memory that holds its host data, and then its reply.
    pub tray: usize,
    pub tray_bytes: usize,
    pub thresholds: ThresholdOverrides,
    /// Each picture once. Its addresses count from the start of its place.
    pub pictures: Vec<(Place, Image)>,
    pub items: Vec<SentItem>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Place {
    Tray,
    /// The allocation that was opened under this id.
    Device(u64),
}

#[derive(Serialize, Deserialize)]
pub enum SentItem {
    /// The index in the order's pictures.
    Picture(usize, Placement),
    /// An input's index, and where its data is.
    Rows(SmallVec<[(usize, Place, u64); 1]>, Mapping),
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    /// Empty data where nobody reads it.
    pub outputs: Vec<(Arc<TensorInfo>, Shared<u8>)>,
    pub inputs: Vec<(Arc<TensorInfo>, Shared<u8>)>,
    pub decoded: Vec<Result<(Decoded, Counts)>>,
}

impl Reply {
    /// Whether it has all that its readers will take for granted.
    pub fn is_whole(&self, count: usize) -> bool {
        let mut tensors = self.outputs.iter().chain(&self.inputs);
        let mut results = self.decoded.iter().flatten();
        self.decoded.len() == count
            && tensors.all(|(info, data)| data.is_empty() || data.len() == info.bytes() * count)
            && results.all(|(decoded, _)| decoded.is_whole())
    }
}
