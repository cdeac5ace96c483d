//! The categories of GStreamer's debug log, one for each stage. `GST_DEBUG=rsinfer*:5` shows each
//! decision, and level 6 each buffer.

use once_cell::sync::Lazy;

macro_rules! categories {
    ($($variable:ident = $name:literal, $subject:literal;)*) => {$(
        #[doc = $subject]
        pub static $variable: Lazy<gst::DebugCategory> = Lazy::new(|| {
            gst::DebugCategory::new($name, gst::DebugColorFlags::empty(), Some($subject))
        });
    )*};
}

categories! {
    CAT = "rsinfer", "The element: settings, states, events and flow";
    LOAD = "rsinfer-load", "Libraries, engines, decoders and swaps";
    SELECT = "rsinfer-select", "The choice of frames and objects";
    RUN = "rsinfer-run", "Batches, lanes and graphs";
    DECODE = "rsinfer-decode", "Outputs into results";
    ATTACH = "rsinfer-attach", "Metadata and reports";
}
