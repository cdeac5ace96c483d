//! TensorRT's EfficientNMS plugin: a count, then final boxes, scores and classes.

use super::{Boxes, Family, Form, Likeness, Model, Reader, Table, Training, Trial, is_float};

pub const FAMILY: Family = Family {
    models: "TensorRT's EfficientNMS",
    expects: "a count [1], boxes [rows, 4], scores [rows] and classes [rows]",
    reader: Reader::Table {
        read: table,
        recognise,
    },
    training: |_| Training::Usual,
};

fn table(model: &Model) -> Option<Table> {
    let (boxes, scores) = model
        .separate_columns()
        .filter(|_| model.outputs.len() >= 4)?;
    let count = (0..model.outputs.len()).find_map(|output| model.column(output, 1))?;
    Some(Table {
        row_count: Some(count),
        ..Table::new(boxes.rows, Boxes::new(boxes.field, Form::Corners), scores)
    })
}

/// TensorFlow's detectors have the same outputs, but count in floats and put y first.
fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let counts_in_floats = table
        .row_count
        .is_some_and(|it| is_float(&model.outputs[it.output]));
    let has_their_names = model.named("detection_boxes").is_some();
    let has_their_input = model
        .evidence
        .inputs
        .iter()
        .any(|it| it.dims.last() == Some(&3));
    let may_be_theirs = has_their_names && (counts_in_floats || has_their_input);
    Likeness::evident_if(!may_be_theirs && (!counts_in_floats || trial.has_boxes()))
}
