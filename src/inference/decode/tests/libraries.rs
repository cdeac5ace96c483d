//! Custom libraries whose files change, built from `tests/libraries/versioned.c`.

use std::ffi::{CStr, OsStr, c_char};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use crate::foreign::library::Library;
use tempfile::TempDir;

use super::*;

/// A folder, whose name is not UTF-8, with a dependency that the loader finds by `$ORIGIN`.
struct Project {
    folder: TempDir,
    /// Its own, since the loader reuses any loaded library of that name.
    dependency: &'static str,
}

impl Project {
    fn new(dependency: &'static str) -> Self {
        let folder = TempDir::with_prefix(OsStr::from_bytes(b"caf\xe9")).unwrap();
        let project = Self { folder, dependency };
        project.compile(&format!("lib{dependency}.so"), &["-DDEPENDENCY"]);
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn compile(&self, name: &str, flags: &[&str]) -> Vec<u8> {
        let source = Path::new("tests/libraries/versioned.c").canonicalize();
        let mut compiler = Command::new("gcc");
        compiler.current_dir(&self.folder).arg(source.unwrap());
        compiler.args(["-shared", "-fPIC", "-o", name]).args(flags);
        assert!(compiler.status().unwrap().success());
        fs::read(self.path(name)).unwrap()
    }

    fn version(&self, number: i32) -> Vec<u8> {
        let define = format!("-DVERSION={number}");
        let link = format!("-l{}", self.dependency);
        self.compile("built.so", &[&define, "-L.", &link, "-Wl,-rpath,$ORIGIN"])
    }

    /// Overwrites the file in place, as `cp` does.
    fn install(&self, bytes: &[u8]) {
        fs::write(self.path("libcustom.so"), bytes).unwrap();
    }

    fn open(&self) -> Result<Arc<CustomLibrary>> {
        CustomLibrary::open(&self.path("libcustom.so"), true)
    }
}

fn call<T>(library: &Library, name: &str) -> T {
    // SAFETY: each function takes nothing, and each test names its type.
    unsafe { library.symbol::<extern "C" fn() -> T>(name) }.unwrap()()
}

fn version(library: &CustomLibrary) -> i32 {
    call(library.library(), "version")
}

fn own_file(library: &CustomLibrary) -> PathBuf {
    // SAFETY: the loader keeps the name.
    let name = unsafe { CStr::from_ptr(call::<*const c_char>(library.library(), "own_file")) };
    OsStr::from_bytes(name.to_bytes()).into()
}

#[test]
fn a_library_and_its_dependency_outlive_their_files() {
    let project = Project::new("outlived");
    let first = project.version(1);
    project.install(&first);
    let library = project.open().unwrap();
    assert_eq!(own_file(&library), project.path("libcustom.so"));
    for (calls, content) in (1..).zip([vec![], vec![0xcc; first.len()], project.version(2)]) {
        project.install(&content);
        fs::write(project.path("liboutlived.so"), &content).unwrap();
        assert_eq!(version(&library), 1);
        assert_eq!(call::<i32>(library.library(), "count"), 100 + calls);
    }
}

#[test]
fn each_build_loads_once_beside_the_earlier_ones() {
    let project = Project::new("rebuilt");
    let builds = [1, 2, 3].map(|number| project.version(number));
    project.install(&builds[0]);
    let first = project.open().unwrap();
    project.install(&builds[1]);
    let second = project.open().unwrap();
    fs::rename(project.path("built.so"), project.path("libcustom.so")).unwrap();
    let third = project.open().unwrap();
    assert_eq!([&first, &second, &third].map(|it| version(it)), [1, 2, 3]);
    assert_eq!(own_file(&third).parent(), Some(project.folder.path()));
    assert_eq!(fs::read_dir(&project.folder).unwrap().count(), 2);

    for (build, earlier) in builds.iter().zip([first, second, third]) {
        project.install(build);
        let again = project.open().unwrap();
        let counts = [earlier, again].map(|it| call::<i32>(it.library(), "count"));
        assert_eq!(counts, [101, 102]);
    }
}

#[test]
fn a_rebuilt_library_loads_where_no_copy_can_lie_beside_it() {
    let project = Project::new("crowded");
    // A copy's name would be too long, which stops even a user who may write anywhere.
    std::os::unix::fs::symlink("a".repeat(255), project.path("libcustom.so")).unwrap();
    let libraries = [1, 2, 3].map(|number| {
        project.install(&project.version(number));
        project.open().unwrap()
    });
    project.install(&[]);
    for (number, library) in (1..).zip(libraries) {
        assert_eq!(version(&library), number);
        assert_eq!(call::<i32>(library.library(), "count"), 101);
    }
}

#[test]
fn the_process_shares_the_library_whoever_loads_it_first() {
    for (name, is_ours_first) in [("ours", true), ("theirs", false)] {
        let project = Project::new(name);
        project.install(&project.version(1));
        let early = is_ours_first.then(|| project.open().unwrap());
        let theirs = Library::open(&project.path("libcustom.so")).unwrap();
        let ours = early.unwrap_or_else(|| project.open().unwrap());
        let counts = [&theirs, ours.library()].map(|it| call::<i32>(it, "count"));
        assert_eq!(counts, [101, 102]);
    }
}

#[test]
fn a_half_written_library_or_a_pipe_is_refused() {
    let project = Project::new("refused");
    let whole = project.version(1);
    let refusal = || project.open().unwrap_err().message;
    for (bytes, cause) in [
        (0, "empty"),
        (9, "too short"),
        (99, "truncated"),
        (5000, "truncated"),
    ] {
        project.install(&whole[..bytes]);
        assert!(refusal().contains(cause), "{}", refusal());
    }
    project.install(&whole);
    assert_eq!(version(&project.open().unwrap()), 1);

    let path = project.path("libcustom.so");
    fs::remove_file(&path).unwrap();
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
    assert!(refusal().contains("not a regular file"));
}
