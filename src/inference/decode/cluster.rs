//! The cluster modes: from candidates to the objects to report, by ascending class.

use super::candidate::{Candidate, by_confidence};
use super::dbscan;
use super::neighbours::Neighbours;
use crate::description::config::{ClassAttrs, Classes, ClusterMode};
use crate::values::overlap::{iou, rotated_iou, upright_bounds};

/// What nvinfer forces on every class in `cluster-mode=0`.
pub const FORCED_TOPK: u32 = 20;
pub const FORCED_IOU: f32 = 0.5;

fn same_class(a: &Candidate, b: &Candidate) -> bool {
    a.class_id == b.class_id
}

#[derive(Debug)]
pub struct Clustering {
    pub mode: ClusterMode,
    pub classes: Classes,
    pub across_classes: bool,
    pub rotated: bool,
}

impl Clustering {
    /// Whether all there is before [`Self::select`] is NMS of upright boxes.
    pub fn is_plain_nms(&self) -> bool {
        matches!(self.mode, ClusterMode::Nms | ClusterMode::GroupRectangles) && !self.rotated
    }

    /// Merges or suppresses boxes that overlap. `max_iou` has an entry for each class.
    pub fn thin(&self, found: Vec<Candidate>, max_iou: &[f32]) -> Vec<Candidate> {
        match self.mode {
            ClusterMode::None => found,
            ClusterMode::Nms | ClusterMode::GroupRectangles => self.nms(found, max_iou),
            ClusterMode::Dbscan => self.dbscan(found, dbscan::merge),
            ClusterMode::Hybrid => self.nms(self.dbscan(found, dbscan::keep_members), max_iou),
        }
    }

    /// Applies each class's post-cluster threshold and `topk`.
    pub fn select(&self, mut found: Vec<Candidate>) -> Vec<Candidate> {
        found.retain(|candidate| {
            let threshold = self.classes.get(candidate.class_id).post_threshold;
            match self.mode {
                ClusterMode::None => true,
                ClusterMode::Dbscan => candidate.confidence >= threshold,
                _ => candidate.confidence > threshold,
            }
        });
        found.sort_by_key(|candidate| candidate.class_id);
        let mut kept = Vec::with_capacity(found.len());
        for class in found.chunk_by_mut(same_class) {
            let topk = self.topk(class[0].class_id);
            if topk.is_some() {
                class.sort_by(by_confidence);
            }
            kept.extend(class.iter().take(topk.unwrap_or(usize::MAX)));
        }
        kept
    }

    fn topk(&self, class_id: u32) -> Option<usize> {
        match self.mode {
            ClusterMode::GroupRectangles => Some(FORCED_TOPK as usize),
            _ => self.classes.get(class_id).topk.map(|topk| topk as usize),
        }
    }

    fn dbscan(
        &self,
        mut found: Vec<Candidate>,
        cluster: fn(&[Candidate], &ClassAttrs, &mut Vec<Candidate>),
    ) -> Vec<Candidate> {
        found.sort_by_key(|candidate| candidate.class_id);
        let mut kept = Vec::new();
        for class in found.chunk_by(same_class) {
            match self.classes.get(class[0].class_id) {
                attrs if attrs.min_boxes > 0 => cluster(class, attrs, &mut kept),
                _ => kept.extend_from_slice(class),
            }
        }
        kept
    }

    fn nms(&self, mut found: Vec<Candidate>, max_iou: &[f32]) -> Vec<Candidate> {
        let mut kept = Vec::new();
        if self.across_classes {
            found.sort_by(by_confidence);
            self.suppress(&found, max_iou, usize::MAX, &mut kept);
            return kept;
        }
        found.sort_by(|a, b| (a.class_id.cmp(&b.class_id)).then_with(|| by_confidence(a, b)));
        for class in found.chunk_by(same_class) {
            let enough = self.topk(class[0].class_id).unwrap_or(usize::MAX);
            self.suppress(class, max_iou, enough, &mut kept);
        }
        kept
    }

    /// Appends up to `enough` of the sorted rivals: those that overlap no earlier winner too much.
    fn suppress(
        &self,
        rivals: &[Candidate],
        max_iou: &[f32],
        enough: usize,
        kept: &mut Vec<Candidate>,
    ) {
        let limit = |rival: &Candidate| max_iou[rival.class_id as usize];
        let mut least_iou = rivals.iter().map(limit).fold(1.0, f32::min);
        if self.rotated {
            // Of the bounds of two turned boxes, only an overlap is certain.
            least_iou = least_iou.min(0.0);
        }
        let bounds = |rival: &Candidate| {
            if self.rotated {
                upright_bounds(&rival.rect, rival.angle)
            } else {
                rival.rect
            }
        };
        let mut winners = Neighbours::new(rivals.iter().map(bounds), least_iou);
        let first = kept.len();
        for (number, rival) in rivals.iter().enumerate() {
            if kept.len() - first >= enough {
                break;
            }
            let is_clear_of = |winner: usize| self.overlap(rival, &rivals[winner]) <= limit(rival);
            if !winners.any(number, |winner| !is_clear_of(winner)) {
                winners.add(number);
                kept.push(*rival);
            }
        }
    }

    #[inline]
    fn overlap(&self, a: &Candidate, b: &Candidate) -> f32 {
        if self.rotated {
            rotated_iou(&a.rect, a.angle, &b.rect, b.angle)
        } else {
            iou(&a.rect, &b.rect)
        }
    }
}
