//! A detector's outputs as a table with a row per candidate. Each layout only describes its
//! table; one reader on the host and one on the GPU serve them all.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::anchors::Anchors;
use super::field::Field;
use crate::values::results::Rect;
use crate::values::tensor::NetworkSize;

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub rows: usize,
    /// Holds how many of the rows are in use.
    pub row_count: Option<Field>,
    pub boxes: Boxes,
    /// What boxes of the form `Anchored`, and their keypoints, are relative to.
    pub anchors: Option<Anchors>,
    pub scores: Scores,
    pub curve: Curve,
    /// Radians.
    pub angle: Option<Field>,
    pub extra: Extra,
    /// Keeps only this many candidates, most confident first.
    pub limit: Option<usize>,
    pub needs_nms: bool,
    pub threshold_rule: ThresholdRule,
}

impl Table {
    /// A table of plain boxes that need no NMS.
    pub fn new(rows: usize, boxes: Boxes, scores: Scores) -> Self {
        Self {
            rows,
            row_count: None,
            boxes,
            anchors: None,
            scores,
            curve: Curve::Linear,
            angle: None,
            extra: Extra::None,
            limit: None,
            needs_nms: false,
            threshold_rule: ThresholdRule::Own,
        }
    }

    /// A table of candidates that await NMS.
    pub fn before_nms(rows: usize, boxes: Boxes, scores: Scores) -> Self {
        Self {
            needs_nms: true,
            ..Self::new(rows, boxes, scores)
        }
    }

    /// A table with a row for each anchor, whose box is the first four columns of `boxes`.
    pub fn anchored(anchors: Anchors, boxes: Field, scores: Scores) -> Self {
        let rows = anchors.rows();
        Self {
            anchors: Some(anchors),
            ..Self::before_nms(rows, Boxes::new(boxes, Form::Anchored), scores)
        }
    }

    /// A row's keypoint in network pixels. It is written as the boxes are.
    pub fn point(&self, row: usize, [a, b]: [f32; 2], network: NetworkSize) -> [f32; 2] {
        let [x, y] = if self.boxes.is_y_first {
            [b, a]
        } else {
            [a, b]
        };
        match &self.anchors {
            Some(anchors) => anchors.point(row, [x, y]),
            None if self.boxes.normalised => [x * network.width as f32, y * network.height as f32],
            None => [x, y],
        }
    }

    /// How many boxes can come of the rows.
    pub fn candidates(&self) -> usize {
        match self.scores {
            Scores::Each { scores, .. } => self.rows * scores.columns,
            _ => self.rows,
        }
    }

    /// The number of classes, where the shapes tell it.
    pub fn classes(&self) -> Option<usize> {
        match self.scores {
            Scores::Given { .. } => None,
            Scores::Best { scores, .. } | Scores::Each { scores, .. } => Some(scores.columns),
            Scores::Softmax { logits, background } => Some(background.classes(logits.columns).end),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scores {
    /// A row names its class.
    Given { score: Field, class: Field },
    /// A row is of the class with the highest score.
    Best {
        scores: Field,
        /// Multiplies the score.
        objectness: Option<Field>,
    },
    /// As `Best` after a softmax, and the background never wins.
    Softmax {
        logits: Field,
        background: Background,
    },
    /// A row is a candidate of every class.
    Each { scores: Field },
}

/// What a score and an objectness each go through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curve {
    Linear,
    Sigmoid,
    /// The square root, of a value that is held to 0 to 1.
    Root,
}

/// Which score stands for "no object". A class's id is its column either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Background {
    None,
    First,
    Last,
}

impl Background {
    /// The columns that are classes.
    pub fn classes(self, columns: usize) -> Range<usize> {
        match self {
            Self::None => 0..columns,
            Self::First => 1..columns,
            Self::Last => 0..columns - 1,
        }
    }
}

impl Scores {
    /// The field that holds the scores.
    pub fn field(&self) -> Field {
        match *self {
            Self::Given { score, .. } => score,
            Self::Best { scores, .. } | Self::Each { scores } => scores,
            Self::Softmax { logits, .. } => logits,
        }
    }

    /// The best of `scores`, times `objectness`.
    pub fn with_objectness(scores: Field, objectness: Field) -> Self {
        Self::Best {
            scores,
            objectness: Some(objectness),
        }
    }

    /// A score column followed by a class column.
    pub fn given(columns: Field, first: usize) -> Self {
        Self::Given {
            score: columns.part(first, 1),
            class: columns.part(first + 1, 1),
        }
    }

    pub fn best(scores: Field) -> Self {
        Self::Best {
            scores,
            objectness: None,
        }
    }
}

/// How some of NVIDIA's parsers depart from a threshold per class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThresholdRule {
    Own,
    /// Every class must reach the threshold of class 0 too.
    AlsoFirst,
    /// Class 0 is the background, and never reported.
    NeverFirst,
}

/// What a row has besides its box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extra {
    None,
    /// x and y, and with three values per point a confidence.
    Keypoints {
        field: Field,
        values: usize,
    },
    /// Weights of the planes of the output `prototypes`, which give mask logits over the picture.
    Coefficients {
        field: Field,
        prototypes: usize,
    },
    /// This output has a plane over the picture for each row, of logits or else probabilities.
    PictureMasks {
        output: usize,
        are_logits: bool,
    },
    /// This output has a plane of probabilities over the box for each row, or for each row and class.
    BoxMasks {
        output: usize,
    },
}

impl Extra {
    pub fn field(&self) -> Option<Field> {
        match *self {
            Self::Keypoints { field, .. } | Self::Coefficients { field, .. } => Some(field),
            _ => None,
        }
    }

    pub fn mask_output(&self) -> Option<usize> {
        match *self {
            Self::Coefficients { prototypes, .. } => Some(prototypes),
            Self::PictureMasks { output, .. } | Self::BoxMasks { output } => Some(output),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form {
    /// Left, top, right, bottom.
    Corners,
    /// Left, top, width, height.
    CornerAndSize,
    /// The table's anchors turn the values into a box, once the thresholds have been applied.
    Anchored,
    /// The centre's x and y, width, height.
    Centre,
    /// DetectNet's distances from a cell's centre, with four columns for each class.
    Cell { per_line: u32, stride: [u32; 2] },
}

/// How a box is made to fit the network's picture before clustering.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    Free,
    /// Corners stay within 0 and the size less `inset`; a side under `least` drops the box.
    Corners {
        inset: f32,
        least: f32,
    },
    /// The first corner and the sides each stay within 0 and the size less 1.
    Sides,
    /// A corner at or past the size moves to the last pixel.
    LastPixel,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Boxes {
    pub field: Field,
    pub form: Form,
    /// Whether each pair of values has the vertical one first.
    pub is_y_first: bool,
    /// Whether the picture spans 0 to 1, instead of its pixels.
    pub normalised: bool,
    pub fit: Fit,
}

/// DetectNet's unit of distance, in pixels.
const CELL_UNIT: f32 = 35.0;

impl Boxes {
    /// Four columns from `field`'s first on, in pixels.
    pub fn new(field: Field, form: Form) -> Self {
        Self {
            field: field.part(0, 4),
            form,
            is_y_first: false,
            normalised: false,
            fit: Fit::Free,
        }
    }

    #[must_use]
    pub fn normalised(self) -> Self {
        Self {
            normalised: true,
            ..self
        }
    }

    #[must_use]
    pub fn y_first(self) -> Self {
        Self {
            is_y_first: true,
            ..self
        }
    }

    #[must_use]
    pub fn fitted(self, fit: Fit) -> Self {
        Self { fit, ..self }
    }

    /// A row's four finite values in network pixels, unless the box is inverted or too small.
    /// Anchored values stay as they are, as the left, top, width and height.
    pub fn rect(&self, values: [f32; 4], row: usize, network: NetworkSize) -> Option<Rect> {
        let (left, width) = self.span(values, 0, row as u32, network.width as f32)?;
        let (top, height) = self.span(values, 1, row as u32, network.height as f32)?;
        Some(Rect {
            left,
            top,
            width,
            height,
        })
    }

    /// The start and length along one axis. `span` in `device/detect.cu` is its twin.
    fn span(&self, values: [f32; 4], axis: usize, row: u32, size: f32) -> Option<(f32, f32)> {
        let column = if self.is_y_first { 1 - axis } else { axis };
        let (first, second) = (values[column], values[column + 2]);
        let (low, high) = match self.form {
            Form::Corners => (first, second),
            Form::CornerAndSize => (first, first + second),
            Form::Anchored => return Some((first, second)),
            Form::Centre => (first - second * 0.5, first + second * 0.5),
            Form::Cell { per_line, stride } => {
                let cell = [row % per_line, row / per_line][axis];
                let centre = ((cell * stride[axis]) as f32 + 0.5) / CELL_UNIT;
                ((first - centre) * -CELL_UNIT, (second + centre) * CELL_UNIT)
            }
        };
        let scale = if self.normalised { size } else { 1.0 };
        let (low, high) = (low * scale, high * scale);
        let within = |value: f32, most: f32| value.min(most).max(0.0);
        let (start, length, least) = match self.fit {
            Fit::Free => (low, high - low, 0.0),
            Fit::Corners { inset, least } => {
                let start = within(low, size - inset);
                (start, within(high, size - inset) - start, least)
            }
            Fit::Sides => (within(low, size - 1.0), (high - low).min(size - 1.0), 0.0),
            Fit::LastPixel => {
                let fit = |value: f32| {
                    if value >= size {
                        size - 1.0
                    } else {
                        value.max(0.0)
                    }
                };
                (fit(low), fit(high) - fit(low), 0.0)
            }
        };
        (length >= least && length.is_finite()).then_some((start, length))
    }
}
