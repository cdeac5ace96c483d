//! Adds results to a batch with the calls that nvinfer makes, in its order.

use std::ffi::{CStr, c_char};
use std::ptr::{null_mut, with_exposed_provenance_mut as pointer};
use std::sync::Arc;

use glib::ffi::{GTRUE, g_malloc, g_realloc, g_strndup};
use rand_mt::Mt;

use super::payload::{self, ClassMap, Keypoints, Payload, Tensors, Values};
use super::roi_copy::{Results, RoiCopy};
use super::runs;
use crate::description::config::Classes;
use crate::description::spec::{ModelSpec, StreamSpec};
use crate::foreign::deepstream::{LayerInfo, LockedBatch, entries, sys};
use crate::stream::attach::{Finding, Target, c_text};
use crate::values::error::Result;
use crate::values::results::{Classification, Decoded, Detection, Mask, Rect};
use crate::values::tensor::{NetworkSize, Tensor, TensorInfo};

pub struct Writer {
    unique_id: u32,
    gpu_id: u32,
    classes: Classes,
    masks: bool,
    classifier_type: Option<&'static CStr>,
    network: NetworkSize,
    maintain_aspect_ratio: bool,
    symmetric_padding: bool,
    layers: Vec<(Arc<TensorInfo>, LayerInfo)>,
}

impl Writer {
    pub fn new(
        model: &ModelSpec,
        stream: &StreamSpec,
        network: NetworkSize,
        outputs: &[Arc<TensorInfo>],
        masks: bool,
    ) -> Self {
        Self {
            unique_id: stream.element.unique_id,
            gpu_id: model.engine.gpu_id,
            classes: model.decode.classes.clone(),
            masks,
            classifier_type: stream.output.classifier_type.as_deref().map(interned),
            network,
            maintain_aspect_ratio: model.input.maintain_aspect_ratio,
            symmetric_padding: model.input.symmetric_padding,
            layers: (outputs.iter().map(|info| (info.clone(), layer(info)))).collect(),
        }
    }

    /// # Safety
    /// As for [`attach::Writer::write`](crate::stream::attach::Writer::write), with this batch.
    pub unsafe fn write(&self, batch: &LockedBatch, findings: &[Finding]) -> Result<()> {
        // SAFETY: the caller vouches for the targets.
        let item = |finding| unsafe { FindingWriter::new(self, batch, finding) };
        for finding in findings {
            item(finding).attach()?;
        }
        if batch.api().layout.roi_meta.is_none() {
            for (finding, tensors) in runs::first_rows(findings) {
                item(finding).publish_run(tensors)?;
            }
        }
        Ok(())
    }

    fn layer_of(&self, index: usize, tensor: &Tensor) -> LayerInfo {
        match self.layers.get(index) {
            Some((info, layer)) if Arc::ptr_eq(info, &tensor.info) => *layer,
            _ => layer(&tensor.info),
        }
    }
}

/// One finding, and the records that it belongs to. `object` and `roi` may be null.
struct FindingWriter<'a> {
    writer: &'a Writer,
    batch: &'a LockedBatch<'a>,
    finding: &'a Finding,
    frame: *mut sys::FrameMeta,
    object: *mut sys::ObjectMeta,
    roi: *mut sys::RoiMeta,
}

impl<'a> FindingWriter<'a> {
    /// # Safety
    /// The finding's target must name live records of this batch. Every method relies on that.
    unsafe fn new(writer: &'a Writer, batch: &'a LockedBatch<'a>, finding: &'a Finding) -> Self {
        let (frame, object, roi) = match finding.target {
            Target::Frame(frame) | Target::Part(frame, _) => (frame, null_mut(), null_mut()),
            Target::Object(frame, object) => (frame, pointer(object.0), null_mut()),
            Target::Region(frame, region) => {
                let roi = pointer(region.0);
                // SAFETY: the region is live.
                let object = unsafe { (*batch.api().layout.roi_tail(roi)).object };
                (frame, object, roi)
            }
        };
        Self {
            writer,
            batch,
            finding,
            frame: pointer(frame.0),
            object,
            roi,
        }
    }

    fn attach(mut self) -> Result<()> {
        if let Target::Part(_, rect) = self.finding.target {
            self.object = self.add_carrier(rect)?;
        }
        let component = self.writer.unique_id as i32;
        let values_meta = self.batch.api().values_meta;
        if self.finding.marks_frame {
            // SAFETY: the frame is live and locked.
            unsafe { (*self.frame).infer_done = GTRUE };
        }
        let mut classifier = None;
        match &self.finding.decoded {
            Decoded::Unparsed => {}
            Decoded::Detections(detections) => {
                let mut colours = MaskColours::default();
                for detection in detections {
                    self.add_detection(detection, &mut colours)?;
                }
            }
            Decoded::Classification(result) => classifier = self.add_classification(result)?,
            Decoded::Segmentation(maps) => {
                let class_map = ClassMap::new(component, maps.clone());
                self.add_to_target(sys::SEGMENTATION_META, class_map)?;
            }
            Decoded::Map(map) => self.add_to_target(values_meta, Values::of_map(component, map))?,
            Decoded::Embedding(values) => {
                self.add_to_target(values_meta, Values::of_embedding(component, values))?;
            }
        }
        if let Some(tensors) = &self.finding.tensors {
            self.add_to_target(sys::TENSOR_OUTPUT_META, self.tensors(tensors))?;
            if !self.roi.is_null() {
                // SAFETY: there is a region, and the classifier meta was just made.
                unsafe { self.publish_region(tensors, classifier) }?;
            }
        }
        Ok(())
    }

    fn user_meta(&self, meta_type: i32, payload: Box<impl Payload>) -> Result<*mut sys::UserMeta> {
        let user = self.batch.new_user_meta()?;
        // SAFETY: the record is ours until it is added to a list.
        payload::entrust(unsafe { &mut *user }, meta_type, payload);
        Ok(user)
    }

    fn add_to_target(&self, meta_type: i32, payload: Box<impl Payload>) -> Result<()> {
        let user = self.user_meta(meta_type, payload)?;
        let api = self.batch.api();
        // SAFETY: the target's record is live, and `user` is from this batch's pool.
        unsafe {
            match self.finding.target {
                Target::Frame(_) => (api.add_user_to_frame)(self.frame, user),
                Target::Object(..) | Target::Part(..) => {
                    (api.add_user_to_object)(self.object, user)
                }
                Target::Region(..) => (api.add_user_to_roi)(self.roi, user),
            }
        }
        Ok(())
    }

    fn add_detection(&self, detection: &Detection, colours: &mut MaskColours) -> Result<()> {
        let api = self.batch.api();
        let object = self.batch.new_object()?;
        // SAFETY: the record is ours until it is added to the frame, and its parts are disjoint.
        let (head, tail) = unsafe { (&mut *object, &mut *api.layout.object_tail(object)) };
        let rect = detection.rect;
        let class = self.writer.classes.get(detection.class_id);
        head.component = self.writer.unique_id as i32;
        head.class_id = detection.class_id as i32;
        head.object_id = sys::UNTRACKED;
        head.confidence = detection.confidence;
        head.rect.bounds = [rect.left, rect.top, rect.width, rect.height];
        head.detector_box = head.rect.bounds;
        head.rect.border_width = 3;
        head.rect.border_colour = class.border_colour;
        head.rect.has_bg_colour = class.bg_colour.is_some().into();
        head.rect.bg_colour = class.bg_colour.unwrap_or_default();

        let label = detection.label.as_deref();
        set_label(&mut tail.label, label.unwrap_or_default());
        tail.text.display_text = label.map_or(null_mut(), allocated);
        set_text_style(&mut tail.text, &head.rect);
        if let Some(mask) = detection
            .mask
            .as_ref()
            .filter(|mask| self.writer.masks && !mask.values.is_empty())
        {
            tail.mask = mask_params(mask);
            head.rect.border_colour = colours.next();
        }
        // SAFETY: the angle lies within the record; the frame and the parent, if any, are live.
        unsafe {
            if let Some(angle) = api.layout.object_angle(object) {
                *angle = detection.angle.to_degrees();
            }
            (api.add_object)(self.frame, object, self.object);
        }
        if !detection.keypoints.is_empty() {
            let user = self.user_meta(api.keypoints_meta, Keypoints::new(&detection.keypoints))?;
            // SAFETY: both records are from this batch's pools.
            unsafe { (api.add_user_to_object)(object, user) };
        }
        Ok(())
    }

    /// An object that carries the results for a frame, or for a part of it.
    fn add_carrier(&self, rect: Rect) -> Result<*mut sys::ObjectMeta> {
        let api = self.batch.api();
        let object = self.batch.new_object()?;
        // SAFETY: the record is ours until it is added to the frame.
        let head = unsafe { &mut *object };
        head.component = self.writer.unique_id as i32;
        head.class_id = -1;
        head.object_id = sys::UNTRACKED;
        head.rect.bounds = [rect.left, rect.top, rect.width, rect.height];
        head.rect.border_width = 6;
        head.rect.border_colour = [1.0, 0.0, 0.0, 1.0];
        head.rect.has_bg_colour = 0;
        head.rect.bg_colour = [1.0, 1.0, 0.0, 0.4];
        // SAFETY: the frame is live.
        unsafe { (api.add_object)(self.frame, object, null_mut()) };
        Ok(object)
    }

    fn add_classification(
        &self,
        result: &Classification,
    ) -> Result<Option<*mut sys::ClassifierMeta>> {
        if result.attributes.is_empty() || result.description.is_empty() {
            return Ok(None);
        }
        let api = self.batch.api();
        let object = match self.finding.target {
            Target::Frame(_) => self.add_carrier(Rect::whole(self.finding.frame_size))?,
            Target::Part(..) | Target::Object(..) | Target::Region(..) => self.object,
        };
        let classifier = self.batch.new_classifier()?;
        // SAFETY: each record is from this batch's pools or a live part of the target, and the
        // lock is held.
        unsafe {
            (*classifier).component = self.writer.unique_id as i32;
            (*classifier).classifier_type =
                (self.writer.classifier_type).map_or(std::ptr::null(), CStr::as_ptr);
            for attribute in &result.attributes {
                let label = self.batch.new_label()?;
                (*label).label_id = attribute.index;
                (*label).class_id = attribute.class_id;
                (*label).probability = attribute.confidence;
                let text = attribute.label.as_deref().unwrap_or_default();
                set_label(&mut (*label).label, text);
                if text.len() >= sys::LABEL_BYTES {
                    (*label).long_label = allocated(text);
                }
                (api.add_label)(classifier, label);
            }
            if !self.roi.is_null() {
                (api.add_classifier_to_roi)(self.roi, classifier);
            }
            if !object.is_null() {
                let text = &mut (*api.layout.object_tail(object)).text;
                if text.display_text.is_null() {
                    set_text_style(text, &(*object).rect);
                }
                text.display_text = extended(text.display_text, &result.description);
                (api.add_classifier_to_object)(object, classifier);
            }
        }
        Ok(Some(classifier))
    }

    fn tensors(&self, tensors: &[Tensor]) -> Box<Tensors> {
        let writer = self.writer;
        let producer_is_silent = !self.roi.is_null() && !self.batch.api().layout.has_aspect_flag;
        let maintain_aspect_ratio = if producer_is_silent {
            writer.maintain_aspect_ratio
        } else {
            self.finding.maintain_aspect_ratio
        };
        let meta = sys::TensorMeta {
            unique_id: writer.unique_id,
            num_layers: 0,
            layers: null_mut(),
            host: null_mut(),
            device: null_mut(),
            gpu_id: writer.gpu_id as i32,
            private: null_mut(),
            network: writer.network,
            maintain_aspect_ratio: maintain_aspect_ratio.into(),
            symmetric_padding: writer.symmetric_padding.into(),
        };
        let layers = tensors.iter().enumerate();
        let layers = layers.map(|(index, tensor)| writer.layer_of(index, tensor));
        Tensors::new(meta, layers, tensors)
    }

    /// Makes a region's results reachable from outside nvdspreprocess's own meta.
    ///
    /// # Safety
    /// As for [`Self::roi_copy`].
    unsafe fn publish_region(
        &self,
        tensors: &[Tensor],
        classifier: Option<*mut sys::ClassifierMeta>,
    ) -> Result<()> {
        let api = self.batch.api();
        let user_meta = || match api.layout.roi_meta {
            Some(roi_meta) => {
                // SAFETY: by the caller.
                let copy = unsafe { self.roi_copy(tensors, classifier) };
                self.user_meta(roi_meta, copy)
            }
            None => self.user_meta(sys::TENSOR_OUTPUT_META, self.tensors(tensors)),
        };
        // SAFETY: the parents are live, and each user meta is new from this batch's pool.
        unsafe {
            if api.layout.roi_meta.is_some() {
                (api.add_user_to_frame)(self.frame, user_meta()?);
            }
            if !self.object.is_null() {
                (api.add_user_to_object)(self.object, user_meta()?);
            }
        }
        Ok(())
    }

    /// Releases without copies of regions have a tensor meta on the batch for each run instead.
    fn publish_run(&self, first_row: &[Tensor]) -> Result<()> {
        let user = self.user_meta(sys::TENSOR_OUTPUT_META, self.tensors(first_row))?;
        // SAFETY: the batch is live, and the user meta is new from its pool.
        unsafe { (self.batch.api().add_user_to_batch)(self.batch.raw(), user) };
        Ok(())
    }

    /// # Safety
    /// The target must be a region, and `classifier` a live record of this batch.
    unsafe fn roi_copy(
        &self,
        tensors: &[Tensor],
        classifier: Option<*mut sys::ClassifierMeta>,
    ) -> Box<RoiCopy> {
        let class_map = match &self.finding.decoded {
            Decoded::Segmentation(maps) => {
                Some(ClassMap::new(self.writer.unique_id as i32, maps.clone()))
            }
            _ => None,
        };
        // SAFETY: by the caller.
        unsafe {
            let classifier = classifier.map(|meta| {
                let labels = entries::<sys::LabelInfo>((*meta).labels);
                (
                    *meta,
                    labels
                        .map(|label| sys::LabelInfo {
                            long_label: null_mut(),
                            ..*label
                        })
                        .collect(),
                )
            });
            let results = Results {
                batch: self.batch.raw(),
                tensors: self.tensors(tensors),
                class_map,
                classifier,
            };
            RoiCopy::new(self.roi, self.batch.api().layout, results)
        }
    }
}

/// nvinfer's colours for one item's masks: libstdc++'s uniform floats from mt19937, seed 0.
#[derive(Default)]
struct MaskColours(Option<Box<Mt>>);

impl MaskColours {
    fn next(&mut self) -> sys::Colour {
        let random = self.0.get_or_insert_with(|| Box::new(Mt::new(0)));
        let mut level = || (random.next_u32() as f32 / 2f32.powi(32)).min(1f32.next_down());
        [level(), level(), level(), 1.0].map(f64::from)
    }
}

/// Metadata borrows these names, and may outlive the element.
fn interned(text: &str) -> &'static CStr {
    // SAFETY: a `GStr` ends in its only NUL.
    unsafe { CStr::from_ptr(glib::Quark::from_str(c_text(text)).as_str().as_ptr()) }
}

fn layer(info: &TensorInfo) -> LayerInfo {
    LayerInfo::new(info, interned(&info.name), false, null_mut())
}

/// Cuts a long label between characters: nvdsosd and Python reject half of one.
pub fn set_label(field: &mut [u8; sys::LABEL_BYTES], label: &str) {
    let len = label.floor_char_boundary(sys::LABEL_BYTES - 1);
    field[..len].copy_from_slice(&label.as_bytes()[..len]);
    field[len] = 0;
}

pub fn set_text_style(text: &mut sys::TextParams, rect: &sys::RectParams) {
    text.x = rect.bounds[0] as u32;
    text.y = (rect.bounds[1] - 10.0) as u32;
    text.font_name = c"Serif".as_ptr();
    text.font_size = 11;
    text.font_colour = [1.0; 4];
    text.has_bg_colour = 1;
    text.bg_colour = [0.0, 0.0, 0.0, 1.0];
}

/// A copy for DeepStream to free.
pub fn allocated(text: &str) -> *mut c_char {
    // SAFETY: reads at most `len` bytes.
    unsafe { g_strndup(text.as_ptr().cast(), text.len()) }
}

/// `text`, a space and `addition`.
///
/// # Safety
/// `text` must be null or a GLib-allocated string, which this consumes.
unsafe fn extended(text: *mut c_char, addition: &str) -> *mut c_char {
    // SAFETY: the new block has room for both parts, the space and the NUL.
    unsafe {
        let len = if text.is_null() {
            0
        } else {
            libc::strlen(text)
        };
        let text = g_realloc(text.cast(), len + addition.len() + 2).cast::<u8>();
        *text.add(len) = b' ';
        (text.add(len + 1)).copy_from_nonoverlapping(addition.as_ptr(), addition.len());
        *text.add(len + 1 + addition.len()) = 0;
        text.cast()
    }
}

/// A copy for DeepStream to free.
fn mask_params(mask: &Mask) -> sys::MaskParams {
    let bytes = size_of_val(mask.values.as_slice());
    // SAFETY: the block has room for the values.
    let data = unsafe {
        let data = g_malloc(bytes).cast::<f32>();
        data.copy_from_nonoverlapping(mask.values.as_ptr(), mask.values.len());
        data
    };
    sys::MaskParams {
        data,
        bytes: bytes as u32,
        threshold: mask.threshold,
        width: mask.width,
        height: mask.height,
    }
}
