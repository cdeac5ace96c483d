//! The CPU backend's copies from and to a GPU.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Column;
use crate::foreign::cuda::{Device, DeviceBuffer, Stream};
use crate::values::error::Result;
use crate::values::image::{Frame, Image};

/// Brings input from device memory, where a GPU decodes and the CPU infers.
pub struct Downloader {
    gpu_id: u32,
    stream: Option<Stream>,
    copy: Vec<u8>,
    /// The picture in `copy`, which neighbouring crops share.
    copied: Option<Image>,
}

impl Downloader {
    pub fn new(gpu_id: u32) -> Self {
        Self {
            gpu_id,
            stream: None,
            copy: Vec::new(),
            copied: None,
        }
    }

    /// The next picture is a new one, even at the same address.
    pub fn begin_batch(&mut self) {
        self.copied = None;
    }

    fn stream(&mut self) -> Result<&Stream> {
        let device = Device::open(self.gpu_id)?;
        let stream = self.stream.take().map_or_else(|| Stream::new(device), Ok)?;
        Ok(self.stream.insert(stream))
    }

    /// # Safety
    /// The frame's memory must be valid.
    pub unsafe fn on_host(&mut self, frame: &Frame) -> Result<Image> {
        if frame.memory.is_on_host() {
            return Ok(frame.image);
        }
        if self.copied != Some(frame.image) {
            self.copy.resize(frame.image.bytes(), 0);
            let mut to = self.copy.as_mut_ptr() as u64;
            let stream = self.stream()?;
            for span in frame.image.spans() {
                // SAFETY: by the caller; `copy` holds all spans, and outlives the wait.
                unsafe { stream.copy(to, span.start, (span.end - span.start) as usize) }?;
                stream.synchronize()?;
                to += span.end - span.start;
            }
            self.copied = Some(frame.image);
        }
        Ok(frame.image.moved_to(self.copy.as_ptr() as u64))
    }

    /// # Safety
    /// `address` must be that of `out.len()` bytes of host or device memory.
    pub unsafe fn read(&mut self, address: u64, out: &mut [u8]) -> Result<()> {
        // SAFETY: by the caller. Without a GPU there is no device memory.
        unsafe {
            if !Device::is_present() {
                std::ptr::copy_nonoverlapping(address as *const u8, out.as_mut_ptr(), out.len());
                return Ok(());
            }
            let stream = self.stream()?;
            stream.copy(out.as_mut_ptr() as u64, address, out.len())?;
            stream.synchronize()
        }
    }
}

/// Free device memory, each with the index of the output that it is for.
type Pool = Mutex<Vec<(usize, DeviceBuffer)>>;

/// Gives outputs a device copy, for readers that were written for nvinfer and use it unchecked.
pub struct Uploader {
    stream: Stream,
    largest_batch: usize,
    pool: Arc<Pool>,
}

/// Returns its memory to the pool once no view of the output is left.
struct Lease {
    entry: Option<(usize, DeviceBuffer)>,
    pool: Weak<Pool>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            pool.lock().extend(self.entry.take());
        }
    }
}

impl Uploader {
    pub fn new(device: Device, largest_batch: usize) -> Result<Self> {
        Ok(Self {
            stream: Stream::new(device)?,
            largest_batch,
            pool: Arc::default(),
        })
    }

    pub fn upload(&self, outputs: &mut [Column]) -> Result<()> {
        for (index, column) in outputs.iter_mut().enumerate() {
            let mut bytes = column.info.bytes() * self.largest_batch;
            if column.info.varies() {
                // The pool then has a few sizes for this output, instead of every one.
                bytes = bytes.next_power_of_two();
            }
            let memory = self.take(index, bytes)?;
            assert!(column.host.len() <= memory.bytes());
            let from = column.host.as_ptr() as u64;
            // SAFETY: the memory has room, and both outlive the wait.
            unsafe { self.stream.copy(memory.address(), from, column.host.len()) }?;
            self.stream.synchronize()?;
            column.device = memory.address();
            column.host = column.host.clone().holding(Lease {
                entry: Some((index, memory)),
                pool: Arc::downgrade(&self.pool),
            });
        }
        Ok(())
    }

    fn take(&self, output: usize, bytes: usize) -> Result<DeviceBuffer> {
        let mut pool = self.pool.lock();
        let fits =
            |(index, memory): &(usize, DeviceBuffer)| *index == output && memory.bytes() >= bytes;
        match pool.iter().position(fits) {
            Some(free) => Ok(pool.swap_remove(free).1),
            None => DeviceBuffer::for_application(self.stream.device(), bytes),
        }
    }
}
