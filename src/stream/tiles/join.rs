//! Puts an object together that no view saw whole.

use crate::values::results::{Detection, Mask, Rect};
use crate::values::transform::turn;

/// The longer side of a joined mask, at most.
const MOST_MASK_CELLS: f32 = 1024.0;

/// The largest part, grown to hold the others.
pub fn join(parts: &[&Detection]) -> Detection {
    let area = |part: &Detection| part.rect.width * part.rect.height;
    let largest = parts.iter().max_by(|a, b| area(a).total_cmp(&area(b)));
    let mut whole = largest.map(|&part| part.clone()).unwrap_or_default();
    if parts.len() == 1 {
        return whole;
    }
    let rect = box_around(parts, whole.angle);
    whole.mask = whole
        .mask
        .take()
        .map(|mask| joined_mask(parts, &mask, whole.rect, rect));
    whole.rect = rect;
    for part in parts {
        for (best, point) in whole.keypoints.iter_mut().zip(&part.keypoints) {
            if point.confidence > best.confidence {
                *best = *point;
            }
        }
    }
    whole
}

/// The smallest box at this angle that holds all parts.
fn box_around(parts: &[&Detection], angle: f32) -> Rect {
    let mut low = [f64::INFINITY; 2];
    let mut high = [f64::NEG_INFINITY; 2];
    for corner in parts.iter().flat_map(|part| corners(part)) {
        let corner = turn(corner, -angle);
        low = [0, 1].map(|axis| low[axis].min(corner[axis]));
        high = [0, 1].map(|axis| high[axis].max(corner[axis]));
    }
    let centre = turn([0, 1].map(|axis| (low[axis] + high[axis]) / 2.0), angle);
    let size = [0, 1].map(|axis| (high[axis] - low[axis]) as f32);
    Rect::around(centre.map(|it| it as f32), size)
}

fn corners(part: &Detection) -> [[f64; 2]; 4] {
    let centre = part.rect.centre().map(f64::from);
    let [x, y] = part.rect.size().map(|side| f64::from(side) / 2.0);
    [[-x, -y], [x, -y], [x, y], [-x, y]].map(|corner| {
        let turned = turn(corner, part.angle);
        [centre[0] + turned[0], centre[1] + turned[1]]
    })
}

/// A mask over `rect`, as fine as `model` is over `covered`, with the parts' highest values.
fn joined_mask(parts: &[&Detection], model: &Mask, covered: Rect, rect: Rect) -> Mask {
    let cells = |count: u32, old: f32, new: f32| {
        (count as f32 * new / old)
            .round()
            .clamp(1.0, MOST_MASK_CELLS) as u32
    };
    let width = cells(model.width, covered.width, rect.width);
    let height = cells(model.height, covered.height, rect.height);
    let mut values = Vec::with_capacity(width as usize * height as usize);
    for row in 0..height {
        let y = rect.top + (row as f32 + 0.5) / height as f32 * rect.height;
        for column in 0..width {
            let x = rect.left + (column as f32 + 0.5) / width as f32 * rect.width;
            let seen = parts.iter().filter_map(|part| mask_at(part, x, y));
            values.push(seen.fold(0.0, f32::max));
        }
    }
    Mask {
        width,
        height,
        values,
        threshold: model.threshold,
    }
}

fn mask_at(part: &Detection, x: f32, y: f32) -> Option<f32> {
    let mask = part.mask.as_ref()?;
    let cell = |share: f32, count: u32| {
        (0.0..1.0)
            .contains(&share)
            .then_some((share * count as f32) as usize)
    };
    let column = cell((x - part.rect.left) / part.rect.width, mask.width)?;
    let row = cell((y - part.rect.top) / part.rect.height, mask.height)?;
    mask.values.get(row * mask.width as usize + column).copied()
}
