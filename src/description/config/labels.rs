//! Label files.

use std::path::Path;
use std::sync::Arc;

use crate::description::file;
use crate::values::error::{ErrorKind, Result, bail, error};

const MAX_MIB: u64 = 16;
pub(super) const MAX_LABELS: usize = 1_000_000;

/// The lines of a label file that are not empty, each split at `;`. A detector has a line for each
/// class; a classifier has a line for each output, and a field for each class.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    pub lines: Vec<Vec<Arc<str>>>,
}

/// Reads a label file, and hands its text to `parse`.
pub(super) fn read_text<T>(path: &Path, parse: fn(&str) -> Result<T>) -> Result<T> {
    let bytes = file::read(path, "label file", MAX_MIB, ErrorKind::Model)?;
    let parsed = text_of(&bytes).and_then(parse);
    parsed.map_err(|error| error.during(format_args!("the label file '{}'", path.display())))
}

fn text_of(bytes: &[u8]) -> Result<&str> {
    let not_text = |at: usize| {
        let line = bytes[..at].split(|&byte| byte == b'\n').count();
        error!(Model, "line {line} is not UTF-8 text; save it as UTF-8")
    };
    let text = str::from_utf8(bytes).map_err(|error| not_text(error.valid_up_to()))?;
    match text.find('\0') {
        Some(at) => Err(not_text(at)),
        None => Ok(text.trim_start_matches('\u{feff}')),
    }
}

impl Labels {
    pub fn read(path: &Path) -> Result<Self> {
        read_text(path, Self::of_text)
    }

    #[cfg(any(test, fuzzing))]
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::of_text(text_of(bytes)?)
    }

    fn of_text(text: &str) -> Result<Self> {
        let lines = text
            .trim_end()
            .split(['\r', '\n'])
            .filter(|line| !line.is_empty())
            // As in nvinfer, a line of spaces still counts, so that later classes keep their ids.
            .map(|line| line.trim_end().split(';'));
        match lines.clone().flatten().take(MAX_LABELS + 1).count() {
            0 => bail!(Model, "it has no labels"),
            1..=MAX_LABELS => {}
            _ => bail!(Model, "it has over {MAX_LABELS} labels"),
        }
        let lines = lines.map(|fields| fields.map(Arc::from).collect());
        Ok(Self {
            lines: lines.collect(),
        })
    }
}
