//! The context that our streams and TensorRT work in, apart from the application's.
//!
//! CUDA refuses to synchronise a context while one of its streams is being captured, and the
//! capture fails too. We and TensorRT capture, and applications synchronise, so we cannot share
//! the primary context with them. All models work in the same one, because TensorRT and its
//! plugins keep kernels and handles that are valid only in the context where they were made.

use std::ptr::null_mut;

use cudarc::driver::sys::CUdevice;

use super::current::Handle;
use super::driver::{self, DeviceResource};
use super::status::call;
use crate::values::error::{Result, error};
use crate::values::log::LOAD;

/// Names the [`ContextKind`] to use instead of the best one.
const OVERRIDE: &str = "RSINFER_CUDA_CONTEXT";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum ContextKind {
    /// A green context with all multiprocessors. It shares the primary context's
    /// memory and its time on the GPU.
    Green,
    /// An ordinary context, which takes turns on the GPU with the primary one.
    Private,
    /// The application's context, which is safe only where nothing else uses CUDA.
    Primary,
}

impl ContextKind {
    /// The kind for this device, and a context of that kind.
    pub(super) fn choose(device: CUdevice, primary: Handle) -> Result<(Self, Handle)> {
        let _current = primary.enter()?;
        let asked = Self::asked()?;
        if asked == Some(Self::Primary) {
            return Ok((Self::Primary, primary));
        }
        if asked != Some(Self::Private) {
            match new_green(device) {
                Ok(green) => return Ok((Self::Green, green)),
                Err(cause) if asked.is_some() => {
                    return Err(error!(
                        Config,
                        "{OVERRIDE} is green, which needs a driver for CUDA 12.4: {cause}"
                    ));
                }
                Err(cause) => gst::info!(LOAD, "There are no green contexts: {cause}"),
            }
        }
        Ok((Self::Private, new_private(device)?))
    }

    fn asked() -> Result<Option<Self>> {
        let Some(name) = std::env::var_os(OVERRIDE).filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        let kind = name.to_string_lossy().parse();
        kind.map(Some).map_err(|_| {
            error!(
                Config,
                "{OVERRIDE} is {name:?}, not green, private or primary"
            )
        })
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Green => "green: safe beside other CUDA code, at full speed",
            Self::Private => {
                "private: safe beside other CUDA code, with which it takes turns on the GPU. \
                 Green contexts, which need no turns, come with the driver for CUDA 12.4"
            }
            Self::Primary => "primary: NOT safe beside other CUDA code",
        }
    }
}

fn new_green(device: CUdevice) -> Result<Handle> {
    const RESOURCE_TYPE_SM: u32 = 1;
    const DEFAULT_STREAM: u32 = 1;
    let mut all = DeviceResource::default();
    let mut description = null_mut();
    let mut green = null_mut();
    let mut context = null_mut();
    // SAFETY: each call fills the value that the next one reads.
    unsafe {
        call!(cuDeviceGetDevResource(device, &mut all, RESOURCE_TYPE_SM))?;
        call!(cuDevResourceGenerateDesc(&mut description, &mut all, 1))?;
        call!(cuGreenCtxCreate(
            &mut green,
            description,
            device,
            DEFAULT_STREAM
        ))?;
        call!(cuCtxFromGreenCtx(&mut context, green))?;
    }
    // SAFETY: the context is new, and nothing destroys it.
    Ok(unsafe { Handle::from_raw(context) })
}

fn new_private(device: CUdevice) -> Result<Handle> {
    let mut context = null_mut();
    // SAFETY: the pointers are valid. A new context is current, which the pop undoes.
    unsafe {
        call!(cuCtxCreate_v2(&mut context, 0, device))?;
        driver::cuCtxPopCurrent_v2(&mut null_mut());
    }
    // SAFETY: the context is new, and nothing destroys it.
    Ok(unsafe { Handle::from_raw(context) })
}
