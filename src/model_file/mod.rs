//! What model files say about themselves.
