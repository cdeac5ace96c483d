//! Reads the files that users name, without blocking on a pipe or filling the memory.

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// The bytes of a file that [`open`] accepts.
pub fn read(path: &Path, limit_mib: u64) -> io::Result<Vec<u8>> {
    let (file, size) = open(path, limit_mib)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize)?;
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A regular file that is neither empty nor above `limit_mib`, and its size.
pub fn open(path: &Path, limit_mib: u64) -> io::Result<(File, u64)> {
    // Opening a FIFO would otherwise wait for a writer.
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    let metadata = file.metadata()?;
    let size = metadata.len();
    let fault = if metadata.is_dir() {
        "it is a folder".to_owned()
    } else if !metadata.is_file() {
        "it is not a regular file".to_owned()
    } else if size == 0 {
        "it is empty".to_owned()
    } else if size > limit_mib << 20 {
        format!("it has {size} bytes, and the limit is {limit_mib} MiB")
    } else {
        return Ok((file, size));
    };
    Err(io::Error::other(fault))
}
