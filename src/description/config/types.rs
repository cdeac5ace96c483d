//! The settings of one element, whichever file format or property they came from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::decoding::DecodeConfig;
use super::paths;
pub use crate::values::image::Hardware;
pub use crate::values::signature::TensorOrder;
use crate::values::tensor::DataType;

/// Everything that a config file can say. `Default` is a file without keys.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub element: ElementConfig,
    pub select: SelectConfig,
    pub input: InputConfig,
    pub engine: EngineConfig,
    pub decode: DecodeConfig,
    pub output: OutputConfig,
}

#[derive(Clone, Debug, PartialEq, smart_default::SmartDefault, Serialize, Deserialize)]
pub struct ElementConfig {
    #[default = 15]
    pub unique_id: u32,
    pub input_tensor_from_meta: bool,
    #[default = true]
    pub clip_object_outside_roi: bool,
    pub stabilize_buffer_count: u32,
    pub dynamic_properties: String,
    /// Elements with the same id share one engine.
    pub model_instance_id: Option<String>,
    #[default(Duration::from_millis(5))]
    pub batch_timeout: Duration,
    /// Whether buffers that the model has no time for pass uninferred.
    pub is_live: bool,
    /// What copies the surfaces that CUDA cannot read.
    pub copy_hardware: Hardware,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProcessMode {
    #[default]
    Primary,
    Secondary,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SelectConfig {
    pub mode: ProcessMode,
    pub interval: u32,
    /// `None` is every component.
    pub operate_on_gie_id: Option<i32>,
    /// Empty is every class.
    pub operate_on_class_ids: BTreeSet<u32>,
    /// Width and height.
    pub min_size: [u32; 2],
    /// Width and height; 0 is unlimited.
    pub max_size: [u32; 2],
    /// `None` is nvinfer's default, INT_MAX.
    pub reinfer_interval: Option<u32>,
    pub classifier_async: bool,
    pub tiling: Tiling,
}

/// The parts of a frame that a primary infers on. `Default` is the whole frame, once.
#[derive(Clone, Debug, PartialEq, smart_default::SmartDefault)]
pub struct Tiling {
    /// Left, top, width and height. Empty is the whole frame.
    pub regions: Vec<[u32; 4]>,
    /// Width and height.
    pub tile_size: Option<[u32; 2]>,
    /// The share of a tile's side that its neighbour sees too.
    #[default = 0.2]
    pub overlap: f32,
    /// Whether what is cut into tiles is also inferred whole.
    #[default = true]
    pub adds_whole: bool,
}

impl Tiling {
    pub fn is_on(&self) -> bool {
        self.tile_size.is_some() || !self.regions.is_empty()
    }
}

/// How an object becomes a secondary's picture. `Default` is nvinfer's way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CropConfig {
    /// `None` follows the angle where a `decoder` is in use.
    pub follows_angle: Option<bool>,
    /// Added on every side, as a share of the width or the height.
    pub margin: f32,
    pub template: Option<Template>,
}

/// Where an object's keypoints should lie in the network's input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Template {
    ArcFace,
    /// In the network's pixels.
    Points(Vec<[f32; 2]>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColourFormat {
    #[default]
    Rgb,
    Bgr,
    Grey,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Filter {
    #[default]
    Nearest,
    Bilinear,
    Cubic,
    Super,
    Lanczos,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sampling {
    /// As NvBufSurfTransform samples, with crops rounded to even pixels.
    #[default]
    Nvinfer,
    /// Bilinear, as OpenCV and PyTorch sample. It overrides the filter.
    HalfPixel,
}

/// What fills an input other than the picture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExtraInput {
    /// One value for all elements, or a value for each of an item's elements.
    Constant(Vec<f64>),
    /// The width and height of the frame or object.
    FrameSize,
    /// The network's width and height.
    NetworkSize,
}

#[derive(Clone, Debug, PartialEq, smart_default::SmartDefault, Serialize, Deserialize)]
pub struct InputConfig {
    /// Channels, height, width.
    pub infer_dims: Option<[u32; 3]>,
    /// `None` lets the input's shape decide.
    pub order: Option<TensorOrder>,
    pub colour: ColourFormat,
    #[default = 1.0]
    pub scale: f32,
    pub offsets: Vec<f32>,
    #[serde(with = "paths::optional")]
    pub mean_file: Option<PathBuf>,
    /// Per network channel: `(scale * (pixel - offset) - mean) / deviation`. Empty is 0.
    pub mean: Vec<f32>,
    /// Empty is 1.
    pub deviation: Vec<f32>,
    pub maintain_aspect_ratio: bool,
    pub symmetric_padding: bool,
    /// With `maintain_aspect_ratio`, a picture that is too wide is squeezed instead of shrunk.
    pub fills_height: bool,
    pub crop: CropConfig,
    /// The share of the largest crop with the network's shape. It replaces any padding.
    pub centre_crop: Option<f32>,
    pub pad_value: u8,
    pub filter: Filter,
    pub sampling: Sampling,
    pub extra_inputs: BTreeMap<String, ExtraInput>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backend {
    #[default]
    Auto,
    TensorRt,
    Cpu,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Precision {
    #[default]
    Fp32,
    Int8,
    Fp16,
    Best,
}

/// An entry of `output-io-formats`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IoFormat {
    pub tensor: String,
    pub data_type: DataType,
    /// The value of `nvinfer1::TensorFormat`.
    pub format: u32,
}

/// An entry of `layer-device-precision`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayerPrecision {
    pub layer: String,
    pub data_type: DataType,
    pub on_dla: bool,
}

/// Model sources that only a custom engine builder can read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LegacyModel {
    #[serde(with = "paths::optional")]
    pub model_file: Option<PathBuf>,
    #[serde(with = "paths::optional")]
    pub proto_file: Option<PathBuf>,
    #[serde(with = "paths::optional")]
    pub uff_file: Option<PathBuf>,
    #[serde(with = "paths::optional")]
    pub tlt_encoded_model: Option<PathBuf>,
    pub tlt_model_key: String,
    pub uff_input_blob_name: String,
    pub uff_input_order: u32,
    pub custom_network_config: String,
}

#[derive(Clone, Debug, PartialEq, smart_default::SmartDefault, Serialize, Deserialize)]
pub struct EngineConfig {
    pub backend: Backend,
    pub gpu_id: u32,
    #[default = 1]
    pub batch_size: u32,
    pub precision: Precision,
    #[serde(with = "paths::optional")]
    pub engine_file: Option<PathBuf>,
    #[serde(with = "paths::optional")]
    pub onnx_file: Option<PathBuf>,
    #[serde(with = "paths::optional")]
    pub int8_calib_file: Option<PathBuf>,
    pub legacy: LegacyModel,
    #[serde(with = "paths::optional")]
    pub custom_lib: Option<PathBuf>,
    pub create_func: Option<String>,
    pub output_blob_names: Vec<String>,
    pub output_io_formats: Vec<IoFormat>,
    pub layer_precisions: Vec<LayerPrecision>,
    pub workspace_mib: u32,
    pub strongly_typed: bool,
    pub force_implicit_batch: bool,
    pub enable_dla: bool,
    pub dla_core: u32,
    pub warmup: bool,
    /// 0 adds them under load, while that pays.
    pub lanes: u32,
    /// `None` is on, unless the engine has plugins that may not bear it.
    pub cuda_graphs: Option<bool>,
    #[default = true]
    pub cache: bool,
    /// `None` is `rsinfer` in the user's cache folder.
    #[serde(with = "paths::optional")]
    pub cache_dir: Option<PathBuf>,
    pub isolation: Isolation,
    /// How long an isolated model may take over a batch.
    #[default(Duration::from_secs(30))]
    pub worker_timeout: Duration,
    /// How often it may be restarted within a minute.
    #[default = 30]
    pub worker_restarts: u32,
}

/// Where a model runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Isolation {
    /// In the application's process.
    #[default]
    None,
    Process,
}

#[derive(Clone, Debug, PartialEq, smart_default::SmartDefault, Serialize, Deserialize)]
pub struct OutputConfig {
    pub tensor_meta: bool,
    /// Whether JSON lines have the tensors' values too.
    pub reports_tensor_values: bool,
    pub instance_mask: bool,
    pub classifier_type: Option<String>,
    pub disable_host_copy: bool,
    #[default = 2]
    pub pool_size: u32,
    #[default = true]
    pub auto_inc_mem: bool,
    #[default = 99.0]
    pub max_gpu_mem_percent: f64,
    /// The most memory that outputs held downstream may take.
    #[default = 2048]
    pub held_limit_mib: u32,
    pub raw_file_write: bool,
    pub dump_input: bool,
    pub dump_output: bool,
    pub overwrite_input: bool,
    pub overwrite_output: bool,
    #[serde(with = "paths::optional")]
    pub input_tensor_file: Option<PathBuf>,
    #[serde(with = "paths::list")]
    pub output_tensor_files: Vec<PathBuf>,
}
