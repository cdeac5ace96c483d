//! A Kalman filter that takes a box's centre and size to change at a steady rate.

use crate::values::results::Rect;

/// The noise of a position, as a share of the box's side. ByteTrack's figure.
const POSITION_NOISE: f32 = 1.0 / 20.0;
/// Likewise that of a speed, for each frame.
const SPEED_NOISE: f32 = 1.0 / 160.0;
/// How many times that noise a new box's position and speed are uncertain by.
const FIRST_DOUBT: [f32; 2] = [2.0, 10.0];
const LEAST_SIDE: f32 = 1.0;

/// One coordinate. The four are independent, so each has a 2x2 covariance of its own.
#[derive(Clone, Copy)]
struct Axis {
    position: f32,
    speed: f32,
    position_variance: f32,
    covariance: f32,
    speed_variance: f32,
}

impl Axis {
    fn new(position: f32, side: f32) -> Self {
        Self {
            position,
            speed: 0.0,
            position_variance: (FIRST_DOUBT[0] * POSITION_NOISE * side).powi(2),
            covariance: 0.0,
            speed_variance: (FIRST_DOUBT[1] * SPEED_NOISE * side).powi(2),
        }
    }

    fn predict(&mut self, side: f32) {
        self.position += self.speed;
        self.position_variance +=
            2.0 * self.covariance + self.speed_variance + (POSITION_NOISE * side).powi(2);
        self.covariance += self.speed_variance;
        self.speed_variance += (SPEED_NOISE * side).powi(2);
    }

    fn correct(&mut self, measured: f32, side: f32) {
        let variance = self.position_variance + (POSITION_NOISE * side).powi(2);
        let position_gain = self.position_variance / variance;
        let speed_gain = self.covariance / variance;
        let surprise = measured - self.position;
        self.position += position_gain * surprise;
        self.speed += speed_gain * surprise;
        self.speed_variance -= speed_gain * self.covariance;
        self.position_variance *= 1.0 - position_gain;
        self.covariance *= 1.0 - position_gain;
    }
}

/// The centre's x and y, the width and the height.
#[derive(Clone, Copy)]
pub struct Motion([Axis; 4]);

fn coordinates(rect: Rect) -> [f32; 4] {
    let [x, y] = rect.centre();
    [x, y, rect.width, rect.height]
}

/// The side that each coordinate's noise goes with.
fn sides(rect: Rect) -> [f32; 4] {
    [rect.width, rect.height, rect.width, rect.height].map(|side| side.max(LEAST_SIDE))
}

impl Motion {
    pub fn new(rect: Rect) -> Self {
        let (positions, sides) = (coordinates(rect), sides(rect));
        Self([0, 1, 2, 3].map(|axis| Axis::new(positions[axis], sides[axis])))
    }

    pub fn rect(&self) -> Rect {
        let [x, y, width, height] = self.0.map(|axis| axis.position);
        Rect::around([x, y], [width, height].map(|side| side.max(LEAST_SIDE)))
    }

    /// Moves on by one frame.
    pub fn predict(&mut self) {
        let sides = sides(self.rect());
        for (axis, side) in self.0.iter_mut().zip(sides) {
            axis.predict(side);
        }
    }

    pub fn correct(&mut self, seen: Rect) {
        let sides = sides(self.rect());
        for ((axis, measured), side) in self.0.iter_mut().zip(coordinates(seen)).zip(sides) {
            axis.correct(measured, side);
        }
    }

    /// An object that is going out of sight seems to shrink, and must not shrink to nothing.
    pub fn freeze_size(&mut self) {
        self.0[2].speed = 0.0;
        self.0[3].speed = 0.0;
    }
}
