//! YOLOv10 and 26, and exports with NMS inside: final rows of box, score, class, and what the
//! head adds.

use super::{Head, Matrix, Model};
use crate::inference::decode::table::{Boxes, Extra, Form, Scores, Table};

pub fn table(model: &Model, head: Head) -> Option<Table> {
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
