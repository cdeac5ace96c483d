//! The way back from a turned crop.

use std::f32::consts::FRAC_PI_2;

use super::layouts::planes;
use super::*;
use crate::values::transform::Transform;

/// A box of 100x50 around (300, 200), stood on end and doubled to fill the network. The network's
/// point (x, y) is the frame's (325 - y / 2, 150 + x / 2).
fn quarter_turn(frame: [u32; 2]) -> Mapping {
    let parent = Rect::around([300.0, 200.0], [100.0, 50.0]);
    Mapping {
        transform: Transform::of_turned_box(parent, FRAC_PI_2, Rect::whole(FRAME)),
        source: Source::Object(parent),
        frame,
    }
}

/// The network's box of 20x40 around (50, 40), in the frame.
const RETURNED: [f32; 4] = [300.0, 165.0, 10.0, 20.0];

#[test]
fn boxes_and_keypoints_turn_back() {
    let row = [40.0, 20.0, 60.0, 60.0, 0.9, 0.0, 44.0, 26.0];
    for clip in [true, false] {
        let found = Case::new(Layout::EndToEndPose, [by_row("output0", &[row])])
            .with(|config| config.clip_boxes = clip)
            .mapped(quarter_turn([640, 480]))
            .finds(&[(0, 0.9, RETURNED)]);
        let point = found[0].keypoints[0];
        assert_close(&[found[0].angle], &[FRAC_PI_2], 1e-6);
        assert_close(&[point.x, point.y], &[312.0, 172.0], 1e-3);
    }
}

#[test]
fn angles_add_up_and_what_was_not_shown_is_dropped() {
    let rows = [
        [50.0, 40.0, 20.0, 40.0, 0.9, 0.0, 0.25],
        // In the frame and the parent's upright box, but not in its turned one.
        [100.0, 130.0, 10.0, 10.0, 0.8, 0.0, 0.0],
        // In the parent, but below the frame.
        [190.0, 40.0, 10.0, 10.0, 0.7, 0.0, 0.0],
    ];
    let case = Case::new(Layout::EndToEndObb, [by_row("output0", &rows)]);
    let case = case.mapped(quarter_turn([640, 220]));
    let found = case.finds(&[(0, 0.9, RETURNED)]);
    assert_close(&[found[0].angle], &[FRAC_PI_2 + 0.25], 1e-6);
    assert_eq!(case.counts().outside_roi, 2);
}

#[test]
fn a_mask_turns_with_its_box() {
    let row = [39.0, 11.0, 61.0, 49.0, 0.9, 0.0, 1.0, 0.5];
    let outputs = [by_row("output0", &[row]), planes("output1")];
    let upright = Case::new(Layout::EndToEndSeg, outputs);
    let turned = upright.clone().mapped(quarter_turn([640, 480]));
    let [upright, turned] = [upright, turned].map(|case| case.detections().remove(0).mask.unwrap());
    assert_eq!([turned.width, turned.height], [6, 10]);
    assert_close(&turned.values, &upright.values, 1e-4);
}
