//! The JSON of `results-file` and `post-messages`.

use crate::stream::attach::{self, Finding, Snapshot, Wanted};
use crate::stream::report::json_lines;
use crate::values::results::Decoded;
use gst::prelude::*;
use serde_json::{Value, json};

use crate::stream::attach::tests::fixtures::*;
use crate::stream::attach::tests::pipelines::*;
use crate::support::nvds::{self, Object};

fn lines(buffer: &gst::BufferRef, find: impl FnOnce(&Snapshot) -> Vec<Finding>) -> Vec<Value> {
    let snapshot = attach::snapshot(buffer, Wanted::Objects).unwrap();
    let pts = Some(gst::ClockTime::SECOND);
    let lines = json_lines(&stream(&config(2)), pts, 5, &snapshot, &find(&snapshot));
    assert!(lines.iter().all(|line| !line.contains(['\n', '\r', '\0'])));
    let parse = |line: &String| serde_json::from_str(line).unwrap();
    lines.iter().map(parse).collect()
}

#[test]
fn a_line_holds_all_of_a_frames_objects() {
    let found = lines(&plain_buffer(), |snapshot| {
        let detections = Decoded::Detections(vec![rich_detection()]);
        vec![with_tensor(on_frame(snapshot, 0, detections), tensor().0)]
    });
    let expected = json!({
        "version": 1, "component": 2, "buffer": 5, "pts": 1_000_000_000, "source": 0, "frame": 5,
        "size": [96, 64],
        "objects": [{
            "class_id": 3, "label": "cat", "confidence": 0.75, "box": [10.0, 20.0, 40.0, 30.0],
            "angle": 0.5, "keypoints": [[20.0, 30.0, 1.0], [40.0, 35.5, 0.25]],
            "mask": {"size": [2, 2], "runs": [[0, 1], [1, 2], [0, 1]]},
        }],
        "tensors": [{"name": "scores", "type": "fp32", "dims": [1, 3]}],
    });
    assert_eq!(found, [expected]);
}

#[test]
fn a_secondary_lists_what_it_looked_at_and_each_frame_has_a_line() {
    let buffer = surfaces(2).batch(0);
    nvds::add_object(&buffer, 0, &Object::parse("1 2 30 40 5 99"));
    let found = lines(&buffer, |snapshot| {
        let plate = Decoded::Detections(vec![detection(0, "", [2.0, 3.0, 4.0, 5.0])]);
        let results = [classification("red"), plate, segmentation().0];
        results.map(|it| on_object(snapshot, 0, it)).into()
    });
    let classified = json!({
        "component": 1, "class_id": 5, "track": 99, "box": [1.0, 2.0, 30.0, 40.0],
        "attributes": [{"index": 0, "class_id": 2, "label": "red", "confidence": 0.5}],
    });
    assert_eq!(found[0]["inputs"][0], classified);
    assert_eq!(found[0]["objects"][0]["input"], 1);
    let class_map = json!({"size": [2, 1], "runs": [[1, 1], [-1, 1]]});
    assert_eq!(found[0]["inputs"][2]["class_map"], class_map);
    assert_eq!((found.len(), &found[1]["objects"]), (2, &json!([])));
    assert_eq!(found[1].get("size"), None);
}

#[test]
fn labels_stay_text() {
    let label = "\"},{\"a\":1}\n\\ <b>é</b>\0";
    let found = lines(&plain_buffer(), |snapshot| {
        let detections = vec![detection(0, label, [1.0; 4])];
        vec![on_frame(snapshot, 0, Decoded::Detections(detections))]
    });
    assert_eq!(found[0]["objects"][0]["label"], label);
}

#[test]
fn the_file_and_the_bus_get_the_same_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().display();
    let description = format!("{DETECTOR} post-messages=true results-file=\"{path}\"");
    let mut harness = harness(&description, SIZE);
    let bus = gst::Bus::new();
    harness.element().unwrap().set_bus(Some(&bus));
    harness.push_and_pull(filled(SIZE, RED)).unwrap();
    let message = bus.pop_filtered(&[gst::MessageType::Element]).unwrap();
    drop(harness);
    bus.set_flushing(true);

    let structure = message.structure().unwrap();
    let line: &str = structure.get("json").unwrap();
    assert_eq!(structure.name(), "rsinfer-results");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), format!("{line}\n"));
    let object = &serde_json::from_str::<Value>(line).unwrap()["objects"][0];
    assert_eq!(object["box"], json!([0.0, 0.0, 48.0, 16.0]));
}
