//! Which side of a line an object is on, and when it has really changed sides.

use geo::{Coord, Distance, Euclidean, Intersects, Line, Point};

use crate::values::zones::EventKind;

#[derive(Clone, Copy)]
pub struct Crossing {
    last: Coord,
    /// The side that it was last clear of the line on.
    is_in: bool,
    /// Whether it last changed sides through the line, and not round its end.
    went_through: bool,
}

/// Facing along the line, the inward side is on the right: below one that runs left to right.
fn is_inward(line: &Line, point: Coord) -> bool {
    let (along, away) = (line.delta(), point - line.start);
    along.x * away.y > along.y * away.x
}

impl Crossing {
    pub fn new(line: &Line, point: Coord) -> Self {
        Self {
            last: point,
            is_in: is_inward(line, point),
            went_through: false,
        }
    }

    /// An object has crossed once it is `margin` clear of the line on the other side.
    pub fn step(&mut self, line: &Line, point: Coord, margin: f64) -> Option<EventKind> {
        let last = std::mem::replace(&mut self.last, point);
        let is_in = is_inward(line, point);
        if is_in != is_inward(line, last) {
            self.went_through = Line::new(last, point).intersects(line);
        }
        if is_in == self.is_in || Euclidean.distance(&Point(point), line) < margin {
            return None;
        }
        self.is_in = is_in;
        self.went_through.then_some(match is_in {
            true => EventKind::CrossIn,
            false => EventKind::CrossOut,
        })
    }
}
