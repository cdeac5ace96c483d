//! Other people's libraries, and the process that we are a guest in: declarations, then owners.

pub mod cuda;
pub mod custom;
pub mod deepstream;
pub mod exit;
pub mod fault;
pub mod file;
pub mod library;
pub mod onnxruntime;
pub mod rlimit;
pub mod tensorrt;
pub mod threads;
