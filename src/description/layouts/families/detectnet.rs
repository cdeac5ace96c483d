//! DetectNet, nvinfer's default: a coverage and a box for each class in each cell of a grid.

use super::{Boxes, Family, Field, Fit, Form, Likeness, Model, Reader, Scores, Table, Training};

pub const FAMILY: Family = Family {
    models: "DetectNet",
    expects: "outputs named *cov* [classes, height, width] and *bbox* \
              [4*classes, height, width]",
    reader: Reader::Table {
        read: table,
        recognise: |_, _, _| Likeness::Evident,
    },
    training: |_| Training::Usual,
};

fn table(model: &Model) -> Option<Table> {
    let last = |word: &str| (model.outputs.iter()).rposition(|info| info.name.contains(word));
    let (coverage, boxes) = (last("cov")?, last("bbox")?);
    let [classes, height, width] = model.outputs[coverage].dims[..] else {
        return None;
    };
    let classes = classes.min(model.classes.unwrap_or(classes));
    match model.outputs[boxes].dims[..] {
        [planes, h, w] if planes >= 4 * classes && [h, w] == [height, width] => {}
        _ => return None,
    }
    let cells = height * width;
    let per_line = u32::try_from(width).ok()?;
    let stride = [
        model.network.width.div_ceil(per_line),
        model.network.height.div_ceil(u32::try_from(height).ok()?),
    ];
    let boxes = Boxes::new(
        Field::by_column(boxes, 4, cells),
        Form::Cell { per_line, stride },
    );
    let scores = Scores::Each {
        scores: Field::by_column(coverage, classes, cells),
    };
    Some(Table {
        needs_nms: true,
        ..Table::new(cells, boxes.fitted(Fit::LastPixel), scores)
    })
}
