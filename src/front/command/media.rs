//! Finds the pictures and videos in a folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use walkdir::{DirEntry, WalkDir};

use crate::description::file::has_suffix;

const PICTURES: &[&str] = &[
    "jpg", "jpeg", "png", "webp", "bmp", "tif", "tiff", "ppm", "pgm", "pnm", "gif", "jp2", "avif",
    "heic",
];
const VIDEOS: &[&str] = &[
    "mp4", "m4v", "mov", "mkv", "webm", "avi", "ts", "mts", "m2ts", "mpg", "mpeg", "flv", "wmv",
    "3gp", "ogv", "h264", "h265", "264", "265", "hevc", "mjpeg", "y4m",
];
const MOST_FILES: usize = 10_000_000;

pub fn is_picture(path: &Path) -> bool {
    has_suffix(path, PICTURES)
}

pub fn is_picture_or_video(path: &Path) -> bool {
    is_picture(path) || has_suffix(path, VIDEOS)
}

/// Such as `.git`, and the `._photo.jpg` and `__MACOSX` that macOS leaves in archives.
pub fn is_hidden(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX"
}

/// The wanted files in a folder and below it, in the order of their names. `left_out` is a folder
/// to pass over. A link that leads nowhere is listed, so that it is reported when it is read.
pub fn list(
    folder: &Path,
    is_wanted: fn(&Path) -> bool,
    left_out: Option<&Path>,
) -> Result<Vec<PathBuf>> {
    let left_out = left_out.and_then(|path| path.canonicalize().ok());
    let is_left_out = |entry: &DirEntry| {
        left_out.is_some()
            && entry.file_type().is_dir()
            && entry.path().canonicalize().ok() == left_out
    };
    let is_entered = |entry: &DirEntry| {
        entry.depth() == 0 || !(is_hidden(entry.file_name()) || is_left_out(entry))
    };
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(is_entered) {
        let path = match entry {
            Ok(entry) if entry.file_type().is_file() => entry.into_path(),
            Ok(_) => continue,
            Err(cause) if cause.loop_ancestor().is_some() => continue,
            Err(cause) => match cause.path() {
                Some(path) if path.is_symlink() && !path.exists() => path.to_owned(),
                _ => {
                    return Err(cause).with_context(|| format!("cannot list {}", folder.display()));
                }
            },
        };
        if is_wanted(&path) {
            files.push(path);
        }
        if files.len() > MOST_FILES {
            bail!("{} has more than {MOST_FILES} files", folder.display());
        }
    }
    Ok(files)
}
