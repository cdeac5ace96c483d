//! RT-DETR as Ultralytics exports it: a centred box in 0 to 1, then a score and a class. Older
//! releases give every class's score instead.

use super::{Family, MAX_QUERIES, Matrix, Model, Reader};
use crate::description::layouts::table::{Boxes, Form, Scores, Table};

pub const FAMILY: Family = Family {
    expects: "[rows, 6] or [rows, 4+classes]",
    reader: Reader::Table {
        read: table,
        recognise,
    },
};

fn table(model: &Model) -> Option<Table> {
    let Matrix { rows, field } = model.matrices().find(|matrix| matrix.field.columns > 4)?;
    let scores = match field.columns - 4 {
        2 => Scores::given(field, 4),
        classes => Scores::best(field.part(4, classes)),
    };
    let boxes = Boxes::new(field, Form::Centre).normalised();
    Some(Table::new(rows, boxes, scores))
}

fn recognise(model: &Model, table: &Table) -> bool {
    let has_queries = table.rows <= MAX_QUERIES && model.is_long(table);
    has_queries && model.has_only(table) && model.expects_keypoints_of(table)
}
