//! Moves results with their picture: through a crop, a flip, a quarter turn or added borders.

use bytemuck::Pod;

use super::model::{ClassMap, FrameResults, MaskData, Object, Outputs, whole};
use crate::values::results::Rect;

/// A part of one frame, shown in a part of another.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Movement {
    pub old_size: [u32; 2],
    pub from: Rect,
    pub new_size: [u32; 2],
    pub to: Rect,
    /// Whether rows become columns.
    pub is_transposed: bool,
    /// Whether the new x and y run backwards.
    pub is_mirrored: [bool; 2],
}

fn overlap(a: Rect, b: Rect) -> Option<Rect> {
    let left = a.left.max(b.left);
    let top = a.top.max(b.top);
    let width = (a.left + a.width).min(b.left + b.width) - left;
    let height = (a.top + a.height).min(b.top + b.height) - top;
    (width > 0.0 && height > 0.0).then_some(Rect {
        left,
        top,
        width,
        height,
    })
}

impl Movement {
    pub fn scaling(old_size: [u32; 2], new_size: [u32; 2]) -> Self {
        Self {
            old_size,
            from: whole(old_size),
            new_size,
            to: whole(new_size),
            ..Self::default()
        }
    }

    pub fn is_scaling(&self) -> bool {
        *self == Self::scaling(self.old_size, self.new_size)
    }

    /// Moves `results`, and returns the objects that are no longer in the picture.
    pub fn apply(&self, results: &mut FrameResults) -> Vec<Object> {
        results.resize(self.old_size);
        results.size = self.new_size;
        self.move_maps(&mut results.outputs);
        for zone in &mut results.zones {
            zone.points.iter_mut().for_each(|it| *it = self.point(*it));
            // A line's inward side is to the right of its direction.
            if self.is_mirror_image() {
                zone.points.reverse();
            }
        }
        let visible = overlap(self.to, whole(self.new_size));
        let mut departed = Vec::new();
        let mut new_indices = Vec::new();
        for mut object in std::mem::take(&mut results.objects) {
            self.move_object(&mut object);
            if visible.is_some_and(|visible| cut(&mut object, visible)) {
                new_indices.push(Some(results.objects.len()));
                results.objects.push(object);
            } else {
                new_indices.push(None);
                departed.push(object);
            }
        }
        for object in &mut results.objects {
            object.parent = object.parent.and_then(|old| *new_indices.get(old)?);
        }
        departed
    }

    fn point(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let mut within = [x - self.from.left, y - self.from.top];
        let mut old_sides = [self.from.width, self.from.height];
        if self.is_transposed {
            within.reverse();
            old_sides.reverse();
        }
        let corner = [self.to.left, self.to.top];
        let new_sides = [self.to.width, self.to.height];
        [0, 1].map(|axis| {
            let along = within[axis] * (new_sides[axis] / old_sides[axis]);
            if self.is_mirrored[axis] {
                corner[axis] + new_sides[axis] - along
            } else {
                corner[axis] + along
            }
        })
    }

    fn rect(&self, rect: Rect) -> Rect {
        let [x1, y1] = self.point([rect.left, rect.top]);
        let [x2, y2] = self.point([rect.left + rect.width, rect.top + rect.height]);
        Rect {
            left: x1.min(x2),
            top: y1.min(y2),
            width: (x2 - x1).abs(),
            height: (y2 - y1).abs(),
        }
    }

    fn is_upright(&self) -> bool {
        !self.is_transposed && self.is_mirrored == [false; 2]
    }

    fn is_mirror_image(&self) -> bool {
        self.is_transposed ^ self.is_mirrored[0] ^ self.is_mirrored[1]
    }

    fn move_object(&self, object: &mut Object) {
        object.rect = self.rect(object.rect);
        if self.is_mirror_image() && object.angle != 0.0 {
            object.angle = -object.angle;
        }
        for point in &mut object.keypoints {
            [point.x, point.y] = self.point([point.x, point.y]);
        }
        if let Some(mask) = object.mask.as_mut().filter(|_| !self.is_upright()) {
            let size = [mask.width, mask.height];
            ([mask.width, mask.height], mask.data) = self.turn_cells(mask.values(), size);
        }
        self.move_maps(&mut object.outputs);
    }

    fn move_maps(&self, outputs: &mut Outputs) {
        for map in &mut outputs.class_maps {
            self.move_class_map(map);
        }
        for map in &mut outputs.maps {
            map.area = self.rect(map.area);
            if !self.is_upright() {
                let size = [map.width, map.height];
                ([map.width, map.height], map.data) = self.turn_cells(map.values(), size);
            }
        }
    }

    fn move_class_map(&self, map: &mut ClassMap) {
        map.area = self.rect(map.area);
        if !self.is_upright() {
            let size = [map.width, map.height];
            ([map.width, map.height], map.data) = self.turn_cells(map.values(), size);
            // They are in the model's own layout, which the meta does not know.
            map.probabilities = None;
        }
    }

    fn turn_cells<T: Pod>(&self, cells: &[T], old: [u32; 2]) -> ([u32; 2], glib::Bytes) {
        let mut new = old;
        if self.is_transposed {
            new.reverse();
        }
        resample(cells, old, new, |cell| {
            let mut source = [0, 1].map(|axis| {
                if self.is_mirrored[axis] {
                    new[axis] - 1 - cell[axis]
                } else {
                    cell[axis]
                }
            });
            if self.is_transposed {
                source.reverse();
            }
            source
        })
    }
}

/// Cuts an object at the picture's edge. Returns whether anything is left of it.
fn cut(object: &mut Object, visible: Rect) -> bool {
    let Some(rest) = overlap(object.rect, visible) else {
        return false;
    };
    for point in &mut object.keypoints {
        let is_inside = (visible.left..=visible.left + visible.width).contains(&point.x)
            && (visible.top..=visible.top + visible.height).contains(&point.y);
        if !is_inside {
            point.confidence = 0.0;
        }
    }
    // What is left of a turned box is no box.
    if object.angle == 0.0 && rest != object.rect {
        if let Some(mask) = &mut object.mask {
            cut_mask(mask, object.rect, rest);
        }
        object.rect = rest;
    }
    true
}

fn cut_mask(mask: &mut MaskData, rect: Rect, rest: Rect) {
    let old = [mask.width, mask.height];
    let start = [
        (rest.left - rect.left) / rect.width,
        (rest.top - rect.top) / rect.height,
    ];
    let share = [rest.width / rect.width, rest.height / rect.height];
    let new = [0, 1].map(|axis| ((old[axis] as f32 * share[axis]).round() as u32).max(1));
    let source = |cell: [u32; 2]| {
        [0, 1].map(|axis| {
            let centre = (cell[axis] as f32 + 0.5) / new[axis] as f32;
            let index = (start[axis] + centre * share[axis]) * old[axis] as f32;
            (index as u32).min(old[axis] - 1)
        })
    };
    ([mask.width, mask.height], mask.data) = resample(mask.values(), old, new, source);
}

/// A grid of the size `new`, each cell from the column and row that `source` names. A grid that
/// an application has left with the wrong number of cells comes out empty.
fn resample<T: Pod>(
    cells: &[T],
    old: [u32; 2],
    new: [u32; 2],
    source: impl Fn([u32; 2]) -> [u32; 2],
) -> ([u32; 2], glib::Bytes) {
    let columns = old[0] as usize;
    if cells.is_empty() || cells.len() != columns * old[1] as usize {
        return ([0; 2], glib::Bytes::from_static(&[]));
    }
    let places = (0..new[1]).flat_map(|y| (0..new[0]).map(move |x| [x, y]));
    let picked = places.map(source);
    let picked = picked.map(|[x, y]| cells[y as usize * columns + x as usize]);
    let picked: Vec<T> = picked.collect();
    (new, bytemuck::cast_slice::<T, u8>(&picked).into())
}
