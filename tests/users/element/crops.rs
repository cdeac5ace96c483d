//! What a secondary sees of a turned object, or of one with keypoints.

use std::f32::consts::FRAC_PI_2;

use gstrsinfer::{Detection, Model, Picture, Rect};

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::nvds::Object;
use crate::support::rig::Rig;

twins!(
    a_margin_reaches_into_the_neighbours,
    keypoints_turn_and_scale_the_crop
);

/// It gives its 8x8 picture back.
const SEEN: &str = "onnx-file=from-uint8.onnx gie-unique-id=2 process-mode=2";

/// The first and the last pixel of the top row, as the network saw them.
fn top_corners(tensor: &[f32]) -> [Colour; 2] {
    [0, 7].map(|x| [0, 1, 2].map(|channel| tensor[3 * x + channel] as u8))
}

#[test]
fn a_turned_box_is_seen_upright_except_under_an_nvinfer_config() {
    let folder = Folder::new();
    // Red above blue.
    let pixels = [RED.repeat(64 * 32), BLUE.repeat(64 * 32)].concat();
    let picture = Picture::rgb(64, 64, pixels).unwrap();
    let mut object = Detection::default();
    object.rect = Rect::new(12.0, 22.0, 40.0, 20.0);
    object.angle = FRAC_PI_2;
    for (keys, expected) in [
        ("network-type=100 output-tensor-meta=1", [RED, RED]),
        (
            "network-type=100 output-tensor-meta=1 crop-follows-angle=1",
            [RED, BLUE],
        ),
        ("decoder=raw", [RED, BLUE]),
        ("decoder=raw crop-follows-angle=0", [RED, RED]),
    ] {
        let model =
            Model::from_config(folder.config("a.txt", &[SEEN, "backend=cpu", keys])).unwrap();
        let results = model
            .infer(&[model.item_of(&picture, &object).unwrap()])
            .unwrap();
        assert_eq!(
            top_corners(results[0].output("output").unwrap()),
            expected,
            "{keys}"
        );
    }
}

fn a_margin_reaches_into_the_neighbours(backend: Backend) {
    let surfaces = surfaces(backend, &[&[RED, GREEN, RED]]);
    for (margin, expected) in [("crop-margin=0", "green"), ("crop-margin=2", "red")] {
        let mut rig = playing(backend, &[COLOURS, margin], &nvmm());
        let batch = with_objects(&surfaces, 0, &[Object::at([38.0, 14.0, 20.0, 20.0])]);
        assert_eq!(classified(&rig.process(batch)), [expected]);
    }
}

/// One object, with the keypoints (84, 24) and (12, 24) in the frame.
const FINDER: &str = "onnx-file=two-points.onnx decoder=custom box-columns=0-3 score-columns=4 \
                      box-format=xyxy box-units=pixels \
                      keypoint-columns=5-8 keypoint-shape=2;2 candidate-axis=first";

fn keypoints_turn_and_scale_the_crop(backend: Backend) {
    let found = playing(backend, &[FINDER], &caps()).process(picture(&RGB));
    // The first point, which is in the blue stripe, goes to the right and then to the left.
    for (template, expected) in [("7,0;0,0", [RED, BLUE]), ("0,0;7,0", [BLUE, RED])] {
        let keys = format!("decoder=raw align-keypoints={template}");
        let aligned = playing(backend, &[SEEN, &keys], &caps()).process(found.copy());
        let tensor = &results(&aligned).objects[0].outputs.tensors[0];
        assert_eq!(
            top_corners(&bytemuck::pod_collect_to_vec(&tensor.data)),
            expected
        );
    }
}

#[test]
fn an_object_without_the_keypoints_is_counted_and_named() {
    let found = playing(Cpu, &[FINDER], &caps()).process(picture(&RGB));
    let folder = Folder::new();
    let mut rig =
        Rig::new(Cpu, &folder, &[SEEN, "decoder=raw align-keypoints=arcface"]).playing(&caps());
    assert_eq!(results(&rig.process(found)).objects[0].outputs.tensors, []);
    assert_eq!(rig.count("skipped-keypoints"), 1);
    rig.warning_about("align-keypoints has 5 points");
}
