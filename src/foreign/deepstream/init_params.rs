//! `NvDsInferContextInitParams`: the config as custom engine builders expect it.

use std::ffi::{CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bytemuck::Zeroable;

use super::Version;
use crate::values::error::{Result, bail, error};

const MAX_OFFSETS: usize = 4;

type PathText = Text<4096>;
type Texts = *const *const c_char;

/// A C string in a field of `N` bytes.
#[repr(transparent)]
pub struct Text<const N: usize = 1024>([u8; N]);

// SAFETY: zeros are the empty string.
unsafe impl<const N: usize> Zeroable for Text<N> {}

impl<const N: usize> Text<N> {
    pub fn new(value: impl AsRef<[u8]>) -> Result<Self> {
        let value = value.as_ref();
        if value.len() >= N {
            bail!(
                Config,
                "'{}...' is too long for a custom engine builder, which takes {} bytes",
                String::from_utf8_lossy(&value[..40]),
                N - 1
            );
        }
        let mut field = [0; N];
        field[..value.len()].copy_from_slice(value);
        Ok(Self(field))
    }
}

/// `NvDsInferContextInitParams`, up to the first field that releases disagree on.
#[derive(Zeroable)]
#[repr(C, packed(4))]
pub struct Common {
    pub unique_id: u32,
    pub network_mode: u32,
    pub proto_file: PathText,
    pub model_file: PathText,
    pub uff_file: PathText,
    pub onnx_file: PathText,
    pub tlt_file: PathText,
    pub calibration_file: PathText,
    legacy_dims: [u32; 3],
    pub uff_order: u32,
    pub uff_input: Text,
    pub input_order: u32,
    pub tlt_key: Text,
    pub engine_file: PathText,
    pub batch_size: u32,
    pub label_file: PathText,
    pub mean_file: PathText,
    pub scale: f32,
    pub colour: u32,
    offsets: [f32; MAX_OFFSETS],
    num_offsets: u32,
    pub network_type: u32,
    use_dbscan: u32,
    num_classes: u32,
    classes: *const DetectionParams,
    pub classifier_threshold: f32,
    pub segmentation_threshold: f32,
    output_names: Texts,
    num_output_names: u32,
    pub custom_lib: PathText,
    pub bbox_func: Text,
    pub classifier_func: Text,
    pub copy_input_to_host: u32,
    pub gpu_id: u32,
    pub use_dla: u32,
    pub dla_core: u32,
    pub pool_size: u32,
    pub network_config: PathText,
    pub create_func: Text,
    pub implicit_batch: u32,
    pub workspace_mib: u32,
    pub dims: [u32; 3],
    pub cluster_mode: u32,
    pub mask_func: Text,
    io_formats: Texts,
    num_io_formats: u32,
}

/// What follows [`Common`]: at once before 8.0, and after the segmentation parser's name since.
/// Each release reads as much of it as it knows.
#[derive(Zeroable)]
#[repr(C)]
pub struct Tail {
    layer_precisions: Texts,
    num_layer_precisions: u32,
    pub segmentation_order: u32,
    pub input_from_tensor: u32,
    pub disable_host_copy: u32,
    pub auto_inc_mem: u32,
    pub max_gpu_mem_percent: f64,
    pub dump_input: u32,
    pub dump_output: u32,
    pub overwrite_input: u32,
    pub input_tensor_file: PathText,
    pub overwrite_output: u32,
    output_tensor_files: Texts,
    pub strongly_typed: u32,
    dynamic_keys: Texts,
    dynamic_values: Texts,
    num_dynamic: u32,
    pub warmup: u32,
}

#[derive(Zeroable)]
#[repr(C)]
struct Newest {
    common: Common,
    segmentation_func: Text,
    tail: Tail,
}

#[repr(C)]
struct Oldest {
    common: Common,
    tail: Tail,
}

/// `NvDsInferDetectionParams`.
#[derive(Clone, Zeroable)]
#[repr(C)]
pub struct DetectionParams {
    pub pre_threshold: f32,
    pub post_threshold: f32,
    pub eps: f32,
    pub min_boxes: u32,
    pub group_threshold: u32,
    pub min_score: f32,
    pub nms_iou: f32,
    pub topk: i32,
}

/// What [`InitParams`] is made from. The lists stand apart from the structs, whose pointers and
/// counts only [`InitParams::new`] can set.
#[derive(smart_default::SmartDefault)]
pub struct InitValues {
    #[default(Common::zeroed())]
    pub common: Common,
    #[default(Tail::zeroed())]
    pub tail: Tail,
    pub segmentation_func: String,
    pub offsets: Vec<f32>,
    pub classes: Vec<DetectionParams>,
    pub output_names: Vec<String>,
    pub io_formats: Vec<String>,
    pub layer_precisions: Vec<String>,
    pub output_tensor_files: Vec<PathBuf>,
    /// Keys and their values.
    pub dynamic_properties: Vec<(String, String)>,
}

/// An `NvDsInferContextInitParams`, with everything that it points to.
pub struct InitParams {
    params: Box<Newest>,
    _classes: Vec<DetectionParams>,
    _lists: Lists,
}

// SAFETY: its pointers lead only to memory that it owns, and nothing changes after `new`.
unsafe impl Send for InitParams {}
// SAFETY: as above.
unsafe impl Sync for InitParams {}

impl InitParams {
    pub fn new(values: InitValues, version: Version) -> Result<Self> {
        let mut lists = Lists::default();
        let mut common = values.common;
        common.offsets = std::array::from_fn(|k| values.offsets.get(k).copied().unwrap_or(0.0));
        common.num_offsets = values.offsets.len().min(MAX_OFFSETS) as u32;
        common.classes = values.classes.as_ptr();
        common.num_classes = values.classes.len() as u32;
        (common.output_names, common.num_output_names) = lists.add(values.output_names)?;
        (common.io_formats, common.num_io_formats) = lists.add(values.io_formats)?;

        let mut tail = values.tail;
        (tail.layer_precisions, tail.num_layer_precisions) = lists.add(values.layer_precisions)?;
        let files = values.output_tensor_files.iter();
        (tail.output_tensor_files, _) = lists.add(files.map(|file| file.as_os_str().as_bytes()))?;
        let (keys, settings): (Vec<_>, Vec<_>) = values.dynamic_properties.into_iter().unzip();
        (tail.dynamic_keys, _) = lists.add(keys)?;
        (tail.dynamic_values, tail.num_dynamic) = lists.add(settings)?;

        let mut params = bytemuck::zeroed_box::<Newest>();
        params.common = common;
        match version {
            Version::V6 | Version::V7 => {
                // SAFETY: `Oldest` is smaller than `Newest`, and as valid when zeroed.
                let params = unsafe { &mut *(&raw mut *params).cast::<Oldest>() };
                params.tail = tail;
            }
            Version::V8 | Version::V9 => {
                params.segmentation_func = Text::new(&values.segmentation_func)?;
                params.tail = tail;
            }
        }
        Ok(Self {
            params,
            _classes: values.classes,
            _lists: lists,
        })
    }

    pub fn as_ptr(&self) -> *const c_void {
        (&raw const *self.params).cast()
    }
}

/// Owns NULL-terminated arrays of C strings.
#[derive(Default)]
struct Lists(Vec<(Vec<CString>, Vec<*const c_char>)>);

impl Lists {
    /// The array, which is NULL when empty, and its length.
    fn add(&mut self, items: impl IntoIterator<Item: Into<Vec<u8>>>) -> Result<(Texts, u32)> {
        let items: Vec<_> = items
            .into_iter()
            .map(CString::new)
            .collect::<Result<_, _>>()
            .map_err(|_| error!(Config, "a name in the config holds a NUL byte"))?;
        if items.is_empty() {
            return Ok((std::ptr::null(), 0));
        }
        let mut pointers: Vec<_> = items.iter().map(|item| item.as_ptr()).collect();
        pointers.push(std::ptr::null());
        let list = (pointers.as_ptr(), items.len() as u32);
        self.0.push((items, pointers));
        Ok(list)
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;
    use std::mem::offset_of;

    use super::*;

    fn read<T>(params: &InitParams, offset: usize) -> T {
        assert!(offset + size_of::<T>() <= size_of::<Newest>());
        // SAFETY: within the struct, as asserted.
        unsafe { params.as_ptr().byte_add(offset).cast::<T>().read() }
    }

    #[test]
    fn fields_are_where_the_headers_put_them() {
        assert_eq!(size_of::<Common>(), 51356);
        assert_eq!(offset_of!(Common, onnx_file), 12296);
        assert_eq!(offset_of!(Common, batch_size), 30748);
        assert_eq!(offset_of!(Common, scale), 38944);
        assert_eq!(offset_of!(Common, classes), 38984);
        assert_eq!(offset_of!(Common, output_names), 39000);
        assert_eq!(offset_of!(Common, gpu_id), 45160);
        assert_eq!(offset_of!(Common, network_config), 45176);
        assert_eq!(offset_of!(Common, cluster_mode), 50316);
        assert_eq!(offset_of!(Common, io_formats), 51344);
        assert_eq!(offset_of!(Oldest, tail), 51360);
        assert_eq!(offset_of!(Oldest, tail.dump_input), 51400);
        // Where the struct of 7.x ends.
        assert_eq!(offset_of!(Oldest, tail.strongly_typed), 55520);
        assert_eq!(offset_of!(Newest, segmentation_func), 51356);
        assert_eq!(offset_of!(Newest, tail), 52384);
        assert_eq!(offset_of!(Newest, tail.strongly_typed), 56544);
        assert_eq!(size_of::<Newest>(), 56576);
        assert_eq!(size_of::<DetectionParams>(), 32);
    }

    #[test]
    fn each_release_finds_its_lists() {
        let offsets_of_tail = [
            (Version::V6, 51360),
            (Version::V7, 51360),
            (Version::V9, 52384),
        ];
        for (version, tail) in offsets_of_tail {
            let mut values = InitValues::default();
            values.common.onnx_file = Text::new("/models/a.onnx").unwrap();
            values.layer_precisions = vec!["head:fp16:dla".into()];
            values.classes = vec![DetectionParams::zeroed(); 2];
            values.classes[1].topk = -1;
            let params = InitParams::new(values, version).unwrap();
            assert_eq!(&read::<[u8; 15]>(&params, 12296), b"/models/a.onnx\0");
            assert_eq!(read::<u32>(&params, tail + 8), 1);
            // SAFETY: the list has one entry.
            let entry = unsafe { CStr::from_ptr(*read::<Texts>(&params, tail)) };
            assert_eq!(entry, c"head:fp16:dla");
            assert_eq!(read::<u32>(&params, 38980), 2);
            // SAFETY: there are two classes.
            let class = unsafe { &*read::<*const DetectionParams>(&params, 38984).add(1) };
            assert_eq!(class.topk, -1);
        }
    }
}
