//! The fall to the CPU, on a machine without a GPU.

use super::common::*;
use crate::support::nvds::{self, Frame, Surfaces};
use crate::support::rig::{Rig, assert_mentions};

#[test]
fn after_the_fall_to_the_cpu_nobody_gets_a_null_device_pointer() {
    if child_argument().is_none() {
        let no_gpu = child("").env("CUDA_VISIBLE_DEVICES", "").spawn();
        return drop(passed(no_gpu.unwrap()));
    }
    let folder = folder();
    let fallen =
        |keys| rig(&folder, &[TENSORS, "onnx-file=blur.onnx", keys]).with("backend", "auto");
    let feed = |rig: &mut Rig| {
        rig.play(&nvds::caps("RGBA", 8, 8));
        let surfaces = Surfaces::system(&[Frame::rgba(8, 8, &[9; 256])]);
        _ = rig.try_push(surfaces.batch(0));
        rig.pull_all().len()
    };
    let advice = "set backend=cpu";

    let mut batched = fallen("");
    assert_eq!(feed(&mut batched), 0);
    assert_mentions(&batched.only_error().to_string(), &["tensor meta", advice]);
    let refusal = fallen("disable-output-host-copy=1").refusal();
    assert_mentions(&refusal.to_string(), &["disable-output-host-copy", advice]);

    assert_eq!(feed(&mut fallen("").with("backend", "cpu")), 1);
    // `RsInferMeta` says that its device address may be 0.
    assert_keeps_levels(&mut fallen(""), 0.5);
}
