//! Tells Xavier and Orin, whose driver is nvgpu, from Thor and discrete GPUs.

use once_cell::sync::OnceCell;

use super::api::{DeviceInfo, SURFACE_NAMES, SurfaceApi};
use crate::foreign::cuda::Device;
use crate::foreign::library::Library;
use crate::values::error::Result;
use crate::values::log::LOAD;

const NVGPU_DRIVER: u32 = 1;

#[derive(Clone, Copy, Debug)]
pub struct Platform {
    /// Whether surface arrays are the default memory, which CUDA reaches through EGL.
    pub is_tegra: bool,
    pub has_vic: bool,
}

static PLATFORM: OnceCell<Platform> = OnceCell::new();

/// Loads the surface library.
pub fn platform() -> Result<Platform> {
    let library = &SurfaceApi::get()?.library;
    Ok(*PLATFORM.get_or_init(|| ask(library)))
}

/// Loads nothing: whoever makes Jetson's surfaces has loaded their library.
pub fn is_tegra() -> bool {
    let find = || {
        let library = SURFACE_NAMES.into_iter().find_map(Library::loaded);
        library.map(|library| ask(&library)).ok_or(())
    };
    PLATFORM.get_or_try_init(find).is_ok_and(|it| it.is_tegra)
}

fn ask(library: &Library) -> Platform {
    let platform = reported(library).unwrap_or_else(|| {
        // Before DeepStream 8, which brought that function, every integrated GPU had nvgpu.
        let info = Device::open(0).and_then(|device| device.info());
        let is_tegra = info.is_ok_and(|info| info.integrated);
        Platform {
            is_tegra,
            has_vic: is_tegra,
        }
    });
    gst::debug!(LOAD, "Surfaces are those of {platform:?}");
    platform
}

fn reported(library: &Library) -> Option<Platform> {
    type Ask = unsafe extern "C" fn(*mut DeviceInfo) -> i32;
    let mut info = DeviceInfo::default();
    // SAFETY: the signature is that of nvbufsurface.h.
    let status = unsafe { library.symbol::<Ask>("NvBufSurfaceGetDeviceInfo").ok()?(&mut info) };
    (status == 0).then_some(Platform {
        is_tegra: info.driver == NVGPU_DRIVER,
        has_vic: info.has_vic != 0,
    })
}
