//! YOLOv10 and 26, and exports with NMS inside: final rows of box, score, class, and what the
//! head adds.

use super::{
    Boxes, Extra, Family, Form, Head, Likeness, MAX_QUERIES, Matrix, Model, Reader, Scores, Table,
    Training, Trial,
};

pub const DETECT: Family = Family {
    models: "final rows, as from YOLOv10, YOLO26 or an export with NMS",
    expects: "[rows, 6]",
    reader: Reader::Table {
        read: |model| table(model, Head::Detect),
        recognise,
    },
    training: |_| Training::Usual,
};

pub const SEG: Family = Family {
    models: "final rows with masks, as from YOLO26",
    expects: "[rows, 6+masks] and prototypes [masks, height, width]",
    reader: Reader::Table {
        read: |model| table(model, Head::Seg),
        recognise,
    },
    training: |_| Training::Usual,
};

pub const POSE: Family = Family {
    models: "final rows with keypoints, as from YOLO26",
    expects: "[rows, 6+keypoints*values]",
    reader: Reader::Table {
        read: |model| table(model, Head::Pose),
        recognise,
    },
    training: |_| Training::Usual,
};

pub const OBB: Family = Family {
    models: "final rows of turned boxes, as from YOLO26",
    expects: "[rows, 7]",
    reader: Reader::Table {
        read: |model| table(model, Head::Obb),
        recognise,
    },
    training: |_| Training::Usual,
};

fn table(model: &Model, head: Head) -> Option<Table> {
    let Matrix { rows, field } = model.matrices().next()?;
    let added = field.part(6, field.columns.checked_sub(6)?);
    let (form, extra) = match (head, added.columns) {
        (Head::Detect, 0) => (Form::Corners, Extra::None),
        (Head::Obb, 1) => (Form::Centre, Extra::None),
        (Head::Pose, _) => (Form::Corners, model.keypoints_in(added)?),
        (Head::Seg, masks) => {
            let (prototypes, _) = model
                .planes(field.output)
                .filter(|found| found.1 == masks)?;
            (
                Form::Corners,
                Extra::Coefficients {
                    field: added,
                    prototypes,
                },
            )
        }
        _ => return None,
    };
    Some(Table {
        angle: (head == Head::Obb).then_some(added),
        extra,
        ..Table::new(rows, Boxes::new(field, form), Scores::given(field, 4))
    })
}

fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    if table.rows > MAX_QUERIES || !model.has_only(table) {
        return Likeness::Unlike;
    }
    let has_known_extras = match table.extra {
        Extra::Keypoints { field, .. } => model.keypoints.is_some() || field.columns == 17 * 3,
        _ => true,
    };
    // After NMS, a picture of nothing leaves no rows to look at.
    let found_nothing = !trial.has_boxes() && model.graph_is(|graph| graph.selects_rows);
    match (trial.is_ranked() || found_nothing, has_known_extras) {
        (true, true) => Likeness::Evident,
        (false, false) => Likeness::Unlike,
        _ => Likeness::Possible,
    }
}
