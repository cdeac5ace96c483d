//! A frame in parts: which rectangles a primary infers on, and how their objects are joined.

mod join;
mod merge;
#[cfg(test)]
mod tests;

use merge::{View, merge};

use super::attach::{Finding, Target};
use crate::description::config::Tiling;
use crate::values::error::{Result, bail};
use crate::values::results::{Decoded, Rect};

const MOST_PARTS: usize = 4096;

/// The regions that have pixels in a frame of this size, or their tiles.
pub fn parts(tiling: &Tiling, frame: [u32; 2]) -> Result<Vec<Rect>> {
    let whole = [[0, 0, frame[0], frame[1]]];
    let regions = if tiling.regions.is_empty() {
        &whole[..]
    } else {
        &tiling.regions
    };
    let mut parts = Vec::new();
    for &[left, top, width, height] in regions {
        let across = Span::new(left, width, frame[0]);
        let down = Span::new(top, height, frame[1]);
        if across.length == 0 || down.length == 0 {
            continue;
        }
        let size = tiling.tile_size.unwrap_or([u32::MAX; 2]);
        let columns = across.tiles(size[0], tiling.overlap);
        let rows = down.tiles(size[1], tiling.overlap);
        let count = columns.len() * rows.len();
        if parts.len() + count > MOST_PARTS {
            let [width, height] = frame;
            bail!(
                Input,
                "a frame of {width}x{height} would have over {MOST_PARTS} tiles and regions. Raise \
                 tile-size, or lower tile-overlap"
            );
        }
        for row in rows {
            parts.extend(columns.iter().map(|&column| rect(column, row)));
        }
        if tiling.adds_whole && count > 1 {
            parts.push(rect(across, down));
        }
    }
    if parts.is_empty() {
        let [width, height] = frame;
        bail!(
            Input,
            "all regions lie outside the frame of {width}x{height}"
        );
    }
    Ok(parts)
}

/// Gives each frame the objects of its parts, once each. A part stays only for its other results.
pub fn merge_findings(findings: &mut Vec<Finding>, across_classes: bool) {
    let mut merged = Vec::new();
    for parts in findings.chunk_by_mut(|a, b| a.frame == b.frame) {
        let Target::Part(handle, _) = parts[0].target else {
            continue;
        };
        let views: Vec<_> = parts.iter_mut().filter_map(take_view).collect();
        if !views.is_empty() {
            let objects = merge(views, parts[0].frame_size, across_classes);
            merged.push(Finding {
                target: Target::Frame(handle),
                decoded: Decoded::Detections(objects),
                tensors: None,
                ..parts[0]
            });
        }
    }
    findings.retain(|it| it.decoded != Decoded::Unparsed || it.tensors.is_some());
    findings.extend(merged);
}

fn take_view(finding: &mut Finding) -> Option<View> {
    let (Target::Part(_, rect), Decoded::Detections(found)) =
        (finding.target, &mut finding.decoded)
    else {
        return None;
    };
    let detections = std::mem::take(found);
    finding.decoded = Decoded::Unparsed;
    Some(View { rect, detections })
}

/// A run of pixels along one axis.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    length: u32,
}

impl Span {
    /// Cut at `end`.
    fn new(start: u32, length: u32, end: u32) -> Self {
        let length = length.min(end.saturating_sub(start));
        Self { start, length }
    }

    /// The last tile moves back to end with this span. Steps are even, as nvinfer's crops are.
    fn tiles(self, size: u32, overlap: f32) -> Vec<Self> {
        if size >= self.length {
            return vec![self];
        }
        let shared = (size as f32 * overlap) as u32;
        let step = ((size - shared) & !1).max(2);
        let last = (self.length - size) & !1;
        let tile = |offset: u32, length| Self {
            start: self.start + offset,
            length,
        };
        let earlier = (0..last)
            .step_by(step as usize)
            .map(|offset| tile(offset, size));
        earlier.chain([tile(last, self.length - last)]).collect()
    }
}

fn rect(across: Span, down: Span) -> Rect {
    let corner = [across.start, down.start].map(|it| it as f32);
    Rect::at(corner, [across.length, down.length].map(|it| it as f32))
}
