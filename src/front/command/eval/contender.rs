//! One setting of the model: what it finds in each picture, and the figures that this gives.

use anyhow::{Context, Result, anyhow, bail, ensure};
use gst::prelude::*;

use super::classes::{Classes, Matching};
use super::data_set::{DataSet, Picture};
use super::precision::{self, Guess};
use super::report::{ClassFigures, Figures, Named};
use crate::description::config::NetworkType;
use crate::front::command::difference::Finding;
use crate::front::command::options::Prepared;
use crate::front::command::reading::Reading;
use crate::front::command::terminal;
use crate::front::element::RsInfer;

/// Average precision is over the whole curve, so nearly all is kept.
const DETECTOR_THRESHOLD: f32 = 0.001;

pub struct Contender {
    reading: Reading,
    classes: Classes,
    component: i32,
    threshold: f32,
    has_boxes: bool,
    pub seen: Vec<Seen>,
}

/// What the model said of one picture.
pub struct Look {
    size: [u32; 2],
    pub findings: Vec<Finding>,
}

/// The same, in the data set's classes.
pub struct Seen {
    /// The picture's.
    pub index: usize,
    size: [u32; 2],
    /// For a classifier, its best class at most.
    pub guesses: Vec<Guess>,
}

impl Contender {
    pub fn start(
        prepared: Prepared,
        set: &DataSet,
        threshold: Option<f32>,
        matching: Option<Matching>,
    ) -> Result<Self> {
        let element = prepared.element;
        let has_boxes = set.has_boxes();
        let threshold = threshold.unwrap_or(if has_boxes { DETECTOR_THRESHOLD } else { 0.0 });
        element.set_property("threshold", threshold);
        // A config may have been written for another model's objects.
        element.set_property_from_str("process-mode", "primary");
        let reading = Reading::start(vec![element.clone()], terminal::tell_news)?;
        let model = element.downcast_ref::<RsInfer>().and_then(RsInfer::model);
        let model = model.context("rsinfer is not the element of this build")?;
        match (model.spec().decode.network_type, has_boxes) {
            (NetworkType::Detector | NetworkType::InstanceSegmentation, true) => {}
            (NetworkType::Classifier, false) => ensure!(
                model.signature().outputs.len() == 1,
                "the classifier has several outputs, and the folders can be for only one"
            ),
            (_, true) => bail!("the data set has boxes, but the model is no detector"),
            (_, false) => {
                bail!("the data set has a folder for each class, but the model is no classifier")
            }
        }
        Ok(Self {
            classes: Classes::pair(set, &model.class_names()?, matching)?,
            component: element.property::<u32>("unique-id") as i32,
            reading,
            threshold,
            has_boxes,
            seen: Vec::new(),
        })
    }

    /// The inner error is that of a bad picture.
    pub fn look_at(&mut self, picture: &Picture) -> Result<Result<Look>> {
        let results = match self.reading.read_picture(&picture.file)? {
            Ok(frame) => frame.scene()?.results,
            Err(cause) => return Ok(Err(cause)),
        };
        let [width, height] = results.size;
        if let Some([stated_width, stated_height]) = picture.size.filter(|it| *it != results.size) {
            return Ok(Err(anyhow!(
                "upright, it is {width}x{height}, but its boxes are for {stated_width}x{stated_height}"
            )));
        }
        ensure!(
            results.objects.iter().all(|object| object.angle == 0.0),
            "the model finds turned boxes, and only upright ones can be measured"
        );
        let mut findings = Finding::all_in(&results, self.component);
        findings.retain(|finding| finding.is_object_or_class());
        findings.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        if !self.has_boxes {
            findings.truncate(1);
        }
        Ok(Ok(Look {
            size: results.size,
            findings,
        }))
    }

    pub fn note(&mut self, index: usize, look: &Look) {
        let guess = |finding: &Finding| {
            let rect = finding.rect;
            Some(Guess {
                class: self.classes.of(finding)?,
                bounds: [rect.left, rect.top, rect.width, rect.height].map(f64::from),
                score: finding.confidence.into(),
            })
        };
        let guesses = look.findings.iter().filter_map(guess).collect();
        self.seen.push(Seen {
            index,
            size: look.size,
            guesses,
        });
    }

    pub fn figures(&self, set: &DataSet) -> Figures {
        let (overall, classes) = if self.has_boxes {
            let pictures = self.seen.iter().map(|seen| {
                (
                    set.truths_of(seen.index, seen.size).collect(),
                    &seen.guesses[..],
                )
            });
            precision::measure(pictures, set.classes.len())
        } else {
            self.top_1(set)
        };
        Figures {
            pictures: self.seen.len(),
            threshold: self.threshold,
            overall,
            classes,
        }
    }

    fn top_1(&self, set: &DataSet) -> (Named, Vec<Option<ClassFigures>>) {
        let (mut right, mut all) = (vec![0; set.classes.len()], vec![0; set.classes.len()]);
        for seen in &self.seen {
            let class = set.pictures[seen.index].truths[0].class;
            all[class] += 1;
            right[class] += usize::from(seen.guesses.iter().any(|it| it.class == class));
        }
        let figure = |right: usize, all: usize| vec![("top-1", right as f64 / all as f64)];
        let class = |(&right, &count): (&usize, &usize)| {
            (count > 0).then(|| ClassFigures {
                count,
                figures: figure(right, count),
            })
        };
        let classes = right.iter().zip(&all).map(class).collect();
        (figure(right.iter().sum(), self.seen.len()), classes)
    }
}
