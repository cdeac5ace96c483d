//! The engine cache. `docs/engines.md` describes its format.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions, TryLockError};
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{Loading, MAX_ENGINE_MIB};
use crate::foreign::cuda::ImageStore;
use crate::foreign::{file, rlimit};
use crate::values::error::{Error, Result, bail, error};
use crate::values::log::LOAD;

/// Each format has a folder of its own, so releases never read or replace each other's files.
const FORMAT: &str = "v1";
/// The limit for a [`Record`], and for a note that holds one.
const MAX_RECORD_MIB: u64 = 16;
/// The limit for a timing cache, and for TensorRT-RTX's kernels.
const MAX_AID_MIB: u64 = 1024;
const LOCK_POLL: Duration = Duration::from_millis(50);

/// Everything that a stored file depends on, by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key(BTreeMap<String, String>);

impl<const N: usize> From<[(&str, String); N]> for Key {
    fn from(parts: [(&str, String); N]) -> Self {
        Self(
            parts
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
        )
    }
}

impl Key {
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn with(&self, name: &str, value: String) -> Self {
        Self::from([(name, value)]).and(self)
    }

    pub fn and(mut self, other: &Self) -> Self {
        self.0.extend(other.0.clone());
        self
    }

    fn changes_since(&self, earlier: &Self) -> Vec<&str> {
        let names = self.0.keys().map(String::as_str);
        let has_changed = |name: &&str| earlier.get(name) != self.get(name);
        names.filter(has_changed).collect()
    }

    pub fn digest(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for (name, value) in &self.0 {
            hasher.update(format!("{name}\0{value}\0").as_bytes());
        }
        hasher.finalize().to_hex()[..32].to_owned()
    }
}

impl ImageStore for Cache {
    fn get(&self, name: &str) -> Option<Vec<u8>> {
        Some(self.read_aid(name)).filter(|image| !image.is_empty())
    }

    /// Losing an image costs only time.
    fn put(&self, name: &str, image: &[u8]) {
        if let Err(cause) = self.write(name, image) {
            gst::warning!(LOAD, "{cause}");
        }
    }
}

/// What an engine was built from. It is kept beside the engine, to explain later builds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub model: String,
    pub key: Key,
}

impl Record {
    pub fn new(model: &Path, key: Key) -> Self {
        Self {
            model: absolute_name(model),
            key,
        }
    }
}

/// A record or a note, if the file holds one.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&file::read(path, MAX_RECORD_MIB).ok()?).ok()
}

/// How a [`Record`] names a model.
pub fn absolute_name(model: &Path) -> String {
    let resolved = model.canonicalize();
    resolved.as_deref().unwrap_or(model).display().to_string()
}

/// GLib also takes a relative `XDG_CACHE_HOME` and an empty `HOME`, with which the cache would move
/// with the working folder.
fn user_cache_folder() -> Option<PathBuf> {
    let folder = glib::user_cache_dir();
    if folder.is_absolute() {
        return Some(folder);
    }
    Some(std::env::home_dir()?.join(".cache"))
}

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// The folder in use, whether it exists or not.
    pub fn folder(configured: Option<&Path>) -> Option<PathBuf> {
        configured
            .map(Path::to_owned)
            .or_else(|| Some(user_cache_folder()?.join("rsinfer")))
    }

    pub fn open(configured: Option<&Path>) -> Result<Self> {
        let root = Self::folder(configured).ok_or_else(|| {
            error!(
                Runtime,
                "this user has no cache folder; set engine-cache-dir"
            )
        })?;
        let folder = root.join(FORMAT);
        fs::create_dir_all(&folder).map_err(|cause| {
            error!(
                Runtime,
                "cannot make the cache folder {}: {cause}",
                folder.display()
            )
        })?;
        gst::debug!(LOAD, "The engine cache is {}", folder.display());
        Ok(Self { folder })
    }

    /// A file's content, if it is as it was written.
    fn read(&self, name: &str, limit_mib: u64) -> Result<Vec<u8>> {
        let path = self.folder.join(name);
        let mut bytes = file::read(&path, limit_mib)
            .map_err(|cause| error!(Runtime, "cannot read {}: {cause}", path.display()))?;
        let checksum = bytes.split_off(bytes.len().saturating_sub(blake3::OUT_LEN));
        if blake3::hash(&bytes) != checksum[..] {
            bail!(Runtime, "{} is damaged", path.display());
        }
        Ok(bytes)
    }

    /// A file that only saves time: timings or kernels. Empty where there is none to use.
    pub fn read_aid(&self, name: &str) -> Vec<u8> {
        match self.read(name, MAX_AID_MIB) {
            Ok(bytes) => {
                gst::debug!(LOAD, "Using {} bytes of {name}", bytes.len());
                bytes
            }
            Err(cause) => {
                gst::debug!(LOAD, "Going without {name}: {cause}");
                Vec::new()
            }
        }
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        write_atomically(
            &self.folder.join(name),
            &[bytes, blake3::hash(bytes).as_bytes()],
        )
    }

    pub fn entry(&self, record: Record) -> Entry<'_> {
        Entry {
            cache: self,
            stem: record.key.digest(),
            record,
        }
    }

    /// The record of the plan with this length and hash.
    pub fn record_of(&self, length: usize, hash: blake3::Hash) -> Option<Record> {
        let ends_with_hash = |path: &PathBuf| {
            let mut stored = [0; blake3::OUT_LEN];
            let read = file::open_regular(path)
                .and_then(|file| file.read_exact_at(&mut stored, length as u64));
            read.is_ok() && hash == stored
        };
        let plan = self.files("plan").find(ends_with_hash)?;
        read_json(&plan.with_extension("json"))
    }

    fn files(&self, extension: &str) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let paths = entries.map(|entry| entry.path());
        paths.filter(move |path| path.extension().is_some_and(|it| it == extension))
    }
}

/// The place of one engine.
pub struct Entry<'a> {
    cache: &'a Cache,
    stem: String,
    record: Record,
}

impl Entry<'_> {
    fn path(&self, extension: &str) -> PathBuf {
        self.cache.folder.join(&self.stem).with_extension(extension)
    }

    /// Waits for any other builder of this engine. The lock ends with the file or its process.
    /// A folder that cannot be written gives no lock, and can still be read.
    pub fn lock(&self, loading: &Loading) -> Result<Option<File>> {
        // Opening a FIFO would otherwise wait for a reader.
        let opened = File::options()
            .append(true)
            .create(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(self.path("lock"));
        let Ok(file) = opened else {
            return Ok(None);
        };
        let mut announced = false;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::Error(_)) => return Ok(None),
                Err(TryLockError::WouldBlock) if loading.is_cancelled() => {
                    return Err(Error::cancelled());
                }
                Err(TryLockError::WouldBlock) => {
                    if !announced {
                        announced = true;
                        loading.info(format!(
                            "Waiting for another build of {}",
                            self.record.model
                        ));
                    }
                    std::thread::sleep(LOCK_POLL);
                }
            }
        }
    }

    /// The plan, or why there is none.
    pub fn read(&self) -> Result<Vec<u8>> {
        if self.path("plan").exists() {
            let name = format!("{}.plan", self.stem);
            return self.cache.read(&name, MAX_ENGINE_MIB);
        }
        gst::debug!(LOAD, "{} is not cached: {:?}", self.stem, self.record.key);
        let changes = self.changes_since_nearest_build();
        if changes.is_empty() {
            bail!(Runtime, "none is cached");
        }
        bail!(Runtime, "the {} changed", changes.join(" and "))
    }

    /// The parts of the key that differ from the most similar build of the same model.
    fn changes_since_nearest_build(&self) -> Vec<&str> {
        let files = self.cache.files("json");
        let records = files.filter_map(|path| read_json::<Record>(&path));
        let builds = records.filter(|record| record.model == self.record.model);
        let changes = builds.map(|build| self.record.key.changes_since(&build.key));
        changes.min_by_key(Vec::len).unwrap_or_default()
    }

    pub fn write(&self, plan: &[u8]) -> Result<()> {
        self.cache.write(&format!("{}.plan", self.stem), plan)?;
        let record =
            serde_json::to_vec_pretty(&self.record).map_err(|cause| error!(Runtime, "{cause}"))?;
        write_atomically(&self.path("json"), &[&record])
    }
}

/// A whole file that is not yet under its name.
pub struct Draft<'a> {
    file: NamedTempFile,
    path: &'a Path,
}

impl<'a> Draft<'a> {
    pub fn new(path: &'a Path, parts: &[&[u8]]) -> Result<Self> {
        let write = || {
            rlimit::check_file_size(parts.iter().map(|part| part.len() as u64).sum())?;
            let mut file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(path.with_file_name("."))?;
            parts.iter().try_for_each(|part| file.write_all(part))?;
            file.as_file().sync_all()?;
            Ok(Self { file, path })
        };
        write().map_err(|cause| cannot_write(path, &cause))
    }

    pub fn publish(self) -> Result<()> {
        let published = self.file.persist(self.path).map(drop);
        published.map_err(|failure| cannot_write(self.path, &failure.error))
    }
}

fn cannot_write(path: &Path, cause: &std::io::Error) -> Error {
    error!(Runtime, "cannot write {}: {cause}", path.display())
}

/// Readers see the old file or the whole new one, whenever the writer dies.
pub fn write_atomically(path: &Path, parts: &[&[u8]]) -> Result<()> {
    Draft::new(path, parts)?.publish()
}

pub fn hash_file(path: &Path) -> Result<String> {
    let hash = file::open_regular(path)
        .and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
    hash.map(|hash| hash.to_string())
        .map_err(|cause| error!(Model, "cannot read {}: {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    fn key(batch: u32, version: &str) -> Key {
        Key::from([
            ("shapes", batch.to_string()),
            ("TensorRT version", version.into()),
        ])
    }

    fn cache() -> (tempfile::TempDir, Cache) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(Some(folder.path())).unwrap();
        (folder, cache)
    }

    #[test]
    fn a_miss_says_what_changed() {
        let (_folder, cache) = cache();
        let read = |model, key| {
            cache
                .entry(Record::new(Path::new(model), key))
                .read()
                .map_err(|cause| cause.message)
        };
        assert_eq!(read("a.onnx", key(1, "10.3")), Err("none is cached".into()));
        cache
            .entry(Record::new(Path::new("a.onnx"), key(1, "10.3")))
            .write(b"plan")
            .unwrap();
        assert_eq!(read("a.onnx", key(1, "10.3")), Ok(b"plan".to_vec()));
        assert_eq!(read("moved/a.onnx", key(1, "10.3")), Ok(b"plan".to_vec()));
        assert_eq!(
            read("a.onnx", key(1, "10.16")),
            Err("the TensorRT version changed".into())
        );
        assert_eq!(read("b.onnx", key(2, "10.3")), Err("none is cached".into()));
    }

    #[test]
    fn damaged_files_are_not_used() {
        let (_folder, cache) = cache();
        let entry = cache.entry(Record::new(Path::new("a.onnx"), key(1, "10.3")));
        entry.write(&[7; 1000]).unwrap();
        let whole = fs::read(entry.path("plan")).unwrap();
        for damaged in [&whole[..500], &[0], &[&[8], &whole[1..]].concat()] {
            fs::write(entry.path("plan"), damaged).unwrap();
            assert!(entry.read().unwrap_err().message.ends_with("is damaged"));
        }
    }

    #[test]
    fn a_second_builder_waits_and_can_be_cancelled() {
        let (_folder, cache) = cache();
        let entry = cache.entry(Record::new(Path::new("a.onnx"), key(1, "10.3")));
        let cancelled = AtomicBool::new(true);
        let loading = Loading {
            cancelled: &cancelled,
            listener: &|_| {},
        };
        let first = entry.lock(&loading).unwrap().unwrap();
        assert_eq!(entry.lock(&loading).unwrap_err(), Error::cancelled());
        drop(first);
        assert!(entry.lock(&loading).unwrap().is_some());
    }

    #[test]
    fn a_failed_write_names_the_file_and_leaves_nothing() {
        let (_folder, cache) = cache();
        fs::create_dir(cache.folder.join("taken")).unwrap();
        assert!(
            cache
                .write("taken", b"plan")
                .unwrap_err()
                .message
                .contains("taken")
        );
        assert_eq!(fs::read_dir(&cache.folder).unwrap().count(), 1);
    }
}
