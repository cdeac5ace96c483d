//! YOLOv8 and 11: a centred box, the class scores, then what the head adds; a line for each.

use super::{Family, Head, MAX_QUERIES, Matrix, Model, Reader};
use crate::description::layouts::field::Field;
use crate::description::layouts::table::{Boxes, Extra, Form, Scores, Table};

pub const DETECT: Family = Family {
    expects: "[4+classes, rows]",
    reader: Reader::Table {
        read: |model| table(model, Head::Detect),
        recognise,
    },
};

pub const SEG: Family = Family {
    expects: "[4+classes+masks, rows] and prototypes [masks, height, width]",
    reader: Reader::Table {
        read: |model| table(model, Head::Seg),
        recognise,
    },
};

pub const POSE: Family = Family {
    expects: "[4+classes+keypoints*values, rows]",
    reader: Reader::Table {
        read: |model| table(model, Head::Pose),
        recognise,
    },
};

pub const OBB: Family = Family {
    expects: "[4+classes+1, rows]",
    reader: Reader::Table {
        read: |model| table(model, Head::Obb),
        recognise,
    },
};

/// COCO's 17 keypoints with their visibility.
const DEFAULT_KEYPOINT_VALUES: usize = 17 * 3;

fn table(model: &Model, head: Head) -> Option<Table> {
    let transposed = model.matrices().next()?;
    let (lines, rows) = (transposed.rows, transposed.field.columns);
    let field = Field::by_column(transposed.field.output, lines, rows);
    let exported = read(model, head, Matrix { rows, field });
    // Some exports add a transpose. There are more candidates than values in each.
    let as_named = |table: &Table| head != Head::Pose && table.classes() == model.classes;
    let is_as_exported = lines <= rows || exported.as_ref().is_some_and(as_named);
    if is_as_exported {
        exported
    } else {
        read(model, head, transposed)
    }
}

fn read(model: &Model, head: Head, Matrix { rows, field }: Matrix) -> Option<Table> {
    let after_box = field.columns.checked_sub(4)?;
    let added = match (head, model.keypoints, model.classes) {
        (Head::Detect, ..) => 0,
        (Head::Obb, ..) => 1,
        (Head::Seg, ..) => model.planes(field.output)?.1,
        (Head::Pose, Some([points, values]), _) => points * values,
        (Head::Pose, None, Some(classes)) => after_box.checked_sub(classes)?,
        (Head::Pose, None, None) => DEFAULT_KEYPOINT_VALUES,
    };
    let classes = after_box.checked_sub(added).filter(|&count| count > 0)?;
    let added = field.part(4 + classes, added);
    let scores = Scores::best(field.part(4, classes));
    Some(Table {
        angle: (head == Head::Obb).then_some(added),
        extra: match head {
            Head::Detect | Head::Obb => Extra::None,
            Head::Pose => model.keypoints_in(added)?,
            Head::Seg => Extra::Coefficients {
                field: added,
                prototypes: model.planes(field.output)?.0,
            },
        },
        needs_nms: true,
        ..Table::new(rows, Boxes::new(field, Form::Centre), scores)
    })
}

fn recognise(model: &Model, table: &Table) -> bool {
    let is_by_column = table.boxes.field.row_step == 1;
    // Transposed, a pose or a turned box would have YOLOv5's shape.
    let may_be_transposed =
        table.angle.is_none() && !matches!(table.extra, Extra::Keypoints { .. });
    let is_grid = is_by_column || (may_be_transposed && table.rows > MAX_QUERIES);
    is_grid && model.has_only(table) && model.is_long(table) && model.expects_keypoints_of(table)
}
