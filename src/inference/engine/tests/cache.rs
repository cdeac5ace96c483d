//! The engine cache, with real builds.

use std::io::{BufRead, BufReader};

use gst::prelude::*;

use crate::inference::engine::tests::common::*;
use crate::support::backend::Backend;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, assert_mentions};

const BLUR: &str = "onnx-file=blur.onnx";
const BUILDING: &str = "Building an engine";

/// Runs the model, and gives the reason if it had to be built.
#[track_caller]
fn build_reason(rig: &mut Rig) -> Option<String> {
    assert_keeps_levels(rig, 0.5);
    progress(rig)
        .into_iter()
        .find(|text| text.starts_with(BUILDING))
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_an_engine_is_built_once_and_rebuilds_say_why() {
    let folder = folder();
    let reason = |keys| {
        build_reason(&mut rig(
            &folder,
            &[
                TENSORS,
                BLUR,
                "model-engine-file=never-written.engine",
                keys,
            ],
        ))
    };
    assert_mentions(&reason("").unwrap(), &["none is cached"]);
    assert_eq!(reason(""), None);
    assert_mentions(&reason("batch-size=2").unwrap(), &["the shapes changed"]);

    // Field 6 of a model is its documentation.
    folder.write(
        "blur.onnx",
        [folder.read("blur.onnx"), b"\x32\x03new".to_vec()].concat(),
    );
    assert_mentions(&reason("").unwrap(), &["the model content changed"]);

    let stored = folder.list("cache/v1");
    assert!(
        stored
            .iter()
            .any(|name| name.ends_with(".timings") || name.ends_with(".kernels")),
        "{stored:?}"
    );
    stored
        .iter()
        .for_each(|name| _ = folder.write(&format!("cache/v1/{name}"), b"damage"));
    assert_mentions(&reason("").unwrap(), &["is damaged"]);
    assert_eq!(reason(""), None);
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_folders_that_cannot_be_written_do_not_stop_the_stream() {
    let folder = folder();
    // Root can write anywhere, but not over a folder.
    folder.write("blur.onnx_b1_gpu0_fp32.engine/occupied", "");
    assert!(build_reason(&mut rig(&folder, &[TENSORS, BLUR])).is_some());
    assert_eq!(build_reason(&mut rig(&folder, &[TENSORS, BLUR])), None);

    let mut rig = rig(&folder, &[TENSORS, BLUR]).with("engine-cache-dir", "/proc/rsinfer");
    assert!(build_reason(&mut rig).is_some());
    assert_mentions(&rig.warning_about("cache folder"), &["/proc/rsinfer"]);
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_full_disk_leaves_no_half_engine() {
    in_own_process(|| {
        let folder = folder();
        let mut rig = rig(&folder, &[TENSORS, BLUR]);
        let limit = libc::rlimit {
            rlim_cur: 1000,
            rlim_max: 1000,
        };
        // SAFETY: plain calls. The signal is ignored for the files that CUDA itself may write.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
        }
        assert!(build_reason(&mut rig).is_some());
        assert_mentions(
            &rig.warning_about("cannot write"),
            &["the next start will build"],
        );
        assert!(
            folder
                .list("cache/v1")
                .iter()
                .all(|name| name.ends_with(".lock") || name.ends_with(".kernels"))
        );
    });
}

/// As a child: runs the config beside `root`, and prints when it starts a build.
fn build_as_child(root: &str) {
    let element = Backend::Gpu.element(&[
        ("config-file-path", &format!("{root}/config.txt")),
        ("engine-cache-dir", &format!("{root}/cache")),
    ]);
    let mut rig = Rig::around(element);
    rig.element.bus().unwrap().set_sync_handler(|_, message| {
        if format!("{message:?}").contains(BUILDING) {
            println!("{BUILDING}");
        }
        gst::BusSyncReply::Pass
    });
    assert_keeps_levels(&mut rig, 0.5);
}

fn shared_folder() -> Folder {
    let folder = folder();
    folder.config("config.txt", &[TENSORS, BLUR]);
    folder
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_processes_that_start_together_build_once() {
    if let Some(root) = child_argument() {
        return build_as_child(&root);
    }
    let folder = shared_folder();
    let outputs = [(); 3].map(|()| spawn_child(&folder.path(""))).map(passed);
    assert_eq!(
        outputs
            .iter()
            .filter(|text| text.contains(BUILDING))
            .count(),
        1
    );
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_killed_build_leaves_nothing_in_the_way() {
    if let Some(root) = child_argument() {
        return build_as_child(&root);
    }
    let folder = shared_folder();
    let mut child = spawn_child(&folder.path(""));
    assert!(
        BufReader::new(child.stdout.take().unwrap())
            .lines()
            .any(|line| line.unwrap().contains(BUILDING))
    );
    child.kill().unwrap();
    child.wait().unwrap();
    assert_mentions(&passed(spawn_child(&folder.path(""))), &[BUILDING]);
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_stop_does_not_wait_for_a_build() {
    let folder = folder();
    let mut rig = rig(&folder, &[TENSORS, BLUR]).playing(&rgb_caps(8));
    progress(&mut rig);
    rig.set(
        "config-file-path",
        &folder.config("next.txt", &[TENSORS, "onnx-file=wide.onnx"]),
    );
    crate::support::rig::wait_until("the build", || rig.has(gst::MessageType::Progress));
    rig.stop();
    crate::foreign::tensorrt::wait_for_setups();
    assert_eq!((rig.update().0, rig.try_update()), (0, None));
}
