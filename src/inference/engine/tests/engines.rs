//! Engines that others built: each runs, or is refused at start with the tensor named.

use crate::inference::engine::tests::common::*;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, assert_mentions};

/// An element that has only the engine file which `creator` builds.
fn outside(folder: &Folder, creator: &str, keys: &str) -> Rig {
    let _turn = folder.work_in(creator);
    // The engine is saved before its tensors are judged.
    let mut builder = created(folder, creator, "network-mode=2");
    _ = gst::prelude::ElementExt::set_state(&builder.element, gst::State::Paused);
    builder.errors();
    rig(
        folder,
        &[
            TENSORS,
            &format!("model-engine-file={creator}/model_b1_gpu0_fp16.engine"),
            keys,
        ],
    )
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_wide_profile_with_fp16_input_runs() {
    let folder = folder();
    for (keys, size) in [("", 8), ("batch-size=16", 8), ("infer-dims=3;20;12", 12)] {
        let mut rig = outside(&folder, "WideProfile", keys);
        assert_keeps_levels(&mut rig, 0.0);
        assert_eq!(first_output(&rig.process(grey(9))).len() % (3 * size), 0);
    }
    let error = outside(&folder, "WideProfile", "infer-dims=3;64;64").refusal();
    assert_mentions(
        &error.to_string(),
        &["'picture'", "profile allows [2, 3, 4, 4] to [8, 3, 32, 32]"],
    );
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_an_unusable_input_is_named() {
    let folder = folder();
    assert_mentions(
        &outside(&folder, "BooleanInput", "").refusal().to_string(),
        &["'picture' bool", "cannot take a picture"],
    );
}

#[test]
#[ignore = "needs a GPU and TensorRT 8.5 to 10"]
fn gpu_weak_packed_and_open_ended_tensors_are_named() {
    let folder = folder();
    assert_mentions(
        &rig(&folder, &[TENSORS, "onnx-file=open-ended.onnx"])
            .refusal()
            .to_string(),
        &["'places'", "depends on the data"],
    );
    assert_mentions(
        &outside(&folder, "PackedInput", "").refusal().to_string(),
        &["'picture'", "linear format"],
    );
    assert_mentions(
        &outside(&folder, "PackedOutput", "").refusal().to_string(),
        &["'echo'", "linear format"],
    );
}

#[test]
#[ignore = "needs a GPU and TensorRT 8"]
fn gpu_trt8_an_implicit_batch_engine_runs_beside_a_caffe_model() {
    let folder = folder();
    assert_keeps_levels(
        &mut outside(
            &folder,
            "ImplicitBatch",
            "batch-size=4 model-file=a.caffemodel proto-file=a.prototxt",
        ),
        0.0,
    );
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_an_engine_with_a_json_header_loads() {
    let folder = folder();
    rig(&folder, &[TENSORS, "onnx-file=blur.onnx"]).play(&rgb_caps(8));
    let header = br#"{"author": "Ultralytics", "task": "detect", "names": {"0": "a"}}"#;
    folder.write(
        "headed.engine",
        [
            &(header.len() as u32).to_le_bytes(),
            &header[..],
            &folder.read("blur.onnx_b1_gpu0_fp32.engine"),
        ]
        .concat(),
    );
    assert_keeps_levels(
        &mut rig(&folder, &[TENSORS, "model-engine-file=headed.engine"]),
        0.5,
    );
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_an_engine_swap_changes_the_results_and_a_bad_one_does_not() {
    let folder = folder();
    rig(&folder, &[TENSORS, "onnx-file=wide.onnx"]).play(&rgb_caps(8));
    let mut rig = rig(&folder, &[TENSORS, "onnx-file=blur.onnx"]).playing(&rgb_caps(8));
    assert_eq!(rig.update().0, 0);
    rig.set("model-engine-file", &folder.write("bad.engine", [7; 100]));
    assert_eq!(rig.update().0, 1);
    assert_eq!(first_output(&rig.process(grey(1))).len(), 16 * 64);

    let engine = folder.path("wide.onnx_b1_gpu0_fp32.engine");
    rig.set("model-engine-file", &engine);
    crate::support::rig::wait_until("the new engine", || {
        first_output(&rig.process(grey(1))).len() == 54264 * 518
    });
    assert_eq!(rig.update(), (0, engine));
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_sixteen_elements_start_and_stop_at_once() {
    let folder = folder();
    let rigs = [(); 16].map(|()| rig(&folder, &[TENSORS, "onnx-file=blur.onnx batch-size=2"]));
    std::thread::scope(|scope| {
        for mut rig in rigs {
            scope.spawn(move || assert_keeps_levels(&mut rig, 0.5));
        }
    });
}
