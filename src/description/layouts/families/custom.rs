//! Any detector whose rows the config describes.

use super::{
    Boxes, Extra, Family, Field, Form, Likeness, Model, Reader, Scores, Table, Training, list,
};
use crate::description::layouts::keys::{Axis, ColumnRange};
use crate::values::error::{Result, bail, error};

pub const FAMILY: Family = Family {
    models: "a detector whose rows the config describes",
    expects: "the columns that the config names",
    reader: Reader::Table {
        read: |model| table(model).ok(),
        recognise: |_, _, _| Likeness::Unlike,
    },
    training: |_| Training::ANY,
};

pub fn table(model: &Model) -> Result<Table> {
    let keys = model.keys;
    let (Some(boxes), Some(scores), Some(_), Some(_)) =
        (&keys.boxes, &keys.scores, keys.format, keys.units)
    else {
        bail!(
            Config,
            "decoder=custom needs box-columns, box-format, box-units and score-columns, as in \
             `box-columns=0-3 box-format=xyxy box-units=pixels score-columns=4-`. The model has {}",
            list(model.outputs)
        );
    };
    let rows = rows(model, boxes)?;
    let columns = |key, range, count| columns(model, rows, key, range, count);
    let optional = |key, range: &Option<ColumnRange>, count| {
        let field = range.clone().map(|range| columns(key, range, count));
        field.transpose()
    };
    let boxes = columns("box-columns", boxes.clone(), Some(4))?;
    let class = optional("class-column", &keys.class, Some(1))?;
    let objectness = optional("objectness-column", &keys.objectness, Some(1))?;
    let score = columns("score-columns", scores.clone(), class.map(|_| 1))?;
    let scores = match (class, objectness) {
        (Some(_), Some(_)) => bail!(
            Config,
            "class-column and objectness-column exclude each other"
        ),
        (Some(class), None) => Scores::Given { score, class },
        (None, _) => Scores::Best {
            scores: score,
            objectness,
        },
    };
    let extra = match optional("keypoint-columns", &keys.keypoints, None)? {
        Some(field) => keypoints(model, field)?,
        None => Extra::None,
    };
    Ok(Table {
        angle: optional("angle-column", &keys.angle, Some(1))?,
        extra,
        ..Table::before_nms(rows, Boxes::new(boxes, Form::Corners), scores)
    })
}

fn keypoints(model: &Model, field: Field) -> Result<Extra> {
    let extra = model.keypoints.and_then(|_| model.keypoints_in(field));
    extra.ok_or_else(|| {
        error!(
            Config,
            "keypoint-columns names {} columns, and needs a keypoint-shape with as many values, \
             such as 5;2 for 10",
            field.columns
        )
    })
}

/// The output that a key names, and its sizes other than 1.
fn output(model: &Model, key: &str, range: &ColumnRange) -> Result<(usize, Vec<usize>)> {
    let mut outputs = model.outputs.iter();
    let found = match &range.output {
        Some(name) => outputs.position(|info| info.name == *name),
        None => Some(0),
    };
    let Some(output) = found else {
        bail!(
            Config,
            "{key} names no output of the model, which has {}",
            list(model.outputs)
        );
    };
    let dims = model.outputs[output].dims.iter().copied();
    Ok((output, dims.filter(|&size| size != 1).collect()))
}

/// The number of candidates, from the output that has the boxes.
fn rows(model: &Model, boxes: &ColumnRange) -> Result<usize> {
    let (output, dims) = output(model, "box-columns", boxes)?;
    Ok(match (&dims[..], model.keys.candidate_axis) {
        ([] | [_], _) => 1,
        (&[first, _], Some(Axis::First)) => first,
        (&[_, last], Some(Axis::Last)) => last,
        (&[first, last], None) => first.max(last),
        _ => bail!(
            Config,
            "box-columns names {}, which is no table",
            model.outputs[output]
        ),
    })
}

fn columns(
    model: &Model,
    rows: usize,
    key: &str,
    range: ColumnRange,
    count: Option<usize>,
) -> Result<Field> {
    let (output, dims) = output(model, key, &range)?;
    let info = &model.outputs[output];
    let width = info.elements() / rows;
    let may_be_by_row = rows == 1 || dims.first() == Some(&rows);
    let may_be_by_column = dims.last() == Some(&rows);
    let prefers_columns = model.keys.candidate_axis == Some(Axis::Last);
    let whole = if may_be_by_column && (prefers_columns || !may_be_by_row) {
        Field::by_column(output, width, rows)
    } else if may_be_by_row {
        Field::by_row(output, width)
    } else {
        bail!(
            Config,
            "{key} names {info}, which does not have the boxes' {rows} candidates"
        );
    };
    let last = range.last.unwrap_or(width - 1);
    if last >= width || range.first > last {
        bail!(
            Config,
            "{key} goes past the last column of {info}, which is {} for {rows} candidates. If they \
             lie along the other axis, set candidate-axis",
            width - 1
        );
    }
    let found = last - range.first + 1;
    if let Some(count) = count.filter(|&count| count != found) {
        bail!(
            Config,
            "{key} names {found} columns, and must name {count} here"
        );
    }
    Ok(whole.part(range.first, found))
}
