//! Device memory and pinned host memory.

use std::ops::{Deref, DerefMut};

use cudarc::driver::sys;

use super::current::Handle;
use super::status::call;
use super::{Device, driver};
use crate::values::error::Result;

/// Uninitialised device memory, aligned to 256 bytes. Its address is never null.
#[derive(Debug)]
pub struct DeviceBuffer {
    context: Handle,
    address: u64,
    bytes: usize,
}

impl DeviceBuffer {
    /// Memory for our own kernels.
    pub fn new(device: Device, bytes: usize) -> Result<Self> {
        Self::allocate(device.home, bytes)
    }

    /// Memory that we copy to, and that the application's kernels read.
    pub fn for_application(device: Device, bytes: usize) -> Result<Self> {
        Self::allocate(device.primary, bytes)
    }

    fn allocate(context: Handle, bytes: usize) -> Result<Self> {
        let _current = context.enter()?;
        let mut address = 0;
        // SAFETY: a plain driver call with a valid output pointer.
        unsafe { call!(cuMemAlloc_v2(&mut address, bytes.max(1))) }
            .map_err(|cause| cause.during(format_args!("allocating {bytes} bytes on the GPU")))?;
        Ok(Self {
            context,
            address,
            bytes,
        })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        let _current = self.context.enter();
        // SAFETY: we own the allocation, and the driver waits for work that uses it.
        unsafe { driver::cuMemFree_v2(self.address) };
    }
}

/// Zeroed, page-locked host memory that kernels can reach at the same address.
#[derive(Debug)]
pub struct PinnedBuffer {
    context: Handle,
    address: usize,
    bytes: usize,
}

impl PinnedBuffer {
    pub fn new(device: Device, bytes: usize) -> Result<Self> {
        let _current = device.home.enter()?;
        let mut pointer = std::ptr::null_mut();
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: on success the allocation holds at least `bytes`.
        unsafe {
            call!(cuMemHostAlloc(&mut pointer, bytes.max(1), flags)).map_err(|cause| {
                cause.during(format_args!("allocating {bytes} bytes of pinned memory"))
            })?;
            pointer.cast::<u8>().write_bytes(0, bytes);
        }
        Ok(Self {
            context: device.home,
            address: pointer as usize,
            bytes,
        })
    }

    pub fn address(&self) -> u64 {
        self.address as u64
    }
}

impl Deref for PinnedBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: we own these initialised bytes.
        unsafe { std::slice::from_raw_parts(self.address as *const u8, self.bytes) }
    }
}

impl DerefMut for PinnedBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: we own these initialised bytes.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.bytes) }
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        let _current = self.context.enter();
        // SAFETY: we own the allocation.
        unsafe { driver::cuMemFreeHost(self.address as *mut _) };
    }
}
