//! YOLOv5: a centred box, an objectness and the class scores in each row.

use super::{Matrix, Model};
use crate::inference::decode::table::{Boxes, Form, Scores, Table};

pub fn table(model: &Model) -> Option<Table> {
    let Matrix { rows, field } = model.matrices().find(|matrix| matrix.field.columns > 5)?;
    let scores = Scores::Best {
        scores: field.part(5, field.columns - 5),
        sigmoid: false,
        objectness: Some(field.part(4, 1)),
    };
    Some(Table {
        needs_nms: true,
        ..Table::new(rows, Boxes::new(field, Form::Centre), scores)
    })
}
