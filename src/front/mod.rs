//! What users meet: the elements and the command.

pub mod command;
pub mod element;
pub mod overlay;
#[expect(missing_docs, reason = "GStreamer's macro writes its items")]
pub mod plugin;
mod property_value;
pub mod replace;
