//! DeepStream-Yolo's exports: corners, score and class in each row, before NMS.

use super::{
    Boxes, Family, Fit, Form, Likeness, MAX_QUERIES, Model, Reader, Scores, Table, Training, Trial,
    cells,
};

pub const FAMILY: Family = Family {
    models: "rows that await NMS, as in DeepStream-Yolo's exports",
    expects: "[rows, 6], or boxes [rows, 4] with scores and classes",
    reader: Reader::Table {
        read: |model| table(model, 1.0),
        recognise,
    },
    training: |_| Training::Usual,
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

fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let is_one_grid = |stride| cells(model.network, &[stride]) == table.rows;
    let is_grid = table.rows > MAX_QUERIES
        || model.has_pyramid(table.rows, 1)
        || model.has_pyramid(table.rows, 3)
        || ([8, 16, 32].into_iter().any(is_one_grid) && trial.has_boxes());
    if table.scores.field().output != table.boxes.field.output {
        // Other exporters give final boxes in three such outputs, by their corners.
        let is_as_told = table.boxes.form == Form::Corners || !trial.has_only_corners();
        return match (is_grid, model.has("classes")) {
            (false, false) => Likeness::Unlike,
            (true, true) => Likeness::Evident,
            _ => Likeness::evident_if(is_as_told && trial.has_boxes()),
        };
    }
    if !model.has_only(table) {
        return Likeness::Unlike;
    }
    let may_be_final = table.rows <= MAX_QUERIES && trial.is_ranked();
    Likeness::evident_if(is_grid && !may_be_final)
}
