//! A bad object is a counted skip; a bad buffer is one error.

use gst::FlowError;

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::nvds::{self, Object, Slot};
use crate::support::rig::assert_mentions;

twins!(bad_rectangles_are_cut_or_skipped);

fn bad_rectangles_are_cut_or_skipped(backend: Backend) {
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    let cases = [
        ([-20.0, -20.0, 40.0, 40.0], "red"),
        ([80.0, 30.0, 500.0, 500.0], "blue"),
        ([70.0, 0.0, 1e30, 1e30], "blue"),
        ([70.0, 0.0, infinity, infinity], "blue"),
        ([40.0, 10.0, 2.0, 2.0], "green"),
        ([40.0, 10.0, 1.0, 1.0], ""),
        ([95.0, 47.0, 10.0, 10.0], ""),
        ([200.0, 0.0, 10.0, 10.0], ""),
        ([-30.0, 0.0, 10.0, 10.0], ""),
        ([40.0, 10.0, -8.0, 8.0], ""),
        ([0.0; 4], ""),
        ([1e30; 4], ""),
        ([nan, 0.0, 10.0, 10.0], ""),
        ([0.0, 0.0, 10.0, nan], ""),
        ([infinity; 4], ""),
        ([-infinity, 0.0, infinity, 10.0], ""),
    ];
    let objects = cases.map(|(rect, _)| Object::at(rect));
    let batch = surfaces(backend, &[&RGB]);
    let mut rig = playing(backend, &[COLOURS], &nvmm());
    let buffer = rig.process(with_objects(&batch, 0, &objects));
    assert_eq!(classified(&buffer), cases.map(|(_, label)| label));
    assert_eq!(rig.count("skipped-size") + rig.count("skipped-empty"), 11);

    let keys =
        "process-mode=2 batch-size=4 sampling=half-pixel maintain-aspect-ratio=1 clip-boxes=1";
    let mut rig = playing(backend, &[SPOTS, keys], &nvmm());
    let frames = nvds::read(&rig.process(with_objects(&batch, 0, &objects)));
    let found = list(&frames[0]["objects"])
        .iter()
        .filter(|object| object["has_parent"] == true);
    let boxes: Vec<[f32; 4]> = found
        .map(|object| serde_json::from_value(object["box"].clone()).unwrap())
        .collect();
    assert!(boxes.len() >= 5);
    for [left, top, width, height] in boxes {
        assert!(left >= 0.0 && top >= 0.0 && left + width <= 96.0 && top + height <= 48.0);
    }
}

#[test]
fn an_object_of_class_minus_one_is_like_any_other() {
    let object = Object {
        class_id: -1,
        ..in_stripe(0)
    };
    for (keys, label, skipped) in [("", "red", 0), ("operate-on-class-ids=0", "", 1)] {
        let mut rig = playing(Cpu, &[COLOURS, keys], &nvmm());
        assert_eq!(
            classified(&rig.process(with_objects(&surfaces(Cpu, &[&RGB]), 0, &[object]))),
            [label]
        );
        assert_eq!(rig.count("skipped-class"), skipped);
    }
}

#[test]
fn empty_batches_pass_and_frames_without_a_surface_are_counted() {
    let slots = [1, 0, u32::MAX].map(|batch_id| Slot {
        source: batch_id,
        batch_id,
        frame_num: i32::MIN,
    });
    for (keys, found) in [(SPOTS, "red"), (COLOURS, "")] {
        let mut rig = playing(Cpu, &[keys], &nvmm());
        let (none, one) = (surfaces(Cpu, &[]), surfaces(Cpu, &[&[RED]]));
        assert_eq!(detected(&rig.process(none.batch(0))), [""; 0]);
        assert_eq!(detected(&rig.process(one.batch_of(&[]))), [""; 0]);
        assert_eq!(
            detected(&rig.process(one.batch_of(&slots))),
            ["", found, ""]
        );
        assert_eq!(rig.count("skipped-batch-id"), 2);
    }
}

#[test]
fn a_buffer_that_cannot_be_read_gives_one_error() {
    let (plain, nvmm) = (caps(), nvmm());
    let batch = || surfaces(Cpu, &[&[RED]]);
    let mut beyond = numbered(0);
    let (flags, format) = (
        gst_video::VideoFrameFlags::empty(),
        gst_video::VideoFormat::Rgba,
    );
    gst_video::VideoMeta::add_full(
        beyond.make_mut(),
        flags,
        format,
        WIDTH,
        HEIGHT,
        &[0],
        &[384],
    )
    .unwrap();
    beyond.make_mut().set_size(1000);
    for (caps, buffer, cause) in [
        (&plain, gst::Buffer::new(), "a buffer of 0 bytes"),
        (
            &plain,
            gst::Buffer::from_slice([0; 18000]),
            "18000 bytes, too few for a 96x48 RGBA picture",
        ),
        (&plain, beyond, "1000 bytes, too few"),
        (
            &nvmm,
            gst::Buffer::from_slice([0; 10]),
            "cannot hold an NvBufSurface",
        ),
        (
            &nvmm,
            batch().claiming_memory(2).on_gpu(3).batch(0),
            "memory of GPU 3, but gpu-id is 0",
        ),
        (
            &nvmm,
            batch().claiming_memory(99).batch(0),
            "unknown memory type 99",
        ),
    ] {
        let mut rig = playing(Cpu, &[SPOTS], caps);
        (0..30).for_each(|_| _ = rig.try_push(buffer.clone()));
        rig.drain();
        assert_eq!(rig.try_push(buffer), Err(FlowError::Error));
        let error = rig.only_error();
        assert!(error.matches(gst::StreamError::Failed));
        assert_mentions(error.message(), &["reading a buffer", cause]);
        assert_eq!(rig.harness.buffers_received(), 0);
    }
}

#[test]
fn the_buffers_before_a_bad_one_still_leave() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let stall = Stall::new(&rig);
    (0..4).for_each(|number| rig.push(numbered(number)));
    rig.push(gst::Buffer::from_slice([0; 5]));
    _ = rig.try_push(numbered(4));
    linger();
    drop(stall);
    assert!(rig.pull_all().iter().map(number_of).eq(0..4));
    assert_eq!(rig.try_push(numbered(5)), Err(FlowError::Error));
    rig.only_error();
}
