//! Output tensors into results.
