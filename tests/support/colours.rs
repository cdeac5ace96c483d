//! Pictures of flat colours, and configs of the small models that tell those apart.

use std::sync::Arc;
use std::thread::JoinHandle;

use gst::prelude::*;
use gst::{FlowError, PadProbeReturn, PadProbeType};
use gstrsinfer::attach::FrameResults;
use parking_lot::Mutex;
use serde_json::Value;

use crate::support::backend::{self, Backend};
use crate::support::folder::Folder;
use crate::support::nvds::{self, Frame, Object, Surfaces};
use crate::support::rig::{Rig, wait_until};

/// A detector with a box for each of red, green and blue, scored by how much of it there is. The
/// boxes are in the left half; those of `spots-right.onnx` in the right one.
pub const SPOTS: &str = "onnx-file=spots.onnx decoder=rows labelfile-path=spot-labels.txt \
                         gie-unique-id=1 net-scale-factor=0.00392156862745098";
/// A secondary classifier of the strongest colour.
pub const COLOURS: &str = "onnx-file=means.onnx network-type=1 labelfile-path=colour-labels.txt \
                           gie-unique-id=2 process-mode=2 batch-size=4";
/// Attaches the mean of each channel as the tensor `output`.
pub const MEANS: &str = "onnx-file=means.onnx network-type=100 output-tensor-meta=1";

pub type Colour = [u8; 3];
pub const RED: Colour = [255, 0, 0];
pub const GREEN: Colour = [0, 255, 0];
pub const BLUE: Colour = [0, 0, 255];
pub const RGB: [Colour; 3] = [RED, GREEN, BLUE];
pub const NAMES: [&str; 3] = ["red", "green", "blue"];

pub const WIDTH: u32 = 96;
pub const HEIGHT: u32 = 48;

pub fn caps() -> gst::Caps {
    caps_of(WIDTH, HEIGHT)
}

pub fn caps_of(width: u32, height: u32) -> gst::Caps {
    backend::init();
    let info = gst_video::VideoInfo::builder(gst_video::VideoFormat::Rgba, width, height);
    info.build().unwrap().to_caps().unwrap()
}

pub fn nvmm() -> gst::Caps {
    backend::init();
    nvds::caps("RGBA", WIDTH, HEIGHT)
}

/// Started, for a test that has no more use for its files.
#[track_caller]
pub fn playing(backend: Backend, keys: &[&str], caps: &gst::Caps) -> Rig {
    Rig::new(backend, &Folder::new(), keys).playing(caps)
}

/// RGBA, with upright stripes of equal width.
pub fn pixels(stripes: &[Colour]) -> Vec<u8> {
    let row = (0..WIDTH as usize).flat_map(|x| {
        let [red, green, blue] = stripes[x * stripes.len() / WIDTH as usize];
        [red, green, blue, 255]
    });
    row.collect::<Vec<_>>().repeat(HEIGHT as usize)
}

pub fn picture(stripes: &[Colour]) -> gst::Buffer {
    gst::Buffer::from_mut_slice(pixels(stripes))
}

/// Red, green and blue in turn, with the number as its offset.
pub fn numbered(number: u64) -> gst::Buffer {
    let mut buffer = picture(&[RGB[number as usize % 3]]);
    buffer.make_mut().set_offset(number);
    buffer
}

/// The number of a [`numbered`] buffer, once it is sure that the results are that buffer's.
#[track_caller]
pub fn number_of(buffer: &gst::Buffer) -> u64 {
    assert_eq!(labels(buffer), [NAMES[buffer.offset() as usize % 3]]);
    buffer.offset()
}

/// A frame for each list of stripes.
pub fn surfaces(backend: Backend, frames: &[&[Colour]]) -> Surfaces {
    let pixels: Vec<_> = frames.iter().map(|stripes| pixels(stripes)).collect();
    let frames = pixels
        .iter()
        .map(|pixels| Frame::rgba(WIDTH, HEIGHT, pixels));
    backend.surfaces(&frames.collect::<Vec<_>>())
}

/// An object within one of three stripes.
pub fn in_stripe(stripe: usize) -> Object {
    Object::at([stripe as f32 * 32.0 + 4.0, 4.0, 20.0, 20.0])
}

/// A batch whose every frame has these objects, in this order.
pub fn with_objects(surfaces: &Surfaces, frame_num: i32, objects: &[Object]) -> gst::Buffer {
    let buffer = surfaces.batch(frame_num);
    let reversed: Vec<_> = objects.iter().rev().copied().collect();
    for frame in 0..surfaces.count() {
        nvds::add_objects(&buffer, frame as usize, &reversed);
    }
    buffer
}

#[track_caller]
pub fn results(buffer: &gst::Buffer) -> FrameResults {
    FrameResults::of(buffer).expect("the buffer has no results")
}

/// The labels of the objects on a buffer without batch meta.
#[track_caller]
pub fn labels(buffer: &gst::Buffer) -> Vec<String> {
    let objects = results(buffer).objects.into_iter();
    objects
        .map(|object| object.label.unwrap().to_string())
        .collect()
}

/// Whether `spots-right.onnx` found the buffer's first object.
#[track_caller]
pub fn is_on_the_right(buffer: &gst::Buffer) -> bool {
    results(buffer).objects[0].rect.left > 0.0
}

/// An fp32 output on a buffer without batch meta.
#[track_caller]
pub fn output(buffer: &gst::Buffer, index: usize) -> Vec<f32> {
    bytemuck::pod_collect_to_vec(&results(buffer).outputs.tensors[index].data)
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value
        .as_array()
        .unwrap_or_else(|| panic!("not a list: {value}"))
}

/// The labels of a list of objects or attributes, sorted, with spaces between them.
fn joined(items: &Value) -> String {
    let labels = list(items)
        .iter()
        .map(|item| item["label"].as_str().unwrap());
    let mut labels: Vec<_> = labels.collect();
    labels.sort_unstable();
    labels.join(" ")
}

/// What was detected in each frame of a batch.
pub fn detected(buffer: &gst::Buffer) -> Vec<String> {
    let frames = nvds::read(buffer);
    frames
        .iter()
        .map(|frame| joined(&frame["objects"]))
        .collect()
}

/// What classifiers said of each object of a batch.
pub fn classified(buffer: &gst::Buffer) -> Vec<String> {
    let frames = nvds::read(buffer);
    let objects = frames.iter().flat_map(|frame| list(&frame["objects"]));
    objects
        .map(|object| joined(&object["attributes"]))
        .collect()
}

#[track_caller]
pub fn assert_near(found: &[f32], expected: &[f32], tolerance: f32) {
    let mut pairs = found.iter().zip(expected);
    let is_near = pairs.all(|(found, expected)| (found - expected).abs() <= tolerance);
    assert!(
        is_near && found.len() == expected.len(),
        "{found:?} is not {expected:?}"
    );
}

/// A serialized event that carries a number.
pub fn marker(number: u64) -> gst::Event {
    gst::event::CustomDownstream::new(
        gst::Structure::builder("marker")
            .field("number", number)
            .build(),
    )
}

pub fn number_of_marker(event: &gst::EventRef) -> Option<u64> {
    event.structure()?.get("number").ok()
}

/// What reaches downstream from now on, as far as `note` makes something of it.
pub fn watch<T: Send + 'static>(
    rig: &Rig,
    note: impl Fn(&gst::PadProbeInfo) -> Option<T> + Send + Sync + 'static,
) -> Arc<Mutex<Vec<T>>> {
    let seen = Arc::<Mutex<Vec<T>>>::default();
    let log = seen.clone();
    rig.downstream()
        .add_probe(PadProbeType::DATA_DOWNSTREAM, move |_, info| {
            log.lock().extend(note(info));
            PadProbeReturn::Ok
        });
    seen
}

/// Downstream gives this answer to every buffer.
pub fn answer(rig: &Rig, flow: FlowError) -> gst::PadProbeId {
    let probe = rig
        .downstream()
        .add_probe(PadProbeType::BUFFER, move |_, info| {
            info.flow_res = Err(flow);
            PadProbeReturn::Handled
        });
    probe.unwrap()
}

/// Downstream takes no buffer while this lives. A flush frees the waiting one, as in a sink.
pub struct Stall(gst::Pad, Option<gst::PadProbeId>);

impl Stall {
    pub fn new(rig: &Rig) -> Self {
        let (pad, mask) = (rig.downstream(), PadProbeType::BLOCK | PadProbeType::BUFFER);
        let probe = pad.add_probe(mask, |_, _| PadProbeReturn::Ok);
        Self(pad, probe)
    }

    /// Also fills the element, with buffers from 0 on.
    pub fn full(rig: &mut Rig) -> Self {
        let stall = Self::new(rig);
        (0..QUEUE_DEPTH).for_each(|number| rig.push(numbered(number)));
        stall.wait();
        stall
    }

    pub fn wait(&self) {
        wait_until("downstream to block", || self.0.is_blocking());
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        self.0.remove_probe(self.1.take().unwrap());
    }
}

/// What an element with one lane holds at most.
pub const QUEUE_DEPTH: u64 = 8;

/// Pushes [`numbered`] buffers from another thread, until one is refused.
pub fn feed(rig: &Rig, mut numbers: std::ops::Range<u64>) -> JoinHandle<Result<(), FlowError>> {
    let pad = rig.upstream();
    std::thread::spawn(move || numbers.try_for_each(|number| pad.push(numbered(number)).map(drop)))
}

/// Gives the other threads time to do what they should not.
pub fn linger() {
    std::thread::sleep(std::time::Duration::from_millis(150));
}
