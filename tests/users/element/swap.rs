//! Replacing the model while playing.

use gst::prelude::*;

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::nvds;
use crate::support::rig::{Rig, assert_mentions, wait_for, wait_until};

twins!(no_frame_is_lost_in_a_swap);

pub const RIGHT: &str = "onnx-file=spots-right.onnx";

/// Playing, with the first `model-updated` taken.
pub fn started(backend: Backend, folder: &Folder, keys: &[&str], caps: &gst::Caps) -> Rig {
    let rig = Rig::new(backend, folder, keys).playing(caps);
    assert_eq!(rig.update().0, 0);
    rig
}

/// Sets a property, and pushes buffers until the signal comes. Returns its status.
#[track_caller]
pub fn swap(rig: &mut Rig, property: &str, path: &str, buffer: impl Fn() -> gst::Buffer) -> i32 {
    rig.set(property, path);
    let (status, reported) = wait_for("model-updated", || {
        rig.process(buffer());
        rig.try_update()
    });
    assert_eq!(reported, path);
    status
}

pub fn red() -> gst::Buffer {
    numbered(0)
}

fn no_frame_is_lost_in_a_swap(backend: Backend) {
    let folder = Folder::new();
    let mut rig = started(backend, &folder, &[SPOTS], &caps());
    let seen = watch(&rig, |info| {
        info.buffer()
            .map(|buffer| (number_of(buffer), is_on_the_right(buffer)))
    });
    rig.harness.set_drop_buffers(true);
    let right = folder.config("right.txt", &[SPOTS, RIGHT]);
    let mut pushed = 0;
    for path in [&right, &folder.path("config.txt"), &right] {
        rig.push(numbered(pushed));
        pushed += 1;
        rig.drain();
        rig.set("config-file-path", path);
        let update = wait_for("model-updated", || {
            rig.push(numbered(pushed));
            pushed += 1;
            rig.try_update()
        });
        assert_eq!(update, (0, path.clone()));
        assert_eq!(rig.element.property::<String>("config-file-path"), *path);
    }
    rig.drain();
    let (numbers, mut sides): (Vec<_>, Vec<_>) = seen.lock().iter().copied().unzip();
    assert!(numbers.into_iter().eq(0..pushed));
    sides.dedup();
    assert_eq!(sides, [false, true, false, true]);
    assert!(rig.has(gst::MessageType::Latency));
}

#[test]
fn the_old_model_stays_where_the_new_one_fails() {
    let folder = Folder::new();
    let mut rig = started(Cpu, &folder, &[SPOTS], &caps());
    folder.write("cut.onnx", &folder.read("spots.onnx")[..200]);
    let config = |name, keys| folder.config(name, &[SPOTS, keys]);
    for (property, path, cause) in [
        (
            "config-file-path",
            folder.path("absent.txt"),
            "cannot read the config file",
        ),
        (
            "config-file-path",
            config("a.ini", RIGHT),
            "must end in .txt, .yml or .yaml",
        ),
        (
            "config-file-path",
            config("b.txt", "batch-size=many"),
            "batch-size",
        ),
        (
            "config-file-path",
            config("c.txt", "onnx-file=cut.onnx"),
            "truncated",
        ),
        (
            "config-file-path",
            config("d.txt", "onnx-file=spots-16x16.onnx"),
            "its input is 16x16",
        ),
        (
            "config-file-path",
            config("e.txt", "onnx-file=means.onnx"),
            "rows",
        ),
        (
            "model-engine-file",
            folder.path("absent.engine"),
            "absent.engine",
        ),
        ("model", folder.path("cut.onnx"), "truncated"),
    ] {
        let before = rig.element.property::<String>(property);
        assert_eq!(swap(&mut rig, property, &path, red), 1, "{path}");
        assert_mentions(
            &rig.warning_about("The model stays as it is"),
            &[&path, cause],
        );
        assert_eq!(rig.element.property::<String>(property), before);
        assert!(!is_on_the_right(&rig.process(red())));
    }
    assert_eq!(
        swap(
            &mut rig,
            "config-file-path",
            &config("right.txt", RIGHT),
            red
        ),
        0
    );
    assert!(is_on_the_right(&rig.process(red())));
}

#[test]
fn a_second_request_fails_until_the_first_model_has_seen_a_buffer() {
    let folder = Folder::new();
    let mut rig = started(Cpu, &folder, &[SPOTS], &caps());
    let [first, second] = [
        folder.config("right.txt", &[SPOTS, RIGHT]),
        folder.path("config.txt"),
    ];
    rig.set("config-file-path", &first);
    rig.set("config-file-path", &second);
    assert_eq!(rig.update(), (10, second));
    assert!(is_on_the_right(&rig.process(red())));
    assert_eq!(rig.update(), (0, first));
}

#[test]
fn a_config_brings_its_class_attributes_and_leaves_the_elements_own_settings() {
    let folder = Folder::new();
    let keys = "filter-out-class-ids=2 [class-attrs-1] pre-cluster-threshold=0.9";
    let mut rig = started(Cpu, &folder, &[SPOTS, keys], &caps());
    let keys = "net-scale-factor=0.003 gie-unique-id=9 interval=50 process-mode=2 \
                [class-attrs-0] pre-cluster-threshold=0.9";
    let new = folder.config("new.txt", &[SPOTS, RIGHT, keys]);
    assert_eq!(swap(&mut rig, "config-file-path", &new, red), 0);
    let buffer = rig.process(picture(&[[255; 3]]));
    assert_eq!(labels(&buffer), ["green"]);
    let object = &results(&buffer).objects[0];
    assert_eq!((object.component, object.rect.left), (1, 48.0));
    assert_near(&[object.confidence], &[0.765], 1e-4);
    let read = |name| rig.element.property::<u32>(name);
    assert_eq!([read("unique-id"), read("interval")], [1, 0]);
}

#[test]
fn a_config_without_a_decoder_inherits_only_what_it_leaves_out_and_so_does_a_restart() {
    let folder = Folder::new();
    let classifier = "onnx-file=means.onnx network-type=1 classifier-threshold=200";
    let mut rig = started(Cpu, &folder, &[classifier], &caps());
    let outputs = |rig: &mut Rig| results(&rig.process(picture(&[[128, 0, 0]]))).outputs;
    let lenient = folder.config(
        "lenient.txt",
        &["onnx-file=means.onnx classifier-threshold=100"],
    );
    assert_eq!(swap(&mut rig, "config-file-path", &lenient, red), 0);
    assert_eq!(outputs(&mut rig).attributes.len(), 1);
    rig.stop();
    rig.play(&caps());
    rig.update();
    assert_eq!(outputs(&mut rig).attributes.len(), 1);

    let unparsed = folder.config("unparsed.txt", &["onnx-file=means.onnx network-type=100"]);
    assert_eq!(swap(&mut rig, "config-file-path", &unparsed, red), 0);
    let found = gstrsinfer::attach::FrameResults::of(&rig.process(red()));
    assert!(found.is_none_or(|it| it.outputs.attributes.is_empty()));
}

#[test]
fn a_swap_clears_the_history() {
    let folder = Folder::new();
    let mut rig = started(Cpu, &folder, &[COLOURS], &nvmm());
    let object = nvds::Object {
        track: Some(1),
        ..in_stripe(0)
    };
    let buffer = |colour| with_objects(&surfaces(Cpu, &[&[colour]]), 0, &[object]);
    rig.process(buffer(RED));
    assert_eq!(classified(&rig.process(buffer(GREEN))), ["red"]);
    assert_eq!(
        swap(
            &mut rig,
            "config-file-path",
            &folder.path("config.txt"),
            || buffer(GREEN)
        ),
        0
    );
    assert_eq!(classified(&rig.process(buffer(BLUE))), ["green"]);
}

#[test]
fn the_model_property_swaps_to_any_size_and_kind() {
    let folder = Folder::new();
    let model = folder.path("spots-described.onnx");
    let mut rig =
        Rig::around(Cpu.element(&[("model", &model), ("threshold", "0.6")])).playing(&caps());
    rig.update();
    assert_eq!(swap(&mut rig, "model", &folder.path("means.onnx"), red), 0);
    let mut classes = |colour| {
        results(&rig.process(picture(&[colour])))
            .outputs
            .attributes
            .len()
    };
    assert_eq!([classes(BLUE), classes([0, 0, 128])], [1, 0]);
    assert_eq!(swap(&mut rig, "model", &model, red), 0);
    assert_eq!(labels(&rig.process(numbered(1))), ["leaf"]);
}

#[test]
fn a_handler_of_the_signal_may_use_the_element() {
    let folder = Folder::new();
    let mut rig = started(Cpu, &folder, &[SPOTS], &caps());
    let right = folder.config("right.txt", &[SPOTS, RIGHT]);
    rig.element.connect("model-updated", false, move |values| {
        let element: gst::Element = values[0].get().unwrap();
        element.set_property("interval", element.property::<u32>("interval"));
        if values[1].get() != Ok(0) {
            element.set_property("config-file-path", &right);
        }
        None
    });
    rig.set("config-file-path", &folder.path("absent.txt"));
    wait_until("the fallback", || is_on_the_right(&rig.process(red())));
}

#[test]
fn a_restart_uses_the_model_that_was_swapped_in() {
    let folder = Folder::new();
    let mut rig = started(Cpu, &folder, &[SPOTS], &caps());
    let right = folder.config("right.txt", &[SPOTS, RIGHT]);
    assert_eq!(swap(&mut rig, "config-file-path", &right, red), 0);
    rig.stop();
    rig.play(&caps());
    assert_eq!(rig.update(), (0, right));
    assert!(is_on_the_right(&rig.process(red())));
}
