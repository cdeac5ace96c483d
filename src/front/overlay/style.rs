//! What the overlay shows: its properties.

use glib::prelude::*;
use glib::{ParamSpec, ParamSpecBoolean, ParamSpecString, ParamSpecUInt, Value};

use crate::front::property_value::{bytes, typed};

const DEFAULT_FONT: &str = "sans-serif bold";
const MOST_PIXELS: u32 = 1000;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Layer {
    Boxes,
    Labels,
    Confidences,
    Tracks,
    Attributes,
    Masks,
    Maps,
    Keypoints,
    Zones,
}

impl Layer {
    fn blurb(self) -> &'static str {
        match self {
            Self::Boxes => "Draw each object's box",
            Self::Labels => "Write the name of each object's class",
            Self::Confidences => "Write the confidence after each name",
            Self::Tracks => "Write each object's track",
            Self::Attributes => "Write the classes and the text that other models gave",
            Self::Masks => "Tint each object's mask",
            Self::Maps => "Tint class maps, depth maps and mattes",
            Self::Keypoints => "Draw keypoints, and the limbs between them",
            Self::Zones => "Draw the areas and lines of rsinferzones, with their counts",
        }
    }
}

#[derive(Clone, smart_default::SmartDefault)]
pub struct Style {
    hidden: Vec<Layer>,
    /// As Pango names it.
    #[default(DEFAULT_FONT.into())]
    pub font: String,
    /// In pixels. 0 suits the frame.
    pub font_size: u32,
    /// In pixels. 0 suits the frame.
    pub line_width: u32,
}

impl Style {
    pub fn shows(&self, layer: Layer) -> bool {
        !self.hidden.contains(&layer)
    }

    pub fn specs() -> Vec<ParamSpec> {
        let flags = glib::ParamFlags::READWRITE | gst::PARAM_FLAG_MUTABLE_PLAYING;
        let switch = |layer: &Layer| {
            let name = layer.to_string();
            let spec = ParamSpecBoolean::builder(&name).blurb(layer.blurb());
            spec.default_value(true).flags(flags).build()
        };
        let pixels = |name, blurb| {
            let spec = ParamSpecUInt::builder(name).blurb(blurb);
            spec.maximum(MOST_PIXELS).flags(flags).build()
        };
        let mut specs: Vec<_> = <Layer as strum::VariantArray>::VARIANTS
            .iter()
            .map(switch)
            .collect();
        specs.extend([
            ParamSpecString::builder("font")
                .blurb("The font's family and style, as Pango names them")
                .default_value(DEFAULT_FONT)
                .flags(flags)
                .build(),
            pixels(
                "font-size",
                "The letters' height in pixels, or 0 to suit the frame",
            ),
            pixels(
                "line-width",
                "The lines' width in pixels, or 0 to suit the frame",
            ),
        ]);
        specs
    }

    pub fn set(&mut self, name: &str, value: &Value) {
        match (name.parse(), name) {
            (Ok(layer), _) => {
                self.hidden.retain(|hidden| *hidden != layer);
                if !typed::<bool>(value) {
                    self.hidden.push(layer);
                }
            }
            (_, "font") => self.font = String::from_utf8_lossy(bytes(value)).into_owned(),
            (_, "font-size") => self.font_size = typed(value),
            _ => self.line_width = typed(value),
        }
    }

    pub fn get(&self, name: &str) -> Value {
        match (name.parse(), name) {
            (Ok(layer), _) => self.shows(layer).to_value(),
            (_, "font") => self.font.to_value(),
            (_, "font-size") => self.font_size.to_value(),
            _ => self.line_width.to_value(),
        }
    }
}
