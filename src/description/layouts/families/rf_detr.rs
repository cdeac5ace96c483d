//! RF-DETR and its relatives: for each query a centred box in 0 to 1, a logit for each class and
//! perhaps a mask. The best pairs of query and class are the objects.

use super::{
    Boxes, Curve, Extra, Family, Form, Likeness, MAX_QUERIES, Model, Reader, Recipe, Scores, Table,
    Training, Trial,
};
use crate::description::layouts::field::Columns;

pub const FAMILY: Family = Family {
    models: "RF-DETR, or transformers' RT-DETR, D-FINE or Deformable DETR",
    expects: "boxes [rows, 4] and logits [rows, classes]",
    reader: Reader::Table {
        read: table,
        recognise,
    },
    training,
};

fn table(model: &Model) -> Option<Table> {
    let (matrix, scores) = model.boxes_and_logits()?;
    let extra = match model.planes(matrix.field.output) {
        Some((output, planes)) if planes == matrix.rows => Extra::PictureMasks {
            output,
            are_logits: true,
        },
        _ => Extra::None,
    };
    let boxes = Boxes::new(matrix.field, Form::Centre).normalised();
    Some(Table {
        curve: Curve::Sigmoid,
        extra,
        limit: Some(matrix.rows),
        ..Table::new(matrix.rows, boxes, Scores::Each { scores })
    })
}

/// With a sigmoid for each class, a query that finds nothing has only negative logits.
fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    if table.rows > MAX_QUERIES {
        return Likeness::Unlike;
    }
    let is_idle = |columns: &Columns, row| columns.row(row).all(|logit| logit < 0.0);
    let idle = trial.share_of(table.scores.field(), is_idle);
    // DETR has one more column, for no object.
    let has_a_column_for_each_class = model.names_classes_of(table);
    Likeness::evident_if(model.has("dets") || idle > 0.5 || has_a_column_for_each_class)
}

fn training(model: &Model) -> Training {
    if model.has("dets") {
        return Training::Known(Recipe::IMAGENET);
    }
    Training::Disputed(&[
        ("RT-DETR and D-FINE", Recipe::FRACTIONS),
        (
            "RF-DETR, and Deformable and Conditional DETR",
            Recipe::IMAGENET,
        ),
    ])
}
