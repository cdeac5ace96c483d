//! CUDA and TensorRT. Most of this needs a GPU. Tests named `gpu_weak_*` need TensorRT 8.5 to 10,
//! which has plugins of this kind and precision flags; `gpu_trt8_*` need TensorRT 8.

mod builds;
mod cache;
mod common;
mod compiler;
mod engines;
mod exits;
mod fall;
mod faults;
mod isolation;
mod jetson;
mod limits;
mod neighbours;
mod plugins;
mod reports;
mod saved;
mod soak;
mod video;
