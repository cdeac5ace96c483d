//! A frame's results, to read and to change, whichever kind of metadata holds them.

use std::collections::HashSet;

use super::FrameResults;
use super::plain::edit;

/// Among a frame's detectors, it stands for all: DeepStream's mark does not say whose it is.
pub(super) const ANY_DETECTOR: i32 = -1;

/// DeepStream's sign of an object that was carried, or whose clustering has kept no confidence.
pub const NO_CONFIDENCE: f32 = -0.1;

/// How much to read of a batch meta. A plain buffer always gives everything.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Objects, with their classes, masks and keypoints.
    Objects,
    /// Tensors, maps and embeddings too.
    Everything,
}

/// One frame of a buffer. Its objects may be changed, and new ones pushed.
#[derive(Clone, Default)]
pub struct Scene {
    /// DeepStream's `pad_index`, or else 0.
    pub source: u32,
    /// `None` without batch meta.
    pub frame_num: Option<i32>,
    pub pts: Option<gst::ClockTime>,
    pub results: FrameResults,
    /// The indices of the objects that are to go. Until then, they keep their places.
    pub removed: HashSet<usize>,
    /// How many of the objects the buffer has.
    pub(super) held: usize,
    pub(super) original: edit::Original,
}

impl Scene {
    /// Notes that `component` has looked for objects here, so that a tracker carries none for it.
    #[cfg(any(test, feature = "python"))]
    pub fn mark_searched(&mut self, component: i32) {
        if !self.results.detectors.contains(&component) {
            self.results.detectors.push(component);
        }
    }

    /// Whether any model has seen the frame, or anything has put objects in it.
    pub fn is_inferred(&self) -> bool {
        let results = &self.results;
        !results.detectors.is_empty()
            || results.objects.iter().any(|object| !object.carried)
            || results.outputs != super::Outputs::default()
    }

    /// Tells whether a component has looked for objects in this frame. Of other elements than
    /// rsinfer, that must be assumed.
    pub fn searchers(&self) -> impl Fn(i32) -> bool + use<> {
        let mut known = self.results.detectors.clone();
        let is_any = known.contains(&ANY_DETECTOR);
        for object in self.results.objects.iter().filter(|it| !it.carried) {
            if !known.contains(&object.component) {
                known.push(object.component);
            }
        }
        move |component| is_any || component < 0 || known.contains(&component)
    }
}
