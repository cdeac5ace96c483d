//! Buffers: their frames, the choice of objects, and results as metadata and reports.

pub mod attach;
pub mod frames;
pub mod report;
pub mod select;
pub mod tiles;
pub mod track;
pub mod zones;
