//! A model's key-value metadata.

use std::collections::BTreeMap;

use serde_json::Value;

use super::python;

/// The most classes that a config or a model's metadata may name.
pub const MAX_CLASSES: u32 = 100_000;
const MAX_VALUE_BYTES: usize = 16 << 20;

/// Structured values are JSON, or Python literals as Ultralytics writes them into ONNX files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata(pub BTreeMap<String, String>);

impl Metadata {
    /// Empty where the key is absent.
    pub fn text(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    /// Null where the key is absent or holds no literal.
    pub fn value(&self, key: &str) -> Value {
        let text = self.text(key);
        if text.len() > MAX_VALUE_BYTES {
            return Value::Null;
        }
        let json = |text: &str| serde_json::from_str(text).ok();
        json(text)
            .or_else(|| json(&python::to_json(text)?))
            .unwrap_or_default()
    }

    /// A list of two counts.
    pub fn pair(&self, key: &str) -> Option<[u32; 2]> {
        serde_json::from_value(self.value(key)).ok()
    }

    /// `names`, a list or a map from class id. A class that a map leaves out is named by its id.
    pub fn class_names(&self) -> Result<Vec<String>, String> {
        if self.text("names").is_empty() {
            return Ok(Vec::new());
        }
        let malformed = || "it is neither a list of names nor a map from class id to name";
        let entries: Vec<(usize, Value)> = match self.value("names") {
            Value::Array(names) => names.into_iter().enumerate().collect(),
            Value::Object(names) => names
                .into_iter()
                .map(|(id, name)| Some((id.parse().ok()?, name)))
                .collect::<Option<_>>()
                .ok_or_else(malformed)?,
            _ => return Err(malformed().into()),
        };
        let mut names = Vec::new();
        for (id, name) in entries {
            if id >= MAX_CLASSES as usize {
                return Err(format!("it has over {MAX_CLASSES} classes"));
            }
            names.extend((names.len()..=id).map(|id| id.to_string()));
            names[id] = match name {
                Value::String(name) => name.replace('\0', ""),
                Value::Number(name) => name.to_string(),
                _ => return Err(malformed().into()),
            };
        }
        Ok(names)
    }
}
