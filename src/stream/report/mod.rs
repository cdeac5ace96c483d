//! Results as lines: their JSON, and the writer that delivers them.

mod destination;
mod json;
mod writer;

pub use destination::Existing;
pub(crate) use json::json_lines;
pub use writer::LineWriter;
