//! Intersection over union, of upright and of rotated boxes.

use smallvec::SmallVec;

use crate::values::results::Rect;

/// In `f32` and without a +1, as nvinfer has it. `iou` in `device/detect.cu` is its twin.
#[inline]
pub fn iou(a: &Rect, b: &Rect) -> f32 {
    let width = (a.left + a.width).min(b.left + b.width) - a.left.max(b.left);
    let height = (a.top + a.height).min(b.top + b.height) - a.top.max(b.top);
    if width <= 0.0 || height <= 0.0 {
        return 0.0;
    }
    let shared = width * height;
    let union = a.width * a.height + b.width * b.height - shared;
    if union == 0.0 { 0.0 } else { shared / union }
}

/// Of two boxes that are each turned about their centre, by the exact area that they share.
pub fn rotated_iou(a: &Rect, a_angle: f32, b: &Rect, b_angle: f32) -> f32 {
    let half = |rect: &Rect| [f64::from(rect.width) / 2.0, f64::from(rect.height) / 2.0];
    let (a_half, b_half) = (half(a), half(b));
    let apart = [
        f64::from(b.left) + b_half[0] - f64::from(a.left) - a_half[0],
        f64::from(b.top) + b_half[1] - f64::from(a.top) - a_half[1],
    ];
    let length = |[x, y]: [f64; 2]| (x * x + y * y).sqrt();
    if length(apart) >= length(a_half) + length(b_half) {
        return 0.0;
    }

    // Seen from `a`, which is then upright and centred, its four sides cut `b` down.
    let centre = turn(apart, (-f64::from(a_angle)).sin_cos());
    let between = (f64::from(b_angle) - f64::from(a_angle)).sin_cos();
    let corners = [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]].map(|[x, y]| {
        let corner = turn([x * b_half[0], y * b_half[1]], between);
        [centre[0] + corner[0], centre[1] + corner[1]]
    });
    let mut polygon = Polygon::from_slice(&corners);
    for (axis, sign) in [(0, 1.0), (0, -1.0), (1, 1.0), (1, -1.0)] {
        polygon = cut(&polygon, |point| a_half[axis] - sign * point[axis]);
    }

    let doubled: f64 = edges(&polygon)
        .map(|(p, q)| p[0] * q[1] - q[0] * p[1])
        .sum();
    let shared = doubled.abs() / 2.0;
    let union = 4.0 * (a_half[0] * a_half[1] + b_half[0] * b_half[1]) - shared;
    if union > 0.0 {
        (shared / union) as f32
    } else {
        0.0
    }
}

/// An upright box that holds the turned one, with room for rounding.
pub fn upright_bounds(rect: &Rect, angle: f32) -> Rect {
    let (sin, cos) = angle.sin_cos();
    let margin = (rect.width + rect.height) * 0.01;
    let width = rect.width * cos.abs() + rect.height * sin.abs() + margin;
    let height = rect.width * sin.abs() + rect.height * cos.abs() + margin;
    Rect {
        left: rect.left - (width - rect.width) / 2.0,
        top: rect.top - (height - rect.height) / 2.0,
        width,
        height,
    }
}

type Point = [f64; 2];
type Polygon = SmallVec<[Point; 8]>;

fn turn([x, y]: Point, (sin, cos): (f64, f64)) -> Point {
    [x * cos - y * sin, x * sin + y * cos]
}

fn edges(polygon: &[Point]) -> impl Iterator<Item = (Point, Point)> {
    let points = polygon.iter().copied();
    points.clone().zip(points.cycle().skip(1))
}

/// The part of a convex polygon where `depth`, a distance from a line, is not negative.
fn cut(polygon: &[Point], depth: impl Fn(Point) -> f64) -> Polygon {
    let mut kept = Polygon::new();
    for (from, to) in edges(polygon) {
        let (start, end) = (depth(from), depth(to));
        if start >= 0.0 {
            kept.push(from);
        }
        if (start >= 0.0) != (end >= 0.0) {
            let share = start / (start - end);
            kept.push([0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * share));
        }
    }
    kept
}
