//! One item of a batch, as `kernel.cu` and the CPU twin read it. Pairs are x, then y.

use bytemuck::{Pod, Zeroable};

use super::Method;
use super::colour::Conversion;
use super::geometry::{Placement, Span};
use super::input::Input;
use crate::description::config::ColourFormat;
use crate::values::image::{Colour, Image};

/// Sample (x, y) is the byte at `address + y * pitch + x * step`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Plane {
    pub address: u64,
    pub pitch: u32,
    pub step: u32,
}

/// Where the samples for the target's pixels lie along one axis of a plane.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Axis {
    /// Sample `i` lies at `origin + i * ratio`, where pixel `n` covers `n` to `n + 1`. The wide
    /// filters count from `first` instead, and centre on `i + 0.5`.
    pub origin: f32,
    pub ratio: f32,
    /// Every read is clamped to these pixels, which exist.
    pub first: i32,
    pub last: i32,
    /// The target's pixel `n` takes sample `n >> shift`.
    pub shift: u32,
    /// 1 where a wide filter scales even and odd pixels as two pictures.
    pub split: u32,
}

/// What to do for one item. `Job::zeroed()` fills it with padding and reads nothing.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    pub(super) planes: [Plane; 3],
    /// Of the first plane, and of the other two.
    pub(super) axes: [[Axis; 2]; 2],
    /// The part of the network's input that is not padding.
    pub(super) start: [u32; 2],
    pub(super) size: [u32; 2],
    pub(super) conversion: Conversion,
    /// 1 or 3. The other planes count as 0.
    pub(super) planes_read: u32,
    unused: [u32; 3],
}

// `kernel.cu` asserts the same.
const _: () = assert!(size_of::<Job>() == 240);

impl Job {
    pub(super) fn new(image: &Image, placement: &Placement, input: &Input, method: Method) -> Self {
        let [first, second, third] = image.channels;
        let extents = [
            [first.width, first.height],
            [
                second.width.min(third.width),
                second.height.min(third.height),
            ],
        ];
        let (conversion, planes_read) = Conversion::new(image, input.colour, method);
        let mut job = Self {
            planes: image.channels.map(|channel| Plane {
                address: channel.address,
                pitch: channel.pitch,
                step: channel.step,
            }),
            conversion,
            planes_read,
            ..Self::zeroed()
        };
        if extents.as_flattened().contains(&0) {
            return job;
        }
        for axis in 0..2 {
            let crop = placement.crop[axis];
            let (written, scaled) = written(placement.target[axis], input, axis, method);
            job.start[axis] = written.start;
            job.size[axis] = written.length;
            for (axes, extent) in job.axes.iter_mut().zip(extents) {
                let halved = extent[axis] < extents[0][axis];
                axes[axis] = Axis::new(crop, scaled, extent[axis], halved, method);
            }
        }
        // NvBufSurfTransform's wide filters take two interleaved chroma pairs for one RGBA pixel.
        let chroma = &mut job.axes[1][0];
        if method.is_wide() && image.colour != Colour::Rgb && second.step == 2 && chroma.shift == 1
        {
            chroma.split = 1;
            chroma.first &= !1;
        }
        job
    }
}

/// The pixels that get picture, and the length that the crop is scaled to. NvBufSurfTransform
/// writes pairs of pixels, except in colour with a wide filter; for grey it rounds the whole target.
fn written(target: Span, input: &Input, axis: usize, method: Method) -> (Span, u32) {
    let pairs = (target.length & !1).max(2);
    let (start, length, scaled) = match method {
        Method::HalfPixel => (target.start, target.length, target.length),
        _ if input.colour == ColourFormat::Grey => (target.start.next_multiple_of(2), pairs, pairs),
        Method::Nearest | Method::Bilinear => (target.start, pairs, target.length.max(2)),
        _ => (target.start, target.length, target.length),
    };
    let network = input.extent()[axis];
    let start = start.min(network);
    let length = length.min(network - start);
    (Span { start, length }, scaled)
}

impl Axis {
    /// For a plane of `extent` pixels, which may be subsampled to half the frame's.
    fn new(crop: Span, scaled: u32, extent: u32, halved: bool, method: Method) -> Self {
        let ratio = crop.length as f32 / scaled as f32;
        let shift = u32::from(halved);
        let edge = (extent - 1).min(i32::MAX as u32 / 4);
        let pixel = |of_frame: u32| (of_frame >> shift).min(edge) as i32;
        if method == Method::HalfPixel {
            let density = if halved { 0.5 } else { 1.0 };
            return Self {
                origin: (crop.start as f32 + 0.5 * ratio) * density,
                ratio: ratio * density,
                first: pixel(crop.start),
                last: pixel(crop.start + (crop.length - 1)),
                shift: 0,
                split: 0,
            };
        }
        Self {
            origin: (crop.start >> shift) as f32,
            ratio,
            first: if method.is_wide() {
                pixel(crop.start)
            } else {
                0
            },
            last: edge as i32,
            shift,
            split: 0,
        }
    }
}
