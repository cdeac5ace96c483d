//! TensorRT inference for GStreamer, as a drop-in replacement for DeepStream's `nvinfer`.

pub mod description;
pub mod foreign;
pub mod front;
pub mod inference;
pub mod stream;
pub mod values;

// The tests of inner parts share their helpers with those in `tests/`.
#[cfg(test)]
extern crate self as gstrsinfer;
#[cfg(test)]
#[path = "../tests/support/mod.rs"]
mod support;

pub use front::command::run_command;
pub use inference::model::{Inference, Item, Model, Pending};
pub use stream::attach;
pub use values::error::{Error, ErrorKind};
pub use values::image::Picture;
pub use values::results::{Attribute, Detection, Keypoint, Mask, Rect, Segmentation};

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    attach::register();
    front::element::register(plugin)?;
    front::overlay::register(plugin)?;
    front::replace::register(plugin)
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
