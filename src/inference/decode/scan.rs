//! Reads the candidates that reach their thresholds from a table, on the host.

use super::Counts;
use super::candidate::{Candidate, by_confidence};
use super::scores::{Peak, bend, for_each_peak, softmax};
use super::thresholds::Thresholds;
use crate::description::layouts::{Background, Columns, Curve, Form, Scores, Table};
use crate::values::error::{Result, bail};
use crate::values::tensor::{NetworkSize, Tensor};

/// The candidates in row order, or most confident first where the table has a limit.
pub fn scan(
    table: &Table,
    outputs: &[Tensor],
    network: NetworkSize,
    thresholds: &Thresholds,
    counts: &mut Counts,
) -> Result<Vec<Candidate>> {
    let mut rows = varying_rows(outputs)?.unwrap_or(table.rows);
    if let Some(count) = table.row_count {
        rows = rows.min(count.read(outputs)?.get(0, 0) as usize);
    }
    let mut scan = Scan {
        table,
        boxes: table.boxes.field.read(outputs)?,
        angle: table.angle.map(|field| field.read(outputs)).transpose()?,
        network,
        thresholds,
        counts,
        found: Vec::new(),
    };
    let scores = table.scores.field().read(outputs)?;
    match table.scores {
        Scores::Given { class, .. } => {
            let class = class.read(outputs)?;
            for row in 0..rows {
                scan.offer(row, bend(table.curve, scores.get(row, 0)), || {
                    class.get(row, 0)
                });
            }
        }
        Scores::Best { objectness, .. } => {
            let objectness = objectness.map(|field| field.read(outputs)).transpose()?;
            scan.best(&scores, objectness, rows);
        }
        Scores::Softmax { background, .. } => scan.softmax(&scores, background, rows),
        Scores::Each { .. } => scan.each(&scores, rows),
    }
    let mut found = scan.found;
    if let Some(limit) = table.limit {
        found.sort_by(by_confidence);
        found.truncate(limit);
    }
    Ok(found)
}

/// The number of rows, where the data decides it.
fn varying_rows(outputs: &[Tensor]) -> Result<Option<usize>> {
    let mut varying = outputs.iter().map(|it| &it.info).filter(|it| it.varies());
    let Some(first) = varying.next() else {
        return Ok(None);
    };
    if let Some(other) = varying.find(|other| other.dims[0] != first.dims[0]) {
        bail!(
            Model,
            "output '{}' has {} rows and '{}' has {}, so they are not of the same objects",
            first.name,
            first.dims[0],
            other.name,
            other.dims[0]
        );
    }
    Ok(Some(first.dims[0]))
}

struct Scan<'a> {
    table: &'a Table,
    boxes: Columns<'a>,
    angle: Option<Columns<'a>>,
    network: NetworkSize,
    thresholds: &'a Thresholds,
    counts: &'a mut Counts,
    found: Vec<Candidate>,
}

impl Scan<'_> {
    fn best(&mut self, scores: &Columns, objectness: Option<Columns>, rows: usize) {
        let curve = self.table.curve;
        let score = |peak: Peak| {
            if peak.finite {
                bend(curve, peak.value)
            } else {
                f32::NAN
            }
        };
        let Some(objectness) = objectness else {
            return for_each_peak(scores, rows, f32::NEG_INFINITY, |row, peak| {
                self.offer(row, score(peak), || peak.column as f32);
            });
        };
        for row in 0..rows {
            let objectness = bend(curve, objectness.get(row, 0));
            if self.thresholds.may_pass(objectness, self.counts) {
                let peak = Peak::of(scores.row(row), f32::NEG_INFINITY);
                self.offer(row, score(peak) * objectness, || peak.column as f32);
            }
        }
    }

    fn softmax(&mut self, logits: &Columns, background: Background, rows: usize) {
        let classes = background.classes(logits.field.columns);
        for row in 0..rows {
            let of_classes = classes.clone().map(|class| logits.get(row, class));
            let peak = Peak::of(of_classes, f32::NEG_INFINITY);
            let is_finite = logits.row(row).all(f32::is_finite);
            let score = if is_finite {
                softmax(peak.value, logits.row(row))
            } else {
                f32::NAN
            };
            self.offer(row, score, || (classes.start as i32 + peak.column) as f32);
        }
    }

    fn each(&mut self, scores: &Columns, rows: usize) {
        let curve = self.table.curve;
        // Safely under any logit that could pass, which spares nearly all of the sigmoids.
        let hopeless = match self.thresholds.lowest.min(0.99) {
            lowest if curve == Curve::Sigmoid && lowest > 1e-6 => {
                (lowest / (1.0 - lowest)).ln() - 0.01
            }
            _ => f32::NEG_INFINITY,
        };
        for row in 0..rows {
            for (class, value) in scores.row(row).enumerate() {
                if !value.is_finite() {
                    self.counts.non_finite += 1;
                } else if value >= hopeless {
                    self.offer(row, bend(curve, value), || class as f32);
                }
            }
        }
    }

    #[inline]
    fn offer(&mut self, row: usize, score: f32, class: impl FnOnce() -> f32) {
        if self.thresholds.may_pass(score, self.counts) {
            self.examine(row, score, class());
        }
    }

    fn examine(&mut self, row: usize, score: f32, class: f32) {
        let class_id = if class > -1.0 { class as u32 } else { u32::MAX };
        if !self.thresholds.passes(class_id, score, self.counts) {
            return;
        }
        let first = match self.table.boxes.form {
            Form::Cell { .. } => 4 * class_id as usize,
            _ => 0,
        };
        let values = std::array::from_fn(|column| self.boxes.get(row, first + column));
        let angle = self.angle.map_or(0.0, |angle| angle.get(row, 0));
        if !(values.iter().all(|value: &f32| value.is_finite()) && angle.is_finite()) {
            self.counts.non_finite += 1;
        } else if let Some(rect) = self.table.boxes.rect(values, row, self.network) {
            self.counts.fractional_class += u64::from(class != class_id as f32);
            self.found.push(Candidate {
                source: row as u32,
                class_id,
                confidence: score,
                rect,
                angle,
            });
        }
    }
}
