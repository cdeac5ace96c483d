//! What a model found in one item (a frame, an object or a region), as plain values.

use std::sync::Arc;

use crate::values::tensor::Shared;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    pub left: f32,
    pub top: f32,
    pub width: f32,
    pub height: f32,
}

/// How a part of a frame maps to the network's input:
/// `frame = (network - offset) / ratio + origin`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mapping {
    pub ratio: [f64; 2],
    pub offset: [f64; 2],
    pub source: Source,
    /// The frame's width and height.
    pub frame: [u32; 2],
}

/// The part of a frame that an item shows. nvinfer maps results back differently for each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Frame,
    /// An object found upstream. Its corner is the origin.
    Object(Rect),
    /// A region that nvdspreprocess turned into a tensor; `clip` is `clip-object-outside-roi`.
    Region {
        rect: Rect,
        clip: bool,
    },
}

/// Probabilities over a detection's box, row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct Mask {
    pub width: u32,
    pub height: u32,
    pub values: Vec<f32>,
    /// Values above it belong to the object.
    pub threshold: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Keypoint {
    pub x: f32,
    pub y: f32,
    pub confidence: f32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detection {
    pub class_id: u32,
    pub label: Option<Arc<str>>,
    pub confidence: f32,
    pub rect: Rect,
    /// Radians, clockwise about the box's centre.
    pub angle: f32,
    pub mask: Option<Mask>,
    pub keypoints: Vec<Keypoint>,
}

/// The winning class of one classifier output.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub index: u32,
    pub class_id: u32,
    pub confidence: f32,
    pub label: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Classification {
    pub attributes: Vec<Attribute>,
    /// Appended to the object's display text. Where it is empty, nothing is attached.
    pub description: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Segmentation {
    pub classes: u32,
    pub width: u32,
    pub height: u32,
    /// A class per pixel, or -1.
    pub class_map: Shared<i32>,
    pub probabilities: Option<Shared<f32>>,
}

/// One item's result, in frame coordinates.
#[derive(Clone, Debug, PartialEq)]
pub enum Decoded {
    /// `network-type=100`: the tensors are the result.
    Unparsed,
    Detections(Vec<Detection>),
    Classification(Classification),
    Segmentation(Segmentation),
}
