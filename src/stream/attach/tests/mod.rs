//! Results on buffers: DeepStream's metadata through its real libraries, GStreamer's own, JSON
//! lines and the overlay.

mod analytics;
mod batches;
mod fixtures;
mod lines;
mod moves;
mod overlay;
mod pipelines;
mod plain;
mod readers;
mod regions;
mod streams;
mod values;
mod writer;
