//! Corners in one output and a probability for each class in another, before NMS.

use super::{
    Boxes, Choices, Ending, Family, Field, Form, Likeness, MAX_QUERIES, Matrix, Model, Reader,
    Recipe, Scores, Table, ThresholdRule, Training, Trial, is_float,
};

pub const FAMILY: Family = Family {
    models: "YOLO-NAS, DAMO-YOLO, or PP-YOLOE without NMS",
    expects: "boxes [rows, 4] and scores [rows, classes] or [classes, rows]",
    reader: Reader::Table {
        read: table,
        recognise: |model, table, trial| {
            if has_background(table, trial) {
                Likeness::Unlike
            } else {
                recognise(model, table, trial)
            }
        },
    },
    training: |_| Training::Unknown(CHOICES),
};

pub const SSD: Family = Family {
    models: "SSD, with the background as class 0",
    expects: "boxes [rows, 4] and scores [rows, 1+classes]",
    reader: Reader::Table {
        read: ssd,
        recognise: |model, table, trial| {
            if has_background(table, trial) {
                recognise(model, table, trial)
            } else {
                Likeness::Unlike
            }
        },
    },
    training: |_| Training::Unknown(SSD_CHOICES),
};

const CHOICES: Choices = &[
    ("YOLO-NAS", Recipe::FRACTIONS.centred(114)),
    ("DAMO-YOLO", Recipe::LEVELS),
    ("PP-YOLOE+", Recipe::FRACTIONS),
    ("PP-YOLOE", Recipe::IMAGENET),
];

const SSD_CHOICES: Choices = &[
    (
        "pytorch-ssd's MobileNets",
        Recipe::LEVELS.normalised([127.0; 3], [128.0; 3]),
    ),
    ("models that start from torchvision's", Recipe::IMAGENET),
];

fn table(model: &Model) -> Option<Table> {
    let (boxes, scores) = boxes_and_scores(model)?;
    let corners = Boxes::new(boxes.field, Form::Corners);
    Some(Table::before_nms(boxes.rows, corners, Scores::best(scores)))
}

/// Its corners are fractions, and each class of a row is a candidate.
fn ssd(model: &Model) -> Option<Table> {
    let (boxes, scores) = boxes_and_scores(model).filter(|found| found.1.columns > 1)?;
    let corners = Boxes::new(boxes.field, Form::Corners).normalised();
    Some(Table {
        threshold_rule: ThresholdRule::NeverFirst,
        ..Table::before_nms(boxes.rows, corners, Scores::Each { scores })
    })
}

fn boxes_and_scores(model: &Model) -> Option<(Matrix, Field)> {
    let [first, second] = model.matrices().collect::<Vec<_>>()[..] else {
        return None;
    };
    // With four classes, both outputs have the same shape.
    let holds_scores = |matrix: Matrix| {
        let output = matrix.field.output;
        matrix.field.columns != 4
            || model.is_named(output, &["score", "conf", "cls", "prob"])
            || matches!(model.ending(output), Ending::Sigmoid | Ending::Softmax)
    };
    let is_swapped = holds_scores(first) || model.is_named(second.field.output, &["box"]);
    let (boxes, scores) = if is_swapped {
        (second, first)
    } else {
        (first, second)
    };
    let Matrix { rows, field } = scores;
    if boxes.field.columns != 4 {
        None
    } else if rows == boxes.rows {
        Some((boxes, field))
    } else if field.columns == boxes.rows {
        Some((boxes, Field::by_column(field.output, rows, boxes.rows)))
    } else {
        None
    }
}

fn has_background(table: &Table, trial: &Trial) -> bool {
    trial.sums_to_one(table.scores.field())
}

fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let is_grid = table.rows > MAX_QUERIES || model.has_pyramid(table.rows, 1);
    if model.outputs.len() != 2 || !is_float(&model.outputs[table.scores.field().output]) {
        return Likeness::Unlike;
    }
    if model.is_named(table.scores.field().output, &["logit"]) {
        return Likeness::Unlike;
    }
    // Offsets from priors, which no decoder here knows, are as often negative as not.
    let negative = trial.share_of(table.boxes.field, |columns, row| columns.get(row, 2) < 0.0);
    Likeness::evident_if(is_grid && trial.has_boxes() && negative < 0.1)
}
