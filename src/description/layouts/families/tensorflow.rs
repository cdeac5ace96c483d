//! TensorFlow's detection API: final corners as fractions with y first, classes, scores and a count.

use super::{
    Boxes, Family, Form, Likeness, Matrix, Model, Reader, Recipe, Scores, Table, Training, Trial,
    is_float,
};

pub const FAMILY: Family = Family {
    models: "TensorFlow's detection API",
    expects: "boxes [rows, 4], classes [rows], scores [rows] and a count [1]",
    reader: Reader::Table {
        read: table,
        recognise,
    },
    training: |_| {
        Training::Unknown(&[
            ("a saved model", Recipe::LEVELS),
            ("a model for TFLite", Recipe::SIGNED),
        ])
    },
};

/// In the order of TFLite's post-processing, whose outputs have no such names.
const NAMES: [&str; 4] = [
    "detection_boxes",
    "detection_classes",
    "detection_scores",
    "num_detections",
];

/// Exports add others, such as `raw_detection_boxes`, and may end a name in `:0`.
fn named(model: &Model, name: &str) -> Option<usize> {
    let mut outputs = model.outputs.iter();
    outputs.position(|info| info.name.trim_end_matches(":0") == name)
}

fn table(model: &Model) -> Option<Table> {
    let [boxes, class, score, count] = match NAMES.map(|name| named(model, name)) {
        [Some(boxes), Some(class), Some(score), Some(count)] => [boxes, class, score, count],
        _ => [0, 1, 2, 3],
    };
    let Matrix { rows, field } = model.matrix(boxes).filter(|it| it.field.columns == 4)?;
    let scores = Scores::Given {
        score: model.column(score, rows)?,
        class: model.column(class, rows)?,
    };
    let boxes = Boxes::new(field, Form::Corners).y_first().normalised();
    Some(Table {
        row_count: Some(model.column(count, 1)?),
        ..Table::new(rows, boxes, scores)
    })
}

fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let counts_in_floats = table
        .row_count
        .is_some_and(|it| is_float(&model.outputs[it.output]));
    match (named(model, NAMES[0]).is_some(), counts_in_floats) {
        (true, true) => Likeness::Evident,
        (false, false) => Likeness::Unlike,
        _ => Likeness::evident_if(trial.has_boxes()),
    }
}
