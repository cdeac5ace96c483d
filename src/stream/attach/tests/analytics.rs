//! `GstAnalyticsRelationMeta` and `GstTensorMeta`, as other elements see and write them.

use std::ffi::c_char;
use std::sync::LazyLock;

use crate::foreign::library::Library;
use crate::stream::attach::{FrameResults, Wanted};
use crate::values::results::Decoded;
use gst::ffi::GstBuffer;

use crate::stream::attach::tests::fixtures::*;
use crate::stream::attach::tests::pipelines::*;
use crate::stream::attach::tests::plain::classes;
use crate::stream::attach::tests::readers::{compile, describe};

static PEER: LazyLock<Library> =
    LazyLock::new(|| compile("gcc", "analytics.c", "gstreamer-analytics-1.0"));

#[track_caller]
fn assert_holds(buffer: &gst::BufferRef, expected: &[&str]) {
    let found = describe(&PEER, buffer);
    assert_eq!(found.lines().collect::<Vec<_>>(), expected);
}

fn add_face(buffer: &mut gst::BufferRef) {
    type Add = unsafe extern "C" fn(*mut GstBuffer, *const c_char, i32, i32, i32);
    // SAFETY: the signature is that of analytics.c, and the buffer is writable.
    unsafe {
        let add: Add = PEER.symbol("add_box").unwrap();
        add(buffer.as_mut_ptr(), c"face".as_ptr(), 8, 4, 32);
    }
}

fn add_track(buffer: &mut gst::BufferRef, entry: u32, track: u64) {
    type Add = unsafe extern "C" fn(*mut GstBuffer, u32, u64);
    // SAFETY: the signature is that of analytics.c, and the buffer is writable.
    unsafe { PEER.symbol::<Add>("add_track").unwrap()(buffer.as_mut_ptr(), entry, track) };
}

#[test]
#[ignore = "needs GStreamer 1.28"]
fn gst128_objects_classes_and_children_are_related() {
    let mut buffer = plain_buffer();
    let unnamed = detection(4, "", [-2.0, 3.4, 10.0, 5.2]);
    detect(&mut buffer, vec![rich_detection(), unnamed]);
    let eye = Decoded::Detections(vec![detection(0, "eye", [12.0, 22.0, 4.0, 4.0])]);
    attach_to(&mut buffer, &config(2), Wanted::Objects, |snapshot| {
        vec![
            on_object(snapshot, 0, eye),
            on_object(snapshot, 1, classification("black")),
            on_frame(snapshot, 0, classification("indoors")),
        ]
    });
    let expected = [
        "0 box cat 0.75 at 10 20 40 30 0.5, contains 2",
        "1 box 4 0.75 at -2 3 10 6 0, relates to 3",
        "2 box eye 0.75 at 12 22 4 4 0, part of 0",
        "3 class black 0.50",
        "4 class indoors 0.50",
    ];
    assert_holds(&buffer, &expected);
}

#[test]
#[ignore = "needs GStreamer 1.28"]
fn gst128_a_tensor_lives_as_long_as_a_copy_of_its_buffer() {
    let mut original = plain_buffer();
    let (tensor, alive) = tensor();
    attach_to(&mut original, &config(1), Wanted::Frames, |snapshot| {
        vec![with_tensor(
            on_frame(snapshot, 0, Decoded::Unparsed),
            tensor,
        )]
    });
    let copy = original.copy();
    drop(original);
    assert_holds(&copy, &["tensor scores float32[1][1][3] 1 2 3.5"]);
    drop(copy);
    assert_eq!(alive.strong_count(), 0);
}

#[test]
#[ignore = "needs GStreamer 1.28"]
fn gst128_a_detector_and_a_secondary_share_one_meta() {
    let scaler = "videoscale ! video/x-raw,width=192,height=128";
    let description = format!("{DETECTOR} ! {scaler} ! {CLASSIFIER}");
    let buffer = through(&description, SIZE, filled(SIZE, RED));
    let expected = [
        "0 box red 1.00 at 0 0 96 32 0, relates to 1",
        "1 class red 1.00",
    ];
    assert_holds(&buffer, &expected);
}

#[test]
#[ignore = "needs GStreamer 1.28"]
fn gst128_a_secondary_classifies_another_elements_track_once() {
    let mut harness = harness(CLASSIFIER, SIZE);
    // The second frame is green, so its class can only come from the track's history.
    for colour in [RED, [0, 255, 0, 0]] {
        let mut buffer = filled(SIZE, colour);
        add_face(buffer.make_mut());
        add_track(buffer.make_mut(), 0, 41);
        let buffer = harness.push_and_pull(buffer).unwrap();
        let expected = [
            "0 box face 0.50 at 8 4 32 32 0, relates to 1, relates to 2",
            "1",
            "2 class red 1.00",
        ];
        assert_holds(&buffer, &expected);
        let object = &FrameResults::of(&buffer).unwrap().objects[0];
        assert_eq!((object.track, classes(object)), (Some(41), vec!["red"]));
    }
}

#[test]
#[ignore = "needs GStreamer 1.28"]
fn gst128_our_objects_get_a_trackers_ids() {
    let mut buffer = plain_buffer();
    detect(&mut buffer, vec![rich_detection(); 2]);
    add_track(buffer.make_mut(), 1, 7);
    let objects = FrameResults::gather(&buffer, None).objects;
    let tracks: Vec<_> = objects.iter().map(|object| object.track).collect();
    assert_eq!(tracks, [None, Some(7)]);
}
