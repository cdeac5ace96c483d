//! CUDA and TensorRT. Most of this needs a GPU. Tests named `gpu_weak_*` need TensorRT 8.5 to 10,
//! which has plugins of this kind and precision flags; `gpu_trt8_*` need TensorRT 8.

#[path = "../support/backend.rs"]
#[allow(
    dead_code,
    unused_macros,
    unused_imports,
    reason = "these tests use a part"
)]
mod backend;
#[path = "../support/folder.rs"]
#[allow(dead_code, reason = "these tests use a part")]
mod folder;
#[path = "../support/memory.rs"]
mod memory;
#[path = "../support/nvds.rs"]
mod nvds;
#[path = "../support/rig.rs"]
#[allow(dead_code, reason = "these tests use a part")]
mod rig;

mod builds;
mod cache;
mod common;
mod engines;
mod exits;
mod faults;
mod libraries;
mod neighbours;
mod plugins;
mod reports;
mod saved;
mod soak;
mod video;
