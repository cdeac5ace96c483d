//! The loaded TensorRT, and the adapter that fits its version.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::path::{Path, PathBuf};

use once_cell::sync::OnceCell;

use super::plugins::Creator;
use super::sys::{ADAPTERS, Api, Factory, Handle};
use super::{search, workers};
use crate::foreign::library::{Library, file_of, loaded_files};
use crate::values::error::{Result, bail};
use crate::values::log::CAT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    pub rtx: bool,
    pub major: u32,
    pub minor: u32,
}

impl Release {
    /// From `getInferLibVersion`, which has one digit fewer before TensorRT 10.
    fn from_version(rtx: bool, version: i32) -> Self {
        let (version, unit) = (
            version as u32,
            if rtx || version >= 100_000 {
                10_000
            } else {
                1_000
            },
        );
        Self {
            rtx,
            major: version / unit,
            minor: version % unit / 100,
        }
    }

    /// Whether builder flags choose the precision; otherwise the ONNX file does.
    pub fn is_weakly_typed(self) -> bool {
        !self.rtx && self.major < 11
    }

    pub fn is_before_10(self) -> bool {
        !self.rtx && self.major < 10
    }

    /// Within a major version TensorRT only appends to its interfaces, and the adapter uses
    /// nothing that a major version's first release lacks. The nearest older headers come first.
    fn pick(self, offered: impl Iterator<Item = Self>) -> Option<Self> {
        offered
            .filter(|headers| (headers.rtx, headers.major) == (self.rtx, self.major))
            .min_by_key(|headers| {
                (
                    headers.minor > self.minor,
                    headers.minor.abs_diff(self.minor),
                )
            })
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "TensorRT{} {}.{}",
            if self.rtx { "-RTX" } else { "" },
            self.major,
            self.minor
        )
    }
}

/// The releases whose headers this build was compiled against.
pub fn compiled_for() -> Vec<Release> {
    ADAPTERS.iter().map(|adapter| adapter.release).collect()
}

pub struct TensorRt {
    pub release: Release,
    pub(super) api: &'static Api,
    library: Library,
    version: i32,
}

impl TensorRt {
    pub fn get() -> Result<&'static Self> {
        static LOADED: OnceCell<TensorRt> = OnceCell::new();
        LOADED.get_or_try_init(Self::load)
    }

    fn load() -> Result<Self> {
        if ADAPTERS.is_empty() {
            bail!(
                Library,
                "this build of rsinfer is CPU-only, as it found no TensorRT headers; run `make setup`"
            );
        }
        let library = search::open()?;
        // SAFETY: the signature is that of NvInferRuntime.h.
        let version =
            unsafe { library.symbol::<unsafe extern "C" fn() -> i32>("getInferLibVersion")?() };
        let release =
            Release::from_version(is_one_of(&library.path(), &["libtensorrt_rtx"]), version);
        let picked = release.pick(compiled_for().into_iter());
        let adapter = ADAPTERS
            .iter()
            .find(|adapter| Some(adapter.release) == picked);
        let Some(adapter) =
            adapter.filter(|_| release.rtx || (release.major, release.minor) >= (8, 5))
        else {
            let known: Vec<_> = compiled_for().iter().map(Release::to_string).collect();
            bail!(
                Library,
                "{} is {release}, but this build of rsinfer is for {}; install the headers of a TensorRT from 8.5 on, and build again",
                library.path().display(),
                known.join(", ")
            );
        };
        // SAFETY: the pointer is to the adapter's constant table.
        let loaded = Self {
            release,
            api: unsafe { &*adapter.api },
            library,
            version,
        };
        workers::inherit_capture_mode(&loaded.path());
        if let Err(cause) = loaded.register_plugins() {
            gst::warning!(
                CAT,
                "TensorRT's standard plugins are not available: {cause}"
            );
        }
        Ok(loaded)
    }

    fn register_plugins(&self) -> Result<()> {
        if self.release.rtx {
            return Ok(());
        }
        let plugins = self.companion("TensorRT's plugin library", "libnvinfer_plugin")?;
        // SAFETY: the signature is that of NvInferPlugin.h, and the logger is never freed.
        unsafe {
            let register = plugins.symbol::<unsafe extern "C" fn(Handle, *const c_char) -> bool>(
                "initLibNvInferPlugins",
            )?;
            if !register((self.api.logger)(), c"".as_ptr()) {
                bail!(Library, "initLibNvInferPlugins failed");
            }
        }
        Ok(())
    }

    /// Every plugin that is registered now.
    pub(super) fn plugin_creators(&self) -> Result<Vec<Creator>> {
        // SAFETY: only the address is taken.
        let registry = unsafe { self.library.symbol("getPluginRegistry") }?;
        let creator = |index| {
            let mut code = std::ptr::null();
            // SAFETY: the function is TensorRT's, and a creator owns its name.
            let name = unsafe {
                let name = (self.api.plugin_creator)(registry, index, &mut code);
                (!name.is_null()).then(|| CStr::from_ptr(name))?
            };
            let is_standard = |file: PathBuf| is_one_of(&file, &["libnvinfer_plugin.so"]);
            Some(Creator {
                name: name.to_string_lossy().into_owned(),
                is_standard: file_of(code as usize).is_some_and(is_standard),
            })
        };
        Ok((0..).map_while(creator).collect())
    }

    /// Another library of this release: the one that is loaded, else preferably from the same folder.
    fn companion(&self, what: &str, stem: &str) -> Result<Library> {
        let name = format!("{stem}.so.{}", self.release.major);
        if let Some(library) = Library::loaded(&name) {
            return Ok(library);
        }
        let beside = self.path().with_file_name(&name);
        if beside.exists() {
            Library::open(&beside)
        } else {
            Library::find(what, &[name])
        }
    }

    pub(super) fn factory(&self, name: &str) -> Result<Factory> {
        // SAFETY: only the address is taken.
        Ok(Factory(unsafe { self.library.symbol(name) }?, self.version))
    }

    pub(super) fn onnx_parser_factory(&self) -> Result<*mut c_void> {
        let stem = if self.release.rtx {
            "libtensorrt_onnxparser_rtx"
        } else {
            "libnvonnxparser"
        };
        // SAFETY: only the address is taken.
        unsafe {
            self.companion("TensorRT's ONNX parser", stem)?
                .symbol("createNvOnnxParser_INTERNAL")
        }
    }

    pub fn path(&self) -> PathBuf {
        self.library.path()
    }
}

impl fmt::Display for TensorRt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.release, self.version % 100)
    }
}

fn is_one_of(file: &Path, prefixes: &[&str]) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// NVIDIA's libraries in this process. Two versions of one are a common cause of failed loads.
pub fn loaded_libraries() -> String {
    let prefixes = [
        "libnvinfer",
        "libnvonnxparser",
        "libtensorrt",
        "libcuda",
        "libcudnn",
        "libcublas",
    ];
    let files = loaded_files()
        .into_iter()
        .filter(|file| is_one_of(file, &prefixes));
    let files: Vec<_> = files
        .map(|file| file.canonicalize().unwrap_or(file).display().to_string())
        .collect();
    files.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(major: u32, minor: u32) -> Release {
        Release {
            rtx: major == 1,
            major,
            minor,
        }
    }

    #[test]
    fn versions_of_both_numberings_are_read() {
        assert_eq!(Release::from_version(false, 8503), release(8, 5));
        assert_eq!(Release::from_version(false, 101_601), release(10, 16));
        assert_eq!(Release::from_version(true, 10_400), release(1, 4));
    }

    #[test]
    fn the_nearest_headers_of_the_same_major_version_are_picked() {
        let offered = [
            release(1, 4),
            release(10, 3),
            release(10, 16),
            release(11, 4),
        ];
        let pick = |major, minor| release(major, minor).pick(offered.into_iter());
        assert_eq!(pick(10, 16), Some(release(10, 16)));
        assert_eq!(pick(10, 15), Some(release(10, 3)));
        assert_eq!(pick(11, 0), Some(release(11, 4)));
        assert_eq!(pick(8, 6), None);
    }
}
