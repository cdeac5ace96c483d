//! Pictures of noise, and what a model must see of them.

use anyhow::{Result, ensure};

pub const WIDTH: usize = 128;
pub const HEIGHT: usize = 64;
const PIXELS: usize = WIDTH * HEIGHT;
/// In levels, for rounding in the conversion of colours and in fp16.
const TOLERANCE: f32 = 2.0;

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Packing {
    Rgba,
    /// BT.601, in the limited range.
    Nv12,
}

pub struct Pattern {
    pub bytes: Vec<u8>,
    packing: Packing,
}

impl Pattern {
    /// Each seed gives another picture, so that a stale one shows.
    pub fn new(packing: Packing, seed: u32) -> Self {
        let mut random = rand_mt::Mt::new(seed);
        // Such levels are never clipped on the way to RGB.
        let mut level = |least: u32, most: u32| (least + random.next_u32() % (most - least)) as u8;
        let bytes = match packing {
            Packing::Rgba => (0..PIXELS * 4).map(|_| level(0, 256)).collect(),
            Packing::Nv12 => {
                let mut bytes: Vec<_> = (0..PIXELS).map(|_| level(60, 190)).collect();
                bytes.extend((0..PIXELS / 2).map(|_| level(108, 148)));
                bytes
            }
        };
        Self { bytes, packing }
    }

    fn rgb(&self, pixel: usize) -> [f32; 3] {
        let at = |index: usize| f32::from(self.bytes[index]);
        if self.packing == Packing::Rgba {
            return [0, 1, 2].map(|channel| at(pixel * 4 + channel));
        }
        let (x, y) = (pixel % WIDTH, pixel / WIDTH);
        let chroma = PIXELS + y / 2 * WIDTH + x / 2 * 2;
        let luma = 1.164 * (at(pixel) - 16.0);
        let (u, v) = (at(chroma) - 128.0, at(chroma + 1) - 128.0);
        [
            luma + 1.596 * v,
            luma - 0.392 * u - 0.813 * v,
            luma + 2.017 * u,
        ]
    }

    /// The mean of each channel, from 0 to 1.
    pub fn means(&self) -> [f32; 3] {
        let sum = |channel: usize| (0..PIXELS).map(|it| self.rgb(it)[channel]).sum::<f32>();
        [0, 1, 2].map(|channel| sum(channel) / PIXELS as f32 / 255.0)
    }

    /// The largest difference in levels from the network's planes of red, green and blue.
    pub fn compare(&self, planes: &[f32]) -> Result<f32> {
        ensure!(
            planes.len() == 3 * PIXELS,
            "the output has {} values",
            planes.len()
        );
        let mut largest = 0f32;
        for (index, &found) in planes.iter().enumerate() {
            let (channel, pixel) = (index / PIXELS, index % PIXELS);
            let expected = self.rgb(pixel)[channel];
            let difference = (found - expected).abs();
            ensure!(
                difference <= TOLERANCE,
                "channel {channel} of pixel {}, {} is {found}, not {expected}",
                pixel % WIDTH,
                pixel / WIDTH
            );
            largest = largest.max(difference);
        }
        Ok(largest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_picture_and_one_wrong_value_both_show() {
        for packing in [Packing::Rgba, Packing::Nv12] {
            let pattern = Pattern::new(packing, 1);
            let mut planes =
                Vec::from_iter((0..3 * PIXELS).map(|it| pattern.rgb(it % PIXELS)[it / PIXELS]));
            assert_eq!(pattern.compare(&planes).unwrap(), 0.0);
            assert!(Pattern::new(packing, 2).compare(&planes).is_err());
            planes[PIXELS + 130] = f32::NAN;
            let message = pattern.compare(&planes).unwrap_err().to_string();
            assert!(message.contains("channel 1 of pixel 2, 1"), "{message}");
        }
    }
}
