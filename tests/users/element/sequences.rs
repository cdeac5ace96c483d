//! Random sequences of buffers, events, flushes, seeks, swaps and state changes.

use gst::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::Rig;

#[derive(Clone, Debug)]
enum Step {
    Buffers(u64),
    Event,
    Drain,
    /// Downstream blocks with this many buffers behind it, until a flush.
    StallAndFlush(u64),
    Flush,
    Seek(u64),
    Swap(&'static str),
    State(gst::State),
    EndAndRestartStream,
}

fn step() -> impl Strategy<Value = Step> {
    use gst::State::{Null, Paused, Playing, Ready};
    use proptest::sample::select;
    prop_oneof![
        8 => (1..20u64).prop_map(Step::Buffers),
        3 => Just(Step::Event),
        2 => Just(Step::Drain),
        1 => (1..QUEUE_DEPTH).prop_map(Step::StallAndFlush),
        1 => Just(Step::Flush),
        1 => (0..100u64).prop_map(Step::Seek),
        3 => select(&["config.txt", "right.txt", "absent.txt"][..]).prop_map(Step::Swap),
        2 => select(&[Null, Ready, Paused, Playing][..]).prop_map(Step::State),
        1 => Just(Step::EndAndRestartStream),
    ]
}

#[derive(Debug)]
enum Seen {
    /// A buffer's or event's number, and for a buffer whether the right-hand model made its results.
    Item(u64, Option<bool>),
    Model(bool),
}

struct Player {
    rig: Rig,
    folder: Folder,
    next: u64,
    /// The numbers that were not drained when a flush or a stop came. Each run may lose its end.
    cut_short: Vec<std::ops::Range<u64>>,
    settled: u64,
}

impl Player {
    fn take_number(&mut self) -> u64 {
        self.next += 1;
        self.next - 1
    }

    fn push(&mut self, count: u64) {
        for _ in 0..count {
            let buffer = numbered(self.take_number());
            self.rig.push(buffer);
        }
    }

    fn cut(&mut self) {
        self.cut_short.push(self.settled..self.next);
        self.settled = self.next;
    }

    fn play(&mut self, step: Step) {
        match step {
            Step::Buffers(count) => self.push(count),
            Step::Event => {
                let event = marker(self.take_number());
                self.rig.send(event);
            }
            Step::Drain => {
                self.rig.drain();
                self.settled = self.next;
            }
            Step::StallAndFlush(count) => {
                self.play(Step::Drain);
                let _stall = Stall::new(&self.rig);
                self.push(count);
                self.play(Step::Flush);
            }
            Step::Flush => {
                self.rig.flush();
                self.cut();
            }
            Step::Seek(second) => self.seek(gst::ClockTime::from_seconds(second)),
            Step::Swap(name) => self.rig.set("config-file-path", &self.folder.path(name)),
            Step::State(state) => {
                self.rig.element.set_state(state).unwrap();
                if state < gst::State::Paused {
                    self.cut();
                    self.rig.play(&caps());
                }
            }
            Step::EndAndRestartStream => {
                self.rig.send(gst::event::Eos::new());
                self.rig.begin_stream(&caps());
            }
        }
    }

    /// Downstream asks, and upstream answers as a source does.
    fn seek(&mut self, position: gst::ClockTime) {
        let (flags, set, none) = (
            gst::SeekFlags::FLUSH,
            gst::SeekType::Set,
            gst::SeekType::None,
        );
        let seek = gst::event::Seek::new(1.0, flags, set, position, none, gst::ClockTime::NONE);
        assert!(self.rig.harness.push_upstream_event(seek));
        let mut arrived = std::iter::from_fn(|| self.rig.harness.try_pull_upstream_event());
        assert!(arrived.any(|event| event.type_() == gst::EventType::Seek));
        self.play(Step::Flush);
        let mut segment = gst::FormattedSegment::<gst::ClockTime>::new();
        segment.set_start(position);
        self.rig.send(gst::event::Segment::new(&segment));
    }
}

fn check(steps: Vec<Step>, keys: &str) {
    let folder = Folder::new();
    folder.config("right.txt", &[SPOTS, keys, "onnx-file=spots-right.onnx"]);
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS, keys]);
    rig.harness.set_drop_buffers(true);
    let seen = std::sync::Arc::<parking_lot::Mutex<Vec<Seen>>>::default();
    let log = seen.clone();
    // A blocking probe comes before this one, so what a stall has kept back is not seen.
    watch(&rig, move |info| {
        let item = match info.buffer() {
            Some(buffer) => Seen::Item(number_of(buffer), Some(is_on_the_right(buffer))),
            None => Seen::Item(number_of_marker(info.event()?)?, None),
        };
        log.lock().push(item);
        None::<()>
    });
    let log = seen.clone();
    rig.element.connect("model-updated", false, move |values| {
        if values[1].get() == Ok(0) {
            log.lock().push(Seen::Model(
                values[2].get::<&str>().unwrap().ends_with("right.txt"),
            ));
        }
        None
    });
    rig.play(&caps());
    let mut player = Player {
        rig,
        folder,
        next: 0,
        cut_short: Vec::new(),
        settled: 0,
    };
    for step in steps.into_iter().chain([Step::Buffers(1), Step::Drain]) {
        player.play(step);
    }
    player.rig.stop();

    let (mut expected, mut model) = (0, None);
    for seen in seen.lock().iter() {
        match *seen {
            Seen::Model(is_right) => model = Some(is_right),
            Seen::Item(number, side) => {
                while number != expected {
                    let cut = player.cut_short.iter().find(|cut| cut.contains(&expected));
                    expected = cut
                        .unwrap_or_else(|| panic!("{number} came in place of {expected}"))
                        .end;
                }
                assert!(
                    side.is_none() || side == model,
                    "{number} is of another model"
                );
                expected += 1;
            }
        }
    }
    assert_eq!(expected, player.next);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_time: 30_000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_is_lost_or_reordered(
        steps in proptest::collection::vec(step(), 1..50),
        keys in proptest::sample::select(&["", "output-tensor-meta=1", "model-instance-id=sequences"][..]),
    ) {
        check(steps, keys);
    }
}
