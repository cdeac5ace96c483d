//! An ONNX model and its external weights as they were at one moment, out of any writer's reach.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::onnx::{OnnxSummary, read_with_bytes};
use crate::foreign::rlimit::largest_file;
use crate::values::error::{Error, Result, bail, error};

const MAX_WEIGHTS_GIB: u64 = 32;

pub struct PrivateCopy {
    pub summary: OnnxSummary,
    pub content: Content,
}

pub enum Content {
    /// A model that holds all its weights.
    Bytes(Vec<u8>),
    /// The folder goes with this value. What has been mapped from it stays valid.
    Files { model: PathBuf, _folder: TempDir },
}

pub fn changed_in_load(path: &Path) -> Error {
    let path = path.display();
    error!(
        Model,
        "'{path}' changed while the model was loading; try again once it is written"
    )
}

/// What any write to a file, or a new file in its place, changes.
#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    modified: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> io::Result<Self> {
        let file = path.metadata()?;
        Ok(Self {
            inode: file.ino(),
            bytes: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
        })
    }
}

impl PrivateCopy {
    pub fn of(path: &Path) -> Result<Self> {
        let before = Stamp::of(path).ok();
        let (summary, bytes) = read_with_bytes(path)?;
        let content = if summary.external_files.is_empty() {
            Content::Bytes(bytes)
        } else {
            copy_files(path, &bytes, &summary.external_files)?
        };
        if Stamp::of(path).ok() != before {
            return Err(changed_in_load(path));
        }
        Ok(Self { summary, content })
    }
}

fn copy_files(model: &Path, bytes: &[u8], weights: &[PathBuf]) -> Result<Content> {
    let stamps = weights.iter().map(|path| {
        let name = path.display();
        stamp_weights(model, path)
            .map_err(|cause| error!(Model, "cannot read the weights in '{name}': {cause}"))
    });
    let stamps = stamps.collect::<Result<Vec<_>>>()?;
    let sizes = stamps.iter().map(|stamp| stamp.bytes);
    let name = model.display();
    if sizes.clone().fold(0, u64::saturating_add) > MAX_WEIGHTS_GIB << 30 {
        bail!(
            Model,
            "the weights of '{name}' are past the limit of {MAX_WEIGHTS_GIB} GiB"
        );
    }
    // Writing past the limit would raise a signal that ends the process.
    if sizes.fold(bytes.len() as u64, u64::max) > largest_file() {
        bail!(
            Model,
            "'{name}' has external weights, so it runs from a temporary copy, and that is past \
             this process's limit on file size. Raise `ulimit -f`"
        );
    }
    let content = write_folder(model, bytes, weights, &stamps).map_err(|cause| {
        error!(
            Model,
            "cannot copy '{name}' and its weights to {}: {cause}. Set TMPDIR to a folder with \
             room for them",
            std::env::temp_dir().display()
        )
    })?;
    for (path, before) in weights.iter().zip(stamps) {
        if Stamp::of(path).ok() != Some(before) {
            return Err(changed_in_load(path));
        }
    }
    Ok(content)
}

/// A link may lead to where the model itself really is, as in Hugging Face's cache, but no further.
fn stamp_weights(model: &Path, path: &Path) -> io::Result<Stamp> {
    let real = path.canonicalize()?;
    let named_folder = model.with_file_name(".").canonicalize()?;
    let real_folder = model.canonicalize()?.with_file_name("");
    if !real.starts_with(named_folder) && !real.starts_with(real_folder) {
        return Err(io::Error::other("it is a link out of the model's folder"));
    }
    if !real.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Stamp::of(path)
}

fn write_folder(
    model: &Path,
    bytes: &[u8],
    weights: &[PathBuf],
    stamps: &[Stamp],
) -> io::Result<Content> {
    let folder = tempfile::Builder::new()
        .prefix("rsinfer-model")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir()?;
    let origin = model.parent().unwrap_or(model);
    let place = |path: &Path| {
        let relative = path.strip_prefix(origin).map_err(io::Error::other)?;
        io::Result::Ok(folder.path().join(relative))
    };
    for (path, stamp) in weights.iter().zip(stamps) {
        let copy = place(path)?;
        fs::create_dir_all(copy.with_file_name(""))?;
        // A FIFO may have taken the file's place by now.
        let original = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        io::copy(&mut original.take(stamp.bytes), &mut File::create(copy)?)?;
    }
    let model = place(model)?;
    fs::write(&model, bytes)?;
    Ok(Content::Files {
        model,
        _folder: folder,
    })
}
