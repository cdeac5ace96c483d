//! A model's key-value metadata.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::python;
use crate::foreign::file;
use crate::values::log::LOAD;

/// The most classes that a config or a model's metadata may name.
pub const MAX_CLASSES: u32 = 100_000;
const MAX_VALUE_BYTES: usize = 16 << 20;

/// Structured values are JSON, or Python literals as Ultralytics writes them into ONNX files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata(pub BTreeMap<String, String>);

impl Metadata {
    /// The file in which Hugging Face keeps a model's preprocessing, and the key for its text.
    pub const PREPROCESSOR_CONFIG: &str = "preprocessor_config.json";

    /// Adds that file, if it lies beside the model or above the model's folder `onnx`.
    pub fn add_preprocessor_config(&mut self, model: &Path) {
        let folder = model.parent().unwrap_or(model);
        let above = folder.parent().filter(|_| folder.ends_with("onnx"));
        for folder in [folder].into_iter().chain(above) {
            let path = folder.join(Self::PREPROCESSOR_CONFIG);
            if !path.exists() {
                continue;
            }
            gst::debug!(LOAD, "Reading {}", path.display());
            // One that cannot be read is reported as any that is not JSON.
            let bytes = file::read(&path, 1).unwrap_or_else(|_| b"?".into());
            let text = String::from_utf8_lossy(&bytes).into_owned();
            self.0.insert(Self::PREPROCESSOR_CONFIG.into(), text);
            return;
        }
    }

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
