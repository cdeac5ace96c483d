//! ini and YAML files into one typed, validated config.

mod types;

pub use types::*;
