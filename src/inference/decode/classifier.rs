//! Classifiers: each output is one attribute.

use std::sync::Arc;

use super::Counts;
use super::names::Names;
use super::scores::{Peak, bend, exp};
use crate::description::config::DecodeConfig;
use crate::description::layouts::{Activation, Curve, Scoring, Values, is_probability};
use crate::description::spec::ThresholdOverrides;
use crate::foreign::custom::Parser;
use crate::values::error::{Result, bail};
use crate::values::results::{Attribute, Classification};
use crate::values::tensor::{Tensor, TensorInfo};

/// What each of several labels must exceed, where the config has no threshold.
const DEFAULT_MULTI_LABEL_THRESHOLD: f32 = 0.5;

pub struct Classifier {
    pub parser: Option<Parser>,
    threshold: f32,
    heads: Vec<Head>,
    /// For each output.
    names: Vec<Vec<Arc<str>>>,
}

/// How one output is read.
struct Head {
    classes: usize,
    scoring: Scoring,
    /// Whether its one score is that of class 1, and class 0 has the rest.
    is_binary: bool,
    most_classes: usize,
}

impl Head {
    fn new(config: &DecodeConfig, output: usize, classes: usize, names: usize) -> Self {
        let settled = config.rules.scorings.get(output).copied();
        let mut scoring = settled.unwrap_or(Scoring::stated(config.row_keys.activation));
        let is_binary = classes == 1
            && names == 2
            && scoring.is_multi_label
            && config.multi_label != Some(true);
        scoring.is_multi_label = config
            .multi_label
            .unwrap_or(scoring.is_multi_label && !is_binary);
        let usual = if scoring.is_multi_label {
            usize::MAX
        } else {
            1
        };
        Self {
            classes,
            scoring,
            is_binary,
            most_classes: config.top_classes.map_or(usual, |most| most as usize),
        }
    }

    fn describe(&self) -> String {
        let mut words = vec![format!(
            "{} classes",
            self.classes + usize::from(self.is_binary)
        )];
        match self.scoring.activation {
            Activation::None => {}
            Activation::Sigmoid => words.push("sigmoid".into()),
            Activation::Softmax => words.push("softmax".into()),
        }
        match self.most_classes {
            1 => {}
            usize::MAX => words.push("several at once".into()),
            most => words.push(format!("the best {most}")),
        }
        words.join(", ")
    }

    /// A confidence for each class. Those that are not finite stay so.
    fn confidences(&self, tensor: &Tensor, counts: &mut Counts) -> Result<Vec<f32>> {
        let values = Values::new(tensor)?;
        let mut scores: Vec<_> = (0..self.classes).map(|class| values.get(class)).collect();
        let peak = Peak::of(scores.iter().copied(), f32::NEG_INFINITY);
        counts.non_finite += u64::from(!peak.finite);
        match self.scoring.activation {
            Activation::None => self.check(&scores, tensor)?,
            Activation::Sigmoid => scores
                .iter_mut()
                .for_each(|it| *it = bend(Curve::Sigmoid, *it)),
            Activation::Softmax => {
                scores.iter_mut().for_each(|it| *it = exp(*it - peak.value));
                let sum: f32 = scores.iter().sum();
                scores.iter_mut().for_each(|it| *it /= sum);
            }
        }
        if self.is_binary {
            scores.insert(0, 1.0 - scores[0]);
        }
        Ok(scores)
    }

    fn check(&self, scores: &[f32], tensor: &Tensor) -> Result<()> {
        let is_improbable = |score: &&f32| score.is_finite() && !is_probability(**score);
        if self.scoring.is_assumed
            && let Some(score) = scores.iter().find(is_improbable)
        {
            bail!(
                Model,
                "output {} has the score {score}, which is no probability. Add \
                 `activation=softmax` for logits, `activation=sigmoid` for logits of several \
                 labels at once, or `activation=none` to keep such scores",
                tensor.info
            );
        }
        Ok(())
    }
}

impl Classifier {
    pub fn new(
        config: &DecodeConfig,
        parser: Option<Parser>,
        outputs: &[Arc<TensorInfo>],
        names: Names,
        warnings: &mut Vec<String>,
    ) -> Self {
        let classes: Vec<_> = outputs.iter().map(|info| info.elements()).collect();
        let names = names.per_output(&classes, warnings);
        let head = |(output, &classes): (usize, &usize)| {
            Head::new(
                config,
                output,
                classes,
                names.get(output).map_or(0, Vec::len),
            )
        };
        Self {
            parser,
            threshold: config.classifier_threshold,
            heads: classes.iter().enumerate().map(head).collect(),
            names,
        }
    }

    pub fn describe(&self) -> String {
        let heads: Vec<_> = self.heads.iter().map(Head::describe).collect();
        let threshold = self.threshold_of(&self.heads[0], ThresholdOverrides::default());
        format!("{}, confidence above {threshold}", heads.join(" + "))
    }

    fn threshold_of(&self, head: &Head, overrides: ThresholdOverrides) -> f32 {
        match (overrides.score, self.threshold) {
            (Some(threshold), _) => threshold.max(0.0),
            (None, 0.0) if head.scoring.is_multi_label => DEFAULT_MULTI_LABEL_THRESHOLD,
            (None, threshold) => threshold.max(0.0),
        }
    }

    pub fn decode(
        &self,
        outputs: &[Tensor],
        overrides: ThresholdOverrides,
        counts: &mut Counts,
    ) -> Result<Classification> {
        let threshold = overrides.score.unwrap_or(self.threshold);
        let mut found = match &self.parser {
            Some(parser) => parser.attributes(outputs, threshold)?,
            None => self.winners(outputs, overrides, counts)?,
        };
        let given = found.attributes.len();
        found.attributes.retain(|it| it.confidence.is_finite());
        counts.non_finite += (given - found.attributes.len()) as u64;
        // Nothing is attached without a description, which a parser may leave out.
        let is_described = !found.description.is_empty();
        for attribute in &mut found.attributes {
            if is_described && attribute.label.is_some() {
                continue;
            }
            let label = attribute.label.clone();
            let label = label.unwrap_or_else(|| self.name(attribute));
            found.description.extend([&label, " "]);
            attribute.label = Some(label);
        }
        Ok(found)
    }

    /// A class without a name goes by its number.
    fn name(&self, attribute: &Attribute) -> Arc<str> {
        let names = self.names.get(attribute.index as usize);
        match names.and_then(|names| names.get(attribute.class_id as usize)) {
            Some(name) if !name.is_empty() => name.clone(),
            _ => attribute.class_id.to_string().into(),
        }
    }

    fn winners(
        &self,
        outputs: &[Tensor],
        overrides: ThresholdOverrides,
        counts: &mut Counts,
    ) -> Result<Classification> {
        let mut found = Classification::default();
        for ((index, tensor), head) in (0..).zip(outputs).zip(&self.heads) {
            let threshold = self.threshold_of(head, overrides);
            let classes = (0..).zip(head.confidences(tensor, counts)?);
            let mut winners: Vec<_> = classes.filter(|(_, it)| *it > threshold).collect();
            let best_first =
                |a: &(u32, f32), b: &(u32, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
            if winners.len() > head.most_classes {
                winners.select_nth_unstable_by(head.most_classes, best_first);
                winners.truncate(head.most_classes);
            }
            winners.retain(|(_, confidence)| confidence.is_finite());
            winners.sort_unstable_by(best_first);
            let attribute = |(class_id, confidence)| Attribute {
                index,
                class_id,
                confidence,
                label: None,
            };
            found.attributes.extend(winners.into_iter().map(attribute));
        }
        Ok(found)
    }
}
