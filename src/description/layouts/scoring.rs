//! What the scores of a classifier, a mask or a line of text are.

use serde::{Deserialize, Serialize};

use super::keys::Activation;
use super::model::Model;
use super::trial::is_probability;
use crate::description::model_file::Ending;

/// How one output is read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scoring {
    pub activation: Activation,
    /// Whether each class has a probability of its own, so that several may hold at once.
    pub is_multi_label: bool,
    /// Whether the scores are taken for probabilities only because nothing has said otherwise.
    pub is_assumed: bool,
}

impl Scoring {
    /// Whether the key or the graph tells it, so that no trial run is needed.
    pub fn is_told(model: &Model, output: usize) -> bool {
        model.keys.activation.is_some() || model.ending(output) != Ending::Other
    }

    pub fn of(model: &Model, output: usize) -> Self {
        let ending = model.ending(output);
        let is_single = model.outputs[output].elements() == 1;
        let for_logits = if is_single {
            Activation::Sigmoid
        } else {
            Activation::Softmax
        };
        let shows_logits = || !model.tried_values(output).all(is_probability);
        let activation = model.keys.activation.unwrap_or_else(|| match ending {
            Ending::Softmax | Ending::Sigmoid => Activation::None,
            Ending::LogSoftmax | Ending::Linear => for_logits,
            Ending::Other if shows_logits() => for_logits,
            Ending::Other => Activation::None,
        });
        Self {
            activation,
            is_multi_label: is_single
                || activation == Activation::Sigmoid
                || (activation == Activation::None && ending == Ending::Sigmoid),
            is_assumed: activation == Activation::None && !Self::is_told(model, output),
        }
    }

    /// For an output with one score in each pixel.
    pub fn of_plane(model: &Model, output: usize) -> Self {
        let mut scoring = Self::of(model, output);
        if scoring.activation == Activation::Softmax {
            scoring.activation = Activation::Sigmoid;
        }
        scoring
    }

    /// As the key says, and otherwise as nvinfer reads scores: as they are.
    pub fn stated(activation: Option<Activation>) -> Self {
        Self {
            activation: activation.unwrap_or(Activation::None),
            is_multi_label: activation == Some(Activation::Sigmoid),
            is_assumed: false,
        }
    }
}
