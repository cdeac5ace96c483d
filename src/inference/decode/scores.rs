//! Arithmetic on scores. The kernels repeat it operation for operation, to get the same bits.

use crate::description::layouts::{Columns, Curve};

/// Rows whose running maxima stay in the first-level cache.
const BLOCK: usize = 1024;

/// `e^x` within a few units in the last place. The C library's and CUDA's own differ.
#[inline]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves no bits for a fraction, and so rounds.
    const ROUND: f32 = 12_582_912.0;
    // ln 2 in two parts, of which the first has an exact product.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    const FACTORIALS: [f32; 8] = [5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0];
    let x = x.clamp(-87.0, 87.0);
    let power = (x * std::f32::consts::LOG2_E + ROUND) - ROUND;
    let rest = (x - power * LN_2[0]) - power * LN_2[1];
    let series = (FACTORIALS.iter()).fold(0.0, |sum, factorial| sum * rest + 1.0 / factorial);
    series * f32::from_bits(((power as i32 + 127) as u32) << 23)
}

#[inline]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

#[inline]
pub fn bend(curve: Curve, value: f32) -> f32 {
    match curve {
        Curve::Sigmoid if value.is_finite() => sigmoid(value),
        Curve::Root if value.is_finite() && value > 0.0 => value.min(1.0).sqrt(),
        Curve::Root if value.is_finite() => 0.0,
        _ => value,
    }
}

/// The softmax of `logit` among `logits`.
pub fn softmax(logit: f32, logits: impl Iterator<Item = f32> + Clone) -> f32 {
    let peak = logits.clone().fold(logit, f32::max);
    exp(logit - peak) / logits.fold(0.0, |sum, other| sum + exp(other - peak))
}

/// The first of a row's highest values above a floor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Peak {
    pub value: f32,
    /// -1 where no value is above the floor.
    pub column: i32,
    /// Whether all of the row's values are finite.
    pub finite: bool,
}

impl Peak {
    #[inline]
    pub fn of(values: impl Iterator<Item = f32>, floor: f32) -> Self {
        let mut peak = Self {
            value: floor,
            column: -1,
            finite: true,
        };
        for (column, value) in values.enumerate() {
            peak.finite &= value.is_finite();
            if value > peak.value {
                (peak.value, peak.column) = (value, column as i32);
            }
        }
        peak
    }
}

/// Calls `take` with the peak of each row, in order.
#[inline]
pub fn for_each_peak(scores: &Columns, rows: usize, floor: f32, mut take: impl FnMut(usize, Peak)) {
    if scores.field.row_step != 1 {
        let mut buffer = vec![0.0; scores.field.columns];
        for row in 0..rows {
            let values = scores.values.run(scores.index(row, 0), &mut buffer);
            take(row, Peak::of(values.iter().copied(), floor));
        }
        return;
    }
    let mut buffer = [0.0; BLOCK];
    for first in (0..rows).step_by(BLOCK) {
        let count = BLOCK.min(rows - first);
        let mut block = Block {
            values: [floor; BLOCK],
            columns: [-1; BLOCK],
            zeros: [0.0; BLOCK],
        };
        for column in 0..scores.field.columns {
            let values = (scores.values).run(scores.index(first, column), &mut buffer[..count]);
            raise(&mut block, values, column as i32);
        }
        for row in 0..count {
            let peak = Peak {
                value: block.values[row],
                column: block.columns[row],
                finite: block.zeros[row] == 0.0,
            };
            take(first + row, peak);
        }
    }
}

struct Block {
    values: [f32; BLOCK],
    columns: [i32; BLOCK],
    /// Sums of each value times zero: NaN once a value is not finite.
    zeros: [f32; BLOCK],
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn raise(block: &mut Block, values: &[f32], column: i32) {
    let peaks = block.values.iter_mut().zip(&mut block.columns);
    for (((peak, winner), zero), &value) in peaks.zip(&mut block.zeros).zip(values) {
        let higher = value > *peak;
        *peak = if higher { value } else { *peak };
        *winner = if higher { column } else { *winner };
        *zero += value * 0.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_close_to_the_librarys() {
        for step in -8700..=8700 {
            let x = step as f32 / 100.0;
            let error = f64::from(exp(x)) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 3e-7, "exp({x}) is off by {error}");
        }
        assert_eq!((sigmoid(0.0), sigmoid(1e30)), (0.5, 1.0));
    }
}
