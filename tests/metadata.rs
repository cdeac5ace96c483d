//! Results on buffers: DeepStream's metadata through its real libraries, GStreamer's own, JSON
//! lines and the overlay.

#[allow(unused, reason = "only the plugin's registration is needed")]
#[path = "support/backend.rs"]
mod backend;
#[path = "support/nvds.rs"]
mod nvds;

#[path = "metadata/analytics.rs"]
mod analytics;
#[path = "metadata/batches.rs"]
mod batches;
#[path = "metadata/fixtures.rs"]
mod fixtures;
#[path = "metadata/lines.rs"]
mod lines;
#[path = "metadata/moves.rs"]
mod moves;
#[path = "metadata/overlay.rs"]
mod overlay;
#[path = "metadata/pipelines.rs"]
mod pipelines;
#[path = "metadata/plain.rs"]
mod plain;
#[path = "metadata/readers.rs"]
mod readers;
#[path = "metadata/regions.rs"]
mod regions;
#[path = "metadata/streams.rs"]
mod streams;
#[path = "metadata/writer.rs"]
mod writer;
