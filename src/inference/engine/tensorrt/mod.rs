//! Which TensorRT engine a model gets, and how that is built and stored.

mod independence;
mod init_params;
mod opener;
mod order;
mod recipe;
mod saved;

pub use opener::{Opened, open};
