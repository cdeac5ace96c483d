//! Turns the tracks of one source into events and counts at areas and lines.

mod crossing;
mod shapes;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use geo::Coord;

pub use shapes::{Form, Shape};

use crate::stream::attach::{Object, Scene};
use crate::values::zones::{Event, EventKind, Zone};
use crossing::Crossing;
use shapes::Placed;

/// The step of the clock where frames have no timestamps, or those jump back.
const USUAL_FRAME_SECONDS: f64 = 1.0 / 30.0;
/// A lost object's side of each line is remembered this many times as long as its stay.
const MEMORY: u64 = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, glib::Enum)]
#[enum_type(name = "GstRsInferAnchor")]
pub enum Anchor {
    #[default]
    #[enum_value(name = "The middle of the box's bottom edge", nick = "bottom")]
    Bottom,
    #[enum_value(name = "The middle of the box", nick = "center")]
    Center,
}

#[derive(Clone, Debug, smart_default::SmartDefault)]
pub struct Rules {
    pub anchor: Anchor,
    /// How far an object must be past an edge, as a share of its box's mean side.
    #[default(0.1)]
    pub margin: f64,
    /// In seconds. 0 gives no such events.
    #[default(10.0)]
    pub dwell: f64,
    /// The frames after which a lost object has left.
    #[default(30)]
    pub max_lost: u32,
    /// The labels to count, or none for all.
    pub classes: Vec<String>,
}

impl Rules {
    pub fn counts(&self, object: &Object) -> bool {
        let is_named = |name: &String| match &object.label {
            Some(label) => **label == **name,
            None => name.parse() == Ok(object.class_id),
        };
        object.rect.is_finite() && (self.classes.is_empty() || self.classes.iter().any(is_named))
    }

    /// Its anchor, kept a little inside the frame, and its margin.
    fn locate(&self, object: &Object, frame: [u32; 2]) -> (Coord, f64) {
        let rect = object.rect;
        let [x, centre] = rect.centre();
        let y = match self.anchor {
            Anchor::Bottom => rect.end()[1],
            Anchor::Center => centre,
        };
        let within = |at: f32, side: u32| f64::from(at.min(side as f32 - 1.0).max(0.0));
        let margin = self.margin * f64::from(rect.width + rect.height) / 2.0;
        ((within(x, frame[0]), within(y, frame[1])).into(), margin)
    }
}

/// What is known of one object at one shape.
#[derive(Clone, Copy)]
enum Standing {
    Outside,
    Inside { since: f64, has_dwelt: bool },
    Beside(Crossing),
}

struct Visitor {
    class_id: i32,
    label: Option<Arc<str>>,
    /// The frame and the time at which it was last seen.
    seen: (u64, f64),
    /// One for each shape.
    standings: Vec<Standing>,
}

impl Visitor {
    fn event(&self, track: u64, zone: &mut Zone, kind: EventKind, seconds: Option<f64>) -> Event {
        match kind {
            EventKind::Enter | EventKind::CrossIn => zone.r#in += 1,
            EventKind::Leave | EventKind::CrossOut => zone.out += 1,
            EventKind::Dwell => {}
        }
        if !zone.is_line() {
            zone.inside = zone.r#in - zone.out;
        }
        Event {
            kind,
            zone: zone.name.clone(),
            track,
            class_id: self.class_id,
            label: self.label.clone(),
            seconds,
        }
    }
}

pub struct Counter {
    shapes: Arc<[Shape]>,
    frame_size: [u32; 2],
    placed: Vec<Placed>,
    zones: Vec<Zone>,
    visitors: BTreeMap<u64, Visitor>,
    frames: u64,
    last_pts: Option<gst::ClockTime>,
    /// Seconds of video, which never run backwards.
    clock: f64,
}

impl Counter {
    pub fn new(shapes: Arc<[Shape]>) -> Self {
        let zone = |shape: &Shape| Zone {
            name: shape.name.clone(),
            ..Zone::default()
        };
        Self {
            zones: shapes.iter().map(zone).collect(),
            shapes,
            frame_size: [0; 2],
            placed: Vec::new(),
            visitors: BTreeMap::new(),
            frames: 0,
            last_pts: None,
            clock: 0.0,
        }
    }

    /// The name of a shape that nothing in the present frames can reach.
    pub fn unreachable(&self) -> Option<&str> {
        let mut shapes = self.placed.iter().zip(&self.zones);
        let found = shapes.find(|(placed, _)| !placed.touches(self.frame_size));
        found.map(|(_, zone)| &*zone.name)
    }

    /// Adds the zones and this frame's events to the scene.
    pub fn step(&mut self, scene: &mut Scene, rules: &Rules) {
        self.advance(scene.pts);
        let results = &mut scene.results;
        if results.size != self.frame_size || self.placed.is_empty() {
            self.place(results.size);
        }
        for object in results.objects.iter_mut().filter(|it| rules.counts(it)) {
            if let Some(track) = object.track {
                self.follow(track, object, rules, &mut results.events);
            }
        }
        self.see_off_the_lost(rules, &mut results.events);
        results.zones.extend_from_slice(&self.zones);
    }

    fn advance(&mut self, pts: Option<gst::ClockTime>) {
        let last = std::mem::replace(&mut self.last_pts, pts);
        let step = pts.zip(last).and_then(|(pts, last)| pts.checked_sub(last));
        let step = step.filter(|step| !step.is_zero());
        self.clock += step.map_or(USUAL_FRAME_SECONDS, |step| step.seconds_f64());
        self.frames += 1;
    }

    fn place(&mut self, size: [u32; 2]) {
        self.frame_size = size;
        self.placed = self.shapes.iter().map(|shape| shape.place(size)).collect();
        for (zone, shape) in self.zones.iter_mut().zip(&*self.shapes) {
            let corners = shape.corners(size);
            zone.points = corners.map(|at| [at.x as f32, at.y as f32]).collect();
        }
        // A step from a frame of another size is no movement.
        for standing in self.visitors.values_mut().flat_map(|it| &mut it.standings) {
            if matches!(standing, Standing::Beside(_)) {
                *standing = Standing::Outside;
            }
        }
    }

    fn follow(&mut self, track: u64, object: &mut Object, rules: &Rules, events: &mut Vec<Event>) {
        let visitor = self.visitors.entry(track).or_insert_with(|| Visitor {
            class_id: object.class_id,
            label: object.label.clone(),
            seen: (0, 0.0),
            standings: vec![Standing::Outside; self.placed.len()],
        });
        visitor.seen = (self.frames, self.clock);
        let (point, margin) = rules.locate(object, self.frame_size);
        for (index, (placed, zone)) in self.placed.iter().zip(&mut self.zones).enumerate() {
            let standing = &mut visitor.standings[index];
            // A carried box is a guess: a person who stops at a door has not gone through it.
            let happening = match placed {
                _ if object.carried => None,
                Placed::Line(line) => cross(standing, line, point, margin).map(|it| (it, None)),
                Placed::Area(area) => stay(standing, area.holds(point, margin), self.clock, rules),
            };
            if matches!(standing, Standing::Inside { .. }) {
                object.zones.push(zone.name.clone());
            }
            if let Some((kind, seconds)) = happening {
                events.push(visitor.event(track, zone, kind, seconds));
            }
        }
    }

    fn see_off_the_lost(&mut self, rules: &Rules, events: &mut Vec<Event>) {
        let patience = u64::from(rules.max_lost);
        self.visitors.retain(|&track, visitor| {
            let (frame, time) = visitor.seen;
            let absence = self.frames - frame;
            for (index, zone) in self.zones.iter_mut().enumerate() {
                if absence > patience
                    && let Standing::Inside { since, .. } = visitor.standings[index]
                {
                    visitor.standings[index] = Standing::Outside;
                    events.push(visitor.event(track, zone, EventKind::Leave, Some(time - since)));
                }
            }
            absence <= patience * MEMORY
        });
    }
}

fn cross(standing: &mut Standing, line: &geo::Line, at: Coord, margin: f64) -> Option<EventKind> {
    if let Standing::Beside(crossing) = standing {
        return crossing.step(line, at, margin);
    }
    *standing = Standing::Beside(Crossing::new(line, at));
    None
}

/// The event, if any, with the length of the stay.
fn stay(
    standing: &mut Standing,
    is_inside: Option<bool>,
    now: f64,
    rules: &Rules,
) -> Option<(EventKind, Option<f64>)> {
    let Standing::Inside { since, has_dwelt } = standing else {
        if is_inside != Some(true) {
            return None;
        }
        *standing = Standing::Inside {
            since: now,
            has_dwelt: false,
        };
        return Some((EventKind::Enter, None));
    };
    let seconds = now - *since;
    if is_inside == Some(false) {
        *standing = Standing::Outside;
        return Some((EventKind::Leave, Some(seconds)));
    }
    let is_due = rules.dwell > 0.0 && seconds >= rules.dwell && !*has_dwelt;
    *has_dwelt |= is_due;
    is_due.then_some((EventKind::Dwell, Some(seconds)))
}
