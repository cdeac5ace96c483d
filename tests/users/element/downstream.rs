//! Downstream that blocks, fails, or keeps the outputs.

use gst::prelude::*;
use gst::{FlowError, MessageType};

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::nvds;
use crate::support::rig::{Rig, assert_mentions, segment, wait_until};

twins!(
    held_outputs_make_the_stream_wait,
    tensor_meta_outlives_the_element
);

#[test]
fn a_failure_is_posted_once_and_returned_upstream() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    answer(&rig, FlowError::Error);
    assert_eq!(feed(&rig, 0..100).join().unwrap(), Err(FlowError::Error));
    rig.drain();
    let error = rig.only_error();
    assert!(error.matches(gst::StreamError::Failed));
    assert_mentions(error.message(), &["downstream refused a buffer"]);
}

#[test]
fn an_old_answer_does_not_outlast_its_segment() {
    let restarts: [fn(&mut Rig); 3] = [
        Rig::flush,
        |rig| rig.send(segment()),
        |rig| {
            rig.stop();
            rig.play(&caps());
        },
    ];
    for flow in [FlowError::Eos, FlowError::Flushing] {
        for restart in restarts {
            let folder = Folder::new();
            let mut rig = Rig::new(Cpu, &folder, &[SPOTS]).playing(&caps());
            let probe = answer(&rig, flow);
            assert_eq!(feed(&rig, 0..100).join().unwrap(), Err(flow));
            rig.drain();
            rig.downstream().remove_probe(probe);
            restart(&mut rig);
            assert_eq!(number_of(&rig.process(numbered(200))), 200);
        }
    }
}

#[test]
fn a_thread_stuck_downstream_spoils_neither_the_stop_nor_the_next_run() {
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS]).playing(&caps());
    let stall = Stall::new(&rig);
    rig.push(numbered(0));
    rig.push(numbered(1));
    rig.send(gst::event::Caps::new(&caps_of(16, 16)));
    rig.send(gst::event::Eos::new());
    stall.wait();
    rig.stop();

    rig.play(&caps());
    drop(stall);
    assert_eq!(number_of(&rig.pull()), 0);
    linger();
    assert_eq!(number_of(&rig.process(numbered(2))), 2);
    assert_eq!(rig.downstream().current_caps(), Some(caps()));
}

#[test]
fn the_stop_frees_an_upstream_that_waits_for_room() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let _stall = Stall::full(&mut rig);
    let feeder = feed(&rig, QUEUE_DEPTH..100);
    linger();
    rig.stop();
    assert_eq!(feeder.join().unwrap(), Err(FlowError::Flushing));
}

fn held_outputs_make_the_stream_wait(backend: Backend) {
    let mut rig = playing(
        backend,
        &[MEANS, "auto-inc-mem=0 tensor-meta-pool-size=7"],
        &caps(),
    );
    let feeder = feed(&rig, 0..40);
    wait_until("the warning", || {
        rig.harness.buffers_received() == 7 && rig.has(MessageType::Warning)
    });
    assert_mentions(
        &rig.warning_about("The stream waits"),
        &["7 batches", "held-output-limit"],
    );
    assert_eq!((rig.count("batches"), feeder.is_finished()), (7, false));
    for number in 0..40 {
        assert_near(
            &output(&rig.pull(), 0),
            &RGB[number % 3].map(f32::from),
            0.01,
        );
    }
    assert_eq!(feeder.join().unwrap(), Ok(()));
}

#[test]
fn outputs_that_are_never_released_stay_within_their_limit() {
    let keys = "onnx-file=half.onnx held-output-limit=2";
    let mut rig = playing(Cpu, &[MEANS, keys], &caps());
    rig.warnings();
    let fitting = (2 << 20) / (14 * 8400 * 2);
    let feeder = feed(&rig, 0..100);
    wait_until("the warning", || rig.has(MessageType::Warning));
    rig.stop();
    assert_eq!(rig.count("batches"), fitting);
    assert_eq!(feeder.join().unwrap(), Err(FlowError::Flushing));
}

#[test]
fn class_maps_that_are_held_count_as_outputs() {
    let keys = "onnx-file=echo.onnx network-type=2 num-detected-classes=3 auto-inc-mem=0";
    let mut rig = playing(Cpu, &[keys], &nvmm());
    let batch = surfaces(Cpu, &[&[GREEN]]);
    (0..7).for_each(|number| rig.push(batch.batch(number)));
    wait_until("the warning", || rig.has(MessageType::Warning));
    assert_eq!(rig.count("batches"), 6);
    drop(rig.pull());
    let held = rig.pull_all();
    drop(rig);
    assert_eq!(nvds::read(&held[5])[0]["segmentation"]["class_map"][0], 1);
}

#[test]
fn one_buffer_may_need_more_outputs_than_the_limit() {
    let mut rig = playing(Cpu, &[MEANS, "process-mode=2 auto-inc-mem=0"], &nvmm());
    let buffer = with_objects(&surfaces(Cpu, &[&RGB]), 0, &[in_stripe(1); 20]);
    let frames = nvds::read(&rig.process(buffer));
    assert_eq!(frames[0]["objects"][19]["tensors"]["output"][1], 255.0);
}

#[test]
fn one_buffer_whose_outputs_would_fill_the_memory_is_refused_at_once() {
    let mut rig = playing(Cpu, &[MEANS, "onnx-file=half.onnx process-mode=2"], &nvmm());
    let objects = vec![in_stripe(1); 20_000];
    rig.push(with_objects(&surfaces(Cpu, &[&RGB]), 0, &objects));
    assert_mentions(
        rig.only_error().message(),
        &["4096 MiB", "held-output-limit"],
    );
    assert_eq!(rig.count("batches"), 0);
}

fn tensor_meta_outlives_the_element(backend: Backend) {
    let mut rig = playing(backend, &[MEANS, "batch-size=2"], &nvmm());
    let batch = surfaces(backend, &[&[RED], &[BLUE]]);
    let (batched, bare) = (rig.process(batch.batch(0)), rig.process(batch.bare()));
    let before = nvds::read(&batched);
    assert_eq!(before[1]["tensors"]["output"][2], 255.0);
    let others = surfaces(backend, &[&[GREEN], &[GREEN]]);
    (1..30).for_each(|number| drop(rig.process(others.batch(number))));
    let element = rig.element.downgrade();
    drop(rig);
    assert!(element.upgrade().is_none());

    let copy = batched.copy();
    std::thread::spawn(move || drop(batched)).join().unwrap();
    assert_eq!(nvds::read(&copy), before);
    assert_near(&output(&bare, 0), &[255.0, 0.0, 0.0], 0.01);
}
