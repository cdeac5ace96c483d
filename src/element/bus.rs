//! What the element tells the application.

use gst::prelude::*;

use crate::CAT;
use crate::engine::Notice;
use crate::error::{Error, ErrorKind};

/// The name of the element message that `post-messages` posts for each frame.
pub const RESULTS_MESSAGE: &str = "rsinfer-results";
const BUILD_CODE: &str = "engine-build";

/// An error at start. As for nvinfer, a bad config is LIBRARY/SETTINGS, and the rest RESOURCE/FAILED.
pub fn start_error(element: &gst::Element, error: &Error) {
    match error.kind {
        ErrorKind::Config => gst::element_error!(element, gst::LibraryError::Settings, ("{error}")),
        _ => gst::element_error!(element, gst::ResourceError::Failed, ("{error}")),
    }
}

pub fn stream_error(element: &gst::Element, error: &Error) {
    match error.kind {
        ErrorKind::Input => gst::element_error!(element, gst::StreamError::Failed, ("{error}")),
        _ => gst::element_error!(element, gst::ResourceError::Failed, ("{error}")),
    }
}

pub fn warning(element: &gst::Element, text: &str) {
    gst::element_warning!(element, gst::LibraryError::Settings, ("{text}"));
}

pub fn notice(element: &gst::Element, notice: Notice) {
    use gst::ProgressType as Stage;
    let (stage, text) = match notice {
        Notice::Warning(text) => return warning(element, &text),
        Notice::Info(text) => {
            return gst::element_info!(element, gst::ResourceError::Settings, ("{text}"));
        }
        Notice::BuildStarted(text) => (Stage::Start, text),
        Notice::BuildStep(text) => (Stage::Continue, text),
        Notice::BuildEnded { succeeded: true } => (Stage::Complete, "The engine is built".into()),
        Notice::BuildEnded { succeeded: false } => {
            (Stage::Error, "The engine was not built".into())
        }
    };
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
            ErrorKind::Runtime => Self::TensorRtError,
            ErrorKind::Input | ErrorKind::Cancelled => Self::Unknown,
        }
    }
}

pub fn model_updated(element: &gst::Element, status: Status, path: &str) {
    element.emit_by_name::<()>("model-updated", &[&(status as i32), &path]);
}
