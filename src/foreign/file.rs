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
    let file = open_regular(path)?;
    let size = file.metadata()?.len();
    if size == 0 {
        return Err(io::Error::other("it is empty"));
    }
    if size > limit_mib << 20 {
        let fault = format!("it has {size} bytes, and the limit is {limit_mib} MiB");
        return Err(io::Error::other(fault));
    }
    Ok((file, size))
}

/// A regular file of any size, for a reader that does not keep it in memory.
pub fn open_regular(path: &Path) -> io::Result<File> {
    // Opening a FIFO would otherwise wait for a writer.
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::other("it is a folder"));
    }
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file)
}
