//! `rsinferoverlay` draws what rsinfer found onto the video.
//!
//! ```sh
//! gst-launch-1.0 uridecodebin uri=file:///clip.mp4 ! rsinfer model=m.onnx ! rsinferoverlay \
//!     ! autovideosink
//! ```

mod caption;
mod draw;
mod imp;
mod painter;
mod style;
mod text;
mod tint;

use gst::prelude::*;

glib::wrapper! {
    pub struct Overlay(ObjectSubclass<imp::Overlay>) @extends gst::Bin, gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    let element = Overlay::static_type();
    gst::Element::register(Some(plugin), "rsinferoverlay", gst::Rank::NONE, element)
}
