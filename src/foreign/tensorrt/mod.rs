//! TensorRT: finding the library, and owners of its builders, engines and contexts.

mod builder;
mod context;
mod dla;
mod engine;
mod library;
mod log;
mod plugins;
mod release;
mod search;
mod setup;
mod sys;
mod workers;

pub use builder::{BuildMonitor, Builder, Network};
pub use context::{Bindings, Context};
pub use dla::cores as dla_cores;
pub use engine::{Engine, Requirements};
pub use library::{TensorRt, loaded_libraries};
pub use log::with_last_message;
pub use release::Version;
pub use search::check_custom_library;
#[cfg(test)]
pub use setup::wait_for_setups;
pub use setup::{Setup, between_setups};
pub use sys::compiled_for;
