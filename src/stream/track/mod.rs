//! Follows the objects of one source from frame to frame, by ByteTrack's method: confident
//! detections are matched first, and doubtful ones may then only continue a track.

mod motion;
#[cfg(test)]
mod tests;

use crate::stream::attach::{NO_CONFIDENCE, Object, Scene};
use crate::values::pairing::{self, Candidate};
use crate::values::results::Rect;
use motion::Motion;

/// The most objects of a frame that are tracked: the most confident ones.
pub const MOST_OBJECTS: usize = 2000;
/// Beyond this many, the tracks that have been lost longest go.
const MOST_TRACKS: usize = 2 * MOST_OBJECTS;
/// A detector that has been silent for this many frames has its boxes carried no further.
const MOST_CARRIED_FRAMES: u32 = 300;

/// The overlap that each round of matching needs. ByteTrack's figures.
const CONFIDENT_OVERLAP: f32 = 0.2;
const DOUBTFUL_OVERLAP: f32 = 0.5;
const NEWCOMER_OVERLAP: f32 = 0.3;

/// For each frame that was not inferred, boxes are matched as if they were this much larger.
const GROWTH_PER_FRAME: f32 = 0.25;
const MOST_GROWTH: f32 = 3.0;

#[derive(Clone, Copy, Debug, smart_default::SmartDefault)]
pub struct Rules {
    /// A detection needs this confidence to start a track.
    #[default(0.25)]
    pub threshold: f32,
    /// The frames that a track waits for its object.
    #[default(30)]
    pub max_lost: u32,
    #[default(true)]
    pub match_classes: bool,
}

struct Track {
    /// `None` until it has been seen twice.
    id: Option<u64>,
    motion: Motion,
    /// The object as it was last seen, without what other models said of it.
    object: Object,
    unseen_frames: u32,
    /// Whether the latest search has missed it.
    is_lost: bool,
}

impl Track {
    fn see(&mut self, object: &Object) {
        self.motion.correct(object.rect);
        self.object = essence(object);
        self.unseen_frames = 0;
        self.is_lost = false;
    }
}

fn essence(object: &Object) -> Object {
    Object {
        component: object.component,
        class_id: object.class_id,
        label: object.label.clone(),
        confidence: object.confidence,
        angle: object.angle,
        ..Object::default()
    }
}

/// Gives out ids, which are unique among an element's sources.
#[derive(Default)]
pub struct Ids(u64);

impl Ids {
    fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

#[derive(Default)]
pub struct Tracker {
    tracks: Vec<Track>,
    /// The frames since one was inferred. `None` before the first.
    skipped_frames: Option<u32>,
}

impl Tracker {
    /// Gives the scene's objects their ids, and adds those of detectors that have skipped it.
    /// Returns how many objects were too many to track.
    pub fn step(&mut self, scene: &mut Scene, rules: &Rules, ids: &mut Ids) -> usize {
        for track in &mut self.tracks {
            track.motion.predict();
            track.unseen_frames += 1;
        }
        let has_searched = scene.searchers();
        let is_inferred = scene.is_inferred();
        let objects = &mut scene.results.objects;
        let (detections, excess) = trackable(objects);
        let newcomers = self.associate(objects, detections, rules, ids);

        self.tracks.retain_mut(|track| {
            if track.unseen_frames > 0 && has_searched(track.object.component) {
                track.is_lost = true;
                track.motion.freeze_size();
            }
            match track.is_lost {
                true => track.id.is_some() && track.unseen_frames <= rules.max_lost,
                false => track.unseen_frames <= MOST_CARRIED_FRAMES,
            }
        });
        for index in newcomers {
            // What is there from the start has no earlier frame to be confirmed by.
            let object = &mut objects[index];
            object.track = self.skipped_frames.is_none().then(|| ids.next());
            self.tracks.push(Track {
                id: object.track,
                motion: Motion::new(object.rect),
                object: essence(object),
                unseen_frames: 0,
                is_lost: false,
            });
        }
        if self.tracks.len() > MOST_TRACKS {
            self.tracks.sort_by_key(|track| track.unseen_frames);
            self.tracks.truncate(MOST_TRACKS);
        }
        self.skipped_frames = match is_inferred {
            true => Some(0),
            false => self.skipped_frames.map(|frames| frames.saturating_add(1)),
        };
        self.carry(scene);
        excess
    }

    /// Continues the tracks that it can, and returns the confident detections that are left.
    fn associate(
        &mut self,
        objects: &mut [Object],
        detections: Vec<usize>,
        rules: &Rules,
        ids: &mut Ids,
    ) -> Vec<usize> {
        let is_confident = |&index: &usize| {
            let confidence = objects[index].confidence;
            confidence >= rules.threshold || confidence == NO_CONFIDENCE
        };
        let (mut confident, mut doubtful) = detections.into_iter().partition(is_confident);
        let skipped = self.skipped_frames.unwrap_or_default() as f32;
        let growth = (1.0 + GROWTH_PER_FRAME * skipped).min(MOST_GROWTH);
        let candidate = |object: &Object, rect: Rect| Candidate {
            rect: Rect::around(rect.centre(), rect.size().map(|side| side * growth)),
            kind: [
                object.component,
                if rules.match_classes {
                    object.class_id
                } else {
                    0
                },
            ],
        };
        let mut round = |open: &mut Vec<usize>, least_overlap, takes_part: fn(&Track) -> bool| {
            let waiting = self.tracks.iter_mut().filter(|it| it.unseen_frames > 0);
            let mut waiting = Vec::from_iter(waiting.filter(|track| takes_part(track)));
            let expected = waiting
                .iter()
                .map(|it| candidate(&it.object, it.motion.rect()));
            let seen = open
                .iter()
                .map(|&it| candidate(&objects[it], objects[it].rect));
            let [expected, seen] = [expected.collect::<Vec<_>>(), seen.collect()];
            let mut is_taken = vec![false; open.len()];
            for (track, detection) in pairing::best_pairs(&expected, &seen, least_overlap) {
                let (track, object) = (&mut waiting[track], &mut objects[open[detection]]);
                track.see(object);
                object.track = Some(*track.id.get_or_insert_with(|| ids.next()));
                is_taken[detection] = true;
            }
            let mut is_taken = is_taken.into_iter();
            open.retain(|_| is_taken.next() == Some(false));
        };
        round(&mut confident, CONFIDENT_OVERLAP, |it| it.id.is_some());
        round(&mut doubtful, DOUBTFUL_OVERLAP, |it| {
            it.id.is_some() && !it.is_lost
        });
        round(&mut confident, NEWCOMER_OVERLAP, |it| it.id.is_none());
        confident
    }

    fn carry(&self, scene: &mut Scene) {
        let frame = scene.results.frame();
        for track in &self.tracks {
            let rect = track.motion.rect().within(frame);
            let is_due = track.id.is_some() && !track.is_lost && track.unseen_frames > 0;
            if is_due && rect.width > 0.0 && rect.height > 0.0 {
                scene.results.objects.push(Object {
                    rect,
                    track: track.id,
                    carried: true,
                    ..track.object.clone()
                });
            }
        }
    }
}

/// The indices of the objects to track, and how many more there are than can be.
fn trackable(objects: &[Object]) -> (Vec<usize>, usize) {
    let is_trackable = |object: &Object| {
        // An rsinfer's object of no class only holds the results of a region.
        let is_region = object.class_id < 0 && object.component >= 0;
        let has_area = object.rect.is_finite() && object.rect.width.min(object.rect.height) > 0.0;
        has_area && !is_region && object.track.is_none()
    };
    let mut indices = Vec::from_iter((0..objects.len()).filter(|&it| is_trackable(&objects[it])));
    let excess = indices.len().saturating_sub(MOST_OBJECTS);
    if excess > 0 {
        indices.sort_by(|&a, &b| objects[b].confidence.total_cmp(&objects[a].confidence));
        indices.truncate(MOST_OBJECTS);
    }
    (indices, excess)
}
