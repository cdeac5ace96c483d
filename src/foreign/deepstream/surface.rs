//! Reads the `NvBufSurface` of an NVMM buffer as plain pictures.

use super::packing::Packing;
use super::transform::{self, Opaque, Shape};
use super::{Layout, sys, version};
use crate::values::error::{Result, bail};
use crate::values::image::Image;

/// The size of `NvBufSurface` in the oldest release.
const SURFACE_BYTES: usize = 64;
const MAX_SURFACES: u32 = 4096;
const MAX_SIDE: u32 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SurfaceMemory {
    Device,
    Pinned,
    Unified,
    System,
    /// A surface array, a handle or a CUDA array, which only NVIDIA's libraries can read.
    Opaque,
}

#[derive(Clone, Copy, Debug)]
pub enum Surface {
    Pitched(Image),
    /// It needs a [`Copier`](super::Copier).
    Opaque(Opaque),
}

/// The filled surfaces of one buffer. They are valid while that buffer lives.
#[derive(Clone, Debug)]
pub struct Surfaces {
    pub gpu_id: u32,
    pub memory: SurfaceMemory,
    pub list: Vec<Surface>,
}

/// # Safety
/// `mapped` must be the content of an NVMM buffer: where it is long enough and its counts are
/// plausible, its surface list is followed.
pub unsafe fn read_surfaces(mapped: &[u8]) -> Result<Surfaces> {
    if mapped.len() < SURFACE_BYTES {
        bail!(
            Input,
            "the caps say NVMM, but a buffer of {} bytes cannot hold an NvBufSurface",
            mapped.len()
        );
    }
    // SAFETY: there are enough bytes, and every bit pattern is valid.
    let surface = unsafe { mapped.as_ptr().cast::<sys::Surface>().read_unaligned() };
    let filled = surface.num_filled;
    let capacity = surface.batch_size;
    if filled > capacity || filled > MAX_SURFACES {
        bail!(
            Input,
            "the NvBufSurface claims {filled} filled surfaces in a batch of {capacity}"
        );
    }
    if filled > 0 && (surface.list.is_null() || !surface.list.is_aligned()) {
        bail!(Input, "the NvBufSurface has no surface list");
    }
    let memory = memory(surface.memory_type)?;
    // Only the distance between surfaces depends on the release. On Jetson, JetPack sets it.
    let stride = match filled {
        ..=1 => 0,
        _ if transform::is_tegra() => transform::measured_stride(surface.gpu_id)?,
        _ => Layout::of(version::abi_release()?).surface_stride,
    };
    let list = (0..filled as usize).map(|index| {
        // SAFETY: the list has `capacity` entries.
        let entry = unsafe { read_entry(&surface, surface.list.byte_add(index * stride), memory) };
        entry.map_err(|cause| cause.during(format_args!("surface {index}")))
    });
    Ok(Surfaces {
        gpu_id: surface.gpu_id,
        memory,
        list: list.collect::<Result<_>>()?,
    })
}

fn memory(memory_type: u32) -> Result<SurfaceMemory> {
    match memory_type {
        0 if transform::is_tegra() => Ok(SurfaceMemory::Opaque),
        0 | 2 => Ok(SurfaceMemory::Device),
        1 => Ok(SurfaceMemory::Pinned),
        // There the host must not touch unified memory while any kernel runs.
        3 if transform::is_tegra() => Ok(SurfaceMemory::Device),
        3 => Ok(SurfaceMemory::Unified),
        4 | 5 | 7 => Ok(SurfaceMemory::Opaque),
        6 => Ok(SurfaceMemory::System),
        _ => bail!(
            Input,
            "the NvBufSurface has the unknown memory type {memory_type}"
        ),
    }
}

/// # Safety
/// `entry` must be in the batch's list.
unsafe fn read_entry(
    batch: &sys::Surface,
    entry: *const sys::SurfaceParams,
    memory: SurfaceMemory,
) -> Result<Surface> {
    // SAFETY: by the caller.
    let params = unsafe { *entry };
    let is_pitched = params.layout == 0;
    if memory == SurfaceMemory::System && !is_pitched {
        bail!(Input, "it claims to be block-linear in system memory");
    }
    if memory != SurfaceMemory::Opaque && is_pitched {
        return image(&params).map(Surface::Pitched);
    }
    packing(&params)?;
    Ok(Surface::Opaque(Opaque {
        batch: *batch,
        entry: entry as usize,
        shape: Shape {
            width: params.width,
            height: params.height,
            format: params.colour_format,
        },
    }))
}

/// Also checks the size.
fn packing(params: &sys::SurfaceParams) -> Result<Packing> {
    let Some(packing) = Packing::of(params.colour_format) else {
        bail!(
            Input,
            "its colour format ({}) cannot be read. Convert it to NV12 with nvvideoconvert",
            params.colour_format
        );
    };
    let sys::SurfaceParams { width, height, .. } = *params;
    if !(1..=MAX_SIDE).contains(&width) || !(1..=MAX_SIDE).contains(&height) {
        bail!(Input, "its size is {width}x{height}");
    }
    Ok(packing)
}

fn image(params: &sys::SurfaceParams) -> Result<Image> {
    let packing = packing(params)?;
    if params.address == 0 || params.address.checked_add(params.bytes.into()).is_none() {
        bail!(Input, "it has no pixels");
    }
    let mut image = packing.image(params, &params.plane_offsets.map(u64::from))?;
    for (channel, (plane, ..)) in image.channels.iter_mut().zip(packing.components) {
        if channel.span().end > u64::from(params.bytes) {
            bail!(
                Input,
                "plane {plane} (offset {}, pitch {}) of its {}x{} pixels does not fit its {} bytes",
                params.plane_offsets[plane],
                channel.pitch,
                params.width,
                params.height,
                params.bytes
            );
        }
        channel.address += params.address;
    }
    Ok(image)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values::image::{Colour, Matrix};

    const NV12: sys::SurfaceParams = sys::SurfaceParams {
        width: 6,
        height: 4,
        pitch: 8,
        colour_format: 6,
        layout: 0,
        descriptor: 0,
        bytes: 48,
        address: 1000,
        num_planes: 2,
        plane_widths: [6, 3, 0, 0],
        plane_heights: [4, 2, 0, 0],
        plane_pitches: [8, 8, 0, 0],
        plane_offsets: [0, 32, 0, 0],
    };

    #[test]
    fn nv12_has_the_matrix_and_range_of_its_format() {
        for (colour_format, matrix, full_range) in [
            (6, Matrix::Bt601, false),
            (7, Matrix::Bt601, true),
            (33, Matrix::Bt709, false),
            (34, Matrix::Bt709, true),
            (36, Matrix::Bt2020, false),
        ] {
            let params = sys::SurfaceParams {
                colour_format,
                ..NV12
            };
            let image = image(&params).unwrap();
            assert_eq!(image.colour, Colour::Yuv { matrix, full_range });
            assert_eq!(
                image.channels.map(|channel| channel.span()),
                [1000..1030, 1032..1045, 1033..1046]
            );
        }
    }

    #[test]
    fn unusable_surfaces_are_refused_with_the_cause() {
        type Damage = fn(&mut sys::SurfaceParams);
        let cases: [(Damage, &str); 8] = [
            (|params| params.colour_format = 44, "colour format (44)"),
            (|params| params.width = 0, "size is 0x4"),
            (|params| params.height = u32::MAX, "size is 6x"),
            (|params| params.address = 0, "no pixels"),
            (|params| params.num_planes = 1, "only 1 planes"),
            (|params| params.bytes = 45, "plane 1"),
            (|params| params.plane_pitches[0] = 5, "pitch 5"),
            (|params| params.plane_pitches[1] = u32::MAX, "plane 1"),
        ];
        for (damage, cause) in cases {
            let mut params = NV12;
            damage(&mut params);
            let message = image(&params).unwrap_err().message;
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn buffers_that_hold_no_surface_are_refused() {
        for (bytes, cause) in [(&[0; 63][..], "63 bytes"), (&[0x80; 4096], "claims")] {
            // SAFETY: neither has a plausible list to follow.
            let message = unsafe { read_surfaces(bytes) }.unwrap_err().message;
            assert!(message.contains(cause), "{message}");
        }
    }
}
