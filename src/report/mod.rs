//! Results as JSON and as bus messages.
