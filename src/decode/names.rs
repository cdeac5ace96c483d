//! Class names, from the label file or else the model's metadata.

use std::sync::Arc;

use crate::config::{DecodeConfig, Labels};
use crate::error::Result;

pub struct Names {
    lines: Vec<Vec<Arc<str>>>,
    /// With a built-in decoder, either way to write a list serves any kind of model.
    lenient: bool,
}

impl Names {
    pub fn read(config: &DecodeConfig) -> Result<Self> {
        let line = |name: &String| vec![name.as_str().into()];
        Ok(Self {
            lines: match &config.label_file {
                Some(path) => Labels::read(path)?.lines,
                None => config.model_labels.iter().map(line).collect(),
            },
            lenient: config.layout.is_some(),
        })
    }

    /// A name for each class: the first field of each line.
    pub fn list(&self) -> Vec<Arc<str>> {
        match self.lines.as_slice() {
            [only] if self.lenient => only.clone(),
            lines => (lines.iter())
                .map(|line| line.first().cloned().unwrap_or_default())
                .collect(),
        }
    }

    /// A line of names for each output, given their numbers of classes. A file with a name on
    /// each line is turned, where it fits a model with one output.
    pub fn per_output(self, classes: &[usize]) -> Vec<Vec<Arc<str>>> {
        let one_per_line = self.lines.iter().all(|line| line.len() == 1);
        match classes {
            [count] if one_per_line && (*count == self.lines.len() || self.lenient) => {
                vec![self.lines.concat()]
            }
            _ => self.lines,
        }
    }
}
