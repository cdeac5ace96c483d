//! Average precision of boxes, by COCO's definition.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::data_set::Truth;
use super::report::{ClassFigures, Named};

/// The overlaps that make a hit: from 0.5 to 0.95.
const OVERLAPS: usize = 10;
const AT_50: usize = 0;
const AT_75: usize = 5;
/// The curve is read at each hundredth of recall.
const RECALL_STEPS: usize = 100;
/// Of each class in each picture.
const MOST_GUESSES: usize = 100;
const SIZES: [(&str, RangeInclusive<f64>); 4] = [
    ("mAP", 0.0..=1e10),
    ("mAP-small", 0.0..=32.0 * 32.0),
    ("mAP-medium", 32.0 * 32.0..=96.0 * 96.0),
    ("mAP-large", 96.0 * 96.0..=1e10),
];

#[derive(Clone, Copy)]
pub struct Guess {
    /// An index into the data set's classes.
    pub class: usize,
    /// Left, top, width and height.
    pub bounds: [f64; 4],
    pub score: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Hit,
    Miss,
    /// It is in a crowd, or of another size than that being measured.
    Ignored,
}

/// One class at one size, over all pictures.
#[derive(Clone, Default)]
struct Curve {
    truths: usize,
    /// Each guess's score, and its outcome at each overlap.
    guesses: Vec<(f64, [Outcome; OVERLAPS])>,
}

/// Each picture's guesses must come best first. Gives the figures of all classes, and of each.
pub fn measure<'a>(
    pictures: impl Iterator<Item = (Vec<Truth>, &'a [Guess])>,
    classes: usize,
) -> (Named, Vec<Option<ClassFigures>>) {
    let mut curves = vec![<[Curve; SIZES.len()]>::default(); classes];
    for (truths, guesses) in pictures {
        let mut by_class = BTreeMap::<usize, (Vec<Truth>, Vec<Guess>)>::new();
        for truth in truths {
            by_class.entry(truth.class).or_default().0.push(truth);
        }
        for guess in guesses {
            by_class.entry(guess.class).or_default().1.push(*guess);
        }
        for (class, (truths, mut guesses)) in by_class {
            guesses.truncate(MOST_GUESSES);
            for (curve, (_, areas)) in curves[class].iter_mut().zip(&SIZES) {
                curve.add(&truths, &guesses, areas);
            }
        }
    }
    let counts = Vec::from_iter(curves.iter().map(|sizes| sizes[0].truths));
    let precisions = Vec::from_iter(curves.into_iter().map(|sizes| sizes.map(Curve::precisions)));

    let over_classes = |size: usize, pick: fn(&[f64; OVERLAPS]) -> f64| {
        let values = Vec::from_iter(
            precisions
                .iter()
                .filter_map(|sizes| sizes[size].as_ref().map(pick)),
        );
        (!values.is_empty()).then(|| mean(&values))
    };
    let mut overall = vec![
        ("mAP", over_classes(0, |all| mean(all))),
        ("mAP50", over_classes(0, |all| all[AT_50])),
        ("mAP75", over_classes(0, |all| all[AT_75])),
    ];
    overall
        .extend((1..SIZES.len()).map(|size| (SIZES[size].0, over_classes(size, |all| mean(all)))));
    let overall = overall
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)));
    let classes = precisions.iter().zip(counts).map(|(sizes, count)| {
        let figures = sizes[0].map(|all| vec![("AP", mean(&all)), ("AP50", all[AT_50])])?;
        Some(ClassFigures { count, figures })
    });
    (overall.collect(), classes.collect())
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

impl Curve {
    fn add(&mut self, truths: &[Truth], guesses: &[Guess], areas: &RangeInclusive<f64>) {
        let counts = |truth: &Truth| !truth.is_crowd && areas.contains(&truth.area);
        self.truths += truths.iter().filter(|truth| counts(truth)).count();
        let mut is_taken = vec![[false; OVERLAPS]; truths.len()];
        for guess in guesses {
            let overlaps = truths.iter().map(|truth| overlap(guess, truth)).enumerate();
            let near = Vec::from_iter(overlaps.filter(|(_, it)| *it >= least_overlap(AT_50)));
            let outcomes = std::array::from_fn(|level| {
                let is_free = |index: usize| truths[index].is_crowd || !is_taken[index][level];
                let open = near
                    .iter()
                    .filter(|(index, it)| *it >= least_overlap(level) && is_free(*index));
                // One that counts goes before any that does not.
                let best = open.max_by(|a, b| {
                    let order = counts(&truths[a.0]).cmp(&counts(&truths[b.0]));
                    order.then(a.1.total_cmp(&b.1))
                });
                match best {
                    Some(&(index, _)) => {
                        is_taken[index][level] = true;
                        if counts(&truths[index]) {
                            Outcome::Hit
                        } else {
                            Outcome::Ignored
                        }
                    }
                    None if areas.contains(&(guess.bounds[2] * guess.bounds[3])) => Outcome::Miss,
                    None => Outcome::Ignored,
                }
            });
            self.guesses.push((guess.score, outcomes));
        }
    }

    /// The average precision at each overlap. `None` where there is nothing to find.
    fn precisions(mut self) -> Option<[f64; OVERLAPS]> {
        self.guesses.sort_by(|a, b| b.0.total_cmp(&a.0));
        (self.truths > 0).then(|| std::array::from_fn(|level| self.average_precision(level)))
    }

    fn average_precision(&self, level: usize) -> f64 {
        let outcomes = self.guesses.iter().map(|(_, outcomes)| outcomes[level]);
        let judged = (1u32..).zip(outcomes.filter(|outcome| *outcome != Outcome::Ignored));
        let hits = (1u32..).zip(judged.filter(|(_, outcome)| *outcome == Outcome::Hit));
        let mut points = Vec::from_iter(hits.map(|(hits, (guesses, _))| {
            (
                f64::from(hits) / self.truths as f64,
                f64::from(hits) / f64::from(guesses),
            )
        }));
        // A recall gets the best precision that it or any higher one has.
        let mut best = 0.0;
        for (_, precision) in points.iter_mut().rev() {
            best = precision.max(best);
            *precision = best;
        }
        let at = |step: usize| {
            let recall = step as f64 * (1.0 / RECALL_STEPS as f64);
            let first = points.partition_point(|(reached, _)| *reached < recall);
            points.get(first).map_or(0.0, |(_, precision)| *precision)
        };
        mean(&Vec::from_iter((0..=RECALL_STEPS).map(at)))
    }
}

fn least_overlap(level: usize) -> f64 {
    0.5 + level as f64 * ((0.95 - 0.5) / (OVERLAPS - 1) as f64)
}

/// With a crowd, it is the share of the guess that lies in it.
fn overlap(guess: &Guess, truth: &Truth) -> f64 {
    let (a, b) = (guess.bounds, truth.bounds);
    let shared = |axis: usize| {
        let end = (a[axis] + a[axis + 2]).min(b[axis] + b[axis + 2]);
        (end - a[axis].max(b[axis])).max(0.0)
    };
    let shared = shared(0) * shared(1);
    let further = if truth.is_crowd {
        0.0
    } else {
        b[2] * b[3] - shared
    };
    if shared > 0.0 {
        shared / (a[2] * a[3] + further)
    } else {
        0.0
    }
}
