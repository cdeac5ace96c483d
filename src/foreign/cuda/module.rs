//! Loads our kernels, and launches them.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys;
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use super::status::call;
use super::{Device, Stream, compiler, driver};
use crate::values::error::Result;

/// Compiled kernels, loaded on a device.
#[derive(Debug)]
pub struct Module {
    device: Device,
    handle: usize,
}

/// Keeps compiled kernels between processes. It gives back only what it got, whole.
pub trait ImageStore {
    fn get(&self, name: &str) -> Option<Vec<u8>>;
    fn put(&self, name: &str, image: &[u8]);
}

impl Module {
    /// Compiles `source` once per process, or with a store once for good, and loads it.
    pub fn load(
        device: Device,
        source: &str,
        defines: &[String],
        store: Option<&dyn ImageStore>,
    ) -> Result<Arc<Self>> {
        static IMAGES: Lazy<Mutex<HashMap<String, Vec<u8>>>> = Lazy::new(Mutex::default);

        let capability = device.info()?.capability;
        let name = compiler::image_name(source, defines, capability);
        let mut images = IMAGES.lock();
        let stored = store.and_then(|store| store.get(&name));
        let known = stored.as_ref().or(images.get(&name));
        // SAFETY: both hold only what NVRTC made. Another driver may refuse that.
        let loaded = known.and_then(|image| unsafe { Self::from_image(device, image) }.ok());
        let (module, is_stored) = match loaded {
            Some(module) => (module, stored.is_some()),
            None => compiler::compile_until(source, defines, capability, |image| {
                // SAFETY: NVRTC has just made it.
                let module = unsafe { Self::from_image(device, &image) }?;
                images.insert(name.clone(), image);
                Ok((module, false))
            })?,
        };
        if let Some(store) = store.filter(|_| !is_stored) {
            store.put(&name, &images[&name]);
        }
        Ok(module)
    }

    /// # Safety
    /// `image` must be a whole cubin, or PTX with its terminator: the driver gets no length.
    unsafe fn from_image(device: Device, image: &[u8]) -> Result<Arc<Self>> {
        let _current = device.home.enter()?;
        let mut handle = null_mut();
        // SAFETY: by the caller.
        unsafe { call!(cuModuleLoadData(&mut handle, image.as_ptr().cast())) }?;
        Ok(Arc::new(Self {
            device,
            handle: handle as usize,
        }))
    }

    /// The `extern "C" __global__` function `name`.
    pub fn kernel(self: &Arc<Self>, name: &std::ffi::CStr) -> Result<Kernel> {
        let _current = self.device.home.enter()?;
        let mut handle = null_mut();
        // SAFETY: we own the module.
        unsafe {
            call!(cuModuleGetFunction(
                &mut handle,
                self.handle as sys::CUmodule,
                name.as_ptr()
            ))
        }?;
        Ok(Kernel {
            _module: self.clone(),
            handle: handle as usize,
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let _current = self.device.home.enter();
        // SAFETY: we own the module, and every kernel of it is gone.
        unsafe { driver::cuModuleUnload(self.handle as sys::CUmodule) };
    }
}

#[derive(Debug)]
pub struct Kernel {
    _module: Arc<Module>,
    handle: usize,
}

impl Kernel {
    /// Queues the kernel, which takes one struct by value.
    ///
    /// # Safety
    /// `A` must have that struct's layout, and the memory it points to must stay valid until the
    /// kernel has run.
    pub unsafe fn launch<A: Copy>(
        &self,
        stream: &Stream,
        grid: [u32; 3],
        block: [u32; 3],
        mut arguments: A,
    ) -> Result<()> {
        let _current = stream.device().enter()?;
        let mut parameters = [(&raw mut arguments).cast::<c_void>()];
        let [gx, gy, gz] = grid;
        let [bx, by, bz] = block;
        let function = self.handle as sys::CUfunction;
        // SAFETY: by the caller; the driver copies the arguments before it returns.
        unsafe {
            call!(cuLaunchKernel(
                function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                0,
                stream.raw(),
                parameters.as_mut_ptr(),
                null_mut()
            ))
        }
    }
}
