//! YOLOv5: a centred box, an objectness and the class scores in each row.

use super::{Family, MAX_QUERIES, Matrix, Model, Reader};
use crate::description::layouts::table::{Boxes, Form, Scores, Table};

pub const FAMILY: Family = Family {
    expects: "[rows, 5+classes]",
    reader: Reader::Table {
        read: table,
        recognise,
    },
};

fn table(model: &Model) -> Option<Table> {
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

fn recognise(model: &Model, table: &Table) -> bool {
    let is_grid = model.names_classes_of(table) || table.rows > MAX_QUERIES;
    is_grid && model.has_only(table) && model.is_long(table) && model.expects_keypoints_of(table)
}
