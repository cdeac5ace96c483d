//! What users meet: the elements, the command and the Python module.

pub mod command;
pub mod element;
mod flow;
pub mod overlay;
#[expect(missing_docs, reason = "GStreamer's macro writes its items")]
pub mod plugin;
mod property_value;
#[cfg(feature = "python")]
mod python;
pub mod replace;
mod scenes;

const AUTHORS: &str = "The rsinfer developers";

fn pad_templates(sink: &gst::Caps, src: &gst::Caps) -> [gst::PadTemplate; 2] {
    let pads = [
        ("sink", gst::PadDirection::Sink, sink),
        ("src", gst::PadDirection::Src, src),
    ];
    pads.map(|(name, direction, caps)| {
        gst::PadTemplate::new(name, direction, gst::PadPresence::Always, caps)
            .expect("the name suits an always-pad")
    })
}
