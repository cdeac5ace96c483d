//! What a model found in one item (a frame, an object or a region), as plain values.

use std::sync::Arc;

use crate::values::tensor::Shared;
use crate::values::transform::Transform;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    pub left: f32,
    pub top: f32,
    pub width: f32,
    pub height: f32,
}

impl Rect {
    /// From the top left corner and the size.
    pub(crate) fn at([left, top]: [f32; 2], [width, height]: [f32; 2]) -> Self {
        Self {
            left,
            top,
            width,
            height,
        }
    }

    pub(crate) fn around([x, y]: [f32; 2], [width, height]: [f32; 2]) -> Self {
        Self::at([x - width / 2.0, y - height / 2.0], [width, height])
    }

    /// All of a picture of this size.
    pub(crate) fn whole(size: [u32; 2]) -> Self {
        Self::at([0.0; 2], size.map(|side| side as f32))
    }

    pub(crate) fn centre(&self) -> [f32; 2] {
        [self.left + self.width / 2.0, self.top + self.height / 2.0]
    }

    pub(crate) fn is_finite(&self) -> bool {
        let sides = [self.left, self.top, self.width, self.height];
        sides.iter().all(|side| side.is_finite())
    }

    /// The part within `bounds`. Its sides stop at 0, and stay exact where nothing is cut.
    pub(crate) fn within(self, bounds: Self) -> Self {
        let cut = |start: f32, mut length: f32, low: f32, room: f32| {
            let high = low + room;
            if start + length > high {
                length = (high - start).max(0.0);
            }
            if start < low {
                (low, (length - (low - start)).max(0.0))
            } else {
                (start, length)
            }
        };
        let (left, width) = cut(self.left, self.width, bounds.left, bounds.width);
        let (top, height) = cut(self.top, self.height, bounds.top, bounds.height);
        Self::at([left, top], [width, height])
    }
}

/// The way back for one item's results, and the bounds that they are held to.
#[derive(Clone, Copy, Debug, PartialEq)]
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
#[derive(Clone, Copy, Debug, PartialEq)]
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
