//! One frame twice, side by side, with what each run found in it.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result};
use gst_video::VideoFormat;
use image::{RgbImage, imageops};

use super::Finding;
use super::finding::{Content, MAP_SIDE};
use crate::front::command::files::Draft;
use crate::front::command::terminal;
use crate::front::flow::{Frame, Reader, Step};
use crate::stream::attach::{ClassMap, Classified, Detail, FrameResults, Object, Scene};
use crate::values::results::Attribute;

/// In front of the label of a finding that the other run has not.
const MARK: &str = "! ";

pub struct Side<'a> {
    pub title: &'a str,
    pub findings: &'a [Finding],
    pub agrees: &'a [bool],
}

pub struct Illustrator {
    overlay: Reader,
    /// Findings with a confidence from 0 up to this are not drawn.
    least_confidence: f32,
}

impl Illustrator {
    pub fn new(least_confidence: f32) -> Result<Self> {
        let overlay = gst::ElementFactory::make("rsinferoverlay").build()?;
        Ok(Self {
            overlay: Reader::start(&[overlay], terminal::tell_news)?,
            least_confidence,
        })
    }

    pub fn write(&mut self, path: &Path, frame: &RgbImage, sides: [Side; 2]) -> Result<()> {
        let mut both = RgbImage::new(2 * frame.width(), frame.height());
        for (index, side) in (0..).zip(&sides) {
            let left = index * i64::from(frame.width());
            imageops::replace(&mut both, &self.draw(frame, side)?, left, 0);
        }
        let mut png = Cursor::new(Vec::new());
        both.write_to(&mut png, image::ImageFormat::Png)?;
        Draft::save(path, png.get_ref())
    }

    fn draw(&mut self, pixels: &RgbImage, side: &Side) -> Result<RgbImage> {
        let size = [pixels.width(), pixels.height()];
        let mut frame = Frame::packed(pixels.as_raw().clone(), VideoFormat::Rgb, size)?;
        let mut scenes = Scene::read(&frame.buffer, Some(size), Detail::Objects)?;
        self.describe(side, &mut scenes[0].results);
        Scene::write(scenes, frame.buffer.make_mut())?;
        self.overlay.feed(vec![frame])?;
        let mut drawn = None;
        loop {
            match self.overlay.next()? {
                Step::Frame(frame) => drawn = Some(frame.rgb()?),
                Step::Waiting => {}
                Step::End(_) => return drawn.context("the overlay gave no picture"),
            }
        }
    }

    fn describe(&self, side: &Side, results: &mut FrameResults) {
        results
            .outputs
            .attributes
            .push(caption(side.title.into(), f32::NAN));
        for (finding, &agrees) in side.findings.iter().zip(side.agrees) {
            if (0.0..self.least_confidence).contains(&finding.confidence) {
                continue;
            }
            let name = finding.name.as_deref().map(str::to_owned);
            let name = name.unwrap_or_else(|| format!("class {}", finding.class_id));
            let label = if agrees {
                name
            } else {
                MARK.to_owned() + &name
            };
            let mut angle = 0.0;
            match &finding.content {
                Content::Object { angle: own, .. } => angle = *own,
                Content::ClassMap(cells) => {
                    results.outputs.class_maps.push(class_map(finding, cells))
                }
                Content::Class | Content::Values(_) => {}
            }
            if finding.rect == results.frame() {
                results
                    .outputs
                    .attributes
                    .push(caption(label, finding.confidence));
                continue;
            }
            results.objects.push(Object {
                class_id: finding.class_id as i32,
                label: Some(label.into()),
                confidence: finding.confidence,
                rect: finding.rect,
                angle,
                ..Object::default()
            });
        }
    }
}

fn caption(text: String, confidence: f32) -> Classified {
    Classified {
        component: 0,
        classifier_type: None,
        attribute: Attribute {
            index: 0,
            class_id: 0,
            confidence,
            label: Some(text.into()),
        },
    }
}

fn class_map(finding: &Finding, cells: &[i32]) -> ClassMap {
    ClassMap {
        component: 0,
        classes: cells
            .iter()
            .max()
            .map_or(0, |&most| most.saturating_add(1) as u32),
        width: MAP_SIDE,
        height: MAP_SIDE,
        area: finding.rect,
        data: bytemuck::cast_slice::<i32, u8>(cells).into(),
        probabilities: None,
    }
}
