//! Long runs, in which the process must not grow.

use std::time::Instant;

use gst::prelude::*;

use crate::support::backend::Backend::{self, Cpu, Gpu};
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::memory::{Footprint, gpu_mib};
use crate::support::nvds::{self, Object};
use crate::support::rig::Rig;

/// Runs `round` for half of `rounds` to warm up, and then `rounds` times. The allocator's own share
/// varies by most of a percent, so each figure is the median over the last tenth of the rounds.
fn assert_level(what: &str, rounds: u64, mut round: impl FnMut(u64)) {
    let mut run = |numbers: std::ops::Range<u64>| {
        let mut samples = Vec::new();
        for number in numbers.clone() {
            round(number);
            let left = numbers.end - number - 1;
            if left < rounds / 10 && left.is_multiple_of(rounds / 200) {
                samples.push(Footprint::now());
            }
        }
        samples.sort_unstable();
        samples[samples.len() / 2]
    };
    let warm_up = rounds / 2;
    let (before, began) = (run(0..warm_up), Instant::now());
    let after = run(warm_up..warm_up + rounds);
    let (added, growth) = after.growth_since(before);
    println!(
        "{what} in {:.0?}: {added:+} KiB on {} KiB ({growth:+.2}%), {:+} KiB of the heap in use",
        began.elapsed(),
        before.resident_kib,
        after.heap_kib as i64 - before.heap_kib as i64
    );
    assert!(growth < 1.0, "{before:?} to {after:?}");
    // The threads of two elements that have just stopped may not have left the system's list yet.
    assert!(
        after.threads <= before.threads + 6 && after.files <= before.files,
        "{before:?} to {after:?}"
    );
}

/// Empties what the rig collects.
fn tidy(rig: &mut Rig) {
    while rig.harness.try_pull_event().is_some() || rig.harness.try_pull_upstream_event().is_some()
    {
    }
    while rig.try_update().is_some() {}
    rig.take(gst::MessageType::StateChanged);
}

#[test]
#[ignore = "takes minutes"]
fn soak_cpu_a_million_batched_frames_through_a_detector_and_a_classifier() {
    let mut detector = playing(Cpu, &[SPOTS, "batch-size=4 output-tensor-meta=1"], &nvmm());
    let mut classifier = playing(Cpu, &[COLOURS, "batch-size=8"], &nvmm());
    let batch = surfaces(Cpu, &[&[RED], &[GREEN], &[BLUE], &[RED]]);
    assert_level("1,000,000 batched frames", 62_500, |round| {
        // A new track comes in each round, so the history must forget the old ones.
        let object = Object {
            track: Some(round),
            ..in_stripe(0)
        };
        (0..4).for_each(|index| {
            detector.push(with_objects(&batch, (4 * round + index) as i32, &[object]))
        });
        (0..4).for_each(|_| classifier.push(detector.pull()));
        (0..4).for_each(|_| assert_eq!(nvds::count_objects(&classifier.pull()), [2; 4]));
    });
    assert_eq!(detector.count("detections"), 1_500_000);
}

#[test]
#[ignore = "takes minutes"]
fn soak_cpu_a_million_plain_frames() {
    let folder = Folder::new();
    let rig = Rig::new(
        Cpu,
        &folder,
        &[SPOTS, "output-tensor-meta=1 model-instance-id=soak"],
    );
    let mut rig = rig.with("results-file", "/dev/null").playing(&caps());
    let pictures = [0, 1, 2].map(numbered);
    rig.harness.set_drop_buffers(true);
    assert_level("1,000,000 plain frames", 1000, |_| {
        pictures
            .iter()
            .cycle()
            .take(1000)
            .for_each(|picture| rig.push(picture.clone()));
        rig.drain();
    });
    assert_eq!(rig.count("detections"), 1_500_000);
}

#[test]
#[ignore = "takes a minute"]
fn soak_cpu_a_thousand_starts_and_stops() {
    let folder = Folder::new();
    let mut kept = Rig::new(Cpu, &folder, &[SPOTS, "output-tensor-meta=1"]);
    assert_level(
        "1,000 starts and stops of one element and of new ones",
        1000,
        |round| {
            let mut new =
                Rig::new(Cpu, &folder, &[SPOTS]).with("model-instance-id", &round.to_string());
            for rig in [&mut kept, &mut new] {
                rig.play(&caps());
                assert_eq!(number_of(&rig.process(numbered(round))), round);
                // The stop finds work in the queues.
                (0..4).for_each(|number| rig.push(numbered(number)));
                rig.element
                    .set_property("config-file-path", folder.path("config.txt"));
                rig.stop();
                while rig.harness.try_pull().is_some() {}
                rig.take(gst::MessageType::Latency);
                tidy(rig);
            }
            assert_eq!(kept.warnings(), [""; 0]);
        },
    );
}

/// Single frames that are joined into batches, a crowd that changes, a worker process, and live
/// mode with tracks and zones behind it. `check` is called with the number of each round.
fn untidy_pipelines(backend: Backend, rounds: u64, mut check: impl FnMut(u64)) {
    let mut single = playing(backend, &[SPOTS, "batch-size=16"], &caps());
    let mut crowd = playing(
        backend,
        &[COLOURS, "batch-size=16 warmup-engine=1"],
        &nvmm(),
    );
    let mut isolated = playing(backend, &[SPOTS, "batch-size=4 isolation=process"], &caps());
    let mut live = playing(backend, &[SPOTS, "live=1"], &caps());
    let counter =
        "rsinfertrack max-lost=1 ! rsinferzones zones=\"all: 0,0 100%,0 100%,100% 0,100%\"";
    let counter = gst::parse::bin_from_description(counter, true).unwrap();
    let mut counter = Rig::around(counter.upcast()).playing(&caps());
    let frame = surfaces(backend, &[&RGB]);
    assert_level("Untidy pipelines", rounds, |round| {
        let numbers = 20 * round..20 * round + 1 + round % 20;
        for number in numbers.clone() {
            for rig in [&mut single, &mut isolated] {
                rig.push(numbered(number));
            }
            live.push(picture(&[RGB[number as usize / 5 % 3]]));
            let objects = vec![in_stripe(0); number as usize * 7 % 23];
            crowd.push(with_objects(&frame, number as i32, &objects));
        }
        for rig in [&mut single, &mut isolated] {
            assert!(rig.pull_all().iter().map(number_of).eq(numbers.clone()));
        }
        assert_eq!(crowd.pull_all().len(), numbers.count());
        live.pull_all()
            .into_iter()
            .for_each(|buffer| drop(counter.process(buffer)));
        counter.take(gst::MessageType::Element);
        check(round);
    });
    assert!(single.count("batches") < single.count("frames"));
}

#[test]
#[ignore = "takes a minute"]
fn soak_cpu_untidy_pipelines() {
    untidy_pipelines(Cpu, 10_000, drop);
}

#[test]
#[ignore = "needs a GPU and TensorRT, and takes a minute"]
fn soak_gpu_untidy_pipelines() {
    const ROUNDS: u64 = 2000;
    let mut memory = Vec::new();
    untidy_pipelines(Gpu, ROUNDS, |round| {
        if (round + 1).is_multiple_of(ROUNDS / 2) {
            memory.push(gpu_mib());
        }
    });
    println!("{memory:?} MiB on the GPU");
    assert!(memory[2] as f64 <= memory[0] as f64 * 1.01);
}
