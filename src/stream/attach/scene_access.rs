//! Takes scenes from a buffer and back to it, by the kind of its metadata.

use super::nvds;
use super::plain::edit;
use super::scene::{Detail, Scene};
use crate::foreign::deepstream::LockedBatch;
use crate::values::error::{Result, bail};

impl Scene {
    /// With `frame_size`, results come at that size.
    pub fn read(
        buffer: &gst::BufferRef,
        frame_size: Option<[u32; 2]>,
        detail: Detail,
    ) -> Result<Vec<Self>> {
        if let Some(batch) = LockedBatch::of(buffer)? {
            return Ok(nvds::read_scenes(&batch, frame_size, detail));
        }
        let (results, original) = edit::read(buffer, frame_size);
        Ok(vec![Self {
            pts: buffer.pts(),
            held: results.objects.len(),
            results,
            original,
            ..Self::default()
        }])
    }

    /// Gives the buffer that `scenes` were read from their changes.
    pub fn write(mut scenes: Vec<Self>, buffer: &mut gst::BufferRef) -> Result<()> {
        if let Some(batch) = LockedBatch::of(buffer)? {
            return nvds::write_scenes(&batch, &scenes);
        }
        match scenes.pop() {
            Some(scene) if scenes.is_empty() => {
                edit::write(buffer, scene.original, scene.results, &scene.removed)
            }
            _ => bail!(Input, "the buffer has lost its NvDsBatchMeta"),
        }
    }
}
