//! A scratch folder for a test's configs and models. TensorRT writes engines beside a model.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use parking_lot::{Mutex, MutexGuard};
use tempfile::TempDir;

/// The repository. Tests reach it by this path, since some change the working directory.
static ROOT: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_dir().unwrap());

pub fn in_repository(path: impl AsRef<Path>) -> PathBuf {
    ROOT.join(path)
}

/// A file of the reference data.
pub fn in_reference(path: &str) -> PathBuf {
    let folder = std::env::var_os("RSINFER_REFERENCE").expect("RSINFER_REFERENCE is not set");
    in_repository(folder).join(path)
}

pub struct Folder(TempDir);

impl Folder {
    pub fn empty() -> Self {
        Self::with_prefix("rsinfer test ")
    }

    pub fn with_prefix(prefix: &str) -> Self {
        Self(TempDir::with_prefix(prefix).unwrap())
    }

    /// With the small models and their labels.
    pub fn new() -> Self {
        let folder = Self::empty();
        for models in ["tests/data/parity/models", "tests/data/models"] {
            folder.copy_files(&in_repository(models), "");
        }
        folder
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Copies the files of `from` to the subfolder `to`.
    pub fn copy_files(&self, from: &Path, to: &str) {
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let name = Path::new(to).join(entry.file_name());
            self.write(name.to_str().unwrap(), fs::read(entry.path()).unwrap());
        }
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    /// Writes an ini config. Each word of `parts` is a line, and `[property]` comes first.
    pub fn config(&self, name: &str, parts: &[&str]) -> String {
        let words = parts.iter().flat_map(|part| part.split_whitespace());
        let lines: Vec<_> = ["[property]"].into_iter().chain(words).collect();
        self.write(name, lines.join("\n") + "\n")
    }

    /// The names in a subfolder, sorted.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap().map(Result::unwrap);
        let names = entries.map(|entry| entry.file_name().into_string().unwrap());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }

    /// Makes a new subfolder the working directory, for one test at a time.
    pub fn work_in(&self, name: &str) -> WorkingDirectory {
        static TURN: Mutex<()> = Mutex::new(());
        LazyLock::force(&ROOT);
        let turn = TURN.lock();
        fs::create_dir_all(self.path(name)).unwrap();
        std::env::set_current_dir(self.path(name)).unwrap();
        WorkingDirectory { _turn: turn }
    }
}

pub struct WorkingDirectory {
    _turn: MutexGuard<'static, ()>,
}

impl Drop for WorkingDirectory {
    fn drop(&mut self) {
        std::env::set_current_dir(&*ROOT).unwrap();
    }
}
