//! NVMM, CUDAMemory and system memory as the same frame view.

mod copies;
#[cfg(feature = "python")]
pub mod lent;
mod mapped;
mod pinned;
mod surface_maker;
mod video;

pub use copies::Copies;
pub use mapped::{Format, Frames};
pub use pinned::pinned_allocator;
pub use surface_maker::SurfaceMaker;
pub use video::{caps, is_nvmm, is_system_memory};

/// The width and the height that fixed caps name.
pub fn size_in(caps: &gst::CapsRef) -> Option<[u32; 2]> {
    let side = |name| u32::try_from(caps.structure(0)?.get::<i32>(name).ok()?).ok();
    Some([side("width")?, side("height")?])
}
