//! TensorRT inference for GStreamer, as a drop-in replacement for DeepStream's `nvinfer`.
//!
//! [`Model`] runs a model on pictures without a pipeline, and [`attach::FrameResults`] reads what
//! the element has attached to a buffer.

#![warn(missing_docs)]

// The layers, from the top. Each imports only from those after it.
mod front;

mod stream;

mod inference;

mod description;

mod foreign;

mod values;

/// The inner parts that the targets in `fuzz/` call.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::description::{config, layouts, model_file};
    pub use crate::inference::decode;
    pub use crate::values::{results, tensor};
}

// The tests of inner parts share their helpers with those in `tests/`.
#[cfg(test)]
extern crate self as gstrsinfer;
#[cfg(test)]
#[path = "../tests/support/mod.rs"]
mod support;

// The `rsinfer` program is only a call of this.
#[doc(hidden)]
pub use front::command::run_command;
/// Registers the elements in this process, for a program that links this crate.
pub use front::plugin::plugin_register_static;
pub use inference::model::{Inference, Item, Model, Pending};
pub use stream::attach;
pub use values::error::{Error, ErrorKind};
pub use values::image::Picture;
pub use values::results::{
    Attribute, Detection, Keypoint, MapKind, Mask, Rect, Segmentation, ValueMap,
};
pub use values::zones::{Event, EventKind, Zone};
