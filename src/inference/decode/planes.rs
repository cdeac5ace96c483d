//! Outputs with one value for each pixel.

use super::Counts;
use super::scores::bend;
use crate::description::config::DecodeConfig;
use crate::description::layouts::{Activation, Curve, Grid, Scoring, floats, is_probability};
use crate::values::error::{Result, bail};
use crate::values::results::{MapKind, Mapping, Rect, ValueMap};
use crate::values::tensor::{NetworkSize, Tensor};

/// A tensor's scores as probabilities. Those that are not finite become 0.
pub fn probabilities(tensor: &Tensor, scoring: Scoring, counts: &mut Counts) -> Result<Vec<f32>> {
    let mut values = floats(tensor)?;
    for value in &mut values {
        if !value.is_finite() {
            counts.non_finite += 1;
            *value = 0.0;
        } else if scoring.activation == Activation::Sigmoid {
            *value = bend(Curve::Sigmoid, *value);
        } else if scoring.is_assumed && !is_probability(*value) {
            bail!(
                Model,
                "output {} has the value {value}, which is no probability. Add \
                 `activation=sigmoid` for logits, or `activation=none` to keep such values",
                tensor.info
            );
        }
    }
    Ok(values)
}

/// Reads depth or a matte.
pub struct MapReader {
    kind: MapKind,
    grid: Grid,
    network: NetworkSize,
    /// A matte's.
    scoring: Option<Scoring>,
}

impl MapReader {
    pub fn new(config: &DecodeConfig, kind: MapKind, grid: Grid, network: NetworkSize) -> Self {
        Self {
            kind,
            grid,
            network,
            scoring: config.rules.scorings.first().copied(),
        }
    }

    pub fn describe(&self) -> String {
        format!("{}x{} values", self.grid.width, self.grid.height)
    }

    pub fn decode(
        &self,
        outputs: &[Tensor],
        mapping: &Mapping,
        counts: &mut Counts,
    ) -> Result<ValueMap> {
        let tensor = &outputs[self.grid.field.output];
        let values = match self.scoring {
            Some(scoring) => probabilities(tensor, scoring, counts)?,
            None => floats(tensor)?,
        };
        counts.non_finite += values.iter().filter(|it| !it.is_finite()).count() as u64;
        let input = Rect::whole([self.network.width, self.network.height]);
        Ok(ValueMap {
            kind: self.kind,
            width: self.grid.width as u32,
            height: self.grid.height as u32,
            area: mapping.transform.rect(input),
            values: values.into(),
        })
    }
}
