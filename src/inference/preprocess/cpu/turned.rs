//! Samples a turned crop, whose rows do not follow the frame's. `turned_pixel` in `kernel.cu` is
//! its twin.

use super::mix;
use crate::inference::preprocess::job::{Axis, Job};

/// Where a sample lies along one axis of a plane.
struct Neighbours {
    pixels: [usize; 2],
    /// The second pixel's.
    weight: f32,
    /// The share of the sample that lies within the plane.
    inside: f32,
}

impl Neighbours {
    #[inline(always)]
    fn new(axis: Axis, skew: f32, along: f32, across: f32) -> Self {
        let end = (axis.last + 1) as f32;
        let position = across.mul_add(skew, along.mul_add(axis.ratio, axis.origin));
        // Unlike `clamp`, this turns a NaN into a number, as the kernel does.
        let position = (position - 0.5).max(-1.0).min(end);
        let whole = position.floor();
        let pixel = |n: i32| n.clamp(0, axis.last) as usize;
        Self {
            pixels: [pixel(whole as i32), pixel(whole as i32 + 1)],
            weight: position - whole,
            inside: (position + 1.0).min(end - position).min(1.0),
        }
    }
}

#[inline(always)]
fn blend(from: f32, to: f32, weight: f32) -> f32 {
    from + (to - from) * weight
}

/// The network's levels for the target's pixel (i, j). A grey network takes the first.
///
/// # Safety
/// The job's planes are readable, and its target is not empty.
#[inline(always)]
pub(super) unsafe fn pixel(job: &Job, [i, j]: [usize; 2], grey: bool, pad: u8) -> [i32; 3] {
    let [i, j] = [i as f32, j as f32];
    let mut samples = [0; 3];
    let mut inside = 0.0;
    for (index, plane) in job.planes.iter().enumerate().take(job.planes_read as usize) {
        let kind = index.min(1);
        let x = Neighbours::new(job.axes[kind][0], job.skews[kind][0], i, j);
        let y = Neighbours::new(job.axes[kind][1], job.skews[kind][1], j, i);
        let [upper, lower] = y.pixels.map(|row| {
            let [left, right] = x.pixels.map(|column| {
                let offset = row * plane.pitch as usize + column * plane.step as usize;
                // SAFETY: both pixels are clamped to the plane, which the caller vouches for.
                f32::from(unsafe { job.depth.level((plane.address as *const u8).add(offset)) })
            });
            blend(left, right, x.weight)
        });
        samples[index] = (blend(upper, lower, y.weight) + 0.5) as i32;
        if index == 0 {
            inside = x.inside * y.inside;
        }
    }
    let [a, b, c] = samples;
    let mut levels = job.conversion.matrix.map(|row| mix(row, a, b, c));
    if grey {
        levels[0] = mix(job.conversion.grey, levels[0], levels[1], levels[2]);
    }
    levels.map(|level| (blend(pad.into(), level as f32, inside) + 0.5) as i32)
}
