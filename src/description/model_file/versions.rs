//! Tells whether a model's files are still those that were loaded.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(PartialEq)]
struct Version {
    inode: u64,
    bytes: u64,
    modified: SystemTime,
}

impl Version {
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self {
            inode: file.ino(),
            bytes: file.len(),
            modified: file.modified().ok()?,
        })
    }
}

#[derive(PartialEq)]
pub struct ModelFiles(Vec<(PathBuf, Option<Version>)>);

impl ModelFiles {
    /// The files as they are now. Relative paths start from `folder`.
    pub fn of<'a>(paths: impl Iterator<Item = &'a PathBuf>, folder: Option<&Path>) -> Self {
        let folder = folder.unwrap_or(Path::new(""));
        let note = |path: &PathBuf| (path.clone(), Version::of(&folder.join(path)));
        Self(paths.map(note).collect())
    }

    pub fn changed_since(self, earlier: &Self) -> Option<PathBuf> {
        let changed = self.0.into_iter().find(|file| !earlier.0.contains(file));
        changed.map(|(path, _)| path)
    }
}
