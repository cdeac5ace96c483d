//! A primary on tiles and regions.

use gstrsinfer::Rect;

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::nvds;
use crate::support::rig::{Rig, assert_mentions};

twins!(
    tiles_run_in_one_batch_and_give_frame_coordinates,
    each_region_carries_its_own_class
);

const CLASSIFIER: &str = "onnx-file=means.onnx network-type=1 labelfile-path=colour-labels.txt";

fn tiles_run_in_one_batch_and_give_frame_coordinates(backend: Backend) {
    let tiles = "tile-size=32;48 tile-overlap=0 tile-whole-frame=0";
    let mut rig = playing(backend, &[SPOTS, tiles], &caps());
    let objects = results(&rig.process(picture(&RGB))).objects;
    let found: Vec<_> = objects
        .iter()
        .map(|it| (it.class_id, it.rect, it.parent))
        .collect();
    let spot = |class: i32| {
        (
            class,
            Rect::new(32.0 * class as f32, 12.0 * class as f32, 16.0, 12.0),
            None,
        )
    };
    assert_eq!(found, [0, 1, 2].map(spot));
    assert_eq!([rig.count("items"), rig.count("batches")], [3, 1]);

    let mut rig = playing(backend, &[SPOTS, tiles], &nvmm());
    let batch = surfaces(backend, &[&RGB, &[RED, [0; 3], [0; 3]]]);
    assert_eq!(
        detected(&rig.process(batch.batch(0))),
        ["blue green red", "red"]
    );
}

#[test]
fn an_object_in_two_regions_is_found_once() {
    let mut rig = playing(Cpu, &[SPOTS, "regions=0,0,64,48;2,0,64,48"], &caps());
    assert_eq!(labels(&rig.process(picture(&[RED]))), ["red"]);
    assert_eq!(rig.count("items"), 2);
}

fn each_region_carries_its_own_class(backend: Backend) {
    let regions = "regions=64,0,32,48;0,8,32,20";
    let mut rig = playing(backend, &[CLASSIFIER, regions], &caps());
    let objects = results(&rig.process(picture(&RGB))).objects;
    let class = |index: usize| {
        objects[index].outputs.attributes[0]
            .attribute
            .label
            .as_deref()
    };
    assert_eq!([class(0), class(1)], [Some("blue"), Some("red")]);
    assert_eq!(objects[1].rect, Rect::new(0.0, 8.0, 32.0, 20.0));

    let mut rig = playing(backend, &[CLASSIFIER, regions], &nvmm());
    let surfaces = surfaces(backend, &[&RGB]);
    let batch = rig.process(surfaces.batch(0));
    assert_eq!(nvds::count_objects(&batch), [2]);
    assert_eq!(classified(&batch), ["red", "blue"]);
}

#[test]
fn regions_that_miss_the_frame_are_an_error() {
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS, "regions=500,0,64,48"]).playing(&caps());
    rig.push(picture(&[RED]));
    assert_mentions(rig.only_error().message(), &["outside the frame of 96x48"]);
}
