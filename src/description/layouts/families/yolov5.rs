//! YOLOv5 and 7: a centred box, an objectness and the class scores in each row. YOLOv6 has the same
//! rows, and so has a YOLOX that applies its own grid.

use super::{
    Boxes, Extra, Family, Field, Form, Likeness, Matrix, Model, Reader, Recipe, Scores, Table,
    Training, Trial,
};

pub const DETECT: Family = Family {
    models: "YOLOv5, 6 or 7",
    expects: "[rows, 5+classes]",
    reader: Reader::Table {
        read: |model| table(model, 0),
        recognise,
    },
    training,
};

pub const SEG: Family = Family {
    models: "YOLOv5 with masks",
    expects: "[rows, 5+classes+masks] and prototypes [masks, height, width]",
    reader: Reader::Table {
        read: with_masks,
        recognise,
    },
    training: |_| Training::Usual,
};

pub const FACE: Family = Family {
    models: "YOLOv5-face",
    expects: "[rows, 16]",
    reader: Reader::Table {
        read: faces,
        recognise: |model, table, trial| match recognise(model, table, trial) {
            Likeness::Evident => Likeness::evident_if(trial.has_boxes()),
            other => other,
        },
    },
    training: |_| Training::Known(Recipe::FRACTIONS.centred(114)),
};

/// Each row ends in `added` columns that are no scores.
fn table(model: &Model, added: usize) -> Option<Table> {
    let mut matrices = model.matrices();
    let Matrix { rows, field } = matrices.find(|matrix| matrix.field.columns > 5 + added)?;
    let classes = field.part(5, field.columns - 5 - added);
    let scores = Scores::with_objectness(classes, field.part(4, 1));
    Some(Table::before_nms(
        rows,
        Boxes::new(field, Form::Centre),
        scores,
    ))
}

fn with_masks(model: &Model) -> Option<Table> {
    let (prototypes, masks) = model.planes(model.matrices().next()?.field.output)?;
    let table = table(model, masks)?;
    let scores = table.scores.field();
    let field = scores.part(scores.columns, masks);
    Some(Table {
        extra: Extra::Coefficients { field, prototypes },
        ..table
    })
}

/// Five points stand between the objectness and the one class.
fn faces(model: &Model) -> Option<Table> {
    let Matrix { rows, field } = model.matrices().find(|matrix| matrix.field.columns == 16)?;
    let scores = Scores::with_objectness(field.part(15, 1), field.part(4, 1));
    Some(Table {
        extra: Extra::Keypoints {
            field: field.part(5, 10),
            values: 2,
        },
        ..Table::before_nms(rows, Boxes::new(field, Form::Centre), scores)
    })
}

fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let classes = table.scores.field();
    // Six columns whose last is always 0 name their class.
    let has_no_scores = trial.has_boxes() && !trial.any(classes, |score| score != 0.0);
    if !model.has_only(table) || !model.is_long(table) || has_no_scores {
        return Likeness::Unlike;
    }
    let is_told = has_objectness(
        model,
        table.rows,
        trial,
        table.boxes.field.part(4, 1),
        classes,
    );
    // Those may name class 1 as well.
    let may_be_ids = classes.columns == 1
        && trial.has_only_corners()
        && !trial.any(classes, |score| score.fract() != 0.0);
    Likeness::evident_if(is_told && !may_be_ids)
}

/// Whether the column `first` is an objectness, and not the first class of a transposed YOLOv8.
pub fn has_objectness(
    model: &Model,
    rows: usize,
    trial: &Trial,
    first: Field,
    others: Field,
) -> bool {
    if model.has_pyramid(rows, 3) {
        return true;
    }
    let firsts = trial.peaks(first);
    let others = trial.peaks(others);
    let mean = |values: &[f32]| values.iter().sum::<f32>() / rows as f32;
    // Scores that are multiplied by an objectness need not be low where there is nothing.
    let are_conditional = mean(&others) > 0.1 && mean(&others) > 3.0 * mean(&firsts);
    let is_constant = firsts.len() > 1 && firsts.iter().all(|&score| score == 1.0);
    let mut confident = firsts
        .iter()
        .zip(&others)
        .filter(|(first, _)| **first > 0.5)
        .peekable();
    let go_together = confident.peek().is_some() && confident.all(|(_, other)| *other > 0.25);
    are_conditional || is_constant || go_together
}

/// Of these models, only YOLOX has one row for each cell and takes the exponential of a size.
fn training(model: &Model) -> Training {
    let has_cells = table(model, 0).is_some_and(|it| model.has_pyramid(it.rows, 1));
    if has_cells && model.graph_is(|graph| graph.has_exponential) {
        Training::Known(super::yolox::RECIPE)
    } else {
        Training::Usual
    }
}
