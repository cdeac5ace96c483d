use super::*;
use crate::values::results::{Classification, Decoded};

fn object(size: f32) -> Candidate {
    Candidate {
        rect: Rect {
            width: size,
            height: size,
            ..Rect::default()
        },
        class_id: 0,
        component: 1,
        track: Some(7),
    }
}

#[derive(Default)]
struct Bench {
    selector: Selector,
    select: SelectConfig,
    tuning: Tuning,
    kind: NetworkType,
}

impl Bench {
    fn classifier() -> Self {
        Self {
            kind: NetworkType::Classifier,
            ..Self::default()
        }
    }

    fn judge(&mut self, source: u32, object: Candidate) -> Result<Option<Stamp>, Skip> {
        let rules = Rules {
            select: &self.select,
            tuning: &self.tuning,
            kind: self.kind,
            is_async: false,
        };
        let verdict = self.selector.judge(&rules, source, &object, || Ok(()));
        verdict.infer.map(|((), stamp)| stamp)
    }

    /// Judges one object on one frame, and completes the inference if there is one.
    fn step(&mut self, frame: i32, object: Candidate) -> Result<(), Skip> {
        self.selector.begin_frame(0, frame);
        if let Some(stamp) = self.judge(0, object)? {
            stamp.fulfil(&Decoded::Classification(Classification::default()));
        }
        Ok(())
    }
}

#[test]
fn the_interval_counts_buffers() {
    let mut selector = Selector::default();
    let taken = [0; 5].map(|_| selector.takes_buffer(2));
    assert_eq!(taken, [true, false, false, true, false]);
    selector.restart_interval();
    assert!(selector.takes_buffer(2));
}

#[test]
fn a_classifier_infers_again_on_growth_or_rewind() {
    let mut bench = Bench::classifier();
    assert_eq!(bench.step(5, object(100.0)), Ok(()));
    assert_eq!(bench.step(6, object(109.0)), Err(Skip::History));
    assert_eq!(bench.step(7, object(110.0)), Ok(()));
    assert_eq!(bench.step(2, object(110.0)), Ok(()));
}

#[test]
fn a_detector_infers_every_frame_unless_it_has_an_interval() {
    for (interval, expected) in [(None, [true; 4]), (Some(2), [true, false, false, true])] {
        let mut bench = Bench::default();
        bench.select.reinfer_interval = interval;
        let inferred = [0, 1, 2, 3].map(|frame| bench.step(frame, object(50.0)).is_ok());
        assert_eq!(inferred, expected);
    }
}

#[test]
fn an_inference_that_was_flushed_is_repeated() {
    let mut bench = Bench::classifier();
    bench.selector.begin_frame(0, 0);
    drop(bench.judge(0, object(50.0)));
    assert_eq!(bench.step(1, object(50.0)), Ok(()));
}

#[test]
fn unused_history_is_dropped() {
    let mut bench = Bench::classifier();
    assert_eq!(bench.step(0, object(50.0)), Ok(()));
    (1..2000).for_each(|frame| bench.selector.begin_frame(0, frame));
    assert_eq!(bench.step(2000, object(50.0)), Ok(()));
}

#[test]
fn endless_tracks_and_sources_fill_no_memory_and_displace_no_present_object() {
    for has_new_sources in [false, true] {
        let mut bench = Bench::classifier();
        bench.step(0, object(50.0)).unwrap();
        for number in 1..3 * history::MOST_ENTRIES as u32 {
            let source = if has_new_sources { number } else { 1 };
            let track = Some(u64::from(number));
            bench
                .judge(
                    source,
                    Candidate {
                        track,
                        ..object(50.0)
                    },
                )
                .unwrap();
            if number % 10_000 == 0 {
                assert_eq!(bench.step(1, object(50.0)), Err(Skip::History));
                assert!(bench.selector.history.count() <= history::MOST_ENTRIES);
            }
        }
    }
}

#[test]
fn odd_objects_are_skipped_with_a_reason() {
    let mut bench = Bench::default();
    bench.tuning.operate_on_class_ids = [0].into();
    let negative = Candidate {
        class_id: -1,
        ..object(9.0)
    };
    assert_eq!(bench.step(0, negative), Err(Skip::Class));
    assert_eq!(bench.step(0, object(f32::NAN)), Err(Skip::Size));
    assert_eq!(bench.step(0, object(-4.0)), Err(Skip::Size));
}
