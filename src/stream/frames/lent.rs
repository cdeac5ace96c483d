//! The application's arrays on the GPU, as buffers.

pub use crate::foreign::deepstream::lent::Array;

use super::video::NVMM;
use crate::foreign::cuda::application;
use crate::values::error::Result;

/// The GPU that a tensor's address is on.
pub fn gpu_of(address: u64) -> Result<i32> {
    application::gpu_of(address)
}

/// Waits for the array, whose writers must come before the end of the default stream. It has to
/// outlive all use of the buffer.
pub fn buffer_of(array: &Array) -> Result<(gst::Buffer, gst::Caps)> {
    let buffer = gst::Buffer::from_slice(array.describe()?);
    application::wait_for_default_stream(array.gpu_id)?;
    // The surface names its own format.
    let caps = gst_video::VideoCapsBuilder::new()
        .features([NVMM])
        .format(gst_video::VideoFormat::Rgba)
        .width(array.sizes[1] as i32)
        .height(array.sizes[0] as i32)
        .framerate(0.into());
    Ok((buffer, caps.build()))
}
