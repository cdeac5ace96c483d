//! Takes boxes from network pixels to the frame, and applies the filters that work there.

use std::collections::BTreeSet;

use super::Counts;
use super::cluster::Candidate;
use super::overlap::rotated_iou;
use crate::description::config::{ClassAttrs, Classes, DecodeConfig};
use crate::values::results::{Mapping, Rect, Source};

/// A [`Mapping`], with nvinfer's rounding of regions applied.
#[derive(Clone, Copy, Debug)]
pub struct Transform {
    ratio: [f64; 2],
    offset: [f32; 2],
    origin: [f64; 2],
}

impl Transform {
    pub fn new(mapping: &Mapping) -> Self {
        let corner = |rect: Rect| [rect.left, rect.top].map(f64::from);
        let (offset, origin) = match mapping.source {
            Source::Frame => (mapping.offset, [0.0; 2]),
            Source::Object(rect) => (mapping.offset, corner(rect)),
            Source::Region { rect, .. } => {
                (mapping.offset.map(f64::trunc), corner(rect).map(f64::trunc))
            }
        };
        Self {
            ratio: mapping.ratio,
            offset: offset.map(|value| value as f32),
            origin,
        }
    }

    pub fn point(&self, point: [f32; 2]) -> [f32; 2] {
        [0, 1].map(|axis| {
            let scaled = f64::from(point[axis] - self.offset[axis]) / self.ratio[axis];
            (scaled + self.origin[axis]) as f32
        })
    }

    pub fn rect(&self, rect: Rect) -> Rect {
        let [left, top] = self.point([rect.left, rect.top]);
        Rect {
            left,
            top,
            width: (f64::from(rect.width) / self.ratio[0]) as f32,
            height: (f64::from(rect.height) / self.ratio[1]) as f32,
        }
    }

    /// The inverse of [`Self::rect`].
    pub fn to_network(self, rect: Rect) -> Rect {
        let start = |value: f32, axis: usize| {
            ((f64::from(value) - self.origin[axis]) * self.ratio[axis]) as f32 + self.offset[axis]
        };
        Rect {
            left: start(rect.left, 0),
            top: start(rect.top, 1),
            width: (f64::from(rect.width) * self.ratio[0]) as f32,
            height: (f64::from(rect.height) * self.ratio[1]) as f32,
        }
    }

    /// Unequal ratios shear a rotated box. The result keeps its centre, its first side and its area.
    fn rotated(&self, rect: Rect, angle: f32) -> (Rect, f32) {
        let [x, y] = self.point([rect.left + rect.width / 2.0, rect.top + rect.height / 2.0]);
        let (sin, cos) = f64::from(angle).sin_cos();
        let side = [cos / self.ratio[0], sin / self.ratio[1]];
        let stretch = side[0].hypot(side[1]);
        let width = (f64::from(rect.width) * stretch) as f32;
        let height = (f64::from(rect.height) / (self.ratio[0] * self.ratio[1] * stretch)) as f32;
        let rect = Rect {
            left: x - width / 2.0,
            top: y - height / 2.0,
            width,
            height,
        };
        (rect, side[1].atan2(side[0]) as f32)
    }
}

pub fn is_finite(rect: &Rect) -> bool {
    [rect.left, rect.top, rect.width, rect.height]
        .iter()
        .all(|value| value.is_finite())
}

pub fn whole([width, height]: [u32; 2]) -> Rect {
    Rect {
        width: width as f32,
        height: height as f32,
        ..Rect::default()
    }
}

/// The part of `rect` within `bounds`. Its sides stop at 0, and stay exact where nothing is cut.
pub fn intersect(rect: Rect, bounds: Rect) -> Rect {
    let cut = |start: f32, mut length: f32, low: f32, high: f32| {
        if start + length > high {
            length = (high - start).max(0.0);
        }
        match start < low {
            true => (low, (length - (low - start)).max(0.0)),
            false => (start, length),
        }
    };
    let (left, width) = cut(
        rect.left,
        rect.width,
        bounds.left,
        bounds.left + bounds.width,
    );
    let (top, height) = cut(
        rect.top,
        rect.height,
        bounds.top,
        bounds.top + bounds.height,
    );
    Rect {
        left,
        top,
        width,
        height,
    }
}

enum Dropped {
    NonFinite,
    Class,
    Size,
    Outside,
}

#[derive(Debug)]
pub struct Placer {
    classes: Classes,
    filter_out: BTreeSet<u32>,
    crop_to_roi: bool,
    pub clips: bool,
    /// The boxes are of a built-in oriented layout, which nvinfer has no rules for.
    oriented: bool,
}

impl Placer {
    pub fn new(config: &DecodeConfig, oriented: bool) -> Self {
        Self {
            classes: config.classes.clone(),
            filter_out: config.filter_out_class_ids.clone(),
            crop_to_roi: config.crop_to_roi_boundary,
            clips: config.clip_boxes,
            oriented,
        }
    }

    /// The box and angle in the frame, unless a filter drops it.
    pub fn place(
        &self,
        candidate: &Candidate,
        mapping: &Mapping,
        counts: &mut Counts,
    ) -> Option<(Rect, f32)> {
        let placed = if self.oriented || (self.clips && candidate.angle != 0.0) {
            self.rotated(candidate, mapping)
        } else if self.clips {
            self.clipped(candidate, mapping).map(|rect| (rect, 0.0))
        } else {
            (self.as_nvinfer(candidate, mapping)).map(|rect| (rect, candidate.angle))
        };
        let count = match placed {
            Ok(placed) => return Some(placed),
            Err(Dropped::NonFinite) => &mut counts.non_finite,
            Err(Dropped::Class) => &mut counts.filtered_class,
            Err(Dropped::Size) => &mut counts.size,
            Err(Dropped::Outside) => &mut counts.outside_roi,
        };
        *count += 1;
        None
    }

    /// Shifts boxes that start before the frame, drops those that end below it, and tests those
    /// of a secondary detector relative to their parent: `clip-boxes=0` asks for all three.
    fn as_nvinfer(&self, candidate: &Candidate, mapping: &Mapping) -> Result<Rect, Dropped> {
        let mut transform = Transform::new(mapping);
        let mut parent = Rect::default();
        if let Source::Object(rect) = mapping.source {
            (parent, transform.origin) = (rect, [0.0; 2]);
        }
        let mut rect = transform.rect(candidate.rect);
        if let Source::Region {
            rect: region,
            clip: true,
        } = mapping.source
        {
            rect = intersect(rect, region);
        }
        (rect.left, rect.top) = (rect.left.max(0.0), rect.top.max(0.0));
        let attrs = self.filter(candidate.class_id, &rect)?;

        let (top, bottom) = band(attrs, mapping);
        let right = mapping.frame[0] as f32;
        if self.crop_to_roi {
            rect.top = rect.top.max(top);
            if rect.left + rect.width >= right {
                rect.width = right - rect.left;
            }
            if rect.top + rect.height > bottom {
                rect.height = bottom - rect.top;
            }
        } else if rect.top < top || rect.top + rect.height > bottom {
            return Err(Dropped::Outside);
        }
        rect.left += parent.left;
        rect.top += parent.top;
        Ok(rect)
    }

    fn clipped(&self, candidate: &Candidate, mapping: &Mapping) -> Result<Rect, Dropped> {
        let seen = seen(mapping);
        let mut rect = intersect(Transform::new(mapping).rect(candidate.rect), seen);
        let attrs = self.filter(candidate.class_id, &rect)?;
        let (top, bottom) = band(attrs, mapping);
        let below = attrs.roi_bottom_offset > 0 && rect.top + rect.height > bottom;
        if self.crop_to_roi {
            let height = bottom - top;
            rect = intersect(
                rect,
                Rect {
                    top,
                    height,
                    ..seen
                },
            );
        } else if rect.top < top || below {
            return Err(Dropped::Outside);
        }
        match rect.width > 0.0 && rect.height > 0.0 {
            true => Ok(rect),
            false => Err(Dropped::Outside),
        }
    }

    /// Cutting a rotated box would move it, so it stays whole while any of it is seen. Its centre
    /// decides whether it is in a band.
    fn rotated(&self, candidate: &Candidate, mapping: &Mapping) -> Result<(Rect, f32), Dropped> {
        let (rect, angle) = Transform::new(mapping).rotated(candidate.rect, candidate.angle);
        let attrs = self.filter(candidate.class_id, &rect)?;
        let (top, bottom) = band(attrs, mapping);
        let centre = rect.top + rect.height / 2.0;
        let above = attrs.roi_top_offset > 0 && centre < top;
        let below = attrs.roi_bottom_offset > 0 && centre > bottom;
        let is_seen = rotated_iou(&seen(mapping), 0.0, &rect, angle) > 0.0;
        if above || below || !is_seen {
            return Err(Dropped::Outside);
        }
        Ok((rect, angle))
    }

    fn filter(&self, class_id: u32, rect: &Rect) -> Result<&ClassAttrs, Dropped> {
        let attrs = self.classes.get(class_id);
        let fits = |side: f32, axis: usize| {
            let (least, most) = (attrs.min_size[axis], attrs.max_size[axis]);
            side >= least as f32 && (most == 0 || side <= most as f32)
        };
        if !is_finite(rect) {
            Err(Dropped::NonFinite)
        } else if self.filter_out.contains(&class_id) {
            Err(Dropped::Class)
        } else if !(fits(rect.width, 0) && fits(rect.height, 1)) {
            Err(Dropped::Size)
        } else {
            Ok(attrs)
        }
    }
}

/// The top and bottom that the class's offsets leave.
fn band(attrs: &ClassAttrs, mapping: &Mapping) -> (f32, f32) {
    let bottom = mapping.frame[1] as f32 - attrs.roi_bottom_offset as f32;
    (attrs.roi_top_offset as f32, bottom)
}

/// The part of the frame to which boxes are clipped.
fn seen(mapping: &Mapping) -> Rect {
    let frame = whole(mapping.frame);
    match mapping.source {
        Source::Object(rect) | Source::Region { rect, clip: true } => intersect(rect, frame),
        _ => frame,
    }
}
