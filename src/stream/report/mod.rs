//! Results as lines: their JSON, and the writer that delivers them.

mod destination;
mod json;
mod scene;
mod writer;

pub use destination::Existing;
pub(crate) use json::{VERSION, json_lines};
pub(crate) use scene::SceneLine;
pub use writer::LineWriter;
