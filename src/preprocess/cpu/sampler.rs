//! Scales one plane, a row at a time, from a table of its columns.

use super::wide::Window;
use crate::preprocess::Method;
use crate::preprocess::job::{Axis, Plane};

/// The precision of a texture unit's weights, and of OpenCV's.
const TEXTURE_BITS: u32 = 8;
const OPENCV_BITS: u32 = 11;

pub(super) struct Sampler {
    plane: Plane,
    down: Axis,
    method: Method,
    columns: Columns,
}

/// Offsets are in bytes from a row's first sample.
enum Columns {
    Nearest(Vec<usize>),
    Linear(Linear),
    Wide(Vec<Window>),
}

/// Each column's two neighbours are first fetched into one word, which leaves only that loop scalar.
#[derive(Default)]
struct Linear {
    /// Whether four bytes from each of `offsets` hold both neighbours, and lie within the row.
    one_load: bool,
    offsets: Vec<usize>,
    /// Of the right neighbour, without `one_load`.
    right_offsets: Vec<usize>,
    /// Of each neighbour within the word, in bits.
    shifts: [Vec<u32>; 2],
    weights: Vec<i32>,
    /// For the upper and the lower row.
    words: [Vec<u32>; 2],
}

impl Sampler {
    /// Takes `count` samples of each row.
    ///
    /// # Safety
    /// While the sampler is used, each row of the plane up to the second axis's `last` is readable
    /// from its first sample up to the first axis's `last`.
    #[inline(always)]
    pub unsafe fn new(plane: Plane, axes: [Axis; 2], count: usize, method: Method) -> Self {
        let [across, down] = axes;
        let step = plane.step as usize;
        let columns = match method {
            Method::Nearest => {
                Columns::Nearest((0..count).map(|i| nearest(across, i) * step).collect())
            }
            Method::Bilinear => Columns::Linear(Linear::new(across, step, count, TEXTURE_BITS)),
            Method::HalfPixel => Columns::Linear(Linear::new(across, step, count, OPENCV_BITS)),
            _ => Columns::Wide((0..count).map(|i| Window::new(across, i, method)).collect()),
        };
        Self {
            plane,
            down,
            method,
            columns,
        }
    }

    #[inline(always)]
    pub fn sample(&mut self, j: usize, out: &mut [i32]) {
        let Plane {
            address,
            pitch,
            step,
        } = self.plane;
        let row = |y: usize| (address as usize + y * pitch as usize) as *const u8;
        match &mut self.columns {
            Columns::Nearest(offsets) => {
                let row = row(nearest(self.down, j));
                for (out, &offset) in out.iter_mut().zip(&*offsets) {
                    // SAFETY: the row and the offset are clamped to their axes; see `new`.
                    *out = unsafe { *row.add(offset) }.into();
                }
            }
            Columns::Linear(linear) if self.method == Method::Bilinear => {
                let (rows, weight) = between(self.down, j, TEXTURE_BITS);
                // SAFETY: the rows are clamped to their axis; see `new`.
                unsafe { linear.fetch(rows.map(row)) };
                linear.blend::<TEXTURE_BITS>(weight, out);
            }
            Columns::Linear(linear) => {
                let (rows, weight) = between(self.down, j, OPENCV_BITS);
                // SAFETY: as above.
                unsafe { linear.fetch(rows.map(row)) };
                linear.blend::<OPENCV_BITS>(weight, out);
            }
            Columns::Wide(columns) => {
                let rows = Window::new(self.down, j, self.method);
                // SAFETY: a window's pixels are clamped to its axis; see `new`.
                let read = |x: usize, y: usize| unsafe { *row(y).add(x * step as usize) };
                for (out, column) in out.iter_mut().zip(&*columns) {
                    *out = column.weigh(&rows, read);
                }
            }
        }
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
        let mut table = Self {
            one_load: last_word.is_some(),
            words: [vec![0; count], vec![0; count]],
            ..Self::default()
        };
        for i in 0..count {
            let ([left, right], weight) = between(axis, i, bits);
            let (left, right) = (left * step, right * step);
            let (offset, bytes) = match last_word.map(|last| left.min(last)) {
                Some(offset) => (offset, [left - offset, right - offset]),
                None => (left, [0, 1]),
            };
            table.offsets.push(offset);
            table.right_offsets.push(right);
            table.shifts[0].push(8 * bytes[0] as u32);
            table.shifts[1].push(8 * bytes[1] as u32);
            table.weights.push(weight);
        }
        table
    }

    /// # Safety
    /// Both rows are readable up to the axis's last sample.
    #[inline(always)]
    unsafe fn fetch(&mut self, rows: [*const u8; 2]) {
        let [upper, lower] = &mut self.words;
        let columns = upper.iter_mut().zip(lower).zip(&self.offsets);
        if self.one_load {
            for ((upper, lower), &offset) in columns {
                // SAFETY: the word ends no later than the last sample.
                let word = |row: *const u8| unsafe { row.add(offset).cast::<[u8; 4]>().read() };
                *upper = u32::from_le_bytes(word(rows[0]));
                *lower = u32::from_le_bytes(word(rows[1]));
            }
        } else {
            for (((upper, lower), &left), &right) in columns.zip(&self.right_offsets) {
                // SAFETY: both offsets are those of samples.
                let word = |row: *const u8| unsafe { [*row.add(left), *row.add(right)] };
                *upper = u16::from_le_bytes(word(rows[0])).into();
                *lower = u16::from_le_bytes(word(rows[1])).into();
            }
        }
    }

    /// `down` is the lower row's weight.
    #[inline(always)]
    fn blend<const BITS: u32>(&self, down: i32, out: &mut [i32]) {
        let one = 1 << BITS;
        let words = self.words[0].iter().zip(&self.words[1]);
        let shifts = self.shifts[0].iter().zip(&self.shifts[1]);
        let columns = out.iter_mut().zip(words).zip(shifts).zip(&self.weights);
        for (((out, (&upper, &lower)), (&left, &right)), &across) in columns {
            let byte = |word: u32, shift: u32| (word.wrapping_shr(shift) & 255) as i32;
            let (a, b) = (byte(upper, left), byte(upper, right));
            let (c, d) = (byte(lower, left), byte(lower, right));
            *out = if BITS == TEXTURE_BITS {
                // A texture unit rounds the product of the weights, and the result is truncated.
                let both = (across * down + one / 2) >> BITS;
                (a * one + (b - a) * across + (c - a) * down + (a - b - c + d) * both) >> BITS
            } else {
                let (top, bottom) = (a * one + (b - a) * across, c * one + (d - c) * across);
                (top * one + (bottom - top) * down + one * one / 2) >> (2 * BITS)
            };
        }
    }
}
