//! Reads the `NvBufSurface` of an NVMM buffer as plain pictures.

use std::path::Path;

use once_cell::sync::Lazy;

use super::packing::Packing;
use super::{Layout, sys, version};
use crate::values::error::{Result, bail};
use crate::values::image::{Channel, Image};

/// The size of `NvBufSurface` in the oldest release.
const SURFACE_BYTES: usize = 64;
const MAX_SURFACES: u32 = 4096;
const MAX_SIDE: u32 = 1 << 16;
const JETSON_ADVICE: &str = "Put `nvvideoconvert nvbuf-memory-type=nvbuf-mem-cuda-device \
    compute-hw=GPU` before rsinfer, or for a single stream `nvvideoconvert ! video/x-raw`";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SurfaceMemory {
    Device,
    Pinned,
    Unified,
    System,
}

/// The filled surfaces of one buffer. They are valid while that buffer lives.
#[derive(Clone, Debug)]
pub struct Surfaces {
    pub gpu_id: u32,
    pub memory: SurfaceMemory,
    pub images: Vec<Image>,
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
    // Only the distance between surfaces depends on the release.
    let stride = match filled {
        ..=1 => 0,
        _ => Layout::of(version::abi_release()?).surface_stride,
    };
    let images = (0..filled as usize).map(|index| {
        // SAFETY: the list has `capacity` entries.
        let params = unsafe { *surface.list.byte_add(index * stride) };
        image(&params).map_err(|cause| cause.during(format_args!("surface {index}")))
    });
    Ok(Surfaces {
        gpu_id: surface.gpu_id,
        memory,
        images: images.collect::<Result<_>>()?,
    })
}

fn memory(memory_type: u32) -> Result<SurfaceMemory> {
    static JETSON: Lazy<bool> =
        Lazy::new(|| cfg!(target_arch = "aarch64") && Path::new("/etc/nv_tegra_release").exists());
    match memory_type {
        0 if !*JETSON => Ok(SurfaceMemory::Device),
        1 => Ok(SurfaceMemory::Pinned),
        2 => Ok(SurfaceMemory::Device),
        3 => Ok(SurfaceMemory::Unified),
        6 => Ok(SurfaceMemory::System),
        0 | 4 | 5 | 7 => bail!(
            Input,
            "rsinfer cannot read Jetson surface arrays, handles or CUDA arrays (NvBufSurface \
             memory type {memory_type}). {JETSON_ADVICE}"
        ),
        _ => bail!(
            Input,
            "the NvBufSurface has the unknown memory type {memory_type}"
        ),
    }
}

fn image(params: &sys::SurfaceParams) -> Result<Image> {
    let Some(packing) = Packing::of(params.colour_format) else {
        bail!(
            Input,
            "its colour format ({}) cannot be read. Convert it to NV12 with nvvideoconvert",
            params.colour_format
        );
    };
    if params.layout != 0 {
        bail!(Input, "it is block-linear, not pitched. {JETSON_ADVICE}");
    }
    let sys::SurfaceParams { width, height, .. } = *params;
    if !(1..=MAX_SIDE).contains(&width) || !(1..=MAX_SIDE).contains(&height) {
        bail!(Input, "its size is {width}x{height}");
    }
    if params.address == 0 || params.address.checked_add(params.bytes.into()).is_none() {
        bail!(Input, "it has no pixels");
    }
    let mut channels = [Channel::default(); 3];
    for (index, (plane, first, step)) in packing.components.into_iter().enumerate() {
        let channel = &mut channels[index];
        if plane >= params.num_planes as usize {
            bail!(Input, "it has only {} planes", params.num_planes);
        }
        // The chroma of an odd-sized surface may be rounded either way.
        let side = |axis: usize, full: u32, stated: u32| {
            if index == 0 || !packing.is_chroma_halved[axis] {
                full
            } else if plane == 0 {
                (full / 2).max(1)
            } else {
                stated.clamp((full / 2).max(1), full.div_ceil(2))
            }
        };
        *channel = Channel {
            address: u64::from(params.plane_offsets[plane]) + u64::from(first),
            pitch: params.plane_pitches[plane],
            step,
            width: side(0, width, params.plane_widths[plane]),
            height: side(1, height, params.plane_heights[plane]),
            sample: packing.sample,
        };
        if channel.pitch < channel.width * step || channel.span().end > u64::from(params.bytes) {
            bail!(
                Input,
                "plane {plane} (offset {}, pitch {}) of its {width}x{height} pixels does not fit \
                 its rows or its {} bytes",
                params.plane_offsets[plane],
                channel.pitch,
                params.bytes
            );
        }
        channel.address += params.address;
    }
    Ok(Image {
        colour: packing.colour,
        channels,
    })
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
        let cases: [(Damage, &str); 9] = [
            (|params| params.colour_format = 44, "colour format (44)"),
            (|params| params.layout = 1, "block-linear"),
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
    fn surface_arrays_are_refused_with_the_way_forward() {
        assert!(memory(4).unwrap_err().message.contains("nvbuf-memory-type"));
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
