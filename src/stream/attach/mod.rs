//! Reads what upstream found, and attaches results: to `NvDsBatchMeta` where a buffer has it, and
//! as GStreamer metadata where it has not.

mod nvds;
mod plain;
mod snapshot;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use plain::watch_pipeline_of;
pub use plain::{
    ClassMap, Classified, FrameResults, META_NAME, MaskData, Object, Outputs, TensorData, register,
};
pub use snapshot::{
    FrameEntry, FrameHandle, InputTensor, InputTensors, ObjectEntry, ObjectHandle, RegionEntry,
    RegionHandle, Snapshot, Wanted,
};

use crate::description::config::Config;
use crate::foreign::deepstream::LockedBatch;
use crate::values::error::{Result, bail};
use crate::values::results::Decoded;
use crate::values::tensor::{NetworkSize, Tensor, TensorInfo};

/// Lists a buffer's frames and, if wanted, their objects or input tensors.
pub fn snapshot(buffer: &gst::BufferRef, wanted: Wanted) -> Result<Snapshot> {
    snapshot_at_size(buffer, wanted, None)
}

/// As [`snapshot`]. Given the frame's size, it also finds the objects of an earlier rsinfer where
/// a scaler has moved them. Batch meta needs no size: DeepStream's scalers update it.
pub fn snapshot_at_size(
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Frame(FrameHandle),
    Object(FrameHandle, ObjectHandle),
    Region(FrameHandle, RegionHandle),
}

/// One item's result.
#[derive(Clone, Debug)]
pub struct Finding {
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
pub struct Writer {
    nvds: nvds::Writer,
    plain: plain::Writer,
}

impl Writer {
    pub fn new(config: &Config, network: NetworkSize, outputs: &[Arc<TensorInfo>]) -> Self {
        let masks = config.output.instance_mask || config.decode.layout.is_some();
        Self {
            nvds: nvds::Writer::new(config, network, outputs, masks),
            plain: plain::Writer::new(config, network, masks),
        }
    }

    /// Edits batch meta in place, and leaves `buffer` the same buffer. One without batch meta is
    /// made writable first.
    ///
    /// # Safety
    /// Every target must come from `snapshot`, and that from this buffer. None of its frames,
    /// objects or regions may have been removed since.
    pub unsafe fn write(
        &self,
        buffer: &mut gst::Buffer,
        snapshot: &Snapshot,
        findings: &[Finding],
    ) -> Result<()> {
        if findings.is_empty() {
            return Ok(());
        }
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

/// Text as C reads it: up to the first NUL.
fn c_text(text: &str) -> &str {
    text.split('\0').next().unwrap_or_default()
}
