//! Each built-in detector layout, on outputs small enough to work out by eye.

use std::f32::consts::FRAC_PI_2;

use crate::description::config::Layout;
use crate::values::results::{Detection, Keypoint};
use crate::values::tensor::DataType;

use super::*;

const BOX: [f32; 4] = [40.0, 20.0, 20.0, 40.0];

#[test]
fn detectnet_measures_from_the_cell_and_stops_at_the_last_pixel() {
    // Two cells of 100x100, whose centres are taken as (0.5, 0.5) and (100.5, 0.5).
    let coverage = tensor("output_cov/Sigmoid", &[2, 1, 2], &[0.1, 0.2, 0.9, 0.0]);
    let mut distances = [0.0; 16];
    distances[..8].copy_from_slice(&[0.0, 1.0, 0.0, -1.0, 0.0, 9.0, 0.0, 2.0]);
    distances[8..].copy_from_slice(&[1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 9.0, 0.0]);
    let case = Case::new(
        None,
        [
            tensor("output_bbox/BiasAdd", &[8, 1, 2], &distances),
            coverage,
        ],
    )
    .with(|config| (config.num_classes, config.cluster_mode) = (2, Some(ClusterMode::Nms)));
    let first = (0, 0.2, [65.5, 35.5, 133.5, 35.0]);
    case.finds(&[first, (1, 0.9, [0.0, 0.0, 35.5, 99.0])]);
    case.with(|config| config.num_classes = 1).finds(&[first]);
}

#[test]
fn rows_are_cut_to_the_picture_and_slivers_dropped() {
    let rows = [
        [-10.0, 20.0, 60.0, 160.0, 0.9, 1.0],
        [5.0, 5.0, 5.5, 50.0, 0.9, 0.0],
    ];
    Case::new(Layout::Rows, [by_row("output", &rows)]).finds(&[(1, 0.9, [0.0, 20.0, 60.0, 80.0])]);
}

#[test]
fn rows_in_three_outputs_are_centred() {
    let outputs = [
        by_row("boxes", &[[50.0, 40.0, 20.0, 40.0]]),
        by_row("scores", &[[0.9]]),
        by_row("classes", &[[2.0]]),
    ];
    Case::new(Layout::Rows, outputs).finds(&[(2, 0.9, BOX)]);
}

#[test]
fn yolov5_multiplies_by_the_objectness() {
    let rows = [
        [50.0, 40.0, 20.0, 40.0, 0.5, 0.1, 0.8],
        [51.0, 40.0, 20.0, 40.0, 0.5, 0.1, 0.7],
        [150.0, 40.0, 20.0, 40.0, 0.3, 0.6, 0.1],
    ];
    Case::new(Layout::Yolov5, [by_row("output0", &rows)]).finds(&[(1, 0.4, BOX)]);
}

#[test]
fn yolov8_reads_either_orientation_and_fp16() {
    let mut rows = [[0.0; 6]; 9];
    rows[3] = [50.0, 40.0, 20.0, 40.0, 0.3, 0.75];
    rows[4] = [51.0, 40.0, 20.0, 40.0, 0.3, 0.5];
    let half = typed("output0", DataType::F16, &[1, 9, 6], rows.as_flattened());
    for output in [by_column("output0", &rows), by_row("output0", &rows), half] {
        Case::new(Layout::Yolov8, [output]).finds(&[(1, 0.75, BOX)]);
    }
}

/// The frame is 400x100, letterboxed at half size with 25 lines of padding above.
fn letterbox() -> Mapping {
    Mapping::upright([0.5; 2], [0.0, 25.0], Source::Frame, [400, 100])
}

#[test]
fn keypoints_stay_put_when_the_box_is_clipped() {
    let grid = by_column(
        "output0",
        &[[
            50.0, 30.0, 20.0, 40.0, 0.9, 45.0, 20.0, 0.5, 55.0, 45.0, 0.75,
        ]],
    );
    let last = by_row(
        "output0",
        &[[
            40.0, 10.0, 60.0, 50.0, 0.9, 0.0, 45.0, 20.0, 0.5, 55.0, 45.0, 0.75,
        ]],
    );
    for (layout, output) in [(Layout::Yolov8Pose, grid), (Layout::EndToEndPose, last)] {
        let found = Case::new(layout, [output])
            .with(|config| (config.keypoint_shape, config.clip_boxes) = (Some([2, 3]), true))
            .mapped(letterbox())
            .finds(&[(0, 0.9, [80.0, 0.0, 40.0, 50.0])]);
        let point = |x, y, confidence| Keypoint { x, y, confidence };
        assert_eq!(
            found[0].keypoints,
            [point(90.0, -10.0, 0.5), point(110.0, 40.0, 0.75)]
        );
    }
}

#[test]
fn keypoints_without_a_confidence_are_certain() {
    let output = by_row("output0", &[[40.0, 20.0, 60.0, 60.0, 0.9, 0.0, 45.0, 25.0]]);
    let found = Case::new(Layout::EndToEndPose, [output]).finds(&[(0, 0.9, BOX)]);
    assert_eq!(
        found[0].keypoints,
        [Keypoint {
            x: 45.0,
            y: 25.0,
            confidence: 1.0
        }]
    );
}

/// Two planes of 50x25 cells. The first is positive left of x = 48, the second above y = 40.
pub fn planes(name: &str) -> Tensor {
    let value = |index: usize| match index < 1250 {
        true => 11.5 - (index % 50) as f32,
        false => 9.5 - (index % 1250 / 50) as f32,
    };
    tensor(
        name,
        &[2, 25, 50],
        &(0..2500).map(value).collect::<Vec<_>>(),
    )
}

/// The mask's value at each cell's centre is the sigmoid of `logit` there, in frame pixels.
#[track_caller]
fn assert_mask(found: &Detection, logit: fn(f32, f32) -> f32) {
    let (mask, rect) = (found.mask.as_ref().unwrap(), found.rect);
    let expected = (0..mask.width * mask.height).map(|index| {
        let x = rect.left + ((index % mask.width) as f32 + 0.5) / mask.width as f32 * rect.width;
        let y = rect.top + ((index / mask.width) as f32 + 0.5) / mask.height as f32 * rect.height;
        1.0 / (1.0 + (-logit(x, y)).exp())
    });
    assert!(mask.width > 2 && mask.height > 2);
    assert_close(&mask.values, &expected.collect::<Vec<_>>(), 1e-4);
    assert_eq!(mask.threshold, 0.5);
}

#[test]
fn masks_cover_the_box_however_it_was_clipped_or_shifted() {
    let grid = by_column("output0", &[[50.0, 30.0, 22.0, 40.0, 0.9, 1.0, 0.5]]);
    let last = by_row("output0", &[[39.0, 10.0, 61.0, 50.0, 0.9, 0.0, 1.0, 0.5]]);
    for (layout, output) in [(Layout::Yolov8Seg, grid), (Layout::EndToEndSeg, last)] {
        for (clip, height) in [(true, 50.0), (false, 80.0)] {
            let found = Case::new(layout, [output.clone(), planes("output1")])
                .with(|config| config.clip_boxes = clip)
                .mapped(letterbox())
                .finds(&[(0, 0.9, [78.0, 0.0, 44.0, height])]);
            assert_mask(&found[0], |x, y| (96.0 - x) / 8.0 + 0.5 * (30.0 - y) / 8.0);
        }
    }
}

#[test]
fn rotated_nms_keeps_boxes_that_only_cross() {
    let rows = [
        [50.0, 40.0, 60.0, 10.0, 0.9, 0.0],
        [50.0, 40.0, 60.0, 10.0, 0.8, FRAC_PI_2],
        [50.0, 40.0, 10.0, 60.0, 0.7, FRAC_PI_2],
    ];
    let bar = [20.0, 35.0, 60.0, 10.0];
    let found = Case::new(Layout::Yolov8Obb, [by_column("output0", &rows)])
        .finds(&[(0, 0.9, bar), (0, 0.8, bar)]);
    assert_close(&[found[0].angle, found[1].angle], &[0.0, FRAC_PI_2], 1e-6);
}

#[test]
fn rotated_nms_uses_the_exact_overlap() {
    // A square and itself turned by 45 degrees share an octagon: the IoU is the root of a half.
    let rows = [
        [50.0, 40.0, 20.0, 20.0, 0.9, 0.3],
        [50.0, 40.0, 20.0, 20.0, 0.8, 0.3 + FRAC_PI_2 / 2.0],
    ];
    for (iou, kept) in [(0.7070, 1), (0.7072, 2)] {
        let case = Case::new(Layout::Yolov8Obb, [by_column("output0", &rows)]);
        assert_eq!(
            case.with(|config| config.classes.all.nms_iou = Some(iou))
                .detections()
                .len(),
            kept
        );
    }
}

#[test]
fn rotated_boxes_follow_a_stretch_and_are_never_cut() {
    let rows = [
        [5.0, 40.0, 60.0, 10.0, 0.9, 1.0, FRAC_PI_2],
        [-5.0, 40.0, 60.0, 10.0, 0.8, 1.0, 0.0],
        [-6.0, 40.0, 60.0, 10.0, 0.9, 1.0, FRAC_PI_2],
    ];
    let case = Case::new(Layout::EndToEndObb, [by_row("output0", &rows)]).mapped(Mapping::upright(
        [0.5, 1.0],
        [0.0; 2],
        Source::Frame,
        [400, 100],
    ));
    let found = case.finds(&[
        (1, 0.9, [-20.0, 30.0, 60.0, 20.0]),
        (1, 0.8, [-70.0, 35.0, 120.0, 10.0]),
    ]);
    assert_close(&[found[0].angle], &[FRAC_PI_2], 1e-6);
    assert_eq!(case.counts().outside_roi, 1);
}

#[test]
fn end_to_end_rows_are_final_unless_nms_across_classes_is_asked_for() {
    let rows = [
        [40.0, 20.0, 60.0, 60.0, 0.9, 1.0],
        [40.0, 20.0, 60.0, 60.0, 0.8, 1.0],
        [0.0; 6],
    ];
    let case = Case::new(Layout::EndToEnd, [by_row("output0", &rows)]);
    case.finds(&[(1, 0.9, BOX), (1, 0.8, BOX)]);
    case.with(|config| config.class_agnostic_nms = true)
        .finds(&[(1, 0.9, BOX)]);
}

#[test]
fn a_short_label_file_hides_no_object() {
    let labels = text_file("cat\ndog\n");
    let rows = [[40.0, 20.0, 60.0, 60.0, 0.9, 5.0]];
    let found = Case::new(Layout::EndToEnd, [by_row("output0", &rows)])
        .with(|config| config.label_file = Some(labels.path().into()))
        .finds(&[(5, 0.9, BOX)]);
    assert_eq!(found[0].label, None);
}

#[test]
fn efficient_nms_ignores_rows_past_the_count() {
    for (count, found) in [(-3.0, 0), (1.0, 1), (1000.0, 2)] {
        let outputs = [
            typed("num_dets", DataType::I32, &[1], &[count]),
            by_row("det_boxes", &[[40.0, 20.0, 60.0, 60.0]; 2]),
            tensor("det_scores", &[2], &[0.9, 0.8]),
            typed("det_classes", DataType::I32, &[2], &[1.0, 2.0]),
        ];
        Case::new(Layout::EfficientNms, outputs).finds(&[(1, 0.9, BOX), (2, 0.8, BOX)][..found]);
    }
}

#[test]
fn detr_takes_a_softmax_with_no_object_last() {
    let logits = by_row("logits", &[[0.0, 6f32.ln(), 3f32.ln()], [0.0, 1.0, 9.0]]);
    let boxes = by_row("pred_boxes", &[[0.25, 0.4, 0.1, 0.4]; 2]);
    Case::new(Layout::Detr, [logits, boxes]).finds(&[(1, 0.6, BOX)]);
}

#[test]
fn rt_detr_has_integer_labels_first() {
    let outputs = [
        typed("labels", DataType::I64, &[2], &[7.0, 1.0]),
        by_row("boxes", &[[40.0, 20.0, 60.0, 60.0]; 2]),
        tensor("scores", &[2], &[0.9, 0.1]),
    ];
    Case::new(Layout::RtDetr, outputs).finds(&[(7, 0.9, BOX)]);
}

#[test]
fn rt_detr_of_ultralytics_has_two_forms() {
    let newer = by_row("output0", &[[0.25, 0.4, 0.1, 0.4, 0.9, 2.0]]);
    let older = by_row("output0", &[[0.25, 0.4, 0.1, 0.4, 0.3, 0.1, 0.9]]);
    for output in [newer, older] {
        Case::new(Layout::RtDetrUltralytics, [output]).finds(&[(2, 0.9, BOX)]);
    }
}

#[test]
fn rf_detr_keeps_the_best_pairs_of_query_and_class() {
    let logits = by_row("labels", &[[-9.0, 0.0, -9.0], [3f32.ln(), -9.0, 9f32.ln()]]);
    let boxes = by_row("dets", &[[0.25, 0.4, 0.1, 0.4]; 2]);
    let found = Case::new(Layout::RfDetr, [boxes, logits, planes("masks")])
        .finds(&[(0, 0.75, BOX), (2, 0.9, BOX)]);
    assert_mask(&found[0], |_, y| (40.0 - y) / 4.0);
}

#[test]
fn values_that_are_not_finite_and_wild_classes_are_counted() {
    let rows = [
        [40.0, 20.0, 60.0, 60.0, 0.9, 1.0],
        [f32::NAN, 20.0, 60.0, 60.0, 0.9, 1.0],
        [40.0, 20.0, 60.0, 60.0, f32::INFINITY, 1.0],
        [40.0, 20.0, 60.0, 60.0, 0.9, 3.0],
        [40.0, 20.0, 60.0, 60.0, 0.9, -1.0],
        [0.0, 0.0, 0.0, 0.0, 0.0, -1.0],
    ];
    let case =
        Case::new(Layout::Rows, [by_row("output", &rows)]).with(|config| config.num_classes = 3);
    case.finds(&[(1, 0.9, BOX)]);
    assert_eq!(
        case.counts(),
        Counts {
            non_finite: 2,
            unknown_class: 2,
            ..Counts::default()
        }
    );

    let hidden = by_column("output0", &[[50.0, 40.0, 20.0, 40.0, f32::NAN, 0.9]]);
    assert_eq!(Case::new(Layout::Yolov8, [hidden]).counts().non_finite, 1);
}

#[test]
fn labels_come_from_the_file_before_the_model() {
    let case = Case::new(
        Layout::Rows,
        [by_row("output", &[[40.0, 20.0, 60.0, 60.0, 0.9, 1.0]])],
    )
    .with(|config| config.model_labels = vec!["zero".into(), "one".into()]);
    assert_eq!(case.detections()[0].label.as_deref(), Some("one"));
    for text in ["ant;x\r\nbee;y\r\n", "ant;bee\n"] {
        let file = text_file(text);
        let case = case
            .clone()
            .with(|config| config.label_file = Some(file.path().into()));
        assert_eq!(case.detections()[0].label.as_deref(), Some("bee"));
    }
}

#[test]
fn outputs_that_are_absent_or_changed_are_errors() {
    let mut case = Case::new(Layout::Rows, [by_row("output", &[[0.0; 6]; 2])]);
    let decoder = case.decoder();
    case.outputs[0].host = aligned(&[]);
    case.fails_with(&["'output'", "not on the host"]);
    case.outputs[0] = by_row("output", &[[0.0; 6]]);
    assert!(
        case.run(&decoder)
            .unwrap_err()
            .message
            .contains("no longer")
    );
    Case::new(Layout::Rows, [tensor("output", &[0, 6], &[])]).fails_with(&["no elements"]);
}
