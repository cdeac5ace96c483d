//! Which labels the classes of a swapped model get.

use gst::prelude::*;

use super::swap::{RIGHT, red, started, swap};
use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::Rig;

const UNLABELLED: &str = "onnx-file=spots.onnx decoder=rows net-scale-factor=0.004";

/// The label of class 0, which a restart must give too.
#[track_caller]
fn lasting_label(rig: &mut Rig) -> String {
    let label = |rig: &mut Rig| {
        let object = results(&rig.process(red())).objects.remove(0);
        object.label.map(|it| it.to_string()).unwrap_or_default()
    };
    let before = label(rig);
    rig.stop();
    rig.play(&caps());
    rig.update();
    assert_eq!(label(rig), before);
    before
}

/// Playing with the labels red, green and blue: from its config, and from the property.
fn labelled(folder: &Folder) -> [Rig; 2] {
    let from_config = started(Cpu, folder, &[SPOTS], &caps());
    let config = folder.config("unlabelled.txt", &[UNLABELLED]);
    let labels = folder.path("spot-labels.txt");
    let element = Cpu.element(&[("config-file-path", &config), ("labels", &labels)]);
    let from_property = Rig::around(element).playing(&caps());
    from_property.update();
    [from_config, from_property]
}

#[test]
fn another_model_gets_none_of_the_old_labels() {
    let folder = Folder::new();
    let config = folder.config("right.txt", &[UNLABELLED, RIGHT]);
    let model = folder.path("spots-right.onnx");
    for (property, path) in [("config-file-path", config), ("model", model)] {
        for mut rig in labelled(&folder) {
            assert_eq!(swap(&mut rig, property, &path, red), 0);
            rig.warning_about("spot-labels.txt belongs to the old one");
            assert_eq!(rig.element.property::<String>("labels"), "");
            assert_eq!(lasting_label(&mut rig), "", "{property}");
        }
    }
}

#[test]
fn another_model_gets_the_labels_of_its_config_or_its_metadata() {
    let folder = Folder::new();
    folder.write("french.txt", "rouge\nvert\nbleu\n");
    let config = folder.config(
        "right.txt",
        &[UNLABELLED, RIGHT, "labelfile-path=french.txt"],
    );
    let model = folder.path("spots-described.onnx");
    let swaps = [
        ("config-file-path", config, "rouge"),
        ("model", model, "rose"),
    ];
    for (property, path, label) in swaps {
        for mut rig in labelled(&folder) {
            assert_eq!(swap(&mut rig, property, &path, red), 0);
            assert!(!rig.warnings().concat().contains("no names"));
            assert_eq!(lasting_label(&mut rig), label);
        }
    }
}

#[test]
fn the_same_model_keeps_its_labels() {
    let folder = Folder::new();
    let config = folder.config("same.txt", &[UNLABELLED]);
    for mut rig in labelled(&folder) {
        assert_eq!(swap(&mut rig, "config-file-path", &config, red), 0);
        assert_eq!(lasting_label(&mut rig), "red");
    }
}

#[test]
fn labels_that_are_set_before_a_swap_are_for_its_model_alone() {
    let folder = Folder::new();
    let french = folder.write("french.txt", "rouge\nvert\nbleu\n");
    for mut rig in labelled(&folder) {
        rig.set("labels", &french);
        assert_eq!(labels(&rig.process(red())), ["red"]);
        assert_eq!(swap(&mut rig, "model", &folder.path("absent.onnx"), red), 1);
        assert_eq!(
            swap(&mut rig, "model", &folder.path("spots-right.onnx"), red),
            0
        );
        assert_eq!(lasting_label(&mut rig), "rouge");
        assert_eq!(
            swap(&mut rig, "model", &folder.path("spots-described.onnx"), red),
            0
        );
        assert_eq!(lasting_label(&mut rig), "rose");
    }
}
