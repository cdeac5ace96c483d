//! Files that are too large or are no files, the limit on file size, and the cache's place.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use crate::description::config::Precision;
use crate::description::spec::ModelSpec;
use crate::foreign::tensorrt::Version;
use crate::inference::engine::cache::{self, Cache, Key, Record};
use crate::inference::engine::tensorrt::recipe::Recipe;
use crate::inference::engine::{Loading, Notice, Sources, read_engine_file};
use crate::support::child::{child, child_argument, in_own_process, passed};

fn make_fifo(path: &Path) {
    let name = CString::new(path.as_os_str().as_bytes()).unwrap();
    // SAFETY: the name is a C string.
    assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
}

/// Puts each kind of file that must be refused at `path`, and gives `check` the reason to expect.
fn with_each_bad_file(path: &Path, limit_mib: u64, check: impl Fn(&str)) {
    make_fifo(path);
    check("not a regular file");
    fs::remove_file(path).unwrap();

    std::os::unix::fs::symlink("/dev/zero", path).unwrap();
    check("not a regular file");
    fs::remove_file(path).unwrap();

    let sparse = File::create(path).unwrap();
    sparse.set_len((limit_mib << 20) + 1).unwrap();
    check(&format!("the limit is {limit_mib} MiB"));
    fs::remove_file(path).unwrap();
}

fn record() -> Record {
    Record::new(Path::new("a.onnx"), Key::from([("shapes", "1".into())]))
}

fn in_cache(root: &Path, extension: &str) -> PathBuf {
    root.join(format!("v1/{}.{extension}", record().key.digest()))
}

#[test]
fn a_bad_engine_file_is_refused_unread() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.engine");
    with_each_bad_file(&path, 16384, |reason| {
        let message = read_engine_file(&path).unwrap_err().message;
        assert!(message.contains(reason), "{message}");
    });
}

#[test]
fn a_bad_calibration_file_is_named_and_left_unread() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scales");
    let mut spec = ModelSpec::default();
    spec.engine.onnx_file = Some("a.onnx".into());
    spec.engine.precision = Precision::Int8;
    spec.engine.int8_calib_file = Some(path.clone());
    let sources = Sources {
        library: None,
        absent_library: None,
        onnx: Some(Ok(Default::default())),
    };
    with_each_bad_file(&path, 64, |reason| {
        let notices = Mutex::new(Vec::new());
        let loading = Loading {
            cancelled: &AtomicBool::new(false),
            listener: &|notice| notices.lock().push(notice),
        };
        let recipe = Recipe::new(&spec, &sources, Version::new(false, 100_300), &loading);
        assert_eq!(recipe.unwrap().unwrap().precision, Precision::Fp16);
        let notices = notices.into_inner();
        let is_told = matches!(&notices[..], [Notice::Warning(text)] if text.contains(reason));
        assert!(is_told, "{notices:?}");
    });
}

#[test]
fn bad_files_in_the_cache_are_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::open(Some(folder.path())).unwrap();
    let entry = cache.entry(record());
    let miss = || entry.read().unwrap_err().message;
    with_each_bad_file(&in_cache(folder.path(), "plan"), 16384, |reason| {
        assert!(miss().contains(reason), "{}", miss());
        assert_eq!(cache.record_of(4, blake3::hash(b"plan")), None);
    });
    with_each_bad_file(&in_cache(folder.path(), "json"), 16, |_| {
        assert_eq!(miss(), "none is cached");
    });
    with_each_bad_file(&folder.path().join("v1/a.timings"), 1024, |_| {
        assert_eq!(cache.read_aid("a.timings"), b"");
    });

    make_fifo(&in_cache(folder.path(), "lock"));
    let loading = Loading {
        cancelled: &AtomicBool::new(false),
        listener: &|_| {},
    };
    assert!(entry.lock(&loading).unwrap().is_none());
}

#[test]
fn weights_that_are_a_fifo_are_not_hashed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("weights");
    make_fifo(&path);
    let message = cache::hash_file(&path).unwrap_err().message;
    assert!(message.contains("not a regular file"), "{message}");
}

#[test]
fn a_file_past_the_limit_on_size_is_an_error_and_not_a_signal() {
    in_own_process(|| {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(Some(folder.path())).unwrap();
        let limit = libc::rlimit {
            rlim_cur: 1000,
            rlim_max: 1000,
        };
        // SAFETY: plain calls, after which a write past the limit ends this process.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_DFL);
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
        }
        let plan = [7; 1000 - blake3::OUT_LEN + 1];
        let message = cache.entry(record()).write(&plan).unwrap_err().message;
        assert!(message.contains("`ulimit -f` allows 1000"), "{message}");
        assert_eq!(fs::read_dir(folder.path().join("v1")).unwrap().count(), 0);
        cache.entry(record()).write(&plan[1..]).unwrap();
    });
}

#[test]
fn the_cache_is_in_the_users_cache_folder() {
    if let Some(expected) = child_argument() {
        return assert_eq!(Cache::folder(None), Some(expected.into()));
    }
    for (named, expected) in [
        ("/var/stored", "/var/stored/rsinfer"),
        ("", "/home/me/.cache/rsinfer"),
        ("relative", "/home/me/.cache/rsinfer"),
    ] {
        let mut command = child(expected);
        command.env("HOME", "/home/me").env("XDG_CACHE_HOME", named);
        passed(command.spawn().unwrap());
    }
}
