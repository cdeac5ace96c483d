//! Which TensorRT engine a model gets, and how that is built and stored.

mod build;
#[cfg(test)]
mod format_tests;
mod independence;
mod init_params;
mod opener;
pub(super) mod recipe;
mod saved;

pub use opener::{Opened, open};
