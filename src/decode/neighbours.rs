//! Finds the boxes that may overlap a box enough, without comparing it with all of them.
//!
//! Boxes with a high IoU have similar sizes and close centres. So they are sorted into levels by
//! size, and each level files their centres in a grid whose cells suit that size.

use std::ops::RangeInclusive;

use crate::results::Rect;

/// With fewer boxes, trying each is faster than looking in the grid.
const FEW: usize = 32;
/// The sides whose areas `f32` holds without overflow or underflow.
const SIDES: RangeInclusive<f32> = 1e-9..=1e9;
/// How much of a side may be lost when it is added to the box's corner.
const SIDE_ERROR: f64 = 1e-3;
const NO_ENTRY: u32 = u32::MAX;

/// A set of boxes, numbered in the order that they were added.
pub struct Neighbours {
    /// Below 0, all boxes are neighbours.
    least_iou: f64,
    /// How far apart neighbours' centres can be, as a share of their mean side.
    spread: f64,
    /// For each hash of a cell, the latest entry.
    buckets: Vec<u32>,
    entries: Vec<Entry>,
    levels: Vec<Level>,
    /// The boxes whose IoU rounds so badly that their place says nothing about it.
    inexact: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Entry {
    cell: u64,
    /// The previous entry of its bucket.
    previous: u32,
}

/// The boxes whose longer sides have the same binary exponent.
struct Level {
    exponent: i32,
    /// Every side is shorter.
    longest: f64,
    cells_per_pixel: f64,
    members: Vec<u32>,
}

enum Shape {
    Empty,
    Inexact,
    Exact { centre: [f64; 2], size: [f64; 2] },
}

impl Neighbours {
    /// For up to `capacity` boxes, of which those with an IoU above `least_iou` are neighbours.
    pub fn new(capacity: usize, least_iou: f32) -> Self {
        // The margin covers the rounding of an IoU, and `SIDE_ERROR`.
        let least_iou = if least_iou >= 0.0 {
            (f64::from(least_iou.min(1.0)) * 0.99 - 1e-6).max(0.0)
        } else {
            -1.0
        };
        Self {
            least_iou,
            spread: (1.0 - least_iou.abs()) / (1.0 + least_iou.abs()),
            buckets: vec![NO_ENTRY; (2 * capacity).next_power_of_two()],
            entries: Vec::new(),
            levels: Vec::new(),
            inexact: Vec::new(),
        }
    }

    pub fn add(&mut self, rect: &Rect) {
        let number = self.entries.len() as u32;
        let mut entry = Entry {
            cell: 0,
            previous: NO_ENTRY,
        };
        match Shape::of(rect) {
            Shape::Empty => {}
            Shape::Inexact => self.inexact.push(number),
            Shape::Exact { centre, size } => {
                let level = self.level_for(size[0].max(size[1]));
                level.members.push(number);
                entry.cell = level.cell(level.line(centre[0]), level.line(centre[1]));
                let bucket = self.bucket(entry.cell);
                entry.previous = self.buckets[bucket];
                self.buckets[bucket] = number;
            }
        }
        self.entries.push(entry);
    }

    /// Offers `accept` the number of each neighbour of `rect`, and of some other boxes, until it
    /// takes one. No number is offered twice.
    pub fn any(&self, rect: &Rect, mut accept: impl FnMut(usize) -> bool) -> bool {
        let mut all = 0..self.entries.len();
        if all.len() < FEW || self.least_iou < 0.0 {
            return all.any(accept);
        }
        let (centre, size) = match Shape::of(rect) {
            Shape::Empty => return false,
            Shape::Inexact => return all.any(accept),
            Shape::Exact { centre, size } => (centre, size),
        };
        let mut accept = |number: u32| accept(number as usize);
        let mut levels = self.levels.iter();
        levels.any(|level| self.any_in(level, centre, size, &mut accept))
            || self.inexact.iter().copied().any(accept)
    }

    fn any_in(
        &self,
        level: &Level,
        centre: [f64; 2],
        size: [f64; 2],
        accept: &mut impl FnMut(u32) -> bool,
    ) -> bool {
        let side = size[0].max(size[1]);
        let is_too_small = level.longest < side * self.least_iou;
        let is_too_large = level.longest / 2.0 * self.least_iou > side;
        if is_too_small || is_too_large {
            return false;
        }
        let lines = |axis: usize| {
            let other = level.longest.min(size[axis] / self.least_iou);
            let reach = (size[axis] + other) / 2.0 * (self.spread + 2.0 * SIDE_ERROR);
            level.line(centre[axis] - reach)..=level.line(centre[axis] + reach)
        };
        let columns = lines(0);
        let rows = lines(1);
        let count = |lines: &RangeInclusive<i64>| *lines.end() as f64 - *lines.start() as f64 + 1.0;
        if count(&columns) * count(&rows) > level.members.len() as f64 {
            return level.members.iter().copied().any(accept);
        }
        for row in rows {
            for column in columns.clone() {
                if self.any_at(level.cell(column, row), accept) {
                    return true;
                }
            }
        }
        false
    }

    fn any_at(&self, cell: u64, accept: &mut impl FnMut(u32) -> bool) -> bool {
        let mut number = self.buckets[self.bucket(cell)];
        while let Some(entry) = self.entries.get(number as usize) {
            if entry.cell == cell && accept(number) {
                return true;
            }
            number = entry.previous;
        }
        false
    }

    fn bucket(&self, cell: u64) -> usize {
        cell as usize & (self.buckets.len() - 1)
    }

    fn level_for(&mut self, side: f64) -> &mut Level {
        let exponent = side.log2().floor() as i32;
        let mut levels = self.levels.iter();
        let found = levels.position(|level| level.exponent == exponent);
        let index = found.unwrap_or(self.levels.len());
        if found.is_none() {
            let longest = 2f64.powi(exponent + 1);
            self.levels.push(Level {
                exponent,
                longest,
                cells_per_pixel: 1.0 / (longest * self.spread.max(0.01)),
                members: Vec::new(),
            });
        }
        &mut self.levels[index]
    }
}

impl Level {
    /// The column or row of a coordinate. The two around 0 are one.
    fn line(&self, coordinate: f64) -> i64 {
        (coordinate * self.cells_per_pixel) as i64
    }

    /// A cell's hash. Those of a row are consecutive, and so are their buckets in memory.
    fn cell(&self, column: i64, row: i64) -> u64 {
        let row = (row as u64).wrapping_add((self.exponent as u64) << 40);
        let start = row.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32);
        start.wrapping_add(column as u64)
    }
}

impl Shape {
    fn of(rect: &Rect) -> Self {
        if rect.width <= 0.0 || rect.height <= 0.0 {
            return Self::Empty;
        }
        let centre_of = |start: f32, side: f32| {
            let length = f64::from(start + side) - f64::from(start);
            let error = (length - f64::from(side)).abs();
            let is_exact = SIDES.contains(&side) && error <= length * SIDE_ERROR;
            is_exact.then(|| f64::from(start) + length / 2.0)
        };
        let across = centre_of(rect.left, rect.width);
        let down = centre_of(rect.top, rect.height);
        across
            .zip(down)
            .map_or(Self::Inexact, |(x, y)| Self::Exact {
                centre: [x, y],
                size: [rect.width.into(), rect.height.into()],
            })
    }
}

#[cfg(test)]
mod tests {
    use rand_mt::Mt;

    use super::*;
    use crate::decode::overlap::iou;

    fn fractions() -> impl FnMut() -> f32 {
        let mut random = Mt::new(1);
        move || random.next_u32() as f32 / u32::MAX as f32
    }

    fn filled(boxes: &[Rect], least_iou: f32) -> Neighbours {
        let mut neighbours = Neighbours::new(boxes.len(), least_iou);
        boxes.iter().for_each(|rect| neighbours.add(rect));
        neighbours
    }

    #[test]
    fn every_neighbour_is_offered_once_at_any_scale() {
        let mut fraction = fractions();
        let scenes = [
            (1.0, -50.0),
            (1e-3, 0.0),
            (1.0, 3e6),
            (1e-24, 0.0),
            (1e19, 0.0),
        ];
        for (scale, origin) in scenes {
            let mut boxes = Vec::new();
            for _ in 0..200 {
                let [left, top] = [(); 2].map(|()| origin + fraction() * 100.0 * scale);
                let sides = [(); 2].map(|()| (fraction().powi(3) * 90.0 - 0.01) * scale);
                // Each box has two rivals of nearly its size and place.
                boxes.extend([0.0, 0.05, 0.4].map(|change| Rect {
                    left: left + sides[0] * change * fraction(),
                    top,
                    width: sides[0],
                    height: sides[1] * (1.0 + 3.0 * change * fraction()),
                }));
            }
            for least_iou in [-0.5, 0.0, 0.1, 0.5, 0.9, 1.0] {
                let neighbours = filled(&boxes, least_iou);
                for rect in &boxes {
                    let mut offers = vec![0; boxes.len()];
                    neighbours.any(rect, |number| {
                        offers[number] += 1;
                        false
                    });
                    for (other, offers) in boxes.iter().zip(offers) {
                        let is_apart = iou(rect, other) <= least_iou;
                        assert!(
                            offers == 1 || (offers == 0 && is_apart),
                            "{rect:?} {other:?}"
                        );
                    }
                }
            }
        }
    }

    #[test]
    fn scattered_boxes_are_compared_with_few_others() {
        let mut fraction = fractions();
        let boxes = (0..20_000).map(|_| Rect {
            left: fraction() * 2000.0,
            top: fraction() * 2000.0,
            width: 4.0 + fraction() * 28.0,
            height: 4.0 + fraction() * 28.0,
        });
        let boxes: Vec<_> = boxes.collect();
        let neighbours = filled(&boxes, 0.5);
        let mut offers = 0;
        for rect in &boxes {
            neighbours.any(rect, |_| {
                offers += 1;
                false
            });
        }
        assert!(offers < 6 * boxes.len(), "{offers}");
    }
}
