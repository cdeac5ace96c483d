//! Reads batch meta back as JSON. Every function below follows the offsets of NVIDIA's headers
//! in records of a buffer that its caller keeps alive.

#![allow(unsafe_op_in_unsafe_fn, reason = "every line reads a C struct")]

use std::ffi::{CStr, c_char};

use serde_json::{Value, json};

use super::input_tensor::{PREPROCESS_BATCH_META, ROI_BYTES};
use super::{META, Record, batch_meta, call, frames, symbol};

/// A value per frame, in the shape of the results recorded from nvinfer.
pub fn read(buffer: &gst::BufferRef) -> Vec<Value> {
    // SAFETY: the buffer keeps its records alive.
    let read = |record| unsafe { frame(record, false) };
    frames(buffer).into_iter().map(read).collect()
}

/// The same with styles, masks, keypoints, region copies and each meta's own fields.
pub fn read_in_full(buffer: &gst::BufferRef) -> Vec<Value> {
    // SAFETY: the buffer keeps its records alive.
    let read = |record| unsafe { frame(record, true) };
    frames(buffer).into_iter().map(read).collect()
}

/// The regions of every input tensor, in the order that they were added, with their results.
pub fn read_regions(buffer: &gst::BufferRef) -> Vec<Value> {
    let mut regions = Vec::new();
    // SAFETY: the buffer keeps its records alive.
    unsafe {
        for user in batch_meta(buffer).list(104).into_iter().rev() {
            let meta: Record = user.get(40);
            if user.get::<i32>(8) == PREPROCESS_BATCH_META && meta != Record::NULL {
                let [begin, end]: [Record; 2] = meta.get(32);
                let offsets = (0..end.0.addr() - begin.0.addr()).step_by(ROI_BYTES);
                regions.extend(offsets.map(|offset| region(begin.at(offset))));
            }
        }
    }
    regions
}

/// Each element's name, and when the batch entered and left it.
pub fn read_latency(buffer: &gst::BufferRef) -> Vec<(String, f64, f64)> {
    // SAFETY: the buffer keeps its records alive.
    unsafe {
        let users = batch_meta(buffer).list(104).into_iter();
        let stamps = users.filter(|user| user.get::<i32>(8) == 11);
        (stamps.map(|user| user.get::<Record>(40)))
            .map(|meta| (text(meta.0.cast()).unwrap(), meta.get(64), meta.get(72)))
            .collect()
    }
}

unsafe fn text(pointer: *const c_char) -> Option<String> {
    (!pointer.is_null()).then(|| CStr::from_ptr(pointer).to_str().unwrap().to_owned())
}

unsafe fn values<'a, T>(pointer: *const T, count: u32) -> &'a [T] {
    match pointer.is_null() {
        true => &[],
        false => std::slice::from_raw_parts(pointer, count as usize),
    }
}

fn extend(value: &mut Value, more: Value) {
    let Value::Object(more) = more else {
        panic!("not a map: {more}")
    };
    value.as_object_mut().unwrap().extend(more);
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

unsafe fn frame(meta: Record, full: bool) -> Value {
    let objects = meta.list(104).into_iter().map(|meta| object(meta, full));
    let mut value = json!({
        "buffer": meta.get::<i32>(48),
        "slot": meta.get::<u32>(44),
        "infer_done": meta.get::<i32>(100) != 0,
        "objects": objects.collect::<Vec<_>>(),
    });
    user_metas(meta.list(120), full, &mut value);
    value
}

unsafe fn object(meta: Record, full: bool) -> Value {
    let mut value = json!({
        "component": meta.get::<i32>(48),
        "class_id": meta.get::<i32>(52),
        "object_id": meta.get::<i64>(56),
        "confidence": meta.get::<f32>(96),
        "box": meta.get::<[f32; 4]>(104),
        "label": text(meta.at(344).0.cast()),
        "has_parent": meta.get::<Record>(40) != Record::NULL,
        "attributes": attributes(meta.list(472), full),
    });
    if let Some(display_text) = text(meta.get(240)) {
        value["display_text"] = display_text.into();
    }
    user_metas(meta.list(480), full, &mut value);
    if full {
        extend(&mut value, style(meta));
    }
    if full && meta.get::<Record>(216) != Record::NULL {
        value["mask"] = json!({
            "values": values::<f32>(meta.get(216), meta.get::<u32>(224) / 4),
            "threshold": meta.get::<f32>(228),
            "size": meta.get::<[u32; 2]>(232),
        });
    }
    value
}

unsafe fn style(object: Record) -> Value {
    let colour = |offset| object.get::<[f64; 4]>(offset);
    json!({
        "detector_box": object.get::<[f32; 4]>(64),
        "angle": object.get::<f32>(208),
        "border_width": object.get::<u32>(120),
        "border_colour": colour(128),
        "has_background": object.get::<u32>(160) != 0,
        "background": colour(168),
        "text": {
            "at": object.get::<[u32; 2]>(248),
            "font": text(object.get(256)),
            "size": object.get::<u32>(264),
            "colour": colour(272),
            "has_background": object.get::<i32>(304) != 0,
            "background": colour(312),
        },
    })
}

unsafe fn attributes(classifiers: Vec<Record>, full: bool) -> Vec<Value> {
    let mut attributes = Vec::new();
    for classifier in classifiers {
        for label in classifier.list(48) {
            let mut value = json!({
                "component": classifier.get::<i32>(44),
                "label_id": label.get::<u32>(188),
                "class_id": label.get::<u32>(184),
                "prob": label.get::<f32>(192),
                "label": text(label.at(44).0.cast()),
            });
            if full {
                value["type"] = text(classifier.get(56)).into();
            }
            attributes.push(value);
        }
    }
    attributes
}

unsafe fn region(roi: Record) -> Value {
    let frame: Record = roi.get(184);
    let mut value = json!({
        "box": roi.get::<[f32; 4]>(0),
        "slot": (frame != Record::NULL).then(|| frame.get::<u32>(44)),
        "ratio": roi.get::<[f64; 2]>(192),
        "offset": roi.get::<[f64; 2]>(208),
        "attributes": attributes(roi.list(224), true),
    });
    user_metas(roi.list(232), true, &mut value);
    value
}

unsafe fn user_metas(metas: Vec<Record>, full: bool, owner: &mut Value) {
    let descriptor = c"RSINFER.KEYPOINTS".as_ptr();
    let keypoints = call!(META, nvds_get_user_meta_type(descriptor => *const c_char) -> i32);
    for user in metas {
        let meta: Record = user.get(40);
        match user.get::<i32>(8) {
            12 => tensors(meta, full, owner),
            13 => owner["segmentation"] = segmentation(meta, full),
            30 if full => push(&mut owner["regions"], region(meta)),
            other if full && other == keypoints => {
                owner["keypoints"] = json!(values::<[f32; 3]>(meta.get(8), meta.get(0)));
            }
            _ => {}
        }
    }
}

unsafe fn segmentation(meta: Record, full: bool) -> Value {
    let [classes, width, height]: [u32; 3] = meta.get(0);
    let mut value = json!({
        "classes": classes,
        "width": width,
        "height": height,
        "class_map": values::<i32>(meta.get(16), width * height),
    });
    if full {
        value["probabilities"] = json!(values::<f32>(meta.get(24), classes * width * height));
        value["has_private"] = (meta.get::<Record>(32) != Record::NULL).into();
        value["unique_id"] = meta.get::<i32>(40).into();
    }
    value
}

unsafe fn tensors(meta: Record, full: bool, owner: &mut Value) {
    let mut layers = Vec::new();
    for index in 0..meta.get::<u32>(4) as usize {
        let layer = meta.get::<Record>(8).at(index * 72);
        let [host, device] = [16, 24].map(|list| meta.get::<Record>(list).get::<Record>(index * 8));
        let (name, count) = (text(layer.get(48)).unwrap(), layer.get::<u32>(40));
        owner["tensors"][&name] = match layer.get::<i32>(0) {
            0 => json!(values::<f32>(host.0.cast(), count)),
            1 => (values::<half::f16>(host.0.cast(), count).iter())
                .map(|value| value.to_f32())
                .collect(),
            2 => json!(values::<i8>(host.0.cast(), count)),
            3 => json!(values::<i32>(host.0.cast(), count)),
            4 => json!(values::<i64>(host.0.cast(), count)),
            5 => json!(values::<u8>(host.0, count)),
            other => panic!("layer type {other}"),
        };
        layers.push(json!({
            "name": name,
            "type": layer.get::<i32>(0),
            "dims": values::<u32>(layer.at(8).0.cast(), layer.get(4)),
            "binding": layer.get::<i32>(44),
            "buffer": layer.get::<usize>(56),
            "host": host.0.addr(),
            "device": device.0.addr(),
        }));
    }
    if full {
        let details = json!({
            "unique_id": meta.get::<u32>(0),
            "gpu_id": meta.get::<i32>(32),
            "network": meta.get::<[u32; 3]>(48),
            "maintain_aspect_ratio": meta.get::<i32>(60) != 0,
            "symmetric_padding": meta.get::<i32>(64) != 0,
            "layers": layers,
        });
        push(&mut owner["tensor_metas"], details);
    }
}
