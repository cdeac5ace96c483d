//! Results in DeepStream's batch meta.

mod edit;
mod outputs;
mod payload;
mod read;
mod roi_copy;
mod runs;
mod scenes;
mod write;

pub use edit::write_scenes;
pub use read::read;
pub use scenes::read_scenes;
pub use write::Writer;
