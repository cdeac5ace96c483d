//! Preprocessing, against recordings, a float reference, and the kernel.

mod depths;
mod geometry;
mod gpu;
mod half_pixel;
mod picture;
mod real_library;
mod recorded;
mod setup;
mod tensors;
mod turned;
