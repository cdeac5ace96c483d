//! Other people's libraries, and the process that we are a guest in: declarations, then owners.
//!
//! No safe function here trusts an address or a size from its caller. What they all trust is the
//! code that the user has installed or named: libraries, and TensorRT engines, which hold kernels.

pub mod cuda;
pub mod custom;
pub mod deepstream;
pub mod exit;
pub mod fault;
pub mod file;
pub mod library;
pub mod onnxruntime;
pub mod process;
pub mod rlimit;
pub mod tensorrt;
pub mod threads;
