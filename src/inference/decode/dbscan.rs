//! DeepStream's variant of DBSCAN, in which a cluster is one core box and its core neighbours.

use super::candidate::Candidate;
use super::neighbours::Neighbours;
use crate::description::config::ClassAttrs;
use crate::values::overlap::iou;
use crate::values::results::Rect;

/// A cluster is dropped if its box has more side length than this for each member.
const MAX_SIDE_PER_MEMBER: f32 = 60.0;

/// Appends one box for each cluster among the boxes of one class.
pub fn merge(boxes: &[Candidate], attrs: &ClassAttrs, out: &mut Vec<Candidate>) {
    for_each_cluster(boxes, attrs, |members| {
        let members = || members.iter().map(|&index| &boxes[index]);
        let total: f32 = members().map(|member| member.confidence).sum();
        let mean = |side: fn(&Rect) -> f32| {
            let weighted = members().map(|member| member.confidence * side(&member.rect));
            weighted.sum::<f32>() / total
        };
        let rect = Rect {
            left: mean(|rect| rect.left),
            top: mean(|rect| rect.top),
            width: mean(|rect| rect.width),
            height: mean(|rect| rect.height),
        };
        let side_per_member = (rect.width * rect.height).sqrt() / (members().len() + 1) as f32;
        if total >= attrs.dbscan_min_score && side_per_member <= MAX_SIDE_PER_MEMBER {
            let best = members().min_by(|a, b| super::candidate::by_confidence(a, b));
            out.extend(best.map(|best| Candidate { rect, ..*best }));
        }
    });
}

/// Appends the boxes of one class that belong to a cluster, in their order.
pub fn keep_members(boxes: &[Candidate], attrs: &ClassAttrs, out: &mut Vec<Candidate>) {
    let mut kept = Vec::new();
    for_each_cluster(boxes, attrs, |members| kept.extend_from_slice(members));
    kept.sort_unstable();
    out.extend(kept.into_iter().map(|index| boxes[index]));
}

fn for_each_cluster(boxes: &[Candidate], attrs: &ClassAttrs, mut take: impl FnMut(&[usize])) {
    let near = |a: usize, b: usize| a != b && 1.0 - iou(&boxes[a].rect, &boxes[b].rect) < attrs.eps;
    let needed = attrs.min_boxes.saturating_sub(1) as usize;
    let rects = boxes.iter().map(|candidate| candidate.rect);
    let mut neighbours = Neighbours::new(rects, 1.0 - attrs.eps);
    for number in 0..boxes.len() {
        neighbours.add(number);
    }
    let is_core = |index: usize| {
        let mut found = 0;
        let is_last_needed = |other| {
            found += usize::from(near(index, other));
            found == needed
        };
        needed == 0 || neighbours.any(index, is_last_needed)
    };
    let mut visited = vec![false; boxes.len()];
    let mut members = Vec::new();
    for seed in 0..boxes.len() {
        if visited[seed] || !is_core(seed) {
            continue;
        }
        members.clear();
        members.push(seed);
        neighbours.any(seed, |other| {
            if other > seed && !visited[other] && near(seed, other) {
                visited[other] = true;
                members.extend(is_core(other).then_some(other));
            }
            false
        });
        members.sort_unstable();
        take(&members);
    }
}
