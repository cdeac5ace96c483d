//! Draws results with cairo.

use std::f64::consts::TAU;

use cairo::{Context, Error, Format, ImageSurface, SurfacePattern};

use super::caption;
use super::style::{Layer, Style};
use super::text::Line;
use super::tint::{self, Rgb, colour};
use crate::stream::attach::{FrameResults, Object};
use crate::values::results::{Keypoint, Rect};
use crate::values::zones::Zone;

const KEYPOINT_THRESHOLD: f32 = 0.5;
const ZONE_COLOUR: Rgb = [1.0, 0.85, 0.0];
/// That of a zone in the frame of an event.
const EVENT_COLOUR: Rgb = [1.0, 0.2, 0.2];
const MAX_CAPTION_CHARS: usize = 120;
/// cairo's coordinates are 24.8 fixed point.
const MAX_COORDINATE: f32 = 1e6;

/// The limbs between COCO's 17 keypoints.
#[rustfmt::skip]
const SKELETON: [(usize, usize); 16] = [
    (0, 1), (0, 2), (1, 3), (2, 4), (5, 6), (5, 7), (7, 9), (6, 8),
    (8, 10), (5, 11), (6, 12), (11, 12), (11, 13), (13, 15), (12, 14), (14, 16),
];

/// Draws all that it can, areas under lines under text, and returns the first failure.
pub fn results(surface: &ImageSurface, results: &FrameResults, style: &Style) -> Result<(), Error> {
    let mut outcome = Ok(());
    // A failure ends a cairo context, so each part has its own.
    let mut part = |draw: &dyn Fn(&Pen) -> Result<(), Error>| {
        outcome = outcome.and(Pen::new(surface, style).and_then(|pen| draw(&pen)));
    };
    let objects = || results.objects.iter().filter(|object| is_drawable(object));
    let objects_for = |layer| objects().filter(move |_| style.shows(layer));
    let of_objects = objects().map(|object| (&object.outputs, object.rect));
    let owners = [(&results.outputs, results.frame())]
        .into_iter()
        .chain(of_objects);
    for (outputs, within) in owners.filter(|_| style.shows(Layer::Maps)) {
        for map in &outputs.maps {
            part(&|pen| pen.grid(tint::of_map(map), [map.width, map.height], map.area, within));
        }
        for map in &outputs.class_maps {
            let size = [map.width, map.height];
            part(&|pen| pen.grid(tint::of_class_map(map), size, map.area, within));
        }
    }
    for object in objects_for(Layer::Masks) {
        part(&|pen| pen.mask(object));
    }
    for zone in results.zones.iter().filter(|_| style.shows(Layer::Zones)) {
        let is_eventful = results.events.iter().any(|event| event.zone == zone.name);
        part(&|pen| {
            pen.zone(
                zone,
                if is_eventful {
                    EVENT_COLOUR
                } else {
                    ZONE_COLOUR
                },
            )
        });
    }
    for object in objects_for(Layer::Boxes) {
        part(&|pen| pen.outline(object));
    }
    for object in objects_for(Layer::Keypoints).filter(|it| !it.keypoints.is_empty()) {
        part(&|pen| pen.keypoints(object));
    }
    for object in objects() {
        let text = caption::of_object(object, style);
        part(&|pen| pen.caption(&text, top_corner(object), colour(object.class_id)));
    }
    let text = caption::of_outputs(&results.outputs, style);
    part(&|pen| pen.caption(&text, [0.0; 2], [1.0; 3]));
    outcome
}

fn is_near(value: f32) -> bool {
    value.abs() < MAX_COORDINATE
}

fn has_area(rect: Rect) -> bool {
    let values = [rect.left, rect.top, rect.width, rect.height];
    values.into_iter().all(is_near) && rect.width > 0.0 && rect.height > 0.0
}

fn is_drawable(object: &Object) -> bool {
    has_area(object.rect) && object.angle.is_finite()
}

/// Clockwise from the top left, turned about the centre.
fn corners(object: &Object) -> [[f64; 2]; 4] {
    let rect = object.rect;
    let [half_width, half_height] = [rect.width, rect.height].map(|side| f64::from(side) / 2.0);
    let (sin, cos) = f64::from(object.angle).sin_cos();
    [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)].map(|(right, down)| {
        let x = right * half_width;
        let y = down * half_height;
        [
            f64::from(rect.left) + half_width + x * cos - y * sin,
            f64::from(rect.top) + half_height + x * sin + y * cos,
        ]
    })
}

fn top_corner(object: &Object) -> [f64; 2] {
    let [first, others @ ..] = corners(object);
    let higher = |best: [f64; 2], other: [f64; 2]| if other[1] < best[1] { other } else { best };
    others.into_iter().fold(first, higher)
}

/// A context with sizes that suit its frame.
struct Pen<'a> {
    context: Context,
    frame: [f64; 2],
    line: f64,
    font: &'a str,
    font_size: f64,
}

impl<'a> Pen<'a> {
    fn new(surface: &ImageSurface, style: &'a Style) -> Result<Self, Error> {
        let frame = [surface.width(), surface.height()].map(f64::from);
        let unit = (frame[0].min(frame[1]) / 360.0).round().max(2.0);
        let asked_or = |asked: u32, usual: f64| if asked == 0 { usual } else { asked.into() };
        let line = asked_or(style.line_width, unit);
        let context = Context::new(surface)?;
        context.set_line_width(line);
        Ok(Self {
            context,
            frame,
            line,
            font: &style.font,
            font_size: asked_or(style.font_size, unit * 6.5),
        })
    }

    fn use_colour(&self, [red, green, blue]: Rgb) {
        self.context.set_source_rgb(red, green, blue);
    }

    fn outline(&self, object: &Object) -> Result<(), Error> {
        self.use_colour(colour(object.class_id));
        for [x, y] in corners(object) {
            self.context.line_to(x, y);
        }
        self.context.close_path();
        self.context.stroke()
    }

    /// A line gets a stroke from its middle towards its inward side.
    fn zone(&self, zone: &Zone, colour: Rgb) -> Result<(), Error> {
        if zone.points.is_empty() || !zone.points.as_flattened().iter().copied().all(is_near) {
            return Ok(());
        }
        let points = Vec::from_iter(zone.points.iter().map(|point| point.map(f64::from)));
        self.use_colour(colour);
        for &[x, y] in &points {
            self.context.line_to(x, y);
        }
        self.context.close_path();
        if let [[x1, y1], [x2, y2]] = points[..] {
            let (sin, cos) = (y2 - y1).atan2(x2 - x1).sin_cos();
            self.context.move_to(x1.midpoint(x2), y1.midpoint(y2));
            (self.context).rel_line_to(-sin * self.font_size, cos * self.font_size);
        }
        self.context.stroke()?;
        self.caption(&caption::of_zone(zone), points[0], colour)
    }

    fn keypoints(&self, object: &Object) -> Result<(), Error> {
        let visible = |point: &Keypoint| {
            let seen = point.confidence >= KEYPOINT_THRESHOLD;
            (seen && is_near(point.x) && is_near(point.y)).then(|| (point.x.into(), point.y.into()))
        };
        let points: Vec<Option<(f64, f64)>> = object.keypoints.iter().map(visible).collect();
        self.use_colour(colour(object.class_id));
        if points.len() == 17 {
            for (from, to) in SKELETON
                .iter()
                .filter_map(|&(a, b)| points[a].zip(points[b]))
            {
                self.context.move_to(from.0, from.1);
                self.context.line_to(to.0, to.1);
            }
            self.context.stroke()?;
        }
        self.use_colour([1.0; 3]);
        for (x, y) in points.into_iter().flatten() {
            self.context.new_sub_path();
            self.context.arc(x, y, self.line * 1.5, 0.0, TAU);
        }
        self.context.fill()
    }

    /// One line of plain text on a coloured strip above `anchor`, moved to stay in the frame.
    fn caption(&self, text: &str, anchor: [f64; 2], strip: Rgb) -> Result<(), Error> {
        if text.is_empty() {
            return Ok(());
        }
        let printable = |letter: char| if letter.is_control() { ' ' } else { letter };
        let text: String = text
            .chars()
            .take(MAX_CAPTION_CHARS)
            .map(printable)
            .collect();
        let context = &self.context;
        let line = Line::new(context, &text, self.font, self.font_size);
        let [text_width, height] = line.size();
        let width = text_width + 2.0 * self.line;
        let left = (anchor[0] - self.line / 2.0).min(self.frame[0] - width);
        let top = (anchor[1] - height).min(self.frame[1] - height);
        let [left, top] = [left, top].map(|edge| edge.max(0.0).round());
        self.use_colour(strip);
        context.rectangle(left, top, width, height);
        context.fill()?;
        self.use_colour([0.0; 3]);
        context.move_to(left + self.line, top);
        line.show(context)
    }

    fn mask(&self, object: &Object) -> Result<(), Error> {
        let Some(mask) = &object.mask else {
            return Ok(());
        };
        let [x, y] = object.rect.centre().map(f64::from);
        self.context.translate(x, y);
        self.context.rotate(object.angle.into());
        self.context.translate(-x, -y);
        let cells = tint::of_mask(mask, object.class_id);
        self.grid(cells, [mask.width, mask.height], object.rect, object.rect)
    }

    /// Stretches cells over `area`, and tints the part of it that lies `within`.
    fn grid(&self, cells: Vec<u32>, size: [u32; 2], area: Rect, within: Rect) -> Result<(), Error> {
        if cells.is_empty() || !has_area(area) {
            return Ok(());
        }
        let [Ok(columns), Ok(rows)] = size.map(i32::try_from) else {
            return Err(Error::InvalidSize);
        };
        if cells.len() != size[0] as usize * size[1] as usize {
            return Err(Error::InvalidSize);
        }
        let mut image = ImageSurface::create(Format::ARgb32, columns, rows)?;
        (image.data().map_err(|_| Error::SurfaceFinished)?)
            .copy_from_slice(bytemuck::cast_slice(&cells));
        let pattern = SurfacePattern::create(&image);
        pattern.set_extend(cairo::Extend::Pad);
        pattern.set_filter(cairo::Filter::Bilinear);

        let context = &self.context;
        let [left, top, width, height] =
            [within.left, within.top, within.width, within.height].map(f64::from);
        context.rectangle(left, top, width, height);
        context.clip();
        context.translate(area.left.into(), area.top.into());
        context.scale(
            f64::from(area.width) / f64::from(columns),
            f64::from(area.height) / f64::from(rows),
        );
        context.set_source(&pattern)?;
        context.paint()
    }
}
