//! The element's properties.

mod mirrors;
mod specs;
mod value;

pub use mirrors::{Mirror, Rule, mirror};
pub use specs::{UNSET, specs};
pub use value::{bytes, path, path_value, sendable, typed};
