//! Reads a line of text from CTC's steps. It becomes one attribute, whose label is the text.

use super::Counts;
use super::scores::{sigmoid, softmax};
use super::summit::Search;
use crate::description::config::{DecodeConfig, read_dictionary};
use crate::description::layouts::{Activation, Blank, Sequence, Symbols};
use crate::description::spec::ThresholdOverrides;
use crate::values::error::{Result, bail};
use crate::values::results::{Attribute, Classification};
use crate::values::tensor::Tensor;

pub struct TextReader {
    sequence: Sequence,
    /// For each symbol. The blank's is `None`.
    characters: Vec<Option<String>>,
    activation: Activation,
    threshold: f32,
}

/// The best symbol at one place along the line.
struct Step {
    /// `None` where a score is not finite.
    symbol: Option<usize>,
    score: f32,
}

impl TextReader {
    pub fn new(config: &DecodeConfig, sequence: Sequence) -> Result<Self> {
        let dictionary = match &config.label_file {
            Some(path) => read_dictionary(path)?,
            None if config.model_characters.is_empty() => config.model_labels.clone(),
            None => config.model_characters.clone(),
        };
        if dictionary.is_empty() {
            bail!(
                Config,
                "decoder=ctc needs the model's dictionary. Name a file with a character on each \
                 line, in labelfile-path or the `labels` property"
            );
        }
        let Some(blank) = config.blank else {
            bail!(
                Config,
                "the trial run does not show which symbol is the blank. Add `ctc-blank=first`, as \
                 for PaddleOCR and CRNN, or `ctc-blank=last`, as for LPRNet"
            );
        };
        let scoring = config.rules.scorings.first();
        Ok(Self {
            sequence,
            characters: characters(dictionary, blank, &sequence)?,
            activation: scoring.map_or(Activation::None, |it| it.activation),
            threshold: config.classifier_threshold,
        })
    }

    pub fn describe(&self) -> String {
        let blank = if self.characters[0].is_none() {
            "first"
        } else {
            "last"
        };
        format!(
            "{} steps, {} characters, the blank {blank}, mean confidence above {}",
            self.sequence.steps,
            self.characters.len() - 1,
            self.threshold
        )
    }

    pub fn search(&self) -> Search {
        let fields = match self.sequence.symbols {
            Symbols::Scores(field) => vec![(field, field.columns)],
            Symbols::Chosen { .. } => Vec::new(),
        };
        Search {
            fields,
            rows: self.sequence.steps,
            needs_host: self.activation == Activation::Softmax,
        }
    }

    /// `reduced` is the device stage's result, if that ran.
    pub fn decode(
        &self,
        outputs: &[Tensor],
        reduced: Option<&[u8]>,
        overrides: ThresholdOverrides,
        counts: &mut Counts,
    ) -> Result<Classification> {
        let mut text = String::new();
        let mut confidences = Vec::new();
        let mut previous = None;
        for (index, step) in self.steps(outputs, reduced)?.into_iter().enumerate() {
            let Some(symbol) = step.symbol else {
                counts.non_finite += 1;
                return Ok(Classification::default());
            };
            let Some(character) = self.characters.get(symbol) else {
                bail!(
                    Config,
                    "the model gave symbol {symbol}, which is beyond its dictionary"
                );
            };
            if let Some(character) = character.as_ref().filter(|_| previous != Some(symbol)) {
                text += character;
                confidences.push(self.probability(outputs, index, step.score)?);
            }
            previous = Some(symbol);
        }
        let confidence = confidences.iter().sum::<f32>() / confidences.len().max(1) as f32;
        let text = text.trim();
        if text.is_empty() || confidence <= overrides.score.unwrap_or(self.threshold) {
            return Ok(Classification::default());
        }
        let attribute = Attribute {
            index: 0,
            class_id: 0,
            confidence,
            label: Some(text.into()),
        };
        Ok(Classification {
            attributes: vec![attribute],
            description: format!("{text} "),
        })
    }

    fn steps(&self, outputs: &[Tensor], reduced: Option<&[u8]>) -> Result<Vec<Step>> {
        let Symbols::Chosen { symbol, score } = self.sequence.symbols else {
            let summits = self.search().summits(outputs, reduced)?.into_iter();
            let steps = summits.map(|summit| Step {
                symbol: usize::try_from(summit.column).ok(),
                score: summit.value,
            });
            return Ok(steps.collect());
        };
        let symbols = symbol.read(outputs)?;
        let scores = score.map(|field| field.read(outputs)).transpose()?;
        let step = |index| {
            let score = scores.map_or(1.0, |it| it.get(index, 0));
            let symbol = symbols.get(index, 0) as i64;
            let symbol = usize::try_from(symbol).ok().filter(|_| score.is_finite());
            Step { symbol, score }
        };
        Ok((0..self.sequence.steps).map(step).collect())
    }

    fn probability(&self, outputs: &[Tensor], step: usize, score: f32) -> Result<f32> {
        Ok(match (self.activation, self.sequence.symbols) {
            (Activation::Softmax, Symbols::Scores(field)) => {
                softmax(score, field.read(outputs)?.row(step))
            }
            (Activation::Sigmoid, _) => sigmoid(score),
            _ => score,
        })
    }
}

/// Fits a dictionary to the model's symbols. It may leave out the blank, and PaddleOCR's also
/// leave out the space that follows their last character.
fn characters(
    dictionary: Vec<String>,
    blank: Blank,
    sequence: &Sequence,
) -> Result<Vec<Option<String>>> {
    let given = dictionary.len();
    let symbols = match sequence.symbols {
        Symbols::Scores(field) => field.columns,
        Symbols::Chosen { .. } => given + 1,
    };
    let mut characters: Vec<_> = dictionary.into_iter().map(Some).collect();
    match (symbols.checked_sub(given), blank) {
        (Some(0), Blank::First) => characters[0] = None,
        (Some(0), Blank::Last) => characters[given - 1] = None,
        (Some(1), Blank::First) => characters.insert(0, None),
        (Some(1), Blank::Last) => characters.push(None),
        (Some(2), Blank::First) => {
            characters.insert(0, None);
            characters.push(Some(" ".into()));
        }
        _ => bail!(
            Config,
            "the dictionary has {given} characters, but the model has {symbols} symbols, of which \
             one is the blank, in each of {} steps. Use the dictionary that it was trained with; \
             or if those two numbers are swapped, set candidate-axis",
            sequence.steps
        ),
    }
    Ok(characters)
}
