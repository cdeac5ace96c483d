//! MoveNet: COCO's 17 keypoints as y, x and a confidence, in fractions of the picture.

use super::{
    Boxes, Extra, Family, Form, Joints, Likeness, Matrix, Model, Pose, Reader, Reading, Recipe,
    Scores, Table, Training, Trial, is_float,
};

pub const SINGLE: Family = Family {
    models: "MoveNet for one person",
    expects: "[17, 3]",
    reader: Reader::Other {
        read: single,
        recognise: recognise_single,
    },
    training: |_| Training::Known(Recipe::LEVELS),
};

pub const MULTI: Family = Family {
    models: "MoveNet for several people",
    expects: "[rows, 56]",
    reader: Reader::Table {
        read: multi,
        recognise: recognise_multi,
    },
    training: |_| Training::Known(Recipe::LEVELS),
};

const JOINTS: usize = 17;
const MOST_PEOPLE: usize = 6;

fn single(model: &Model) -> Option<Reading> {
    let matrix = model.matrix(0).filter(|it| it.field.columns == 3)?;
    Some(Reading::Pose(Pose {
        count: matrix.rows,
        joints: Joints::Points(matrix.field),
    }))
}

/// Other models give 17 points with x first, but not in this shape, or not from such an input.
fn recognise_single(model: &Model, _: &Reading) -> Likeness {
    let dims = &model.outputs[0].dims[..];
    let are_fractions = model.tried_values(0).all(|it| (-0.5..=1.5).contains(&it));
    if model.outputs.len() != 1 || !dims.ends_with(&[JOINTS, 3]) || !are_fractions {
        return Likeness::Unlike;
    }
    let takes_integers = model.evidence.inputs.iter().any(|info| !is_float(info));
    Likeness::evident_if(dims.len() == 3 || takes_integers)
}

/// Each row has its keypoints, then corners and a score.
fn multi(model: &Model) -> Option<Table> {
    let Matrix { rows, field } = model
        .matrix(0)
        .filter(|it| it.field.columns == 3 * JOINTS + 5)?;
    let boxes = Boxes::new(field.part(3 * JOINTS, 4), Form::Corners)
        .y_first()
        .normalised();
    Some(Table {
        extra: Extra::Keypoints {
            field: field.part(0, 3 * JOINTS),
            values: 3,
        },
        ..Table::new(rows, boxes, Scores::best(field.part(3 * JOINTS + 4, 1)))
    })
}

fn recognise_multi(model: &Model, table: &Table, _: &Trial) -> Likeness {
    if model.outputs.len() == 1 && table.rows == MOST_PEOPLE {
        Likeness::Evident
    } else {
        Likeness::Unlike
    }
}
