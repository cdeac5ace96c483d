//! DETR: for each query, logits that end with "no object", and a centred box in 0 to 1.

use super::Model;
use crate::inference::decode::table::{Boxes, Form, Scores, Table};

pub fn table(model: &Model) -> Option<Table> {
    let (matrix, logits) = model.boxes_and_logits()?;
    let boxes = Boxes::new(matrix.field, Form::Centre).normalised();
    (logits.columns > 1).then(|| Table::new(matrix.rows, boxes, Scores::Softmax { logits }))
}
