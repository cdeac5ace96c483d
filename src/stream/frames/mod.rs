//! NVMM, CUDAMemory and system memory as the same frame view.

mod copies;
mod mapped;
mod pinned;
mod surface_maker;
mod video;

pub use copies::Copies;
pub use mapped::{Format, Frames};
pub use pinned::pinned_allocator;
pub use surface_maker::SurfaceMaker;
pub use video::{caps, is_system_memory};
