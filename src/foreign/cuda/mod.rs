//! The boundary to the CUDA driver: owners with `Drop` over its functions.
//!
//! Each method makes the context that it needs current, and puts the thread's own back, so any
//! thread may call it. Streams and TensorRT work in a context apart from the application's.
//! A destructor ignores failure: after a fault every call fails, and the fault has been reported.

#[cfg(feature = "python")]
pub mod application;
mod compiler;
mod context;
mod current;
mod device;
mod driver;
mod egl;
mod memory;
mod module;
mod sharing;
mod status;
mod stream;

#[cfg(test)]
pub use compiler::compile;
pub use compiler::compiler_version;
pub use context::ContextKind;
pub(crate) use current::{capture_mode, set_capture_mode};
pub use device::{Device, DeviceInfo, Owner};
pub use egl::RegisteredImage;
pub use memory::{DeviceBuffer, PinnedBuffer};
pub use module::{ImageStore, Kernel, Module};
pub use sharing::{Allocation, Imported, IpcHandle};
pub use status::{expect_restarts, fault, is_lost};
pub use stream::{Event, Graph, Stream};
