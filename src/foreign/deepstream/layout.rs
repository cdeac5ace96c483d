//! What differs between DeepStream releases.

use super::release::Release;
use super::sys;
use crate::values::tensor::DataType;

/// The sizes and constants of one release.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Whether `NvOSD_RectParams` ends in an angle, which moves everything after it.
    has_angle: bool,
    has_int64: bool,
    pub has_aspect_flag: bool,
    /// The size of `NvBufSurfaceParams`.
    pub surface_stride: usize,
    /// `NVDS_PREPROCESS_BATCH_META`.
    pub preprocess_meta: i32,
    /// `NVDS_ROI_META`, where it exists.
    pub roi_meta: Option<i32>,
}

impl Layout {
    pub(super) fn of(release: Release) -> Self {
        let since = |major, minor| release >= Release { major, minor };
        let (preprocess_meta, roi_meta) = match release.major {
            ..=6 => (21, None),
            7 => (27, since(7, 1).then_some(29)),
            _ => (28, Some(30)),
        };
        Self {
            has_angle: since(9, 0),
            has_int64: since(8, 0),
            has_aspect_flag: since(7, 1),
            surface_stride: if since(8, 0) { 416 } else { 384 },
            preprocess_meta,
            roi_meta,
        }
    }

    /// The angle and the padding after it.
    fn angle_bytes(&self) -> usize {
        if self.has_angle { 8 } else { 0 }
    }

    pub fn object_bytes(&self) -> usize {
        size_of::<sys::ObjectMeta>() + self.angle_bytes() + size_of::<sys::ObjectTail>()
    }

    pub fn object_tail(&self, object: *mut sys::ObjectMeta) -> *mut sys::ObjectTail {
        let angle = object.wrapping_add(1);
        angle.wrapping_byte_add(self.angle_bytes()).cast()
    }

    /// `rect_params.rotation_angle`, in degrees.
    pub fn object_angle(&self, object: *mut sys::ObjectMeta) -> Option<*mut f32> {
        self.has_angle.then(|| object.wrapping_add(1).cast())
    }

    pub fn roi_bytes(&self) -> usize {
        size_of::<sys::RoiMeta>() + self.angle_bytes() + size_of::<sys::RoiTail>()
    }

    pub fn roi_tail(&self, roi: *mut sys::RoiMeta) -> *mut sys::RoiTail {
        let angle = roi.wrapping_add(1);
        angle.wrapping_byte_add(self.angle_bytes()).cast()
    }

    /// An `NvDsDataType`. Unsigned 32 and 64 bit values count as signed, as they do for nvinfer.
    pub fn data_type(&self, value: u32) -> Option<DataType> {
        match (value, self.has_int64) {
            (0, _) => Some(DataType::F32),
            (1, _) => Some(DataType::U8),
            (2, _) => Some(DataType::I8),
            (3 | 4, _) => Some(DataType::I32),
            (5 | 6, true) => Some(DataType::I64),
            (5, false) | (7, true) => Some(DataType::F16),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;
    use crate::foreign::deepstream::LayerInfo;
    use crate::foreign::deepstream::sys::*;

    /// Asserts a struct's size, if it is declared whole, and its fields' offsets.
    macro_rules! measured {
        ($type:ty $(= $size:literal)?: $($field:ident @ $offset:literal),+) => {
            $(assert_eq!(size_of::<$type>(), $size, stringify!($type));)?
            $(assert_eq!(offset_of!($type, $field), $offset, stringify!($type.$field));)+
        };
    }

    fn layout(major: u32, minor: u32) -> Layout {
        Layout::of(Release { major, minor })
    }

    #[test]
    fn stable_structs_match_the_headers() {
        measured!(GstMeta: meta_data @ 16, meta_type @ 32);
        measured!(BaseMeta = 40: meta_type @ 8, copy_func @ 24, release_func @ 32);
        measured!(MetaPool: element_size @ 8);
        measured!(BatchMeta = 192: frame_pool @ 48, object_pool @ 56);
        measured!(BatchMeta: frames @ 96, user_metas @ 104);
        measured!(FrameMeta: pad_index @ 40, batch_id @ 44, frame_num @ 48, source_id @ 72);
        measured!(FrameMeta: infer_done @ 100, objects @ 104);
        measured!(RectParams = 104: border_width @ 16, border_colour @ 24);
        measured!(RectParams: has_bg_colour @ 56, bg_colour @ 64);
        measured!(MaskParams = 24: bytes @ 8, threshold @ 12, width @ 16, height @ 20);
        measured!(TextParams = 104: x @ 8, y @ 12, font_name @ 16);
        measured!(TextParams: font_size @ 24, font_colour @ 32);
        measured!(TextParams: has_bg_colour @ 64, bg_colour @ 72);
        measured!(ObjectMeta: parent @ 40, component @ 48, class_id @ 52, object_id @ 56);
        measured!(ObjectMeta: detector_box @ 64, confidence @ 96, rect @ 104);
        measured!(ClassifierMeta = 64: num_labels @ 40, component @ 44);
        measured!(ClassifierMeta: labels @ 48, classifier_type @ 56);
        measured!(LabelInfo = 200: label @ 44, long_label @ 176, class_id @ 184);
        measured!(LabelInfo: label_id @ 188, probability @ 192);
        measured!(UserMeta = 48: data @ 40);
        measured!(LayerInfo = 72: num_dims @ 4, dims @ 8, elements @ 40, binding @ 44);
        measured!(LayerInfo: name @ 48, buffer @ 56, is_input @ 64);
        measured!(TensorMeta = 72: layers @ 8, host @ 16, device @ 24);
        measured!(TensorMeta: gpu_id @ 32, private @ 40, network @ 48);
        measured!(TensorMeta: maintain_aspect_ratio @ 60, symmetric_padding @ 64);
        measured!(SegmentationMeta = 48: class_map @ 16, probabilities @ 24);
        measured!(SegmentationMeta: private @ 32, unique_id @ 40);
        measured!(PreprocessTensor = 104: shape @ 16, data_type @ 40, name @ 48);
        measured!(PreprocessTensor: gpu_id @ 80, meta_id @ 96);
        measured!(PreprocessTensor: maintain_aspect_ratio @ 100);
        measured!(PreprocessBatch = 64: tensor @ 24, regions @ 32);
        measured!(Surface: num_filled @ 8, memory_type @ 16, list @ 24);
        measured!(SurfaceParams: colour_format @ 12, layout @ 16, bytes @ 32);
        measured!(SurfaceParams: address @ 40, num_planes @ 48);
        measured!(SurfaceParams: plane_widths @ 52, plane_heights @ 68);
        measured!(SurfaceParams: plane_pitches @ 84, plane_offsets @ 100);
    }

    #[test]
    fn objects_and_regions_move_by_eight_bytes_in_deepstream_9() {
        for (major, minor, shift) in [(6, 3, 0), (7, 0, 0), (7, 1, 0), (8, 0, 0), (9, 1, 8)] {
            let layout = layout(major, minor);
            let tail = layout.object_tail(std::ptr::null_mut()).addr();
            let offsets = [
                offset_of!(ObjectTail, mask),
                offset_of!(ObjectTail, text),
                offset_of!(ObjectTail, label),
                offset_of!(ObjectTail, classifiers),
                offset_of!(ObjectTail, user_metas),
            ];
            assert_eq!(
                offsets.map(|offset| tail + offset - shift),
                [208, 232, 336, 464, 472]
            );
            assert_eq!(layout.object_bytes(), 544 + shift);
            let angle = layout.object_angle(std::ptr::null_mut());
            assert_eq!(angle.map(|at| at.addr()), (major == 9).then_some(208));

            let tail = layout.roi_tail(std::ptr::null_mut()).addr();
            assert_eq!(tail + offset_of!(RoiTail, frame), 176 + shift);
            assert_eq!(tail + offset_of!(RoiTail, object), 232 + shift);
            assert_eq!(layout.roi_bytes(), 240 + shift);
        }
    }

    #[test]
    fn constants_follow_the_release() {
        for (major, minor, stride, preprocess, roi, half) in [
            (6, 3, 384, 21, None, 5),
            (7, 0, 384, 27, None, 5),
            (7, 1, 384, 27, Some(29), 5),
            (8, 0, 416, 28, Some(30), 7),
            (9, 0, 416, 28, Some(30), 7),
        ] {
            let layout = layout(major, minor);
            assert_eq!(layout.surface_stride, stride);
            assert_eq!((layout.preprocess_meta, layout.roi_meta), (preprocess, roi));
            assert_eq!(layout.data_type(half), Some(DataType::F16));
            assert_eq!(layout.data_type(8), None);
        }
    }
}
