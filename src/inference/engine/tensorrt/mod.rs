//! TensorRT: finding the library, and building, storing, loading and running engines.

mod builder;
mod context;
mod engine;
mod independence;
mod library;
mod log;
mod opener;
mod plugins;
mod recipe;
mod saved;
mod search;
mod setup;
mod sys;
mod workers;

pub use context::{Bindings, Context};
pub use engine::{Engine, Needs};
pub use library::{Release, TensorRt, compiled_for};
pub use log::with_last_message;
pub use opener::{Opened, open};
pub(super) use search::check_custom_library;
pub(crate) use setup::Setup;
pub use setup::{between_setups, wait_for_setups};
