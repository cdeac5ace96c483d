//! Embeddings: one vector that stands for a face, a person or a whole picture.

use super::{
    Ending, Family, Likeness, Model, Reader, Reading, Recipe, Training, is_float, is_probability,
    is_vector,
};

pub const FAMILY: Family = Family {
    models: "an embedding",
    expects: "an output [length]",
    reader: Reader::Other {
        read: |model| output(model).map(Reading::Embedding),
        recognise,
    },
    training: |_| {
        Training::Unknown(&[
            ("most models from PyTorch", Recipe::IMAGENET),
            ("ArcFace, and levels from -1 to 1", Recipe::SIGNED),
            ("levels from 0 to 1", Recipe::FRACTIONS),
            ("levels from 0 to 255", Recipe::LEVELS),
        ])
    },
};

pub const WORDS: [&str; 4] = ["embed", "feat", "descriptor", "pooler"];
pub const SIZES: [usize; 11] = [128, 192, 256, 384, 512, 768, 1024, 1280, 1536, 2048, 4096];

/// The first vector with one of those words in its name, or else the first.
fn output(model: &Model) -> Option<usize> {
    let vectors = (0..model.outputs.len()).filter(|&output| is_vector(&model.outputs[output]));
    vectors.min_by_key(|&output| !model.is_named(output, &WORDS))
}

/// Whether the trial run gave a vector of a usual size, and of length 1.
pub fn is_unit_vector(model: &Model, output: usize) -> bool {
    let squares: f32 = model.tried_values(output).map(|it| it * it).sum();
    SIZES.contains(&model.outputs[output].elements()) && (squares - 1.0).abs() < 0.01
}

fn recognise(model: &Model, reading: &Reading) -> Likeness {
    let &Reading::Embedding(output) = reading else {
        return Likeness::Unlike;
    };
    let info = &model.outputs[output];
    let is_softmax = matches!(model.ending(output), Ending::Softmax | Ending::LogSoftmax);
    let has_other_vectors = model.outputs.iter().filter(|it| is_vector(it)).count() > 1;
    if !is_float(info) || is_softmax || has_other_vectors {
        return Likeness::Unlike;
    }
    if model.is_named(output, &WORDS) {
        // A transformer has its tokens beside it, but a detector may have features for each box.
        return Likeness::evident_if(model.outputs.len() == 1 || model.has("last_hidden_state"));
    }
    if model.outputs.len() > 1 || !SIZES.contains(&info.elements()) {
        return Likeness::Unlike;
    }
    // A certain class has the length 1 too.
    let are_probabilities = model.tried_values(output).all(is_probability);
    let sum: f32 = model.tried_values(output).sum();
    Likeness::evident_if(is_unit_vector(model, output) && !(are_probabilities && sum < 1.01))
}
