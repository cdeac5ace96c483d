//! OpenCV's YuNet: for each stride a class score, an objectness, a box as YOLOX's, and five points.
//! The confidence is the geometric mean of the first two.

use super::{
    Anchors, Coding, Curve, Extra, Family, Level, Model, Reader, Recipe, Scores, Table, Training,
};

pub const FAMILY: Family = Family {
    models: "YuNet",
    expects: "cls_S, obj_S, bbox_S and kps_S for the strides S of 8, 16 and 32",
    reader: Reader::Pyramid(|model| [8, 16, 32].into_iter().map(|it| table(model, it)).collect()),
    training: |_| Training::Known(Recipe::LEVELS.bgr().padded(0)),
};

fn table(model: &Model, stride: u32) -> Option<Table> {
    let anchors = Anchors {
        coding: Coding::Offsets,
        levels: vec![Level::in_strides(model.network, stride, 1)],
    };
    let rows = anchors.rows();
    let field = |kind: &str, columns: usize| {
        let matrix = model.matrix(model.named(&format!("{kind}_{stride}"))?)?;
        (matrix.rows == rows && matrix.field.columns == columns).then_some(matrix.field)
    };
    let scores = Scores::with_objectness(field("cls", 1)?, field("obj", 1)?);
    Some(Table {
        curve: Curve::Root,
        extra: Extra::Keypoints {
            field: field("kps", 10)?,
            values: 2,
        },
        ..Table::anchored(anchors, field("bbox", 4)?, scores)
    })
}
