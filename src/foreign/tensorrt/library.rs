//! The loaded TensorRT, and the adapter that fits its version.

use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};

use once_cell::sync::OnceCell;

use super::plugins::Creator;
use super::release::{Release, Version};
use super::sys::{ADAPTERS, Adapter, Api, Factory, Handle, compiled_for};
use super::{search, workers};
use crate::foreign::exit;
use crate::foreign::library::{Library, file_of, loaded_files};
use crate::values::error::{Result, bail};
use crate::values::log::LOAD;

pub struct TensorRt {
    pub version: Version,
    pub(super) api: &'static Api,
    library: Library,
    /// The version as the library gives it.
    number: i32,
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
                "this build of rsinfer is CPU-only, as it found no TensorRT headers; run \
                 `make setup`"
            );
        }
        let library = search::open()?;
        // SAFETY: the signature is that of NvInferRuntime.h.
        let number =
            unsafe { library.symbol::<unsafe extern "C" fn() -> i32>("getInferLibVersion")?() };
        let path = library.path();
        let version = Version::new(is_one_of(&path, &["libtensorrt_rtx"]), number);
        let adapter = adapter_for(version.release, &path)?;
        gst::debug!(
            LOAD,
            "Using {version} at {}, through the adapter for {}",
            path.display(),
            adapter.release
        );
        let loaded = Self {
            version,
            // SAFETY: the pointer is to the adapter's constant table.
            api: unsafe { &*adapter.api },
            library,
            number,
        };
        exit::stay_ahead_of(&loaded.path());
        workers::inherit_capture_mode(&loaded.path());
        if let Err(cause) = loaded.register_plugins() {
            gst::warning!(
                LOAD,
                "TensorRT's standard plugins are not available: {cause}"
            );
        }
        Ok(loaded)
    }

    fn register_plugins(&self) -> Result<()> {
        if self.version.release.rtx {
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

    /// Another library of this release: the loaded one, else preferably from the same folder.
    fn companion(&self, what: &str, stem: &str) -> Result<Library> {
        let name = format!("{stem}.so.{}", self.version.release.major);
        if let Some(library) = Library::loaded(&name) {
            return Ok(library);
        }
        let beside = self.path().with_file_name(&name);
        let library = if beside.exists() {
            Library::open(&beside)?
        } else {
            Library::find(what, &[name])?
        };
        exit::stay_ahead_of(&library.path());
        Ok(library)
    }

    pub(super) fn factory(&self, name: &str) -> Result<Factory> {
        // SAFETY: only the address is taken.
        Ok(Factory(unsafe { self.library.symbol(name) }?, self.number))
    }

    pub(super) fn onnx_parser_factory(&self) -> Result<*mut c_void> {
        let stem = if self.version.release.rtx {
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

fn adapter_for(release: Release, library: &Path) -> Result<&'static Adapter> {
    let picked = release.pick(compiled_for().into_iter());
    let adapter = ADAPTERS.iter().find(|it| Some(it.release) == picked);
    if let Some(adapter) = adapter
        && release.is_supported()
    {
        return Ok(adapter);
    }
    let known: Vec<_> = compiled_for().iter().map(Release::to_string).collect();
    bail!(
        Library,
        "{} is {release}, but this build of rsinfer is for {}; install the headers of a TensorRT \
         from 8.5 on, and build again",
        library.display(),
        known.join(", ")
    )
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
