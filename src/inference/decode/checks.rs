//! Stops a built-in detector whose values cannot be right, which a trial run may not have shown.

use std::sync::atomic::{AtomicBool, Ordering};

use super::candidate::Candidate;
use crate::description::config::DecodeConfig;
use crate::description::layouts::{Layout, Table, speck};
use crate::values::error::{Error, Result, error};
use crate::values::results::Rect;
use crate::values::tensor::NetworkSize;

/// A box that reaches further than this many pictures is in other units.
const MOST_PICTURES: f32 = 4.0;
/// Quantised models overshoot 1 a little. Logits soon go much further.
const MOST_SCORE: f32 = 1.1;

pub struct Checks {
    layout: Layout,
    network: NetworkSize,
    /// An `activation` that the user names is taken on trust.
    doubts_scores: bool,
    /// Once a model has given a sound box, an odd one is its own business.
    has_sound_boxes: AtomicBool,
    has_sound_keypoints: AtomicBool,
}

impl Checks {
    pub fn new(config: &DecodeConfig, network: NetworkSize) -> Option<Self> {
        Some(Self {
            layout: config.layout.filter(|_| config.rules.checks_values)?,
            network,
            doubts_scores: config.row_keys.activation.is_none(),
            has_sound_boxes: AtomicBool::new(false),
            has_sound_keypoints: AtomicBool::new(false),
        })
    }

    fn fault(&self, finding: &str, cause: &str) -> Error {
        error!(
            Model,
            "decoder={} {finding}. {cause}. Or it is the wrong decoder for this model: see what \
             decoder=auto says, or describe the rows with decoder=custom",
            self.layout
        )
    }

    pub fn candidates(
        &self,
        table: &Table,
        found: &[Candidate],
        has_fractional_class: bool,
    ) -> Result<()> {
        if has_fractional_class {
            return Err(self.fault(
                "found a class that is not a whole number",
                "That column probably holds a second class's score",
            ));
        }
        let improbable = found.iter().find(|it| it.confidence > MOST_SCORE);
        if let Some(candidate) = improbable.filter(|_| self.doubts_scores) {
            return Err(self.fault(
                &format!(
                    "found the score {}, which is no probability",
                    candidate.confidence
                ),
                "Add `activation=sigmoid` for logits, or `activation=none` to keep such scores",
            ));
        }
        if self.has_sound_boxes.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.boxes(table, found)
    }

    fn boxes(&self, table: &Table, found: &[Candidate]) -> Result<()> {
        // Rows of zeros pad an output, and pass a threshold of 0.
        let rects = found.iter().map(|it| it.rect);
        let mut rects = rects
            .filter(|it| it.width > 0.0 || it.height > 0.0)
            .peekable();
        if rects.peek().is_none() {
            return Ok(());
        }
        let reach = |rect: Rect| (rect.left + rect.width).max(rect.top + rect.height);
        let side = self.network.width.max(self.network.height) as f32;
        let is_in_pixels = !table.boxes.normalised && table.anchors.is_none();
        if is_in_pixels && rects.clone().all(|it| reach(it) <= speck(self.network)) {
            return Err(self.fault(
                "found only specks in the picture's corner",
                "Add `box-units=fractions` if the boxes span 0 to 1, or set `decoder=yolox` if they \
                 are relative to a grid",
            ));
        }
        if !is_in_pixels && rects.all(|it| reach(it) > MOST_PICTURES * side) {
            let cause = if table.boxes.normalised {
                "Add `box-units=pixels` if they are in pixels"
            } else {
                "They are probably in pixels already"
            };
            return Err(self.fault("found only boxes far beyond the picture", cause));
        }
        self.has_sound_boxes.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// One object's keypoints in network pixels, with its box.
    pub fn keypoints(&self, points: &[[f32; 2]], rect: Rect) -> Result<()> {
        let reach = (points.as_flattened().iter()).fold(0.0, |most, it| it.abs().max(most));
        let speck = speck(self.network);
        if reach > speck {
            self.has_sound_keypoints.store(true, Ordering::Relaxed);
        }
        let is_elsewhere =
            rect.left + rect.width > 4.0 * speck || rect.top + rect.height > 4.0 * speck;
        if reach > 0.0 && is_elsewhere && !self.has_sound_keypoints.load(Ordering::Relaxed) {
            return Err(self.fault(
                "found only keypoints in the picture's corner",
                "Those columns probably hold the scores of classes",
            ));
        }
        Ok(())
    }
}
