//! TensorRT inference for GStreamer, as a drop-in replacement for DeepStream's `nvinfer`.

pub mod attach;
pub mod config;
pub mod cuda;
pub mod custom;
pub mod decode;
pub mod deepstream;
pub mod error;
pub mod fault;
pub mod frames;
pub mod library;
pub mod model_file;
pub mod overlay;
pub mod preprocess;
pub mod report;
pub mod results;
pub mod tensor;

use once_cell::sync::Lazy;

pub(crate) static CAT: Lazy<gst::DebugCategory> = Lazy::new(|| {
    gst::DebugCategory::new("rsinfer", gst::DebugColorFlags::empty(), Some("rsinfer"))
});
