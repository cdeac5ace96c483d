//! What ini and YAML files have in common: groups of keys, each with its line.

use std::collections::HashMap;

/// Something to tell the user about a line.
#[derive(Clone, Debug)]
pub struct Remark {
    pub line: usize,
    pub message: String,
}

impl Remark {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
        }
    }
}

/// A value before its key gives it a type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Raw {
    /// As written after `=`, with GKeyFile's escapes.
    Ini(String),
    /// A YAML scalar, or a value from a model's metadata.
    Scalar(String),
    List(Vec<String>),
    /// YAML that no key takes, such as a map.
    Nested,
}

#[derive(Debug)]
pub struct Entry {
    pub line: usize,
    pub key: String,
    pub value: Raw,
}

#[derive(Debug)]
pub struct Group {
    pub line: usize,
    pub name: String,
    pub entries: Vec<Entry>,
}

/// Groups in order of first appearance. A repeated group continues the first.
#[derive(Debug, Default)]
pub struct Document {
    pub groups: Vec<Group>,
    index: HashMap<String, usize>,
}

impl Document {
    /// The position of the named group, which is added if it is new.
    pub fn open(&mut self, name: &str, line: usize) -> usize {
        *self.index.entry(name.to_owned()).or_insert_with(|| {
            self.groups.push(Group {
                line,
                name: name.to_owned(),
                entries: Vec::new(),
            });
            self.groups.len() - 1
        })
    }

    pub fn group(&self, name: &str) -> Option<&Group> {
        self.index.get(name).map(|&at| &self.groups[at])
    }
}

/// A user's text as it stands in a message: quoted, short, and without control characters.
pub fn quoted(text: &str) -> String {
    let mut characters = text.chars();
    let mut start = String::new();
    for character in characters.by_ref().take(60) {
        match character {
            '\\' | '"' | '\'' => start.push(character),
            _ => start.extend(character.escape_debug()),
        }
    }
    let more = characters.next().map_or("", |_| "...");
    format!("'{start}{more}'")
}
