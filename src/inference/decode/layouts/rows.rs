//! DeepStream-Yolo's exports: corners, score and class in each row, before NMS.

use super::Model;
use crate::inference::decode::table::{Boxes, Fit, Form, Scores, Table};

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
