//! PaddleDetection's exports with NMS: final rows of class, score and corners, and their count. The
//! model divides the boxes by its input `scale_factor`, which is filled with ones.

use super::{
    Boxes, Family, Form, Likeness, Matrix, Model, Reader, Recipe, Scores, Table, Training, Trial,
};

pub const FAMILY: Family = Family {
    models: "a detector from PaddleDetection, with its NMS",
    expects: "[rows, 6], and perhaps a count [1]",
    reader: Reader::Table {
        read: table,
        recognise,
    },
    training: |_| {
        Training::Unknown(&[
            ("PP-YOLOE+ and RT-DETR", Recipe::FRACTIONS),
            ("PP-YOLOE, PicoDet and most others", Recipe::IMAGENET),
        ])
    },
};

fn table(model: &Model) -> Option<Table> {
    let Matrix { rows, field } = model.matrices().find(|matrix| matrix.field.columns == 6)?;
    let scores = Scores::Given {
        score: field.part(1, 1),
        class: field.part(0, 1),
    };
    Some(Table {
        row_count: (0..model.outputs.len()).find_map(|output| model.column(output, 1)),
        ..Table::new(rows, Boxes::new(field.part(2, 4), Form::Corners), scores)
    })
}

fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let used = 1 + usize::from(table.row_count.is_some());
    if model.outputs.len() != used {
        Likeness::Unlike
    } else if model.has_input("scale_factor") {
        Likeness::Evident
    } else if trial.has_boxes() {
        Likeness::Possible
    } else {
        Likeness::Unlike
    }
}
