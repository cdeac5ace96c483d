//! What a buffer's metadata held when it arrived, as plain values.

use crate::values::results::{Keypoint, Rect};
use crate::values::tensor::DataType;

/// Names a frame while its buffer lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FrameHandle(pub usize);

/// Names an object while its buffer lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectHandle(pub usize);

/// Names a region of nvdspreprocess while its buffer lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RegionHandle(pub usize);

/// How much of the metadata to list. Frames always are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Frames,
    Objects,
    /// The input tensors that nvdspreprocess made for this element.
    Tensors {
        unique_id: u32,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// Whether the buffer has `NvDsBatchMeta`. Without, it is one frame.
    pub batched: bool,
    pub frames: Vec<FrameEntry>,
    pub tensors: Vec<InputTensors>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FrameEntry {
    pub handle: FrameHandle,
    /// `batch_id`, not yet checked against the surfaces.
    pub surface: usize,
    /// `pad_index`.
    pub source: u32,
    /// `None` without batch meta.
    pub frame_num: Option<i32>,
    pub objects: Vec<ObjectEntry>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ObjectEntry {
    pub handle: ObjectHandle,
    pub rect: Rect,
    pub angle: f32,
    pub keypoints: Vec<Keypoint>,
    pub class_id: i32,
    pub component: i32,
    pub track: Option<u64>,
}

/// The tensors of one `meta_id`. Row `i` of each belongs to region `i`.
#[derive(Clone, Debug, PartialEq)]
pub struct InputTensors {
    pub tensors: Vec<InputTensor>,
    pub regions: Vec<RegionEntry>,
    pub maintain_aspect_ratio: bool,
}

/// A tensor as its producer describes it, unchecked.
#[derive(Clone, Debug, PartialEq)]
pub struct InputTensor {
    pub name: String,
    pub address: u64,
    pub bytes: u64,
    pub shape: Vec<i32>,
    /// `None` for an unknown type.
    pub data_type: Option<DataType>,
    pub gpu_id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RegionEntry {
    pub handle: RegionHandle,
    /// The index in [`Snapshot::frames`].
    pub frame: usize,
    pub rect: Rect,
    pub ratio: [f64; 2],
    pub offset: [f64; 2],
}
