//! `decoder=auto`: the one layout that the evidence points to, or a refusal with the lines to add.

use strum::VariantArray;

use super::families::Layout;
use super::family::Likeness;
use super::keys::{Activation, BoxFormat, RowKeys, Units};
use super::model::{Model, list};
use super::reading::{Grid, Reading};
use super::scoring::Scoring;
use crate::values::error::{Error, Result, error};
use crate::values::log::DECODE;

type Change = fn(&mut RowKeys);

/// The ways in which an export most often departs from its family.
const VARIATIONS: [(&str, Change); 5] = [
    ("box-units=fractions", |it| {
        it.units = Some(Units::Fractions)
    }),
    ("box-units=pixels", |it| it.units = Some(Units::Pixels)),
    ("box-format=xyxy", |it| it.format = Some(BoxFormat::CORNERS)),
    ("box-format=cxcywh", |it| {
        it.format = Some(BoxFormat::CENTRE)
    }),
    ("activation=sigmoid", |it| {
        it.activation = Some(Activation::Sigmoid)
    }),
];

const OTHER_WAYS: &str = "describe a detector's rows with decoder=custom (see docs/models.md), or \
    name a custom parser, or set `decoder=raw` to get the tensors undecoded";

struct Match {
    layout: Layout,
    reading: Reading,
}

pub struct Choice {
    pub layout: Layout,
    /// Whether only the number of names in the label file has settled it.
    pub is_by_labels: bool,
}

impl From<Layout> for Choice {
    fn from(layout: Layout) -> Self {
        Self {
            layout,
            is_by_labels: false,
        }
    }
}

/// Whether the values of a trial run have a say in how this model is read.
pub fn needs_trial(asked: Layout, model: &Model) -> bool {
    match asked {
        Layout::Auto => true,
        Layout::RtDetrUltralytics => model.matrices().any(|it| it.field.columns == 6),
        Layout::Classifier => !(0..model.outputs.len()).all(|it| Scoring::is_told(model, it)),
        Layout::Mask | Layout::Matte | Layout::DbText => !Scoring::is_told(model, 0),
        Layout::Segmentation => Grid::of_plane(model.outputs, 0).is_some(),
        Layout::Ctc => true,
        _ => false,
    }
}

/// The layout that was asked for, or for `auto` one whose reading is `wanted`. The number of
/// `labels` in the label file only settles a tie.
pub fn recognise(
    asked: Layout,
    model: &Model,
    labels: Option<usize>,
    wanted: impl Fn(&Reading) -> bool,
) -> Result<Choice> {
    if asked != Layout::Auto {
        return Ok(as_asked(asked, model, labels));
    }
    let (likeness, matches) = likeliest(model, &wanted);
    if let (Likeness::Evident, [only]) = (likeness, &matches[..]) {
        return Ok(only.layout.into());
    }
    if let Some(layout) = by_classes(model, &matches) {
        return Ok(layout.into());
    }
    if model.classes.is_none() && labels.is_some() {
        let labelled = Model {
            classes: labels,
            ..*model
        };
        if let Some(layout) = by_classes(&labelled, &likeliest(&labelled, &wanted).1) {
            return Ok(Choice {
                layout,
                is_by_labels: true,
            });
        }
    }
    Err(refusal(model, &matches))
}

fn as_asked(layout: Layout, model: &Model, labels: Option<usize>) -> Choice {
    // Ultralytics' metadata is the same for both of its RT-DETR's layouts.
    let older = Layout::RtDetrScores;
    let is_older = |reading| older.likeness(model, &reading) != Likeness::Unlike;
    if layout == Layout::RtDetrUltralytics && older.read(model).is_some_and(is_older) {
        return older.into();
    }
    // Where the classes end and the keypoints begin may be open, for example.
    let labelled = Model {
        classes: model.classes.or(labels),
        ..*model
    };
    let is_by_labels = layout.read(&labelled).is_some_and(|reading| {
        labels == reading.classes(model.outputs) && Some(reading) != layout.read(model)
    });
    Choice {
        layout,
        is_by_labels,
    }
}

/// The evident layouts, or without any the possible ones.
fn likeliest(model: &Model, wanted: impl Fn(&Reading) -> bool) -> (Likeness, Vec<Match>) {
    let mut best = Likeness::Possible;
    let mut matches = Vec::new();
    for &layout in Layout::VARIANTS {
        let Some(reading) = layout.read(model).filter(&wanted) else {
            continue;
        };
        let likeness = layout.likeness(model, &reading);
        gst::debug!(DECODE, "The shapes fit decoder={layout}: {likeness:?}");
        if likeness > best {
            best = likeness;
            matches.clear();
        }
        if likeness == best {
            matches.push(Match { layout, reading });
        }
    }
    (best, matches)
}

/// The only match with as many classes as the model is said to have.
fn by_classes(model: &Model, matches: &[Match]) -> Option<Layout> {
    let classes = model.classes?;
    let agrees = |it: &&Match| it.reading.has_classes(model.outputs, classes);
    match matches.iter().filter(agrees).collect::<Vec<_>>()[..] {
        [only] => Some(only.layout),
        _ => None,
    }
}

fn refusal(model: &Model, matches: &[Match]) -> Error {
    let outputs = list(model.outputs);
    let choices = if matches.is_empty() {
        near_misses(model)
    } else {
        advice(matches, "")
    };
    let finding = match matches.len() {
        _ if choices.is_empty() => {
            return error!(
                Model,
                "no built-in decoder is known to read these outputs: {outputs}. You can \
                 {OTHER_WAYS}"
            );
        }
        0 => "fit no decoder as the settings stand",
        1 => "fit a decoder, but other kinds of model have such outputs too",
        _ => "fit more than one decoder",
    };
    error!(
        Config,
        "the outputs ({outputs}) {finding}. Add to the config, or to the `keys` property: {}. \
         For another kind of model, {OTHER_WAYS}",
        choices.join("; or ")
    )
}

/// What fits but for the network type, or with one more key.
fn near_misses(model: &Model) -> Vec<String> {
    let mut choices = advice(&likeliest(model, |_| true).1, "");
    for (line, change) in VARIATIONS {
        let mut keys = model.keys.clone();
        change(&mut keys);
        let varied = Model {
            keys: &keys,
            ..*model
        };
        let (likeness, matches) = likeliest(&varied, |it| matches!(it, Reading::Objects(_)));
        if choices.is_empty() && likeness == Likeness::Evident {
            choices = advice(&matches, &format!(" {line}"));
        }
    }
    choices
}

fn advice(matches: &[Match], more: &str) -> Vec<String> {
    let layouts = matches.iter().map(|it| it.layout);
    let choice = |layout: Layout| format!("`decoder={layout}{more}` for {}", layout.models());
    layouts.map(choice).collect()
}
