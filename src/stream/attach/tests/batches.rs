//! Frames and objects of a real `NvDsBatchMeta`.

use crate::description::config::ClassAttrs;
use crate::stream::attach::{self, Finding, Wanted};
use crate::values::results::{Classification, Decoded};
use serde_json::{Value, json};

use crate::stream::attach::tests::fixtures::*;
use crate::support::nvds::{self, Object, Slot};

fn first_object(buffer: &gst::BufferRef) -> Value {
    nvds::read_in_full(buffer)[0]["objects"][0].take()
}

fn text_style(at: [u32; 2]) -> Value {
    json!({
        "at": at, "font": "Serif", "size": 11, "colour": [1.0, 1.0, 1.0, 1.0],
        "has_background": true, "background": [0.0, 0.0, 0.0, 1.0],
    })
}

#[test]
fn a_snapshot_lists_frames_and_objects_in_the_batch_order() {
    let slot = |source, batch_id, frame_num| Slot {
        source,
        batch_id,
        frame_num,
    };
    let buffer = surfaces(2).batch_of(&[slot(7, 1, 40), slot(3, 0, 41)]);
    nvds::add_object(&buffer, 0, &Object::parse("1 2 3 4 5 -1"));
    nvds::add_object(&buffer, 0, &Object::parse("5 6 7 8 -1 99"));

    let snapshot = attach::snapshot(&buffer, Wanted::Objects).unwrap();
    assert!(snapshot.batched);
    let frames = snapshot.frames.iter();
    let frames: Vec<_> = frames.map(|f| (f.source, f.surface, f.frame_num)).collect();
    assert_eq!(frames, [(7, 1, Some(40)), (3, 0, Some(41))]);
    let objects = snapshot.frames[0].objects.iter();
    let objects: Vec<_> = objects.map(|o| (o.rect, o.class_id, o.track)).collect();
    let expected = [
        (rect([5.0, 6.0, 7.0, 8.0]), -1, Some(99)),
        (rect([1.0, 2.0, 3.0, 4.0]), 5, None),
    ];
    assert_eq!(objects, expected);
    let frames_only = attach::snapshot(&buffer, Wanted::Frames).unwrap();
    assert!(frames_only.frames[0].objects.is_empty());
}

#[test]
fn a_detection_gets_every_field_in_place_on_a_shared_buffer() {
    let mut buffer = surfaces(2).batch(0);
    let other_branch = buffer.clone();
    let mut config = config(4);
    let green = ClassAttrs {
        border_colour: [0.0, 1.0, 0.0, 1.0],
        bg_colour: Some([0.0, 1.0, 0.0, 0.25]),
        ..ClassAttrs::default()
    };
    config.decode.classes.numbered.insert(2, green);
    attach_to(&mut buffer, &config, Wanted::Frames, |snapshot| {
        let found = vec![detection(2, "bee", [10.5, 30.0, 20.0, 8.0])];
        vec![on_frame(snapshot, 0, Decoded::Detections(found))]
    });

    assert_eq!(buffer.as_ptr(), other_branch.as_ptr());
    let expected = json!({
        "component": 4, "class_id": 2, "object_id": -1, "confidence": 0.75, "has_parent": false,
        "box": [10.5, 30.0, 20.0, 8.0], "detector_box": [10.5, 30.0, 20.0, 8.0], "angle": 0.0,
        "label": "bee", "display_text": "bee", "attributes": [], "text": text_style([10, 20]),
        "border_width": 3, "border_colour": [0.0, 1.0, 0.0, 1.0],
        "has_background": true, "background": [0.0, 1.0, 0.0, 0.25],
    });
    assert_eq!(first_object(&other_branch), expected);
    let frames = nvds::read(&buffer);
    assert_eq!(
        [0, 1].map(|f| frames[f]["infer_done"].clone()),
        [true, false]
    );
}

#[test]
fn labels_are_cut_between_characters_and_text_stays_in_the_frame() {
    let mut buffer = surfaces(1).batch(0);
    let long = "é".repeat(100);
    let near_the_top = [4.0, 3.0, 9.0, 9.0];
    detect(
        &mut buffer,
        vec![
            detection(0, "", near_the_top),
            detection(0, &long, near_the_top),
        ],
    );

    let objects = &nvds::read_in_full(&buffer)[0]["objects"];
    assert_eq!(objects[0]["label"], "é".repeat(63));
    assert_eq!(objects[0]["display_text"], long);
    assert_eq!(objects[0]["text"]["at"], json!([4, 0]));
    assert_eq!(objects[1].get("display_text"), None);
}

#[test]
fn masks_angles_and_keypoints_survive_a_copy_and_the_original() {
    let mut original = surfaces(1).batch(0);
    detect(&mut original, vec![rich_detection()]);
    let copy = original.copy();
    assert_eq!(first_object(&copy), first_object(&original));
    drop(original);

    let object = first_object(&copy);
    let mask = json!({"values": [0.0, 1.0, 0.75, 0.25], "threshold": 0.5, "size": [2, 2]});
    assert_eq!(object["mask"], mask);
    assert_eq!(
        object["keypoints"],
        json!([[20.0, 30.0, 1.0], [40.0, 35.5, 0.25]])
    );
    assert!((object["angle"].as_f64().unwrap() - 28.6479).abs() < 1e-4);
    let levels =
        [0, 1, 2, 3].map(|k| format!("{:.3}", object["border_colour"][k].as_f64().unwrap()));
    assert_eq!(levels, ["0.549", "0.593", "0.715", "1.000"]);
}

#[test]
fn a_parsers_masks_need_output_instance_mask() {
    let mut buffer = surfaces(1).batch(0);
    let mut config = config(1);
    config.output.instance_mask = false;
    attach_to(&mut buffer, &config, Wanted::Frames, |snapshot| {
        vec![on_frame(
            snapshot,
            0,
            Decoded::Detections(vec![rich_detection()]),
        )]
    });
    let object = first_object(&buffer);
    assert_eq!(object.get("mask"), None);
    assert_eq!(object["border_colour"], json!([1.0, 0.0, 0.0, 1.0]));
}

#[test]
fn a_frames_class_goes_on_an_object_of_the_frames_size() {
    let mut buffer = surfaces(2).batch(0);
    let mut config = config(1);
    config.output.classifier_type = Some("colour".into());
    attach_to(&mut buffer, &config, Wanted::Frames, |snapshot| {
        let nothing = Decoded::Classification(Classification::default());
        vec![
            on_frame(snapshot, 0, classification("blue")),
            on_frame(snapshot, 1, nothing),
        ]
    });
    drop(config);

    let expected = json!({
        "component": 1, "class_id": -1, "object_id": -1, "confidence": 0.0, "has_parent": false,
        "box": [0.0, 0.0, 96.0, 64.0], "detector_box": [0.0, 0.0, 0.0, 0.0], "angle": 0.0,
        "label": "", "display_text": " blue ", "text": text_style([0, 0]),
        "border_width": 6, "border_colour": [1.0, 0.0, 0.0, 1.0],
        "has_background": false, "background": [1.0, 1.0, 0.0, 0.4],
        "attributes": [{
            "component": 1, "label_id": 0, "class_id": 2, "prob": 0.5, "label": "blue",
            "type": "colour",
        }],
    });
    assert_eq!(first_object(&buffer), expected);
    let unclassified = json!({"buffer": 0, "slot": 1, "infer_done": true, "objects": []});
    assert_eq!(nvds::read(&buffer)[1], unclassified);
}

#[test]
fn secondaries_add_to_an_objects_text_and_become_its_children() {
    let mut buffer = surfaces(1).batch(0);
    detect(
        &mut buffer,
        vec![detection(0, "car", [8.0, 20.0, 40.0, 30.0])],
    );
    let plate = Decoded::Detections(vec![detection(0, "plate", [9.0, 21.0, 8.0, 4.0])]);
    for (id, decoded) in [
        (2, classification("red")),
        (3, classification("van")),
        (4, plate),
    ] {
        attach_to(&mut buffer, &config(id), Wanted::Objects, |snapshot| {
            vec![on_object(snapshot, 0, decoded)]
        });
    }
    let objects = &nvds::read(&buffer)[0]["objects"];
    assert_eq!(objects[0]["has_parent"], true);
    assert_eq!(objects[1]["display_text"], "car red  van ");
    assert_eq!(
        [0, 1].map(|i| objects[1]["attributes"][i]["component"].clone()),
        [3, 2]
    );
}

#[test]
fn three_secondaries_write_to_one_buffer_at_once() {
    let buffer = surfaces(1).batch(0);
    nvds::add_objects(&buffer, 0, &[Object::at([0.0, 0.0, 9.0, 9.0]); 320]);
    std::thread::scope(|scope| {
        for id in 2..5 {
            let mut branch = buffer.clone();
            scope.spawn(move || {
                attach_to(&mut branch, &config(id), Wanted::Objects, |snapshot| {
                    let classify = |object| on_object(snapshot, object, classification("a"));
                    (0..320).map(classify).collect()
                });
            });
        }
    });
    let frames = nvds::read(&buffer);
    let objects = frames[0]["objects"].as_array().unwrap();
    assert_eq!(objects.len(), 320);
    assert!(
        objects
            .iter()
            .all(|object| object["display_text"] == " a  a  a ")
    );
}

#[test]
fn tensor_meta_shares_its_memory_with_copies_until_the_last_is_gone() {
    let mut original = surfaces(1).batch(0);
    let (tensor, alive) = tensor();
    let host = tensor.host.as_ptr().addr();
    let mut config = config(6);
    (config.engine.gpu_id, config.input.symmetric_padding) = (1, true);
    attach_to(&mut original, &config, Wanted::Frames, |snapshot| {
        vec![Finding {
            marks_frame: false,
            maintain_aspect_ratio: true,
            ..with_tensor(on_frame(snapshot, 0, Decoded::Unparsed), tensor)
        }]
    });
    let expected = |layer_buffer: usize| {
        json!([{
            "buffer": 0, "slot": 0, "infer_done": false, "objects": [],
            "tensors": {"scores": [1.0, 2.0, 3.5]},
            "tensor_metas": [{
                "unique_id": 6, "gpu_id": 1, "network": [32, 16, 3],
                "maintain_aspect_ratio": true, "symmetric_padding": true,
                "layers": [{
                    "name": "scores", "type": 0, "dims": [1, 3], "binding": 1,
                    "buffer": layer_buffer, "host": host, "device": 0x7000,
                }],
            }],
        }])
    };
    assert_eq!(json!(nvds::read_in_full(&original)), expected(0));

    let copy = original.copy();
    drop(original);
    assert_eq!(json!(nvds::read_in_full(&copy)), expected(host));
    assert_eq!(alive.strong_count(), 1);
    std::thread::spawn(move || drop(copy)).join().unwrap();
    assert_eq!(alive.strong_count(), 0);
}

#[test]
fn a_copy_of_a_class_map_lets_go_of_the_engines_memory() {
    let mut original = surfaces(1).batch(0);
    nvds::add_object(&original, 0, &Object::at([0.0, 0.0, 9.0, 9.0]));
    let (maps, alive) = segmentation();
    attach_to(&mut original, &config(5), Wanted::Objects, |snapshot| {
        vec![on_object(snapshot, 0, maps)]
    });
    let expected = |has_private: bool| {
        json!({
            "classes": 2, "width": 2, "height": 1, "class_map": [1, -1], "unique_id": 5,
            "probabilities": [0.25, 0.0, 0.75, 0.0], "has_private": has_private,
        })
    };
    assert_eq!(first_object(&original)["segmentation"], expected(true));
    assert_eq!(alive.strong_count(), 1);

    let copy = original.copy();
    drop(original);
    assert_eq!(alive.strong_count(), 0);
    assert_eq!(first_object(&copy)["segmentation"], expected(false));
}
