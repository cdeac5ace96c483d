//! The files of tensor dumps and replays. None can block, raise a signal or keep half a tensor.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::foreign::rlimit::largest_file;
use crate::values::error::{Result, error};
use crate::values::tensor::Shared;

fn open_regular(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    let irregular = || io::Error::other("it is not a regular file");
    // A FIFO would otherwise wait for its other end.
    let file = match options.custom_flags(libc::O_NONBLOCK).open(path) {
        Err(cause) if cause.raw_os_error() == Some(libc::ENXIO) => return Err(irregular()),
        outcome => outcome?,
    };
    if !file.metadata()?.is_file() {
        return Err(irregular());
    }
    Ok(file)
}

fn write_whole(options: &mut OpenOptions, path: &str, bytes: &[u8]) -> Result<()> {
    let mut write = || {
        let mut file = open_regular(options.create(true), path.as_ref())?;
        let before = file.metadata()?.len();
        if before + bytes.len() as u64 > largest_file() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        file.write_all(bytes)
            .inspect_err(|_| _ = file.set_len(before))
    };
    write().map_err(|cause| error!(Runtime, "cannot write {path}: {cause}"))
}

pub fn append(path: &str, bytes: &[u8]) -> Result<()> {
    write_whole(File::options().append(true), path, bytes)
}

pub fn replace(path: &str, bytes: &[u8]) -> Result<()> {
    write_whole(File::options().write(true).truncate(true), path, bytes)
}

/// A file of tensors, read one after the other.
pub struct Recording {
    file: File,
    path: PathBuf,
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self> {
        let file = open_regular(File::options().read(true), path)
            .map_err(|cause| error!(Config, "cannot open {}: {cause}", path.display()))?;
        let path = path.to_owned();
        Ok(Self { file, path })
    }

    pub fn next(&mut self, bytes: usize) -> Result<Shared<u8>> {
        let mut data = vec![0; bytes];
        self.file.read_exact(&mut data).map_err(|cause| {
            let path = self.path.display();
            error!(
                Input,
                "cannot read a further {bytes} bytes of tensors from {path}: {cause}"
            )
        })?;
        Ok(Shared::aligned(&data))
    }
}
