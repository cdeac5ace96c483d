//! YOLOv10 and 26, and exports with NMS inside: final rows of box, score, class, and what the
//! head adds.

use super::{Family, Head, MAX_QUERIES, Matrix, Model, Reader};
use crate::description::layouts::table::{Boxes, Extra, Form, Scores, Table};

pub const DETECT: Family = Family {
    expects: "[rows, 6]",
    reader: Reader::Table {
        read: |model| table(model, Head::Detect),
        recognise,
    },
};

pub const SEG: Family = Family {
    expects: "[rows, 6+masks] and prototypes [masks, height, width]",
    reader: Reader::Table {
        read: |model| table(model, Head::Seg),
        recognise,
    },
};

pub const POSE: Family = Family {
    expects: "[rows, 6+keypoints*values]",
    reader: Reader::Table {
        read: |model| table(model, Head::Pose),
        recognise,
    },
};

pub const OBB: Family = Family {
    expects: "[rows, 7]",
    reader: Reader::Table {
        read: |model| table(model, Head::Obb),
        recognise,
    },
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

fn recognise(model: &Model, table: &Table) -> bool {
    let is_pose = matches!(table.extra, Extra::Keypoints { .. });
    let has_final_rows = if is_pose {
        model.is_long(table)
    } else {
        table.rows <= MAX_QUERIES
    };
    has_final_rows && model.has_only(table) && model.expects_keypoints_of(table)
}
