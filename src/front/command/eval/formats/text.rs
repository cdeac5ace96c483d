//! Reads a data set's text files.

use std::path::Path;

use anyhow::Result;

/// A text file's content, without the mark that some editors put in front.
pub fn read_text(path: &Path, limit_mib: u64) -> Result<String> {
    if path.metadata()?.len() == 0 {
        return Ok(String::new());
    }
    let mut text = String::from_utf8(crate::foreign::file::read(path, limit_mib)?)?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}
