//! The context that our streams and TensorRT work in, apart from the application's.
//!
//! CUDA refuses to synchronise a context while one of its streams is being captured, and the
//! capture fails too. We and TensorRT capture, and applications synchronise, so we cannot share
//! the primary context with them.

use std::ptr::null_mut;

use cudarc::driver::sys::CUdevice;
use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};

use super::Device;
use super::current::{Current, Handle};
use super::driver::{self, DeviceResource};
use super::status::call;
use crate::values::error::{Result, error};

/// Names the [`ContextKind`] to use instead of the best one.
const OVERRIDE: &str = "RSINFER_CUDA_CONTEXT";

/// Green contexts that no model uses now. They are kept, since TensorRT may have left streams
/// in them.
static SPARE: Mutex<Vec<(CUdevice, Handle)>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum ContextKind {
    /// Each model has a green context with all multiprocessors. It shares the primary context's
    /// memory and its time on the GPU.
    Green,
    /// All models share an ordinary context, which takes turns on the GPU with the primary one.
    Private,
    /// The application's context, which is safe only where nothing else uses CUDA.
    Primary,
}

impl ContextKind {
    /// The kind for this device, and the context that holds its memory and kernels.
    pub(super) fn choose(device: CUdevice, primary: Handle) -> Result<(Self, Handle)> {
        let _current = primary.enter()?;
        let asked = Self::asked()?;
        if asked == Some(Self::Primary) {
            return Ok((Self::Primary, primary));
        }
        if asked != Some(Self::Private) {
            match new_green(device) {
                Ok(green) => {
                    SPARE.lock().push((device, green));
                    return Ok((Self::Green, primary));
                }
                Err(cause) if asked.is_some() => {
                    return Err(error!(
                        Config,
                        "{OVERRIDE} is green, which needs a driver for CUDA 12.4: {cause}"
                    ));
                }
                Err(cause) => gst::info!(
                    crate::values::log::CAT,
                    "There are no green contexts: {cause}"
                ),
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
    Ok(Handle(context as usize))
}

fn new_private(device: CUdevice) -> Result<Handle> {
    let mut context = null_mut();
    // SAFETY: the pointers are valid. A new context is current, which the pop undoes.
    unsafe {
        call!(cuCtxCreate_v2(&mut context, 0, device))?;
        driver::cuCtxPopCurrent_v2(&mut null_mut());
    }
    Ok(Handle(context as usize))
}

/// Where one model's streams, captures and TensorRT calls happen.
#[derive(Debug)]
pub struct Context {
    device: Device,
    handle: Handle,
    /// CUDA allows a green context to be current on one thread at a time.
    turn: ReentrantMutex<()>,
}

/// A [`Context`] is current on this thread while this lives.
pub struct Entered<'a> {
    _current: Current,
    _turn: ReentrantMutexGuard<'a, ()>,
}

impl Context {
    pub fn new(device: Device) -> Result<Self> {
        let handle = match device.context_kind() {
            ContextKind::Green => Self::take_green(device)?,
            ContextKind::Private | ContextKind::Primary => device.home,
        };
        Ok(Self {
            device,
            handle,
            turn: ReentrantMutex::default(),
        })
    }

    fn take_green(device: Device) -> Result<Handle> {
        let mut spare = SPARE.lock();
        if let Some(index) = spare.iter().rposition(|(of, _)| *of == device.handle) {
            return Ok(spare.remove(index).1);
        }
        let _current = device.enter_primary()?;
        new_green(device.handle)
    }

    pub fn device(&self) -> Device {
        self.device
    }

    pub fn enter(&self) -> Result<Entered<'_>> {
        let turn = self.turn.lock();
        Ok(Entered {
            _current: self.handle.enter()?,
            _turn: turn,
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.device.context_kind() == ContextKind::Green {
            SPARE.lock().push((self.device.handle, self.handle));
        }
    }
}
