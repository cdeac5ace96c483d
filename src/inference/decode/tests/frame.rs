//! From network pixels to the frame, by default and with nvinfer's habits.

use crate::description::config::ClassAttrs;
use proptest::prelude::*;

use super::*;

/// A 400x100 frame at half size, with 25 lines of padding above and below.
fn letterboxed([x1, y1, x2, y2]: [f32; 4]) -> Case {
    Case::new(
        Layout::Rows,
        [by_row("output", &[[x1, y1, x2, y2, 0.9, 0.0]])],
    )
    .mapped(halved([0.0, 25.0], Source::Frame))
}

fn halved(offset: [f64; 2], source: Source) -> Mapping {
    Mapping::upright([0.5; 2], offset, source, [400, 100])
}

fn as_nvinfer(case: &Case) -> Case {
    case.clone().with(|config| config.clip_boxes = false)
}

fn rect(left: f32, top: f32, width: f32, height: f32) -> Rect {
    Rect {
        left,
        top,
        width,
        height,
    }
}

#[test]
fn a_box_above_the_frame_is_shifted_or_clipped() {
    let case = letterboxed([10.0, 20.0, 30.0, 40.0]);
    as_nvinfer(&case).finds(&[(0, 0.9, [20.0, 0.0, 40.0, 40.0])]);
    case.finds(&[(0, 0.9, [20.0, 0.0, 40.0, 30.0])]);
}

#[test]
fn a_box_below_the_frame_is_dropped_cropped_or_clipped() {
    let case = letterboxed([10.0, 60.0, 30.0, 80.0]);
    as_nvinfer(&case).finds(&[]);
    assert_eq!(as_nvinfer(&case).counts().outside_roi, 1);
    let inside = [(0, 0.9, [20.0, 70.0, 40.0, 30.0])];
    as_nvinfer(&case)
        .with(|config| config.crop_to_roi_boundary = true)
        .finds(&inside);
    case.finds(&inside);
    letterboxed([10.0, 80.0, 30.0, 90.0]).finds(&[]);
}

#[test]
fn a_top_offset_drops_shifts_or_clips() {
    let case =
        letterboxed([10.0, 30.0, 30.0, 50.0]).with(|config| config.classes.all.roi_top_offset = 20);
    as_nvinfer(&case).finds(&[]);
    case.finds(&[]);
    let cropping = case.with(|config| config.crop_to_roi_boundary = true);
    as_nvinfer(&cropping).finds(&[(0, 0.9, [20.0, 20.0, 40.0, 40.0])]);
    cropping.finds(&[(0, 0.9, [20.0, 20.0, 40.0, 30.0])]);
}

#[test]
fn size_limits_are_inclusive_and_in_frame_pixels() {
    let case = letterboxed([10.0, 30.0, 30.0, 45.0]);
    for (min_size, max_size, dropped) in [
        ([40, 30], [40, 30], 0),
        ([41, 0], [0, 0], 1),
        ([0, 0], [0, 29], 1),
    ] {
        let attrs = ClassAttrs {
            min_size,
            max_size,
            ..ClassAttrs::default()
        };
        let case = case
            .clone()
            .with(|config| config.classes.numbered = [(0, attrs)].into());
        assert_eq!(
            (case.counts().size, case.detections().len() as u64),
            (dropped, 1 - dropped)
        );
    }
    let filtered = case.with(|config| config.filter_out_class_ids = [0].into());
    assert_eq!(
        (
            filtered.counts().filtered_class,
            filtered.detections().len()
        ),
        (1, 0)
    );
}

#[test]
fn a_secondary_box_is_tested_before_its_parents_corner_is_added() {
    let mut case = letterboxed([10.0, 30.0, 30.0, 60.0]);
    case.mapping = halved([0.0, 25.0], Source::Object(rect(100.5, 50.5, 200.0, 60.0)));
    as_nvinfer(&case).finds(&[(0, 0.9, [120.5, 60.5, 40.0, 60.0])]);
    case.finds(&[(0, 0.9, [120.5, 60.5, 40.0, 39.5])]);
}

#[test]
fn a_region_truncates_its_origin_and_may_clip() {
    let mut case = letterboxed([0.0, 30.0, 30.0, 45.0]);
    for (clip, expected) in [
        (false, [100.0, 20.0, 60.0, 30.0]),
        (true, [100.5, 20.0, 50.0, 20.5]),
    ] {
        let source = Source::Region {
            rect: rect(100.5, 10.5, 50.0, 30.0),
            clip,
        };
        case.mapping = halved([0.9, 25.9], source);
        case.finds(&[(0, 0.9, expected)]);
        as_nvinfer(&case).finds(&[(0, 0.9, expected)]);
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn clipped_boxes_never_leave_the_frame(
        corners in prop::array::uniform4(prop_oneof![4 => -50.0..250f32, 1 => prop::num::f32::ANY]),
        parent in prop::array::uniform4(-100.0..500f32),
        ratio in prop::array::uniform2(0.01..10f64),
    ) {
        let [x1, y1, x2, y2] = corners;
        let row = [x1.min(x2), y1.min(y2), x1.max(x2), y1.max(y2), 0.9, 0.0];
        let source = Source::Object(rect(parent[0], parent[1], parent[2], parent[3]));
        let case = Case::new(Layout::EndToEnd, [by_row("output0", &[row])]).unchecked();
        for found in case.mapped(Mapping::upright(ratio, [0.0; 2], source, FRAME)).detections() {
            let [left, top, width, height] = sides(found.rect);
            prop_assert!(left >= 0.0 && top >= 0.0 && width > 0.0 && height > 0.0);
            prop_assert!(left + width <= 200.01 && top + height <= 100.01);
        }
    }
}
