//! Class names, from the label file or else the model's metadata.

use std::sync::Arc;

use crate::description::config::{DecodeConfig, Labels};
use crate::values::error::Result;

pub struct Names {
    lines: Vec<Vec<Arc<str>>>,
    allows_spares: bool,
}

impl Names {
    pub fn read(config: &DecodeConfig) -> Result<Self> {
        let line = |name: &String| vec![name.as_str().into()];
        Ok(Self {
            lines: match &config.label_file {
                Some(path) => Labels::read(path)?.lines,
                None => config.model_labels.iter().map(line).collect(),
            },
            allows_spares: config.rules.allows_spare_labels,
        })
    }

    /// A name for each class: the first field of each line, or the fields of the only line.
    pub fn list(&self) -> Vec<Arc<str>> {
        match self.lines.as_slice() {
            [only] => only.clone(),
            lines => (lines.iter())
                .map(|line| line.first().cloned().unwrap_or_default())
                .collect(),
        }
    }

    /// A line of names for each output, given their numbers of classes. For a model with one
    /// output, a file with a name on each line is turned.
    pub fn per_output(self, classes: &[usize], warnings: &mut Vec<String>) -> Vec<Vec<Arc<str>>> {
        let one_per_line = self.lines.iter().all(|line| line.len() == 1);
        let names = self.lines.len();
        match *classes {
            // An extra name may well be the first, such as a background, and so shift all others.
            [count] if one_per_line && names > count && !self.allows_spares => {
                warnings.push(format!(
                    "the label file has {names} lines, but the model has {count} classes, so they \
                     go by their numbers. Give labelfile-path a line for each class"
                ));
                Vec::new()
            }
            [_] if one_per_line => vec![self.lines.concat()],
            _ => self.lines,
        }
    }
}

pub fn class_names(config: &DecodeConfig) -> Result<Vec<Arc<str>>> {
    Ok(Names::read(config)?.list())
}
