//! Device memory that two processes see: CUDA IPC.

use std::ffi::c_void;
use std::ops::Range;

use cudarc::driver::sys::CUpointer_attribute;

use super::Device;
use super::current::Handle;
use super::driver;
pub use super::driver::IpcHandle;
use super::status::call;
use crate::values::error::{Result, bail};

/// Somebody's device memory, as one call allocated it.
#[derive(Clone, Debug)]
pub struct Allocation {
    /// No other allocation of this process has it, not even a later one at the same address.
    pub id: u64,
    pub range: Range<u64>,
    context: Handle,
}

impl Allocation {
    /// The one that holds `address`. `None` for memory that CUDA IPC cannot share.
    pub fn holding(device: Device, address: u64) -> Result<Option<Self>> {
        let _current = device.primary.enter()?;
        let mut id = 0u64;
        let mut context = 0usize;
        let mut ordinal = 0u32;
        let mut is_shareable = 0u32;
        let mut attributes = [
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID,
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_CONTEXT,
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CUpointer_attribute::CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        ];
        let mut values: [*mut c_void; 4] = [
            (&raw mut id).cast(),
            (&raw mut context).cast(),
            (&raw mut ordinal).cast(),
            (&raw mut is_shareable).cast(),
        ];
        let (which, values) = (attributes.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: each value has room for its attribute. Unknown addresses give zeros.
        unsafe { call!(cuPointerGetAttributes(4, which, values, address)) }?;
        if is_shareable == 0 || context == 0 || ordinal != device.ordinal {
            return Ok(None);
        }
        // SAFETY: a context lives for as long as its memory, and is entered only for that memory.
        let context = unsafe { Handle::from_raw(context as _) };
        let _owner = context.enter()?;
        let mut base = 0;
        let mut bytes = 0;
        // SAFETY: a plain driver call with valid output pointers.
        unsafe { call!(cuMemGetAddressRange_v2(&mut base, &mut bytes, address)) }?;
        Ok(Some(Self {
            id,
            range: base..base + bytes as u64,
            context,
        }))
    }

    /// # Safety
    /// The memory must still be allocated.
    pub unsafe fn export(&self) -> Result<IpcHandle> {
        let _owner = self.context.enter()?;
        let mut handle = IpcHandle::default();
        // SAFETY: by the caller.
        unsafe { call!(cuIpcGetMemHandle(&mut handle, self.range.start)) }?;
        Ok(handle)
    }
}

/// Another process's allocation, where our kernels can read it.
pub struct Imported {
    device: Device,
    address: u64,
}

impl Imported {
    pub fn open(device: Device, handle: IpcHandle) -> Result<Self> {
        const LAZY_PEER_ACCESS: u32 = 1;
        let _current = device.home.enter()?;
        let mut address = 0;
        // SAFETY: the driver checks the handle.
        unsafe {
            call!(cuIpcOpenMemHandle_v2(
                &mut address,
                handle,
                LAZY_PEER_ACCESS
            ))
        }?;
        if address == 0 {
            bail!(Runtime, "cuIpcOpenMemHandle gave no address");
        }
        Ok(Self { device, address })
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Imported {
    fn drop(&mut self) {
        let _current = self.device.home.enter();
        // SAFETY: we have opened it.
        unsafe { driver::cuIpcCloseMemHandle(self.address) };
    }
}
