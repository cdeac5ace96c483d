//! The element as applications use it, with real ONNX Runtime and DeepStream's metadata libraries.

#[path = "../support/backend.rs"]
mod backend;
#[path = "../support/folder.rs"]
mod folder;
#[path = "../support/memory.rs"]
#[allow(dead_code, reason = "these tests use a part")]
mod memory;
#[path = "../support/nvds.rs"]
mod nvds;
#[path = "../support/rig.rs"]
mod rig;
#[path = "../support/shell.rs"]
#[allow(dead_code, reason = "these tests use a part")]
mod shell;

mod bad_buffers;
mod bad_files;
mod common;
mod custom;
mod downstream;
mod formats;
mod identity;
mod input_tensors;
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
mod sharing;
mod soak;
mod swap;
mod taps;
