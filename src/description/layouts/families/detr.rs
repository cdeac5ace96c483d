//! DETR: for each query, logits that end with "no object", and a centred box in 0 to 1.

use super::{
    Background, Boxes, Family, Form, Likeness, MAX_QUERIES, Model, Reader, Recipe, Scores, Table,
    Training, Trial,
};

pub const FAMILY: Family = Family {
    models: "DETR",
    expects: "logits [rows, classes+1] and boxes [rows, 4]",
    reader: Reader::Table {
        read: table,
        recognise,
    },
    training: |_| Training::Known(Recipe::IMAGENET),
};

fn table(model: &Model) -> Option<Table> {
    let (matrix, logits) = model.boxes_and_logits()?;
    let boxes = Boxes::new(matrix.field, Form::Centre).normalised();
    let background = Background::Last;
    let scores = Scores::Softmax { logits, background };
    (logits.columns > 1).then(|| Table::new(matrix.rows, boxes, scores))
}

/// A trained DETR finds nothing with most of its queries, and says so in its last logit.
fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    if model.has("dets") || table.rows > MAX_QUERIES {
        return Likeness::Unlike;
    }
    let logits = table.scores.field();
    let idle = trial.share_of(logits, |columns, row| {
        let last = columns.get(row, logits.columns - 1);
        last > 1.0 && columns.row(row).all(|logit| logit <= last)
    });
    Likeness::evident_if(idle > 0.5)
}
