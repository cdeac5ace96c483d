//! The element as applications use it, with real ONNX Runtime and DeepStream's metadata libraries.

mod bad_buffers;
mod bad_files;
mod custom;
mod downstream;
mod formats;
mod identity;
mod lifecycle;
mod models;
mod odd_values;
mod parity;
mod process;
mod properties;
mod relinking;
mod reporting;
mod selection;
mod sequences;
mod soak;
mod swap;
mod taps;
