//! Classifiers: each output has a score for each class of one attribute.

use super::{
    Ending, Family, Likeness, Model, Reader, Reading, Training, embedding, is_float,
    is_probability, is_vector,
};

pub const FAMILY: Family = Family {
    models: "a classifier",
    expects: "any outputs",
    reader: Reader::Other {
        read: |_| Some(Reading::Attributes),
        recognise: |model, _| {
            let outputs = (0..model.outputs.len()).map(|output| recognise(model, output));
            outputs.min().unwrap_or(Likeness::Unlike)
        },
    },
    training: |_| Training::ANY,
};

const CLASS_WORDS: [&str; 5] = ["logit", "prob", "score", "class", "softmax"];
const OTHER_WORDS: [&str; 3] = ["hidden", "landmark", "keypoint"];

/// Embeddings and regressions are vectors too.
fn recognise(model: &Model, output: usize) -> Likeness {
    let info = &model.outputs[output];
    if !is_vector(info) || !is_float(info) && info.elements() == 1 {
        return Likeness::Unlike;
    }
    let ending = model.ending(output);
    let values = model.tried_values(output);
    let is_near_one = |sum: f32| (sum - 1.0).abs() < 0.01;
    let are_fractions = values.clone().all(is_probability);
    let is_distribution = are_fractions && info.elements() > 1 && is_near_one(values.clone().sum());
    if is_distribution || matches!(ending, Ending::Softmax | Ending::LogSoftmax) {
        return Likeness::Evident;
    }
    if model.is_named(output, &OTHER_WORDS) || model.is_named(output, &embedding::WORDS) {
        return Likeness::Unlike;
    }
    if ending == Ending::Sigmoid || model.is_named(output, &CLASS_WORDS) {
        return Likeness::Evident;
    }
    let is_embedding_size = embedding::SIZES.contains(&info.elements());
    if embedding::is_unit_vector(model, output) {
        return Likeness::Unlike;
    }
    // Logits have both signs, and stay within some tens. Coordinates do neither.
    let are_coordinates = values.clone().all(|it| it >= 0.0)
        && info.elements() >= 4
        && (ending == Ending::Linear || values.clone().any(|it| it > 30.0));
    Likeness::evident_if(info.elements() > 1 && !is_embedding_size && !are_coordinates)
}
