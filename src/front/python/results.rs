//! Scenes as Python's dictionaries. `_fields.py` describes them from the other side.

use anyhow::Result;
use pyo3::prelude::*;

use super::memory::{DeviceTensor, Memory};
use super::raise;
use crate::stream::attach::{Detail, Object, Outputs, Scene};
use crate::values::results::Rect;

#[derive(IntoPyObject)]
pub struct FrameFields {
    size: [u32; 2],
    source: u32,
    number: Option<i32>,
    time: Option<f64>,
    inferred: bool,
    objects: Vec<ObjectFields>,
    outputs: OutputFields,
    /// Each with its name, and its counts inside, in and out.
    zones: Vec<(String, u64, u64, u64)>,
    events: Vec<EventFields>,
    pixels: Option<Memory>,
}

#[derive(IntoPyObject)]
struct ObjectFields {
    corners: [f32; 4],
    angle: f32,
    score: f32,
    class_id: i32,
    label: Option<String>,
    component: i32,
    parent: Option<usize>,
    /// DeepStream's mark of no track is -1 too.
    track: i64,
    carried: bool,
    zones: Vec<String>,
    keypoints: Vec<[f32; 3]>,
    /// Its rows and columns, its threshold and its cells.
    mask: Option<([u32; 2], f32, Memory)>,
    outputs: OutputFields,
}

#[derive(IntoPyObject)]
struct OutputFields {
    /// Each with its label, class, score and component.
    attributes: Vec<(Option<String>, u32, f32, i32)>,
    /// Each with its kind, its rows and columns, the corners of its area and its cells.
    maps: Vec<(&'static str, [u32; 2], [f32; 4], Memory)>,
    embedding: Option<Memory>,
    tensors: Vec<TensorFields>,
}

#[derive(IntoPyObject)]
struct TensorFields {
    name: String,
    component: i32,
    kind: &'static str,
    shape: Vec<usize>,
    host: Option<Memory>,
    device: Option<DeviceTensor>,
}

#[derive(IntoPyObject)]
struct EventFields {
    kind: &'static str,
    zone: String,
    track: i64,
    label: Option<String>,
    seconds: Option<f64>,
}

fn corners(rect: Rect) -> [f32; 4] {
    let [right, bottom] = rect.end();
    [rect.left, rect.top, right, bottom]
}

fn text(label: &Option<std::sync::Arc<str>>) -> Option<String> {
    label.as_deref().map(str::to_owned)
}

impl FrameFields {
    pub fn new(scene: &Scene, pixels: Option<image::RgbImage>) -> Result<Self> {
        let results = &scene.results;
        let zones = results.zones.iter();
        let events = results.events.iter().map(|event| EventFields {
            kind: event.kind.into(),
            zone: event.zone.to_string(),
            track: event.track as i64,
            label: text(&event.label),
            seconds: event.seconds,
        });
        Ok(Self {
            size: results.size,
            source: scene.source,
            number: scene.frame_num,
            time: scene.pts.map(gst::ClockTime::seconds_f64),
            inferred: scene.is_inferred(),
            objects: results
                .objects
                .iter()
                .map(ObjectFields::new)
                .collect::<Result<_>>()?,
            outputs: OutputFields::new(&results.outputs)?,
            zones: zones
                .map(|it| (it.name.to_string(), it.inside, it.r#in, it.out))
                .collect(),
            events: events.collect(),
            pixels: pixels.map(|it| Memory(glib::Bytes::from_owned(it.into_raw()))),
        })
    }

    pub fn of_all(scenes: &[Scene]) -> PyResult<Vec<Self>> {
        scenes
            .iter()
            .map(|scene| Self::new(scene, None).map_err(raise))
            .collect()
    }
}

impl ObjectFields {
    fn new(object: &Object) -> Result<Self> {
        let (keypoints, mask) = (object.keypoints.iter(), object.mask.as_ref());
        Ok(Self {
            corners: corners(object.rect),
            angle: object.angle,
            score: object.confidence,
            class_id: object.class_id,
            label: text(&object.label),
            component: object.component,
            parent: object.parent,
            track: object.track.map_or(-1, |track| track as i64),
            carried: object.carried,
            zones: object.zones.iter().map(ToString::to_string).collect(),
            keypoints: keypoints.map(|at| [at.x, at.y, at.confidence]).collect(),
            mask: mask.map(|it| ([it.height, it.width], it.threshold, Memory(it.data.clone()))),
            outputs: OutputFields::new(&object.outputs)?,
        })
    }
}

impl OutputFields {
    fn new(outputs: &Outputs) -> Result<Self> {
        let attributes = outputs.attributes.iter().map(|class| {
            let own = &class.attribute;
            (
                text(&own.label),
                own.class_id,
                own.confidence,
                class.component,
            )
        });
        let class_maps = outputs.class_maps.iter().map(|map| {
            (
                "classes",
                [map.height, map.width],
                corners(map.area),
                Memory(map.data.clone()),
            )
        });
        let other_maps = outputs.maps.iter().map(|map| {
            (
                map.kind.into(),
                [map.height, map.width],
                corners(map.area),
                Memory(map.data.clone()),
            )
        });
        let tensors = outputs.tensors.iter().map(|tensor| {
            // With `disable-output-host-copy`, the host has none of it.
            let is_on_host = !tensor.data.is_empty() || tensor.dims.contains(&0);
            Ok(TensorFields {
                name: tensor.name.clone(),
                component: tensor.component,
                kind: tensor.type_name(),
                shape: tensor.dims.clone(),
                host: is_on_host.then(|| Memory(tensor.data.clone())),
                device: DeviceTensor::of(tensor)?,
            })
        });
        Ok(Self {
            attributes: attributes.collect(),
            maps: class_maps.chain(other_maps).collect(),
            embedding: outputs.embeddings.last().map(|it| Memory(it.data.clone())),
            tensors: tensors.collect::<Result<_>>()?,
        })
    }
}

/// The frames of the `GstBuffer` at this address, which the caller must hold.
#[pyfunction]
pub fn read(py: Python<'_>, address: usize) -> PyResult<Vec<FrameFields>> {
    // Another thread may have the batch's lock, and be waiting for the GIL.
    py.detach(|| {
        // SAFETY: the package has checked the type of the object that it holds.
        let buffer = unsafe { gst::BufferRef::from_ptr(address as *const _) };
        FrameFields::of_all(&Scene::read(buffer, None, Detail::Everything).map_err(raise)?)
    })
}
