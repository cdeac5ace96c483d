//! Reads the files that a config names, with errors that say which it is.

use std::path::Path;

use crate::foreign::file;
use crate::values::error::{Error, ErrorKind, Result};

/// The bytes of a regular file that is neither empty nor above `limit_mib`. `what` names it in
/// errors.
pub fn read(path: &Path, what: &str, limit_mib: u64, kind: ErrorKind) -> Result<Vec<u8>> {
    file::read(path, limit_mib).map_err(|cause| {
        let path = path.display();
        Error::new(kind, format!("cannot read the {what} '{path}': {cause}"))
    })
}

/// Whether the file's extension is one of these, in either case.
pub fn has_suffix(path: &Path, suffixes: &[&str]) -> bool {
    let found = path.extension().unwrap_or_default();
    suffixes
        .iter()
        .any(|suffix| found.eq_ignore_ascii_case(suffix))
}
