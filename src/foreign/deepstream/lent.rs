//! Describes somebody else's picture on the GPU as an `NvBufSurface`, which the element reads in
//! place.

use super::sys;
use crate::values::error::{Result, bail};

const DEVICE_MEMORY: u32 = 2;

/// An array of bytes. Its sizes and strides are of rows, columns and channels, in that order.
pub struct Array {
    pub gpu_id: u32,
    pub address: u64,
    pub sizes: [i64; 3],
    pub strides: [i64; 3],
    pub is_bgr: bool,
}

#[repr(C)]
pub struct LentSurface {
    surface: sys::Surface,
    /// The rest of an `NvBufSurface`.
    reserved: [u64; 8],
    params: sys::SurfaceParams,
}

// SAFETY: its only pointer leads to its own last field.
unsafe impl Send for LentSurface {}

impl Array {
    /// Its `NvBufSurfaceColorFormat`, and the number of planes.
    fn format(&self) -> Option<(u32, u32)> {
        let ([_, _, channels], [_, step, between_channels]) = (self.sizes, self.strides);
        let (rgb, planes) = match (channels, step, between_channels) {
            (1, 1, _) => return Some((1, 1)),
            (3, 3, 1) => (27, 1),
            (3 | 4, 4, 1) => (19, 1),
            (3 | 4, 1, _) => (42, 3),
            _ => return None,
        };
        Some((rgb + u32::from(self.is_bgr), planes))
    }

    /// From the first sample to just past the last.
    fn bytes(&self) -> Option<u32> {
        let mut bytes = 1u32;
        for (size, stride) in self.sizes.into_iter().zip(self.strides) {
            let further = u32::try_from(size - 1)
                .ok()?
                .checked_mul(stride.try_into().ok()?)?;
            bytes = bytes.checked_add(further)?;
        }
        Some(bytes)
    }

    pub fn describe(&self) -> Result<Box<LentSurface>> {
        let (Some((format, planes)), Some(bytes)) = (self.format(), self.bytes()) else {
            bail!(
                Input,
                "an array on the GPU with the sizes {:?} and the strides {:?} cannot be read in \
                 place. It must be under 4 GiB, and contiguous within its rows",
                self.sizes,
                self.strides
            );
        };
        let [height, width, _] = self.sizes.map(|size| size as u32);
        let [pitch, step, plane_bytes] = self.strides.map(|stride| stride as u32);
        // Where there is one row, its stride may be anything.
        let pitch = if height == 1 { width * step } else { pitch };
        // SAFETY: zeros are valid for numbers and for a pointer.
        let mut lent = unsafe { Box::<LentSurface>::new_zeroed().assume_init() };
        let LentSurface {
            surface, params, ..
        } = &mut *lent;
        (params.width, params.height, params.pitch) = (width, height, pitch);
        (params.colour_format, params.num_planes) = (format, planes);
        (params.address, params.bytes) = (self.address, bytes);
        for plane in 0..planes as usize {
            params.plane_pitches[plane] = pitch;
            params.plane_offsets[plane] = plane as u32 * plane_bytes;
        }
        (surface.gpu_id, surface.memory_type) = (self.gpu_id, DEVICE_MEMORY);
        (surface.batch_size, surface.num_filled) = (1, 1);
        surface.list = params;
        Ok(lent)
    }
}

impl AsRef<[u8]> for Box<LentSurface> {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: all its bytes were zeroed, the padding too.
        unsafe { std::slice::from_raw_parts((&raw const **self).cast(), size_of::<LentSurface>()) }
    }
}
