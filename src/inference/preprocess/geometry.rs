//! Which pixels of a frame go where in the network's input. Pairs are x, then y.

use super::Method;
use crate::description::config::InputConfig;
use crate::values::results::{Mapping, Rect, Source};

/// A run of pixels along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub start: u32,
    pub length: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fit {
    Stretch,
    /// The aspect ratio is kept, and padding goes right or below.
    Corner,
    /// The aspect ratio is kept, and padding goes on both sides.
    Centre,
}

impl Fit {
    pub fn of(config: &InputConfig) -> Self {
        match (config.maintain_aspect_ratio, config.symmetric_padding) {
            (false, _) => Self::Stretch,
            (true, false) => Self::Corner,
            (true, true) => Self::Centre,
        }
    }
}

/// A crop within a frame and its target within the network's input. Neither is empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    pub(super) crop: [Span; 2],
    pub(super) target: [Span; 2],
    source: Source,
    frame: [u32; 2],
}

impl Placement {
    pub(super) fn new(
        frame: [u32; 2],
        object: Option<Rect>,
        network: [u32; 2],
        fit: Fit,
        method: Method,
    ) -> Option<Self> {
        let exact = method == Method::HalfPixel;
        let rect = object.unwrap_or(Rect {
            width: frame[0] as f32,
            height: frame[1] as f32,
            ..Rect::default()
        });
        let (x, [left, width]) = crop(rect.left, rect.width, frame[0], exact)?;
        let (y, [top, height]) = crop(rect.top, rect.height, frame[1], exact)?;
        let size = match fit {
            Fit::Stretch => network,
            Fit::Corner | Fit::Centre => letterbox([x.length, y.length], network, exact),
        };
        let target = [0, 1].map(|axis| Span {
            start: match fit {
                Fit::Centre => (network[axis] - size[axis]) / 2,
                Fit::Stretch | Fit::Corner => 0,
            },
            length: size[axis],
        });
        let visible = Rect {
            left,
            top,
            width,
            height,
        };
        Some(Self {
            crop: [x, y],
            target,
            source: object.map_or(Source::Frame, |_| Source::Object(visible)),
            frame,
        })
    }

    /// The way back from the network's coordinates to the frame's.
    pub fn mapping(&self) -> Mapping {
        let ratio =
            |axis: usize| f64::from(self.target[axis].length) / f64::from(self.crop[axis].length);
        Mapping {
            ratio: [ratio(0), ratio(1)],
            offset: self.target.map(|span| f64::from(span.start)),
            source: self.source,
            frame: self.frame,
        }
    }

    /// The crop's left, top, width and height in the frame.
    pub fn crop(&self) -> [u32; 4] {
        corner_and_size(self.crop)
    }

    /// The scaled crop's left, top, width and height in the network's input.
    pub fn target(&self) -> [u32; 4] {
        corner_and_size(self.target)
    }
}

fn corner_and_size([x, y]: [Span; 2]) -> [u32; 4] {
    [x.start, y.start, x.length, y.length]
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
        let (start, length) = (from as u32, to.saturating_sub(from as u32));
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
fn letterbox(crop: [u32; 2], network: [u32; 2], exact: bool) -> [u32; 2] {
    let [width, height] = crop.map(f64::from);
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
