//! DeepStream-Yolo's exports: corners, score and class in each row, before NMS.

use super::{Family, Model, Reader};
use crate::description::layouts::table::{Boxes, Fit, Form, Scores, Table};

pub const FAMILY: Family = Family {
    expects: "[rows, 6], or boxes [rows, 4] with scores and classes",
    reader: Reader::Table {
        read: |model| table(model, 1.0),
        recognise,
    },
};

/// Boxes are cut to the picture, and dropped if a side is then under `least`.
pub fn table(model: &Model, least: f32) -> Option<Table> {
    let (matrix, form, scores) = match model.matrix(0) {
        Some(matrix) if matrix.field.columns == 6 => {
            (matrix, Form::Corners, Scores::given(matrix.field, 4))
        }
        // Older exports have three outputs, and boxes by their centre.
        _ if model.outputs.len() == 3 => {
            let (boxes, scores) = model.separate_columns()?;
            (boxes, Form::Centre, scores)
        }
        _ => return None,
    };
    let boxes = Boxes::new(matrix.field, form).fitted(Fit::Corners { inset: 0.0, least });
    Some(Table {
        needs_nms: true,
        ..Table::new(matrix.rows, boxes, scores)
    })
}

fn recognise(model: &Model, table: &Table) -> bool {
    if model
        .outputs
        .iter()
        .filter(|info| info.dims.len() < 4)
        .count()
        > 1
    {
        return model.has("classes");
    }
    // Only Ultralytics calls its output so, and its six columns are final.
    model.has_only(table) && model.expects_keypoints_of(table) && !model.has("output0")
}
