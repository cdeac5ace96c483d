//! NVMM, CUDAMemory and system memory as the same frame view.

mod image;

pub use image::{Channel, Colour, Image, Matrix};
