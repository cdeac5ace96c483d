//! The element as applications use it, with real ONNX Runtime and DeepStream's metadata libraries.

mod bad_buffers;
mod bad_files;
mod custom;
mod downstream;
mod formats;
mod identity;
mod labels;
mod lifecycle;
mod models;
mod odd_values;
mod ownership;
mod parity;
mod process;
mod properties;
mod relinking;
mod reporting;
mod selection;
mod sequences;
mod settings;
mod soak;
mod stopping;
mod swap;
mod taps;
mod varying;
