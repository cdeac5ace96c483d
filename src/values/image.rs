//! A picture as three channels, whatever its packing.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::error::{Result, bail};

/// How one sample is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sample {
    #[default]
    Byte,
    /// Two bytes. `bits` counts up to the highest bit in use, so it is 16 for P010.
    Word { bits: u32, is_big_endian: bool },
}

impl Sample {
    pub fn bytes(self) -> u32 {
        match self {
            Self::Byte => 1,
            Self::Word { .. } => 2,
        }
    }
}

/// One colour component: sample (x, y) starts at `address + y * pitch + x * step`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Channel {
    pub address: u64,
    pub pitch: u32,
    pub step: u32,
    pub width: u32,
    pub height: u32,
    pub sample: Sample,
}

impl Channel {
    /// The addresses from the first sample to just past the last.
    pub fn span(&self) -> Range<u64> {
        let last = u64::from(self.height - 1) * u64::from(self.pitch)
            + u64::from(self.width - 1) * u64::from(self.step);
        self.address..self.address + last + u64::from(self.sample.bytes())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Matrix {
    Bt601,
    Bt709,
    Bt2020,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Colour {
    /// The channels are R, G and B. A grey picture has the same channel three times.
    Rgb,
    /// The channels are Y, U and V; chroma may have half the width or height, rounded up.
    Yuv { matrix: Matrix, full_range: bool },
}

/// Where a picture's samples are. It owns nothing. No channel is empty, and all have one kind of
/// sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub colour: Colour,
    pub channels: [Channel; 3],
}

impl Image {
    /// Width and height.
    pub fn size(&self) -> [u32; 2] {
        [self.channels[0].width, self.channels[0].height]
    }

    /// The address ranges that hold the samples, in order and without overlap.
    pub fn spans(&self) -> SmallVec<[Range<u64>; 3]> {
        let mut spans = self.channels.map(|channel| channel.span());
        spans.sort_by_key(|span| span.start);
        let mut merged = SmallVec::<[Range<u64>; 3]>::new();
        for span in spans {
            match merged.last_mut() {
                Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
                _ => merged.push(span),
            }
        }
        merged
    }

    /// The same picture after its spans were copied, back to back, to `address`.
    #[must_use]
    pub fn moved_to(&self, mut address: u64) -> Self {
        let mut moved = *self;
        for span in self.spans() {
            for (to, from) in moved.channels.iter_mut().zip(&self.channels) {
                if span.contains(&from.address) {
                    to.address = address + (from.address - span.start);
                }
            }
            address += span.end - span.start;
        }
        moved
    }

    /// The total length of the spans.
    pub fn bytes(&self) -> usize {
        self.spans()
            .iter()
            .map(|span| (span.end - span.start) as usize)
            .sum()
    }
}

/// Who can read a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Host,
    Device,
    /// Pinned or unified memory.
    Both,
    /// Device memory that rsinfer has mapped for its kernels: an EGL image, or another process's.
    Mapped,
}

impl Memory {
    pub fn is_on_host(self) -> bool {
        matches!(self, Self::Host | Self::Both)
    }
}

/// What copies a surface that CUDA cannot read. The numbers are those of `scaling-compute-hw`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hardware {
    /// The VIC on Xavier and Orin, and otherwise the GPU.
    #[default]
    Default = 0,
    Gpu = 1,
    Vic = 2,
}

/// Where a picture is, and who can read it there. It owns nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub image: Image,
    pub memory: Memory,
}

/// The most pixels on a side of a picture.
const MAX_SIDE: u32 = 65_536;

/// A picture that keeps its memory alive. Cloning copies no pixels.
#[derive(Clone)]
pub struct Picture {
    frame: Frame,
    owner: Arc<dyn Send + Sync>,
}

impl Picture {
    /// A picture of three bytes for each pixel, red first, row after row without padding.
    pub fn rgb(width: u32, height: u32, pixels: Vec<u8>) -> Result<Self> {
        if ![width, height].iter().all(|it| (1..=MAX_SIDE).contains(it)) {
            bail!(
                Input,
                "a picture has 1 to {MAX_SIDE} pixels a side, not {width}x{height}"
            );
        }
        let needed = width as usize * height as usize * 3;
        if pixels.len() != needed {
            bail!(
                Input,
                "{width}x{height} RGB pixels take {needed} bytes, not {}",
                pixels.len()
            );
        }
        let channel = |offset| Channel {
            address: pixels.as_ptr() as u64 + offset,
            pitch: width * 3,
            step: 3,
            width,
            height,
            sample: Sample::Byte,
        };
        let image = Image {
            colour: Colour::Rgb,
            channels: [0, 1, 2].map(channel),
        };
        let frame = Frame {
            image,
            memory: Memory::Host,
        };
        // SAFETY: every sample lies in the vector, whose bytes stay where they are.
        Ok(unsafe { Self::from_raw(frame, Arc::new(pixels)) })
    }

    /// # Safety
    /// Every sample of `frame` must stay readable, in the memory that it names, while `owner` lives.
    pub(crate) unsafe fn from_raw(frame: Frame, owner: Arc<dyn Send + Sync>) -> Self {
        Self { frame, owner }
    }

    pub(crate) fn frame(&self) -> Frame {
        self.frame
    }

    pub(crate) fn owner(&self) -> &Arc<dyn Send + Sync> {
        &self.owner
    }
}
