//! Results in DeepStream's batch meta.

mod payload;
mod read;
mod roi_copy;
mod runs;
mod write;

pub use read::read;
pub use write::Writer;
