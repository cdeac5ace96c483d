//! Where each `NvBufSurfaceColorFormat` keeps its samples.

use super::sys::SurfaceParams;
use crate::values::error::{Result, bail};
use crate::values::image::{Channel, Colour, Image, Matrix, Sample};

/// Where one colour component is: its plane, its first byte, and the bytes from one to the next.
type Component = (usize, u32, u32);

#[derive(Clone, Copy)]
pub struct Packing {
    pub colour: Colour,
    pub components: [Component; 3],
    /// Along x, and along y.
    pub is_chroma_halved: [bool; 2],
    pub sample: Sample,
}

/// NVIDIA's decoders put 10 or 12 bits at the top of each word.
const WORD: Sample = Sample::Word {
    bits: 16,
    is_big_endian: false,
};

const fn rgb([red, green, blue]: [u32; 3], step: u32) -> Packing {
    Packing {
        colour: Colour::Rgb,
        components: [(0, red, step), (0, green, step), (0, blue, step)],
        is_chroma_halved: [false; 2],
        sample: Sample::Byte,
    }
}

const fn planar_rgb([red, green, blue]: [usize; 3]) -> Packing {
    Packing {
        components: [(red, 0, 1), (green, 0, 1), (blue, 0, 1)],
        ..rgb([0; 3], 1)
    }
}

const fn yuv(components: [Component; 3], is_chroma_halved: [bool; 2], sample: Sample) -> Packing {
    Packing {
        colour: Colour::Yuv {
            matrix: Matrix::Bt601,
            full_range: false,
        },
        components,
        is_chroma_halved,
        sample,
    }
}

const NV12: Packing = yuv([(0, 0, 1), (1, 0, 2), (1, 1, 2)], [true; 2], Sample::Byte);
const I420: Packing = yuv([(0, 0, 1), (1, 0, 1), (2, 0, 1)], [true; 2], Sample::Byte);
const Y444: Packing = yuv([(0, 0, 1), (1, 0, 1), (2, 0, 1)], [false; 2], Sample::Byte);
const UYVY: Packing = yuv(
    [(0, 1, 2), (0, 0, 4), (0, 2, 4)],
    [true, false],
    Sample::Byte,
);
const P016: Packing = yuv([(0, 0, 2), (1, 0, 4), (1, 2, 4)], [true; 2], WORD);
const Y444_16: Packing = yuv([(0, 0, 2), (1, 0, 2), (2, 0, 2)], [false; 2], WORD);

/// The colours of the columns of `YUV_FORMATS`.
const COLOURS: [(Matrix, bool); 5] = [
    (Matrix::Bt601, false),
    (Matrix::Bt601, true),
    (Matrix::Bt709, false),
    (Matrix::Bt709, true),
    (Matrix::Bt2020, false),
];

const YUV_FORMATS: [(Packing, [u32; 5]); 8] = [
    (NV12, [6, 7, 33, 34, 36]),
    (I420, [2, 4, 31, 32, 35]),
    (Y444, [18, 71, 72, 73, 74]),
    (UYVY, [10, 11, 89, 90, 91]),
    // 10 bits, then 12.
    (P016, [29, 37, 38, 39, 40]),
    (P016, [30, 85, 86, 87, 49]),
    (Y444_16, [75, 76, 77, 78, 79]),
    (Y444_16, [80, 81, 82, 83, 84]),
];

impl Packing {
    pub fn of(format: u32) -> Option<Self> {
        match format {
            1 => Some(rgb([0, 0, 0], 1)),
            19 | 23 => Some(rgb([0, 1, 2], 4)),
            20 | 24 => Some(rgb([2, 1, 0], 4)),
            27 => Some(rgb([0, 1, 2], 3)),
            28 => Some(rgb([2, 1, 0], 3)),
            42 => Some(planar_rgb([0, 1, 2])),
            43 => Some(planar_rgb([2, 1, 0])),
            92 => Some(Self {
                sample: WORD,
                ..rgb([0, 0, 0], 2)
            }),
            _ => Self::of_yuv(format),
        }
    }

    /// A surface's picture, given where each of its planes starts.
    pub fn image(&self, params: &SurfaceParams, planes: &[u64]) -> Result<Image> {
        let mut channels = [Channel::default(); 3];
        for (index, (plane, first, step)) in self.components.into_iter().enumerate() {
            let count = planes.len().min(params.num_planes as usize);
            if plane >= count {
                bail!(Input, "it has only {count} planes");
            }
            // The chroma of an odd-sized surface may be rounded either way.
            let side = |axis: usize, full: u32, stated: u32| {
                if index == 0 || !self.is_chroma_halved[axis] {
                    full
                } else if plane == 0 {
                    (full / 2).max(1)
                } else {
                    stated.clamp((full / 2).max(1), full.div_ceil(2))
                }
            };
            let width = side(0, params.width, params.plane_widths[plane]);
            let pitch = params.plane_pitches[plane];
            if pitch < width * step {
                bail!(
                    Input,
                    "the rows of plane {plane} overlap, with pitch {pitch}"
                );
            }
            channels[index] = Channel {
                address: planes[plane] + u64::from(first),
                pitch,
                step,
                width,
                height: side(1, params.height, params.plane_heights[plane]),
                sample: self.sample,
            };
        }
        Ok(Image {
            colour: self.colour,
            channels,
        })
    }

    fn of_yuv(format: u32) -> Option<Self> {
        YUV_FORMATS.iter().find_map(|&(packing, formats)| {
            let column = formats.iter().position(|&known| known == format)?;
            let (matrix, full_range) = COLOURS[column];
            Some(Self {
                colour: Colour::Yuv { matrix, full_range },
                ..packing
            })
        })
    }
}
