//! ini and YAML files into one typed, validated config.
//!
//! `ini` and `yaml` turn text into a `document`, and `load` runs its entries through the table in
//! `keys`. A model's metadata goes through the same table in `adopt`.

mod adopt;
mod document;
pub(crate) mod file;
mod ini;
mod keys;
mod labels;
mod load;
mod mean_file;
#[cfg(test)]
mod tests;
mod types;
mod validate;
mod value;
mod yaml;

pub use keys::reference;
pub use labels::Labels;
pub use load::{Loaded, load, load_onto, parse};
pub use mean_file::{parse_mean_file, read_mean_file};
pub use types::*;
pub use value::parse_id_list;

/// The most classes that a config or a model's metadata may name.
pub const MAX_CLASSES: u32 = 100_000;
