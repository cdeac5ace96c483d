//! The categories of GStreamer's debug log.

use once_cell::sync::Lazy;

pub static CAT: Lazy<gst::DebugCategory> = Lazy::new(|| {
    gst::DebugCategory::new("rsinfer", gst::DebugColorFlags::empty(), Some("rsinfer"))
});
