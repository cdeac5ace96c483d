//! Results on buffers without batch meta. `RsInferMeta` holds all of them; GStreamer's standard
//! metas get what they can express, and give the objects that other elements found.

mod analytics;
pub(super) mod edit;
mod fields;
mod follow;
mod meta;
mod model;
mod movement;
mod registration;
mod roi;
mod scaler;
mod structure;
mod zones;

pub use model::{
    ClassMap, Classified, Embedding, FrameResults, MapData, MaskData, Object, Outputs, TensorData,
};
pub(crate) use registration::register;
pub(crate) use scaler::watch_pipeline_of;
pub(crate) use zones::encode_event;

use self::analytics::Analytics;
use super::{Finding, FrameEntry, ObjectEntry, ObjectHandle, Snapshot, Target, Wanted};
use crate::description::spec::{ModelSpec, StreamSpec};
use crate::values::error::{Result, bail};
use crate::values::results::{Decoded, Detection, Rect};
use crate::values::tensor::NetworkSize;

impl FrameResults {
    /// What the rsinfer elements upstream attached. `None` if they attached nothing, or if the
    /// buffer has `NvDsBatchMeta`, which holds the results instead.
    pub fn of(buffer: &gst::BufferRef) -> Option<Self> {
        meta::get(buffer).map(structure::decode)
    }

    /// Those results at the frame's present size, followed by other elements' objects, and with
    /// the ids of a tracker.
    pub(crate) fn gather(buffer: &gst::BufferRef, frame_size: Option<[u32; 2]>) -> Self {
        Self::gather_with_departed(buffer, frame_size).0
    }

    /// Also gives the objects that have left the picture.
    fn gather_with_departed(
        buffer: &gst::BufferRef,
        frame_size: Option<[u32; 2]>,
    ) -> (Self, Vec<Object>) {
        let fields = meta::get(buffer);
        let mut results = fields.map(structure::decode).unwrap_or_default();
        let mut departed = fields.map(structure::decode_departed).unwrap_or_default();
        if let Some(size) = frame_size {
            // Under a crop meta, the standard metas describe the whole buffer.
            let whole = follow::pending_crop(buffer).map_or(size, |crop| crop.old_size);
            departed.extend(follow::fit(&mut results, buffer, whole));
        }
        results.add_standard_metas(buffer, &departed);
        if let Some(size) = frame_size {
            departed.extend(follow::fit(&mut results, buffer, size));
        }
        (results, departed)
    }

    /// Objects that have left the picture may still be in those metas, and must not come back as
    /// another element's.
    fn add_standard_metas(&mut self, buffer: &gst::BufferRef, departed: &[Object]) {
        let objects = &mut self.objects;
        let stand_ins = objects.len()..objects.len() + departed.len();
        objects.extend_from_slice(departed);
        // An element that writes both kinds describes the same objects twice.
        if let Some(analytics) = Analytics::get() {
            analytics.read(buffer, objects);
        }
        let from_analytics = |object: &Object| object.is_foreign() && object.analytics_id.is_some();
        if !objects.iter().any(from_analytics) {
            roi::read(buffer, objects);
        }
        objects.drain(stand_ins);
    }
}

pub fn read(buffer: &gst::BufferRef, wanted: Wanted, frame_size: Option<[u32; 2]>) -> Snapshot {
    let mut frame = FrameEntry::default();
    if wanted == Wanted::Objects {
        let objects = FrameResults::gather(buffer, frame_size).objects;
        let entry = |(index, object): (usize, Object)| ObjectEntry {
            handle: ObjectHandle(index),
            rect: object.rect,
            angle: object.angle,
            keypoints: object.keypoints,
            class_id: object.class_id,
            component: object.component,
            track: object.track,
        };
        frame.objects = objects.into_iter().enumerate().map(entry).collect();
    }
    Snapshot {
        batched: false,
        frames: vec![frame],
        tensors: Vec::new(),
    }
}

pub struct Writer {
    component: i32,
    masks: bool,
    classifier_type: Option<String>,
    /// The network's size, where pictures keep their aspect ratio in it.
    letterbox: Option<NetworkSize>,
    symmetric_padding: bool,
}

impl Writer {
    pub fn new(model: &ModelSpec, stream: &StreamSpec, network: NetworkSize, masks: bool) -> Self {
        register();
        Self {
            component: stream.element.unique_id as i32,
            masks,
            classifier_type: stream.output.classifier_type.clone(),
            letterbox: model.input.maintain_aspect_ratio.then_some(network),
            symmetric_padding: model.input.symmetric_padding,
        }
    }

    pub fn write(&self, buffer: &mut gst::BufferRef, findings: &[Finding]) -> Result<()> {
        let frame_size = findings.first().map(|finding| finding.frame_size);
        let (mut results, departed) = FrameResults::gather_with_departed(buffer, frame_size);
        let first_object = results.objects.len();
        let mut additions = Additions::default();
        for finding in findings {
            let owner = match finding.target {
                Target::Frame(_) => None,
                Target::Part(_, rect) => {
                    results.objects.push(self.part(rect));
                    Some(results.objects.len() - 1)
                }
                Target::Object(_, ObjectHandle(index)) if index < first_object => Some(index),
                _ => bail!(Input, "the buffer lost an object during inference"),
            };
            self.add(&mut results, &mut additions, owner, finding);
        }
        additions
            .objects
            .extend(first_object..results.objects.len());
        store(buffer, results, &additions, &departed)
    }

    fn add(
        &self,
        results: &mut FrameResults,
        additions: &mut Additions,
        owner: Option<usize>,
        finding: &Finding,
    ) {
        if let Decoded::Detections(detections) = &finding.decoded {
            let objects = detections.iter().map(|found| self.object(found, owner));
            results.objects.extend(objects);
            if !results.detectors.contains(&self.component) {
                results.detectors.push(self.component);
            }
        }
        let (shown, outputs) = match owner.map(|index| &mut results.objects[index]) {
            Some(object) => (object.rect, &mut object.outputs),
            None => (results.frame(), &mut results.outputs),
        };
        match &finding.decoded {
            Decoded::Classification(result) => {
                for attribute in &result.attributes {
                    let classified = Classified {
                        component: self.component,
                        classifier_type: self.classifier_type.clone(),
                        attribute: attribute.clone(),
                    };
                    additions.attributes.push((owner, classified.clone()));
                    outputs.attributes.push(classified);
                }
            }
            Decoded::Segmentation(maps) => {
                let map = ClassMap::new(self.component, maps, self.padded(shown));
                outputs.class_maps.push(map);
            }
            Decoded::Map(map) => outputs.maps.push(MapData::new(self.component, map)),
            Decoded::Embedding(values) => {
                outputs
                    .embeddings
                    .push(Embedding::new(self.component, values));
            }
            Decoded::Detections(_) | Decoded::Unparsed => {}
        }
        for tensor in finding.tensors.iter().flatten() {
            let tensor = TensorData::new(self.component, tensor);
            if owner.is_none() {
                additions.tensors.push(tensor.clone());
            }
            outputs.tensors.push(tensor);
        }
    }

    /// The network's whole input in frame coordinates: what it was shown, and any padding.
    fn padded(&self, shown: Rect) -> Rect {
        let Some(network) = self.letterbox else {
            return shown;
        };
        let aspect = network.width as f32 / network.height as f32;
        let width = shown.width.max(shown.height * aspect);
        let height = shown.height.max(shown.width / aspect);
        let before = if self.symmetric_padding { 0.5 } else { 0.0 };
        Rect {
            left: shown.left - (width - shown.width) * before,
            top: shown.top - (height - shown.height) * before,
            width,
            height,
        }
    }

    fn part(&self, rect: Rect) -> Object {
        Object {
            component: self.component,
            class_id: -1,
            confidence: 1.0,
            rect,
            ..Object::default()
        }
    }

    fn object(&self, detection: &Detection, parent: Option<usize>) -> Object {
        let mask = detection.mask.as_ref().filter(|_| self.masks);
        Object {
            component: self.component,
            class_id: detection.class_id as i32,
            label: detection.label.clone(),
            confidence: detection.confidence,
            rect: detection.rect,
            angle: detection.angle,
            parent,
            mask: mask.map(MaskData::new),
            keypoints: detection.keypoints.clone(),
            ..Object::default()
        }
    }
}

fn store(
    buffer: &mut gst::BufferRef,
    mut results: FrameResults,
    additions: &Additions,
    departed: &[Object],
) -> Result<()> {
    let analytics = Analytics::get();
    roi::write(buffer, &mut results, additions, analytics.is_none());
    if let Some(analytics) = analytics {
        analytics.write(buffer, &mut results, additions);
    }
    meta::set(buffer, |fields| {
        structure::encode(&results, fields);
        structure::encode_departed(departed, fields);
    })
}

/// What one write added, and so what the standard metas still lack.
#[derive(Default)]
struct Additions {
    /// Their indices.
    objects: Vec<usize>,
    /// With the index of their object; `None` is the frame.
    attributes: Vec<(Option<usize>, Classified)>,
    /// The frame's.
    tensors: Vec<TensorData>,
}

/// The standard metas name a class by a quark: its label, else its number.
fn class_name(label: Option<&str>, class_id: i64) -> glib::Quark {
    match label {
        Some(label) => fields::interned(super::c_text(label)),
        None => fields::interned(&class_id.to_string()),
    }
}

/// The text of a quark that another element set, which may be 0.
fn quark_text(quark: glib::ffi::GQuark) -> Option<std::sync::Arc<str>> {
    // SAFETY: GLib returns null or a static C string.
    let text = unsafe {
        let text = glib::ffi::g_quark_to_string(quark);
        (!text.is_null()).then(|| std::ffi::CStr::from_ptr(text))
    };
    text.map(|text| text.to_string_lossy().into())
}
