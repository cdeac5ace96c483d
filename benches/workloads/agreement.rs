//! How far two contenders' results for the same buffer agree.

use gstrsinfer::attach::{FrameResults, Object};
use serde::Serialize;
use serde_json::{Value, json};

use crate::nvds;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Agreement {
    /// Objects, or pixels of class maps.
    pub compared: usize,
    pub equal: usize,
}

/// Each frame's results, from whichever kind of metadata the buffer has.
pub fn read(buffer: &gst::Buffer) -> Vec<Value> {
    let Some(results) = FrameResults::of(buffer) else {
        return nvds::read(buffer);
    };
    let describe = |object: &Object| {
        let rect = object.rect;
        json!({
            "class_id": object.class_id,
            "confidence": object.confidence,
            "box": [rect.left, rect.top, rect.width, rect.height],
        })
    };
    vec![json!({"objects": Vec::from_iter(results.objects.iter().map(describe))})]
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn is_near(a: &Value, b: &Value, tolerance: f64) -> bool {
    a.as_f64()
        .zip(b.as_f64())
        .is_some_and(|(a, b)| (a - b).abs() <= tolerance)
}

fn is_same_object(a: &Value, b: &Value) -> bool {
    let (ours, theirs) = (list(&a["attributes"]), list(&b["attributes"]));
    a["class_id"] == b["class_id"]
        && is_near(&a["confidence"], &b["confidence"], 0.02)
        && (0..4).all(|side| is_near(&a["box"][side], &b["box"][side], 2.0))
        && ours.len() == theirs.len()
        && ours
            .iter()
            .zip(theirs)
            .all(|(a, b)| a["class_id"] == b["class_id"] && is_near(&a["prob"], &b["prob"], 0.02))
}

pub fn compare(reference: &[Value], other: &[Value]) -> Agreement {
    assert_eq!(reference.len(), other.len());
    let mut total = Agreement::default();
    for (a, b) in reference.iter().zip(other) {
        let (ours, theirs) = (list(&a["objects"]), list(&b["objects"]));
        total.compared += ours.len().max(theirs.len());
        total.equal += ours
            .iter()
            .filter(|a| theirs.iter().any(|b| is_same_object(a, b)))
            .count();
        let [ours, theirs] = [a, b].map(|frame| list(&frame["segmentation"]["class_map"]));
        total.compared += ours.len().max(theirs.len());
        total.equal += ours.iter().zip(theirs).filter(|(a, b)| a == b).count();
    }
    total
}
