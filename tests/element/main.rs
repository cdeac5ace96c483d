//! The element as applications use it, with real ONNX Runtime and DeepStream's metadata libraries.

#[path = "../support/backend.rs"]
mod backend;
#[path = "../support/folder.rs"]
mod folder;
#[path = "../support/nvds.rs"]
mod nvds;
#[path = "../support/rig.rs"]
mod rig;

mod parity;
