//! Pictures into input tensors.
