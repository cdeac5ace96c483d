//! TensorRT's EfficientNMS plugin: a count, then final boxes, scores and classes.

use super::{Family, Model, Reader};
use crate::description::layouts::table::{Boxes, Form, Table};

pub const FAMILY: Family = Family {
    expects: "a count [1], boxes [rows, 4], scores [rows] and classes [rows]",
    reader: Reader::Table {
        read: table,
        recognise: |_, _| true,
    },
};

fn table(model: &Model) -> Option<Table> {
    let (boxes, scores) = model
        .separate_columns()
        .filter(|_| model.outputs.len() >= 4)?;
    let count = (0..model.outputs.len()).find_map(|output| model.column(output, 1))?;
    Some(Table {
        row_count: Some(count),
        ..Table::new(boxes.rows, Boxes::new(boxes.field, Form::Corners), scores)
    })
}
