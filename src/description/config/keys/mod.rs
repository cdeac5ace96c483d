//! The table of keys. It drives both file formats, a model's own settings and the reference page.

mod class;
mod compound;
mod property;
#[cfg(test)]
mod reference;
mod uses;

pub use class::CLASS;
pub use property::PROPERTY;
#[cfg(test)]
pub use reference::reference;
pub use uses::Use;

use super::value::{Parsed, Value};

#[cfg_attr(not(test), expect(dead_code, reason = "the texts are for the manual"))]
pub struct Key<T> {
    pub name: &'static str,
    /// What it takes, for the reference.
    pub takes: &'static str,
    /// As one would write it. Empty where no value means the same as leaving the key out.
    pub default: &'static str,
    pub meaning: &'static str,
    pub traits: &'static [Trait],
    pub apply: fn(&mut T, &mut Value) -> Parsed<()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    /// nvinfer does not know it.
    Ours,
    /// A model's metadata may set it. Never for a key that names a file or code.
    Model,
    /// It has an effect in this use alone, and brings a warning in any other.
    Only(Use),
    /// An older name for this key, which YAML files do not have.
    Before(&'static str),
}

impl<T> Key<T> {
    pub fn only_use(&self) -> Option<Use> {
        self.traits.iter().find_map(|item| match item {
            Trait::Only(only) => Some(*only),
            _ => None,
        })
    }

    pub fn successor(&self) -> Option<&'static str> {
        self.traits.iter().find_map(|item| match item {
            Trait::Before(name) => Some(*name),
            _ => None,
        })
    }
}

#[cfg_attr(not(test), expect(dead_code, reason = "the texts are for the manual"))]
pub struct Section<T: 'static> {
    pub title: &'static str,
    pub keys: &'static [Key<T>],
}

pub type Table<T> = &'static [Section<T>];

/// Rows of `name [traits] takes, default, meaning => action;`.
macro_rules! section {
    ($title:literal, |$target:ident, $value:ident| $(
        $name:literal [$($trait:expr),*] $takes:literal, $default:literal, $meaning:literal
            => $action:expr;
    )+) => {
        $crate::description::config::keys::Section {
            title: $title,
            keys: &[$($crate::description::config::keys::Key {
                name: $name,
                takes: $takes,
                default: $default,
                meaning: $meaning,
                traits: &[$($trait),*],
                apply: |#[allow(unused_variables)] $target, $value| {
                    $action;
                    Ok(())
                },
            }),+],
        }
    };
}
use section;

pub fn all<T>(table: Table<T>) -> impl Iterator<Item = &'static Key<T>> {
    table.iter().flat_map(|section| section.keys)
}

pub fn find<T>(table: Table<T>, name: &str) -> Option<&'static Key<T>> {
    all(table).find(|key| key.name == name)
}

/// The candidate that `name` is probably a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > 64 {
        return None;
    }
    let plain = |name: &str| name.to_ascii_lowercase().replace('_', "-");
    let name = plain(name);
    candidates
        .map(|candidate| (strsim::osa_distance(&name, &plain(candidate)), candidate))
        .filter(|(distance, candidate)| distance * 3 <= name.len().max(candidate.len()))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fmt::Debug;
    use std::path::Path;

    use super::*;
    use crate::description::config::document::Raw;

    fn check_defaults<T: Default + PartialEq + Debug>(table: Table<T>) {
        for key in all(table).filter(|key| !key.default.is_empty()) {
            let mut target = T::default();
            let raw = Raw::Ini(key.default.into());
            let mut value = Value::new(&raw, Path::new("/"));
            (key.apply)(&mut target, &mut value).expect(key.name);
            assert_eq!(target, T::default(), "{}", key.name);
            assert_eq!(value.warning, None, "{}", key.name);
        }
    }

    #[test]
    fn the_documented_defaults_are_the_defaults() {
        check_defaults(PROPERTY);
        check_defaults(CLASS);
    }

    #[test]
    fn names_are_unique_and_successors_exist() {
        let mut names = BTreeSet::new();
        let keys = all(PROPERTY).map(|key| (key.name, key.successor()));
        let keys: Vec<_> = keys
            .chain(all(CLASS).map(|key| (key.name, key.successor())))
            .collect();
        assert!(keys.iter().all(|(name, _)| names.insert(*name)));
        let mut successors = keys.iter().filter_map(|(_, successor)| *successor);
        assert!(successors.all(|name| names.contains(name)));
    }

    #[test]
    fn a_model_cannot_name_files_or_code() {
        for key in all(PROPERTY).filter(|key| key.traits.contains(&Trait::Model)) {
            let names_something = ["path", "symbol", "text"].map(|kind| key.takes.contains(kind));
            assert_eq!(names_something, [false; 3], "{}", key.name);
        }
    }
}
