//! Frames, and real elements to send them through.

use gst_check::Harness;

/// Finds `red`, `green` and `blue`, each with the mean of that channel as its confidence. The red
/// box covers the left half of the top quarter.
pub const DETECTOR: &str = "rsinfer backend=cpu unique-id=1 decoder=rows \
    model=tests/data/models/spots.onnx labels=tests/data/models/spot-labels.txt";

/// Names the strongest colour of each object.
pub const CLASSIFIER: &str = "rsinfer backend=cpu unique-id=2 process-mode=2 \
    model=tests/data/models/means.onnx labels=tests/data/models/spot-labels.txt";

pub const RED: [u8; 4] = [255, 0, 0, 0];

pub fn caps([width, height]: [u32; 2]) -> gst::Caps {
    crate::support::backend::init();
    gst_video::VideoCapsBuilder::new()
        .format(gst_video::VideoFormat::Rgbx)
        .width(width as i32)
        .height(height as i32)
        .framerate(30.into())
        .build()
}

/// An RGBx picture of one colour.
pub fn filled(size: [u32; 2], colour: [u8; 4]) -> gst::Buffer {
    crate::support::backend::init();
    gst::Buffer::from_mut_slice(colour.repeat((size[0] * size[1]) as usize))
}

pub fn harness(description: &str, size: [u32; 2]) -> Harness {
    let caps = caps(size);
    let mut harness = Harness::new_parse(description);
    harness.set_src_caps(caps);
    harness
}

#[track_caller]
pub fn through(description: &str, size: [u32; 2], buffer: gst::Buffer) -> gst::Buffer {
    harness(description, size).push_and_pull(buffer).unwrap()
}
