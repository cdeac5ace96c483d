//! The boundary to the CUDA driver: owners with `Drop` over cudarc's declarations.
//!
//! Everything lives in a device's primary context, which TensorRT and DeepStream use too. A thread
//! calls [`Device::bind`] before anything else; `Drop` binds by itself.

mod device;
mod memory;
mod module;
mod status;
mod stream;

pub use device::{Device, DeviceInfo, Owner};
pub use memory::{DeviceBuffer, PinnedBuffer};
pub use module::{Kernel, Module, compile, compiler_version};
pub use status::is_lost;
pub use stream::{Event, Graph, Stream};
