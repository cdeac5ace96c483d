//! RT-DETR as Ultralytics exports it: a centred box in 0 to 1, then a score and a class. Older
//! releases give every class's score instead, which for two classes has the same shape.

use super::{
    Boxes, Family, Field, Form, Likeness, MAX_QUERIES, Matrix, Model, Reader, Scores, Table,
    Training, Trial,
};

pub const FAMILY: Family = Family {
    models: "RT-DETR from Ultralytics",
    expects: "[rows, 6] or [rows, 4+classes]",
    reader: Reader::Table {
        read: table,
        recognise,
    },
    training: |_| Training::Usual,
};

pub const SCORES: Family = Family {
    models: "an older RT-DETR from Ultralytics, with a score for each class",
    expects: "[rows, 4+classes]",
    reader: Reader::Table {
        read: with_scores,
        recognise: |model, table, trial| {
            let second = table.scores.field().part(1, 1);
            if table.classes() != Some(2) || !trial.any(second, |score| score.fract() != 0.0) {
                return Likeness::Unlike;
            }
            recognise(model, table, trial)
        },
    },
    training: |_| Training::Usual,
};

/// Fewer rows would more likely be the steps of a sequence.
const LEAST_QUERIES: usize = 50;

fn table(model: &Model) -> Option<Table> {
    let mut table = with_scores(model)?;
    if table.classes() == Some(2) {
        table.scores = Scores::given(table.scores.field(), 0);
    }
    Some(table)
}

fn with_scores(model: &Model) -> Option<Table> {
    let Matrix { rows, field } = model.matrices().find(|matrix| matrix.field.columns > 4)?;
    let scores = Scores::best(field.part(4, field.columns - 4));
    let boxes = Boxes::new(field, Form::Centre).normalised();
    Some(Table::new(rows, boxes, scores))
}

fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let output = table.boxes.field.output;
    let whole_rows = Field::by_row(output, table.boxes.field.row_step);
    let has_queries = table.rows <= MAX_QUERIES && model.is_long(table);
    if !has_queries || !model.has_only(table) || trial.sums_to_one(whole_rows) {
        return Likeness::Unlike;
    }
    // Fractions in as many rows as a grid has cells are a YOLO that was exported for TFLite.
    let is_grid = model.has_pyramid(table.rows, 1) || model.has_pyramid(table.rows, 3);
    Likeness::evident_if(trial.has_boxes() && table.rows >= LEAST_QUERIES && !is_grid)
}
