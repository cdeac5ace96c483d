//! The pipelines that the commands and the Python module make for their users.

mod chain;
pub mod decoding;
mod jpeg;
mod picture_size;
pub mod properties;
mod reader;
pub mod secrets;
mod source;
mod still;

use std::ffi::{CStr, c_char};

use gst::prelude::*;

pub use chain::{Chain, Frame};
pub use reader::{Reader, Step};
pub use source::{Ending, Pace, Source};

/// The bindings take any text for UTF-8, which one with a file's name need not be.
///
/// # Safety
/// `text` must be null or a C string.
pub unsafe fn lossy(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: by the caller.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// Another element's error, with that element's name and the details.
pub fn describe(error: &gst::message::Error) -> String {
    // SAFETY: the field is null or a C string, which lives as long as the message.
    let details = error.structure().map(|fields| unsafe {
        lossy(gst::ffi::gst_structure_get_string(
            fields.as_ptr(),
            c"debug".as_ptr(),
        ))
    });
    // The first line is the place in GStreamer's source.
    let details = Vec::from_iter(details.iter().flat_map(|it| it.lines().skip(1))).join(" ");
    let name = error.src().map(|from| from.name()).unwrap_or_default();
    format!("{name}: {} {details}", error.error()).trim().into()
}
