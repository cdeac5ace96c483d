//! Engines that rsinfer saves under nvinfer's names, and whether they still fit their model.
//!
//! nvinfer must be able to load the file, so what it was built from goes into a file beside it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::inference::engine::cache::{self, Cache, Record};
use crate::values::error::{Result, error};

const SUFFIX: &str = ".rsinfer.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Note {
    version: u32,
    /// The engine's BLAKE3 hash. An engine that another program has put in its place has another.
    engine: String,
    #[serde(flatten)]
    record: Record,
}

fn note_path(engine: &Path) -> PathBuf {
    let mut path = engine.as_os_str().to_owned();
    path.push(SUFFIX);
    path.into()
}

pub fn write(path: &Path, plan: &[u8], record: &Record) -> Result<()> {
    let note = Note {
        version: VERSION,
        engine: blake3::hash(plan).to_string(),
        record: record.clone(),
    };
    let note = serde_json::to_vec_pretty(&note).map_err(|cause| error!(Runtime, "{cause}"))?;
    // The old note must stay if the disk has no room for the new engine.
    let engine = cache::Draft::new(path, &[plan])?;
    cache::write_atomically(&note_path(path), &[&note])?;
    engine.publish()
}

/// What the engine at `path` was built from, if rsinfer built it. The cache knows those that were
/// moved without their note.
pub fn origin(path: &Path, plan: &[u8], cache: Option<&Cache>) -> Option<Record> {
    let hash = blake3::hash(plan);
    match cache::read_json::<Note>(&note_path(path)) {
        Some(note) if note.engine == hash.to_string() => Some(note.record),
        _ => cache?.record_of(plan.len(), hash),
    }
}

/// Whether the engine at `path` was built from the file at `model`, whatever that held then.
/// The two may have moved to another folder together.
pub fn is_from(record: &Record, path: &Path, model: &Path) -> bool {
    let built_from = Path::new(&record.model);
    if cache::absolute_name(model) == record.model {
        return true;
    }
    let folder = |file: &Path| file.with_file_name(".").canonicalize().ok();
    let name = |file: &Path| file.file_name().unwrap_or_default().display().to_string();
    let is_named_alike = name(built_from) == name(model) || name(path).starts_with(&name(model));
    is_named_alike && folder(path) == folder(model)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inference::engine::cache::Key;

    fn record(model: &Path) -> Record {
        Record::new(model, Key::from([("model content", "abc".to_owned())]))
    }

    #[test]
    fn an_engine_is_known_by_its_note_until_another_takes_its_place() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.onnx_b1_gpu0_fp32.engine");
        let record = record(Path::new("a.onnx"));
        write(&path, b"plan", &record).unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"plan");
        assert_eq!(origin(&path, b"plan", None), Some(record));
        assert_eq!(origin(&path, b"trtexec's", None), None);
    }

    #[test]
    fn an_engine_without_a_note_is_known_to_the_cache() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(Some(folder.path())).unwrap();
        let record = record(Path::new("a.onnx"));
        cache.entry(record.clone()).write(b"plan").unwrap();
        let moved = Path::new("moved.engine");
        assert_eq!(origin(moved, b"plan", Some(&cache)), Some(record));
        assert_eq!(origin(moved, b"nalp", Some(&cache)), None);
    }

    #[test]
    fn an_engine_belongs_to_the_model_that_moved_with_it() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        std::fs::create_dir(at("v2")).unwrap();
        let record = record(Path::new("/elsewhere/a.onnx"));
        let engine = at("a.onnx_b1_gpu0_fp32.engine");
        assert!(is_from(&record, &engine, &at("a.onnx")));
        assert!(is_from(&record, &engine, Path::new("/elsewhere/a.onnx")));
        assert!(!is_from(&record, &engine, &at("b.onnx")));
        assert!(!is_from(&record, &engine, &at("v2/a.onnx")));
    }
}
