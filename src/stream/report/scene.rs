//! All that is known of a frame as one JSON line, whichever elements found it.

use std::sync::Arc;

use serde::Serialize;

use super::json::{Class, Grid, VERSION, bounds};
use crate::stream::attach::{self, Scene};
use crate::values::zones::{Event, Zone};

#[derive(Serialize)]
pub(crate) struct SceneLine<'a> {
    version: u32,
    buffer: u64,
    pts: Option<u64>,
    source: u32,
    frame: i64,
    size: [u32; 2],
    objects: Vec<Object<'a>>,
    #[serde(flatten)]
    outputs: Outputs<'a>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    zones: &'a [Zone],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    events: &'a [Event],
}

impl<'a> SceneLine<'a> {
    pub fn new(scene: &'a Scene, buffer_number: u64) -> Self {
        let results = &scene.results;
        Self {
            version: VERSION,
            buffer: buffer_number,
            pts: scene.pts.map(gst::ClockTime::nseconds),
            source: scene.source,
            frame: scene.frame_num.map_or(buffer_number as i64, i64::from),
            size: results.size,
            objects: results.objects.iter().map(Object::new).collect(),
            outputs: Outputs::new(&results.outputs),
            zones: &results.zones,
            events: &results.events,
        }
    }

    pub fn to_json(&self) -> String {
        // Only a map with keys that are not strings could fail, and there is none.
        serde_json::to_string(self).unwrap_or_default()
    }
}

#[derive(Serialize)]
struct Object<'a> {
    component: i32,
    class_id: i32,
    label: Option<&'a str>,
    confidence: f32,
    r#box: [f32; 4],
    #[serde(skip_serializing_if = "Option::is_none")]
    angle: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    track: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    carried: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    zones: &'a [Arc<str>],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    keypoints: Vec<[f32; 3]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mask: Option<Grid>,
    #[serde(flatten)]
    outputs: Outputs<'a>,
}

impl<'a> Object<'a> {
    fn new(object: &'a attach::Object) -> Self {
        let keypoints = object.keypoints.iter();
        let runs = |mask: &attach::MaskData| {
            Grid::above(mask.threshold, [mask.width, mask.height], mask.values())
        };
        Self {
            component: object.component,
            class_id: object.class_id,
            label: object.label.as_deref(),
            confidence: object.confidence,
            r#box: bounds(object.rect),
            angle: (object.angle != 0.0).then_some(object.angle),
            parent: object.parent,
            track: object.track,
            carried: object.carried,
            zones: &object.zones,
            keypoints: keypoints.map(|at| [at.x, at.y, at.confidence]).collect(),
            mask: object.mask.as_ref().map(runs),
            outputs: Outputs::new(&object.outputs),
        }
    }
}

#[derive(Serialize)]
struct Outputs<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attributes: Vec<Attribute<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    class_map: Option<Grid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    embedding: Option<&'a [f32]>,
}

#[derive(Serialize)]
struct Attribute<'a> {
    component: i32,
    #[serde(flatten)]
    class: Class<'a>,
}

impl<'a> Outputs<'a> {
    fn new(outputs: &'a attach::Outputs) -> Self {
        let attribute = |it: &'a attach::Classified| Attribute {
            component: it.component,
            class: Class::new(&it.attribute),
        };
        let runs =
            |map: &attach::ClassMap| Grid::new([map.width, map.height], map.values(), |&it| it);
        Self {
            attributes: outputs.attributes.iter().map(attribute).collect(),
            class_map: outputs.class_maps.last().map(runs),
            embedding: outputs.embeddings.last().map(attach::Embedding::values),
        }
    }
}
