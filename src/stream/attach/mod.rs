//! The results that rsinfer attaches to a buffer of plain video.
//!
//! ```
//! use gstrsinfer::attach::FrameResults;
//!
//! fn print_objects(buffer: &gst::Buffer) {
//!     for object in FrameResults::of(buffer).unwrap_or_default().objects {
//!         println!("{:?} at {:?}", object.label, object.rect);
//!     }
//! }
//! ```
//!
//! A buffer that has `NvDsBatchMeta` gets its results there instead.

mod nvds;
mod plain;
mod scene;
mod scene_access;
mod snapshot;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use gst::prelude::Displayable;

pub use plain::{
    ClassMap, Classified, Embedding, FrameResults, MapData, MaskData, Object, Outputs, TensorData,
};
pub(crate) use plain::{encode_event, register, watch_pipeline_of};
pub(crate) use scene::{Detail, NO_CONFIDENCE, Scene};
pub(crate) use snapshot::{
    FrameEntry, FrameHandle, InputTensor, InputTensors, ObjectEntry, ObjectHandle, RegionEntry,
    RegionHandle, Snapshot, Wanted,
};

use crate::description::spec::{ModelSpec, StreamSpec};
use crate::foreign::deepstream::LockedBatch;
use crate::values::error::{Result, bail};
use crate::values::log::ATTACH;
use crate::values::results::{Decoded, Rect};
use crate::values::tensor::{NetworkSize, Tensor, TensorInfo};

/// As [`snapshot_at_size`], for a frame that has not been scaled.
#[cfg(test)]
pub(crate) fn snapshot(buffer: &gst::BufferRef, wanted: Wanted) -> Result<Snapshot> {
    snapshot_at_size(buffer, wanted, None)
}

/// Lists a buffer's frames and, if wanted, their objects or input tensors. Given the frame's size,
/// it also finds the objects of an earlier rsinfer where a scaler has moved them. Batch meta needs
/// no size: DeepStream's scalers update it.
pub(crate) fn snapshot_at_size(
    buffer: &gst::BufferRef,
    wanted: Wanted,
    frame_size: Option<[u32; 2]>,
) -> Result<Snapshot> {
    match (LockedBatch::of(buffer)?, wanted) {
        (Some(batch), _) => nvds::read(&batch, wanted),
        (None, Wanted::Tensors { .. }) => bail!(
            Input,
            "input-tensor-meta needs buffers from nvdspreprocess, but this one has no \
             NvDsBatchMeta"
        ),
        (None, _) => Ok(plain::read(buffer, wanted, frame_size)),
    }
}

/// What an item showed, and so what its result belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Target {
    Frame(FrameHandle),
    /// A tile or one of `regions`. Its result goes on a new object of that size.
    Part(FrameHandle, Rect),
    Object(FrameHandle, ObjectHandle),
    Region(FrameHandle, RegionHandle),
}

/// One item's result.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub target: Target,
    /// The index in [`Snapshot::frames`].
    pub frame: usize,
    pub frame_size: [u32; 2],
    pub decoded: Decoded,
    pub tensors: Option<Vec<Tensor>>,
    /// Whether to set the frame's `bInferDone`.
    pub marks_frame: bool,
    pub maintain_aspect_ratio: bool,
}

/// Attaches one model's results. Nothing that it attaches refers back to it.
pub(crate) struct Writer {
    unique_id: u32,
    nvds: nvds::Writer,
    plain: plain::Writer,
}

impl Writer {
    pub fn new(
        model: &ModelSpec,
        stream: &StreamSpec,
        network: NetworkSize,
        outputs: &[Arc<TensorInfo>],
    ) -> Self {
        let masks = stream.output.instance_mask || model.decode.rules.attaches_masks;
        let unique_id = stream.element.unique_id;
        gst::debug!(ATTACH, "Component {unique_id} attaches masks: {masks}");
        Self {
            unique_id,
            nvds: nvds::Writer::new(model, stream, network, outputs, masks),
            plain: plain::Writer::new(model, stream, network, masks),
        }
    }

    /// Edits batch meta in place, and leaves `buffer` the same buffer. One without batch meta is
    /// made writable first.
    ///
    /// # Safety
    /// Every target must come from `snapshot`, and that from this buffer. None of its frames,
    /// objects or regions may have been removed since. C code reads each tensor and class map, so
    /// those must hold as much as their sizes say.
    pub unsafe fn write(
        &self,
        buffer: &mut gst::Buffer,
        snapshot: &Snapshot,
        findings: &[Finding],
    ) -> Result<()> {
        if findings.is_empty() {
            return Ok(());
        }
        gst::log!(
            ATTACH,
            "Component {} attaches to the {} at {}: {}",
            self.unique_id,
            if snapshot.batched { "batch" } else { "frame" },
            buffer.pts().display(),
            summary(findings)
        );
        if !snapshot.batched {
            return self.plain.write(buffer.make_mut(), findings);
        }
        let Some(batch) = LockedBatch::of(buffer)? else {
            bail!(Input, "the buffer lost its NvDsBatchMeta during inference");
        };
        // SAFETY: the caller vouches for the targets.
        unsafe { self.nvds.write(&batch, findings) }
    }
}

fn summary(findings: &[Finding]) -> String {
    let mut objects = 0;
    let mut attributes = 0;
    let mut maps = 0;
    let mut tensors = 0;
    for finding in findings {
        match &finding.decoded {
            Decoded::Detections(found) => objects += found.len(),
            Decoded::Classification(found) => attributes += found.attributes.len(),
            Decoded::Segmentation(_) | Decoded::Map(_) => maps += 1,
            Decoded::Embedding(_) => tensors += 1,
            Decoded::Unparsed => {}
        }
        tensors += finding.tensors.as_ref().map_or(0, Vec::len);
    }
    format!("{objects} objects, {attributes} attributes, {maps} maps, {tensors} tensors")
}

/// Text as C reads it: up to the first NUL.
fn c_text(text: &str) -> &str {
    text.split('\0').next().unwrap_or_default()
}
