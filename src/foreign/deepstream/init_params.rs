//! The config as custom engine builders expect it.

use std::ffi::{CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bytemuck::Zeroable;

use super::Version;
use crate::description::config::{
    ClassAttrs, ClusterMode, ColourFormat, Config, IoFormat, LayerPrecision, NetworkType,
    Precision, TensorOrder,
};
use crate::values::error::{Result, bail, error};

type PathText = [u8; 4096];
type Text = [u8; 1024];
type Texts = *const *const c_char;

/// `NvDsInferContextInitParams`, up to the first field that releases disagree on.
#[derive(Zeroable)]
#[repr(C, packed(4))]
struct Common {
    unique_id: u32,
    network_mode: u32,
    proto_file: PathText,
    model_file: PathText,
    uff_file: PathText,
    onnx_file: PathText,
    tlt_file: PathText,
    calibration_file: PathText,
    legacy_dims: [u32; 3],
    uff_order: u32,
    uff_input: Text,
    input_order: u32,
    tlt_key: Text,
    engine_file: PathText,
    batch_size: u32,
    label_file: PathText,
    mean_file: PathText,
    scale: f32,
    colour: u32,
    offsets: [f32; 4],
    num_offsets: u32,
    network_type: u32,
    use_dbscan: u32,
    num_classes: u32,
    classes: *const DetectionParams,
    classifier_threshold: f32,
    segmentation_threshold: f32,
    output_names: Texts,
    num_output_names: u32,
    custom_lib: PathText,
    bbox_func: Text,
    classifier_func: Text,
    copy_input_to_host: u32,
    gpu_id: u32,
    use_dla: u32,
    dla_core: u32,
    pool_size: u32,
    network_config: PathText,
    create_func: Text,
    implicit_batch: u32,
    workspace_mib: u32,
    dims: [u32; 3],
    cluster_mode: u32,
    mask_func: Text,
    io_formats: Texts,
    num_io_formats: u32,
}

/// What follows [`Common`]: at once before 8.0, and after the segmentation parser's name since.
/// Each release reads as much of it as it knows.
#[derive(Zeroable)]
#[repr(C)]
struct Tail {
    layer_precisions: Texts,
    num_layer_precisions: u32,
    segmentation_order: u32,
    input_from_tensor: u32,
    disable_host_copy: u32,
    auto_inc_mem: u32,
    max_gpu_mem_percent: f64,
    dump_input: u32,
    dump_output: u32,
    overwrite_input: u32,
    input_tensor_file: PathText,
    overwrite_output: u32,
    output_tensor_files: Texts,
    strongly_typed: u32,
    dynamic_keys: Texts,
    dynamic_values: Texts,
    num_dynamic: u32,
    warmup: u32,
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
#[repr(C)]
struct DetectionParams {
    pre_threshold: f32,
    post_threshold: f32,
    eps: f32,
    min_boxes: u32,
    group_threshold: u32,
    min_score: f32,
    nms_iou: f32,
    topk: i32,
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
    pub fn new(config: &Config, version: Version) -> Result<Self> {
        let class_ids = 0..config.decode.num_classes;
        let classes: Vec<_> = class_ids
            .map(|id| config.decode.classes.get(id).into())
            .collect();
        let mut lists = Lists::default();
        let mut params = bytemuck::zeroed_box::<Newest>();
        params.common.fill(config, &mut lists)?;
        params.common.classes = classes.as_ptr();
        match version {
            Version::V6 | Version::V7 => {
                // SAFETY: `Oldest` is smaller than `Newest`, and as valid when zeroed.
                let params = unsafe { &mut *(&raw mut *params).cast::<Oldest>() };
                params.tail.fill(config, &mut lists)?;
            }
            Version::V8 | Version::V9 => {
                let name = &config.decode.segmentation_func;
                params.segmentation_func = text(name.as_deref().unwrap_or_default())?;
                params.tail.fill(config, &mut lists)?;
            }
        }
        Ok(Self {
            params,
            _classes: classes,
            _lists: lists,
        })
    }

    pub fn as_ptr(&self) -> *const c_void {
        (&raw const *self.params).cast()
    }
}

impl Common {
    fn fill(&mut self, config: &Config, lists: &mut Lists) -> Result<()> {
        let (input, engine, decode) = (&config.input, &config.engine, &config.decode);
        let name = |name: &Option<String>| text(name.as_deref().unwrap_or_default());
        self.unique_id = config.element.unique_id;
        self.network_mode = match engine.precision {
            Precision::Fp32 => 0,
            Precision::Int8 => 1,
            Precision::Fp16 => 2,
            Precision::Best => 3,
        };
        self.proto_file = path(&engine.legacy.proto_file)?;
        self.model_file = path(&engine.legacy.model_file)?;
        self.uff_file = path(&engine.legacy.uff_file)?;
        self.onnx_file = path(&engine.onnx_file)?;
        self.tlt_file = path(&engine.legacy.tlt_encoded_model)?;
        self.calibration_file = path(&engine.int8_calib_file)?;
        self.uff_order = engine.legacy.uff_input_order;
        self.uff_input = text(&engine.legacy.uff_input_blob_name)?;
        self.input_order = (input.order == Some(TensorOrder::Nhwc)).into();
        self.tlt_key = text(&engine.legacy.tlt_model_key)?;
        self.engine_file = path(&engine.engine_file)?;
        self.batch_size = engine.batch_size;
        self.label_file = path(&decode.label_file)?;
        self.mean_file = path(&input.mean_file)?;
        self.scale = input.scale;
        self.colour = match input.colour {
            ColourFormat::Rgb => 0,
            ColourFormat::Bgr => 1,
            ColourFormat::Grey => 2,
        };
        self.offsets = std::array::from_fn(|k| input.offsets.get(k).copied().unwrap_or(0.0));
        self.num_offsets = input.offsets.len().min(4) as u32;
        self.network_type = match decode.network_type {
            NetworkType::Detector => 0,
            NetworkType::Classifier => 1,
            NetworkType::Segmentation => 2,
            NetworkType::InstanceSegmentation => 3,
            NetworkType::Other => 100,
        };
        self.num_classes = decode.num_classes;
        self.classifier_threshold = decode.classifier_threshold;
        self.segmentation_threshold = decode.segmentation_threshold;
        (self.output_names, self.num_output_names) =
            lists.add(engine.output_blob_names.iter().cloned())?;
        self.custom_lib = path(&engine.custom_lib)?;
        self.bbox_func = name(&decode.bbox_func)?;
        self.classifier_func = name(&decode.classifier_func)?;
        self.copy_input_to_host = config.output.raw_file_write.into();
        self.gpu_id = engine.gpu_id;
        self.use_dla = engine.enable_dla.into();
        self.dla_core = engine.dla_core;
        self.pool_size = config.output.pool_size;
        self.network_config = text(&engine.legacy.custom_network_config)?;
        self.create_func = name(&engine.create_func)?;
        self.implicit_batch = engine.force_implicit_batch.into();
        self.workspace_mib = engine.workspace_mib;
        self.dims = input.infer_dims.unwrap_or_default();
        self.cluster_mode = match decode.cluster_mode.unwrap_or_default() {
            ClusterMode::GroupRectangles => 0,
            ClusterMode::Dbscan => 1,
            ClusterMode::Nms => 2,
            ClusterMode::Hybrid => 3,
            ClusterMode::None => 4,
        };
        self.mask_func = name(&decode.mask_func)?;
        (self.io_formats, self.num_io_formats) =
            lists.add(engine.output_io_formats.iter().map(io_format))?;
        Ok(())
    }
}

impl Tail {
    fn fill(&mut self, config: &Config, lists: &mut Lists) -> Result<()> {
        let (engine, output) = (&config.engine, &config.output);
        (self.layer_precisions, self.num_layer_precisions) =
            lists.add(engine.layer_precisions.iter().map(layer_precision))?;
        self.segmentation_order = (config.decode.segmentation_order == TensorOrder::Nhwc).into();
        self.input_from_tensor = config.element.input_tensor_from_meta.into();
        self.disable_host_copy = output.disable_host_copy.into();
        self.auto_inc_mem = output.auto_inc_mem.into();
        self.max_gpu_mem_percent = output.max_gpu_mem_percent;
        self.dump_input = output.dump_input.into();
        self.dump_output = output.dump_output.into();
        self.overwrite_input = output.overwrite_input.into();
        self.input_tensor_file = path(&output.input_tensor_file)?;
        self.overwrite_output = output.overwrite_output.into();
        let files = output.output_tensor_files.iter();
        (self.output_tensor_files, _) = lists.add(files.map(|file| file.as_os_str().as_bytes()))?;
        self.strongly_typed = engine.strongly_typed.into();
        let settings = config.element.dynamic_properties.split(';');
        let settings = settings.filter_map(|setting| setting.split_once('='));
        (self.dynamic_keys, _) = lists.add(settings.clone().map(|(key, _)| key.trim()))?;
        (self.dynamic_values, self.num_dynamic) =
            lists.add(settings.map(|(_, value)| value.trim()))?;
        self.warmup = engine.warmup.into();
        Ok(())
    }
}

impl From<&ClassAttrs> for DetectionParams {
    fn from(class: &ClassAttrs) -> Self {
        Self {
            pre_threshold: class.pre_threshold,
            post_threshold: class.post_threshold,
            eps: class.eps,
            min_boxes: class.min_boxes,
            group_threshold: class.group_threshold,
            min_score: class.dbscan_min_score,
            nms_iou: class.max_iou(),
            topk: class
                .topk
                .and_then(|topk| topk.try_into().ok())
                .unwrap_or(-1),
        }
    }
}

/// Owns NULL-terminated arrays of C strings.
#[derive(Default)]
struct Lists(Vec<(Vec<CString>, Vec<*const c_char>)>);

impl Lists {
    /// The array, which is NULL when empty, and its length.
    fn add(&mut self, items: impl Iterator<Item: Into<Vec<u8>>>) -> Result<(Texts, u32)> {
        let items: Vec<_> = items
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

fn text<const N: usize>(value: impl AsRef<[u8]>) -> Result<[u8; N]> {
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
    Ok(field)
}

fn path(path: &Option<PathBuf>) -> Result<PathText> {
    text(
        path.as_ref()
            .map_or(&[][..], |path| path.as_os_str().as_bytes()),
    )
}

fn io_format(entry: &IoFormat) -> String {
    const FORMATS: [&str; 6] = ["chw", "chw2", "hwc8", "chw4", "chw16", "chw32"];
    let format = FORMATS.get(entry.format as usize).unwrap_or(&FORMATS[0]);
    format!("{}:{}:{format}", entry.tensor, entry.data_type.name())
}

fn layer_precision(entry: &LayerPrecision) -> String {
    let device = if entry.on_dla { "dla" } else { "gpu" };
    format!("{}:{}:{device}", entry.layer, entry.data_type.name())
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;
    use std::mem::offset_of;

    use super::*;
    use crate::values::tensor::DataType;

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
        let mut config = Config::default();
        config.engine.onnx_file = Some("/models/a.onnx".into());
        config.engine.layer_precisions = vec![LayerPrecision {
            layer: "head".into(),
            data_type: DataType::F16,
            on_dla: true,
        }];
        config.decode.num_classes = 2;
        for (version, tail) in [
            (Version::V6, 51360),
            (Version::V7, 51360),
            (Version::V9, 52384),
        ] {
            let params = InitParams::new(&config, version).unwrap();
            assert_eq!(&read::<[u8; 15]>(&params, 12296), b"/models/a.onnx\0");
            assert_eq!(read::<u32>(&params, tail + 8), 1);
            // SAFETY: the list has one entry, and the classes two.
            let (entry, class) = unsafe {
                let classes = read::<*const DetectionParams>(&params, 38984);
                (
                    CStr::from_ptr(*read::<Texts>(&params, tail)),
                    &*classes.add(1),
                )
            };
            assert_eq!(entry, c"head:fp16:dla");
            assert_eq!((class.pre_threshold, class.topk), (0.2, -1));
        }
    }

    #[test]
    fn an_overlong_name_is_refused() {
        let mut config = Config::default();
        config.engine.create_func = Some("f".repeat(1024));
        let refusal = InitParams::new(&config, Version::V9).err().unwrap();
        assert!(refusal.message.contains("too long"));
    }
}
