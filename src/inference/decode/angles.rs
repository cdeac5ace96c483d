//! Decides whether a custom parser's angles count.
//!
//! Source from before DeepStream 9 leaves the angle as the memory was, and that can look like any
//! angle. So a value alone proves nothing, but its presence among the model's own angles does.

use super::Counts;
use crate::description::config::{DecodeConfig, Layout};
use crate::description::layouts::{Field, Model, Reading};
use crate::foreign::custom::Object;
use crate::values::error::Result;
use crate::values::tensor::Tensor;

pub const DOUBTFUL_ANGLES: &str = "The custom parser's angles are not among the model's outputs, \
    so its boxes stay upright: source from before DeepStream 9 leaves the angle unset. If this \
    parser sets it, add zero-parser-angle=0; if not, zero-parser-angle=1 silences this";

/// The radians that would show, and that a parser could have meant.
const PLAUSIBLE: std::ops::RangeInclusive<f32> = 1e-3..=std::f32::consts::TAU;

#[derive(Clone, Copy)]
pub enum Angles {
    Ignored,
    Trusted,
    /// They count if all of an item's are in this column, of so many rows.
    Checked(Option<(Field, usize)>),
}

impl Angles {
    pub fn new(config: &DecodeConfig, model: &Model) -> Self {
        match config.zero_parser_angle {
            Some(true) => Self::Ignored,
            Some(false) => Self::Trusted,
            None => Self::Checked(angle_column(model)),
        }
    }

    /// Sets the angles that do not count to 0.
    pub fn settle(
        self,
        objects: &mut [Object],
        outputs: &[Tensor],
        counts: &mut Counts,
    ) -> Result<()> {
        let are_set = match self {
            Self::Ignored | Self::Checked(None) => false,
            Self::Trusted => true,
            Self::Checked(Some((column, rows))) => are_among(objects, column, rows, outputs)?,
        };
        let is_in_doubt = |object: &Object| PLAUSIBLE.contains(&object.angle.abs());
        if !are_set && matches!(self, Self::Checked(_)) {
            counts.doubtful_angles += objects.iter().filter(|it| is_in_doubt(it)).count() as u64;
        }
        for object in objects {
            if !are_set || !object.angle.is_finite() {
                object.angle = 0.0;
            }
        }
        Ok(())
    }
}

/// Where the model has its angles, if its outputs are those of an oriented detector.
fn angle_column(model: &Model) -> Option<(Field, usize)> {
    if model.outputs.len() != 1 {
        return None;
    }
    let layouts = [Layout::EndToEndObb, Layout::Yolov8Obb];
    layouts.into_iter().find_map(|layout| {
        let Reading::Objects(tables) = layout.read(model)? else {
            return None;
        };
        let table = &tables[0];
        let fits = table.classes().is_none() || table.classes() == model.classes;
        table
            .angle
            .filter(|_| fits)
            .map(|field| (field, table.rows))
    })
}

fn are_among(objects: &[Object], column: Field, rows: usize, outputs: &[Tensor]) -> Result<bool> {
    let tilted = || objects.iter().filter(|object| object.angle != 0.0);
    let is_on_host = !outputs[column.output].host.is_empty();
    // A YOLOv5 has the same shape, with the scores of its last class in that column.
    let is_score = |object: &Object| object.angle == object.confidence;
    if !is_on_host || tilted().all(is_score) {
        return Ok(false);
    }
    let column = column.read(outputs)?;
    let size = |angle: f32| angle.abs().to_bits();
    let mut known: Vec<_> = (0..rows).map(|row| size(column.get(row, 0))).collect();
    known.sort_unstable();
    Ok(tilted().all(|object| known.binary_search(&size(object.angle)).is_ok()))
}
