//! The declarations of `libnvbufsurface` and `libnvbufsurftransform`.
//!
//! Each struct has the size of the newest release, whose end the older ones do not read.

use std::ffi::c_void;

use once_cell::sync::OnceCell;

use crate::foreign::deepstream::sys;
use crate::foreign::library::Library;
use crate::values::error::{Result, error};

/// JetPack's name, then that of DeepStream for discrete GPUs.
pub const SURFACE_NAMES: [&str; 2] = ["libnvbufsurface.so.1.0.0", "libnvbufsurface.so"];
const TRANSFORM_NAMES: [&str; 2] = ["libnvbufsurftransform.so.1.0.0", "libnvbufsurftransform.so"];

/// Where `NvBufSurfaceParams` has its `eglImage`.
pub const EGL_IMAGE_OFFSET: usize = 312;
pub const WHOLE_BATCH: i32 = -1;

/// `NvBufSurface`.
#[repr(C)]
pub struct Batch {
    pub start: sys::Surface,
    pub rest: [u64; 5],
}

/// `NvBufSurfaceCreateParams`.
#[derive(Default)]
#[repr(C)]
pub struct CreateParams {
    pub gpu_id: u32,
    pub width: u32,
    pub height: u32,
    pub bytes: u32,
    pub is_contiguous: u32,
    pub format: u32,
    pub layout: u32,
    pub memory_type: u32,
    pub reserved: [u64; 4],
}

/// `NvBufSurfaceDeviceInfo`.
#[derive(Default)]
#[repr(C)]
pub struct DeviceInfo {
    pub driver: u32,
    pub has_vic: u8,
    rest: [u32; 16],
}

/// `NvBufSurfTransformConfigParams`.
#[derive(Default)]
#[repr(C)]
pub struct Session {
    pub compute: u32,
    pub gpu_id: u32,
    pub stream: usize,
    pub reserved: [u64; 4],
}

/// `NvBufSurfTransformParams`. Zeros mean no flip, the nearest filter and no rectangles.
#[derive(Default)]
#[repr(C)]
pub struct TransformParams {
    pub flags: u32,
    pub flip: u32,
    pub filter: u32,
    pub rectangles: [usize; 2],
    pub reserved: [u64; 4],
}

type OnBatch = unsafe extern "C" fn(*mut Batch, i32) -> i32;

pub struct SurfaceApi {
    pub library: Library,
    pub create: unsafe extern "C" fn(*mut *mut Batch, u32, *mut CreateParams) -> i32,
    pub destroy: unsafe extern "C" fn(*mut Batch) -> i32,
    pub map_egl: OnBatch,
    pub unmap_egl: OnBatch,
}

impl SurfaceApi {
    pub fn get() -> Result<&'static Self> {
        static API: OnceCell<SurfaceApi> = OnceCell::new();
        API.get_or_try_init(|| {
            let library = Library::find("NVIDIA's surface library", &SURFACE_NAMES)?;
            // SAFETY: the signatures are those of nvbufsurface.h.
            unsafe {
                Ok(Self {
                    create: library.symbol("NvBufSurfaceCreate")?,
                    destroy: library.symbol("NvBufSurfaceDestroy")?,
                    map_egl: library.symbol("NvBufSurfaceMapEglImage")?,
                    unmap_egl: library.symbol("NvBufSurfaceUnMapEglImage")?,
                    library,
                })
            }
        })
    }
}

pub type Fence = *mut c_void;

pub struct TransformApi {
    pub set_session: unsafe extern "C" fn(*mut Session) -> i32,
    pub start:
        unsafe extern "C" fn(*mut Batch, *mut Batch, *mut TransformParams, *mut Fence) -> i32,
    pub wait: unsafe extern "C" fn(Fence, u32) -> i32,
    pub destroy_fence: unsafe extern "C" fn(*mut Fence) -> i32,
}

impl TransformApi {
    pub fn get() -> Result<&'static Self> {
        static API: OnceCell<TransformApi> = OnceCell::new();
        API.get_or_try_init(|| {
            let library = Library::find("NVIDIA's transform library", &TRANSFORM_NAMES)?;
            // SAFETY: the signatures are those of nvbufsurftransform.h.
            unsafe {
                Ok(Self {
                    set_session: library.symbol("NvBufSurfTransformSetSessionParams")?,
                    start: library.symbol("NvBufSurfTransformAsync")?,
                    wait: library.symbol("NvBufSurfTransformSyncObjWait")?,
                    destroy_fence: library.symbol("NvBufSurfTransformSyncObjDestroy")?,
                })
            }
        })
    }
}

/// The outcome of a transform call.
pub fn check(function: &str, status: i32) -> Result<()> {
    let meaning = match status {
        0 => return Ok(()),
        -1 => "unsupported",
        -2 => "execution failed",
        -3 => "invalid parameters",
        -4 => "bad rectangle",
        _ => "unknown",
    };
    Err(error!(Runtime, "{function} returned {status} ({meaning})"))
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    #[test]
    fn the_structs_match_the_headers() {
        assert_eq!(size_of::<Batch>(), 72);
        assert_eq!(size_of::<CreateParams>(), 64);
        assert_eq!(offset_of!(CreateParams, format), 20);
        assert_eq!(offset_of!(CreateParams, memory_type), 28);
        assert_eq!(size_of::<DeviceInfo>(), 72);
        assert_eq!(offset_of!(DeviceInfo, has_vic), 4);
        assert_eq!(size_of::<Session>(), 48);
        assert_eq!(size_of::<TransformParams>(), 64);
    }
}
