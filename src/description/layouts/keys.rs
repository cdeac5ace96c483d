//! What the user says of a detector's rows.

use serde::{Deserialize, Serialize};

use super::table::{Background, Curve, Form, Scores, Table, ThresholdRule};

/// What turns a model's scores into probabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activation {
    None,
    Sigmoid,
    /// It serves log-probabilities too.
    Softmax,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoxFormat {
    form: Form,
    is_y_first: bool,
}

impl BoxFormat {
    pub const CORNERS: Self = Self::new(Form::Corners, false);
    pub const CENTRE: Self = Self::new(Form::Centre, false);
    pub const NAMED: [(&str, Self); 6] = [
        ("xyxy", Self::CORNERS),
        ("yxyx", Self::new(Form::Corners, true)),
        ("cxcywh", Self::CENTRE),
        ("cycxhw", Self::new(Form::Centre, true)),
        ("xywh", Self::new(Form::CornerAndSize, false)),
        ("yxhw", Self::new(Form::CornerAndSize, true)),
    ];

    const fn new(form: Form, is_y_first: bool) -> Self {
        Self { form, is_y_first }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Units {
    Pixels,
    Fractions,
}

/// One of a matrix's two dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Axis {
    First,
    Last,
}

/// Some columns of an output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnRange {
    /// `None` is the first output.
    pub output: Option<String>,
    pub first: usize,
    /// `None` is the output's last column.
    pub last: Option<usize>,
}

/// The columns are for `decoder=custom`. The rest overrides any built-in detector's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowKeys {
    pub boxes: Option<ColumnRange>,
    pub scores: Option<ColumnRange>,
    pub class: Option<ColumnRange>,
    pub objectness: Option<ColumnRange>,
    pub angle: Option<ColumnRange>,
    pub keypoints: Option<ColumnRange>,
    pub candidate_axis: Option<Axis>,
    pub format: Option<BoxFormat>,
    pub units: Option<Units>,
    /// A classifier's too.
    pub activation: Option<Activation>,
    pub background: Option<Background>,
}

impl RowKeys {
    /// `None` where the table cannot be read as the keys say.
    pub fn adjust(&self, mut table: Table) -> Option<Table> {
        let boxes = &mut table.boxes;
        let is_relative = matches!(boxes.form, Form::Anchored | Form::Cell { .. });
        if is_relative && (self.format.is_some() || self.units.is_some()) {
            return None;
        }
        if let Some(format) = self.format {
            boxes.form = format.form;
            boxes.is_y_first = format.is_y_first;
        }
        if let Some(units) = self.units {
            boxes.normalised = units == Units::Fractions;
        }
        match self.activation {
            Some(Activation::Sigmoid) => table.curve = Curve::Sigmoid,
            Some(Activation::None | Activation::Softmax) => table.curve = Curve::Linear,
            None => {}
        }
        self.adjust_classes(table)
    }

    fn adjust_classes(&self, mut table: Table) -> Option<Table> {
        let had_softmax = matches!(table.scores, Scores::Softmax { .. });
        let has_softmax = (self.activation).map_or(had_softmax, |it| it == Activation::Softmax);
        if has_softmax == had_softmax && self.background.is_none() {
            return Some(table);
        }
        let skips_first = table.threshold_rule == ThresholdRule::NeverFirst;
        let (field, own) = match table.scores {
            _ if matches!(table.boxes.form, Form::Cell { .. }) => return None,
            Scores::Softmax { logits, background } => (logits, background),
            Scores::Each { scores } if skips_first => (scores, Background::First),
            Scores::Each { scores }
            | Scores::Best {
                scores,
                objectness: None,
            } => (scores, Background::None),
            Scores::Given { .. } if !has_softmax && self.background != Some(Background::Last) => {
                table.threshold_rule = threshold_rule(self.background?);
                return Some(table);
            }
            Scores::Given { .. } | Scores::Best { .. } => return None,
        };
        let background = self.background.unwrap_or(own);
        if background.classes(field.columns).is_empty() {
            return None;
        }
        table.threshold_rule = threshold_rule(background);
        table.scores = match background {
            _ if has_softmax => Scores::Softmax {
                logits: field,
                background,
            },
            Background::First => Scores::Each { scores: field },
            Background::Last => Scores::best(field.part(0, field.columns - 1)),
            Background::None => Scores::best(field),
        };
        if has_softmax {
            table.curve = Curve::Linear;
        }
        Some(table)
    }
}

fn threshold_rule(background: Background) -> ThresholdRule {
    match background {
        Background::First => ThresholdRule::NeverFirst,
        Background::None | Background::Last => ThresholdRule::Own,
    }
}
