//! Takes boxes from network pixels to the frame, and applies the filters that work there.

use std::collections::BTreeSet;

use super::Counts;
use super::candidate::Candidate;
use crate::description::config::{ClassAttrs, Classes, DecodeConfig};
use crate::values::overlap::rotated_iou;
use crate::values::results::{Mapping, Rect, Source};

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
        let is_turned = self.oriented
            || !mapping.transform.is_upright()
            || (self.clips && candidate.angle != 0.0);
        let placed = if is_turned {
            self.rotated(candidate, mapping)
        } else if self.clips {
            self.clipped(candidate, mapping).map(|rect| (rect, 0.0))
        } else {
            let rect = self.as_nvinfer(candidate, mapping);
            rect.map(|rect| (rect, candidate.angle))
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
        let mut transform = mapping.transform;
        let mut parent = Rect::default();
        if let Source::Object(rect) = mapping.source {
            parent = rect;
            transform.origin = [0.0; 2];
        }
        let mut rect = transform.rect(candidate.rect);
        if let Source::Region {
            rect: region,
            clip: true,
        } = mapping.source
        {
            rect = rect.within(region);
        }
        rect.left = rect.left.max(0.0);
        rect.top = rect.top.max(0.0);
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
        let mut rect = mapping.transform.rect(candidate.rect).within(seen);
        let attrs = self.filter(candidate.class_id, &rect)?;
        let (top, bottom) = band(attrs, mapping);
        let below = attrs.roi_bottom_offset > 0 && rect.top + rect.height > bottom;
        if self.crop_to_roi {
            rect = rect.within(Rect::at([seen.left, top], [seen.width, bottom - top]));
        } else if rect.top < top || below {
            return Err(Dropped::Outside);
        }
        if rect.width > 0.0 && rect.height > 0.0 {
            Ok(rect)
        } else {
            Err(Dropped::Outside)
        }
    }

    /// Cutting a rotated box would move it, so it stays whole while any of it is seen. Its centre
    /// decides whether it is in a band.
    fn rotated(&self, candidate: &Candidate, mapping: &Mapping) -> Result<(Rect, f32), Dropped> {
        let (rect, angle) = mapping
            .transform
            .turned_rect(candidate.rect, candidate.angle);
        let attrs = self.filter(candidate.class_id, &rect)?;
        let (top, bottom) = band(attrs, mapping);
        let centre = rect.top + rect.height / 2.0;
        let above = attrs.roi_top_offset > 0 && centre < top;
        let below = attrs.roi_bottom_offset > 0 && centre > bottom;
        if above || below || !is_seen(mapping, &rect, angle) {
            return Err(Dropped::Outside);
        }
        Ok((rect, angle))
    }

    fn filter(&self, class_id: u32, rect: &Rect) -> Result<&ClassAttrs, Dropped> {
        let attrs = self.classes.get(class_id);
        let fits = |side: f32, axis: usize| {
            let least = attrs.min_size[axis];
            let most = attrs.max_size[axis];
            side >= least as f32 && (most == 0 || side <= most as f32)
        };
        if !rect.is_finite() {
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

/// Whether any of a turned box lies in what the item showed.
fn is_seen(mapping: &Mapping, rect: &Rect, angle: f32) -> bool {
    let meets = |bounds: Rect, turn: f32| rotated_iou(&bounds, turn, rect, angle) > 0.0;
    match mapping.source {
        Source::Object(parent) if !mapping.transform.is_upright() => {
            meets(parent, mapping.transform.angle) && meets(Rect::whole(mapping.frame), 0.0)
        }
        _ => meets(seen(mapping), 0.0),
    }
}

/// The part of the frame to which the boxes of an upright item are clipped.
fn seen(mapping: &Mapping) -> Rect {
    let frame = Rect::whole(mapping.frame);
    match mapping.source {
        Source::Object(rect) | Source::Region { rect, clip: true } => rect.within(frame),
        _ => frame,
    }
}
