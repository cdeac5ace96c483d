//! Reads the results in a batch meta, whether rsinfer or nvinfer wrote them.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;

use super::outputs;
use super::payload::Zones;
use super::read::object_entry;
use crate::foreign::deepstream::{Api, LockedBatch, entries, sys};
use crate::stream::attach::scene::{ANY_DETECTOR, NO_CONFIDENCE};
use crate::stream::attach::{Classified, Detail, FrameResults, MaskData, Object, Outputs, Scene};
use crate::values::results::{Attribute, Rect};

pub fn read_scenes(batch: &LockedBatch, size: Option<[u32; 2]>, detail: Detail) -> Vec<Scene> {
    let reader = Reader {
        api: batch.api(),
        detail,
    };
    // SAFETY: the batch is locked, and this is its list of frames.
    unsafe {
        let frames = entries::<sys::FrameMeta>((*batch.raw()).frames);
        frames.map(|frame| reader.scene(&*frame, size)).collect()
    }
}

/// Every record that its methods get must belong to a locked batch.
struct Reader {
    api: &'static Api,
    detail: Detail,
}

impl Reader {
    unsafe fn scene(&self, frame: &sys::FrameMeta, size: Option<[u32; 2]>) -> Scene {
        let mut results = FrameResults {
            size: size.unwrap_or_else(|| stated_size(frame)),
            ..FrameResults::default()
        };
        // SAFETY: the lock keeps the frame's lists in place, and a user meta's type names its data.
        unsafe {
            let records = Vec::from_iter(entries::<sys::ObjectMeta>(frame.objects));
            let indices: HashMap<_, _> = records.iter().copied().zip(0..).collect();
            results.objects.extend(records.iter().map(|&record| Object {
                parent: indices.get(&(*record).parent).copied(),
                ..self.object(record)
            }));
            results.outputs = self.outputs(frame.user_metas, results.frame());
            for user in entries::<sys::UserMeta>(frame.user_metas) {
                if (*user).base.meta_type == self.api.zones_meta
                    && let Some(found) = (*user).data.cast::<Zones>().as_ref()
                {
                    results.zones.clone_from(&found.zones);
                    results.events.clone_from(&found.events);
                }
            }
        }
        if frame.infer_done != 0 {
            results.detectors.push(ANY_DETECTOR);
        }
        Scene {
            source: frame.pad_index,
            frame_num: Some(frame.frame_num),
            pts: gst::ClockTime::try_from(frame.timestamps[0]).ok(),
            held: results.objects.len(),
            results,
            ..Scene::default()
        }
    }

    unsafe fn object(&self, record: *mut sys::ObjectMeta) -> Object {
        // SAFETY: the lock keeps the object and its lists in place.
        unsafe {
            let entry = object_entry(self.api, record);
            let (head, tail) = (&*record, &*self.api.layout.object_tail(record));
            let carried = is_carried(head);
            let mut outputs = self.outputs(tail.user_metas, entry.rect);
            for classifier in entries::<sys::ClassifierMeta>(tail.classifiers) {
                let labels = entries::<sys::LabelInfo>((*classifier).labels);
                let classes = labels.map(|label| classified(&*classifier, &*label));
                outputs.attributes.extend(classes);
            }
            Object {
                component: entry.component,
                class_id: entry.class_id,
                label: short_label(&tail.label),
                confidence: if carried {
                    head.tracker_confidence
                } else {
                    head.confidence
                },
                rect: entry.rect,
                angle: entry.angle,
                track: entry.track,
                carried,
                mask: mask(&tail.mask),
                keypoints: entry.keypoints,
                outputs,
                ..Object::default()
            }
        }
    }

    unsafe fn outputs(&self, user_metas: *mut glib::ffi::GList, shown: Rect) -> Outputs {
        match self.detail {
            Detail::Objects => Outputs::default(),
            // SAFETY: it is a list of the locked batch.
            Detail::Everything => unsafe { outputs::read(self.api, user_metas, shown) },
        }
    }
}

/// The new nvstreammux scales nothing, and states only the source's size.
fn stated_size(frame: &sys::FrameMeta) -> [u32; 2] {
    match frame.pipeline_size {
        [0, 0] => frame.source_size,
        scaled => scaled,
    }
}

/// nvtracker's sign of an object that no detector has seen in this frame.
fn is_carried(object: &sys::ObjectMeta) -> bool {
    object.confidence == NO_CONFIDENCE && object.object_id != sys::UNTRACKED
}

pub fn short_label(field: &[u8]) -> Option<Arc<str>> {
    let text = field.split(|&byte| byte == 0).next()?;
    (!text.is_empty()).then(|| String::from_utf8_lossy(text).into())
}

/// # Safety
/// The records' strings must be null or C strings.
unsafe fn classified(classifier: &sys::ClassifierMeta, label: &sys::LabelInfo) -> Classified {
    // SAFETY: by the caller.
    let text = |text: *const std::ffi::c_char| unsafe {
        (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
    };
    let long_label = text(label.long_label).map(Into::into);
    Classified {
        component: classifier.component,
        classifier_type: text(classifier.classifier_type),
        attribute: Attribute {
            index: label.label_id,
            class_id: label.class_id,
            confidence: label.probability,
            label: long_label.or_else(|| short_label(&label.label)),
        },
    }
}

/// # Safety
/// The data must be null, or have the bytes that it says.
unsafe fn mask(mask: &sys::MaskParams) -> Option<MaskData> {
    let bytes = mask.width as usize * mask.height as usize * size_of::<f32>();
    let is_whole = !mask.data.is_null() && (1..=mask.bytes as usize).contains(&bytes);
    is_whole.then(|| MaskData {
        width: mask.width,
        height: mask.height,
        threshold: mask.threshold,
        // SAFETY: by the caller.
        data: unsafe { std::slice::from_raw_parts(mask.data.cast::<u8>(), bytes) }.into(),
    })
}
