//! Scales one plane, a row at a time, from a table of its columns.

use super::wide::Window;
use crate::inference::preprocess::Method;
use crate::inference::preprocess::depth::Depth;
use crate::inference::preprocess::job::{Axis, Plane};

/// The precision of a texture unit's weights, and of OpenCV's.
const TEXTURE_BITS: u32 = 8;
const OPENCV_BITS: u32 = 11;

/// A row of samples has room for a multiple of this.
pub(super) const LANES: usize = 8;

pub(super) struct Sampler {
    plane: Plane,
    depth: Depth,
    down: Axis,
    method: Method,
    columns: Columns,
}

/// Offsets are in bytes from a row's first sample.
enum Columns {
    Nearest(Vec<usize>),
    Linear(Linear),
    /// As `Linear`, for samples of two bytes: both neighbours, and the second one's weight.
    DeepLinear(Vec<([usize; 2], i32)>),
    Wide(Vec<Window>),
}

/// Each column's two neighbours are fetched into one word; all else is done a vector at a time.
struct Linear {
    /// Whether the four bytes from each offset hold both neighbours, and lie within the row.
    one_load: bool,
    vectors: Vec<Vector>,
}

#[derive(Default)]
struct Vector {
    offsets: [usize; LANES],
    /// Of the right neighbour, without `one_load`.
    right_offsets: [usize; LANES],
    /// Of each neighbour within the word, in bits.
    shifts: [[u32; LANES]; 2],
    weights: [i32; LANES],
}

impl Sampler {
    /// Takes `count` samples of each row.
    ///
    /// # Safety
    /// While the sampler is used, each row of the plane up to the second axis's `last` is readable
    /// from its first sample up to the first axis's `last`.
    #[inline(always)]
    pub unsafe fn new(
        plane: Plane,
        depth: Depth,
        axes: [Axis; 2],
        count: usize,
        method: Method,
    ) -> Self {
        let [across, down] = axes;
        let step = plane.step as usize;
        let bits = weight_bits(method);
        let columns = match method {
            Method::Nearest => {
                Columns::Nearest((0..count).map(|i| nearest(across, i) * step).collect())
            }
            Method::Bilinear | Method::HalfPixel if depth.is_byte() => {
                Columns::Linear(Linear::new(across, step, count, bits))
            }
            Method::Bilinear | Method::HalfPixel => {
                Columns::DeepLinear((0..count).map(|i| between(across, i, bits)).collect())
            }
            _ => Columns::Wide((0..count).map(|i| Window::new(across, i, method)).collect()),
        };
        Self {
            plane,
            depth,
            down,
            method,
            columns,
        }
    }

    #[inline(always)]
    pub fn sample(&self, j: usize, out: &mut [i32]) {
        let Plane {
            address,
            pitch,
            step,
        } = self.plane;
        let row = |y: usize| (address as usize + y * pitch as usize) as *const u8;
        // SAFETY: it only gets pixels that are clamped to their axes; see `new`.
        let read = |x: usize, y: usize| unsafe { self.depth.level(row(y).add(x * step as usize)) };
        match &self.columns {
            Columns::Nearest(offsets) => {
                let row = row(nearest(self.down, j));
                for (out, &offset) in out.iter_mut().zip(offsets) {
                    // SAFETY: the row and the offset are clamped to their axes; see `new`.
                    *out = unsafe { self.depth.level(row.add(offset)) }.into();
                }
            }
            Columns::Linear(linear) if self.method == Method::Bilinear => {
                let (rows, weight) = between(self.down, j, TEXTURE_BITS);
                let next = between(self.down, j + 1, TEXTURE_BITS).0.map(row);
                // SAFETY: the rows are clamped to their axis; see `new`.
                unsafe { linear.sample::<TEXTURE_BITS>(rows.map(row), next, weight, out) };
            }
            Columns::Linear(linear) => {
                let (rows, weight) = between(self.down, j, OPENCV_BITS);
                let next = between(self.down, j + 1, OPENCV_BITS).0.map(row);
                // SAFETY: as above.
                unsafe { linear.sample::<OPENCV_BITS>(rows.map(row), next, weight, out) };
            }
            Columns::DeepLinear(columns) => {
                let bits = weight_bits(self.method);
                let (rows, down) = between(self.down, j, bits);
                for (out, &(neighbours, across)) in out.iter_mut().zip(columns) {
                    let levels = rows.map(|y| neighbours.map(|x| read(x, y).into()));
                    *out = interpolate(levels, across, down, bits);
                }
            }
            Columns::Wide(columns) => {
                let rows = Window::new(self.down, j, self.method);
                for (out, column) in out.iter_mut().zip(columns) {
                    *out = column.weigh(&rows, read);
                }
            }
        }
    }
}

#[inline(always)]
fn weight_bits(method: Method) -> u32 {
    if method == Method::Bilinear {
        TEXTURE_BITS
    } else {
        OPENCV_BITS
    }
}

/// Between two rows of two levels. The weights, of `bits` bits, are those of the second of each.
#[inline(always)]
fn interpolate([[a, b], [c, d]]: [[i32; 2]; 2], across: i32, down: i32, bits: u32) -> i32 {
    let one = 1 << bits;
    if bits == TEXTURE_BITS {
        // A texture unit rounds the product of the weights, and the result is truncated.
        let both = (across * down + one / 2) >> bits;
        (a * one + (b - a) * across + (c - a) * down + (a - b - c + d) * both) >> bits
    } else {
        let top = a * one + (b - a) * across;
        let bottom = c * one + (d - c) * across;
        (top * one + (bottom - top) * down + one * one / 2) >> (2 * bits)
    }
}

#[inline(always)]
fn position(axis: Axis, i: usize) -> f32 {
    (i as f32).mul_add(axis.ratio, axis.origin)
}

#[inline(always)]
fn nearest(axis: Axis, i: usize) -> usize {
    (position(axis, i) as i32).clamp(axis.first, axis.last) as usize
}

/// The two pixels around a sample, and the second one's weight.
#[inline(always)]
fn between(axis: Axis, i: usize, bits: u32) -> ([usize; 2], i32) {
    let one = 1 << bits;
    let fixed = (position(axis, i) * one as f32 + 0.5) as i32 - one / 2;
    let pixel = |n: i32| n.clamp(axis.first, axis.last) as usize;
    let low = fixed >> bits;
    ([pixel(low), pixel(low + 1)], fixed & (one - 1))
}

impl Linear {
    #[inline(always)]
    fn new(axis: Axis, step: usize, count: usize, bits: u32) -> Self {
        let last_word = (axis.last as usize * step).checked_sub(3);
        let last_word = last_word.filter(|_| step < 4);
        let mut vectors = Vec::new();
        vectors.resize_with(count.div_ceil(LANES), Vector::default);
        for i in 0..count {
            let ([left, right], weight) = between(axis, i, bits);
            let (left, right) = (left * step, right * step);
            let (offset, bytes) = match last_word.map(|last| left.min(last)) {
                Some(offset) => (offset, [left - offset, right - offset]),
                None => (left, [0, 1]),
            };
            let vector = &mut vectors[i / LANES];
            let lane = i % LANES;
            vector.offsets[lane] = offset;
            vector.right_offsets[lane] = right;
            vector.shifts[0][lane] = 8 * bytes[0] as u32;
            vector.shifts[1][lane] = 8 * bytes[1] as u32;
            vector.weights[lane] = weight;
        }
        Self {
            one_load: last_word.is_some(),
            vectors,
        }
    }

    /// `down` is the second row's weight, and `next` holds the rows of the next call.
    ///
    /// # Safety
    /// Both rows are readable up to the axis's last sample.
    #[inline(always)]
    unsafe fn sample<const BITS: u32>(
        &self,
        rows: [*const u8; 2],
        next: [*const u8; 2],
        down: i32,
        out: &mut [i32],
    ) {
        let vectors = out.as_chunks_mut().0.iter_mut().zip(&self.vectors);
        if self.one_load {
            for (out, vector) in vectors {
                vector.prefetch(next);
                // SAFETY: the word ends no later than the last sample.
                *out = vector.blend::<BITS>(rows, down, |row, lane| unsafe {
                    u32::from_le_bytes(*row.add(vector.offsets[lane]).cast())
                });
            }
        } else {
            for (out, vector) in vectors {
                vector.prefetch(next);
                // SAFETY: both offsets are those of samples.
                *out = vector.blend::<BITS>(rows, down, |row, lane| unsafe {
                    let (left, right) = (vector.offsets[lane], vector.right_offsets[lane]);
                    u16::from_le_bytes([*row.add(left), *row.add(right)]).into()
                });
            }
        }
    }
}

impl Vector {
    /// Scaling down skips rows, so the processor does not fetch the next ones ahead by itself.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    fn prefetch(&self, rows: [*const u8; 2]) {
        #[cfg(target_arch = "x86_64")]
        for row in rows {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            for lane in [0, LANES / 2] {
                // SAFETY: a prefetch never faults, and x86-64 always has SSE.
                unsafe { _mm_prefetch::<_MM_HINT_T0>(row.wrapping_add(self.offsets[lane]).cast()) };
            }
        }
    }

    #[inline(always)]
    fn blend<const BITS: u32>(
        &self,
        rows: [*const u8; 2],
        down: i32,
        word: impl Fn(*const u8, usize) -> u32,
    ) -> [i32; LANES] {
        let mut samples = [0; LANES];
        for (lane, sample) in samples.iter_mut().enumerate() {
            let byte = |word: u32, side: usize| {
                i32::from(word.wrapping_shr(self.shifts[side][lane]) as u8)
            };
            let upper = word(rows[0], lane);
            let lower = word(rows[1], lane);
            let levels = [
                [byte(upper, 0), byte(upper, 1)],
                [byte(lower, 0), byte(lower, 1)],
            ];
            *sample = interpolate(levels, self.weights[lane], down, BITS);
        }
        samples
    }
}
