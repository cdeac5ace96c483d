//! The one transform between a network's input and the frame. Pairs are x, then y.

use serde::{Deserialize, Serialize};

use super::rect::Rect;

/// A 2x3 transform from network pixels to frame pixels, where pixel `n` covers `n` to `n + 1`:
/// `frame = turn(angle) * ((network - offset) / ratio) + origin`.
///
/// It is kept as these factors because results must be rounded in nvinfer's order, and because
/// they show that an upright box comes back as a box.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transform {
    /// Where the picture starts in the network's input, after any padding.
    pub offset: [f32; 2],
    /// Network pixels for each frame pixel, along the network's axes.
    pub ratio: [f64; 2],
    /// Radians, clockwise, from the frame's axes to the network's.
    pub angle: f32,
    /// The point of the frame that lies at `offset`.
    pub origin: [f64; 2],
}

impl Transform {
    /// The transform that shows `rect`, turned about its centre, in `target`.
    pub fn of_turned_box(rect: Rect, angle: f32, target: Rect) -> Self {
        let [width, height] = [rect.width, rect.height].map(f64::from);
        let to_corner = turn([-width / 2.0, -height / 2.0], angle);
        Self {
            offset: [target.left, target.top],
            ratio: [
                f64::from(target.width) / width,
                f64::from(target.height) / height,
            ],
            angle,
            origin: [
                f64::from(rect.left) + width / 2.0 + to_corner[0],
                f64::from(rect.top) + height / 2.0 + to_corner[1],
            ],
        }
    }

    pub fn is_upright(&self) -> bool {
        self.angle == 0.0
    }

    /// A row for each axis of the frame: the weights of the network's x and y, and a constant.
    pub fn matrix(&self) -> [[f64; 3]; 2] {
        let across = turn([1.0 / self.ratio[0], 0.0], self.angle);
        let down = turn([0.0, 1.0 / self.ratio[1]], self.angle);
        let [left, top] = self.offset.map(f64::from);
        [0, 1].map(|axis| {
            let constant = self.origin[axis] - across[axis] * left - down[axis] * top;
            [across[axis], down[axis], constant]
        })
    }

    pub fn point(&self, point: [f32; 2]) -> [f32; 2] {
        let scaled =
            [0, 1].map(|axis| f64::from(point[axis] - self.offset[axis]) / self.ratio[axis]);
        let turned = turn(scaled, self.angle);
        [0, 1].map(|axis| (turned[axis] + self.origin[axis]) as f32)
    }

    /// An upright box of the network in the frame, where it is turned by [`Self::angle`].
    pub fn rect(&self, rect: Rect) -> Rect {
        let width = (f64::from(rect.width) / self.ratio[0]) as f32;
        let height = (f64::from(rect.height) / self.ratio[1]) as f32;
        if self.is_upright() {
            Rect::at(self.point([rect.left, rect.top]), [width, height])
        } else {
            Rect::around(self.point(rect.centre()), [width, height])
        }
    }

    /// The inverse of [`Self::rect`].
    pub fn rect_in_network(&self, rect: Rect) -> Rect {
        let width = (f64::from(rect.width) * self.ratio[0]) as f32;
        let height = (f64::from(rect.height) * self.ratio[1]) as f32;
        if self.is_upright() {
            let corner = self.point_in_network([rect.left, rect.top]);
            Rect::at(corner, [width, height])
        } else {
            Rect::around(self.point_in_network(rect.centre()), [width, height])
        }
    }

    fn point_in_network(&self, point: [f32; 2]) -> [f32; 2] {
        let relative = [0, 1].map(|axis| f64::from(point[axis]) - self.origin[axis]);
        let upright = turn(relative, -self.angle);
        [0, 1].map(|axis| (upright[axis] * self.ratio[axis]) as f32 + self.offset[axis])
    }

    /// A box that is turned about its centre, and its angle, in the frame.
    ///
    /// Unequal ratios shear such a box. The result keeps its centre, its first side and its area.
    pub fn turned_rect(&self, rect: Rect, angle: f32) -> (Rect, f32) {
        let (sin, cos) = f64::from(angle).sin_cos();
        let side = turn([cos / self.ratio[0], sin / self.ratio[1]], self.angle);
        let stretch = side[0].hypot(side[1]);
        let width = (f64::from(rect.width) * stretch) as f32;
        let height = (f64::from(rect.height) / (self.ratio[0] * self.ratio[1] * stretch)) as f32;
        let rect = Rect::around(self.point(rect.centre()), [width, height]);
        (rect, side[1].atan2(side[0]) as f32)
    }
}

/// Clockwise on a screen, where y grows downwards.
pub fn turn([x, y]: [f64; 2], angle: f32) -> [f64; 2] {
    if angle == 0.0 {
        return [x, y];
    }
    let (sin, cos) = f64::from(angle).sin_cos();
    [x * cos - y * sin, x * sin + y * cos]
}
