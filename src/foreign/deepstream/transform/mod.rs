//! Reads the surfaces that only NVIDIA's libraries can: Jetson's surface arrays, and CUDA arrays.
//!
//! Each frame is copied once, at its own size and format, to a pitched surface of ours. Our kernel
//! crops and scales from there, so the VIC's limits on scaling never apply.

mod api;
mod copier;
mod own_surface;
mod platform;

pub use copier::{Canvas, Copier};
pub use own_surface::{Kind, OwnSurface, measured_stride};
pub use platform::{is_tegra, platform};

use super::sys;
use crate::values::error::Result;

/// A surface's size, and its `NvBufSurfaceColorFormat`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub width: u32,
    pub height: u32,
    pub format: u32,
}

/// One surface of somebody's batch. It owns nothing.
#[derive(Clone, Copy, Debug)]
pub struct Opaque {
    pub(super) batch: sys::Surface,
    /// The address of its `NvBufSurfaceParams`.
    pub(super) entry: usize,
    pub shape: Shape,
}

// SAFETY: its addresses are followed only by unsafe functions.
unsafe impl Send for Opaque {}
// SAFETY: as above.
unsafe impl Sync for Opaque {}

/// The surface library, and what it says of this machine.
pub fn describe_surfaces() -> Result<String> {
    let platform = platform()?;
    let mut text = api::SurfaceApi::get()?.library.path().display().to_string();
    if platform.is_tegra {
        text += &format!(", arrays through EGL, {} bytes each", measured_stride(0)?);
    }
    if platform.has_vic {
        text += ", with a VIC";
    }
    Ok(text)
}
