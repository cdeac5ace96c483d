//! DETR: for each query, logits that end with "no object", and a centred box in 0 to 1.

use super::{Family, Model, Reader};
use crate::description::layouts::table::{Boxes, Form, Scores, Table};

pub const FAMILY: Family = Family {
    expects: "logits [rows, classes+1] and boxes [rows, 4]",
    reader: Reader::Table {
        read: table,
        recognise: |model, _| !model.has("dets"),
    },
};

fn table(model: &Model) -> Option<Table> {
    let (matrix, logits) = model.boxes_and_logits()?;
    let boxes = Boxes::new(matrix.field, Form::Centre).normalised();
    (logits.columns > 1).then(|| Table::new(matrix.rows, boxes, Scores::Softmax { logits }))
}
