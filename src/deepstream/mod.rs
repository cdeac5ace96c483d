//! The boundary to DeepStream's libraries.
