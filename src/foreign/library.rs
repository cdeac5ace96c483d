//! Finds and opens the shared libraries that are loaded at run time.

use std::ffi::{CStr, OsStr, c_void};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::endian::AnyEndian;
use libloading::os::unix::{Library as Handle, RTLD_LAZY, RTLD_LOCAL};

use crate::values::error::{Result, error};
use crate::values::log::LOAD;

/// Searched after the loader's own path.
const VENDOR_FOLDERS: &[&str] = &[
    "/opt/nvidia/deepstream/deepstream/lib",
    "/usr/local/cuda/lib64",
    // JetPack 6 and later, and JetPack 5.
    #[cfg(target_arch = "aarch64")]
    "/usr/lib/aarch64-linux-gnu/nvidia",
    #[cfg(target_arch = "aarch64")]
    "/usr/lib/aarch64-linux-gnu/tegra",
];

/// An open library. It is never unloaded: NVIDIA's libraries and TensorRT plugins leave
/// callbacks behind, and metadata can outlive every element.
#[derive(Debug)]
pub struct Library {
    handle: Handle,
    name: PathBuf,
}

impl Library {
    /// Opens exactly this file, or this name on the loader's path.
    pub fn open(name: &Path) -> Result<Self> {
        // SAFETY: runs the initialisers of a library that the user installed or named.
        let handle =
            unsafe { Handle::open(Some(name), RTLD_LAZY | RTLD_LOCAL | libc::RTLD_NODELETE) };
        match handle {
            Ok(handle) => {
                gst::debug!(LOAD, "Opened {}", name.display());
                Ok(Self {
                    handle,
                    name: name.to_owned(),
                })
            }
            Err(cause) => Err(error!(Library, "{}", loader_message(&cause))),
        }
    }

    /// The library with this soname, wherever it came from, if the process has loaded it.
    pub fn loaded(name: &str) -> Option<Self> {
        let flags = RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        // SAFETY: nothing is loaded, so no initialiser runs.
        let handle = unsafe { Handle::open(Some(name), flags) }.ok()?;
        Some(Self {
            handle,
            name: name.into(),
        })
    }

    /// Opens the first of `names` on the loader's path, in rsinfer's own library folder or in
    /// NVIDIA's folders. `what` names the product in the error.
    pub fn find(what: &str, names: &[impl AsRef<str>]) -> Result<Self> {
        let folders = search_folders();
        let mut broken = None;
        for name in names.iter().map(AsRef::as_ref) {
            let beside = folders
                .iter()
                .map(|folder| folder.join(name))
                .filter(|path| path.exists());
            for path in std::iter::once(PathBuf::from(name)).chain(beside) {
                match Self::open(&path) {
                    Ok(library) => return Ok(library),
                    Err(cause) if cause.message.starts_with(&format!("{name}: cannot open")) => {}
                    Err(cause) => broken = broken.or(Some((path, cause))),
                }
            }
        }
        if let Some((path, cause)) = broken {
            return Err(error!(
                Library,
                "{what} ({}) does not load: {cause}",
                path.display()
            ));
        }
        let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
        let folders: Vec<_> = folders
            .iter()
            .map(|folder| folder.display().to_string())
            .collect();
        Err(error!(
            Library,
            "{what} was not found: looked for {} in LD_LIBRARY_PATH, the system's library \
             folders, {}",
            names.join(", "),
            folders.join(", ")
        ))
    }

    /// The function or variable `name`.
    ///
    /// # Safety
    /// `T` must be the symbol's function pointer or pointer type.
    pub unsafe fn symbol<T: Copy>(&self, name: &str) -> Result<T> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        unsafe { self.handle.get::<T>(name) }
            .map(|symbol| *symbol)
            .map_err(|_| error!(Library, "{} has no symbol {name}", self.name.display()))
    }

    /// The file that the loader chose.
    pub fn path(&self) -> PathBuf {
        let name = self.name.file_name();
        let found = loaded_files()
            .into_iter()
            .find(|path| *path == self.name || path.file_name() == name);
        found.unwrap_or_else(|| self.name.clone())
    }
}

fn loader_message(cause: &libloading::Error) -> String {
    std::error::Error::source(cause).map_or_else(|| cause.to_string(), ToString::to_string)
}

/// Where a library lies, in `LD_LIBRARY_PATH` or the folders of [`Library::find`]. It loads none.
pub fn locate(name: &str) -> Option<PathBuf> {
    let named = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders = std::env::split_paths(&named).chain(search_folders());
    let mut paths = folders.map(|folder| folder.join(name));
    paths.find(|path| path.is_file())
}

/// The sonames that a library is linked to, without loading it. Empty where it cannot be read.
pub fn dependencies(path: &Path) -> Vec<String> {
    let read = || -> Option<Vec<String>> {
        let file = path.is_file().then(|| File::open(path).ok())??;
        let mut elf = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
        let entries = elf.dynamic().ok()??.into_iter();
        let needed = entries.filter(|entry| entry.d_tag == elf::abi::DT_NEEDED);
        let offsets: Vec<_> = needed.map(|entry| entry.d_val() as usize).collect();
        let (_, strings) = elf.dynamic_symbol_table().ok()??;
        let name = |offset| Some(strings.get(offset).ok()?.to_owned());
        offsets.into_iter().map(name).collect()
    };
    read().unwrap_or_default()
}

/// Points an open library's import at our function, for good. It need not have that import.
///
/// # Safety
/// `ours` must have the import's signature. GStreamer never unloads a plugin, so it stays valid.
pub unsafe fn redirect_import(library: &Path, import: &str, ours: *const c_void) {
    let redirect = |object: plthook::ObjectFile| {
        // SAFETY: by the caller.
        unsafe { object.replace(import, ours) }.map(|mut for_good| for_good.discard())
    };
    if let Err(cause) = plthook::ObjectFile::open_file(library).and_then(redirect) {
        gst::debug!(LOAD, "{} keeps its {import}: {cause}", library.display());
    }
}

/// The shared object or program that holds an address.
pub fn file_of(address: usize) -> Option<PathBuf> {
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: any address may be asked about; on success the name is a C string.
    let name = unsafe {
        if libc::dladdr(address as *const c_void, info.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

/// Every shared object in this process.
pub fn loaded_files() -> Vec<PathBuf> {
    unsafe extern "C" fn collect(
        info: *mut libc::dl_phdr_info,
        _: usize,
        files: *mut c_void,
    ) -> i32 {
        // SAFETY: the loader passes a valid record, and `files` is the vector below.
        let (name, files) = unsafe {
            (
                CStr::from_ptr((*info).dlpi_name),
                &mut *files.cast::<Vec<PathBuf>>(),
            )
        };
        files.push(OsStr::from_bytes(name.to_bytes()).into());
        0
    }
    let mut files = Vec::<PathBuf>::new();
    // SAFETY: `collect` runs only during this call.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut files).cast()) };
    files
}

/// An installation keeps bundled libraries in `rsinfer/` beside `gstreamer-1.0/`, or in
/// `lib/rsinfer/` of its prefix.
fn search_folders() -> Vec<PathBuf> {
    let own = own_file();
    let above = own.iter().flat_map(|file| file.ancestors().skip(2).take(2));
    let bundled = above.flat_map(|folder| [folder.join("rsinfer"), folder.join("lib/rsinfer")]);
    bundled
        .filter(|folder| folder.is_dir())
        .chain(VENDOR_FOLDERS.iter().map(PathBuf::from))
        .collect()
}

/// The plugin or program that holds this code.
pub fn own_file() -> Option<PathBuf> {
    let path = file_of(own_file as *const () as usize)?;
    if path.extension() == Some(OsStr::new("so")) {
        path.canonicalize().ok()
    } else {
        std::env::current_exe().ok()
    }
}
