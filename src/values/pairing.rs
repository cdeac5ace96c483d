//! Pairs the boxes of two lists, so that the sum of their overlaps is greatest.

use pathfinding::prelude::{Matrix, kuhn_munkres};
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use crate::values::overlap::iou;
use crate::values::results::Rect;

/// The best pairing costs the cube of a tangle's size. A larger tangle is paired best first.
const LARGEST_EXACT_TANGLE: usize = 256;
/// A box is weighed against no more than this many, which overlap it most.
const MOST_RIVALS: usize = 32;
/// The solver takes whole numbers.
const WEIGHT_STEPS: f32 = 1e6;

#[derive(Clone, Copy)]
pub struct Candidate {
    /// It must be finite.
    pub rect: Rect,
    /// Only boxes of one kind are paired.
    pub kind: [i32; 2],
}

#[derive(Clone, Copy)]
struct Link {
    first: usize,
    second: usize,
    overlap: f32,
}

/// Indices into `first` and `second`. Each pair overlaps by `least_overlap` or more.
pub fn best_pairs(
    first: &[Candidate],
    second: &[Candidate],
    least_overlap: f32,
) -> Vec<(usize, usize)> {
    if first.is_empty() || second.is_empty() {
        return Vec::new();
    }
    let mut links = links(first, second, least_overlap);
    let tangles = tangles(&links, first.len(), second.len());
    links.sort_unstable_by_key(|link| (tangles[link.first], link.first, link.second));
    let mut pairs = Vec::with_capacity(first.len());
    for tangle in links.chunk_by_mut(|a, b| tangles[a.first] == tangles[b.first]) {
        match tangle {
            [only] => pairs.push((only.first, only.second)),
            _ => untangle(tangle, &mut pairs),
        }
    }
    pairs
}

fn links(first: &[Candidate], second: &[Candidate], least_overlap: f32) -> Vec<Link> {
    let entry = |(index, it): (usize, &Candidate)| {
        let corners = Rectangle::from_corners([it.rect.left, it.rect.top], it.rect.end());
        GeomWithData::new(corners, index)
    };
    let tree = RTree::bulk_load(second.iter().enumerate().map(entry).collect());
    let mut links = Vec::with_capacity(first.len() * 2);
    for (index, own) in first.iter().enumerate() {
        let start = links.len();
        let area = AABB::from_corners([own.rect.left, own.rect.top], own.rect.end());
        for other in tree.locate_in_envelope_intersecting(area) {
            let overlap = iou(&own.rect, &second[other.data].rect);
            if second[other.data].kind == own.kind && overlap >= least_overlap {
                links.push(Link {
                    first: index,
                    second: other.data,
                    overlap,
                });
            }
        }
        if links.len() > start + MOST_RIVALS {
            links[start..].select_nth_unstable_by(MOST_RIVALS, by_falling_overlap);
            links.truncate(start + MOST_RIVALS);
        }
    }
    links
}

fn by_falling_overlap(a: &Link, b: &Link) -> std::cmp::Ordering {
    b.overlap.total_cmp(&a.overlap)
}

/// For each box of the first list, a number that it shares with all that it is linked to.
fn tangles(links: &[Link], firsts: usize, seconds: usize) -> Vec<usize> {
    let mut sets = disjoint::DisjointSet::with_len(firsts + seconds);
    for link in links {
        sets.join(link.first, firsts + link.second);
    }
    (0..firsts).map(|index| sets.root_of(index)).collect()
}

fn untangle(links: &mut [Link], pairs: &mut Vec<(usize, usize)>) {
    let members = |side: fn(&Link) -> usize| {
        let mut members = Vec::from_iter(links.iter().map(side));
        members.sort_unstable();
        members.dedup();
        members
    };
    let (firsts, seconds) = (members(|it| it.first), members(|it| it.second));
    let place = |link: &Link| {
        let row = firsts.partition_point(|&it| it < link.first);
        (row, seconds.partition_point(|&it| it < link.second))
    };
    let size = firsts.len().max(seconds.len());
    if size > LARGEST_EXACT_TANGLE {
        let mut is_taken = vec![[false; 2]; size];
        links.sort_by(by_falling_overlap);
        for link in links {
            let (row, column) = place(link);
            if !is_taken[row][0] && !is_taken[column][1] {
                (is_taken[row][0], is_taken[column][1]) = (true, true);
                pairs.push((link.first, link.second));
            }
        }
        return;
    }
    let mut weights = Matrix::new(firsts.len(), size, 0);
    for link in &*links {
        weights[place(link)] = 1 + (link.overlap * WEIGHT_STEPS) as i64;
    }
    let chosen = kuhn_munkres(&weights).1.into_iter().enumerate();
    let linked = chosen.filter(|&place| weights[place] > 0);
    pairs.extend(linked.map(|(row, column)| (firsts[row], seconds[column])));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn along(lefts: impl IntoIterator<Item = f32>) -> Vec<Candidate> {
        let at = |left| Candidate {
            rect: Rect::new(left, 0.0, 10.0, 10.0),
            kind: [0; 2],
        };
        lefts.into_iter().map(at).collect()
    }

    #[test]
    fn two_fair_pairs_beat_one_good_one() {
        let pairs = best_pairs(&along([0.0, 5.0, 90.0]), &along([2.0, -3.0]), 0.3);
        assert_eq!(pairs, [(0, 1), (1, 0)]);
    }

    #[test]
    fn a_long_tangle_is_paired_too() {
        let row = along((0..2000).map(|index| index as f32 * 2.0));
        let pairs = best_pairs(&row, &row, 0.3);
        assert_eq!(pairs.len(), 2000);
        assert!(pairs.iter().all(|(first, second)| first == second));
    }
}
