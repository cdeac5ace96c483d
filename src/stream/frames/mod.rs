//! NVMM, CUDAMemory and system memory as the same frame view.

mod mapped;
mod video;

pub use mapped::{Format, Frames};
pub use video::caps;
