//! Each batch gets its own results, whichever lane runs it and whenever that finishes.

use proptest::prelude::*;

use super::fake::Call;
use super::*;
use crate::inference::runner::Batcher;

#[test]
fn batches_take_turns_on_the_lanes_without_waiting_for_one() {
    let started = Started::new(4, &policy(3));
    let batches = Vec::from_iter((0..7).map(|it| started.start([it; 4]).unwrap()));
    let lanes = Vec::from_iter(started.device.take_runs().iter().map(|run| run.lane));
    assert_eq!(lanes, [0, 1, 2, 0, 1, 2, 0]);
    assert!(!batches.iter().any(Batch::is_done));
    batches.into_iter().for_each(|batch| drop(batch.check()));
}

#[test]
fn lone_batches_keep_to_the_first_lane() {
    let started = Started::new(4, &policy(3));
    assert_eq!([4; 5].map(|count| started.run(count).lane), [0; 5]);
}

#[test]
fn the_runner_picks_the_number_of_lanes_unless_it_is_set() {
    let open = Policy {
        lanes: None,
        ..policy(1)
    };
    let counts = |started: Started| (started.lanes.in_use().len(), started.lanes.count());
    assert_eq!(counts(Started::new(4, &open)), (1, USEFUL_LANES));
    assert_eq!(counts(Started::new(4, &policy(2))), (2, 2));
}

#[test]
fn a_lane_comes_while_batches_queue_up_and_no_result_suffers() {
    let open = Policy {
        lanes: None,
        ..policy(1)
    };
    let started = Started::new(4, &open);
    let mut under_way = std::collections::VecDeque::new();
    let mut number = 0;
    crate::support::rig::wait_until("a batch on a second lane", || {
        number += 1;
        under_way.push_back(started.start([number; 4]).unwrap());
        if under_way.len() > 4 {
            under_way.pop_front().unwrap().check();
        }
        started
            .device
            .take_runs()
            .iter()
            .any(|run| run.lane == 1 && run.is_graph)
    });
    under_way.into_iter().for_each(|batch| drop(batch.check()));
    assert_eq!(started.lanes.in_use().len(), 2);
}

#[test]
fn a_slow_lane_holds_up_no_other() {
    let started = Started::new(2, &policy(3));
    let [slow, second, third] = [1, 2, 3].map(|it| started.start([it, it + 10]).unwrap());
    started.device.finish(2);
    let done = [&slow, &second, &third].map(Batch::is_done);
    assert_eq!(done, [false, false, true]);
    third.check();
    second.check();
    assert!(!slow.is_done());
    slow.check();
}

#[test]
fn items_may_change_once_they_have_been_read() {
    let started = Started::new(2, &policy(2));
    let mut batch = started.start([1, 2]).unwrap();
    batch.submitted.wait_for_inputs().unwrap();
    assert!(!batch.is_done());
    batch.numbers.fill(9);
    batch.check();
}

#[test]
fn a_dropped_batch_leaves_nothing_under_way() {
    let started = Started::new(2, &policy(2));
    let batch = started.start([1, 2]).unwrap();
    assert!(!started.device.is_idle(0));
    drop(batch);
    assert!(started.device.is_idle(0));
}

#[test]
fn steady_batches_allocate_no_slot() {
    let started = Started::new(2, &policy(3));
    let slots = started.device.count(Call::NewSlot);
    for _ in 0..10 {
        let batches = [1, 2, 3, 4].map(|it| started.start([it]).unwrap());
        drop(batches.map(Batch::check));
    }
    assert_eq!(started.device.count(Call::NewSlot), slots);
}

#[test]
fn held_outputs_keep_their_slot_and_no_lane() {
    let started = Started::new(2, &policy(2));
    let hold = |number| started.start([number]).unwrap().check();
    let held = Vec::from_iter((0..10).map(hold));
    assert_eq!(started.device.count(Call::NewSlot), 10);
    let found = Vec::from_iter(held.iter().flat_map(values));
    assert_eq!(found, [0, 10, 20, 30, 40, 50, 60, 70, 80, 90]);

    drop(held);
    let held = Vec::from_iter((10..20).map(hold));
    assert_eq!(started.device.count(Call::NewSlot), 10);

    let device = Arc::downgrade(&started.device);
    drop(started);
    assert_eq!(device.strong_count(), 0);
    assert_eq!(values(&held[9]), [190]);
}

#[test]
fn streams_that_share_the_lanes_get_their_own_results() {
    let runner = Arc::new(Started::new(8, &policy(3)));
    let batcher = Batcher::new(runner, 8).unwrap();
    std::thread::scope(|scope| {
        for stream in 1..=5 {
            let member = batcher.join(Duration::from_micros(200));
            scope.spawn(move || {
                for frame in 0..100 {
                    let numbers = vec![stream * 1000 + frame; frame as usize % 3 + 1];
                    Batch::submit(&member, numbers).unwrap().check();
                }
            });
        }
    });
}

#[derive(Clone, Debug)]
enum Step {
    Submit(u32),
    FinishLane(usize),
    DeliverContexts,
    Wait(prop::sample::Index),
    Abandon(prop::sample::Index),
    Fail(Call),
}

fn step() -> impl Strategy<Value = Step> {
    let calls = &[
        Call::NewSlot,
        Call::NewContext,
        Call::Resize,
        Call::Load,
        Call::Run,
        Call::Capture,
        Call::Launch,
        Call::Deliver,
    ];
    prop_oneof![
        12 => (1..=7u32).prop_map(Step::Submit),
        2 => (0..3usize).prop_map(Step::FinishLane),
        2 => Just(Step::DeliverContexts),
        6 => any::<prop::sample::Index>().prop_map(Step::Wait),
        1 => any::<prop::sample::Index>().prop_map(Step::Abandon),
        1 => prop::sample::select(&calls[..]).prop_map(Step::Fail),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(128)
    })]

    #[test]
    fn in_any_order_a_batch_is_refused_or_gives_its_own_results(
        steps in prop::collection::vec(step(), 1..200),
        graphs: bool,
        can_grow: bool,
    ) {
        let started = Started::new(7, &Policy { graphs, can_grow, ..policy(3) });
        let mut under_way = Vec::new();
        let mut held = Vec::new();
        let mut failures_to_come = 0;
        for (number, step) in (0..).zip(steps) {
            match step {
                Step::Submit(count) => match started.start(number * 10..number * 10 + count) {
                    Ok(batch) => under_way.push(batch),
                    Err(_) => failures_to_come -= 1,
                },
                Step::FinishLane(lane) => started.device.finish(lane),
                Step::DeliverContexts => started.device.deliver_contexts(),
                Step::Wait(_) | Step::Abandon(_) if under_way.is_empty() => {}
                Step::Wait(which) => {
                    let batch: Batch = under_way.remove(which.index(under_way.len()));
                    held.push((batch.expected.clone(), batch.check()));
                }
                Step::Abandon(which) => drop(under_way.remove(which.index(under_way.len()))),
                Step::Fail(call) => {
                    started.device.fail(call, 0);
                    failures_to_come += 1;
                }
            }
            prop_assert!(failures_to_come >= 0, "one failure cost several batches");
        }
        under_way.into_iter().for_each(|batch| drop(batch.check()));
        for (expected, outputs) in held {
            prop_assert_eq!(values(&outputs), expected);
        }
    }
}
