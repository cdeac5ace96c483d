//! A detector's outputs as a table with a row per candidate. Each layout only describes its
//! table; one reader on the host and one on the GPU serve them all.

use super::field::Field;
use crate::values::results::Rect;
use crate::values::tensor::NetworkSize;

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub rows: usize,
    /// Holds how many of the rows are in use.
    pub row_count: Option<Field>,
    pub boxes: Boxes,
    pub scores: Scores,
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
            scores,
            angle: None,
            extra: Extra::None,
            limit: None,
            needs_nms: false,
            threshold_rule: ThresholdRule::Own,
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
            Scores::Softmax { logits } => Some(logits.columns - 1),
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
        sigmoid: bool,
        /// Multiplies the score.
        objectness: Option<Field>,
    },
    /// As `Best` after a softmax, whose last class is "no object".
    Softmax { logits: Field },
    /// A row is a candidate of every class.
    Each { scores: Field, sigmoid: bool },
}

impl Scores {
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
            sigmoid: false,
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
    /// This output has a plane of mask logits over the picture for each row.
    PictureMasks {
        output: usize,
    },
    /// This output has a plane of probabilities over the box for each row and class.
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
            Self::PictureMasks { output } | Self::BoxMasks { output } => Some(output),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// Left, top, right, bottom.
    Corners,
    /// Top, left, bottom, right.
    CornersYFirst,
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
    pub fn fitted(self, fit: Fit) -> Self {
        Self { fit, ..self }
    }

    /// A row's four finite values in network pixels, unless the box is inverted or too small.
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
        let (first, second) = (values[axis], values[axis + 2]);
        let (low, high) = match self.form {
            Form::Corners => (first, second),
            Form::CornersYFirst => (values[1 - axis], values[3 - axis]),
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
