//! Small libraries that stand in for NVIDIA's.

use std::path::Path;
use std::process::Command;

use super::folder::Folder;

/// Compiles C or C++ into a library at `path`, whose soname is its file name. Returns the whole path.
pub fn stand_in(folder: &Folder, path: &str, source: &str, linked_to: &[&str]) -> String {
    let suffix = if source.contains("extern \"C\"") {
        "cpp"
    } else {
        "c"
    };
    let source = folder.write(&format!("{path}.{suffix}"), source);
    let soname = Path::new(path).file_name().unwrap().display();
    let status = Command::new("cc")
        .args(["-shared", "-fPIC", "-Wl,--no-as-needed", &source])
        .arg(format!("-Wl,-soname,{soname}"))
        .args(linked_to)
        .args(["-o", &folder.path(path)])
        .status();
    assert!(status.unwrap().success());
    folder.path(path)
}

/// With the folder's stand-ins ahead of every real library.
pub fn with_stand_ins(mut command: Command, folder: &Folder) -> Command {
    let others = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    command.env("LD_LIBRARY_PATH", format!("{}:{others}", folder.path("")));
    command.env_remove("RSINFER_TENSORRT");
    command
}

/// A folder without a space in its name, which `LD_PRELOAD` would take for a separator.
pub fn plain_folder() -> Folder {
    Folder::with_prefix("rsinfer-")
}
