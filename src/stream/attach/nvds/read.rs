//! Lists the frames, objects and input tensors of a batch.

use std::collections::BTreeMap;

use super::payload::Keypoints;
use crate::foreign::deepstream::{Api, Layout, LockedBatch, entries, sys};
use crate::stream::attach::{
    FrameEntry, FrameHandle, InputTensor, InputTensors, ObjectEntry, ObjectHandle, RegionEntry,
    RegionHandle, Snapshot, Wanted,
};
use crate::values::error::{Result, bail};
use crate::values::results::Rect;

/// Past this, an angle is stale memory, which nvinfer passes on from a parser that sets none.
const MOST_DEGREES: f32 = 3600.0;

pub fn read(batch: &LockedBatch, wanted: Wanted) -> Result<Snapshot> {
    // SAFETY: the batch is locked, and this is its list of frames.
    let frames: Vec<_> = unsafe {
        entries((*batch.raw()).frames)
            .map(|frame| frame_entry(batch.api(), frame, wanted == Wanted::Objects))
            .collect()
    };
    let tensors = match wanted {
        Wanted::Tensors { unique_id } => input_tensors(batch, &frames, unique_id)?,
        Wanted::Frames | Wanted::Objects => Vec::new(),
    };
    Ok(Snapshot {
        batched: true,
        frames,
        tensors,
    })
}

fn rect(params: &sys::RectParams) -> Rect {
    let [left, top, width, height] = params.bounds;
    Rect {
        left,
        top,
        width,
        height,
    }
}

/// # Safety
/// `frame` must belong to a locked batch.
unsafe fn frame_entry(api: &Api, frame: *mut sys::FrameMeta, with_objects: bool) -> FrameEntry {
    // SAFETY: the lock keeps the frame and its objects in place.
    let meta = unsafe { &*frame };
    let mut objects = Vec::new();
    if with_objects {
        objects.reserve(meta.num_objects.min(1024) as usize);
        // SAFETY: as above.
        objects.extend(unsafe { entries(meta.objects).map(|object| object_entry(api, object)) });
    }
    FrameEntry {
        handle: FrameHandle(frame.expose_provenance()),
        surface: meta.batch_id as usize,
        source: meta.pad_index,
        frame_num: Some(meta.frame_num),
        objects,
    }
}

/// # Safety
/// `object` must belong to a locked batch.
pub unsafe fn object_entry(api: &Api, object: *mut sys::ObjectMeta) -> ObjectEntry {
    // SAFETY: the lock keeps the object in place.
    let (meta, tail) = unsafe { (&*object, &*api.layout.object_tail(object)) };
    // SAFETY: the angle lies within the record.
    let degrees = api
        .layout
        .object_angle(object)
        .map(|at| unsafe { *at })
        .filter(|degrees| degrees.abs() <= MOST_DEGREES)
        .unwrap_or(0.0);
    // SAFETY: the lock keeps the user metas in place, and one of this type holds keypoints.
    let keypoints = unsafe {
        let mut user_metas = entries::<sys::UserMeta>(tail.user_metas);
        let found = user_metas
            .find(|&it| (*it).base.meta_type == api.keypoints_meta && !(*it).data.is_null());
        found.map_or_else(Vec::new, |user| Keypoints::read((*user).data))
    };
    ObjectEntry {
        handle: ObjectHandle(object.expose_provenance()),
        rect: rect(&meta.rect),
        angle: degrees.to_radians(),
        keypoints,
        class_id: meta.class_id,
        component: meta.component,
        track: (meta.object_id != sys::UNTRACKED).then_some(meta.object_id),
    }
}

fn input_tensors(
    batch: &LockedBatch,
    frames: &[FrameEntry],
    unique_id: u32,
) -> Result<Vec<InputTensors>> {
    let layout = &batch.api().layout;
    let mut groups = BTreeMap::<u32, InputTensors>::new();
    // SAFETY: the batch is locked, and a user meta of this type holds nvdspreprocess's structs.
    unsafe {
        let produced = entries::<sys::UserMeta>((*batch.raw()).user_metas)
            .filter(|&user| (*user).base.meta_type == layout.preprocess_meta)
            .filter_map(|user| (*user).data.cast::<sys::PreprocessBatch>().as_ref())
            .filter(|meta| meta.targets.values().any(|id| id == u64::from(unique_id)));
        for meta in produced {
            let Some(tensor) = meta.tensor.as_ref() else {
                continue;
            };
            let group = groups.entry(tensor.meta_id).or_insert(InputTensors {
                tensors: Vec::new(),
                regions: Vec::new(),
                maintain_aspect_ratio: layout.has_aspect_flag
                    && tensor.maintain_aspect_ratio.assume_init() != 0,
            });
            if group.tensors.is_empty() {
                group.regions = (meta.regions.addresses(layout.roi_bytes()))
                    .map(|roi| region_entry(roi, layout, frames))
                    .collect::<Result<_>>()?;
            }
            group.tensors.push(input_tensor(tensor, layout));
        }
    }
    Ok(groups.into_values().collect())
}

/// # Safety
/// The tensor's name and shape must be live C++ objects.
unsafe fn input_tensor(tensor: &sys::PreprocessTensor, layout: &Layout) -> InputTensor {
    // SAFETY: a string's data is never null, and has its length.
    let name = unsafe { std::slice::from_raw_parts(tensor.name.data, tensor.name.len) };
    InputTensor {
        name: String::from_utf8_lossy(name).into_owned(),
        address: tensor.address,
        bytes: tensor.bytes,
        // SAFETY: the vector is live.
        shape: unsafe { tensor.shape.values() }.collect(),
        data_type: layout.data_type(tensor.data_type),
        gpu_id: tensor.gpu_id,
    }
}

/// # Safety
/// `roi` must be a live `NvDsRoiMeta` of this layout.
unsafe fn region_entry(
    roi: *mut sys::RoiMeta,
    layout: &Layout,
    frames: &[FrameEntry],
) -> Result<RegionEntry> {
    // SAFETY: both parts lie within the record.
    let (head, tail) = unsafe { (&*roi, &*layout.roi_tail(roi)) };
    let handle = FrameHandle(tail.frame.addr());
    let Some(frame) = frames.iter().position(|frame| frame.handle == handle) else {
        bail!(
            Input,
            "a region of nvdspreprocess belongs to no frame of this batch. Put no element that \
             copies buffers between nvdspreprocess and rsinfer"
        );
    };
    Ok(RegionEntry {
        handle: RegionHandle(roi.expose_provenance()),
        frame,
        rect: rect(&head.rect),
        ratio: tail.ratio,
        offset: tail.offset,
    })
}
