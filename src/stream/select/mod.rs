//! Which frames and objects to infer. It knows nothing of pixels.

mod history;

use std::sync::Arc;

pub use history::{Memory, Stamp};

use crate::description::config::{NetworkType, SelectConfig};
use crate::values::results::Rect;
use history::History;

/// An object found upstream.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub rect: Rect,
    pub class_id: i32,
    pub component: i32,
    pub track: Option<u64>,
}

/// Why an object is not inferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Component,
    Class,
    Size,
    /// Asynchronous results could never find it again.
    Untracked,
    /// Its earlier result still counts.
    History,
    /// Its rectangle has nothing of the frame in it.
    Empty,
}

pub struct Verdict<T> {
    /// What `place` gave, and for a tracked object where its result goes.
    pub infer: Result<(T, Option<Stamp>), Skip>,
    /// An earlier classification to attach.
    pub recalled: Option<Arc<Memory>>,
}

#[derive(Default)]
pub struct Selector {
    interval_counter: u64,
    history: History,
}

impl Selector {
    /// Whether the next buffer is one that a primary infers.
    pub fn takes_buffer(&mut self, interval: u32) -> bool {
        self.interval_counter += 1;
        (self.interval_counter - 1).is_multiple_of(u64::from(interval) + 1)
    }

    pub fn restart_interval(&mut self) {
        self.interval_counter = 0;
    }

    pub fn forget_source(&mut self, source: u32) {
        self.history.forget(source);
    }

    pub fn forget_all(&mut self) {
        self.history = History::default();
    }

    /// Call it for each frame, before judging its objects.
    pub fn begin_frame(&mut self, source: u32, frame_num: i32) {
        self.history.advance(source, frame_num);
    }

    /// `place` is asked only for an object that is otherwise due, and may still refuse it.
    pub fn judge<T>(
        &mut self,
        config: &SelectConfig,
        kind: NetworkType,
        source: u32,
        object: &Candidate,
        place: impl FnOnce() -> Option<T>,
    ) -> Verdict<T> {
        let is_classifier = kind == NetworkType::Classifier;
        let area = object.rect.width * object.rect.height;
        let known = object
            .track
            .and_then(|track| self.history.recall(source, track));
        let is_due = known.as_ref().is_none_or(|known| {
            let expired = config
                .reinfer_interval
                .map(|interval| known.age > u64::from(interval));
            match kind {
                NetworkType::Classifier => {
                    area > known.area * 1.2 || expired.unwrap_or(known.age > i32::MAX as u64)
                }
                NetworkType::Detector => expired.unwrap_or(true),
                _ => true,
            }
        });
        let infer = filter(config, object)
            .and(if is_due { Ok(()) } else { Err(Skip::History) })
            .and_then(|()| place().ok_or(Skip::Empty))
            .map(|placed| {
                (
                    placed,
                    object
                        .track
                        .map(|track| self.history.stamp(source, track, area)),
                )
            });
        let recalls = is_classifier && (infer.is_err() || config.classifier_async);
        Verdict {
            infer,
            recalled: known.filter(|_| recalls).map(|known| known.memory),
        }
    }
}

fn filter(config: &SelectConfig, object: &Candidate) -> Result<(), Skip> {
    let fits = |size: f32, axis: usize| {
        size >= config.min_size[axis].max(1) as f32
            && (config.max_size[axis] == 0 || size <= config.max_size[axis] as f32)
    };
    let classes = &config.operate_on_class_ids;
    match () {
        () if config
            .operate_on_gie_id
            .is_some_and(|id| id != object.component) =>
        {
            Err(Skip::Component)
        }
        () if !fits(object.rect.width, 0) || !fits(object.rect.height, 1) => Err(Skip::Size),
        () if !classes.is_empty()
            && !u32::try_from(object.class_id).is_ok_and(|id| classes.contains(&id)) =>
        {
            Err(Skip::Class)
        }
        () if config.classifier_async && object.track.is_none() => Err(Skip::Untracked),
        () => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values::results::Classification;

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

    /// Judges one object on one frame, and completes the inference if there is one.
    fn step(
        selector: &mut Selector,
        config: &SelectConfig,
        kind: NetworkType,
        frame: i32,
        object: Candidate,
    ) -> Result<(), Skip> {
        selector.begin_frame(0, frame);
        let (_, stamp) = selector
            .judge(config, kind, 0, &object, || Some(()))
            .infer?;
        stamp
            .into_iter()
            .for_each(|stamp| stamp.fulfil(Some(&Classification::default())));
        Ok(())
    }

    #[test]
    fn the_interval_counts_buffers() {
        let mut selector = Selector::default();
        assert_eq!(
            [0; 5].map(|_| selector.takes_buffer(2)),
            [true, false, false, true, false]
        );
        selector.restart_interval();
        assert!(selector.takes_buffer(2));
    }

    #[test]
    fn a_classifier_infers_again_on_growth_or_rewind() {
        let (mut selector, config) = (Selector::default(), SelectConfig::default());
        let mut step = |frame, size| {
            step(
                &mut selector,
                &config,
                NetworkType::Classifier,
                frame,
                object(size),
            )
        };
        assert_eq!(
            [
                step(5, 100.0),
                step(6, 109.0),
                step(7, 110.0),
                step(2, 110.0)
            ],
            [Ok(()), Err(Skip::History), Ok(()), Ok(())]
        );
    }

    #[test]
    fn a_detector_infers_every_frame_unless_it_has_an_interval() {
        for (interval, expected) in [(None, [true; 4]), (Some(2), [true, false, false, true])] {
            let (mut selector, config) = (
                Selector::default(),
                SelectConfig {
                    reinfer_interval: interval,
                    ..SelectConfig::default()
                },
            );
            assert_eq!(
                [0, 1, 2, 3].map(|frame| step(
                    &mut selector,
                    &config,
                    NetworkType::Detector,
                    frame,
                    object(50.0)
                )
                .is_ok()),
                expected
            );
        }
    }

    #[test]
    fn an_inference_that_was_flushed_is_repeated() {
        let (mut selector, config) = (Selector::default(), SelectConfig::default());
        selector.begin_frame(0, 0);
        drop(
            selector.judge(&config, NetworkType::Classifier, 0, &object(50.0), || {
                Some(())
            }),
        );
        assert_eq!(
            step(
                &mut selector,
                &config,
                NetworkType::Classifier,
                1,
                object(50.0)
            ),
            Ok(())
        );
    }

    #[test]
    fn unused_history_is_dropped() {
        let (mut selector, config) = (Selector::default(), SelectConfig::default());
        assert_eq!(
            step(
                &mut selector,
                &config,
                NetworkType::Classifier,
                0,
                object(50.0)
            ),
            Ok(())
        );
        (1..2000).for_each(|frame| selector.begin_frame(0, frame));
        assert_eq!(
            step(
                &mut selector,
                &config,
                NetworkType::Classifier,
                2000,
                object(50.0)
            ),
            Ok(())
        );
    }

    #[test]
    fn odd_objects_are_skipped_with_a_reason() {
        let config = SelectConfig {
            operate_on_class_ids: [0].into(),
            ..SelectConfig::default()
        };
        assert_eq!(
            filter(
                &config,
                &Candidate {
                    class_id: -1,
                    ..object(9.0)
                }
            ),
            Err(Skip::Class)
        );
        assert_eq!(filter(&config, &object(f32::NAN)), Err(Skip::Size));
        assert_eq!(filter(&config, &object(-4.0)), Err(Skip::Size));
    }
}
