//! Preprocessing, against recordings, a float reference, and the kernel.

#[path = "preprocess"]
mod preprocess {
    mod geometry;
    mod gpu;
    mod half_pixel;
    mod picture;
    mod real_library;
    mod recorded;
    mod setup;
    mod tensors;
}
