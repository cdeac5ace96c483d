//! Engines with plugins that bear no graph capture, or no second lane.

use crate::inference::engine::tests::common::*;
use crate::support::rig::{Rig, assert_mentions};

const UNKNOWN: &str = "not known to be safe";

fn lanes(rig: &Rig) -> u32 {
    rig.stats().get("lanes").unwrap()
}

/// Keeps the element full, so that batches overlap if they may.
#[track_caller]
fn assert_keeps_levels_under_load(rig: &mut Rig) {
    (10..200).for_each(|level| rig.push(grey(level)));
    let found: Vec<_> = rig
        .pull_all()
        .iter()
        .map(|it| first_output(it)[27])
        .collect();
    assert_eq!(found, Vec::from_iter((10..200u8).map(f32::from)));
}

#[test]
#[ignore = "needs a GPU and TensorRT 8.5 to 10"]
fn gpu_weak_every_kind_of_plugin_is_right_by_default() {
    in_own_process(|| {
        let folder = folder();
        let _turn = folder.work_in("work");
        for creator in [
            "SoundPlugin",
            "WaitingPlugin",
            "DeviceWaitingPlugin",
            "AllocatingPlugin",
            "ScratchPlugin",
        ] {
            let mut built = created(&folder, creator, "batch-size=4").playing(&rgb_caps(8));
            assert_keeps_levels_under_load(&mut built);
            assert_mentions(&notes(&mut built), &[UNKNOWN, "TestCopy"]);
            assert_eq!(lanes(&built), 1);

            let keys = "custom-lib-path=creators.so batch-size=4 \
                        model-engine-file=work/model_b4_gpu0_fp32.engine";
            let mut ready = rig(&folder, &[TENSORS, keys]).playing(&rgb_caps(8));
            assert_keeps_levels_under_load(&mut ready);
            assert_mentions(&notes(&mut ready), &[UNKNOWN, "TestCopy"]);
        }
    });
}

#[test]
#[ignore = "needs a GPU and TensorRT 8.5 to 10"]
fn gpu_weak_settings_overrule_the_care_for_a_plugin() {
    let folder = folder();
    let _turn = folder.work_in("work");
    for (creator, is_captured) in [("SoundPlugin", true), ("WaitingPlugin", false)] {
        let mut rig = created(&folder, creator, "batch-size=4 lanes=2").with("cuda-graphs", "true");
        assert_keeps_levels(&mut rig, 0.0);
        let notes = notes(&mut rig);
        assert_eq!(lanes(&rig), 2);
        assert!(!notes.contains(UNKNOWN), "{notes}");
        assert_eq!(
            !notes.contains("cannot be captured"),
            is_captured,
            "{notes}"
        );
    }
}

#[test]
#[ignore = "needs a GPU and TensorRT 8.5 to 10"]
fn gpu_weak_a_plugin_that_waits_for_the_device_spoils_no_other_models_capture() {
    in_own_process(|| {
        let folder = folder();
        let _turn = folder.work_in("work");
        let mut waiting = created(&folder, "DeviceWaitingPlugin", "").playing(&rgb_caps(8));
        let mut other = rig(&folder, &[TENSORS, "onnx-file=blur.onnx batch-size=4"]);
        std::thread::scope(|scope| {
            let starts = scope.spawn(|| {
                for _ in 0..5 {
                    assert_keeps_levels(&mut other, 0.5);
                    other.stop();
                }
            });
            while !starts.is_finished() {
                assert_keeps_levels_under_load(&mut waiting);
            }
        });
        assert!(!notes(&mut other).contains("cannot be captured"));
    });
}

#[test]
#[ignore = "needs a GPU and TensorRT 8"]
fn gpu_trt8_nvidias_plugins_are_trusted_only_where_they_are_known() {
    let folder = folder();
    let _turn = folder.work_in("work");
    let mut unknown = created(&folder, "StandardGelu", "");
    assert_keeps_levels(&mut unknown, 0.01);
    assert_mentions(&notes(&mut unknown), &[UNKNOWN, "CustomGeluPluginDynamic"]);

    for creator in ["StandardResize", "BatchFromConfig"] {
        let mut safe = created(&folder, creator, "");
        assert_keeps_levels(&mut safe, 0.0);
        assert!(!notes(&mut safe).contains(UNKNOWN));
        assert!(lanes(&safe) > 1);
    }
}
