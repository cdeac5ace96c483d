//! Equivalents of well-known parsers: DeepStream-Yolo's, and those that DeepStream ships for TAO.

use super::families::{Layout, rows};
use super::field::Field;
use super::model::Model;
use super::reading::Reading;
use super::table::{Boxes, Curve, Extra, Fit, Form, Scores, Table, ThresholdRule};

const INSIDE: Fit = Fit::Corners {
    inset: 1.0,
    least: 0.0,
};

pub type StandIn = fn(&Model) -> Option<Reading>;

/// The built-in equivalent of a well-known parser.
pub fn stand_in(function: &str) -> Option<StandIn> {
    Some(match function {
        "NvDsInferParseYolo" => |model| rows::table(model, 1.0).map(Reading::from),
        "NvDsInferParseYoloCuda" => |model| rows::table(model, 0.0).map(Reading::from),
        "NvDsInferParseCustomNMSTLT" => nms,
        "NvDsInferParseCustomBatchedNMSTLT" => |model| batched_nms(model, true),
        "NvDsInferParseYoloV5CustomBatchedNMSTLT" => |model| batched_nms(model, false),
        "NvDsInferParseCustomEfficientDetTAO" => efficient_det,
        "NvDsInferParseCustomDDETRTAO" => deformable_detr,
        "NvDsInferParseCustomRTDETRTAO" => rt_detr,
        "NvDsInferParseCustomMrcnnTLT" | "NvDsInferParseCustomMrcnnTLTV2" => mask_rcnn,
        "NvDsInferParseCustomPeopleSemSegNet" => |model| Layout::ClassIndices.read(model),
        _ => return None,
    })
}

/// Whether a parser of this name can be replaced when its library is absent.
pub fn has_built_in(function: &str) -> bool {
    stand_in(function).is_some()
}

/// The NMS plugin: rows of item, class, score and corners in 0 to 1; then a count.
fn nms(model: &Model) -> Option<Reading> {
    let (rows, field) = rows_of(model, 0, 7)?;
    let boxes = Boxes::new(field.part(3, 4), Form::Corners).normalised();
    let scores = Scores::Given {
        score: field.part(2, 1),
        class: field.part(1, 1),
    };
    Some(Reading::from(Table {
        row_count: Some(model.column(1, 1)?),
        threshold_rule: ThresholdRule::AlsoFirst,
        ..Table::new(rows, boxes.fitted(Fit::Sides), scores)
    }))
}

fn batched_nms(model: &Model, normalised: bool) -> Option<Reading> {
    counted(model, |field| Boxes {
        normalised,
        ..Boxes::new(field, Form::Corners).fitted(INSIDE)
    })
}

fn efficient_det(model: &Model) -> Option<Reading> {
    counted(model, |field| {
        Boxes::new(field, Form::Corners)
            .y_first()
            .fitted(Fit::Sides)
    })
}

/// A count, boxes, scores and classes, in this order.
fn counted(model: &Model, boxes: impl FnOnce(Field) -> Boxes) -> Option<Reading> {
    let (rows, field) = rows_of(model, 1, 4)?;
    let scores = Scores::Given {
        score: model.column(2, rows)?,
        class: model.column(3, rows)?,
    };
    Some(Reading::from(Table {
        row_count: Some(model.column(0, 1)?),
        threshold_rule: ThresholdRule::AlsoFirst,
        ..Table::new(rows, boxes(field), scores)
    }))
}

fn deformable_detr(model: &Model) -> Option<Reading> {
    let table = queries(model, 200, Scores::best)?;
    Some(Reading::from(Table {
        threshold_rule: ThresholdRule::NeverFirst,
        ..table
    }))
}

fn rt_detr(model: &Model) -> Option<Reading> {
    queries(model, 100, |scores| Scores::Each { scores }).map(Reading::from)
}

fn queries(model: &Model, limit: usize, scores: fn(Field) -> Scores) -> Option<Table> {
    let (matrix, logits) = model.boxes_and_logits()?;
    let boxes = Boxes::new(matrix.field, Form::Centre).normalised();
    Some(Table {
        curve: Curve::Sigmoid,
        limit: Some(limit),
        ..Table::new(matrix.rows, boxes.fitted(INSIDE), scores(logits))
    })
}

/// Rows of corners with y first, class and score; and masks `[rows, classes, height, width]`.
fn mask_rcnn(model: &Model) -> Option<Reading> {
    let named = |word: &str| (model.outputs.iter()).position(|info| info.name.contains(word));
    let (rows, field) = rows_of(model, named("generate_detections")?, 6)?;
    let output = named("mask_fcn_logits")?;
    let dims = &model.outputs[output].dims;
    let boxes = Boxes::new(field, Form::Corners)
        .y_first()
        .fitted(Fit::Corners {
            inset: 1.0,
            least: f32::MIN_POSITIVE,
        });
    let scores = Scores::Given {
        score: field.part(5, 1),
        class: field.part(4, 1),
    };
    (dims.len() == 4 && dims[0] == rows).then(|| {
        Reading::from(Table {
            extra: Extra::BoxMasks { output },
            threshold_rule: ThresholdRule::AlsoFirst,
            ..Table::new(rows, boxes, scores)
        })
    })
}

/// The plugins' outputs have dimensions of size 1 in several places.
fn rows_of(model: &Model, output: usize, columns: usize) -> Option<(usize, Field)> {
    let info = model.outputs.get(output)?;
    let last = info.dims.iter().rfind(|&&size| size != 1);
    (last == Some(&columns)).then(|| (info.elements() / columns, Field::by_row(output, columns)))
}
