//! One output as a vector.

use super::Counts;
use crate::description::layouts::floats;
use crate::values::error::Result;
use crate::values::results::Decoded;
use crate::values::tensor::Tensor;

#[derive(Clone, Copy)]
pub struct Embedder {
    pub output: usize,
    pub normalises: bool,
}

impl Embedder {
    pub fn describe(&self) -> String {
        let scaling = if self.normalises {
            "scaled to a length of 1"
        } else {
            "as it is"
        };
        format!("output {}, {scaling}", self.output)
    }

    /// A vector with a NaN or an infinity is no result.
    pub fn decode(&self, outputs: &[Tensor], counts: &mut Counts) -> Result<Decoded> {
        let mut values = floats(&outputs[self.output])?;
        let squares: f64 = values.iter().map(|&it| f64::from(it).powi(2)).sum();
        if !squares.is_finite() {
            counts.non_finite += 1;
            return Ok(Decoded::Unparsed);
        }
        if self.normalises && squares > 0.0 {
            let length = squares.sqrt();
            for value in &mut values {
                *value = (f64::from(*value) / length) as f32;
            }
        }
        Ok(Decoded::Embedding(values.into()))
    }
}
