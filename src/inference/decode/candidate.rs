//! A box that has reached its threshold, and awaits clustering.

use std::cmp::Ordering;

use crate::values::results::Rect;

/// A box in network pixels. All of its values are finite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    /// Its position in what it was read from, by which its mask or keypoints are found.
    pub source: u32,
    pub class_id: u32,
    pub confidence: f32,
    pub rect: Rect,
    pub angle: f32,
}

/// The most confident first. Zeros of either sign are equal.
pub fn by_confidence(a: &Candidate, b: &Candidate) -> Ordering {
    (b.confidence + 0.0).total_cmp(&(a.confidence + 0.0))
}
