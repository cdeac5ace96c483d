//! InsightFace's SCRFD: for each stride the scores, the distances to a face's sides, and perhaps
//! its five points. The outputs' names are mostly numbers.

use super::{
    Anchors, Coding, Extra, Family, Level, Model, Reader, Recipe, Scores, Table, Training,
};

pub const FAMILY: Family = Family {
    models: "SCRFD",
    expects: "scores [rows, 1], boxes [rows, 4] and perhaps points [rows, 10] for each stride",
    reader: Reader::Pyramid(tables),
    training: |_| Training::Known(Recipe::LEVELS.normalised([127.5; 3], [128.0; 3]).padded(0)),
};

fn tables(model: &Model) -> Option<Vec<Table>> {
    let (strides, anchors): (&[u32], _) = match model.outputs.len() {
        6 | 9 => (&[8, 16, 32], 2),
        10 | 15 => (&[8, 16, 32, 64, 128], 1),
        _ => return None,
    };
    let has_points = model.outputs.len() == 3 * strides.len();
    let table = |&stride: &u32| {
        let anchors = Anchors {
            coding: Coding::Distances,
            levels: vec![Level::in_strides(model.network, stride, anchors)],
        };
        let rows = anchors.rows();
        let field = |columns: usize| {
            let mut matrices = model.matrices();
            let found = matrices.find(|it| it.rows == rows && it.field.columns == columns);
            found.map(|matrix| matrix.field)
        };
        let mut table = Table::anchored(anchors, field(4)?, Scores::best(field(1)?));
        if has_points {
            table.extra = Extra::Keypoints {
                field: field(10)?,
                values: 2,
            };
        }
        Some(table)
    };
    strides.iter().map(table).collect()
}
