//! Finds the detections of several views that are one object.
//!
//! Two views can only disagree about what both saw. So two boxes are compared within the part of
//! the frame that their views share, where even half an object looks like the whole one.

use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};
use smallvec::SmallVec;

use super::join::join;
use crate::values::overlap::{iou, rotated_iou, upright_bounds};
use crate::values::results::{Detection, Rect};

const SAME_IOU: f32 = 0.5;
/// A piece may be narrower than its object, as a head is than the shoulders. This much of it lies
/// in the object's box, and it fills this much of that, as far as both views reach.
const PIECE_WITHIN: f32 = 0.9;
const PIECE_IOU: f32 = 0.25;
/// A box this near to a view's edge, as a share of the view's longer side, was cut by it.
const SEAM_SHARE: f32 = 0.005;
const LEAST_SEAM_PIXELS: f32 = 2.0;

/// A tile or a region, and what was found in it.
pub struct View {
    pub rect: Rect,
    pub detections: Vec<Detection>,
}

/// One view's detection.
struct Sighting {
    detection: Detection,
    view: usize,
    /// The view, with a seam's width around it.
    seen: Rect,
    /// The upright box, taken to the edge of `seen` where the view has cut it.
    reach: Rect,
    is_cut: bool,
}

impl Sighting {
    fn new(detection: Detection, view: usize, rect: Rect, frame: [u32; 2]) -> Self {
        let seam = (rect.width.max(rect.height) * SEAM_SHARE).max(LEAST_SEAM_PIXELS);
        let seen = Rect::around(rect.centre(), rect.size().map(|side| side + 2.0 * seam));
        let bounds = match detection.angle {
            0.0 => detection.rect,
            angle => upright_bounds(&detection.rect, angle),
        };
        let mut start = [bounds.left, bounds.top];
        let mut end = bounds.end();
        let mut is_cut = false;
        for axis in 0..2 {
            let low = [rect.left, rect.top][axis];
            let high = rect.end()[axis];
            if low > 0.0 && start[axis] < low + seam {
                start[axis] = low - seam;
                is_cut = true;
            }
            if high < frame[axis] as f32 && end[axis] > high - seam {
                end[axis] = high + seam;
                is_cut = true;
            }
        }
        Self {
            detection,
            view,
            seen,
            reach: Rect::at(start, [end[0] - start[0], end[1] - start[1]]),
            is_cut,
        }
    }

    fn agreement(&self, other: &Self) -> f32 {
        let [own, others] = [&self.detection, &other.detection];
        let is_turned = own.angle != 0.0 || others.angle != 0.0;
        if is_turned {
            let overlap = rotated_iou(&own.rect, own.angle, &others.rect, others.angle);
            if overlap == 0.0 || !(self.is_cut || other.is_cut) {
                return overlap;
            }
        }
        let shared = self.seen.within(other.seen);
        iou(&self.reach.within(shared), &other.reach.within(shared))
    }

    fn lies_within(&self, other: &Self) -> bool {
        let area = |rect: Rect| rect.width * rect.height;
        let own = self.reach.within(other.seen);
        area(own.within(other.reach)) > PIECE_WITHIN * area(own)
    }
}

/// One detection for each object. With `across_classes`, its sightings may differ in their class.
pub fn merge(views: Vec<View>, frame: [u32; 2], across_classes: bool) -> Vec<Detection> {
    let mut sightings = Vec::new();
    for (index, view) in views.into_iter().enumerate() {
        let sighting = |detection| Sighting::new(detection, index, view.rect, frame);
        sightings.extend(view.detections.into_iter().map(sighting));
    }
    let groups = groups(&sightings, matches(&sightings, across_classes));
    let object = |group: Group| {
        let members = group.iter().map(|&member| &sightings[member]);
        let whole = members
            .clone()
            .filter(|it| !it.is_cut)
            .map(|it| &it.detection);
        let all: Vec<_> = members.map(|it| &it.detection).collect();
        let mut object = match whole.max_by(|a, b| a.confidence.total_cmp(&b.confidence)) {
            Some(best) => best.clone(),
            None => join(&all),
        };
        object.confidence = all.iter().map(|it| it.confidence).fold(f32::MIN, f32::max);
        object
    };
    let mut objects: Vec<_> = groups
        .into_iter()
        .filter(|it| !it.is_empty())
        .map(object)
        .collect();
    objects.sort_by(|a, b| {
        a.class_id
            .cmp(&b.class_id)
            .then(b.confidence.total_cmp(&a.confidence))
    });
    objects
}

/// The pairs from different views that may be one object, with their agreement, the best first.
fn matches(sightings: &[Sighting], across_classes: bool) -> Vec<(f32, [usize; 2])> {
    let mut found = Vec::new();
    for [first, second] in touching(sightings.iter().map(|it| it.reach)) {
        let [a, b] = [&sightings[first], &sightings[second]];
        let may_be_one = across_classes || a.detection.class_id == b.detection.class_id;
        if a.view != b.view && may_be_one {
            found.push((a.agreement(b), [first, second]));
        }
    }
    found.retain(|&(agreement, _)| agreement > PIECE_IOU);
    found.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    found
}

/// The indices of the boxes that meet, each pair once.
fn touching(rects: impl Iterator<Item = Rect>) -> Vec<[usize; 2]> {
    let entry = |(index, rect): (usize, Rect)| {
        GeomWithData::new(
            Rectangle::from_corners([rect.left, rect.top], rect.end()),
            index,
        )
    };
    let tree = RTree::bulk_load(rects.enumerate().map(entry).collect());
    let pairs = tree.intersection_candidates_with_other_tree(&tree);
    pairs
        .map(|(a, b)| [a.data, b.data])
        .filter(|[a, b]| a < b)
        .collect()
}

/// The sightings of one object.
type Group = SmallVec<[usize; 4]>;

/// What one view has told apart stays apart.
fn groups(sightings: &[Sighting], matches: Vec<(f32, [usize; 2])>) -> Vec<Group> {
    let mut groups: Vec<Group> = (0..sightings.len())
        .map(|it| Group::from_slice(&[it]))
        .collect();
    let mut group_of: Vec<usize> = (0..sightings.len()).collect();
    for (agreement, [a, b]) in matches {
        let is_piece_of = |piece: usize, whole: usize| {
            let is_only_cut = groups[group_of[piece]]
                .iter()
                .all(|&it| sightings[it].is_cut);
            is_only_cut && sightings[piece].lies_within(&sightings[whole])
        };
        if agreement <= SAME_IOU && !is_piece_of(a, b) && !is_piece_of(b, a) {
            continue;
        }
        let [kept, joined] = [group_of[a], group_of[b]];
        let has_view_of = |member: &usize| {
            let view = sightings[*member].view;
            groups[kept].iter().any(|&it| sightings[it].view == view)
        };
        if groups[joined].iter().any(has_view_of) {
            continue;
        }
        for member in std::mem::take(&mut groups[joined]) {
            group_of[member] = kept;
            groups[kept].push(member);
        }
    }
    groups
}
