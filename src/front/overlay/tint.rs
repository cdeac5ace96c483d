//! The colours of classes, and masks and maps as cairo's pixels.

use std::f64::consts::TAU;

use crate::stream::attach::{ClassMap, MapData, MaskData};
use crate::values::results::MapKind;

/// How much masks and class maps hide of the picture.
const TINT: f64 = 0.45;
/// How much a depth map does.
const DEPTH_TINT: f64 = 0.8;

pub type Rgb = [f64; 3];

/// Light colours, so that black text reads on them, with neighbouring classes far apart in hue.
pub fn colour(class_id: i32) -> Rgb {
    let hue = 0.33 + f64::from(class_id) * 0.618_034;
    [0.0, 1.0, 2.0].map(|third| {
        let wave = 0.5 + ((hue - third / 3.0) * TAU).cos();
        0.25 + 0.75 * wave.clamp(0.0, 1.0)
    })
}

pub fn of_mask(mask: &MaskData, class_id: i32) -> Vec<u32> {
    let tint = pixel(colour(class_id), TINT);
    let paint = |&value: &f32| if value > mask.threshold { tint } else { 0 };
    mask.values().iter().map(paint).collect()
}

/// Class 0 is the background, unless it is the only class.
pub fn of_class_map(map: &ClassMap) -> Vec<u32> {
    let first = i32::from(map.classes > 1);
    let mut cells = Vec::with_capacity(map.values().len());
    for run in map.values().chunk_by(|a, b| a == b) {
        let tint = if run[0] >= first {
            pixel(colour(run[0]), TINT)
        } else {
            0
        };
        cells.resize(cells.len() + run.len(), tint);
    }
    cells
}

/// A matte is as strong as its values. Depth runs from blue for the least to red for the most.
pub fn of_map(map: &MapData) -> Vec<u32> {
    let values = map.values().iter().copied().map(f64::from);
    if map.kind == MapKind::Matte {
        let foreground = colour(0);
        return values
            .map(|value| pixel(foreground, TINT * value.clamp(0.0, 1.0)))
            .collect();
    }
    let finite = values.clone().filter(|value| value.is_finite());
    let least = finite.clone().fold(f64::INFINITY, f64::min);
    let range = (finite.fold(least, f64::max) - least).max(f64::MIN_POSITIVE);
    let paint = |value: f64| {
        let share = (value - least) / range;
        let green = 1.0 - (2.0 * share - 1.0).abs();
        let opacity = if value.is_finite() { DEPTH_TINT } else { 0.0 };
        pixel([share, green, 1.0 - share], opacity)
    };
    values.map(paint).collect()
}

/// cairo's pixels are premultiplied.
fn pixel([red, green, blue]: Rgb, opacity: f64) -> u32 {
    u32::from_be_bytes([1.0, red, green, blue].map(|level| (level * opacity * 255.0) as u8))
}
