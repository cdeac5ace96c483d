//! How far two runs differ on one frame, for `compare` and `eval --against`.

mod finding;
mod pictures;

use std::collections::BTreeMap;

pub use finding::Finding;
pub use pictures::{Illustrator, Side};

use crate::values::overlap::iou;
use crate::values::pairing::{Candidate, best_pairs};

/// Boxes that overlap less are of different things.
const LEAST_PAIRED_OVERLAP: f32 = 0.5;
const LEAST_AGREEING_OVERLAP: f32 = 0.9;
const CONFIDENCE_TOLERANCE: f32 = 0.05;

pub struct Difference {
    /// For each finding of either run, whether the other run has one like it.
    pub agrees: [Vec<bool>; 2],
    /// What is missing, moved or scored otherwise, each weighed by its confidence.
    pub weight: f32,
}

impl Difference {
    pub fn between(runs: [&[Finding]; 2]) -> Self {
        let mut kinds = BTreeMap::new();
        let [first, second] = runs.map(|findings| {
            let candidates = findings.iter().map(|finding| {
                let next = kinds.len() as i32;
                Candidate {
                    rect: finding.rect,
                    kind: [*kinds.entry(finding.kind()).or_insert(next), 0],
                }
            });
            Vec::from_iter(candidates)
        });
        let mut agrees = runs.map(|findings| vec![false; findings.len()]);
        let mut weights = runs.map(|findings| Vec::from_iter(findings.iter().map(Finding::weight)));
        for (left, right) in best_pairs(&first, &second, LEAST_PAIRED_OVERLAP) {
            let (a, b) = (&runs[0][left], &runs[1][right]);
            // Rounding leaves a box's overlap with itself just short of 1.
            let overlap = if a.rect == b.rect {
                1.0
            } else {
                iou(&a.rect, &b.rect)
            };
            let gap = (a.confidence - b.confidence).abs();
            let is_alike = a.has_content_of(b);
            let is_near = overlap >= LEAST_AGREEING_OVERLAP && gap <= CONFIDENCE_TOLERANCE;
            (agrees[0][left], agrees[1][right]) = (is_alike && is_near, is_alike && is_near);
            if is_alike {
                weights[0][left] = gap + a.weight() * (1.0 - overlap);
                weights[1][right] = 0.0;
            }
        }
        Self {
            agrees,
            weight: weights.iter().flatten().sum(),
        }
    }

    /// The findings of both runs.
    pub fn count(&self) -> usize {
        self.agrees.iter().map(Vec::len).sum()
    }

    pub fn disagreeing(&self) -> usize {
        self.agrees.iter().flatten().filter(|it| !**it).count()
    }
}

/// The few frames that differ most, the worst first.
pub struct Worst<T> {
    pub frames: Vec<(f32, T)>,
    room: usize,
}

impl<T> Worst<T> {
    pub fn new(room: usize) -> Self {
        Self {
            frames: Vec::new(),
            room,
        }
    }

    pub fn offer(&mut self, weight: f32, frame: T) {
        if weight > 0.0 {
            let place = self.frames.partition_point(|(other, _)| *other >= weight);
            self.frames.insert(place, (weight, frame));
            self.frames.truncate(self.room);
        }
    }
}
