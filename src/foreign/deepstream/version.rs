//! Tells which DeepStream release is installed.

use std::path::{Path, PathBuf};

use once_cell::sync::{Lazy, OnceCell};

use super::release::{OVERRIDE, Release, SUPPORTED, Version};
use super::{Layout, sys};
use crate::foreign::library::Library;
use crate::values::error::{Result, bail, error};
use crate::values::log::LOAD;

/// The installed release, how that is known, and where its metadata library is.
pub fn describe() -> Result<String> {
    let found = installed()?;
    let path = found.path.display();
    Ok(format!("{} ({}), {path}", found.release, found.evidence))
}

/// The family whose structs custom libraries and surfaces have: the override, else the installed
/// one, else the newest.
pub fn abi_version() -> Result<Version> {
    abi_release()?.family()
}

pub(super) fn abi_release() -> Result<Release> {
    static ABSENT: Lazy<bool> = Lazy::new(|| meta_library().is_err());
    static OVERRIDDEN: Lazy<Result<Option<Release>>> = Lazy::new(overridden);
    match OVERRIDDEN.clone()? {
        Some(release) => Ok(release),
        None if *ABSENT => Ok(Release { major: 9, minor: 1 }),
        None => Ok(installed()?.release),
    }
}

pub(super) fn meta_library() -> Result<&'static Library> {
    static LIBRARY: OnceCell<Library> = OnceCell::new();
    LIBRARY.get_or_try_init(|| Library::find("DeepStream", &["libnvds_meta.so"]))
}

pub(super) struct Installed {
    pub release: Release,
    evidence: &'static str,
    path: PathBuf,
}

pub(super) fn installed() -> Result<&'static Installed> {
    static INSTALLED: OnceCell<Installed> = OnceCell::new();
    INSTALLED.get_or_try_init(|| {
        let library = meta_library()?;
        let path = library.path();
        let path = path.canonicalize().unwrap_or(path);
        let named = overridden()?
            .map(|release| (release, "from RSINFER_DEEPSTREAM_VERSION"))
            .or_else(|| Some((reported(&path)?, "from nvds_version")))
            .or_else(|| Some((named_by(&path)?, "from its folder's name")));
        let (release, evidence) =
            settle(named, object_bytes(library)?).map_err(|cause| cause.during(path.display()))?;
        gst::debug!(LOAD, "DeepStream is {release} ({evidence})");
        Ok(Installed {
            release,
            evidence,
            path,
        })
    })
}

fn overridden() -> Result<Option<Release>> {
    let Some(text) = std::env::var_os(OVERRIDE).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let text = text.to_string_lossy();
    let release = Release::parse(&text).filter(|release| release.family().is_ok());
    release
        .map(Some)
        .ok_or_else(|| error!(Library, "{OVERRIDE} is '{text}'; it takes {SUPPORTED}"))
}

/// Asks the utility library of the same installation.
fn reported(meta_library: &Path) -> Option<Release> {
    let utils = Library::open(&meta_library.with_file_name("libnvds_utils.so")).ok()?;
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: the signature is that of nvds_version.h, and both pointers are valid.
    unsafe {
        let ask: unsafe extern "C" fn(*mut u32, *mut u32) = utils.symbol("nvds_version").ok()?;
        ask(&mut major, &mut minor);
    }
    Some(Release { major, minor })
}

/// NVIDIA installs into `/opt/nvidia/deepstream/deepstream-7.1/lib`.
fn named_by(meta_library: &Path) -> Option<Release> {
    let folder = meta_library.parent()?.parent()?.file_name()?;
    Release::parse(folder.to_str()?.strip_prefix("deepstream-")?)
}

/// The size of `NvDsObjectMeta` as the library itself allocates it.
fn object_bytes(library: &Library) -> Result<usize> {
    type Create = unsafe extern "C" fn(u32) -> *mut sys::BatchMeta;
    type Destroy = unsafe extern "C" fn(*mut sys::BatchMeta) -> i32;
    // SAFETY: the signatures are those of nvdsmeta.h. A new batch has its pools, whose start is
    // the same in every release.
    unsafe {
        let create: Create = library.symbol("nvds_create_batch_meta")?;
        let destroy: Destroy = library.symbol("nvds_destroy_batch_meta")?;
        let batch = create(1);
        if batch.is_null() {
            bail!(Library, "DeepStream could not create batch metadata");
        }
        let bytes = (*(*batch).object_pool).element_size;
        destroy(batch);
        Ok(bytes as usize)
    }
}

/// Checks a named release against the size of the library's objects, or tells it from that size.
fn settle(
    named: Option<(Release, &'static str)>,
    object_bytes: usize,
) -> Result<(Release, &'static str)> {
    let nine = Release { major: 9, minor: 0 };
    let (release, evidence) = match named {
        Some(named) => named,
        None if object_bytes == Layout::of(nine).object_bytes() => {
            (nine, "or a later 9.x, from the size of its objects")
        }
        None => bail!(
            Library,
            "cannot tell which DeepStream release this is (its objects have {object_bytes} \
             bytes). Set {OVERRIDE}; it takes {SUPPORTED}"
        ),
    };
    release.family()?;
    let expected = Layout::of(release).object_bytes();
    if expected != object_bytes {
        bail!(
            Library,
            "this is not DeepStream {release} ({evidence}): its objects have {object_bytes} \
             bytes, not {expected}. Correct or unset {OVERRIDE}; it takes {SUPPORTED}"
        );
    }
    Ok((release, evidence))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(name: Option<&str>, object_bytes: usize) -> Result<Version> {
        let named = name.map(|name| (Release::parse(name).unwrap(), "named"));
        settle(named, object_bytes)?.0.family()
    }

    #[test]
    fn known_releases_are_accepted() {
        assert_eq!(settled(Some("6.3"), 544), Ok(Version::V6));
        assert_eq!(settled(Some("7.1"), 544), Ok(Version::V7));
        assert_eq!(settled(Some("8.0"), 544), Ok(Version::V8));
        assert_eq!(settled(Some("9.0.2"), 552), Ok(Version::V9));
        assert_eq!(settled(None, 552), Ok(Version::V9));
    }

    #[test]
    fn unknown_ambiguous_and_contradicted_releases_are_refused() {
        for (name, bytes, cause) in [
            (Some("6.2"), 544, "DeepStream 6.2 is not supported"),
            (Some("10.0"), 552, "DeepStream 10.0 is not supported"),
            (Some("8.0"), 552, "552 bytes, not 544"),
            (Some("9.4"), 560, "560 bytes, not 552"),
            (None, 544, "cannot tell"),
        ] {
            let message = settled(name, bytes).unwrap_err().message;
            assert!(message.contains(cause), "{message}");
            assert!(message.contains(OVERRIDE), "{message}");
        }
    }

    #[test]
    fn only_the_installation_folder_names_a_release() {
        let named = |path: &str| named_by(Path::new(path)).map(|release| release.to_string());
        let installed = named("/opt/nvidia/deepstream/deepstream-7.1/lib/libnvds_meta.so");
        assert_eq!(installed.as_deref(), Some("7.1"));
        assert_eq!(named("/home/deepstream-6.3/app/lib/libnvds_meta.so"), None);
        assert_eq!(named("/opt/deepstream-app/lib/libnvds_meta.so"), None);
    }
}
