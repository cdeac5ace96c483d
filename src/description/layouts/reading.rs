//! What a layout makes of a model's outputs.

use std::sync::Arc;

use super::field::Field;
use super::sequence::Sequence;
use super::table::Table;
use crate::values::results::MapKind;
use crate::values::signature::TensorOrder;
use crate::values::tensor::TensorInfo;

#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    /// At least one table. They differ only in their outputs, their rows and their anchors.
    Objects(Vec<Table>),
    Pose(Pose),
    Attributes,
    Scores(Grid),
    Indices(Grid),
    /// A number for each pixel.
    Values(MapKind, Grid),
    /// For each pixel, the probability that it lies in the core of a line of text.
    TextLines(Grid),
    Text(Sequence),
    /// The index of the output.
    Embedding(usize),
    /// The outputs are the result.
    Raw,
}

impl From<Table> for Reading {
    fn from(table: Table) -> Self {
        Self::Objects(vec![table])
    }
}

impl Reading {
    /// The number of classes, where the shapes tell it.
    pub fn classes(&self, outputs: &[Arc<TensorInfo>]) -> Option<usize> {
        match self {
            Self::Objects(tables) => tables[0].classes(),
            Self::Pose(_) | Self::TextLines(_) => Some(1),
            Self::Attributes => Some(outputs[0].elements()),
            Self::Scores(grid) => Some(grid.field.columns),
            Self::Indices(_)
            | Self::Values(..)
            | Self::Text(_)
            | Self::Embedding(_)
            | Self::Raw => None,
        }
    }

    /// Whether so many names fit it. A single score may stand for two.
    pub fn has_classes(&self, outputs: &[Arc<TensorInfo>], names: usize) -> bool {
        let classes = self.classes(outputs);
        let may_be_binary = matches!(self, Self::Attributes | Self::Scores(_));
        classes == Some(names) || (may_be_binary && classes == Some(1) && names == 2)
    }
}

/// The keypoints of the one subject that a picture shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    pub count: usize,
    pub joints: Joints,
}

/// Each field has a row for each keypoint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Joints {
    /// y and x as fractions of the picture, and a confidence.
    Points(Field),
    /// A score for each cell of a grid over the picture, line by line.
    HeatMaps { cells: Field, width: usize },
    /// Scores along the picture's width, and along its height.
    Profiles { x: Field, y: Field },
}

/// An output as a picture, with a table row for each pixel.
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

    /// An output with one value for each pixel, whatever dimensions of size 1 it has.
    pub fn of_plane(outputs: &[Arc<TensorInfo>], output: usize) -> Option<Self> {
        let sides = outputs[output].dims.iter().filter(|&&size| size > 1);
        let [height, width] = sides.copied().collect::<Vec<_>>()[..] else {
            return None;
        };
        let field = Field::by_row(output, 1);
        Some(Self {
            width,
            height,
            field,
        })
    }

    pub fn pixels(&self) -> usize {
        self.width * self.height
    }
}
