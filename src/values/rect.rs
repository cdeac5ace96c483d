//! The box that results and crops are made of.

use serde::{Deserialize, Serialize};

/// An upright box, in pixels from the picture's top left corner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rect {
    /// The x of its left edge.
    pub left: f32,
    /// The y of its top edge.
    pub top: f32,
    /// Its size along x.
    pub width: f32,
    /// Its size along y.
    pub height: f32,
}

impl Rect {
    /// A box with these fields.
    pub fn new(left: f32, top: f32, width: f32, height: f32) -> Self {
        Self::at([left, top], [width, height])
    }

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

    pub(crate) fn size(&self) -> [f32; 2] {
        [self.width, self.height]
    }

    /// The x of its right edge, and the y of its bottom edge.
    pub(crate) fn end(&self) -> [f32; 2] {
        [self.left + self.width, self.top + self.height]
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
