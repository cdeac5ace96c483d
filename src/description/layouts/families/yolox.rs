//! YOLOX before its grid is applied: YOLOv5's rows, with each box relative to its cell.

use super::{
    Anchors, Coding, Family, Level, Likeness, MAX_QUERIES, Matrix, Model, Reader, Recipe, Scores,
    Table, Training, Trial,
};

pub const FAMILY: Family = Family {
    models: "YOLOX",
    expects: "[rows, 5+classes], with a row for each cell at the strides 8, 16 and 32",
    reader: Reader::Table {
        read: table,
        recognise,
    },
    training: |_| Training::Known(RECIPE),
};

pub const RECIPE: Recipe = Recipe::LEVELS.bgr().padded(114);

fn table(model: &Model) -> Option<Table> {
    let Matrix { rows, field } = model.matrices().find(|matrix| matrix.field.columns > 5)?;
    let strides = model.pyramid(rows, 1)?.iter();
    let levels = strides.map(|&stride| Level::in_strides(model.network, stride, 1));
    let anchors = Anchors {
        coding: Coding::Offsets,
        levels: levels.collect(),
    };
    let scores = Scores::with_objectness(field.part(5, field.columns - 5), field.part(4, 1));
    Some(Table::anchored(anchors, field, scores))
}

/// A YOLO whose boxes are fractions has values as small, but none outside 0 to 1.
fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let are_offsets = trial.any(table.boxes.field, |it| !(-0.1..=1.2).contains(&it));
    if !model.has_only(table) || (trial.rows.len() > MAX_QUERIES && !are_offsets) {
        return Likeness::Unlike;
    }
    Likeness::evident_if(are_offsets)
}
