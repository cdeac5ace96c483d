//! What becomes of `RsInferMeta` when an element makes a new buffer from the one that has it.

use std::ffi::c_void;

use gst_video::ffi::{GstVideoInfo, GstVideoRectangle};
use gst_video::{VideoCropMeta, VideoMeta};

use super::analytics::Analytics;
use super::model::whole;
use super::movement::Movement;
use super::{FrameResults, Object, meta, scaler, structure};
use crate::values::error::Result;
use crate::values::log::ATTACH;
use crate::values::results::Rect;

/// `GstVideoMetaTransformMatrix`, since GStreamer 1.28.
#[repr(C)]
struct Matrix {
    in_info: *const GstVideoInfo,
    from: GstVideoRectangle,
    out_info: *const GstVideoInfo,
    to: GstVideoRectangle,
    rows: [[f32; 3]; 3],
}

impl Matrix {
    /// `None` unless it fills `to` with `from`, flipped or turned by quarters.
    ///
    /// # Safety
    /// Both infos must be valid.
    unsafe fn movement(&self) -> Option<Movement> {
        let rect = |rect: &GstVideoRectangle| Rect {
            left: rect.x as f32,
            top: rect.y as f32,
            width: rect.w as f32,
            height: rect.h as f32,
        };
        let [from, to] = [&self.from, &self.to].map(rect);
        let is_transposed = self.rows[0][0] == 0.0;
        let mut is_mirrored = [false; 2];
        for (axis, new_side) in [to.width, to.height].into_iter().enumerate() {
            let row = self.rows[axis];
            let source = axis ^ usize::from(is_transposed);
            let reach = row[source] * [from.width, from.height][source];
            is_mirrored[axis] = reach < 0.0;
            // A flip counts from the last pixel, not from the edge.
            let starts_at_edge = (row[2] + reach.min(0.0)).abs() <= 1.0;
            let fills = (reach.abs() - new_side).abs() < 1.0;
            if row[1 - source] != 0.0 || !starts_at_edge || !fills {
                return None;
            }
        }
        // SAFETY: by the caller.
        let [old, new] = [self.in_info, self.out_info].map(|info| unsafe { &*info });
        (self.rows[2] == [0.0, 0.0, 1.0]).then_some(Movement {
            old_size: [old.width as u32, old.height as u32],
            from,
            new_size: [new.width as u32, new.height as u32],
            to,
            is_transposed,
            is_mirrored,
        })
    }
}

/// Gives `target` the results of `source`. Returns false for a kind of transform that is unknown.
///
/// # Safety
/// `data` must be what GStreamer passes with `kind`.
pub unsafe fn transform(
    target: &mut gst::BufferRef,
    source: &gst::BufferRef,
    kind: &str,
    data: *const c_void,
) -> Result<bool> {
    let Some(fields) = meta::get(source) else {
        return Ok(false);
    };
    // SAFETY: by the caller.
    let movement = unsafe {
        match kind {
            "gst-copy" => return copy(target, fields).map(|()| true),
            "gst-video-scale" => scaler::movement(&*data.cast()),
            "gst-video-matrix" => (*data.cast::<Matrix>()).movement(),
            _ => return Ok(false),
        }
    };
    let is_mixed = meta::get(target).is_some();
    if !is_mixed {
        copy(target, fields)?;
    }
    let is_cropped = source.meta::<VideoCropMeta>().is_some();
    let is_scaled = movement.is_some_and(|movement| movement.is_scaling());
    // Readers scale the results themselves.
    if is_mixed || is_cropped || !is_scaled {
        move_results(target, source, fields, movement, is_mixed)?;
    }
    Ok(true)
}

/// Writes the results in `fields`, which are those of `source`, as they lie in `target`. With
/// `is_mixed`, they join those of the other pictures there.
fn move_results(
    target: &mut gst::BufferRef,
    source: &gst::BufferRef,
    fields: &gst::StructureRef,
    movement: Option<Movement>,
    is_mixed: bool,
) -> Result<()> {
    let mut results = structure::decode(fields);
    let mut departed = structure::decode_departed(fields);
    if let Some(movement) = movement {
        departed.extend(fit(&mut results, source, movement.old_size));
        departed.extend(movement.apply(&mut results));
    } else {
        gst::debug!(ATTACH, "Results cannot follow the picture, and are dropped");
        departed.append(&mut results.objects);
        results.outputs.class_maps.clear();
        results.outputs.maps.clear();
        results.zones.clear();
    }
    if let Some(analytics) = Analytics::get() {
        let shift = analytics.id_shift(target, source);
        for object in results.objects.iter_mut().chain(&mut departed) {
            object.analytics_id = object.analytics_id.map(|id| id.saturating_add(shift));
        }
    }
    meta::set(target, |fields| {
        if is_mixed {
            results = joined(structure::decode(fields), std::mem::take(&mut results));
            departed.extend(structure::decode_departed(fields));
        }
        fields.remove_fields(["class-maps", "maps", "zones"]);
        structure::encode(&results, fields);
        structure::encode_departed(&departed, fields);
    })
}

fn copy(target: &mut gst::BufferRef, fields: &gst::StructureRef) -> Result<()> {
    meta::set(target, |copy| {
        copy.remove_all_fields();
        for (name, value) in fields.iter() {
            copy.set_value(name, value.clone());
        }
    })
}

/// The results of two pictures that a mixer has put into one frame.
fn joined(mut first: FrameResults, second: FrameResults) -> FrameResults {
    first.resize(second.size);
    let shift = first.objects.len();
    let objects = second.objects.into_iter().map(|object| Object {
        parent: object.parent.map(|index| index + shift),
        ..object
    });
    first.objects.extend(objects);
    first.outputs.attributes.extend(second.outputs.attributes);
    first.outputs.class_maps.extend(second.outputs.class_maps);
    first.outputs.maps.extend(second.outputs.maps);
    first.outputs.embeddings.extend(second.outputs.embeddings);
    first.outputs.tensors.extend(second.outputs.tensors);
    first.zones.extend(second.zones);
    first.events.extend(second.events);
    first.detectors.extend(second.detectors);
    first
}

/// Brings results to a reader who sees `buffer` at `size`, and returns the objects that it cannot
/// see. A crop meta leaves the pixels in place: some readers see them all, some only the crop.
pub fn fit(results: &mut FrameResults, buffer: &gst::BufferRef, size: [u32; 2]) -> Vec<Object> {
    if let Some(crop) = pending_crop(buffer) {
        let is_cropped = results.size == crop.new_size;
        if size == crop.new_size && !is_cropped {
            return crop.apply(results);
        }
        if size == crop.old_size && is_cropped {
            let back = Movement {
                to: crop.from,
                ..Movement::scaling(crop.new_size, crop.old_size)
            };
            return back.apply(results);
        }
    }
    results.resize(size);
    Vec::new()
}

/// What the buffer's crop meta asks for, if that is less than the whole.
pub fn pending_crop(buffer: &gst::BufferRef) -> Option<Movement> {
    let (x, y, width, height) = buffer.meta::<VideoCropMeta>()?.rect();
    let video = buffer.meta::<VideoMeta>()?;
    let crop = Movement {
        from: Rect {
            left: x as f32,
            top: y as f32,
            ..whole([width, height])
        },
        ..Movement::scaling([video.width(), video.height()], [width, height])
    };
    (crop.old_size != crop.new_size).then_some(crop)
}

/// GStreamer's CUDA elements drop every meta that depends on the picture's geometry. This restores
/// the results behind those that cannot have moved the picture.
pub fn cross_cuda(target: &mut gst::BufferRef, source: &gst::BufferRef) -> Result<()> {
    let Some(fields) = meta::get(source) else {
        return Ok(());
    };
    if meta::get(target).is_some() || !is_plain_cuda_step(target, source) {
        return Ok(());
    }
    let mut results = structure::decode(fields);
    // The standard metas have not come along.
    for object in &mut results.objects {
        object.analytics_id = None;
        object.region_id = None;
    }
    copy(target, fields)?;
    meta::set(target, |fields| {
        structure::encode(&results, fields);
        fields.remove_field("departed");
    })
}

fn is_plain_cuda_step(target: &gst::BufferRef, source: &gst::BufferRef) -> bool {
    let is_cuda = |buffer: &gst::BufferRef| {
        let first = buffer.iter_memories().next();
        first.is_some_and(|memory| memory.is_type("gst.cuda.memory"))
    };
    if !is_cuda(source) || !is_cuda(target) {
        return is_cuda(source) || is_cuda(target);
    }
    // From 1.24 the converters can flip, and nothing tells whether one has.
    let (major, minor, ..) = gst::version();
    let Some((old, new)) = source.meta::<VideoMeta>().zip(target.meta::<VideoMeta>()) else {
        return false;
    };
    let has_same_shape = u64::from(old.width()) * u64::from(new.height())
        == u64::from(new.width()) * u64::from(old.height());
    (major, minor) < (1, 24) && has_same_shape
}
