//! Equivalents of the parsers that DeepStream ships for TAO models.

use super::{Model, Reading};
use crate::inference::decode::table::{Boxes, Extra, Fit, Form, Scores, Table, ThresholdRule};
use crate::inference::decode::values::Field;

const INSIDE: Fit = Fit::Corners {
    inset: 1.0,
    least: 0.0,
};

/// The NMS plugin: rows of item, class, score and corners in 0 to 1; then a count.
pub fn nms(model: &Model) -> Option<Reading> {
    let (rows, field) = rows_of(model, 0, 7)?;
    let boxes = Boxes::new(field.part(3, 4), Form::Corners).normalised();
    let scores = Scores::Given {
        score: field.part(2, 1),
        class: field.part(1, 1),
    };
    Some(Reading::Objects(Table {
        row_count: Some(model.column(1, 1)?),
        threshold_rule: ThresholdRule::AlsoFirst,
        ..Table::new(rows, boxes.fitted(Fit::Sides), scores)
    }))
}

pub fn batched_nms(model: &Model, normalised: bool) -> Option<Reading> {
    counted(model, |field| Boxes {
        normalised,
        ..Boxes::new(field, Form::Corners).fitted(INSIDE)
    })
}

pub fn efficient_det(model: &Model) -> Option<Reading> {
    counted(model, |field| {
        Boxes::new(field, Form::CornersYFirst).fitted(Fit::Sides)
    })
}

/// A count, boxes, scores and classes, in this order.
fn counted(model: &Model, boxes: impl FnOnce(Field) -> Boxes) -> Option<Reading> {
    let (rows, field) = rows_of(model, 1, 4)?;
    let scores = Scores::Given {
        score: model.column(2, rows)?,
        class: model.column(3, rows)?,
    };
    Some(Reading::Objects(Table {
        row_count: Some(model.column(0, 1)?),
        threshold_rule: ThresholdRule::AlsoFirst,
        ..Table::new(rows, boxes(field), scores)
    }))
}

pub fn deformable_detr(model: &Model) -> Option<Reading> {
    let table = queries(model, 200, |scores| Scores::Best {
        scores,
        sigmoid: true,
        objectness: None,
    })?;
    Some(Reading::Objects(Table {
        threshold_rule: ThresholdRule::NeverFirst,
        ..table
    }))
}

pub fn rt_detr(model: &Model) -> Option<Reading> {
    queries(model, 100, |scores| Scores::Each {
        scores,
        sigmoid: true,
    })
    .map(Reading::Objects)
}

fn queries(model: &Model, limit: usize, scores: fn(Field) -> Scores) -> Option<Table> {
    let (matrix, logits) = model.boxes_and_logits()?;
    let boxes = Boxes::new(matrix.field, Form::Centre).normalised();
    Some(Table {
        limit: Some(limit),
        ..Table::new(matrix.rows, boxes.fitted(INSIDE), scores(logits))
    })
}

/// Rows of corners with y first, class and score; and masks `[rows, classes, height, width]`.
pub fn mask_rcnn(model: &Model) -> Option<Reading> {
    let named = |word: &str| (model.outputs.iter()).position(|info| info.name.contains(word));
    let (rows, field) = rows_of(model, named("generate_detections")?, 6)?;
    let output = named("mask_fcn_logits")?;
    let dims = &model.outputs[output].dims;
    let boxes = Boxes::new(field, Form::CornersYFirst).fitted(Fit::Corners {
        inset: 1.0,
        least: f32::MIN_POSITIVE,
    });
    let scores = Scores::Given {
        score: field.part(5, 1),
        class: field.part(4, 1),
    };
    (dims.len() == 4 && dims[0] == rows).then(|| {
        Reading::Objects(Table {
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
