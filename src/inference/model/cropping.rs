//! What a secondary sees of an object: its box, perhaps turned, aligned or with a margin.

use super::item::Part;
use crate::description::config::Template;
use crate::description::spec::ModelSpec;
use crate::values::results::{Keypoint, Rect};
use crate::values::tensor::NetworkSize;
use crate::values::transform::turn;

/// The eyes, the nose and the corners of the mouth in InsightFace's picture of 112 pixels a side.
const ARCFACE: [[f32; 2]; 5] = [
    [38.2946, 51.6963],
    [73.5318, 51.5014],
    [56.0252, 71.7366],
    [41.5493, 92.3655],
    [70.7299, 92.2041],
];
const ARCFACE_SIDE: f32 = 112.0;

/// An object, as far as cropping goes.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    pub rect: Rect,
    pub angle: f32,
    pub keypoints: &'a [Keypoint],
}

/// Why an object gives no item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoCrop {
    /// Nothing of the picture is in it.
    Empty,
    /// The template has this many points, and the object has not.
    Keypoints(usize),
}

pub struct Cropping {
    follows_angle: bool,
    margin: f32,
    /// In the network's pixels.
    template: Option<Vec<[f32; 2]>>,
    network: [f32; 2],
}

impl Cropping {
    pub fn new(spec: &ModelSpec, network: NetworkSize) -> Self {
        let config = &spec.input.crop;
        let network = [network.width, network.height].map(|side| side as f32);
        let follows_by_default = spec.decode.layout.is_some() && !spec.decode.gives_maps();
        let template = config.template.as_ref().map(|template| match template {
            Template::Points(points) => points.clone(),
            Template::ArcFace => {
                let scale = network[1] / ARCFACE_SIDE;
                let left = (network[0] - network[1]) / 2.0;
                ARCFACE.map(|[x, y]| [left + x * scale, y * scale]).into()
            }
        });
        Self {
            follows_angle: config.follows_angle.unwrap_or(follows_by_default),
            margin: config.margin,
            template,
            network,
        }
    }

    pub(super) fn part(&self, object: Outline) -> Result<Part, NoCrop> {
        if let Some(template) = &self.template {
            if template.len() != object.keypoints.len() {
                return Err(NoCrop::Keypoints(template.len()));
            }
            let (rect, angle) = self.aligned(template, object.keypoints);
            let rect = self.with_margin(rect);
            return Ok(Part::Turned { rect, angle });
        }
        let rect = self.with_margin(object.rect);
        let angle = object.angle;
        if self.follows_angle && angle != 0.0 {
            Ok(Part::Turned { rect, angle })
        } else {
            Ok(Part::Upright(rect))
        }
    }

    fn with_margin(&self, rect: Rect) -> Rect {
        if self.margin == 0.0 {
            return rect;
        }
        let growth = 1.0 + 2.0 * self.margin;
        Rect::around(rect.centre(), rect.size().map(|side| side * growth))
    }

    /// The turned box whose picture has the keypoints nearest to the template, by least squares in
    /// the network's pixels. It is not finite where the keypoints are all in one place.
    fn aligned(&self, template: &[[f32; 2]], keypoints: &[Keypoint]) -> (Rect, f32) {
        let found: Vec<_> = keypoints.iter().map(|point| [point.x, point.y]).collect();
        let found_centre = mean(&found);
        let wanted_centre = mean(template);
        let mut along = 0.0;
        let mut across = 0.0;
        let mut spread = 0.0;
        for (found, wanted) in found.iter().zip(template) {
            let [x, y] = [0, 1].map(|axis| f64::from(found[axis]) - found_centre[axis]);
            let [u, v] = [0, 1].map(|axis| f64::from(wanted[axis]) - wanted_centre[axis]);
            along += x * u + y * v;
            across += u * y - v * x;
            spread += x * x + y * y;
        }
        let angle = across.atan2(along) as f32;
        let frame_pixels_each = spread / along.hypot(across);

        // As for OpenCV's warpAffine, both sets of points count from the first pixel's centre.
        let to_middle = [0, 1].map(|axis| {
            let middle = f64::from(self.network[axis]) / 2.0 - 0.5;
            (middle - wanted_centre[axis]) * frame_pixels_each
        });
        let to_middle = turn(to_middle, angle);
        let centre = [0, 1].map(|axis| (found_centre[axis] + to_middle[axis] + 0.5) as f32);
        let size = self.network.map(|side| side * frame_pixels_each as f32);
        (Rect::around(centre, size), angle)
    }
}

fn mean(points: &[[f32; 2]]) -> [f64; 2] {
    [0, 1].map(|axis| {
        let sum: f64 = points.iter().map(|point| f64::from(point[axis])).sum();
        sum / points.len() as f64
    })
}
