//! `rsinfertrack` and `rsinferzones`, which work on a frame's results and never on its pixels.
//!
//! ```sh
//! gst-launch-1.0 uridecodebin uri=file:///clip.mp4 ! rsinfer model=m.onnx ! rsinfertrack \
//!     ! rsinferzones lines="door: 0,50% 100%,50%" ! rsinferoverlay ! autovideosink
//! ```

mod stage;
mod track;
mod zones;

use gst::prelude::*;

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    let register = |name, kind| gst::Element::register(Some(plugin), name, gst::Rank::NONE, kind);
    register("rsinfertrack", track::Track::static_type())?;
    register("rsinferzones", zones::Zones::static_type())
}
