//! The little that an exchange of arrays with the application needs. It makes no context of ours.

use std::ptr::null_mut;

use cudarc::driver::sys::{CUpointer_attribute, CUstream};

use super::Device;
use super::current::Handle;
use super::status::call;
use crate::values::error::Result;

/// `CU_STREAM_LEGACY`.
const DEFAULT_STREAM: usize = 1;

pub fn wait_for_default_stream(gpu_id: u32) -> Result<()> {
    Device::count()?;
    let (mut device, mut primary) = (0, null_mut());
    // SAFETY: plain driver calls with valid output pointers. The context is never released.
    unsafe {
        call!(cuDeviceGet(&mut device, gpu_id as i32))?;
        call!(cuDevicePrimaryCtxRetain(&mut primary, device))?;
        let _current = Handle::from_raw(primary).enter()?;
        call!(cuStreamSynchronize(DEFAULT_STREAM as CUstream))
    }
}

pub fn gpu_of(address: u64) -> Result<i32> {
    let mut which = CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    let mut ordinal = 0i32;
    let mut value = (&raw mut ordinal).cast();
    // SAFETY: the value has its attribute's type.
    unsafe { call!(cuPointerGetAttributes(1, &mut which, &mut value, address)) }?;
    Ok(ordinal)
}
