//! RF-DETR and its relatives: for each query a centred box in 0 to 1, a logit for each class and
//! perhaps a mask. The best pairs of query and class are the objects.

use super::{Family, Model, Reader};
use crate::description::layouts::table::{Boxes, Extra, Form, Scores, Table};

pub const FAMILY: Family = Family {
    expects: "boxes [rows, 4] and logits [rows, classes]",
    reader: Reader::Table {
        read: table,
        recognise: |_, _| true,
    },
};

fn table(model: &Model) -> Option<Table> {
    let (matrix, scores) = model.boxes_and_logits()?;
    let masks = model
        .planes(matrix.field.output)
        .filter(|found| found.1 == matrix.rows);
    let boxes = Boxes::new(matrix.field, Form::Centre).normalised();
    Some(Table {
        extra: masks.map_or(Extra::None, |(output, _)| Extra::PictureMasks { output }),
        limit: Some(matrix.rows),
        ..Table::new(
            matrix.rows,
            boxes,
            Scores::Each {
                scores,
                sigmoid: true,
            },
        )
    })
}
