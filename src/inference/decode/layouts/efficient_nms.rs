//! TensorRT's EfficientNMS plugin: a count, then final boxes, scores and classes.

use super::Model;
use crate::inference::decode::table::{Boxes, Form, Table};

pub fn table(model: &Model) -> Option<Table> {
    let (boxes, scores) = model
        .separate_columns()
        .filter(|_| model.outputs.len() >= 4)?;
    let count = (0..model.outputs.len()).find_map(|output| model.column(output, 1))?;
    Some(Table {
        row_count: Some(count),
        ..Table::new(boxes.rows, Boxes::new(boxes.field, Form::Corners), scores)
    })
}
