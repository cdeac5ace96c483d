//! TensorRT inference for GStreamer, as a drop-in replacement for DeepStream's `nvinfer`.

pub mod address;
pub mod attach;
pub mod config;
pub mod cuda;
pub mod custom;
pub mod decode;
pub mod deepstream;
pub mod element;
pub mod engine;
pub mod error;
mod exit;
pub mod fault;
pub mod frames;
pub mod library;
pub mod model;
pub mod model_file;
pub mod overlay;
pub mod preprocess;
mod replace;
pub mod report;
pub mod results;
mod rlimit;
pub mod runner;
pub mod select;
pub mod tensor;
mod threads;

use once_cell::sync::Lazy;

pub(crate) static CAT: Lazy<gst::DebugCategory> = Lazy::new(|| {
    gst::DebugCategory::new("rsinfer", gst::DebugColorFlags::empty(), Some("rsinfer"))
});

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    attach::register();
    element::register(plugin)?;
    overlay::register(plugin)?;
    replace::register(plugin)
}

gst::plugin_define!(
    rsinfer,
    env!("CARGO_PKG_DESCRIPTION"),
    plugin_init,
    env!("CARGO_PKG_VERSION"),
    "Apache 2.0",
    env!("CARGO_PKG_NAME"),
    env!("CARGO_PKG_NAME"),
    env!("CARGO_PKG_NAME")
);
