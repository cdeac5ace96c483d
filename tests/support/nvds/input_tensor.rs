//! Input tensors as nvdspreprocess attaches them.

use std::any::Any;

use super::{META, ObjectRef, Record, batch_meta, call, frames, symbol};

pub const PREPROCESS_BATCH_META: i32 = 28;
pub const ROI_BYTES: usize = 248;

/// The part of a frame that one row of a tensor shows.
#[derive(Clone, Copy)]
pub struct Region {
    /// The frame's position in the batch.
    pub frame: usize,
    pub rect: [f32; 4],
    pub ratio: [f64; 2],
    pub offset: [f64; 2],
    pub object: Option<ObjectRef>,
}

impl Region {
    /// Unscaled, and of no object.
    pub fn at(frame: usize, rect: [f32; 4]) -> Self {
        Self {
            frame,
            rect,
            ratio: [1.0; 2],
            offset: [0.0; 2],
            object: None,
        }
    }
}

pub struct InputTensor {
    /// The `unique-id` of each element that it is for.
    pub targets: Vec<u64>,
    pub name: String,
    pub shape: Vec<i32>,
    /// `NvDsDataType`: 0 fp32, 1 uint8, 2 int8, 4 int32, 5 int64, 7 fp16.
    pub data_type: u32,
    pub address: u64,
    pub bytes: u64,
    pub gpu_id: u32,
    pub meta_id: u32,
    pub maintain_aspect_ratio: bool,
    pub regions: Vec<Region>,
    /// Keeps `address` valid; dropped with the batch.
    pub owner: Box<dyn Any + Send>,
}

impl InputTensor {
    /// fp32 values in host memory. For the GPU, replace `address` and `owner`.
    pub fn on_host(
        target: u64,
        name: &str,
        shape: &[i32],
        values: Vec<f32>,
        regions: Vec<Region>,
    ) -> Self {
        Self {
            targets: vec![target],
            name: name.into(),
            shape: shape.into(),
            data_type: 0,
            address: values.as_ptr().expose_provenance() as u64,
            bytes: size_of_val(values.as_slice()) as u64,
            gpu_id: 0,
            meta_id: 0,
            maintain_aspect_ratio: false,
            regions,
            owner: Box::new(values),
        }
    }
}

/// Starts with `GstNvDsPreProcessBatchMeta`.
#[repr(C)]
struct Payload {
    batch: [u64; 8],
    tensor: [u64; 13],
    regions: Vec<[u64; ROI_BYTES / 8]>,
    source: InputTensor,
}

/// A `std::vector` that borrows `values`.
fn vector<T>(values: &mut [T]) -> [*mut T; 3] {
    let range = values.as_mut_ptr_range();
    [range.start, range.end, range.end]
}

/// As nvdspreprocess's meta, it is not copied with the buffer.
pub fn add_input_tensor(buffer: &gst::BufferRef, mut source: InputTensor) {
    let (batch, frames) = (batch_meta(buffer), frames(buffer));
    let name_len = source.name.len();
    source.name.push('\0');
    let payload = Box::leak(Box::new(Payload {
        batch: [0; 8],
        tensor: [0; 13],
        regions: vec![[0; ROI_BYTES / 8]; source.regions.len()],
        source,
    }));
    let source = &mut payload.source;
    // SAFETY: the offsets are those of nvdspreprocess_meta.h and nvds_roi_meta.h with libstdc++.
    unsafe {
        for (record, region) in payload.regions.iter_mut().zip(&source.regions) {
            let roi = Record(record.as_mut_ptr().cast());
            roi.set(0, region.rect);
            roi.set(184, frames[region.frame]);
            roi.set(192, [region.ratio, region.offset]);
            roi.set(240, region.object.map_or(Record::NULL, |object| object.0));
        }
        let tensor = Record(payload.tensor.as_mut_ptr().cast());
        tensor.set(0, [source.address, source.bytes]);
        tensor.set(16, vector(&mut source.shape));
        tensor.set(40, source.data_type);
        tensor.set(48, source.name.as_ptr());
        tensor.set(56, [name_len; 2]);
        tensor.set(80, source.gpu_id);
        tensor.set(96, [source.meta_id, source.maintain_aspect_ratio.into()]);
        let meta = Record(payload.batch.as_mut_ptr().cast());
        meta.set(0, vector(&mut source.targets));
        meta.set(24, tensor);
        meta.set(32, vector(&mut payload.regions));

        let user = call!(META, nvds_acquire_user_meta_from_pool(batch => Record) -> Record);
        user.set(8, PREPROCESS_BATCH_META);
        user.set(24, copy as extern "C" fn(_, _) -> _);
        user.set(32, release as unsafe extern "C" fn(_, _));
        user.set(40, std::ptr::from_mut(payload));
        call!(META, nvds_add_user_meta_to_batch(batch => Record, user => Record));
    }
}

extern "C" fn copy(_: Record, _: Record) -> Record {
    Record::NULL
}

unsafe extern "C" fn release(user: Record, _: Record) {
    // SAFETY: the user meta holds a leaked payload or null. The lists' records are the pools'.
    unsafe {
        let payload = user.get::<*mut Payload>(40);
        user.set(40, Record::NULL);
        if !payload.is_null() {
            for roi in &mut Box::from_raw(payload).regions {
                let roi = Record(roi.as_mut_ptr().cast());
                glib::ffi::g_list_free(roi.get(224));
                glib::ffi::g_list_free(roi.get(232));
            }
        }
    }
}
