//! What to load and how to use it, from config files, properties and model files.

pub mod config;
pub mod file;
pub mod layouts;
pub mod model_file;
pub mod spec;
