//! The highest score in each row of a field: a keypoint's place, or a step's symbol.

use bytemuck::{Pod, Zeroable};

use super::scores::Peak;
use crate::description::layouts::{Columns, Field};
use crate::values::error::{Result, error};
use crate::values::tensor::Tensor;

/// The highest score in a row. `device/summits.cu` has its twin.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Summit {
    pub value: f32,
    /// -1 where any of the row's scores is not finite.
    pub column: i32,
    /// The next score less the one before, along a line and across lines. It is 0 at an edge.
    pub slopes: [f32; 2],
}

impl Summit {
    fn of(scores: &Columns, row: usize, line: usize) -> Self {
        let peak = Peak::of(scores.row(row), f32::NEG_INFINITY);
        if !peak.finite {
            return Self {
                column: -1,
                ..Self::zeroed()
            };
        }
        let at = peak.column as usize;
        let slope = |step: usize, is_inside: bool| {
            if is_inside {
                scores.get(row, at + step) - scores.get(row, at - step)
            } else {
                0.0
            }
        };
        Self {
            value: peak.value,
            column: peak.column,
            slopes: [
                slope(1, !at.is_multiple_of(line) && at % line + 1 < line),
                slope(line, at >= line && at + line < scores.field.columns),
            ],
        }
    }
}

/// The fields whose summits a decoder needs.
#[derive(Clone)]
pub struct Search {
    /// Each with the length of its lines.
    pub fields: Vec<(Field, usize)>,
    pub rows: usize,
    /// Whether the decoder reads the first output as well.
    pub needs_host: bool,
}

impl Search {
    /// For each field, a summit for each row. `reduced` is the device stage's result, if that ran.
    pub fn summits(&self, outputs: &[Tensor], reduced: Option<&[u8]>) -> Result<Vec<Summit>> {
        if let Some(bytes) = reduced {
            let length = self.fields.len() * self.rows * size_of::<Summit>();
            let summits = bytes.get(..length).map(bytemuck::pod_collect_to_vec);
            return summits.ok_or_else(|| error!(Runtime, "the peaks from the GPU are incomplete"));
        }
        let mut summits = Vec::new();
        for &(field, line) in &self.fields {
            let scores = field.read(outputs)?;
            summits.extend((0..self.rows).map(|row| Summit::of(&scores, row, line)));
        }
        Ok(summits)
    }
}
