//! MMDeploy's detectors: final rows of corners and a score, their labels, and perhaps masks.

use super::{
    Boxes, Choices, Extra, Family, Form, Likeness, Matrix, Model, Reader, Recipe, Scores, Table,
    Training, Trial,
};

pub const FAMILY: Family = Family {
    models: "a detector from MMDeploy",
    expects: "dets [rows, 5] and labels [rows]",
    reader: Reader::Table {
        read: table,
        recognise,
    },
    training: |_| Training::Unknown(CHOICES),
};

const RTMDET: Recipe = Recipe::LEVELS
    .normalised([103.53, 116.28, 123.675], [57.375, 57.12, 58.395])
    .bgr()
    .padded(114);

const CHOICES: Choices = &[
    ("RTMDet", RTMDET),
    ("YOLOX", super::yolox::RECIPE),
    ("the YOLOs of MMYOLO", Recipe::FRACTIONS.centred(114)),
    ("most others", Recipe::IMAGENET.padded(0)),
];

fn table(model: &Model) -> Option<Table> {
    let Matrix { rows, field } = model.matrices().find(|matrix| matrix.field.columns == 5)?;
    let class = (0..model.outputs.len()).find_map(|output| model.column(output, rows))?;
    let scores = Scores::Given {
        score: field.part(4, 1),
        class,
    };
    let picture = [model.network.height, model.network.width].map(|side| side as usize);
    let extra = match model.planes(field.output) {
        Some((output, planes)) if planes == rows => {
            if model.outputs[output].dims[1..] == picture {
                Extra::PictureMasks {
                    output,
                    are_logits: false,
                }
            } else {
                Extra::BoxMasks { output }
            }
        }
        _ => Extra::None,
    };
    Some(Table {
        extra,
        ..Table::new(rows, Boxes::new(field, Form::Corners), scores)
    })
}

fn recognise(model: &Model, table: &Table, trial: &Trial) -> Likeness {
    let used = 2 + usize::from(table.extra.mask_output().is_some());
    if model.outputs.len() != used {
        return Likeness::Unlike;
    }
    Likeness::evident_if((model.has("dets") && model.has("labels")) || trial.is_ranked())
}
