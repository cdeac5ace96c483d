//! YOLOv8 and 11: a centred box, the class scores, then what the head adds; a line for each.

use super::yolov5::has_objectness;
use super::{
    Boxes, Extra, Family, Field, Form, Head, Likeness, MAX_QUERIES, Matrix, Model, Reader, Scores,
    Table, Training, Trial, is_probability,
};

pub const DETECT: Family = Family {
    models: "YOLOv8 or 11",
    expects: "[4+classes, rows]",
    reader: Reader::Table {
        read: |model| table(model, Head::Detect),
        recognise: recognise_plain,
    },
    training: |_| Training::Usual,
};

pub const SEG: Family = Family {
    models: "YOLOv8 or 11 with masks",
    expects: "[4+classes+masks, rows] and prototypes [masks, height, width]",
    reader: Reader::Table {
        read: |model| table(model, Head::Seg),
        recognise,
    },
    training: |_| Training::Usual,
};

pub const POSE: Family = Family {
    models: "YOLOv8 or 11 with keypoints",
    expects: "[4+classes+keypoints*values, rows]",
    reader: Reader::Table {
        read: |model| table(model, Head::Pose),
        recognise: recognise_pose,
    },
    training: |_| Training::Usual,
};

pub const OBB: Family = Family {
    models: "YOLOv8 or 11 with turned boxes",
    expects: "[4+classes+1, rows]",
    reader: Reader::Table {
        read: |model| table(model, Head::Obb),
        recognise: recognise_turned,
    },
    training: |_| Training::Usual,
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

fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    if !model.has_only(table) || !model.is_long(table) {
        return Likeness::Unlike;
    }
    if table.boxes.field.row_step == 1 {
        // Three rows for each cell would be a transposed YOLOv5.
        let is_told = trial.has_boxes() || table.extra.mask_output().is_some();
        return Likeness::evident_if(is_told && !model.has_pyramid(table.rows, 3));
    }
    // Transposed, it has YOLOv5's shape.
    let scores = table.scores.field();
    let first = scores.part(0, 1);
    let others = scores.part(1, scores.columns - 1);
    let is_grid = table.rows > MAX_QUERIES || model.has_pyramid(table.rows, 1);
    if !is_grid || has_objectness(model, table.rows, trial, first, others) {
        return Likeness::Unlike;
    }
    let lone_class = trial.share_of(scores, |columns, row| {
        columns.get(row, 0) < 0.05 && columns.row(row).any(|score| score > 0.5)
    });
    let may_name_classes = scores.columns == 2 && !trial.any(others, |it| it.fract() != 0.0);
    if may_name_classes && trial.has_only_corners() {
        return Likeness::Unlike;
    }
    Likeness::evident_if(lone_class > 0.0 && model.has_pyramid(table.rows, 1))
}

fn recognise_plain(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let likeness = recognise(model, table, trial);
    let is_by_column = table.boxes.field.row_step == 1;
    if is_by_column && may_end_in_angles(table, table.scores.field(), trial) {
        return likeness.min(Likeness::Possible);
    }
    likeness
}

fn recognise_pose(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let columns = table.extra.field().map(|field| field.columns);
    let is_known = model.keypoints.is_some() || columns == Some(DEFAULT_KEYPOINT_VALUES);
    let likeness = recognise(model, table, trial);
    if is_known {
        likeness
    } else {
        likeness.min(Likeness::Possible)
    }
}

fn recognise_turned(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let scores = table.scores.field();
    let with_angle = scores.part(0, scores.columns + 1);
    let likeness = recognise(model, table, trial);
    if trial.any(scores.part(scores.columns, 1), |it| !is_probability(it)) {
        return likeness;
    }
    let is_by_column = table.boxes.field.row_step == 1;
    if is_by_column && (!trial.has_boxes() || may_end_in_angles(table, with_angle, trial)) {
        return likeness.min(Likeness::Possible);
    }
    Likeness::Unlike
}

/// A class's score is low in nearly every row, and where another class wins. An angle is not.
fn may_end_in_angles(table: &Table, field: Field, trial: &Trial) -> bool {
    let last = field.columns - 1;
    let high = trial.share_of(field, |columns, row| columns.get(row, last) > 0.1);
    let beside_a_winner = trial.share_of(field, |columns, row| {
        let value = columns.get(row, last);
        value > 0.05 && columns.row(row).any(|score| score > value.max(0.25))
    });
    let is_mostly_high = high * trial.rows.len() as f32 > 0.25 * table.rows as f32;
    last > 0 && (is_mostly_high || beside_a_winner > 0.5)
}
