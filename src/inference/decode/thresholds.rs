//! A detector's thresholds.

use super::Counts;
use crate::description::layouts::ThresholdRule;
use crate::description::spec::ThresholdOverrides;

/// A detector's thresholds, one of each kind per class.
#[derive(Clone, Debug)]
pub struct Thresholds {
    pub score: Vec<f32>,
    /// The least of `score`.
    pub lowest: f32,
    pub iou: Vec<f32>,
    rule: ThresholdRule,
}

impl Thresholds {
    pub fn new(score: Vec<f32>, iou: Vec<f32>, rule: ThresholdRule) -> Self {
        let mut thresholds = Self {
            score,
            lowest: 0.0,
            iou,
            rule,
        };
        thresholds.settle();
        thresholds
    }

    /// These thresholds, but for those that are overridden.
    pub fn overridden(&self, overrides: ThresholdOverrides) -> Self {
        let mut changed = self.clone();
        if let Some(score) = overrides.score {
            changed.score.fill(score);
            changed.settle();
        }
        if let Some(iou) = overrides.iou {
            changed.iou.fill(iou);
        }
        changed
    }

    fn settle(&mut self) {
        match (self.rule, self.score.as_mut_slice()) {
            (ThresholdRule::AlsoFirst, [first, rest @ ..]) => {
                rest.iter_mut().for_each(|own| *own = own.max(*first));
            }
            (ThresholdRule::NeverFirst, [first, ..]) => *first = f32::INFINITY,
            _ => {}
        }
        self.lowest = self.score.iter().copied().fold(f32::INFINITY, f32::min);
    }

    /// Whether a score is enough for some class. Rows that only pad an output end here, before
    /// their class could count as unknown.
    #[inline]
    pub fn may_pass(&self, score: f32, counts: &mut Counts) -> bool {
        if !score.is_finite() {
            counts.non_finite += 1;
            return false;
        }
        score >= self.lowest
    }

    pub fn passes(&self, class_id: u32, score: f32, counts: &mut Counts) -> bool {
        let threshold = self.score.get(class_id as usize);
        counts.unknown_class += u64::from(threshold.is_none());
        threshold.is_some_and(|&threshold| score >= threshold)
    }
}
