//! An engine that really faults, in a worker, beside one in the application's own process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crate::inference::engine::tests::common::*;
use crate::stream::attach::FrameResults;
use crate::support::memory::{Footprint, gpu_mib};
use crate::support::rig::assert_mentions;

const FAULTS: u64 = 20;

#[test]
#[ignore = "needs a GPU and TensorRT 8.5 to 10"]
fn gpu_weak_twenty_faults_in_a_worker_cost_its_neighbour_nothing() {
    in_own_process(|| {
        let folder = folder();
        let _turn = folder.work_in("work");
        let mut sound = rig(&folder, &[TENSORS, "onnx-file=blur.onnx"]).playing(&rgb_caps(8));
        let keys = "isolation=process worker-restarts=100";
        let mut faulty = created(&folder, "FaultyPlugin", keys);
        assert_keeps_levels(&mut faulty, 0.0);
        let held = faulty.process(grey(77));
        let is_over = AtomicBool::new(false);
        let neighbour = || {
            let levels = (10..200)
                .cycle()
                .take_while(|_| !is_over.load(Ordering::Relaxed));
            let check = |level| {
                let found = first_output(&sound.process(grey(level)))[27];
                assert!((found - f32::from(level)).abs() <= 0.5);
            };
            levels.map(check).count()
        };
        let fault = |_| {
            let began = Instant::now();
            assert_eq!(FrameResults::of(&faulty.process(grey(255))), None);
            assert_eq!(first_output(&faulty.process(grey(50)))[27], 50.0);
            println!("Results came again after {:?}", began.elapsed());
            assert_mentions(&faulty.warning_about("worker is restarted"), &["(700)"]);
            (Footprint::now(), gpu_mib())
        };
        let footprints = std::thread::scope(|scope| {
            let neighbour = scope.spawn(neighbour);
            let faults = scope
                .spawn(|| Vec::from_iter((0..FAULTS).map(fault)))
                .join();
            is_over.store(true, Ordering::Relaxed);
            println!("The neighbour had {} frames", neighbour.join().unwrap());
            faults.unwrap()
        });
        let (before, gpu_before) = footprints[2];
        let (after, gpu_after) = footprints[footprints.len() - 1];
        let (_, percent) = after.growth_since(before);
        println!("Host: {percent:+.2}%; GPU: {gpu_before} and {gpu_after} MiB");
        assert!(percent < 1.0 && gpu_after <= gpu_before && after.files <= before.files);
        assert_eq!(faulty.count("skipped-worker"), FAULTS);
        assert_eq!(first_output(&held)[27], 77.0);
    });
}
