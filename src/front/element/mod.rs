//! The `rsinfer` element.
//!
//! ```sh
//! gst-launch-1.0 uridecodebin uri=file:///clip.mp4 ! rsinfer model=yolo11n.onnx \
//!     ! rsinferoverlay ! autovideosink
//! ```
//!
//! A buffer goes from `pads` through `state` to `input`, where `submitter` batches what `selection` picks, and
//! on to `output`, which attaches what `decoding` finds. `settings` owns what the user has set.

mod allocation;
pub(super) mod bus;
mod decoding;
mod downstream;
mod first_load;
mod held;
mod imp;
mod input;
mod latencies;
mod live;
mod output;
mod pads;
mod properties;
mod rate;
mod results_file;
mod run;
mod selection;
mod session;
mod settings;
mod state;
mod stats;
mod submitter;
mod swap;
mod taps;
mod tensor_files;
mod tensor_input;
#[cfg(test)]
mod tests;
mod work;
mod workers;

use std::sync::Arc;

use gst::prelude::*;
use gst::subclass::prelude::*;

use crate::inference::model::Model;
use pads::Runs;

pub use bus::RESULTS_MESSAGE;
pub use settings::Settings;

glib::wrapper! {
    pub struct RsInfer(ObjectSubclass<imp::RsInfer>) @extends gst::Element, gst::Object;
}

impl RsInfer {
    /// The running model, from PAUSED on.
    pub fn model(&self) -> Option<Arc<Model>> {
        Some(self.imp().run()?.state.session().model.clone())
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
