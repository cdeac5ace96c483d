//! An 8-bit picture as three channels, whatever its packing.

/// One colour component: sample (x, y) is the byte at `address + y * pitch + x * step`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Channel {
    pub address: u64,
    pub pitch: u32,
    pub step: u32,
    pub width: u32,
    pub height: u32,
}

impl Channel {
    /// The addresses from the first sample to just past the last.
    pub fn span(&self) -> std::ops::Range<u64> {
        let last = u64::from(self.height - 1) * u64::from(self.pitch)
            + u64::from(self.width - 1) * u64::from(self.step);
        self.address..self.address + last + 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {
    Bt601,
    Bt709,
    Bt2020,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    /// The channels are R, G and B. A grey picture has the same channel three times.
    Rgb,
    /// The channels are Y, U and V; chroma may have half the width or height, rounded up.
    Yuv { matrix: Matrix, full_range: bool },
}

/// Where a picture's samples are. It owns nothing, and no channel is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    pub colour: Colour,
    pub channels: [Channel; 3],
}

impl Image {
    /// Width and height.
    pub fn size(&self) -> [u32; 2] {
        [self.channels[0].width, self.channels[0].height]
    }
}
