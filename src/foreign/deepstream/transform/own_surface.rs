//! Surfaces that we allocate with NVIDIA's library.

use std::ffi::c_void;
use std::ptr::null_mut;

use once_cell::sync::OnceCell;

use super::api::{Batch, CreateParams, EGL_IMAGE_OFFSET, SurfaceApi, WHOLE_BATCH};
use super::{Opaque, Shape};
use crate::foreign::cuda::{Device, RegisteredImage};
use crate::foreign::deepstream::packing::Packing;
use crate::foreign::deepstream::sys;
use crate::values::error::{Result, bail, error};
use crate::values::image::{Frame, Memory};

/// The memory and the layout of a surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Kind {
    #[strum(to_string = "pinned")]
    Pinned,
    #[strum(to_string = "device")]
    Device,
    #[strum(to_string = "unified")]
    Unified,
    #[strum(to_string = "pitched array")]
    PitchedArray,
    #[strum(to_string = "block-linear array")]
    BlockLinearArray,
}

impl Kind {
    fn memory_type(self) -> u32 {
        match self {
            Self::Pinned => 1,
            Self::Device => 2,
            Self::Unified => 3,
            Self::PitchedArray | Self::BlockLinearArray => 4,
        }
    }
}

pub struct OwnSurface {
    device: Device,
    api: &'static SurfaceApi,
    batch: *mut Batch,
    kind: Kind,
    shape: Shape,
    has_egl_image: bool,
    registered: Option<RegisteredImage>,
}

// SAFETY: the library ties a surface to no thread, and a shared reference changes nothing.
unsafe impl Send for OwnSurface {}
// SAFETY: as above.
unsafe impl Sync for OwnSurface {}

impl OwnSurface {
    pub fn new(device: Device, kind: Kind, shape: Shape) -> Result<Self> {
        Self::several(device, kind, shape, 1)
    }

    fn several(device: Device, kind: Kind, shape: Shape, count: u32) -> Result<Self> {
        let api = SurfaceApi::get()?;
        let mut request = CreateParams {
            gpu_id: device.ordinal,
            width: shape.width,
            height: shape.height,
            format: shape.format,
            layout: (kind == Kind::BlockLinearArray).into(),
            memory_type: kind.memory_type(),
            ..CreateParams::default()
        };
        let mut batch = null_mut();
        let _current = device.enter_primary()?;
        // SAFETY: both pointers are valid.
        let status = unsafe { (api.create)(&mut batch, count, &mut request) };
        if status != 0 || batch.is_null() {
            let Shape {
                width,
                height,
                format,
            } = shape;
            bail!(
                Runtime,
                "NvBufSurfaceCreate returned {status} for {width}x{height} pixels of colour format \
                 {format} in {kind} memory"
            );
        }
        // SAFETY: the batch is new, and ours.
        unsafe { (*batch).start.num_filled = count };
        Ok(Self {
            device,
            api,
            batch,
            kind,
            shape,
            has_egl_image: false,
            registered: None,
        })
    }

    pub(super) fn raw(&self) -> *mut Batch {
        self.batch
    }

    fn header(&self) -> sys::Surface {
        // SAFETY: the batch lives as long as we do.
        unsafe { (*self.batch).start }
    }

    /// As the source of a copy.
    pub fn opaque(&self) -> Opaque {
        Opaque {
            batch: self.header(),
            entry: self.header().list as usize,
            shape: self.shape,
        }
    }

    /// Where CUDA finds the pixels, for as long as this lives. The surface must be pitched.
    pub fn expose(&mut self) -> Result<Frame> {
        // SAFETY: the list has an entry.
        let mut params = unsafe { *self.header().list };
        let packing = Packing::of(self.shape.format);
        let packing = packing.ok_or_else(|| error!(Input, "its colour format cannot be read"))?;
        if self.kind != Kind::PitchedArray {
            let planes = params
                .plane_offsets
                .map(|it| params.address + u64::from(it));
            return Ok(Frame {
                image: packing.image(&params, &planes)?,
                memory: Memory::Device,
            });
        }
        let registered = match self.registered.take() {
            Some(registered) => registered,
            None => self.register()?,
        };
        let registered = self.registered.insert(registered);
        params.plane_pitches[0] = registered.first_pitch();
        Ok(Frame {
            image: packing.image(&params, registered.planes())?,
            memory: Memory::Mapped,
        })
    }

    fn register(&mut self) -> Result<RegisteredImage> {
        let _current = self.device.enter_primary()?;
        // SAFETY: the batch is a surface array.
        let status = unsafe { (self.api.map_egl)(self.batch, WHOLE_BATCH) };
        if status != 0 {
            bail!(
                Runtime,
                "NvBufSurfaceMapEglImage returned {status}. If DISPLAY is forwarded from another \
                 machine, unset it"
            );
        }
        self.has_egl_image = true;
        // SAFETY: the call above has put the image there, and `drop` unmaps it last.
        unsafe {
            let field = self.header().list.byte_add(EGL_IMAGE_OFFSET);
            RegisteredImage::new(self.device, *field.cast::<*mut c_void>())
        }
    }
}

/// The `NvBufSurface`, as an NVMM buffer holds it.
impl AsRef<[u8]> for OwnSurface {
    fn as_ref(&self) -> &[u8] {
        const OLDEST_SIZE: usize = 64;
        // SAFETY: the library has made the struct, which has at least this size.
        unsafe { std::slice::from_raw_parts(self.batch.cast(), OLDEST_SIZE) }
    }
}

impl Drop for OwnSurface {
    fn drop(&mut self) {
        self.registered = None;
        let _current = self.device.enter_primary();
        // SAFETY: we own the batch, and CUDA has let go of it.
        unsafe {
            if self.has_egl_image {
                (self.api.unmap_egl)(self.batch, WHOLE_BATCH);
            }
            (self.api.destroy)(self.batch);
        }
    }
}

/// The size of `NvBufSurfaceParams` in this JetPack: where the second of two surfaces starts.
pub fn measured_stride(gpu_id: u32) -> Result<usize> {
    const KNOWN_STRIDES: [usize; 2] = [384, 416];
    /// RGBA, of a size that no other field is likely to hold.
    const PROBE: Shape = Shape {
        width: 86,
        height: 58,
        format: 19,
    };
    static STRIDE: OnceCell<usize> = OnceCell::new();
    let measure = || {
        let pair = OwnSurface::several(Device::open(gpu_id)?, Kind::PitchedArray, PROBE, 2)?;
        let starts_an_entry = |&stride: &usize| {
            // SAFETY: two entries of any release reach past these two numbers.
            let size = unsafe { *pair.header().list.byte_add(stride).cast::<[u32; 2]>() };
            size == [PROBE.width, PROBE.height]
        };
        let stride = KNOWN_STRIDES.into_iter().find(starts_an_entry);
        stride.ok_or_else(|| {
            error!(
                Library,
                "this JetPack's NvBufSurfaceParams has an unknown size"
            )
        })
    };
    STRIDE.get_or_try_init(measure).copied()
}
