//! The element's properties.

mod keyed;
mod mirrors;
mod specs;

pub use crate::front::property_value::{bytes, path, path_value, sendable, typed};
pub use keyed::{KEYED, add_keys, keyed_specs};
pub use mirrors::{Mirror, Rule, mirror};
pub use specs::UNSET;

pub fn specs() -> Vec<glib::ParamSpec> {
    [specs::specs(), keyed_specs()].concat()
}
