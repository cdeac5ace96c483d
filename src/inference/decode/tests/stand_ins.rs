//! The built-in equivalents of well-known parsers.

use crate::description::config::ClassAttrs;
use crate::description::layouts::has_built_in;

use super::*;

fn count(name: &str, value: f32) -> Tensor {
    typed(name, DataType::I32, &[1, 1, 1], &[value])
}

fn counted(corners: [f32; 4]) -> [Tensor; 4] {
    [
        count("BatchedNMS", 2.0),
        by_row("BatchedNMS_1", &[corners; 3]),
        tensor("BatchedNMS_2", &[3], &[0.9, 0.1, 0.9]),
        tensor("BatchedNMS_3", &[3], &[2.0, 1.0, 0.0]),
    ]
}

#[test]
fn an_absent_library_gives_one_warning_or_an_error() {
    let rows = [by_row("output", &[[5.0, 5.0, 5.5, 50.0, 0.9, 0.0]])];
    let case = Case::parsed_by("NvDsInferParseYolo", rows.clone());
    assert!(matches!(&case.warnings()[..], [only] if only.contains("/absent/libparser.so")));
    case.finds(&[]);
    Case::parsed_by("NvDsInferParseYoloCuda", rows.clone()).finds(&[(
        0,
        0.9,
        [5.0, 5.0, 0.5, 45.0],
    )]);

    assert!(samples::STAND_INS.into_iter().all(has_built_in) && !has_built_in("ParseMine"));
    Case::parsed_by("ParseMine", rows.clone()).fails_with(&["/absent/libparser.so", "ParseMine"]);
    Case::parsed_by("NvDsInferParseCustomNMSTLT", rows).fails_with(&["does not fit", "[1, 6]"]);
    Case {
        library_absent: false,
        ..case
    }
    .fails_with(&["ignored without custom-lib-path", "`decoder`"]);
}

#[test]
fn the_nms_plugins_boxes_are_cut_or_shifted() {
    let rows = [0.0, 1.0, 0.9, -0.1, 0.2, 0.3, 0.6].repeat(2);
    let outputs = [tensor("NMS", &[1, 2, 7], &rows), count("NMS_1", 1.0)];
    let case = Case::parsed_by("NvDsInferParseCustomNMSTLT", outputs);
    case.finds(&[(1, 0.9, [0.0, 20.0, 60.0, 40.0])]);
    case.with(|config| config.clip_boxes = false)
        .finds(&[(1, 0.9, [0.0, 20.0, 80.0, 40.0])]);
}

#[test]
fn batched_nms_stops_at_the_last_pixel() {
    let expected = [(2, 0.9, [0.0, 20.0, 60.0, 79.0])];
    Case::parsed_by(
        "NvDsInferParseCustomBatchedNMSTLT",
        counted([-0.1, 0.2, 0.3, 1.0]),
    )
    .finds(&expected);
    let in_pixels = counted([-20.0, 20.0, 60.0, 100.0]);
    let case = Case::parsed_by("NvDsInferParseYoloV5CustomBatchedNMSTLT", in_pixels);
    case.finds(&expected);
    let strict = ClassAttrs {
        pre_threshold: 0.95,
        ..ClassAttrs::default()
    };
    case.with(|config| config.classes.numbered = [(0, strict)].into())
        .finds(&[]);
}

#[test]
fn efficient_det_has_y_first() {
    Case::parsed_by(
        "NvDsInferParseCustomEfficientDetTAO",
        counted([20.0, 40.0, 60.0, 70.0]),
    )
    .finds(&[(2, 0.9, [40.0, 20.0, 30.0, 40.0])]);
}

#[test]
fn the_detr_parsers_differ_in_class_0() {
    let logits = by_row(
        "pred_logits",
        &[[9f32.ln(), 0.0, -9.0], [-9.0, -9.0, 3f32.ln()]],
    );
    let outputs = [logits, by_row("pred_boxes", &[[0.25, 0.4, 0.1, 0.4]; 2])];
    let rect = [40.0, 20.0, 20.0, 40.0];
    Case::parsed_by("NvDsInferParseCustomDDETRTAO", outputs.clone()).finds(&[(2, 0.75, rect)]);
    Case::parsed_by("NvDsInferParseCustomRTDETRTAO", outputs).finds(&[
        (0, 0.9, rect),
        (1, 0.5, rect),
        (2, 0.75, rect),
    ]);
}

#[test]
fn mask_rcnn_takes_the_mask_of_the_class() {
    let rows = by_row(
        "generate_detections",
        &[[0.0; 6], [20.0, 40.0, 60.0, 70.0, 1.0, 0.9]],
    );
    let values: Vec<_> = (0..12u8).map(f32::from).collect();
    let outputs = vec![
        rows,
        tensor("mask_fcn_logits/BiasAdd", &[2, 3, 1, 2], &values),
    ];
    let found = samples::stand_in("NvDsInferParseCustomMrcnnTLTV2", outputs).finds(&[(
        1,
        0.9,
        [40.0, 20.0, 30.0, 40.0],
    )]);
    let mask = found[0].mask.as_ref().unwrap();
    assert_eq!(
        (mask.width, mask.height, &mask.values[..]),
        (2, 1, &[8.0, 9.0][..])
    );
}

#[test]
fn people_segmentation_is_a_map_of_classes() {
    let output = typed("argmax_1", DataType::I32, &[2, 2, 1], &[0.0, 1.0, 1.0, 0.0]);
    let case = samples::stand_in("NvDsInferParseCustomPeopleSemSegNet", vec![output]);
    assert_eq!(*case.segmentation().class_map, [0, 1, 1, 0]);
}
