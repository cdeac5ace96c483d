//! Results on buffers: DeepStream's metadata through its real libraries, GStreamer's own, JSON
//! lines and the overlay.

#[path = "support/nvds.rs"]
mod nvds;

#[path = "metadata/batches.rs"]
mod batches;
#[path = "metadata/fixtures.rs"]
mod fixtures;
#[path = "metadata/regions.rs"]
mod regions;
#[path = "metadata/streams.rs"]
mod streams;
