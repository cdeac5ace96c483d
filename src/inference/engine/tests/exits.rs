//! A process that ends straight after a stop, while our threads are still in TensorRT.

use std::time::Duration;

use crate::inference::engine::tests::common::*;
use crate::support::backend::Backend;
use crate::support::rig::{Rig, wait_until};

/// Runs `work` in a child for each delay, on an engine that the child need not build. Each child
/// stops the element that long after `work`, and must then end without a signal.
fn assert_exits(delays_ms: &[u64], work: fn(&mut Rig, &str)) {
    let start = |root: &str| {
        let element = Backend::Gpu.element(&[
            ("config-file-path", &format!("{root}/first.txt")),
            ("engine-cache-dir", &format!("{root}/cache")),
        ]);
        Rig::around(element).playing(&rgb_caps(8))
    };
    if let Some(argument) = child_argument() {
        let (delay, root) = argument.split_once(' ').unwrap();
        let mut rig = start(root);
        work(&mut rig, root);
        std::thread::sleep(Duration::from_millis(delay.parse().unwrap()));
        return rig.stop();
    }
    let folder = folder();
    folder.config("first.txt", &[TENSORS, "onnx-file=blur.onnx batch-size=8"]);
    folder.config("next.txt", &[TENSORS, "onnx-file=wide.onnx engine-cache=0"]);
    let root = folder.path("");
    drop(start(&root));
    let children: Vec<_> = (delays_ms.iter())
        .map(|delay| spawn_child(&format!("{delay} {root}")))
        .collect();
    children.into_iter().for_each(|child| _ = passed(child));
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_process_ends_cleanly_in_the_build_of_a_swap() {
    assert_exits(&[0, 300, 1000, 3000], |rig, root| {
        rig.set("config-file-path", &format!("{root}/next.txt"));
        wait_until("the build", || rig.has(gst::MessageType::Progress));
    });
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_process_ends_cleanly_while_a_batch_size_is_set_up() {
    assert_exits(&[0, 5, 50], |rig, _| {
        (0..4).for_each(|level| _ = rig.process(grey(level)));
    });
}
