//! Semantic segmentation: for each pixel, a score for each class or the class itself.

use super::top_down_pose::may_be_heat_maps;
use super::{
    Ending, Family, Grid, Likeness, Model, Reader, Reading, Training, is_float, is_vector,
};
use crate::values::signature::TensorOrder;

pub const SCORES: Family = Family {
    models: "a segmentation with a score for each class",
    expects: "a first output [classes, height, width] or [height, width, classes]",
    reader: Reader::Other {
        read: |model| Grid::of_scores(model.outputs, order(model)).map(Reading::Scores),
        recognise,
    },
    training: |_| Training::ANY,
};

pub const INDICES: Family = Family {
    models: "a segmentation with a class for each pixel",
    expects: "a first output [height, width]",
    reader: Reader::Other {
        read: |model| Grid::of_indices(model.outputs).map(Reading::Indices),
        recognise: |model, reading| match (model.outputs, reading) {
            ([only], Reading::Indices(grid)) if !is_float(only) && !is_vector(only) => {
                Likeness::evident_if(model.stride_of([grid.width, grid.height]).is_some())
            }
            _ => Likeness::Unlike,
        },
    },
    training: |_| Training::ANY,
};

/// A coarser map is more likely a backbone's features, or a detector's head.
pub const MOST_STRIDE: f32 = 8.5;

/// Channels come last if the config says so, or only that order gives the input's shape or the
/// number of classes.
fn order(model: &Model) -> TensorOrder {
    let [first, middle, last] = model.outputs[0].dims[..] else {
        return model.order;
    };
    let fits_first = model.stride_of([last, middle]).is_some();
    let fits_last = model.stride_of([middle, first]).is_some();
    let has_classes_last = model.classes == Some(last) && first != last;
    if !fits_first && (fits_last || has_classes_last) {
        TensorOrder::Nhwc
    } else {
        model.order
    }
}

fn recognise(model: &Model, reading: &Reading) -> Likeness {
    let ([only], Reading::Scores(grid)) = (model.outputs, reading) else {
        return Likeness::Unlike;
    };
    let classes = grid.field.columns;
    if !is_float(only) || classes == 1 || grid.width.min(grid.height) == 1 {
        return Likeness::Unlike;
    }
    let Some(stride) = model.stride_of([grid.width, grid.height]) else {
        return if model.classes == Some(classes) {
            Likeness::Possible
        } else {
            Likeness::Unlike
        };
    };
    let is_told = matches!(model.ending(0), Ending::Softmax | Ending::LogSoftmax)
        || model.is_named(0, &["logit", "seg", "mask", "score", "prob"]);
    // Three channels may be a picture, as from a model that restores or restyles one.
    let has_look_alike =
        classes == 3 || !(0.9..MOST_STRIDE).contains(&stride) || may_be_heat_maps(model);
    Likeness::evident_if(is_told || !has_look_alike)
}
