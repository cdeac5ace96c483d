//! RetinaFace as Pytorch_Retinaface exports it: for each prior a box, the probabilities of the
//! background and of a face, and five points.

use super::{
    Anchors, Coding, Extra, Family, Level, Likeness, Model, Reader, Recipe, Scores, Table,
    Training, Trial,
};

pub const FAMILY: Family = Family {
    models: "RetinaFace",
    expects: "[rows, 4], [rows, 2] and [rows, 10], with two rows for each cell at the \
              strides 8, 16 and 32",
    reader: Reader::Table {
        read: table,
        recognise,
    },
    training: |_| {
        Training::Known(
            Recipe::LEVELS
                .normalised([104.0, 117.0, 123.0], [1.0; 3])
                .bgr()
                .padded(0),
        )
    },
};

/// Each stride, with the sides of its priors in pixels.
const PRIORS: [(u32, [f32; 2]); 3] = [(8, [16.0, 32.0]), (16, [64.0, 128.0]), (32, [256.0, 512.0])];

fn table(model: &Model) -> Option<Table> {
    let levels = PRIORS.map(|(stride, sides)| Level::new(model.network, stride, sides.into()));
    let anchors = Anchors {
        coding: Coding::Priors,
        levels: levels.into(),
    };
    let rows = anchors.rows();
    let field = |columns: usize| {
        let mut matrices = model.matrices();
        let found = matrices.find(|it| it.rows == rows && it.field.columns == columns);
        found.map(|matrix| matrix.field)
    };
    let scores = Scores::best(field(2)?.part(1, 1));
    Some(Table {
        extra: Extra::Keypoints {
            field: field(10)?,
            values: 2,
        },
        ..Table::anchored(anchors, field(4)?, scores)
    })
}

/// Some exports apply the priors themselves, and then give corners.
fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let is_decoded = trial.rows.len() == table.rows && trial.has_only_corners();
    if model.outputs.len() == 3 && !is_decoded {
        Likeness::Evident
    } else {
        Likeness::Unlike
    }
}
