//! What a model found in one item (a frame, an object or a region), as plain values.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use crate::values::rect::Rect;
use crate::values::tensor::Shared;
use crate::values::transform::Transform;

/// The way back for one item's results, and the bounds that they are held to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mapping {
    pub transform: Transform,
    pub source: Source,
    /// The frame's width and height.
    pub frame: [u32; 2],
}

impl Mapping {
    /// For a source that was scaled by `ratio` and put at `offset` in the network's input.
    pub fn upright(ratio: [f64; 2], offset: [f64; 2], source: Source, frame: [u32; 2]) -> Self {
        let corner = |rect: Rect| [rect.left, rect.top].map(f64::from);
        let (offset, origin) = match source {
            Source::Frame => (offset, [0.0; 2]),
            Source::Object(rect) => (offset, corner(rect)),
            // nvinfer keeps these as integers.
            Source::Region { rect, .. } => (offset.map(f64::trunc), corner(rect).map(f64::trunc)),
        };
        let transform = Transform {
            offset: offset.map(|value| value as f32),
            ratio,
            angle: 0.0,
            origin,
        };
        Self {
            transform,
            source,
            frame,
        }
    }

    /// For a frame whose pixels are the network's.
    pub fn unscaled(frame: [u32; 2]) -> Self {
        Self::upright([1.0; 2], [0.0; 2], Source::Frame, frame)
    }
}

/// The part of a frame that an item shows. nvinfer maps results back differently for each.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Frame,
    /// An object found upstream, turned about its centre by the transform's angle.
    Object(Rect),
    /// A region that nvdspreprocess turned into a tensor; `clip` is `clip-object-outside-roi`.
    Region {
        rect: Rect,
        clip: bool,
    },
}

/// Probabilities over a detection's box, row by row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mask {
    /// The cells in a row.
    pub width: u32,
    /// The number of rows.
    pub height: u32,
    /// One for each cell.
    pub values: Vec<f32>,
    /// Values above it belong to the object.
    pub threshold: f32,
}

/// A joint or a landmark of an object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Keypoint {
    /// In pixels from the picture's left edge.
    pub x: f32,
    /// In pixels from the picture's top edge.
    pub y: f32,
    /// The model's score for this point.
    pub confidence: f32,
}

/// An object that a detector found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Detection {
    /// The class's number, from 0.
    pub class_id: u32,
    /// The class's name, where the model or a label file has one.
    pub label: Option<Arc<str>>,
    /// The model's score for this object.
    pub confidence: f32,
    /// The box, before it is turned by `angle`.
    pub rect: Rect,
    /// Radians, clockwise about the box's centre.
    pub angle: f32,
    /// Its outline, from a model that segments instances.
    pub mask: Option<Mask>,
    /// Its points, in the model's order.
    pub keypoints: Vec<Keypoint>,
}

/// The winning class of one classifier output, or a line of text as a `label`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attribute {
    /// Which of the classifier's outputs this is.
    pub index: u32,
    /// The class's number, from 0.
    pub class_id: u32,
    /// The model's score for this class.
    pub confidence: f32,
    /// The class's name, where the model or a label file has one.
    pub label: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Classification {
    pub attributes: Vec<Attribute>,
    /// Appended to the object's display text. Where it is empty, nothing is attached.
    pub description: String,
}

/// A class for each cell of a network's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Segmentation {
    /// How many classes the model has.
    pub classes: u32,
    /// The cells in a row.
    pub width: u32,
    /// The number of rows.
    pub height: u32,
    pub(crate) class_map: Shared<i32>,
    pub(crate) probabilities: Option<Shared<f32>>,
}

impl Segmentation {
    /// Each cell's class, row by row, or -1 where none passes the threshold.
    pub fn class_map(&self) -> &[i32] {
        &self.class_map
    }

    /// The model's scores in its own order, unless `segmentation-probabilities=0`.
    pub fn probabilities(&self) -> Option<&[f32]> {
        self.probabilities.as_deref()
    }
}

/// What the numbers of a [`ValueMap`] are.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::IntoStaticStr,
    strum::EnumString,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum MapKind {
    /// Distances or their inverses, in the model's own units.
    Depth,
    /// How much of each cell is foreground, from 0 to 1.
    Matte,
}

/// A number for each cell of a network's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ValueMap {
    /// What the numbers are.
    pub kind: MapKind,
    /// The cells in a row.
    pub width: u32,
    /// The number of rows.
    pub height: u32,
    /// What the cells cover, in the picture's pixels. With padding, it is more than the model saw.
    pub area: Rect,
    pub(crate) values: Shared<f32>,
}

impl ValueMap {
    /// The cells, row by row.
    pub fn values(&self) -> &[f32] {
        &self.values
    }
}

/// One item's result, in frame coordinates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Decoded {
    /// `network-type=100`: the tensors are the result.
    Unparsed,
    Detections(Vec<Detection>),
    Classification(Classification),
    Segmentation(Segmentation),
    Map(ValueMap),
    Embedding(Shared<f32>),
}

impl Decoded {
    /// Whether each grid has a value for each of its cells, as its readers trust.
    pub fn is_whole(&self) -> bool {
        let fills = |values: usize, width: u32, height: u32| {
            values as u64 == u64::from(width) * u64::from(height)
        };
        match self {
            Self::Detections(objects) => {
                let mut masks = objects.iter().filter_map(|object| object.mask.as_ref());
                masks.all(|mask| fills(mask.values.len(), mask.width, mask.height))
            }
            Self::Segmentation(map) => fills(map.class_map.len(), map.width, map.height),
            Self::Map(map) => fills(map.values.len(), map.width, map.height),
            Self::Unparsed | Self::Classification(_) | Self::Embedding(_) => true,
        }
    }
}
