//! Areas and lines as users write them, and where they lie in a frame.

use std::sync::Arc;

use geo::{Area, Coord, Distance, Euclidean, Intersects, Length, Line, Point, Polygon, Validation};

use crate::values::error::{Result, bail, error};

const MOST_SHAPES: usize = 256;
const MOST_POINTS: usize = 1024;
/// No coordinate is further than this from 0.
const REACH: f64 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Area,
    Line,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Coordinate {
    Pixels(f64),
    Percent(f64),
}

impl Coordinate {
    fn parse(text: &str) -> Option<Self> {
        let number = |text: &str| text.parse().ok().filter(|it: &f64| it.abs() <= REACH);
        match text.strip_suffix('%') {
            Some(text) => number(text).map(Self::Percent),
            None => number(text).map(Self::Pixels),
        }
    }

    fn along(self, side: u32) -> f64 {
        match self {
            Self::Pixels(pixels) => pixels,
            Self::Percent(percent) => percent / 100.0 * f64::from(side),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    pub name: Arc<str>,
    points: Vec<[Coordinate; 2]>,
}

impl Shape {
    /// The values of the properties `zones` and `lines`: `name: x,y x,y; name: ...`.
    pub fn parse_all(areas: &str, lines: &str) -> Result<Vec<Self>> {
        let mut shapes = Vec::<Self>::new();
        for (list, form) in [(areas, Form::Area), (lines, Form::Line)] {
            for entry in list.split(';').filter(|entry| !entry.trim().is_empty()) {
                let Some((name, points)) = entry.rsplit_once(':') else {
                    bail!(
                        Config,
                        "'{}' has no name. Write door: 0,50% 100%,50%",
                        entry.trim()
                    );
                };
                let shape = Self::parse(name, points, form)?;
                if shapes.iter().any(|other| other.name == shape.name) {
                    bail!(Config, "two zones or lines are called '{}'", shape.name);
                }
                if shapes.len() == MOST_SHAPES {
                    bail!(Config, "there are more than {MOST_SHAPES} zones and lines");
                }
                shapes.push(shape);
            }
        }
        Ok(shapes)
    }

    pub fn parse(name: &str, points: &str, form: Form) -> Result<Self> {
        let name = name.trim();
        if name.is_empty() || name.contains([';', '\0']) {
            bail!(Config, "a zone or a line needs a name, without a ';'");
        }
        let point = |text: &str| {
            let (x, y) = text.split_once(',')?;
            Some([Coordinate::parse(x)?, Coordinate::parse(y)?])
        };
        let points = Vec::from_iter(points.split(',').map(str::trim)).join(",");
        let points = points.split_whitespace().take(MOST_POINTS + 1).map(|text| {
            let advice = "Write x,y in pixels or percent, with a space between points";
            point(text).ok_or_else(|| error!(Config, "'{text}' of '{name}' is no point. {advice}"))
        });
        let shape = Self {
            name: name.into(),
            points: points.collect::<Result<_>>()?,
        };
        shape.check(form)?;
        Ok(shape)
    }

    fn check(&self, form: Form) -> Result<()> {
        let (name, count) = (&self.name, self.points.len());
        match form {
            Form::Line if count != 2 => {
                bail!(Config, "the line '{name}' needs 2 points, not {count}")
            }
            Form::Area if !(3..=MOST_POINTS).contains(&count) => {
                bail!(Config, "the zone '{name}' needs 3 to {MOST_POINTS} points")
            }
            _ => {}
        }
        let is_fraction = |it: &Coordinate| matches!(it, Coordinate::Pixels(0.0..=1.0));
        if self.points.as_flattened().iter().all(is_fraction) {
            bail!(
                Config,
                "'{name}' lies within one pixel. For half of the frame, write 50%, not 0.5"
            );
        }
        match self.place([1920, 1080]) {
            Placed::Line(line) if line.start == line.end => {
                bail!(Config, "the line '{name}' starts where it ends")
            }
            Placed::Area(area)
                if !area.polygon.is_valid() || area.polygon.unsigned_area() == 0.0 =>
            {
                bail!(
                    Config,
                    "the edges of '{name}' cross or enclose nothing. List its corners in order"
                )
            }
            _ => Ok(()),
        }
    }

    pub fn corners(&self, [width, height]: [u32; 2]) -> impl Iterator<Item = Coord> {
        (self.points.iter()).map(move |[x, y]| (x.along(width), y.along(height)).into())
    }

    pub fn place(&self, frame: [u32; 2]) -> Placed {
        match Vec::from_iter(self.corners(frame)).as_slice() {
            &[start, end] => Placed::Line(Line::new(start, end)),
            corners => Placed::Area(PlacedArea::new(corners.to_vec(), frame)),
        }
    }
}

pub enum Placed {
    Area(PlacedArea),
    Line(Line),
}

impl Placed {
    pub fn touches(&self, [width, height]: [u32; 2]) -> bool {
        let frame = geo::Rect::new((0.0, 0.0), (f64::from(width), f64::from(height)));
        match self {
            Self::Area(area) => area.polygon.intersects(&frame),
            Self::Line(line) => line.intersects(&frame),
        }
    }
}

pub struct PlacedArea {
    polygon: Polygon,
    /// Not those along the frame's border: the feet of a person who is cut off stay right on it.
    crossable_edges: Vec<Line>,
    /// A margin beyond this would leave too little of it to be inside of.
    widest_margin: f64,
}

impl PlacedArea {
    fn new(corners: Vec<Coord>, frame: [u32; 2]) -> Self {
        let polygon = Polygon::new(corners.into(), Vec::new());
        let [right, bottom] = frame.map(|side| f64::from(side) - 1.0);
        let is_border = |edge: &Line| {
            let both = |holds: &dyn Fn(Coord) -> bool| holds(edge.start) && holds(edge.end);
            both(&|it| it.x <= 0.0)
                || both(&|it| it.y <= 0.0)
                || both(&|it| it.x >= right)
                || both(&|it| it.y >= bottom)
        };
        let outline = polygon.exterior();
        Self {
            crossable_edges: outline.lines().filter(|edge| !is_border(edge)).collect(),
            widest_margin: polygon.unsigned_area() / Euclidean.length(outline) / 2.0,
            polygon,
        }
    }

    /// `None` within `margin` of an edge, where jitter could be all that moved it.
    pub fn holds(&self, point: Coord, margin: f64) -> Option<bool> {
        let margin = margin.min(self.widest_margin);
        let is_near = |edge: &Line| Euclidean.distance(&Point(point), edge) < margin;
        (!self.crossable_edges.iter().any(is_near)).then(|| self.polygon.intersects(&point))
    }
}
