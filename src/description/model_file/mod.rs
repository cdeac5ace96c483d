//! What model files say about themselves.

mod engine;
mod graph;
mod metadata;
mod onnx;
mod private_copy;
mod python;
mod versions;
mod wire;

pub use engine::split_engine;
pub use graph::{Ending, Graph};
pub use metadata::{MAX_CLASSES, Metadata};
pub use onnx::{OnnxSummary, read_onnx};
pub(crate) use private_copy::{Content, PrivateCopy, changed_in_load};
pub use versions::ModelFiles;

/// Nodes, attributes and tensors. The largest models have some hundred thousand.
const MAX_PARTS: usize = 4 << 20;

/// Names the files that people commonly have in place of a model.
fn mistaken_file(bytes: &[u8]) -> Option<&'static str> {
    let start = bytes.trim_ascii_start();
    let starts = |mark: &[u8]| {
        let found = start.get(..mark.len());
        found.is_some_and(|found| found.eq_ignore_ascii_case(mark))
    };
    if starts(b"version https://git-lfs") {
        Some("it is a Git LFS pointer; fetch the file with 'git lfs pull'")
    } else if starts(b"<!doctype") || starts(b"<html") {
        Some("it is a web page; download the file itself")
    } else if starts(b"PK\x03\x04") {
        Some("it is a zip archive or a PyTorch checkpoint; export the model to ONNX")
    } else {
        None
    }
}
