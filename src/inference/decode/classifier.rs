//! Classifiers: each output is one attribute.

use std::sync::Arc;

use super::Counts;
use super::names::Names;
use super::scores::{Peak, softmax};
use crate::description::config::DecodeConfig;
use crate::description::layouts::Values;
use crate::description::spec::ThresholdOverrides;
use crate::foreign::custom::Parser;
use crate::values::error::Result;
use crate::values::results::{Attribute, Classification};
use crate::values::tensor::{Tensor, TensorInfo};

pub struct Classifier {
    pub parser: Option<Parser>,
    threshold: f32,
    /// For each output.
    classes: Vec<usize>,
    names: Vec<Vec<Arc<str>>>,
    softmax: bool,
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
        Self {
            parser,
            threshold: config.classifier_threshold,
            classes,
            names,
            softmax: config.classifier_softmax,
        }
    }

    pub fn describe(&self) -> String {
        let softmax = if self.softmax { "softmax, " } else { "" };
        let classes: Vec<_> = self.classes.iter().map(usize::to_string).collect();
        let (classes, threshold) = (classes.join(" + "), self.threshold);
        format!("{classes} classes, {softmax}confidence above {threshold}")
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
            None => self.winners(outputs, threshold, counts)?,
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
        threshold: f32,
        counts: &mut Counts,
    ) -> Result<Classification> {
        let mut found = Classification::default();
        for ((index, tensor), &classes) in (0..).zip(outputs).zip(&self.classes) {
            let values = Values::new(tensor)?;
            let scores = (0..classes).map(|class| values.get(class));
            let peak = Peak::of(scores.clone(), f32::NEG_INFINITY);
            counts.non_finite += u64::from(!peak.finite);
            let confidence = if self.softmax {
                softmax(peak.value, scores)
            } else {
                peak.value
            };
            if confidence.is_finite() && confidence > threshold.max(0.0) {
                found.attributes.push(Attribute {
                    index,
                    class_id: peak.column as u32,
                    confidence,
                    label: None,
                });
            }
        }
        Ok(found)
    }
}
