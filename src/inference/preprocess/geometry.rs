//! Which pixels of a frame go where in the network's input. Pairs are x, then y.

use serde::{Deserialize, Serialize};

use super::Method;
use crate::description::config::InputConfig;
use crate::values::overlap::rotated_iou;
use crate::values::results::{Mapping, Rect, Source};
use crate::values::transform::Transform;

/// A run of pixels along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Span {
    pub start: u32,
    pub length: u32,
}

impl Span {
    /// The part that lies before `end`.
    pub fn within(self, end: u32) -> Self {
        let start = self.start.min(end);
        let length = self.length.min(end - start);
        Self { start, length }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fit {
    Stretch,
    /// The aspect ratio is kept, and padding goes right or below.
    Corner,
    /// The aspect ratio is kept, and padding goes on both sides.
    Centre,
    /// The height is filled, and padding goes right. What is then too wide is squeezed.
    Line,
}

impl Fit {
    pub fn of(config: &InputConfig) -> Self {
        match (config.maintain_aspect_ratio, config.symmetric_padding) {
            (false, _) => Self::Stretch,
            (true, _) if config.fills_height => Self::Line,
            (true, false) => Self::Corner,
            (true, true) => Self::Centre,
        }
    }

    /// Where a crop of this size goes in the network's input.
    fn target(self, crop: [f64; 2], network: [u32; 2], exact: bool) -> [Span; 2] {
        let size = match self {
            Self::Stretch => network,
            Self::Corner | Self::Centre => letterbox(crop, network, exact),
            Self::Line => {
                let width = (f64::from(network[1]) * crop[0] / crop[1]).ceil();
                [(width as u32).clamp(1, network[0]), network[1]]
            }
        };
        [0, 1].map(|axis| Span {
            start: match self {
                Self::Centre => (network[axis] - size[axis]) / 2,
                Self::Stretch | Self::Corner | Self::Line => 0,
            },
            length: size[axis],
        })
    }
}

/// What an item shows of its frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Crop {
    /// Whole pixels within the frame, which the configured filter scales along each axis.
    Upright([Span; 2]),
    /// Whatever the transform puts in the target, which may reach past the frame.
    Turned,
}

/// A crop, its target within the network's input, and the transform between them. Neither is
/// empty.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub(super) crop: Crop,
    pub(super) target: [Span; 2],
    mapping: Mapping,
}

impl Placement {
    pub(super) fn upright(
        frame: [u32; 2],
        object: Option<Rect>,
        network: [u32; 2],
        fit: Fit,
        method: Method,
    ) -> Option<Self> {
        let exact = method == Method::HalfPixel;
        let rect = object.unwrap_or(Rect::whole(frame));
        let (x, [left, width]) = crop(rect.left, rect.width, frame[0], exact)?;
        let (y, [top, height]) = crop(rect.top, rect.height, frame[1], exact)?;
        let size = [x.length, y.length].map(f64::from);
        let target = fit.target(size, network, exact);
        let ratio = [0, 1].map(|axis| f64::from(target[axis].length) / size[axis]);
        let offset = target.map(|span| f64::from(span.start));
        let visible = Rect::at([left, top], [width, height]);
        let source = object.map_or(Source::Frame, |_| Source::Object(visible));
        Some(Self {
            crop: Crop::Upright([x, y]),
            target,
            mapping: Mapping::upright(ratio, offset, source, frame),
        })
    }

    pub(super) fn turned(
        frame: [u32; 2],
        rect: Rect,
        angle: f32,
        network: [u32; 2],
        fit: Fit,
    ) -> Option<Self> {
        let is_box = rect.is_finite() && angle.is_finite() && rect.width.min(rect.height) >= 1.0;
        let is_seen = is_box && rotated_iou(&Rect::whole(frame), 0.0, &rect, angle) > 0.0;
        if !is_seen {
            return None;
        }
        let target = fit.target([rect.width, rect.height].map(f64::from), network, true);
        let corner = target.map(|span| span.start as f32);
        let size = target.map(|span| span.length as f32);
        let mapping = Mapping {
            transform: Transform::of_turned_box(rect, angle, Rect::at(corner, size)),
            source: Source::Object(rect),
            frame,
        };
        Some(Self {
            crop: Crop::Turned,
            target,
            mapping,
        })
    }

    /// The way back from the network's coordinates to the frame's.
    pub fn mapping(&self) -> Mapping {
        self.mapping
    }
}

#[cfg(test)]
impl Placement {
    /// An upright crop's left, top, width and height in the frame.
    pub fn crop(&self) -> [u32; 4] {
        let Crop::Upright([x, y]) = self.crop else {
            panic!("the crop is turned");
        };
        [x.start, y.start, x.length, y.length]
    }

    /// The scaled crop's left, top, width and height in the network's input.
    pub fn target(&self) -> [u32; 4] {
        let [x, y] = self.target;
        [x.start, y.start, x.length, y.length]
    }
}

/// The largest box with the network's shape at the centre of `rect`, shrunk to `share` of its sides.
pub(super) fn centre_of(rect: Rect, network: [u32; 2], share: f32) -> Rect {
    let [width, height] = network.map(|side| side as f32);
    let scale = (rect.width / width).min(rect.height / height) * share;
    Rect::around(rect.centre(), [width * scale, height * scale])
}

/// [`centre_of`] the visible part of an object, or else of the frame, in whole pixels.
pub(super) fn centre_crop(
    frame: [u32; 2],
    object: Option<Rect>,
    network: [u32; 2],
    share: f32,
) -> Option<Rect> {
    let whole = Rect::whole(frame);
    let visible = object.map_or(whole, |rect| rect.within(whole));
    if !visible.is_finite() || visible.width.min(visible.height) <= 0.0 {
        return None;
    }
    let centre = centre_of(visible, network, share);
    let corner = [centre.left, centre.top].map(f32::round_ties_even);
    let size = [centre.width, centre.height].map(|side| side.round().max(1.0));
    Some(Rect::at(corner, size))
}

/// The pixels to read on one axis, and the start and length that results are relative to.
///
/// nvinfer rounds a crop to even pixels, yet maps results back from the unrounded corner.
fn crop(start: f32, length: f32, frame: u32, exact: bool) -> Option<(Span, [f32; 2])> {
    let end = f64::from(start) + f64::from(length);
    if end.is_nan() {
        return None;
    }
    let from = f64::from(start).max(0.0);
    let to = end.min(f64::from(frame));
    if to <= from {
        return None;
    }
    let (span, visible) = if exact {
        // The edge as the float that others see: 0.1 + 9.9 must not end up below 10.
        let to = ((start + length) as u32).min(frame);
        let start = from as u32;
        let length = to.saturating_sub(start);
        (Span { start, length }, [start as f32, length as f32])
    } else {
        let cut = from != f64::from(start) || to != end;
        let visible = if cut { (to - from) as f32 } else { length };
        let start = (from as u32).saturating_add(1) & !1;
        let length = (visible as u32).min(frame.saturating_sub(start)) & !1;
        (Span { start, length }, [from as f32, visible])
    };
    (span.length > 0).then_some((span, visible))
}

/// The largest size with the crop's aspect ratio that fits the network.
fn letterbox([width, height]: [f64; 2], network: [u32; 2], exact: bool) -> [u32; 2] {
    let [full_width, full_height] = network.map(f64::from);
    let size = if exact {
        // Ultralytics' arithmetic, with Python's rounding.
        let gain = (full_width / width).min(full_height / height);
        [width, height].map(|side| (side * gain).round_ties_even())
    } else if full_width * height / width <= full_height {
        [full_width, full_width * height / width]
    } else {
        [full_height * width / height, full_height]
    };
    [0, 1].map(|axis| (size[axis] as u32).clamp(1, network[axis]))
}
