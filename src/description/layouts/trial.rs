//! What the values of a trial run say of a table.

use std::ops::RangeInclusive;

use super::anchors::Coding;
use super::field::{Columns, Field};
use super::model::Model;
use super::table::{Curve, Extra, Form, Scores, Table};
use crate::description::model_file::Ending;
use crate::values::tensor::NetworkSize;

/// With fewer rows, what they have in common may be chance.
const MANY_ROWS: usize = 50;
/// A network gives some odd boxes where it sees nothing.
const MOST_ODD_SHARE: f32 = 0.3;
/// Larger than any fraction of a picture, or than the logarithm of a box's side.
const MOST_FRACTION: f32 = 4.0;
const MOST_LOGARITHM: f32 = 12.0;

/// With room for rounding in fp16 and int8.
pub const PROBABILITIES: RangeInclusive<f32> = -0.01..=1.01;

pub fn is_probability(value: f32) -> bool {
    PROBABILITIES.contains(&value)
}

/// Pixels up to this far from the origin are more likely fractions, or offsets from a grid.
pub fn speck(network: NetworkSize) -> f32 {
    if network.width.min(network.height) >= 128 {
        MOST_FRACTION
    } else {
        1.5
    }
}

/// A table with the values of a trial run.
pub struct Trial<'a> {
    model: &'a Model<'a>,
    table: &'a Table,
    /// The rows that are not padding: their box is finite, and not all 0 or all -1.
    pub rows: Vec<(usize, [f32; 4])>,
}

impl<'a> Trial<'a> {
    /// Without a trial run, it has no rows.
    pub fn of(model: &'a Model<'a>, table: &'a Table) -> Self {
        let count = table.row_count.and_then(|field| model.tried(field));
        let used = count.map_or(table.rows, |it| table.rows.min(it.get(0, 0) as usize));
        let mut rows = Vec::new();
        if let Some(boxes) = model.tried(table.boxes.field) {
            for row in 0..used {
                let values: [f32; 4] = std::array::from_fn(|column| boxes.get(row, column));
                let is_padding = values == [0.0; 4] || values == [-1.0; 4];
                if !is_padding && values.iter().all(|value| value.is_finite()) {
                    rows.push((row, values));
                }
            }
        }
        Self { model, table, rows }
    }

    pub fn has_boxes(&self) -> bool {
        !self.rows.is_empty()
    }

    /// The share of the rows that pass the test. It is 0 where there are none.
    fn share(&self, test: impl Fn(usize, [f32; 4]) -> bool) -> f32 {
        let passed = self.rows.iter().filter(|&&(row, values)| test(row, values));
        passed.count() as f32 / self.rows.len().max(1) as f32
    }

    /// The share of the rows whose part of `field` passes the test.
    pub fn share_of(&self, field: Field, test: impl Fn(&Columns, usize) -> bool) -> f32 {
        let columns = self.model.tried(field);
        columns.map_or(0.0, |columns| self.share(|row, _| test(&columns, row)))
    }

    /// Whether any of a field's finite values passes the test.
    pub fn any(&self, field: Field, test: impl Fn(f32) -> bool) -> bool {
        let passes = |value: f32| value.is_finite() && test(value);
        self.share_of(field, |columns, row| columns.row(row).any(passes)) > 0.0
    }

    /// Each row's highest value in a field.
    pub fn peaks(&self, field: Field) -> Vec<f32> {
        let Some(columns) = self.model.tried(field) else {
            return Vec::new();
        };
        let peak = |row| columns.row(row).fold(f32::NEG_INFINITY, f32::max);
        self.rows.iter().map(|&(row, _)| peak(row)).collect()
    }

    /// Whether every box has its last two values above its first two, as corners do.
    pub fn has_only_corners(&self) -> bool {
        self.share(|_, [a, b, c, d]| c >= a && d >= b) == 1.0
    }

    /// Whether the rows were picked and ranked: their scores fall, to the end or to padding.
    pub fn is_ranked(&self) -> bool {
        let scores = self.peaks(self.table.scores.field());
        let falls = scores.windows(2).filter(|pair| pair[0] > pair[1]).count();
        let is_leading = self
            .rows
            .last()
            .is_some_and(|last| last.0 + 1 == self.rows.len());
        let is_padded = self.table.rows >= 2 * self.rows.len().max(5);
        is_leading && scores.is_sorted_by(|a, b| a >= b) && (falls >= 8 || is_padded)
    }

    /// Whether a field's values sum to 1 in nearly every row.
    pub fn sums_to_one(&self, field: Field) -> bool {
        let is_one = |columns: &Columns, row| (columns.row(row).sum::<f32>() - 1.0).abs() < 0.02;
        field.columns > 1 && self.share_of(field, is_one) > 0.9
    }

    /// Why the values cannot be what the table takes them for.
    pub fn fault(&self) -> Option<&'static str> {
        self.fault_of_scores()
            .or_else(|| self.fault_of_boxes())
            .or_else(|| self.fault_of_extras())
    }

    fn fault_of_scores(&self) -> Option<&'static str> {
        let table = self.table;
        let scores = table.scores.field();
        let takes_logits =
            table.curve == Curve::Sigmoid || matches!(table.scores, Scores::Softmax { .. });
        let ending = self.model.ending(scores.output);
        let is_softmax = matches!(ending, Ending::Softmax | Ending::LogSoftmax);
        let is_improbable = |field| !takes_logits && self.any(field, |it| !is_probability(it));
        match table.scores {
            _ if is_softmax && scores.output == table.boxes.field.output => {
                Some("a softmax makes its boxes")
            }
            _ if takes_logits && matches!(ending, Ending::Softmax | Ending::Sigmoid) => {
                Some("its logits are probabilities")
            }
            _ if is_improbable(scores) => Some("its scores are outside 0 to 1"),
            Scores::Best {
                objectness: Some(field),
                ..
            } if is_improbable(field) => Some("its objectness is outside 0 to 1"),
            Scores::Given { class, .. } if self.any(class, |id| id.fract() != 0.0) => {
                Some("its classes are not whole numbers")
            }
            _ => None,
        }
    }

    fn fault_of_boxes(&self) -> Option<&'static str> {
        let boxes = &self.table.boxes;
        if let Some(anchors) = &self.table.anchors {
            let large = self.share(|_, [.., c, d]| c.max(d) > MOST_LOGARITHM);
            let is_decoded = anchors.coding == Coding::Offsets && large > MOST_ODD_SHARE;
            return is_decoded.then_some("its boxes are not relative to a grid");
        }
        if matches!(boxes.form, Form::Cell { .. }) {
            return None;
        }
        let network = self.model.network;
        let within = |most: f32| self.share(|_, values| values.iter().all(|it| it.abs() <= most));
        let is_inverted = |_, [a, b, c, d]: [f32; 4]| match boxes.form {
            Form::Corners => c < a || d < b,
            _ => c < 0.0 || d < 0.0,
        };
        let is_many = self.rows.len() >= MANY_ROWS;
        if !boxes.normalised && within(speck(network)) > 0.9 {
            Some("its boxes are specks at the origin")
        } else if boxes.normalised && self.has_boxes() && within(MOST_FRACTION) < 0.5 {
            Some("its boxes are far larger than the picture")
        } else if self.share(is_inverted) > MOST_ODD_SHARE {
            Some("its boxes are inverted")
        } else if boxes.form != Form::Corners && is_many && self.has_only_corners() {
            Some("its boxes are corners")
        } else {
            None
        }
    }

    fn fault_of_extras(&self) -> Option<&'static str> {
        let table = self.table;
        let is_turn = |angle: f32| angle.abs() <= std::f32::consts::TAU;
        if table
            .angle
            .is_some_and(|field| self.any(field, |it| !is_turn(it)))
        {
            return Some("its angles are not radians");
        }
        let Extra::Keypoints { field, .. } = table.extra else {
            return None;
        };
        let are_pixels = table.anchors.is_none() && !table.boxes.normalised;
        let speck = speck(self.model.network);
        let are_specks = self.has_boxes() && !self.any(field, |it| it.abs() > speck);
        (are_pixels && are_specks).then_some("its keypoints are specks at the origin")
    }
}
