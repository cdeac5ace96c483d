//! DB's lines of text: each patch of likely pixels is the core of one turned box.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4};

use geo::{Coord, LineString, MinimumRotatedRect};

use super::Counts;
use super::candidate::Candidate;
use super::text_levels::{CERTAIN, Leveller};
use crate::description::config::DecodeConfig;
use crate::description::layouts::Grid;
use crate::values::error::Result;
use crate::values::results::Rect;
use crate::values::tensor::{NetworkSize, Tensor};
use crate::values::transform::Transform;

/// A thinner core is noise.
const LEAST_SIDE: f32 = 2.0;
/// A box that is this many times as high as wide is a column of text.
const COLUMN_SHAPE: f32 = 1.5;

pub struct TextLines {
    pub leveller: Leveller,
    growth: f32,
}

/// Pixels that touch, also at a corner.
#[derive(Default)]
struct Patch {
    /// The ends of its runs along the rows.
    outline: Vec<Coord>,
    pixels: usize,
    /// Of their levels.
    sum: u64,
}

impl TextLines {
    pub fn new(config: &DecodeConfig, grid: Grid) -> Self {
        Self {
            leveller: Leveller::new(config, grid),
            growth: config.text_growth,
        }
    }

    /// From the top down. A line's confidence is the mean of its core.
    pub fn candidates(
        &self,
        outputs: &[Tensor],
        reduced: Option<&[u8]>,
        network: NetworkSize,
        counts: &mut Counts,
    ) -> Result<Vec<Candidate>> {
        let mut map = self.leveller.levels(&outputs[0], reduced, counts)?;
        let mut found = Vec::new();
        for start in 0..map.len() {
            if map[start] > 0 {
                let patch = self.take_patch(&mut map, start);
                found.extend(self.line_around(patch, network));
            }
        }
        Ok(found)
    }

    /// Clears the patch that has the pixel `start`, a run at a time.
    fn take_patch(&self, map: &mut [u8], start: usize) -> Patch {
        let Grid { width, height, .. } = self.leveller.grid;
        let is_text = |level: u8| level > 0;
        let mut patch = Patch::default();
        let mut seeds = vec![(start % width, start / width)];
        while let Some((x, y)) = seeds.pop() {
            let row = &mut map[y * width..][..width];
            if !is_text(row[x]) {
                continue;
            }
            let first = x - row[..x].iter().rev().take_while(|&&it| is_text(it)).count();
            let last = x + row[x + 1..].iter().take_while(|&&it| is_text(it)).count();
            let run = &mut row[first..=last];
            patch.pixels += run.len();
            patch.sum += run.iter().copied().map(u64::from).sum::<u64>();
            run.fill(0);
            patch
                .outline
                .extend([first, last].map(|x| Coord::from((x as f64, y as f64))));

            let beside = first.saturating_sub(1)..(last + 2).min(width);
            for y in [y.wrapping_sub(1), y + 1]
                .into_iter()
                .filter(|&y| y < height)
            {
                let touched = beside.clone().filter(|x| is_text(map[y * width + x]));
                seeds.extend(touched.map(|x| (x, y)));
            }
        }
        patch
    }

    fn line_around(&self, patch: Patch, network: NetworkSize) -> Option<Candidate> {
        let grid = self.leveller.grid;
        let confidence = patch.sum as f32 / patch.pixels as f32 / f32::from(CERTAIN);
        let (core, angle) = smallest_box(patch.outline)?;
        if core.width.min(core.height) < LEAST_SIDE {
            return None;
        }
        // Training shrinks each line by about this much.
        let margin = self.growth * core.width * core.height / (2.0 * (core.width + core.height));
        let grown = Rect::around(core.centre(), core.size().map(|side| side + 2.0 * margin));
        let to_network = Transform {
            offset: [0.0; 2],
            ratio: [
                grid.width as f64 / f64::from(network.width),
                grid.height as f64 / f64::from(network.height),
            ],
            angle: 0.0,
            origin: [0.0; 2],
        };
        let (rect, angle) = to_network.turned_rect(grown, angle);
        let (rect, angle) = along_the_text(rect, angle);
        Some(Candidate {
            source: 0,
            class_id: 0,
            confidence,
            rect,
            angle,
        })
    }
}

/// The smallest turned box around the centres of these pixels, and its angle.
fn smallest_box(pixels: Vec<Coord>) -> Option<(Rect, f32)> {
    let polygon = LineString::new(pixels).minimum_rotated_rect()?;
    let [a, b, c, ..] = polygon.exterior().0[..] else {
        return None;
    };
    let centre = [(a.x + c.x) / 2.0 + 0.5, (a.y + c.y) / 2.0 + 0.5];
    let size = [b - a, c - b].map(|side| side.x.hypot(side.y) as f32);
    let angle = (b.y - a.y).atan2(b.x - a.x);
    Some((Rect::around(centre.map(|it| it as f32), size), angle as f32))
}

/// The same box, with its width running to the right, or for a column downwards.
fn along_the_text(rect: Rect, angle: f32) -> (Rect, f32) {
    let quarters = ((angle + FRAC_PI_4) / FRAC_PI_2).floor();
    let mut angle = angle - quarters * FRAC_PI_2;
    let mut size = rect.size();
    if quarters % 2.0 != 0.0 {
        size.reverse();
    }
    if size[1] >= COLUMN_SHAPE * size[0] {
        size.reverse();
        angle += FRAC_PI_2;
    }
    // An upright line is reported as upright, whatever rounding has made of it.
    let angle = if angle.abs() < 1e-5 { 0.0 } else { angle };
    (Rect::around(rect.centre(), size), angle)
}
