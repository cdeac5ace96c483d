//! torchvision's detectors: final corners, labels and scores, and perhaps masks or keypoints. They
//! normalise their input themselves.

use super::{
    Boxes, Extra, Family, Field, Form, Likeness, Model, Reader, Recipe, Table, Training, Trial,
    is_float,
};

pub const FAMILY: Family = Family {
    models: "final boxes, labels and scores, as from torchvision",
    expects: "boxes [rows, 4], labels [rows] and scores [rows]",
    reader: Reader::Table {
        read: table,
        recognise,
    },
    training: |_| Training::Known(Recipe::FRACTIONS),
};

fn table(model: &Model) -> Option<Table> {
    let (boxes, scores) = model.separate_columns()?;
    let rows = boxes.rows;
    let mut outputs = model.outputs.iter().enumerate();
    let extra = outputs.find_map(|(output, info)| match info.dims[..] {
        [planes, 1, _, _] if planes == rows => Some(Extra::PictureMasks {
            output,
            are_logits: false,
        }),
        [objects, points, 3] if objects == rows => {
            let field = Field::by_row(output, points * 3);
            Some(Extra::Keypoints { field, values: 3 })
        }
        _ => None,
    });
    Some(Table {
        extra: extra.unwrap_or(Extra::None),
        ..Table::new(rows, Boxes::new(boxes.field, Form::Corners), scores)
    })
}

fn recognise(model: &Model, table: &Table, _: &Trial) -> Likeness {
    let used = match table.extra {
        Extra::None => 3,
        // Their scores are an output too.
        Extra::Keypoints { .. } => 5,
        _ => 4,
    };
    let is_rt_detr = model.has_input("orig_target_sizes") || model.outputs[0].name == "labels";
    let is_grid = model.has_pyramid(table.rows, 1) || model.has_pyramid(table.rows, 3);
    if model.outputs.len() != used || is_rt_detr || is_grid {
        return Likeness::Unlike;
    }
    let has_whole_labels = model.outputs.iter().any(|info| !is_float(info));
    Likeness::evident_if(model.has("labels") || has_whole_labels)
}
