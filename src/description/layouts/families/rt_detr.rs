//! RT-DETR and D-FINE as their authors export them: final labels, boxes and scores. The model
//! scales the boxes by its second input, which is filled with the network's size.

use super::{Family, Model, Reader};
use crate::description::layouts::table::{Boxes, Form, Table};

pub const FAMILY: Family = Family {
    expects: "labels [rows], boxes [rows, 4] and scores [rows]",
    reader: Reader::Table {
        read: table,
        recognise: |model, _| model.has("labels"),
    },
};

fn table(model: &Model) -> Option<Table> {
    let (boxes, scores) = model
        .separate_columns()
        .filter(|_| model.outputs.len() == 3)?;
    Some(Table::new(
        boxes.rows,
        Boxes::new(boxes.field, Form::Corners),
        scores,
    ))
}
