//! DeepStream's C structs. One that differs between releases is declared as its stable parts,
//! which [`Layout`](super::Layout) puts together.

use std::ffi::{c_char, c_void};

use glib::ffi::{GList, GRecMutex, gboolean};

use super::LayerInfo;
use crate::values::tensor::NetworkSize;

pub const UNTRACKED: u64 = u64::MAX;
pub const LABEL_BYTES: usize = 128;
pub const CLASSIFIER_META: i32 = 5;
pub const LABEL_INFO_META: i32 = 6;
pub const TENSOR_OUTPUT_META: i32 = 12;
pub const SEGMENTATION_META: i32 = 13;
pub const BATCH_GST_META: i32 = 4097;

pub type CopyFunc = unsafe extern "C" fn(*mut c_void, *mut c_void) -> *mut c_void;
pub type ReleaseFunc = unsafe extern "C" fn(*mut c_void, *mut c_void);

/// The start of `NvDsMeta`.
#[repr(C)]
pub struct GstMeta {
    pub meta: gst::ffi::GstMeta,
    pub meta_data: *mut c_void,
    pub user_data: *mut c_void,
    pub meta_type: i32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct BaseMeta {
    pub batch_meta: *mut BatchMeta,
    pub meta_type: i32,
    pub context: *mut c_void,
    pub copy_func: Option<CopyFunc>,
    pub release_func: Option<ReleaseFunc>,
}

/// The start of `NvDsMetaPool`.
#[repr(C)]
pub struct MetaPool {
    pub meta_type: i32,
    pub max_elements: u32,
    pub element_size: u32,
}

#[repr(C)]
pub struct BatchMeta {
    pub base: BaseMeta,
    pub max_frames: u32,
    pub num_frames: u32,
    pub frame_pool: *mut MetaPool,
    pub object_pool: *mut MetaPool,
    pub other_pools: [*mut MetaPool; 4],
    pub frames: *mut GList,
    pub user_metas: *mut GList,
    pub mutex: GRecMutex,
    pub spare: [i64; 8],
}

/// The start of `NvDsFrameMeta`.
#[repr(C)]
pub struct FrameMeta {
    pub base: BaseMeta,
    pub pad_index: u32,
    pub batch_id: u32,
    pub frame_num: i32,
    pub timestamps: [u64; 2],
    pub source_id: u32,
    pub num_surfaces: i32,
    pub source_size: [u32; 2],
    pub surface_details: [u32; 2],
    pub num_objects: u32,
    pub infer_done: gboolean,
    pub objects: *mut GList,
    pub displays: *mut GList,
    pub user_metas: *mut GList,
    pub spare: [i64; 4],
    /// The muxer's width and height. Not every muxer sets them.
    pub pipeline_size: [u32; 2],
}

/// Red, green, blue and alpha.
pub type Colour = [f64; 4];

/// `NvOSD_RectParams`, up to the angle of DeepStream 9.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RectParams {
    /// Left, top, width and height.
    pub bounds: [f32; 4],
    pub border_width: u32,
    pub border_colour: Colour,
    pub has_bg_colour: u32,
    pub reserved: u32,
    pub bg_colour: Colour,
    pub colour_info: [i32; 2],
}

#[repr(C)]
pub struct MaskParams {
    pub data: *mut f32,
    pub bytes: u32,
    pub threshold: f32,
    pub width: u32,
    pub height: u32,
}

#[repr(C)]
pub struct TextParams {
    pub display_text: *mut c_char,
    pub x: u32,
    pub y: u32,
    pub font_name: *const c_char,
    pub font_size: u32,
    pub font_colour: Colour,
    pub has_bg_colour: i32,
    pub bg_colour: Colour,
}

/// `NvDsObjectMeta`, up to the end of its rectangle.
#[repr(C)]
pub struct ObjectMeta {
    pub base: BaseMeta,
    pub parent: *mut ObjectMeta,
    pub component: i32,
    pub class_id: i32,
    pub object_id: u64,
    pub detector_box: [f32; 4],
    pub tracker_box: [f32; 4],
    pub confidence: f32,
    pub tracker_confidence: f32,
    pub rect: RectParams,
}

/// `NvDsObjectMeta` after its rectangle.
#[repr(C)]
pub struct ObjectTail {
    pub mask: MaskParams,
    pub text: TextParams,
    pub label: [u8; LABEL_BYTES],
    pub classifiers: *mut GList,
    pub user_metas: *mut GList,
    pub spare: [i64; 8],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ClassifierMeta {
    pub base: BaseMeta,
    pub num_labels: u32,
    pub component: i32,
    pub labels: *mut GList,
    pub classifier_type: *const c_char,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct LabelInfo {
    pub base: BaseMeta,
    pub num_classes: u32,
    pub label: [u8; LABEL_BYTES],
    pub long_label: *mut c_char,
    pub class_id: u32,
    pub label_id: u32,
    pub probability: f32,
}

#[repr(C)]
pub struct UserMeta {
    pub base: BaseMeta,
    pub data: *mut c_void,
}

/// `NvDsRoiMeta`, up to the end of its rectangle.
#[repr(C)]
pub struct RoiMeta {
    pub rect: RectParams,
}

/// `NvDsRoiMeta` after its rectangle.
#[repr(C)]
pub struct RoiTail {
    pub polygon: [u32; 16],
    pub converted_buffer: *mut c_void,
    pub frame: *mut FrameMeta,
    pub ratio: [f64; 2],
    pub offset: [f64; 2],
    pub classifiers: *mut GList,
    pub user_metas: *mut GList,
    pub object: *mut ObjectMeta,
}

/// `NvDsInferTensorMeta`. Older releases end before `symmetric_padding`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TensorMeta {
    pub unique_id: u32,
    pub num_layers: u32,
    pub layers: *mut LayerInfo,
    pub host: *mut *mut c_void,
    pub device: *mut *mut c_void,
    pub gpu_id: i32,
    pub private: *mut c_void,
    pub network: NetworkSize,
    pub maintain_aspect_ratio: gboolean,
    pub symmetric_padding: gboolean,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct SegmentationMeta {
    pub classes: u32,
    pub width: u32,
    pub height: u32,
    pub class_map: *const i32,
    pub probabilities: *const f32,
    pub private: *mut c_void,
    pub unique_id: i32,
}

/// libstdc++'s `std::vector`, for reading.
#[repr(C)]
pub struct Vector<T> {
    begin: *mut T,
    end: *mut T,
    capacity: *mut T,
}

impl<T> Vector<T> {
    /// The address of each element, where elements are `stride` bytes long.
    pub fn addresses(&self, stride: usize) -> impl Iterator<Item = *mut T> {
        let bytes = self.end.addr().saturating_sub(self.begin.addr());
        (0..bytes / stride).map(move |index| self.begin.wrapping_byte_add(index * stride))
    }

    /// # Safety
    /// `self` must be a live vector of `T`.
    pub unsafe fn values(&self) -> impl Iterator<Item = T>
    where
        T: Copy,
    {
        // SAFETY: the addresses lie within the vector.
        self.addresses(size_of::<T>()).map(|at| unsafe { *at })
    }
}

/// libstdc++'s `std::string`, for reading.
#[repr(C)]
pub struct CxxString {
    pub data: *const u8,
    pub len: usize,
    pub inline: [u8; 16],
}

/// `NvDsPreProcessTensorMeta`. In older releases `maintain_aspect_ratio` is padding.
#[repr(C)]
pub struct PreprocessTensor {
    pub address: u64,
    pub bytes: u64,
    pub shape: Vector<i32>,
    pub data_type: u32,
    pub name: CxxString,
    pub gpu_id: u32,
    pub private: *mut c_void,
    pub meta_id: u32,
    pub maintain_aspect_ratio: std::mem::MaybeUninit<gboolean>,
}

/// `GstNvDsPreProcessBatchMeta`.
#[repr(C)]
pub struct PreprocessBatch {
    pub targets: Vector<u64>,
    pub tensor: *const PreprocessTensor,
    pub regions: Vector<RoiMeta>,
    pub private: *mut c_void,
}

/// The start of `NvBufSurface`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Surface {
    pub gpu_id: u32,
    pub batch_size: u32,
    pub num_filled: u32,
    pub is_contiguous: u8,
    pub memory_type: u32,
    pub list: *const SurfaceParams,
}

/// The start of `NvBufSurfaceParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SurfaceParams {
    pub width: u32,
    pub height: u32,
    pub pitch: u32,
    pub colour_format: u32,
    pub layout: u32,
    pub descriptor: u64,
    pub bytes: u32,
    pub address: u64,
    pub num_planes: u32,
    pub plane_widths: [u32; 4],
    pub plane_heights: [u32; 4],
    pub plane_pitches: [u32; 4],
    pub plane_offsets: [u32; 4],
}
