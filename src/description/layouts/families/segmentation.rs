//! Semantic segmentation: for each pixel, a score for each class or the class itself.

use super::{Family, Model, Reader, Reading};
use crate::description::layouts::model::{is_float, is_vector};
use crate::description::layouts::reading::Grid;

pub const SCORES: Family = Family {
    expects: "a first output [classes, height, width] or [height, width, classes]",
    reader: Reader::Other {
        read: |model| Grid::of_scores(model.outputs, model.order).map(Reading::Scores),
        recognise: |model| {
            let first = &model.outputs[0];
            is_one_map(model) && is_float(first) && first.dims.len() == 3
        },
    },
};

pub const INDICES: Family = Family {
    expects: "a first output [height, width]",
    reader: Reader::Other {
        read: |model| Grid::of_indices(model.outputs).map(Reading::Indices),
        recognise: |model| is_one_map(model) && !is_float(&model.outputs[0]),
    },
};

fn is_one_map(model: &Model) -> bool {
    matches!(model.outputs, [only] if !is_vector(only))
}
