//! Other programs, run with this build's plugin and a registry cache of their own.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::folder::{Folder, in_repository};

/// Cargo builds it with the library that the tests link, and leaves it beside them. The copy in
/// the folder above is only refreshed by `cargo build`.
pub fn built_plugin() -> PathBuf {
    let tests = std::env::current_exe().unwrap();
    tests.with_file_name("libgstrsinfer.so")
}

impl Folder {
    /// Puts the plugin into the subfolder `plugins`.
    pub fn with_plugin(self) -> Self {
        std::fs::create_dir(self.path("plugins")).unwrap();
        std::os::unix::fs::symlink(built_plugin(), self.path("plugins/libgstrsinfer.so")).unwrap();
        self
    }

    /// Adds `parsers.so`, from `tests/libraries/parsers.cpp`.
    pub fn add_parsers(&self) {
        static LIBRARY: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let folder = Folder::empty();
            let mut compiler = Command::new("g++");
            compiler.args(["-std=c++17", "-shared", "-fPIC", "-o"]);
            compiler.arg(folder.path("built.so"));
            output(compiler.arg(in_repository("tests/libraries/parsers.cpp")));
            folder.read("built.so")
        });
        self.write("parsers.so", &*LIBRARY);
    }

    /// It starts in the repository, wherever another test has taken this process.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(in_repository(""))
            .env("GST_PLUGIN_PATH", self.path("plugins"))
            .env("GST_REGISTRY", self.path("registry.bin"))
            .env_remove("RSINFER_REPLACE_NVINFER");
        command
    }
}

/// What a command that must succeed prints.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let result = command.output().unwrap();
    let complaints = String::from_utf8_lossy(&result.stderr);
    assert!(result.status.success(), "{command:?}: {complaints}");
    String::from_utf8(result.stdout).unwrap()
}
