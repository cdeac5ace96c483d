//! What a layout makes of a model's outputs.

use std::sync::Arc;

use super::field::Field;
use super::table::Table;
use crate::values::signature::TensorOrder;
use crate::values::tensor::TensorInfo;

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "made a few times, at the start")]
pub enum Reading {
    Objects(Table),
    Attributes,
    Scores(Grid),
    Indices(Grid),
}

impl Reading {
    /// The number of classes, where the shapes tell it.
    pub fn classes(&self, outputs: &[Arc<TensorInfo>]) -> Option<usize> {
        match self {
            Self::Objects(table) => table.classes(),
            Self::Attributes => Some(outputs[0].elements()),
            Self::Scores(grid) => Some(grid.field.columns),
            Self::Indices(_) => None,
        }
    }
}

/// The first output as a picture, with a table row for each pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub width: usize,
    pub height: usize,
    pub field: Field,
}

impl Grid {
    /// An output with a score for each class and pixel.
    pub fn of_scores(outputs: &[Arc<TensorInfo>], order: TensorOrder) -> Option<Self> {
        let (height, width, field) = match (order, outputs.first()?.dims.as_slice()) {
            (_, &[height, width]) => (height, width, Field::by_row(0, 1)),
            (TensorOrder::Nchw, &[classes, height, width]) => {
                (height, width, Field::by_column(0, classes, height * width))
            }
            (TensorOrder::Nhwc, &[height, width, classes]) => {
                (height, width, Field::by_row(0, classes))
            }
            _ => return None,
        };
        Some(Self {
            width,
            height,
            field,
        })
    }

    /// An output with a class for each pixel.
    pub fn of_indices(outputs: &[Arc<TensorInfo>]) -> Option<Self> {
        [TensorOrder::Nchw, TensorOrder::Nhwc]
            .into_iter()
            .filter_map(|order| Self::of_scores(outputs, order))
            .find(|grid| grid.field.columns == 1)
    }

    pub fn pixels(&self) -> usize {
        self.width * self.height
    }
}
