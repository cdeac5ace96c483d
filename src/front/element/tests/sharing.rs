//! Elements with one `model-instance-id`.

use std::time::{Duration, Instant};

use crate::front::element::RsInfer;
use gst::prelude::*;

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, wait_until};

twins!(
    streams_share_batches_and_get_their_own_results,
    a_stalled_or_failed_stream_holds_up_no_other
);

/// Long enough that a test which waits for it fails.
const NEVER: &str = "batch-timeout=600000000";

/// The id is the test's name.
fn member(backend: Backend, folder: &Folder, keys: &[&str]) -> Rig {
    let id = std::thread::current().name().unwrap().to_owned();
    Rig::new(backend, folder, keys).with("model-instance-id", &id)
}

fn members<const N: usize>(backend: Backend, folder: &Folder, keys: &[&str]) -> [Rig; N] {
    [(); N].map(|()| member(backend, folder, keys).playing(&caps()))
}

fn share_a_model(first: &Rig, second: &Rig) -> bool {
    let model = |rig: &Rig| {
        rig.element
            .downcast_ref::<RsInfer>()
            .unwrap()
            .model()
            .unwrap()
    };
    model(first).shares_engine_with(&model(second))
}

const CENSUS: &str = "onnx-file=census.onnx network-type=100 output-tensor-meta=1";

fn streams_share_batches_and_get_their_own_results(backend: Backend) {
    let mut rigs = members::<3>(backend, &Folder::new(), &[CENSUS, NEVER]);
    assert!(share_a_model(&rigs[0], &rigs[2]));
    for round in 0..20 {
        for (stream, rig) in (0..).zip(&mut rigs) {
            rig.push(picture(&[[stream, round, 7]]));
        }
        for (stream, rig) in (0..).zip(&mut rigs) {
            let buffer = rig.pull();
            assert_near(
                &output(&buffer, 0),
                &[stream, round, 7].map(f32::from),
                0.01,
            );
            // The GPU pads a batch of a new size to one for which it has a graph.
            let batch = output(&buffer, 1)[0];
            assert!(
                batch == 3.0 || (backend == Backend::Gpu && batch == 16.0),
                "{batch}"
            );
        }
    }
}

#[test]
fn a_frame_waits_for_a_silent_stream_until_the_timeout() {
    let [mut rig, _silent] = members(Cpu, &Folder::new(), &[CENSUS, "batch-timeout=100000"]);
    let began = Instant::now();
    assert_eq!(output(&rig.process(numbered(0)), 1), [1.0]);
    assert!(began.elapsed() >= Duration::from_millis(100));
}

#[test]
fn nobody_waits_for_a_full_batch_or_a_stream_that_has_stopped() {
    let [mut first, mut second, mut third] =
        members(Cpu, &Folder::new(), &[CENSUS, NEVER, "batch-size=2"]);
    first.push(numbered(0));
    assert_eq!(output(&second.process(numbered(0)), 1), [2.0]);
    first.pull();
    first.push(numbered(0));
    second.stop();
    third.stop();
    assert_eq!(output(&first.pull(), 1), [1.0]);
}

fn a_stalled_or_failed_stream_holds_up_no_other(backend: Backend) {
    let [mut stalled, mut failed, mut first, mut second] =
        members(backend, &Folder::new(), &[SPOTS]);
    let stall = Stall::full(&mut stalled);
    let feeders = [&stalled, &first, &second].map(|rig| feed(rig, QUEUE_DEPTH..200));
    failed.push(gst::Buffer::from_slice([0; 5]));
    for rig in [&mut first, &mut second] {
        (QUEUE_DEPTH..200).for_each(|number| assert_eq!(number_of(&rig.pull()), number));
    }
    failed.only_error();
    drop(stall);
    (0..200).for_each(|number| assert_eq!(number_of(&stalled.pull()), number));
    assert_eq!(feeders.map(|feeder| feeder.join().unwrap()), [Ok(()); 3]);
}

#[test]
fn a_long_timeout_holds_up_neither_a_flush_nor_a_stop() {
    let [mut rig, mut other] = members(Cpu, &Folder::new(), &[SPOTS, NEVER]);
    rig.push(numbered(0));
    linger();
    let pad = rig.upstream();
    let flusher = std::thread::spawn(move || {
        pad.push_event(gst::event::FlushStart::new());
        pad.push_event(gst::event::FlushStop::new(true));
        pad.push_event(crate::support::rig::segment());
    });
    wait_until("the flush", || flusher.is_finished());
    rig.push(numbered(1));
    linger();
    rig.stop();
    assert_eq!(number_of(&other.process(numbered(2))), 2);
}

#[test]
fn members_keep_their_own_id_interval_and_class_filter() {
    let folder = Folder::new();
    let mut first = member(Cpu, &folder, &[SPOTS]).playing(&caps());
    let mut second = member(
        Cpu,
        &folder,
        &[SPOTS, "gie-unique-id=5 filter-out-class-ids=0;1 interval=9"],
    )
    .playing(&caps());
    assert!(share_a_model(&first, &second));
    let components = |rig: &mut Rig| {
        let objects = results(&rig.process(picture(&[[255; 3]]))).objects;
        objects
            .iter()
            .map(|object| object.component)
            .collect::<Vec<_>>()
    };
    assert_eq!(components(&mut second), [5]);
    assert_eq!(components(&mut first), [1, 1, 1]);
}

#[test]
fn other_settings_under_one_id_get_a_model_of_their_own() {
    let folder = Folder::new();
    let mut first = member(Cpu, &folder, &[SPOTS]).playing(&caps());
    for keys in ["onnx-file=spots-right.onnx", "offsets=9;9;9"] {
        let mut other = member(Cpu, &folder, &[SPOTS, keys]).playing(&caps());
        other.warning_about("is in use with another model or other settings");
        assert!(!share_a_model(&first, &other));
        assert_eq!(labels(&first.process(picture(&[[128, 0, 0]]))), ["red"]);
    }
}

#[test]
fn a_threshold_changes_only_its_own_elements_results() {
    let folder = Folder::new();
    let [mut strict, mut other] = members(Cpu, &folder, &[SPOTS]);
    strict.set("threshold", "0.9");
    let [mut later] = members(Cpu, &folder, &[SPOTS]);
    assert!(share_a_model(&strict, &later));
    let found = |rig: &mut Rig| labels(&rig.process(picture(&[[128, 255, 0]])));
    assert_eq!(found(&mut strict), ["green"]);
    assert_eq!(found(&mut other), ["red", "green"]);
    assert_eq!(found(&mut later), ["red", "green"]);
}

#[test]
fn members_that_swap_alike_share_again() {
    let folder = Folder::new();
    let mut rigs = members::<2>(Cpu, &folder, &[SPOTS]);
    let right = folder.config("right.txt", &[SPOTS, "onnx-file=spots-right.onnx"]);
    for rig in &mut rigs {
        assert!(!is_on_the_right(&rig.process(numbered(0))));
        rig.set("config-file-path", &right);
        wait_until("the swap", || is_on_the_right(&rig.process(numbered(0))));
    }
    assert!(share_a_model(&rigs[0], &rigs[1]));
}

#[test]
fn nobody_waits_for_a_stream_that_cannot_deliver() {
    let endings: [fn(&mut Rig); 5] = [
        |rig| rig.send(gst::event::Eos::new()),
        |rig| rig.send(gst::event::FlushStart::new()),
        |rig| _ = rig.element.set_state(gst::State::Paused).unwrap(),
        |rig| {
            rig.push(gst::Buffer::from_slice([0; 5]));
            wait_until("the error", || !rig.errors().is_empty());
        },
        // A model that a swap has loaded does not count before it takes over.
        |rig| {
            rig.set(
                "config-file-path",
                &rig.element.property::<String>("config-file-path"),
            );
            linger();
            rig.send(gst::event::Eos::new());
        },
    ];
    for end in endings {
        let folder = Folder::new();
        let [mut ended, mut other] = members(Cpu, &folder, &[SPOTS, NEVER]);
        end(&mut ended);
        (0..3).for_each(|number| assert_eq!(number_of(&other.process(numbered(number))), number));
    }
}

#[test]
fn nobody_waits_for_a_stream_that_is_blocked_or_was_stopped_so() {
    let [mut blocked, mut other] = members(Cpu, &Folder::new(), &[SPOTS, NEVER]);
    let stall = Stall::new(&blocked);
    let feeder = feed(&blocked, 0..100);
    stall.wait();
    (0..10).for_each(|number| assert_eq!(number_of(&other.process(numbered(number))), number));
    blocked.stop();
    (0..10).for_each(|number| assert_eq!(number_of(&other.process(numbered(number))), number));
    assert_eq!(feeder.join().unwrap(), Err(gst::FlowError::Flushing));
}

#[test]
fn a_stream_that_stays_silent_costs_the_timeout_once() {
    let [mut rig, _silent] = members(Cpu, &Folder::new(), &[SPOTS, "batch-timeout=1500000"]);
    rig.process(numbered(0));
    let began = Instant::now();
    (0..4).for_each(|number| drop(rig.process(numbered(number))));
    assert!(began.elapsed() < Duration::from_secs(3));
}

#[test]
fn a_label_file_that_has_changed_is_not_shared() {
    let folder = Folder::new();
    let [_first] = members(Cpu, &folder, &[SPOTS]);
    folder.write("spot-labels.txt", "rouge\nvert\nbleu\n");
    let [mut second] = members(Cpu, &folder, &[SPOTS]);
    assert_eq!(labels(&second.process(numbered(0))), ["rouge"]);
}
