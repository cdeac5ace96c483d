//! The thresholds that can change while playing.

use std::sync::atomic::{AtomicU32, Ordering};

use super::Counts;
use super::table::ThresholdRule;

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

    pub fn set_score(&mut self, value: f32) {
        self.score.fill(value);
        self.settle();
    }

    pub fn restore_score(&mut self, configured: &Self) {
        self.score.clone_from(&configured.score);
        self.lowest = configured.lowest;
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

/// The one threshold of a classifier or a segmentation.
#[derive(Debug)]
pub struct Threshold {
    configured: f32,
    bits: AtomicU32,
}

impl Threshold {
    pub fn new(configured: f32) -> Self {
        let bits = configured.to_bits().into();
        Self { configured, bits }
    }

    pub fn get(&self) -> f32 {
        f32::from_bits(self.bits.load(Ordering::Relaxed))
    }

    pub fn set(&self, value: f32) {
        self.bits.store(value.to_bits(), Ordering::Relaxed);
    }

    pub fn restore(&self) {
        self.set(self.configured);
    }
}
