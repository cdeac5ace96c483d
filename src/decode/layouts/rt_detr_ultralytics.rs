//! RT-DETR as Ultralytics exports it: a centred box in 0 to 1, then the class scores.

use super::{Matrix, Model};
use crate::decode::table::{Boxes, Form, Scores, Table};

pub fn table(model: &Model) -> Option<Table> {
    let Matrix { rows, field } = model.matrices().find(|matrix| matrix.field.columns > 4)?;
    let scores = Scores::best(field.part(4, field.columns - 4));
    Some(Table::new(
        rows,
        Boxes::new(field, Form::Centre).normalised(),
        scores,
    ))
}
