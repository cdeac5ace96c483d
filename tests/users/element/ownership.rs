//! Settings that meet a load, a restart or a shared engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gst::prelude::*;

use super::swap::{RIGHT, red, started, swap};
use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, wait_until};

/// A config with this key gives a warning while it loads.
const WARNS: &str = "no-such-key=1";

/// Runs `act` within the element's next warning, and so within a load.
fn at_next_warning(rig: &Rig, act: impl Fn(&gst::Element) + Send + Sync + 'static) {
    let has_acted = AtomicBool::new(false);
    let bus = rig.element.bus().unwrap();
    bus.set_sync_handler(move |_, message| {
        if message.type_() == gst::MessageType::Warning && !has_acted.swap(true, Ordering::SeqCst) {
            act(message.src().unwrap().downcast_ref().unwrap());
        }
        gst::BusSyncReply::Pass
    });
}

/// Red has the score 0.5, and green 1.
fn found(rig: &mut Rig) -> Vec<String> {
    labels(&rig.process(picture(&[[128, 255, 0]])))
}

#[test]
fn what_is_set_during_the_first_load_takes_effect() {
    let folder = Folder::new();
    let right = folder.config("right.txt", &[SPOTS, RIGHT]);
    let start = |name: &'static str, value: &str| {
        let rig = Rig::new(Cpu, &folder, &[SPOTS, WARNS]);
        let value = value.to_owned();
        at_next_warning(&rig, move |element| {
            element.set_property_from_str(name, &value)
        });
        rig.playing(&caps())
    };
    assert_eq!(found(&mut start("threshold", "0.8")), ["green"]);
    assert_eq!(found(&mut start("filter-out-class-ids", "1")), ["red"]);

    let mut rig = start("interval", "2");
    (0..6).for_each(|_| drop(rig.process(red())));
    assert_eq!(rig.count("skipped-interval"), 4);

    let mut rig = start("config-file-path", &right);
    wait_until("the swap", || is_on_the_right(&rig.process(red())));
}

/// Stops the element while the swap to `path` is loading, and starts it again.
fn restart_within_swap(rig: &mut Rig, path: &str) {
    let is_loading = Arc::new(AtomicBool::new(false));
    let flag = is_loading.clone();
    at_next_warning(rig, move |element| {
        flag.store(true, Ordering::SeqCst);
        let pad = element.static_pad("src").unwrap();
        wait_until("the stop", || !pad.is_active());
    });
    rig.set("config-file-path", path);
    wait_until("the load", || is_loading.load(Ordering::SeqCst));
    rig.stop();
    rig.play(&caps());
}

#[test]
fn a_restart_loads_the_model_of_a_swap_that_the_stop_overtook() {
    let folder = Folder::new();
    let mut rig = started(Cpu, &folder, &[SPOTS], &caps());
    let right = folder.config("right.txt", &[SPOTS, RIGHT, WARNS]);
    restart_within_swap(&mut rig, &right);
    assert_eq!(rig.element.property::<String>("config-file-path"), right);
    assert_eq!(rig.update(), (0, right));
    assert!(is_on_the_right(&rig.process(red())));
}

#[test]
fn a_bad_swap_that_the_stop_overtook_leaves_the_old_model() {
    let folder = Folder::new();
    let mut rig = started(Cpu, &folder, &[SPOTS], &caps());
    let bad = folder.config("bad.txt", &[SPOTS, "onnx-file=absent.onnx", WARNS]);
    restart_within_swap(&mut rig, &bad);
    rig.warning_about("The model stays as it is");
    let old = folder.path("config.txt");
    assert_eq!(rig.element.property::<String>("config-file-path"), old);
    assert_eq!([rig.update(), rig.update()], [(1, bad), (0, old)]);
    assert_eq!(labels(&rig.process(red())), ["red"]);
}

#[test]
fn a_threshold_is_its_elements_own_with_a_shared_engine() {
    let folder = Folder::new();
    let keys = [SPOTS, "model-instance-id=thresholds batch-timeout=0"];
    let [mut first, mut second] = [(); 2].map(|()| started(Cpu, &folder, &keys, &caps()));
    for lenient in ["0.4", "-1"] {
        second.set("threshold", "0.8");
        first.set("threshold", "0.8");
        second.set("threshold", lenient);
        assert_eq!(found(&mut first), ["green"]);
        assert_eq!(found(&mut second), ["red", "green"]);
    }
    assert_eq!(second.warnings(), [""; 0]);
}

#[test]
fn a_shared_model_is_swapped_without_a_warning() {
    let folder = Folder::new();
    let keys = [SPOTS, "model-instance-id=quiet batch-timeout=0"];
    let mut rigs = [(); 2].map(|()| started(Cpu, &folder, &keys, &caps()));
    let right = folder.config("right.txt", &[SPOTS, RIGHT]);
    for rig in &mut rigs {
        assert_eq!(swap(rig, "config-file-path", &right, red), 0);
        assert!(!rig.warnings().concat().contains("apart"));
    }
    started(Cpu, &folder, &keys, &caps()).warning_about("is loaded apart");
}
