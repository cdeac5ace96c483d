//! Loads a user's library so that nothing that later happens to its file matters.
//!
//! The loader maps a file, so overwriting it would change running code. The library is loaded
//! from its own path, which keeps `$ORIGIN` and `dladdr` right and lets the whole process share
//! it, and its pages are then replaced with a copy.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::image::{self, Image};
use crate::foreign::library::Library;
use crate::foreign::{file, rlimit};
use crate::values::error::{Result, error};
use crate::values::log::LOAD;

const MAX_MIB: u64 = 4096;
/// A larger dependency is a vendor's runtime, which is not worth a copy.
const MAX_DEPENDENCY_BYTES: u64 = 64 << 20;

/// One version of a library. None is ever unloaded.
struct Loaded {
    path: PathBuf,
    identity: (u64, u64),
    digest: blake3::Hash,
    library: Arc<Library>,
    /// The loader and `identity` know libraries by their inodes, which no other file may inherit.
    _files: Vec<File>,
}

static LOADED: Mutex<Vec<Loaded>> = Mutex::new(Vec::new());

/// The library as its file is now.
pub fn load(name: &Path) -> Result<Arc<Library>> {
    let failed = |cause: io::Error| error!(Library, "{}: {cause}", name.display());
    let path = name.canonicalize().map_err(failed)?;
    let (file, _) = file::open(&path, MAX_MIB).map_err(failed)?;
    let digest = digest(&file).map_err(failed)?;
    image::check_length(&file).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    let identity = (metadata.dev(), metadata.ino());

    let mut loaded = LOADED.lock();
    let is_known = |old: &&Loaded| old.path == path || old.identity == identity;
    let mut versions = loaded.iter().filter(is_known);
    let is_rebuilt = versions.clone().next().is_some();
    if let Some(same) = versions.find(|old| old.digest == digest) {
        gst::debug!(LOAD, "{} is loaded already", path.display());
        return Ok(same.library.clone());
    }
    // By this path or inode, the loader would answer with the earlier version.
    let (library, files) = if is_rebuilt {
        gst::debug!(LOAD, "{} has changed; loading a copy", path.display());
        let (library, mut files) = load_copy(&path, &file)?;
        files.push(file);
        (library, files)
    } else {
        load_in_place(&path, file)?
    };
    let library = Arc::new(library);
    loaded.push(Loaded {
        path,
        identity,
        digest,
        library: library.clone(),
        _files: files,
    });
    Ok(library)
}

fn digest(file: &File) -> io::Result<blake3::Hash> {
    Ok(blake3::Hasher::new().update_reader(file)?.finalize())
}

/// Also detaches the dependencies that come from the library's folder. What the process had
/// loaded before stays as it is, since other threads may be writing to it.
fn load_in_place(path: &Path, file: File) -> Result<(Library, Vec<File>)> {
    let folder = path.parent().unwrap_or(path);
    let earlier = Image::all();
    let library = Library::open(path)?;
    let mut files = vec![file];
    for image in Image::all() {
        if earlier.contains(&image) || !image.path.starts_with(folder) {
            continue;
        }
        let Ok((file, bytes)) = file::open(&image.path, MAX_MIB) else {
            continue;
        };
        if image.path == path || bytes <= MAX_DEPENDENCY_BYTES {
            // SAFETY: a library and its dependencies are never unloaded.
            unsafe { image.detach() };
            files.push(file);
        }
    }
    Ok((library, files))
}

/// The copy lies beside the library while it loads. Where that folder is read-only it is in
/// memory, and has the dependencies that the earlier version loaded.
fn load_copy(path: &Path, file: &File) -> Result<(Library, Vec<File>)> {
    let failed = |cause: io::Error| error!(Library, "cannot copy {}: {cause}", path.display());
    if let Ok(copy) = copy_beside(path, file) {
        let kept = copy.as_file().try_clone().map_err(failed)?;
        return load_in_place(copy.path(), kept);
    }
    let copy = copy_to_memory(file).map_err(failed)?;
    let name = format!("/proc/self/fd/{}", copy.as_raw_fd());
    let library = Library::open(Path::new(&name)).map_err(|cause| cause.during(path.display()))?;
    Ok((library, vec![copy]))
}

fn copy_beside(path: &Path, file: &File) -> io::Result<NamedTempFile> {
    let mut prefix = path.file_name().unwrap_or_default().to_owned();
    prefix.push(".");
    let copy = NamedTempFile::with_prefix_in(prefix, path.parent().unwrap_or(path))?;
    fill(copy.as_file(), file)?;
    Ok(copy)
}

fn copy_to_memory(file: &File) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"custom-lib".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and has no other owner.
    let copy = unsafe { File::from_raw_fd(descriptor) };
    fill(&copy, file)?;
    Ok(copy)
}

fn fill(mut copy: &File, mut original: &File) -> io::Result<()> {
    let bytes = original.metadata()?.len();
    rlimit::check_file_size(bytes)?;
    original.rewind()?;
    io::copy(&mut original.take(bytes), &mut copy)?;
    image::check_length(copy)
}
