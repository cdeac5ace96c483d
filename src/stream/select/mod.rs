//! Which frames and objects to infer. It knows nothing of pixels.

mod history;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use history::{Memory, Stamp};

use crate::description::config::{NetworkType, SelectConfig};
use crate::description::spec::Tuning;
use crate::inference::model::NoCrop;
use crate::values::results::Rect;
use history::{History, Known};

/// A tracked object is classified again once its area has grown by this factor.
const GROWTH: f32 = 1.2;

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
    /// It has not this many keypoints, which its alignment needs.
    Keypoints(usize),
}

impl From<NoCrop> for Skip {
    fn from(reason: NoCrop) -> Self {
        match reason {
            NoCrop::Empty => Self::Empty,
            NoCrop::Keypoints(count) => Self::Keypoints(count),
        }
    }
}

/// What decides on an object.
pub struct Rules<'a> {
    pub select: &'a SelectConfig,
    pub tuning: &'a Tuning,
    pub kind: NetworkType,
    /// Whether buffers leave before their classifications are ready.
    pub is_async: bool,
}

pub struct Verdict<T> {
    /// What `crop` gave, and for a tracked object where its result goes.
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

    /// `crop` is asked only for an object that is otherwise due, and may still refuse it.
    pub fn judge<T>(
        &mut self,
        rules: &Rules,
        source: u32,
        object: &Candidate,
        crop: impl FnOnce() -> Result<T, Skip>,
    ) -> Verdict<T> {
        let area = object.rect.width * object.rect.height;
        let known = object
            .track
            .and_then(|track| self.history.recall(source, track));
        let infer = rules.admit(object).and_then(|()| {
            if known
                .as_ref()
                .is_some_and(|known| !rules.is_due(known, area))
            {
                return Err(Skip::History);
            }
            let item = crop()?;
            let stamp = object
                .track
                .map(|track| self.history.stamp(source, track, area));
            Ok((item, stamp))
        });
        let has_fresh_result = infer.is_ok() && !rules.is_async;
        let recalls = rules.kind == NetworkType::Classifier && !has_fresh_result;
        Verdict {
            infer,
            recalled: known.filter(|_| recalls).map(|known| known.memory),
        }
    }
}

impl Rules<'_> {
    fn admit(&self, object: &Candidate) -> Result<(), Skip> {
        let component = self.tuning.operate_on_gie_id;
        if component.is_some_and(|id| id != object.component) {
            return Err(Skip::Component);
        }
        if !self.fits(object.rect.width, 0) || !self.fits(object.rect.height, 1) {
            return Err(Skip::Size);
        }
        let classes = &self.tuning.operate_on_class_ids;
        let is_listed = u32::try_from(object.class_id).is_ok_and(|id| classes.contains(&id));
        if !classes.is_empty() && !is_listed {
            return Err(Skip::Class);
        }
        if self.is_async && object.track.is_none() {
            return Err(Skip::Untracked);
        }
        Ok(())
    }

    fn fits(&self, size: f32, axis: usize) -> bool {
        let least = self.select.min_size[axis].max(1);
        let most = self.select.max_size[axis];
        size >= least as f32 && (most == 0 || size <= most as f32)
    }

    fn is_due(&self, known: &Known, area: f32) -> bool {
        let interval = self.select.reinfer_interval;
        let is_older_than = |frames: u32| known.age > u64::from(frames);
        match self.kind {
            NetworkType::Classifier => {
                area > known.area * GROWTH || is_older_than(interval.unwrap_or(i32::MAX as u32))
            }
            NetworkType::Detector => interval.is_none_or(is_older_than),
            _ => true,
        }
    }
}
