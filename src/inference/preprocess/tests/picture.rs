//! Synthetic pictures in the packings that reach the element.

use crate::values::image::{Channel, Colour, Image, Matrix, Sample};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Nv12,
    I420,
    Yuy2,
    Y444,
    Rgb,
    Rgba,
    Bgrx,
    Grey,
}

pub const PACKINGS: [Packing; 8] = {
    use Packing::*;
    [Nv12, I420, Yuy2, Y444, Rgb, Rgba, Bgrx, Grey]
};

/// The recordings in `tests/data/transform` depend on these exact bytes.
pub fn noise(bytes: usize) -> Vec<u8> {
    let byte = |index: u64| {
        let x = (index + 7_919_000).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let x = (x ^ (x >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
        (x ^ (x >> 32)) as u8
    };
    (0..bytes as u64).map(byte).collect()
}

/// Its bytes end with the last sample, so that a checker sees any read past it.
#[derive(Clone, Debug)]
pub struct Picture {
    pub bytes: Vec<u8>,
    /// Addresses count from the first byte.
    layout: Image,
}

impl Picture {
    /// Noise, BT.601 limited range where it is YUV, with `slack` unused bytes after each row.
    pub fn noise(packing: Packing, [width, height]: [u32; 2], slack: u32) -> Self {
        let full = [width, height];
        let half = full.map(|side| side.div_ceil(2));
        let mut end = 0;
        // A new plane of `row` bytes a row; the result makes its channels.
        let mut plane = |row: u32, rows: u32| {
            let (start, pitch) = (end, row + slack);
            end += u64::from(pitch * rows);
            move |offset: u64, step: u32, [width, height]: [u32; 2]| Channel {
                address: start + offset,
                pitch,
                step,
                width,
                height,
                sample: Sample::Byte,
            }
        };
        let mut planar = |size: [u32; 2]| plane(size[0], size[1])(0, 1, size);
        let channels = match packing {
            Packing::I420 => [planar(full), planar(half), planar(half)],
            Packing::Y444 => [planar(full), planar(full), planar(full)],
            Packing::Grey => [planar(full); 3],
            Packing::Nv12 => {
                let (luma, chroma) = (planar(full), plane(2 * half[0], half[1]));
                [luma, chroma(0, 2, half), chroma(1, 2, half)]
            }
            Packing::Yuy2 => {
                let (all, chroma) = (plane(4 * half[0], height), [half[0], height]);
                [all(0, 2, full), all(1, 4, chroma), all(3, 4, chroma)]
            }
            Packing::Rgb | Packing::Rgba | Packing::Bgrx => {
                let (step, offsets) = match packing {
                    Packing::Rgb => (3, [0, 1, 2]),
                    Packing::Rgba => (4, [0, 1, 2]),
                    _ => (4, [2, 1, 0]),
                };
                let all = plane(step * width, height);
                offsets.map(|offset| all(offset, step, full))
            }
        };
        let colour = match packing {
            Packing::Rgb | Packing::Rgba | Packing::Bgrx | Packing::Grey => Colour::Rgb,
            _ => Colour::Yuv {
                matrix: Matrix::Bt601,
                full_range: false,
            },
        };
        let ends = channels.map(|channel| channel.span().end as usize);
        Self {
            bytes: noise(ends[0].max(ends[1]).max(ends[2])),
            layout: Image { colour, channels },
        }
    }

    /// Noise in the colour format that NvBufSurface knows by `name`.
    pub fn named(name: &str, size: [u32; 2]) -> Self {
        let packing = match name.split('_').next() {
            Some("NV12") => Packing::Nv12,
            Some("YUV420") => Packing::I420,
            Some("YUV444") => Packing::Y444,
            Some("RGBA") => Packing::Rgba,
            Some("BGRx") => Packing::Bgrx,
            _ => panic!("unknown format {name}"),
        };
        let matrix = if name.contains("709") {
            Matrix::Bt709
        } else {
            Matrix::Bt601
        };
        Self::noise(packing, size, 0).with_matrix(matrix, name.ends_with("_ER"))
    }

    /// RGB stays as it is.
    pub fn with_matrix(mut self, matrix: Matrix, full_range: bool) -> Self {
        if self.layout.colour != Colour::Rgb {
            self.layout.colour = Colour::Yuv { matrix, full_range };
        }
        self
    }

    /// The same picture with two bytes for each of its own: `word` of that byte and its index.
    pub fn deepened(
        &self,
        bits: u32,
        is_big_endian: bool,
        word: impl Fn(u8, usize) -> u16,
    ) -> Self {
        let mut layout = self.layout;
        for channel in &mut layout.channels {
            channel.address *= 2;
            channel.pitch *= 2;
            channel.step *= 2;
            channel.sample = Sample::Word {
                bits,
                is_big_endian,
            };
        }
        let words = self
            .bytes
            .iter()
            .zip(0..)
            .map(|(&byte, index)| word(byte, index));
        let bytes = if is_big_endian {
            words.flat_map(u16::to_be_bytes).collect()
        } else {
            words.flat_map(u16::to_le_bytes).collect()
        };
        Self { bytes, layout }
    }

    /// Gives each sample the value `level(channel, x, y)`.
    pub fn painted(mut self, level: impl Fn(usize, u32, u32) -> u8) -> Self {
        for (channel, Channel { width, height, .. }) in self.layout.channels.into_iter().enumerate()
        {
            for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
                let index = self.index(channel, x, y);
                self.bytes[index] = level(channel, x, y);
            }
        }
        self
    }

    pub fn sample(&self, channel: usize, x: u32, y: u32) -> u8 {
        self.bytes[self.index(channel, x, y)]
    }

    fn index(&self, channel: usize, x: u32, y: u32) -> usize {
        let channel = self.layout.channels[channel];
        channel.address as usize + (y * channel.pitch + x * channel.step) as usize
    }

    pub fn size(&self) -> [u32; 2] {
        self.layout.size()
    }

    pub fn image(&self) -> Image {
        self.image_at(self.bytes.as_ptr() as u64)
    }

    /// For a copy of the bytes at `address`.
    pub fn image_at(&self, address: u64) -> Image {
        let mut image = self.layout;
        for channel in &mut image.channels {
            channel.address += address;
        }
        image
    }
}
