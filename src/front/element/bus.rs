//! What the element tells the application.

use std::path::Path;

use gst::prelude::*;

use super::properties::path_value;
use crate::inference::engine::Notice;
use crate::values::error::{Error, ErrorKind};
use crate::values::log::CAT;

/// The name of the element message that `post-messages` posts for each frame.
pub const RESULTS_MESSAGE: &str = "rsinfer-results";
const BUILD_CODE: &str = "engine-build";

/// Texts quote files and models, and C would end them at a NUL.
fn without_nul(text: &str) -> String {
    text.replace('\0', "\\0")
}

/// As for nvinfer, a bad config is LIBRARY/SETTINGS, and the rest RESOURCE/FAILED.
pub fn start_error(element: &gst::Element, error: &Error) {
    let text = without_nul(&error.message);
    match error.kind {
        ErrorKind::Config => gst::element_error!(element, gst::LibraryError::Settings, ("{text}")),
        _ => gst::element_error!(element, gst::ResourceError::Failed, ("{text}")),
    }
}

pub fn stream_error(element: &gst::Element, error: &Error) {
    let text = without_nul(&error.message);
    match error.kind {
        ErrorKind::Input => gst::element_error!(element, gst::StreamError::Failed, ("{text}")),
        _ => gst::element_error!(element, gst::ResourceError::Failed, ("{text}")),
    }
}

pub fn warning(element: &gst::Element, text: &str) {
    let text = without_nul(text);
    gst::element_warning!(element, gst::LibraryError::Settings, ("{text}"));
}

pub fn notice(element: &gst::Element, notice: Notice) {
    use gst::ProgressType as Stage;
    let (stage, text) = match notice {
        Notice::Warning(text) => return warning(element, &text),
        Notice::Info(text) => {
            let text = without_nul(&text);
            return gst::element_info!(element, gst::ResourceError::Settings, ("{text}"));
        }
        Notice::BuildStarted(text) => (Stage::Start, text),
        Notice::BuildStep(text) => (Stage::Continue, text),
        Notice::BuildEnded { succeeded: true } => (Stage::Complete, "The engine is built".into()),
        Notice::BuildEnded { succeeded: false } => {
            (Stage::Error, "The engine was not built".into())
        }
    };
    let text = without_nul(&text);
    gst::info!(CAT, obj = element, "{text}");
    _ = element.post_message(
        gst::message::Progress::builder(stage, BUILD_CODE, &text)
            .src(element)
            .build(),
    );
}

pub fn results(element: &gst::Element, json: &str) {
    let structure = gst::Structure::builder(RESULTS_MESSAGE)
        .field("json", json)
        .build();
    _ = element.post_message(
        gst::message::Element::builder(structure)
            .src(element)
            .build(),
    );
}

/// The values of `NvDsInferStatus` that `model-updated` carries.
#[derive(Clone, Copy, Debug)]
pub enum Status {
    Success = 0,
    ConfigFailed = 1,
    CustomLibraryFailed = 2,
    TensorRtError = 6,
    Unknown = 10,
}

impl From<&Error> for Status {
    fn from(error: &Error) -> Self {
        match error.kind {
            ErrorKind::Config | ErrorKind::Model => Self::ConfigFailed,
            ErrorKind::Library => Self::CustomLibraryFailed,
            ErrorKind::Runtime | ErrorKind::Lost => Self::TensorRtError,
            ErrorKind::Input | ErrorKind::Cancelled => Self::Unknown,
        }
    }
}

/// The warning for a swap that has failed.
pub fn refused_swap(path: &Path, reason: &str) -> String {
    let path = path.display();
    format!("The model stays as it is, since {path} cannot be used: {reason}")
}

pub fn latency_changed(element: &gst::Element) {
    _ = element.post_message(gst::message::Latency::builder().src(element).build());
}

pub fn model_updated(element: &gst::Element, status: Status, path: &Path) {
    let arguments = [(status as i32).to_value(), path_value(Some(path))];
    element.emit_by_name_with_values("model-updated", &arguments);
}
