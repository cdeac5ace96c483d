//! A map of text as a byte for each pixel, which is all that the GPU sends to the host.
//!
//! A level is 0 up to the threshold, and above it the probability in steps of `1 / CERTAIN`.

use std::ops::RangeInclusive;

use super::Counts;
use super::scores::sigmoid;
use crate::description::config::DecodeConfig;
use crate::description::layouts::{Activation, Grid, PROBABILITIES, floats};
use crate::values::error::{Result, bail};
use crate::values::tensor::Tensor;

/// The level of the probability 1.
pub const CERTAIN: u8 = 250;
pub const NOT_FINITE: u8 = 254;
pub const IMPROBABLE: u8 = 255;

/// PaddleOCR's threshold for a pixel.
const DEFAULT_THRESHOLD: f32 = 0.3;

#[derive(Clone)]
pub struct Leveller {
    pub grid: Grid,
    pub are_logits: bool,
    pub threshold: f32,
    /// Other scores show that the output is not what it is taken for.
    pub scores: RangeInclusive<f32>,
}

impl Leveller {
    pub fn new(config: &DecodeConfig, grid: Grid) -> Self {
        let scoring = config.rules.scorings[0];
        Self {
            grid,
            are_logits: scoring.activation == Activation::Sigmoid,
            threshold: match config.segmentation_threshold {
                0.0 => DEFAULT_THRESHOLD,
                threshold => threshold,
            },
            scores: if scoring.is_assumed {
                PROBABILITIES
            } else {
                f32::MIN..=f32::MAX
            },
        }
    }

    /// `reduced` is the device stage's result, if that ran. Scores that are not finite become 0.
    pub fn levels(
        &self,
        output: &Tensor,
        reduced: Option<&[u8]>,
        counts: &mut Counts,
    ) -> Result<Vec<u8>> {
        let mut levels: Vec<_> = match reduced {
            Some(levels) => levels[..self.grid.pixels()].into(),
            None => floats(output)?.iter().map(|&it| self.level(it)).collect(),
        };
        if levels.contains(&IMPROBABLE) {
            bail!(
                Model,
                "output {} has a value that is no probability. Add `activation=sigmoid` for \
                 logits, or `activation=none` to take such values as they are",
                output.info
            );
        }
        if levels.contains(&NOT_FINITE) {
            for level in levels.iter_mut().filter(|it| **it == NOT_FINITE) {
                counts.non_finite += 1;
                *level = 0;
            }
        }
        Ok(levels)
    }

    fn level(&self, score: f32) -> u8 {
        if !score.is_finite() {
            return NOT_FINITE;
        }
        if !self.scores.contains(&score) {
            return IMPROBABLE;
        }
        let probability = if self.are_logits {
            sigmoid(score)
        } else {
            score
        };
        if probability <= self.threshold {
            return 0;
        }
        let certain = f32::from(CERTAIN);
        (probability * certain + 0.5).clamp(1.0, certain) as u8
    }
}
