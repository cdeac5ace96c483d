//! The `rsinfer` element.
//!
//! ```sh
//! gst-launch-1.0 uridecodebin uri=file:///clip.mp4 ! rsinfer model=yolo11n.onnx ! rsinferoverlay ! autovideosink
//! ```

mod bus;
mod downstream;
mod gate;
mod imp;
mod input;
mod output;
mod properties;
mod queues;
mod rate;
mod results_file;
mod session;
mod settings;
mod stats;
mod swap;
mod taps;
mod tensor_files;
mod tensor_input;
#[cfg(test)]
mod tests;
mod work;

use std::sync::Arc;

use gst::prelude::*;
use gst::subclass::prelude::*;

use crate::inference::model::Model;

pub use bus::RESULTS_MESSAGE;
pub use settings::Settings;

glib::wrapper! {
    pub struct RsInfer(ObjectSubclass<imp::RsInfer>) @extends gst::Element, gst::Object;
}

impl RsInfer {
    /// The running model, from PAUSED on.
    pub fn model(&self) -> Option<Arc<Model>> {
        self.imp().model()
    }
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(
        Some(plugin),
        "rsinfer",
        gst::Rank::NONE,
        RsInfer::static_type(),
    )
}
