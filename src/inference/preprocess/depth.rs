//! Rounds samples of more than 8 bits to levels, as each is read.

use bytemuck::{Pod, Zeroable};

use crate::values::image::{Colour, Image, Sample};

/// `GAIN_BITS` in `kernel.cu`.
const GAIN_BITS: u32 = 16;

/// `Words` in `kernel.cu`. It is zeroed for samples of one byte.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Depth {
    gain: u32,
    /// Which of a sample's two bytes is the high one.
    high: u32,
}

impl Depth {
    pub fn of(image: &Image) -> Self {
        let Sample::Word {
            bits,
            is_big_endian,
        } = image.channels[0].sample
        else {
            return Self::zeroed();
        };
        let steps = f64::from(1 << bits);
        // Limited range only adds finer steps, so 235 is 940 in ten bits. Full range is stretched.
        let gain = match image.colour {
            Colour::Yuv {
                full_range: false, ..
            } => 256.0 / steps,
            _ => 255.0 / (steps - 1.0),
        };
        Self {
            gain: (gain * f64::from(1 << GAIN_BITS)).round() as u32,
            high: u32::from(!is_big_endian),
        }
    }

    pub fn is_byte(self) -> bool {
        self.gain == 0
    }

    /// # Safety
    /// `sample` points to one that is readable and of this depth. It need not be aligned.
    #[inline(always)]
    pub unsafe fn level(self, sample: *const u8) -> u8 {
        // SAFETY: by the caller.
        let byte = |index: u32| unsafe { *sample.add(index as usize) };
        if self.is_byte() {
            return byte(0);
        }
        let word = u16::from_be_bytes([byte(self.high), byte(1 - self.high)]);
        let rounded = (u32::from(word) * self.gain + (1 << (GAIN_BITS - 1))) >> GAIN_BITS;
        rounded.min(255) as u8
    }
}
