//! ini and YAML files into one typed, validated config.
//!
//! `ini` and `yaml` turn text into a `document`, and `load` runs its entries through the table in
//! `keys`. A model's metadata goes through the same table in `adopt`.

mod adopt;
mod class_filter;
mod decoding;
mod dictionary;
mod document;
mod ini;
mod keys;
mod labels;
mod load;
mod mean_file;
mod paths;
#[cfg(test)]
mod tests;
mod training;
mod types;
mod validate;
mod value;
mod yaml;

pub use class_filter::ClassFilter;
pub use decoding::*;
pub use dictionary::read_dictionary;
#[cfg(test)]
pub use keys::reference;
pub use labels::Labels;
#[cfg(any(test, fuzzing))]
pub use load::parse;
pub use load::{Loaded, load, load_onto};
#[cfg(any(test, fuzzing))]
pub use mean_file::parse_mean_file;
pub use mean_file::read_mean_file;
pub use training::{OpenInput, recipe_beside};
pub use types::*;
pub use value::parse_id_list;

/// The most pixels in a side of a network's picture. It keeps each value's index within 31 bits.
pub const MAX_INPUT_SIDE: usize = 16384;
