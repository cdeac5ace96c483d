//! RT-DETR and D-FINE as their authors export them: final labels, boxes and scores. The model
//! scales the boxes by its second input, which is filled with the network's size.

use super::{Boxes, Family, Form, Likeness, Model, Reader, Table, Training, Trial};

pub const FAMILY: Family = Family {
    models: "RT-DETR or D-FINE from their authors",
    expects: "labels [rows], boxes [rows, 4] and scores [rows]",
    reader: Reader::Table {
        read: table,
        recognise,
    },
    training: |_| Training::Usual,
};

fn table(model: &Model) -> Option<Table> {
    let (boxes, scores) = model
        .separate_columns()
        .filter(|_| model.outputs.len() == 3)?;
    Some(Table::new(
        boxes.rows,
        Boxes::new(boxes.field, Form::Corners),
        scores,
    ))
}

/// torchvision's detectors have the same outputs, but boxes first and no second input.
fn recognise(model: &Model, _: &Table, _: &Trial) -> Likeness {
    if model.has_input("orig_target_sizes") || model.outputs[0].name == "labels" {
        Likeness::Evident
    } else {
        Likeness::Unlike
    }
}
