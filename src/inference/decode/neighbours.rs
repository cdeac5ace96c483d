//! Finds the boxes that may overlap a box enough, without comparing it with all of them.
//!
//! Boxes with a high IoU have similar sizes and close centres. So they are sorted into levels by
//! size, and each level files their centres in a grid whose cells suit that size.

use std::ops::RangeInclusive;

use crate::values::results::Rect;

/// With fewer boxes, trying each is faster than looking in the grid.
const FEW: usize = 32;
/// The sides whose areas `f32` holds without overflow or underflow.
const SIDES: RangeInclusive<f32> = 1e-9..=1e9;
/// How much of a side may be lost when it is added to the box's corner.
const SIDE_ERROR: f64 = 1e-3;

/// A growing selection from a list of boxes, which go by their positions in it.
pub struct Neighbours {
    boxes: Vec<Rect>,
    /// Below 0, all boxes are neighbours.
    least_iou: f32,
    added: Vec<usize>,
    /// Made once it is of use.
    grid: Option<Grid>,
}

struct Grid {
    least_iou: f32,
    /// How far apart neighbours' centres can be, as a share of their mean side.
    spread: f64,
    shapes: Vec<Shape>,
    levels: Vec<Level>,
    /// For each hash of a cell, its part of `slots`, which has room for all of its boxes.
    buckets: Vec<Bucket>,
    slots: Vec<Slot>,
    inexact: Vec<u32>,
}

#[derive(Clone, Copy)]
enum Shape {
    Empty,
    /// Its IoU rounds so badly that its place says nothing about it.
    Inexact,
    Exact {
        slot: Slot,
        level: usize,
    },
}

#[derive(Clone, Copy, Default)]
struct Slot {
    low: [f32; 2],
    high: [f32; 2],
    area: f32,
    number: u32,
    cell: u64,
}

#[derive(Clone, Copy, Default)]
struct Bucket {
    start: u32,
    end: u32,
}

/// The boxes whose longer sides have the same binary exponent.
struct Level {
    exponent: i32,
    /// Every side is shorter.
    longest: f64,
    cells_per_pixel: f64,
    added: Vec<Slot>,
}

impl Neighbours {
    /// An empty selection. Boxes with an IoU above `least_iou` are neighbours.
    pub fn new(boxes: impl Iterator<Item = Rect>, least_iou: f32) -> Self {
        Self {
            boxes: boxes.collect(),
            least_iou,
            added: Vec::new(),
            grid: None,
        }
    }

    pub fn add(&mut self, number: usize) {
        self.added.push(number);
        if let Some(grid) = &mut self.grid {
            grid.add(number);
        } else if self.added.len() >= FEW && self.least_iou >= 0.0 {
            let grid = self.grid.insert(Grid::new(&self.boxes, self.least_iou));
            self.added.iter().for_each(|&number| grid.add(number));
        }
    }

    /// Offers `accept` each added neighbour of a box, and some other added boxes, until it takes
    /// one. None is offered twice.
    pub fn any(&self, number: usize, mut accept: impl FnMut(usize) -> bool) -> bool {
        match self.grid.as_ref().map(|grid| (grid, &grid.shapes[number])) {
            Some((_, Shape::Empty)) => false,
            Some((grid, Shape::Exact { slot, level })) => {
                grid.any(slot, *level, |number| accept(number as usize))
            }
            Some((_, Shape::Inexact)) | None => self.added.iter().copied().any(accept),
        }
    }
}

impl Grid {
    fn new(boxes: &[Rect], least_iou: f32) -> Self {
        // The margin covers the rounding of an IoU, and `SIDE_ERROR`.
        let least_iou = (least_iou.min(1.0) * 0.99 - 1e-6).max(0.0);
        let mut grid = Self {
            least_iou,
            spread: f64::from((1.0 - least_iou) / (1.0 + least_iou)) + 2.0 * SIDE_ERROR,
            shapes: Vec::with_capacity(boxes.len()),
            levels: Vec::new(),
            buckets: vec![Bucket::default(); (2 * boxes.len()).next_power_of_two()],
            slots: vec![Slot::default(); boxes.len()],
            inexact: Vec::new(),
        };
        for (number, rect) in (0..).zip(boxes) {
            let shape = grid.shape(number, rect);
            grid.shapes.push(shape);
        }
        grid.share_out_slots();
        grid
    }

    fn add(&mut self, number: usize) {
        match self.shapes[number] {
            Shape::Empty => {}
            Shape::Inexact => self.inexact.push(number as u32),
            Shape::Exact { slot, level } => {
                let bucket = self.bucket(slot.cell);
                self.slots[self.buckets[bucket].end as usize] = slot;
                self.buckets[bucket].end += 1;
                self.levels[level].added.push(slot);
            }
        }
    }

    fn any(&self, own: &Slot, own_level: usize, mut accept: impl FnMut(u32) -> bool) -> bool {
        // A neighbour is most likely in the box's own level.
        let (before, from_own) = self.levels.split_at(own_level);
        let mut levels = from_own.iter().chain(before);
        levels.any(|level| self.any_in(level, own, &mut accept))
            || self.inexact.iter().copied().any(accept)
    }

    fn any_in(&self, level: &Level, own: &Slot, accept: &mut impl FnMut(u32) -> bool) -> bool {
        let least_iou = f64::from(self.least_iou);
        let is_too_small = level.longest < own.longer_side() * least_iou;
        let is_too_large = level.longest / 2.0 * least_iou > own.longer_side();
        if is_too_small || is_too_large {
            return false;
        }
        let lines = |axis: usize| {
            let other = level.longest.min(own.side(axis) / least_iou);
            let reach = (own.side(axis) + other) / 2.0 * self.spread;
            [-reach, reach].map(|way| level.line(own.centre(axis) + way))
        };
        let [left, right] = lines(0);
        let [top, bottom] = lines(1);
        let cells = (right as f64 - left as f64 + 1.0) * (bottom as f64 - top as f64 + 1.0);
        let is_close = |slot: &Slot| slot.overlaps(own, self.least_iou);
        if cells > level.added.len() as f64 {
            return level
                .added
                .iter()
                .any(|slot| is_close(slot) && accept(slot.number));
        }
        for row in top..bottom + 1 {
            for column in left..right + 1 {
                let cell = level.cell(column, row);
                let Bucket { start, end } = self.buckets[self.bucket(cell)];
                let mut slots = self.slots[start as usize..end as usize].iter();
                if slots.any(|slot| is_close(slot) && slot.cell == cell && accept(slot.number)) {
                    return true;
                }
            }
        }
        false
    }

    fn shape(&mut self, number: u32, rect: &Rect) -> Shape {
        if rect.width <= 0.0 || rect.height <= 0.0 {
            return Shape::Empty;
        }
        let mut slot = Slot {
            low: [rect.left, rect.top],
            high: [rect.left + rect.width, rect.top + rect.height],
            area: rect.width * rect.height,
            number,
            cell: 0,
        };
        let is_exact = |axis: usize, side: f32| {
            let error = (slot.side(axis) - f64::from(side)).abs();
            SIDES.contains(&side) && error <= f64::from(side) * SIDE_ERROR
        };
        if !(is_exact(0, rect.width) && is_exact(1, rect.height)) {
            return Shape::Inexact;
        }
        let level = self.level_for(slot.longer_side());
        let [column, row] = [0, 1].map(|axis| self.levels[level].line(slot.centre(axis)));
        slot.cell = self.levels[level].cell(column, row);
        Shape::Exact { slot, level }
    }

    fn level_for(&mut self, side: f64) -> usize {
        let exponent = side.log2().floor() as i32;
        let mut levels = self.levels.iter();
        if let Some(index) = levels.position(|level| level.exponent == exponent) {
            return index;
        }
        let longest = 2f64.powi(exponent + 1);
        self.levels.push(Level {
            exponent,
            longest,
            cells_per_pixel: 1.0 / (longest * self.spread),
            added: Vec::new(),
        });
        self.levels.len() - 1
    }

    fn share_out_slots(&mut self) {
        for shape in &self.shapes {
            if let Shape::Exact { slot, .. } = shape {
                let bucket = self.bucket(slot.cell);
                self.buckets[bucket].end += 1;
            }
        }
        let mut start = 0;
        for bucket in &mut self.buckets {
            let boxes = bucket.end;
            *bucket = Bucket { start, end: start };
            start += boxes;
        }
    }

    fn bucket(&self, cell: u64) -> usize {
        cell as usize & (self.buckets.len() - 1)
    }
}

impl Level {
    /// The column or row of a coordinate. The two around 0 are one.
    fn line(&self, coordinate: f64) -> i64 {
        (coordinate * self.cells_per_pixel).clamp(-1e15, 1e15) as i64
    }

    /// A cell's hash. Those of a row are consecutive, and so are their buckets in memory.
    fn cell(&self, column: i64, row: i64) -> u64 {
        let row = (row as u64).wrapping_add((self.exponent as u64) << 20);
        let start = row.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(24);
        start.wrapping_add(column as u64)
    }
}

impl Slot {
    fn side(&self, axis: usize) -> f64 {
        f64::from(self.high[axis]) - f64::from(self.low[axis])
    }

    fn longer_side(&self) -> f64 {
        self.side(0).max(self.side(1))
    }

    fn centre(&self, axis: usize) -> f64 {
        f64::from(self.low[axis]) + self.side(axis) / 2.0
    }

    /// Whether the IoU is about above the limit, without a division or a branch.
    #[inline]
    fn overlaps(&self, other: &Self, least_iou: f32) -> bool {
        let least = |a: f32, b: f32| if a < b { a } else { b };
        let most = |a: f32, b: f32| if a > b { a } else { b };
        let shared = |axis: usize| {
            let high = least(self.high[axis], other.high[axis]);
            most(high - most(self.low[axis], other.low[axis]), 0.0)
        };
        shared(0) * shared(1) * (1.0 + least_iou) > least_iou * (self.area + other.area)
    }
}

#[cfg(test)]
mod tests {
    use rand_mt::Mt;

    use super::*;
    use crate::values::overlap::iou;

    fn fractions() -> impl FnMut() -> f32 {
        let mut random = Mt::new(1);
        move || random.next_u32() as f32 / u32::MAX as f32
    }

    fn filled(boxes: &[Rect], least_iou: f32) -> Neighbours {
        let mut neighbours = Neighbours::new(boxes.iter().copied(), least_iou);
        (0..boxes.len()).for_each(|number| neighbours.add(number));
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
                for (own, rect) in boxes.iter().enumerate() {
                    let mut offers = vec![0; boxes.len()];
                    neighbours.any(own, |number| {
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
        for own in 0..boxes.len() {
            neighbours.any(own, |_| {
                offers += 1;
                false
            });
        }
        assert!(offers < 2 * boxes.len(), "{offers}");
    }
}
