//! Results into DeepStream metadata or into GStreamer's own.
