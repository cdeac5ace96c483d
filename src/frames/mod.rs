//! NVMM, CUDAMemory and system memory as the same frame view.

mod image;
mod mapped;
mod video;

pub use image::{Channel, Colour, Image, Matrix};
pub use mapped::{Format, Frames};
pub use video::caps;

/// Who can read a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Host,
    Device,
    /// Pinned or unified memory.
    Both,
}

/// A picture of a mapped buffer. It is valid while its [`Frames`] lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub image: Image,
    pub memory: Memory,
}
