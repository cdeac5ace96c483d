//! One item of a batch, as `kernel.cu` and the CPU twin read it. Pairs are x, then y.

use bytemuck::{Pod, Zeroable};

use super::Method;
use super::colour::Conversion;
use super::depth::Depth;
use super::geometry::{Crop, Placement, Span};
use super::input::Input;
use crate::description::config::ColourFormat;
use crate::values::image::{Colour, Image};
use crate::values::transform::Transform;

/// Sample (x, y) starts at `address + y * pitch + x * step`.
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
    /// 1 where the crop is turned. Of its axes, only `origin`, `ratio` and `last` count.
    pub(super) turned: u32,
    /// What a step along the target's other axis adds to each of `axes`, whose `origin` and `ratio`
    /// are the rest of the plane's 2x3 transform. It is 0 for an upright crop.
    pub(super) skews: [[f32; 2]; 2],
    pub(super) depth: Depth,
}

// `kernel.cu` asserts the same.
const _: () = assert!(size_of::<Job>() == 256);

/// The width and height of the first plane, and of the other two.
type Extents = [[u32; 2]; 2];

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
            depth: Depth::of(image),
            ..Self::zeroed()
        };
        if extents.as_flattened().contains(&0) {
            return job;
        }
        match placement.crop {
            Crop::Upright(crop) => {
                job.aim_upright(crop, placement.target, extents, input, method);
                let is_nv12 =
                    image.colour != Colour::Rgb && second.step == 2 && job.depth.is_byte();
                if method.is_wide() && is_nv12 {
                    job.split_chroma();
                }
            }
            Crop::Turned => {
                let transform = placement.mapping().transform;
                job.aim_turned(&transform, placement.target, extents, input);
            }
        }
        job
    }

    /// The transform's diagonal, with the rounding of the library that `method` follows.
    fn aim_upright(
        &mut self,
        crop: [Span; 2],
        target: [Span; 2],
        extents: Extents,
        input: &Input,
        method: Method,
    ) {
        for axis in 0..2 {
            let (written, scaled) = written(target[axis], input, axis, method);
            self.start[axis] = written.start;
            self.size[axis] = written.length;
            for (axes, extent) in self.axes.iter_mut().zip(extents) {
                let halved = extent[axis] < extents[0][axis];
                axes[axis] = Axis::new(crop[axis], scaled, extent[axis], halved, method);
            }
        }
    }

    /// NvBufSurfTransform's wide filters take two interleaved chroma pairs for one RGBA pixel.
    fn split_chroma(&mut self) {
        let chroma = &mut self.axes[1][0];
        if chroma.shift == 1 {
            chroma.split = 1;
            chroma.first &= !1;
        }
    }

    fn aim_turned(
        &mut self,
        transform: &Transform,
        target: [Span; 2],
        extents: Extents,
        input: &Input,
    ) {
        self.turned = 1;
        let [x, y] = target.map(|span| f64::from(span.start) + 0.5);
        for (axis, row) in transform.matrix().into_iter().enumerate() {
            let written = target[axis].within(input.extent()[axis]);
            self.start[axis] = written.start;
            self.size[axis] = written.length;
            let first_centre = row[0] * x + row[1] * y + row[2];
            for (kind, extent) in extents.into_iter().enumerate() {
                let halved = extent[axis] < extents[0][axis];
                let density = if halved { 0.5 } else { 1.0 };
                self.axes[kind][axis] = Axis {
                    origin: (first_centre * density) as f32,
                    ratio: (row[axis] * density) as f32,
                    last: last_pixel(extent[axis]) as i32,
                    ..Axis::zeroed()
                };
                self.skews[kind][axis] = (row[1 - axis] * density) as f32;
            }
        }
    }
}

/// The pixels that get picture, and the length that the crop is scaled to. NvBufSurfTransform
/// writes pairs of pixels, except in colour with a wide filter. For grey it rounds the whole
/// target.
fn written(target: Span, input: &Input, axis: usize, method: Method) -> (Span, u32) {
    let pairs = (target.length & !1).max(2);
    let (start, length, scaled) = match method {
        Method::HalfPixel => (target.start, target.length, target.length),
        _ if input.colour == ColourFormat::Grey => (target.start.next_multiple_of(2), pairs, pairs),
        Method::Nearest | Method::Bilinear => (target.start, pairs, target.length.max(2)),
        _ => (target.start, target.length, target.length),
    };
    (Span { start, length }.within(input.extent()[axis]), scaled)
}

/// Leaves room for the sums that the samplers make of it.
fn last_pixel(extent: u32) -> u32 {
    (extent - 1).min(i32::MAX as u32 / 4)
}

impl Axis {
    /// For a plane of `extent` pixels, which may be subsampled to half the frame's.
    fn new(crop: Span, scaled: u32, extent: u32, halved: bool, method: Method) -> Self {
        let ratio = crop.length as f32 / scaled as f32;
        let shift = u32::from(halved);
        let edge = last_pixel(extent);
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
