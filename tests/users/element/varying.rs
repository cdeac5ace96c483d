//! Outputs with as many rows as the data gives.

use crate::support::backend::Backend::{self, Cpu};
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, assert_mentions};

const LEVELS: &str = "net-scale-factor=0.003921569";
const ROWS: &str = "onnx-file=suppressed-rows.onnx decoder=rows labelfile-path=spot-labels.txt";
const APART: &str = "onnx-file=suppressed-apart.onnx network-type=100 output-tensor-meta=1";
const BLACK: Colour = [0; 3];
const GREY: Colour = [255, 200, 150];

fn each_frame_has_its_own_number_of_objects(backend: Backend) {
    let every_score = "[class-attrs-all] pre-cluster-threshold=0";
    let mut rig = playing(
        backend,
        &[ROWS, LEVELS, "batch-size=4", every_score],
        &nvmm(),
    );
    let batch = surfaces(backend, &[&[GREY], &[BLACK], &[BLUE], &[[0, 255, 99]]]);
    for number in 0..3 {
        let found = detected(&rig.process(batch.batch(number)));
        assert_eq!(found, ["blue green red", "", "blue", "blue green"]);
    }
    assert_eq!(rig.count("batches"), 12);
}

fn tensors_have_their_own_shapes(backend: Backend) {
    let mut rig = playing(backend, &[APART, LEVELS], &caps());
    let frames = [GREY, BLACK, GREEN].map(|colour| picture(&[colour]));
    let held = frames.map(|frame| rig.process(frame));
    let shapes = |buffer| {
        let tensors = results(buffer).outputs.tensors;
        let boxes = tensors.iter().find(|it| it.name == "boxes").unwrap();
        (
            boxes.dims.clone(),
            bytemuck::pod_collect_to_vec::<u8, f32>(&boxes.data),
        )
    };
    assert_eq!(shapes(&held[0]).0, [3, 4]);
    assert_eq!(shapes(&held[1]), (vec![0, 4], vec![]));
    assert_eq!(shapes(&held[2]), (vec![1, 4], vec![3.0, 0.0, 5.0, 8.0]));
}

/// The trial run finds fewer objects than a later frame does.
fn auto_reads_them(backend: Backend) {
    for model in ["suppressed-apart", "suppressed-rows"] {
        let keys = format!("onnx-file={model}.onnx decoder=auto labelfile-path=spot-labels.txt");
        let mut rig = playing(backend, &[&keys, LEVELS], &caps());
        for (colour, count) in [(GREY, 3), (BLACK, 0), (BLUE, 1)] {
            let found = results(&rig.process(picture(&[colour])));
            assert_eq!(found.objects.len(), count, "{model}");
        }
    }
}

#[test]
fn on_the_cpu() {
    auto_reads_them(Cpu);
    each_frame_has_its_own_number_of_objects(Cpu);
    tensors_have_their_own_shapes(Cpu);
}

#[test]
#[ignore = "needs a GPU, TensorRT 8.5 to 10 and libnvbufsurface"]
fn gpu_weak_on_tensorrt() {
    auto_reads_them(Backend::Gpu);
    each_frame_has_its_own_number_of_objects(Backend::Gpu);
    tensors_have_their_own_shapes(Backend::Gpu);
}

#[test]
fn a_reader_that_cannot_follow_them_is_refused() {
    let keys = "onnx-file=suppressed-apart.onnx network-type=1";
    let refusal = Rig::new(Cpu, &Folder::new(), &[keys]).refusal();
    assert_mentions(refusal.message(), &["'boxes'", "depends on the data"]);
}
