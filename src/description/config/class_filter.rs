//! `keep-classes` and `drop-classes`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::document::quoted;
use super::keys::nearest;
use crate::values::error::{Result, bail};

/// Which objects stay, by the names of their classes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClassFilter {
    /// Empty is every class.
    pub kept: BTreeSet<String>,
    pub dropped: BTreeSet<String>,
}

impl ClassFilter {
    pub fn passes(&self, label: Option<&str>) -> bool {
        let is_in = |names: &BTreeSet<String>| label.is_some_and(|it| names.contains(it));
        (self.kept.is_empty() || is_in(&self.kept)) && !is_in(&self.dropped)
    }

    /// Fails on a name that none of these classes has.
    pub fn check(&self, classes: &[Arc<str>]) -> Result<()> {
        let known: BTreeSet<&str> = classes.iter().map(|name| &**name).collect();
        let mut names = self.kept.iter().chain(&self.dropped);
        let Some(name) = names.find(|name| !known.contains(name.as_str())) else {
            return Ok(());
        };
        let hint = match nearest(name, known.iter().copied()) {
            Some(near) => format!("did you mean {}?", quoted(near)),
            None if known.is_empty() => "give the classes their names with a label file".into(),
            None => format!("the first is {}", quoted(&classes[0])),
        };
        let name = quoted(name);
        bail!(
            Config,
            "keep-classes or drop-classes names {name}, which is no class of this model; {hint}"
        )
    }
}
