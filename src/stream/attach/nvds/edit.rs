//! Writes edited scenes back to a batch meta.

use std::ptr::null_mut;

use glib::ffi::{GTRUE, g_free};

use super::payload::{self, Zones};
use super::scenes::short_label;
use super::write::{allocated, set_label, set_text_style};
use crate::foreign::deepstream::{LockedBatch, entries, sys};
use crate::stream::attach::{FrameResults, NO_CONFIDENCE, Object, Scene};
use crate::values::error::{Result, bail};

const BORDER_WIDTH: u32 = 3;
const BORDER_COLOUR: sys::Colour = [1.0, 0.0, 0.0, 1.0];

pub fn write_scenes(batch: &LockedBatch, scenes: &[Scene]) -> Result<()> {
    // SAFETY: the batch is locked, and these are its lists.
    let frames = Vec::from_iter(unsafe {
        let frames = entries::<sys::FrameMeta>((*batch.raw()).frames);
        frames.map(|frame| (frame, Vec::from_iter(entries((*frame).objects))))
    });
    let counts = frames.iter().map(|(_, objects)| objects.len());
    if !counts.eq(scenes.iter().map(|scene| scene.held)) {
        bail!(
            Input,
            "the batch's objects have changed since they were read"
        );
    }
    for ((frame, objects), scene) in frames.into_iter().zip(scenes) {
        // SAFETY: they are the batch's records.
        unsafe {
            write_objects(batch, frame, objects, scene)?;
            write_zones(batch, frame, &scene.results)?;
            if !scene.results.detectors.is_empty() {
                (*frame).infer_done = GTRUE;
            }
        }
    }
    Ok(())
}

/// # Safety
/// `records` must be the objects of `frame`, and that a frame of `batch`.
unsafe fn write_objects(
    batch: &LockedBatch,
    frame: *mut sys::FrameMeta,
    mut records: Vec<*mut sys::ObjectMeta>,
    scene: &Scene,
) -> Result<()> {
    let api = batch.api();
    let objects = &scene.results.objects;
    // SAFETY: by the caller. No record is used after its removal.
    unsafe {
        for object in &objects[scene.held..] {
            let record = batch.new_object()?;
            (*record).component = object.component;
            (*record).rect.border_width = BORDER_WIDTH;
            (*record).rect.border_colour = BORDER_COLOUR;
            let parent = object.parent.and_then(|index| records.get(index).copied());
            (api.add_object)(frame, record, parent.unwrap_or(null_mut()));
            records.push(record);
        }
        for (index, (&record, object)) in records.iter().zip(objects).enumerate() {
            update(batch, record, object, index >= scene.held);
            if object.parent.is_some_and(|it| scene.removed.contains(&it)) {
                (*record).parent = null_mut();
            }
        }
        for &record in scene.removed.iter().filter_map(|&index| records.get(index)) {
            (api.remove_object)(frame, record);
        }
    }
    Ok(())
}

/// # Safety
/// `record` must belong to `batch`.
unsafe fn update(batch: &LockedBatch, record: *mut sys::ObjectMeta, object: &Object, is_new: bool) {
    let layout = &batch.api().layout;
    // SAFETY: by the caller; the record's parts are disjoint.
    let (head, tail) = unsafe { (&mut *record, &mut *layout.object_tail(record)) };
    let rect = object.rect;
    let bounds = [rect.left, rect.top, rect.width, rect.height];
    if std::mem::replace(&mut head.rect.bounds, bounds) != bounds || is_new {
        set_text_style(&mut tail.text, &head.rect);
    }
    if is_new && !object.carried {
        head.detector_box = bounds;
    }
    let track = object.track.unwrap_or(sys::UNTRACKED);
    if std::mem::replace(&mut head.object_id, track) != track && object.track.is_some() {
        head.tracker_box = bounds;
        head.tracker_confidence = object.confidence;
    }
    head.class_id = object.class_id;
    head.confidence = if object.carried {
        NO_CONFIDENCE
    } else {
        object.confidence
    };
    if short_label(&tail.label) != object.label {
        let label = object.label.as_deref();
        set_label(&mut tail.label, label.unwrap_or_default());
        let text = label.map_or(null_mut(), allocated);
        // SAFETY: DeepStream frees this text with GLib too.
        unsafe { g_free(std::mem::replace(&mut tail.text.display_text, text).cast()) };
    }
    if is_new && let Some(angle) = layout.object_angle(record) {
        // SAFETY: the angle lies within the record.
        unsafe { *angle = object.angle.to_degrees() };
    }
}

/// # Safety
/// `frame` must belong to `batch`.
unsafe fn write_zones(
    batch: &LockedBatch,
    frame: *mut sys::FrameMeta,
    results: &FrameResults,
) -> Result<()> {
    if results.zones.is_empty() {
        return Ok(());
    }
    let api = batch.api();
    // SAFETY: by the caller; the new record is ours until it is added to the frame.
    unsafe {
        let mut user_metas = entries::<sys::UserMeta>((*frame).user_metas);
        if let Some(old) = user_metas.find(|&it| (*it).base.meta_type == api.zones_meta) {
            (api.remove_user_from_frame)(frame, old);
        }
        let user = batch.new_user_meta()?;
        let zones = Zones::new(&results.zones, &results.events);
        payload::entrust(&mut *user, api.zones_meta, zones);
        (api.add_user_to_frame)(frame, user);
    }
    Ok(())
}
