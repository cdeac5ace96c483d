//! The weights of the cubic, super and Lanczos filters.

use std::f32::consts::FRAC_PI_3;

use smallvec::SmallVec;

use crate::inference::preprocess::Method;
use crate::inference::preprocess::job::Axis;

/// The pixels that a filter weighs for one sample, along one axis.
pub(super) struct Window {
    /// Pixel and weight. The weights are not normalised.
    taps: SmallVec<[(usize, f32); 6]>,
    total: f32,
}

impl Window {
    pub fn new(axis: Axis, i: usize, method: Method) -> Self {
        let base = (axis.first + (i as u32 & axis.split) as i32).min(axis.last);
        let limit = (axis.last - base) >> axis.split;
        let pixel = |n: i32| (base + (n.clamp(0, limit) << axis.split)) as usize;
        let at = (i >> axis.split) as f32;

        let taps: SmallVec<_> = if method == Method::Super {
            let (from, to) = (at * axis.ratio, (at + 1.0) * axis.ratio);
            let overlap = |left: f32| (left + 1.0).min(to) - left.max(from);
            let begin = from as i32;
            (begin..(to.ceil() as i32).max(begin + 1))
                .map(|n| (pixel(n), overlap(n as f32)))
                .collect()
        } else {
            let centre = (at + 0.5) * axis.ratio - 0.5;
            let whole = centre.floor();
            // Both formulas divide by the distance to a pixel, which must not be 0.
            let fraction = (centre - whole).clamp(1e-6, 0.999999);
            let (before, weight): (i32, fn(i32, f32) -> f32) = match method {
                Method::Cubic => (1, cubic),
                _ => (2, lanczos),
            };
            (0..2 * before + 2)
                .map(|tap| {
                    let distance = (tap - before) as f32 - fraction;
                    (pixel(whole as i32 - before + tap), weight(tap, distance))
                })
                .collect()
        };
        let total = taps.iter().fold(0.0, |total, (_, weight)| total + weight);
        Self { taps, total }
    }

    /// The sample of these columns and `rows`.
    #[inline(always)]
    pub fn weigh(&self, rows: &Self, read: impl Fn(usize, usize) -> u8) -> i32 {
        let mut total = 0.0;
        for &(y, row_weight) in &rows.taps {
            let mut row = 0.0;
            for &(x, weight) in &self.taps {
                row += weight * f32::from(read(x, y));
            }
            total += row_weight * row;
        }
        (total / (self.total * rows.total) + 0.5).clamp(0.0, 255.0) as i32
    }
}

/// The cubic through four pixels, in Lagrange's barycentric form.
fn cubic(tap: i32, distance: f32) -> f32 {
    [1.0, -3.0, 3.0, -1.0][tap as usize] / distance
}

/// `sinc(x) * sinc(x / 3)`. The first sine differs between taps only in sign, so it is left out.
/// The second is a series, because the CPU's and the GPU's sines differ in their last bits.
fn lanczos(tap: i32, distance: f32) -> f32 {
    let angle = distance * FRAC_PI_3;
    let square = angle * angle;
    let window = (1..=7).rev().fold(1.0, |window, term| {
        1.0 - window * square * (1.0 / (2 * term * (2 * term + 1)) as f32)
    });
    (if tap % 2 == 1 { -window } else { window }) / distance
}
