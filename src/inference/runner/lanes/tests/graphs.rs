//! Which size a batch runs at, and when that size gets a context and a graph.

use std::sync::atomic::Ordering::SeqCst;

use super::fake::Call;
use super::*;

/// The size that a batch of this many items ran at, and whether as a graph.
#[track_caller]
fn shape(started: &Started, count: u32) -> (usize, bool) {
    let run = started.run(count);
    (run.batch, run.is_graph)
}

#[test]
fn every_lane_starts_with_a_graph_for_full_batches() {
    let started = Started::new(8, &policy(3));
    let batches = [1, 2, 3].map(|it| started.start([it; 8]).unwrap());
    let runs = started.device.take_runs();
    assert_eq!(runs.len(), 3);
    assert!(runs.iter().all(|run| run.is_graph && run.batch == 8));
    drop(batches.map(Batch::check));
    assert!(!started.lanes.have_met_new_sizes());
}

#[test]
fn a_size_borrows_a_larger_one_until_it_has_earned_its_own() {
    let started = Started::new(16, &policy(1));
    for _ in 0..3 {
        assert_eq!(shape(&started, 5), (16, true));
    }
    assert_eq!(started.lanes.sizes_in_preparation(), 0);
    for _ in 0..5 {
        assert_eq!(shape(&started, 5), (16, true));
    }
    assert_eq!(started.lanes.sizes_in_preparation(), 1);

    started.device.deliver_contexts();
    assert_eq!(started.lanes.sizes_in_preparation(), 0);
    assert_eq!(shape(&started, 5), (6, false));
    assert_eq!(shape(&started, 6), (6, true));
    assert_eq!(shape(&started, 2), (6, true));
    assert_eq!(shape(&started, 7), (16, true));
    assert!(started.lanes.have_met_new_sizes());
}

#[test]
fn every_count_together_needs_only_a_few_contexts() {
    let started = Started::new(32, &policy(1));
    for count in (1..=32).cycle().take(32 * 8) {
        started.run(count);
        started.device.deliver_contexts();
    }
    // 1, 2, 3, 4, 6, 8, 12, 16, 24 and 32.
    assert_eq!(started.device.count(Call::NewContext), 10);
    assert_eq!(started.device.count(Call::Capture), 10);
}

#[test]
fn warming_up_makes_every_size_ready() {
    let warming = Policy {
        warms_every_size: true,
        ..policy(2)
    };
    let started = Started::new(8, &warming);
    let contexts = started.device.count(Call::NewContext);
    let shapes = [1, 2, 3, 4, 5, 6, 7, 8].map(|count| shape(&started, count));
    assert_eq!(shapes, [1, 2, 3, 4, 6, 6, 8, 8].map(|size| (size, true)));
    assert_eq!(started.device.count(Call::NewContext), contexts);
}

#[test]
fn a_fixed_batch_is_always_filled_up() {
    for graphs in [true, false] {
        let policy = Policy {
            graphs,
            ..policy(2)
        };
        let started = Started::on(&FakeDevice::new(4, 4), &policy).unwrap();
        assert_eq!([1, 4, 3].map(|count| started.run(count).batch), [4; 3]);
    }
}

#[test]
fn without_graphs_one_context_takes_each_exact_size() {
    let plain = Policy {
        graphs: false,
        ..policy(1)
    };
    let started = Started::new(8, &plain);
    let shapes = [5, 5, 7, 1].map(|count| shape(&started, count));
    assert_eq!(shapes, [5, 5, 7, 1].map(|size| (size, false)));
    let calls = [Call::NewContext, Call::Resize, Call::Capture];
    assert_eq!(calls.map(|call| started.device.count(call)), [1, 3, 0]);
}

#[test]
fn a_lone_context_gives_up_its_graph_with_its_size() {
    let lone = Policy {
        can_grow: false,
        ..policy(1)
    };
    let started = Started::new(8, &lone);
    let are_graphs = [2; 6].map(|count| started.run(count).is_graph);
    assert_eq!(are_graphs, [false, false, false, false, true, true]);
    assert_eq!(shape(&started, 8), (8, false));
    assert_eq!(started.device.count(Call::NewContext), 1);
}

#[test]
fn a_capture_that_must_wait_is_tried_again() {
    let device = FakeDevice::new(1, 4);
    device.defers_captures.store(true, SeqCst);
    let started = Started::on(&device, &policy(1)).unwrap();
    assert_eq!(shape(&started, 4), (4, false));
    device.defers_captures.store(false, SeqCst);
    assert_eq!(shape(&started, 4), (4, false));
    assert_eq!(shape(&started, 4), (4, true));
}

#[test]
fn an_engine_that_cannot_be_captured_runs_without_graphs() {
    let device = FakeDevice::new(1, 4);
    device.fail(Call::Capture, 0);
    let started = Started::on(&device, &policy(1)).unwrap();
    assert!(started.notes[0].contains("runs without: Capture failed"));
    assert_eq!(
        [4, 3].map(|it| shape(&started, it)),
        [(4, false), (3, false)]
    );
    assert_eq!(device.count(Call::Capture), 1);
}

#[test]
fn a_size_whose_context_fails_stays_padded() {
    let started = Started::new(8, &policy(1));
    started.device.fail(Call::NewContext, 0);
    for _ in 0..10 {
        assert_eq!(shape(&started, 2), (8, true));
        started.device.deliver_contexts();
    }
    assert_eq!(started.device.count(Call::NewContext), 2);
}
