//! Memory that two processes map, and that either may grow.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, MemfdFlags, SealFlags, fallocate, fcntl_add_seals, memfd_create};
use rustix::io::retry_on_intr;

use crate::foreign::rlimit;

/// It grows in steps of this size.
const STEP: usize = 1 << 20;

/// The two sides take turns with it, and say over their channel whose turn it is.
pub struct SharedMemory {
    file: File,
    map: Option<MmapRaw>,
}

impl SharedMemory {
    pub fn new() -> io::Result<Self> {
        let file = memfd_create("rsinfer", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        // Were it to shrink, a read of the mapping would be a signal.
        fcntl_add_seals(&file, SealFlags::SHRINK)?;
        Ok(Self::from(file))
    }

    pub fn file(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    /// The first `bytes`. Growing keeps the content, but may move it.
    pub fn view(&mut self, bytes: usize) -> io::Result<&mut [u8]> {
        if self.map.as_ref().is_none_or(|map| map.len() < bytes) {
            let room = bytes.max(1).next_multiple_of(STEP);
            rlimit::check_file_size(room as u64)?;
            retry_on_intr(|| fallocate(&self.file, FallocateFlags::empty(), 0, room as u64))?;
            self.map = Some(MmapOptions::new().len(room).map_raw(&self.file)?);
        }
        let start = self.map.as_ref().expect("it is mapped above").as_mut_ptr();
        // SAFETY: the file has these bytes for good, and it is this side's turn.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, bytes) })
    }

    /// How many bytes either side has asked for.
    pub fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// Writes from the start on.
    pub fn writer(&mut self) -> Writer<'_> {
        Writer {
            memory: self,
            written: 0,
        }
    }
}

impl From<OwnedFd> for SharedMemory {
    fn from(file: OwnedFd) -> Self {
        Self {
            file: file.into(),
            map: None,
        }
    }
}

pub struct Writer<'a> {
    memory: &'a mut SharedMemory,
    pub written: usize,
}

impl Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let end = self.written + bytes.len();
        self.memory.view(end)?[self.written..].copy_from_slice(bytes);
        self.written = end;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
