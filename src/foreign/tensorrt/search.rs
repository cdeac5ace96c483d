//! Decides which of the installed TensorRTs a process gets. Plugins register with the one that
//! they are linked to, and an engine loads only in the one that built it, so there must be one.

use std::path::{Path, PathBuf};

use super::sys::compiled_for;
use crate::foreign::library::{self, Library};
use crate::values::error::{Result, bail};
use crate::values::log::LOAD;

/// Names a TensorRT library to use instead of the first one found.
const OVERRIDE: &str = "RSINFER_TENSORRT";
/// DeepStream's inference library, which is linked to DeepStream's TensorRT.
const DEEPSTREAM_USER: &str = "libnvds_infer.so";
/// In order of preference, each with whether it is RTX and its major version. Most DeepStream
/// releases come with 10.
const KNOWN: [(&str, bool, u32); 4] = [
    ("libnvinfer.so.10", false, 10),
    ("libnvinfer.so.11", false, 11),
    ("libnvinfer.so.8", false, 8),
    ("libtensorrt_rtx.so.1", true, 1),
];

pub fn open() -> Result<Library> {
    if let Some(path) = std::env::var_os(OVERRIDE) {
        gst::debug!(LOAD, "{OVERRIDE} names the TensorRT to use");
        return Library::open(Path::new(&path)).map_err(|cause| cause.during(OVERRIDE));
    }
    if let Some(file) = loaded() {
        gst::debug!(LOAD, "The process has loaded a TensorRT already");
        return Library::open(&file);
    }
    if let Some(name) = library::locate(DEEPSTREAM_USER).and_then(|user| linked_to(&user))
        && let Ok(library) = Library::find("TensorRT", &[name])
    {
        gst::debug!(LOAD, "Taking the TensorRT that DeepStream is linked to");
        return Ok(library);
    }
    let adapters = compiled_for();
    let has_adapter = |rtx, major| (adapters.iter()).any(|it| (it.rtx, it.major) == (rtx, major));
    let mut known = KNOWN.to_vec();
    known.sort_by_key(|&(_, rtx, major)| !has_adapter(rtx, major));
    // Those without an adapter come last, and only serve to say which headers are missing.
    let names = known.iter().map(|&(name, ..)| name);
    let names: Vec<_> = names.chain(["libnvinfer.so"]).collect();
    Library::find("TensorRT", &names)
}

/// Refuses a custom library that would bring another TensorRT than the one that is to be used.
pub fn check_custom_library(path: &Path) -> Result<()> {
    let Some(needed) = linked_to(path) else {
        return Ok(());
    };
    let in_use = match std::env::var_os(OVERRIDE) {
        Some(_) => open().ok().map(|library| library.path()),
        None => loaded(),
    };
    if let Some(in_use) = in_use
        && Library::loaded(&needed).is_none()
    {
        bail!(
            Library,
            "{} is linked to {needed}, but this process uses {}. Two TensorRTs share neither \
             plugins nor engines: build the library with the one in use",
            path.display(),
            in_use.display()
        );
    }
    Ok(())
}

/// The one that the application, DeepStream or a custom library has loaded.
fn loaded() -> Option<PathBuf> {
    let mut files = library::loaded_files().into_iter();
    files.find(|file| is_tensorrt(&file.file_name().unwrap_or_default().to_string_lossy()))
}

fn linked_to(user: &Path) -> Option<String> {
    let mut needed = library::dependencies(user).into_iter();
    needed.find(|name| is_tensorrt(name))
}

fn is_tensorrt(name: &str) -> bool {
    name.starts_with("libnvinfer.so") || name.starts_with("libtensorrt_rtx.so")
}
