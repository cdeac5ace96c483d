//! Readers of one line of text, trained with CTC: PaddleOCR's, CRNN and LPRNet.

use super::{
    Choices, Family, Field, Likeness, Model, Reader, Reading, Recipe, Training, is_float, is_vector,
};
use crate::description::layouts::{Axis, Sequence, Symbols};

pub const FAMILY: Family = Family {
    models: "a line of text from CTC, as in PaddleOCR, CRNN or LPRNet",
    expects: "[steps, symbols], or the best symbol of each step as integers [steps]",
    reader: Reader::Other {
        read: |model| chosen(model).or_else(|| scores(model)).map(Reading::Text),
        recognise,
    },
    training: |model| {
        if model.is_from_paddle() {
            Training::Known(Recipe::SIGNED.bgr().as_line(128))
        } else {
            Training::Unknown(CHOICES)
        }
    },
};

const CHOICES: Choices = &[
    ("CRNN", Recipe::SIGNED),
    (
        "PyTorch's LPRNet",
        Recipe::LEVELS.normalised([127.5; 3], [128.0; 3]).bgr(),
    ),
    ("TAO's LPRNet", Recipe::FRACTIONS),
];

/// No reader of single lines takes a higher picture.
const MOST_HEIGHT: u32 = 64;
/// Models with a slot for each character have fewer, and their doubled letters must not be merged.
const LEAST_STEPS: usize = 12;
/// The input's width and height, and the steps.
const LPRNET: (u32, u32, usize) = (94, 24, 18);

/// As TAO exports LPRNet.
fn chosen(model: &Model) -> Option<Sequence> {
    let vectors = || (0..model.outputs.len()).filter(|&it| is_vector(&model.outputs[it]));
    let symbols = vectors().find(|&output| !is_float(&model.outputs[output]))?;
    let steps = model.outputs[symbols].elements();
    let scores = vectors().find(|&output| is_float(&model.outputs[output]));
    let symbols = Symbols::Chosen {
        symbol: Field::by_row(symbols, 1),
        score: scores.and_then(|output| model.column(output, steps)),
    };
    Some(Sequence { steps, symbols })
}

fn scores(model: &Model) -> Option<Sequence> {
    let sizes = model.outputs[0].dims.iter().filter(|&&size| size > 1);
    let [first, last] = sizes.copied().collect::<Vec<_>>()[..] else {
        return None;
    };
    let may_be_steps = |steps: usize| 2 * steps <= model.network.width as usize + 2;
    let likely_axis = if !may_be_steps(first) && may_be_steps(last) {
        Axis::Last
    } else {
        Axis::First
    };
    let (steps, field) = match model.keys.candidate_axis.unwrap_or(likely_axis) {
        Axis::First => (first, Field::by_row(0, last)),
        Axis::Last => (last, Field::by_column(0, first, last)),
    };
    let symbols = Symbols::Scores(field);
    Some(Sequence { steps, symbols })
}

/// CTC has a step for every few pixels. A reader with attention has as many as its longest text.
fn recognise(model: &Model, reading: &Reading) -> Likeness {
    let Reading::Text(Sequence { steps, symbols }) = *reading else {
        return Likeness::Unlike;
    };
    let width = model.network.width;
    let height = model.network.height;
    let is_line = height <= MOST_HEIGHT && width >= 2 * height;
    let outputs_used = match symbols {
        Symbols::Chosen { score: Some(_), .. } => 2,
        _ => 1,
    };
    if !is_line || steps < LEAST_STEPS || model.outputs.len() > outputs_used {
        return Likeness::Unlike;
    }
    let has_stride = |stride: u32| steps.abs_diff((width / stride) as usize) <= 1;
    Likeness::evident_if([2, 4, 8].into_iter().any(has_stride) || (width, height, steps) == LPRNET)
}
