//! RT-DETR as Ultralytics exports it: a centred box in 0 to 1, then a score and a class. Older
//! releases give every class's score instead.

use super::{Matrix, Model};
use crate::inference::decode::table::{Boxes, Form, Scores, Table};

pub fn table(model: &Model) -> Option<Table> {
    let Matrix { rows, field } = model.matrices().find(|matrix| matrix.field.columns > 4)?;
    let scores = match field.columns - 4 {
        2 => Scores::given(field, 4),
        classes => Scores::best(field.part(4, classes)),
    };
    let boxes = Boxes::new(field, Form::Centre).normalised();
    Some(Table::new(rows, boxes, scores))
}
