//! Which buffers and objects are inferred: the interval, filters, history and stream events.

use gst::prelude::*;
use gst_video::VideoRegionOfInterestMeta;

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::nvds::{self, Object, Surfaces};
use crate::support::rig::{Rig, wait_for};

twins!(
    a_track_keeps_its_result_until_it_grows,
    an_async_classifier_labels_a_later_frame
);

/// Which of the next buffers are inferred, as `x` and `.`.
fn pattern(rig: &mut Rig, buffers: i32) -> String {
    let batch = surfaces(Cpu, &[&[RED], &[RED]]);
    let mark = |number| match nvds::read(&rig.process(batch.batch(number)))[1]["infer_done"] == true
    {
        true => 'x',
        false => '.',
    };
    (0..buffers).map(mark).collect()
}

#[test]
fn the_interval_counts_buffers_and_changes_while_playing() {
    let mut rig = playing(Cpu, &[SPOTS, "interval=2"], &nvmm());
    assert_eq!(pattern(&mut rig, 7), "x..x..x");
    assert_eq!(rig.count("skipped-interval"), 4);
    rig.set("interval", "1");
    assert_eq!(pattern(&mut rig, 4), ".x.x");
    rig.send(nvds::interval_update(3));
    assert_eq!(pattern(&mut rig, 6), ".x...x");
    assert_eq!(rig.element.property::<u32>("interval"), 3);
    rig.send(gst::event::Eos::new());
    rig.begin_stream(&nvmm());
    assert_eq!(pattern(&mut rig, 2), "x.");
    // Behind a muxer, a new stream leaves the count alone.
    rig.begin_stream(&nvmm());
    assert_eq!(pattern(&mut rig, 3), "..x");
}

#[test]
fn a_secondary_has_no_interval() {
    let mut rig = playing(Cpu, &[COLOURS, "interval=5"], &nvmm());
    for number in 0..3 {
        assert_eq!(classify(&mut rig, &RGB, number, &[in_stripe(2)]), ["blue"]);
    }
}

#[test]
fn the_first_buffers_can_be_dropped() {
    let mut rig = playing(Cpu, &[SPOTS, "stabilize-buffer-count=3"], &caps());
    (0..5).for_each(|number| rig.push(numbered(number)));
    assert!(rig.pull_all().iter().map(number_of).eq(3..5));
    assert_eq!(rig.count("skipped-stabilize"), 3);
}

fn classify(rig: &mut Rig, stripes: &[Colour], frame_num: i32, objects: &[Object]) -> Vec<String> {
    classified(&rig.process(with_objects(&surfaces(Cpu, &[stripes]), frame_num, objects)))
}

#[test]
fn objects_are_filtered_by_component_class_and_size() {
    let keys = "operate-on-gie-id=1 operate-on-class-ids=0;2 input-object-min-width=10 \
                input-object-min-height=8 input-object-max-width=20 input-object-max-height=30";
    let mut rig = playing(Cpu, &[COLOURS, keys], &nvmm());
    let sized = |width, height| Object::at([0.0, 0.0, width, height]);
    let objects = [
        sized(10.0, 8.0),
        sized(20.0, 30.0),
        Object {
            class_id: 2,
            ..in_stripe(1)
        },
        Object {
            class_id: 1,
            ..in_stripe(1)
        },
        Object {
            component: 5,
            ..in_stripe(2)
        },
        sized(9.9, 8.0),
        sized(10.0, 7.9),
        sized(20.1, 30.0),
        sized(20.0, 30.1),
    ];
    assert_eq!(
        classify(&mut rig, &RGB, 0, &objects),
        ["red", "red", "green", "", "", "", "", "", ""]
    );
    let skipped = ["skipped-class", "skipped-component", "skipped-size"];
    assert_eq!(skipped.map(|counter| rig.count(counter)), [1, 1, 4]);

    rig.set("infer-on-class-ids", "1");
    assert_eq!(
        classify(&mut rig, &RGB, 1, &objects[2..5]),
        ["", "green", ""]
    );
    rig.set("infer-on-class-ids", "-1");
    rig.set("infer-on-gie-id", "5");
    rig.set("infer-on-class-ids", "dogs");
    rig.warning_about("infer-on-class-ids stays as it is");
    assert_eq!(
        classify(&mut rig, &RGB, 2, &objects[2..5]),
        ["", "", "blue"]
    );
}

#[test]
fn classes_are_filtered_out_while_playing() {
    let mut rig = playing(Cpu, &[SPOTS, "filter-out-class-ids=1"], &caps());
    assert_eq!(labels(&rig.process(picture(&[[255; 3]]))), ["red", "blue"]);
    rig.set("filter-out-class-ids", "0;2");
    assert_eq!(labels(&rig.process(picture(&[[255; 3]]))), ["green"]);
    assert_eq!(rig.count("dropped-filtered-class"), 3);
    rig.set("filter-out-class-ids", "-1");
    assert_eq!(labels(&rig.process(picture(&[[255; 3]]))).len(), 3);
}

fn tracked(size: f32) -> Object {
    Object {
        track: Some(7),
        ..Object::at([0.0, 0.0, size, size])
    }
}

fn a_track_keeps_its_result_until_it_grows(backend: Backend) {
    let mut rig = playing(backend, &[COLOURS, "operate-on-class-ids=0"], &nvmm());
    let [red, green, blue] = RGB.map(|colour| surfaces(backend, &[&[colour]]));
    let filtered = Object {
        class_id: 3,
        ..tracked(40.0)
    };
    // All are pushed first, so that a result is recalled while it is still under way.
    let steps = [
        (&red, 10, tracked(20.0), ["red", "red"]),
        (&green, 11, tracked(21.0), ["red", "green"]),
        (&green, 12, tracked(22.0), ["green", "green"]),
        (&blue, 13, filtered, ["green", "blue"]),
        (&blue, 3, tracked(22.0), ["blue", "blue"]),
    ];
    for (batch, number, object, _) in steps {
        rig.push(with_objects(batch, number, &[object, in_stripe(0)]));
    }
    for (.., expected) in steps {
        assert_eq!(classified(&rig.pull()), expected);
    }
    assert_eq!(rig.count("skipped-history"), 1);
}

#[test]
fn stream_events_clear_the_history_of_one_source_and_are_forwarded() {
    let [red, green] = [RED, GREEN].map(|colour| surfaces(Cpu, &[&[colour], &[colour]]));
    type Make = fn(u32) -> gst::Event;
    let events: [(Make, _); 4] = [
        (nvds::stream_eos, "green"),
        (nvds::pad_deleted, "green"),
        (nvds::pad_added, "red"),
        (nvds::stream_reset, "red"),
    ];
    for (make, expected) in events {
        let mut rig = playing(Cpu, &[COLOURS], &nvmm());
        rig.process(with_objects(&red, 0, &[tracked(20.0)]));
        let seen = watch(&rig, |info| Some(info.event()?.seqnum()));
        let event = make(1);
        rig.send(event.clone());
        assert_eq!(
            classified(&rig.process(with_objects(&green, 1, &[tracked(20.0)]))),
            ["red", expected]
        );
        assert_eq!(*seen.lock(), [event.seqnum()]);
    }
}

#[test]
fn a_flush_keeps_the_history() {
    let mut rig = playing(Cpu, &[COLOURS], &nvmm());
    classify(&mut rig, &[RED], 0, &[tracked(20.0)]);
    rig.flush();
    assert_eq!(classify(&mut rig, &[GREEN], 1, &[tracked(20.0)]), ["red"]);
}

#[test]
fn a_secondary_detector_attaches_nothing_between_its_inferences() {
    let mut rig = playing(
        Cpu,
        &[SPOTS, "process-mode=2 secondary-reinfer-interval=1"],
        &nvmm(),
    );
    let batch = surfaces(Cpu, &[&[RED]]);
    let counts = (0..5).map(|number| {
        nvds::count_objects(&rig.process(with_objects(&batch, number, &[tracked(20.0)])))[0]
    });
    assert_eq!(counts.collect::<Vec<_>>(), [2, 1, 2, 1, 2]);
}

fn an_async_classifier_labels_a_later_frame(backend: Backend) {
    let mut rig = playing(
        backend,
        &[COLOURS, "classifier-async-mode=1 output-tensor-meta=1"],
        &nvmm(),
    );
    let mut numbers = 0..;
    let mut step = |batch: &Surfaces| {
        rig.process(with_objects(
            batch,
            numbers.next().unwrap(),
            &[tracked(20.0), in_stripe(0)],
        ))
    };
    // The first frame's pixels are freed as soon as it has left.
    assert_eq!(classified(&step(&surfaces(backend, &[&[GREEN]]))), ["", ""]);
    let blue = surfaces(backend, &[&[BLUE]]);
    let labelled = wait_for("a label", || {
        Some(step(&blue)).filter(|buffer| !classified(buffer)[0].is_empty())
    });
    assert_eq!(classified(&labelled), ["green", ""]);
    let frame = &nvds::read(&labelled)[0];
    assert!(frame["infer_done"] == false && frame["objects"][0]["tensors"].is_null());
    assert_eq!(
        (rig.count("items"), rig.count("skipped-untracked")),
        (1, rig.count("buffers"))
    );
}

#[test]
fn async_mode_is_only_for_secondary_classifiers() {
    let mut rig = playing(Cpu, &[SPOTS, "classifier-async-mode=1"], &caps());
    rig.warning_about("classifier-async-mode is off");
    assert_eq!(number_of(&rig.process(numbered(0))), 0);
}

fn attributes(buffer: &gst::Buffer) -> Vec<String> {
    let objects = results(buffer).objects.into_iter();
    let attributes = objects.flat_map(|object| object.outputs.attributes);
    attributes
        .map(|classified| classified.attribute.label.unwrap().to_string())
        .collect()
}

#[test]
fn a_secondary_classifies_another_elements_regions() {
    let mut rig = playing(Cpu, &[COLOURS], &caps());
    let mut buffer = picture(&RGB);
    for left in [68, 4] {
        VideoRegionOfInterestMeta::add(buffer.make_mut(), "thing", (left, 4, 20, 20));
    }
    let buffer = rig.process(buffer);
    assert_eq!(attributes(&buffer), ["blue", "red"]);
    let regions = buffer.iter_meta::<VideoRegionOfInterestMeta>();
    let labels = regions.map(|region| {
        region
            .param("attribute")
            .unwrap()
            .get::<String>("label")
            .unwrap()
    });
    assert_eq!(labels.collect::<Vec<_>>(), ["blue", "red"]);
}

#[test]
fn a_secondary_finds_a_primarys_objects_after_a_scaler() {
    let folder = Folder::new();
    let keys = [SPOTS, "onnx-file=spots-right.onnx filter-out-class-ids=0;1"];
    let found = Rig::new(Cpu, &folder, &keys)
        .playing(&caps())
        .process(picture(&[RED, BLUE]));
    let mut scaler = gst_check::Harness::new("videoscale");
    scaler.set_caps(caps(), caps_of(4 * WIDTH, 4 * HEIGHT));
    let scaled = scaler.push_and_pull(found).unwrap();
    let mut secondary = playing(Cpu, &[COLOURS], &caps_of(4 * WIDTH, 4 * HEIGHT));
    assert_eq!(attributes(&secondary.process(scaled)), ["blue"]);
}
