//! A model: preprocessing, its engine and decoding, in batches.

pub mod decode;
pub mod engine;
pub mod model;
pub mod preprocess;
pub mod runner;
pub mod survey;
