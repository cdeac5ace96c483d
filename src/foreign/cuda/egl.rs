//! An EGL image as memory that our kernels can read, which is how Jetson's surfaces reach CUDA.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::Device;
use super::driver::{self, EglFrame};
use super::status::call;
use crate::values::error::{Result, bail};

const PITCHED_FRAME: u32 = 1;

/// An image that CUDA knows.
pub struct RegisteredImage {
    device: Device,
    resource: usize,
    frame: EglFrame,
}

impl RegisteredImage {
    /// # Safety
    /// `image` must be an `EGLImageKHR` that outlives the result.
    pub unsafe fn new(device: Device, image: *mut c_void) -> Result<Self> {
        let _current = device.home.enter()?;
        let mut resource = null_mut();
        // SAFETY: by the caller.
        unsafe { call!(cuGraphicsEGLRegisterImage(&mut resource, image, 0)) }?;
        let mut registered = Self {
            device,
            resource: resource as usize,
            frame: EglFrame::default(),
        };
        let frame = &raw mut registered.frame;
        // SAFETY: the resource is registered. An EGL image needs no call to map it.
        unsafe { call!(cuGraphicsResourceGetMappedEglFrame(frame, resource, 0, 0)) }?;
        if registered.frame.frame_type != PITCHED_FRAME {
            bail!(Runtime, "CUDA sees a pitched surface as an array");
        }
        Ok(registered)
    }

    /// Each plane's address.
    pub fn planes(&self) -> &[u64] {
        let count = self.frame.plane_count as usize;
        &self.frame.planes[..count.min(self.frame.planes.len())]
    }

    pub fn first_pitch(&self) -> u32 {
        self.frame.pitch
    }
}

impl Drop for RegisteredImage {
    fn drop(&mut self) {
        let _current = self.device.home.enter();
        // SAFETY: we own the registration.
        unsafe { driver::cuGraphicsUnregisterResource(self.resource as *mut c_void) };
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    #[test]
    fn the_frame_matches_the_header() {
        assert_eq!(size_of::<EglFrame>(), 64);
        assert_eq!(offset_of!(EglFrame, pitch), 36);
        assert_eq!(offset_of!(EglFrame, plane_count), 40);
        assert_eq!(offset_of!(EglFrame, frame_type), 48);
    }
}
