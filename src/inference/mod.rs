//! A model: preprocessing, its engine and decoding, in batches.

pub mod decode;
pub mod engine;
pub mod model;
pub mod preprocess;
pub mod runner;
pub mod survey;

/// For a command with many GPU decoders, each of which would spin on a core while it waits.
pub fn let_gpu_waiters_sleep() {
    // Without a GPU, nothing waits for one.
    _ = crate::foreign::cuda::Device::let_waiters_sleep();
}
