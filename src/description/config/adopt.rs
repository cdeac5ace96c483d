//! Settings that come from the model itself.

use std::collections::BTreeMap;
use std::path::Path;

use super::document::{Raw, quoted};
use super::keys::{self, CLASS, Key, PROPERTY, Table, Trait};
use super::value::{Parsed, Value};
use super::{Config, Layout, Loaded, Sampling};
use crate::description::file;
use crate::description::model_file::{MAX_CLASSES, Metadata};
use crate::values::log::LOAD;

/// Starts the metadata keys that hold a config key.
const PREFIX: &str = "rsinfer.";
const MAX_WARNINGS: usize = 20;

impl Config {
    /// The defaults of the `model` property: what most models are trained with.
    pub fn for_model(path: &Path) -> Self {
        let mut config = Self::default();
        if file::has_suffix(path, &["engine", "plan", "trt"]) {
            config.engine.engine_file = Some(path.to_owned());
        } else {
            config.engine.onnx_file = Some(path.to_owned());
        }
        config.input.scale = 1.0 / 255.0;
        config.input.sampling = Sampling::HalfPixel;
        config.decode.layout = Some(Layout::Auto);
        config.decode.classes.all.pre_threshold = 0.25;
        config.decode.classes.all.nms_iou = Some(0.45);
        config.output.instance_mask = true;
        config
    }

    /// Takes labels, decoder and preprocessing from a model's metadata, where `file` leaves them
    /// open. Does nothing without a decoder. Returns warnings about metadata that cannot be used.
    pub fn adopt(&mut self, metadata: &Metadata, file: Option<&Loaded>) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.decode.layout.is_none() {
            return warnings;
        }
        let mut warn = |key: &str, fault| {
            if warnings.len() < MAX_WARNINGS {
                let key = quoted(key);
                warnings.push(format!("the model's metadata {key} is ignored: {fault}"));
            }
        };
        // PaddleOCR's dictionary, as RapidOCR stores it.
        let characters = metadata.text("character").lines();
        self.decode.model_characters = characters
            .take(MAX_CLASSES as usize)
            .map(Into::into)
            .collect();
        match metadata.class_names() {
            Ok(names) if names.is_empty() => {}
            Ok(names) => self.decode.model_labels = names,
            Err(fault) => warn("names", fault),
        }
        for (name, raw) in &settings(metadata) {
            if let Err(fault) = self.adopt_key(name, raw, file) {
                warn(name, fault);
            }
        }
        warnings
    }

    fn adopt_key(&mut self, name: &str, raw: &Raw, file: Option<&Loaded>) -> Parsed<()> {
        let value = || Value::new(raw, Path::new(""));
        if let Some(key) = open_to_models(CLASS, name) {
            let classes = &mut self.decode.classes;
            let numbered = classes.numbered.iter_mut();
            let numbered = numbered.map(|(class, attrs)| (Some(*class), attrs));
            for (class, attrs) in numbered.chain([(None, &mut classes.all)]) {
                if !file.is_some_and(|file| file.sets_for_class(class, name)) {
                    (key.apply)(attrs, &mut value())?;
                }
            }
            return Ok(());
        }
        let key = open_to_models(PROPERTY, name)
            .ok_or("a model may set only decoding and preprocessing keys")?;
        let sets = |name| file.is_some_and(|file| file.sets(name));
        let is_settled = match name {
            "decoder" => self.decode.layout != Some(Layout::Auto) || self.decode.is_overruled(),
            // Half-pixel sampling would override the file's filter.
            "sampling" => sets(name) || sets("scaling-filter"),
            "centre-crop" => sets(name) || sets("maintain-aspect-ratio") || sets("align-keypoints"),
            _ => sets(name),
        };
        if is_settled {
            gst::debug!(LOAD, "The settings win over the metadata's {name}");
            return Ok(());
        }
        gst::debug!(LOAD, "The metadata sets {name} to {raw:?}");
        let dims = self.input.infer_dims;
        (key.apply)(self, &mut value())?;
        let outcome = self.check_picture_size();
        if outcome.is_err() {
            self.input.infer_dims = dims;
        }
        outcome
    }
}

/// The config keys that a model's metadata gives.
pub(super) fn settings(metadata: &Metadata) -> BTreeMap<&str, Raw> {
    let mut settings = ultralytics_settings(metadata);
    for (key, text) in &metadata.0 {
        if let Some(name) = key.strip_prefix(PREFIX) {
            settings.insert(name, Raw::Scalar(text.clone()));
        }
    }
    settings
}

fn open_to_models<T>(table: Table<T>, name: &str) -> Option<&'static Key<T>> {
    keys::find(table, name).filter(|key| key.traits.contains(&Trait::Model))
}

/// What an Ultralytics export implies, as config keys.
fn ultralytics_settings(metadata: &Metadata) -> BTreeMap<&str, Raw> {
    let mut settings = BTreeMap::new();
    // The original YOLOv5 exporter writes only these two.
    if metadata.text("stride").is_empty() || metadata.text("names").is_empty() {
        return settings;
    }
    let mut set = |key, text: &str| settings.insert(key, Raw::Scalar(text.to_owned()));
    let layout = ultralytics_layout(metadata);
    set("decoder", &layout.to_string());
    set("net-scale-factor", &(1.0f64 / 255.0).to_string());
    set("sampling", "half-pixel");
    if layout == Layout::Classifier {
        set("centre-crop", "1");
    } else if layout != Layout::RtDetrUltralytics {
        set("maintain-aspect-ratio", "1");
        set("symmetric-padding", "1");
        set("pad-value", "114");
    }
    let channels = metadata.text("channels").parse().unwrap_or(3u32);
    if channels == 1 {
        set("model-color-format", "2");
    }
    if let Some([height, width]) = metadata.pair("imgsz") {
        set("infer-dims", &format!("{channels};{height};{width}"));
    }
    if let Some([points, values]) = metadata.pair("kpt_shape") {
        set("keypoint-shape", &format!("{points};{values}"));
    }
    settings
}

fn ultralytics_layout(metadata: &Metadata) -> Layout {
    // Older exports name neither `head` nor `end2end`, but describe their architecture.
    let description = metadata.text("description").to_ascii_lowercase();
    let architecture = description.split(" trained on").next().unwrap_or_default();
    let is_named = |names: [&str; 2]| names.iter().any(|name| architecture.contains(name));
    if metadata.text("head") == "RTDETRDecoder" || is_named(["rtdetr", "rt-detr"]) {
        return Layout::RtDetrUltralytics;
    }
    let has_nms = metadata.value("args")["nms"] == true;
    let is_end_to_end = metadata.value("end2end").as_bool();
    let is_final = has_nms || is_end_to_end.unwrap_or_else(|| is_named(["yolov10", "yolo26"]));
    match (metadata.text("task"), is_final) {
        ("classify", _) => Layout::Classifier,
        ("detect", true) => Layout::EndToEnd,
        ("segment", true) => Layout::EndToEndSeg,
        ("segment", false) => Layout::Yolov8Seg,
        ("pose", true) => Layout::EndToEndPose,
        ("pose", false) => Layout::Yolov8Pose,
        ("obb", true) => Layout::EndToEndObb,
        ("obb", false) => Layout::Yolov8Obb,
        _ => Layout::Auto,
    }
}
