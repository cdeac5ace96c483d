//! Preprocessing from the model's family, or from a `preprocessor_config.json` beside it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::adopt::settings;
use super::load::Loaded;
use super::types::{ColourFormat, InputConfig};
use crate::description::layouts::{Layout, Place, Recipe, Training};
use crate::description::model_file::{Graph, Metadata};
use crate::values::error::{Result, bail};
use crate::values::log::LOAD;

/// The parts of the preprocessing that neither the settings nor the model's metadata name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenInput {
    pub colour: bool,
    scale: bool,
    mean: bool,
    padding: bool,
    centre_crop: bool,
}

impl OpenInput {
    /// A value that is no default counts as named, since a property may have set it.
    pub fn of(input: &InputConfig, metadata: &Metadata, file: Option<&Loaded>) -> Self {
        let own = settings(metadata);
        let is_open = |key| !own.contains_key(key) && !file.is_some_and(|file| file.sets(key));
        let terms = [&input.offsets, &input.mean, &input.deviation];
        let has_terms = terms.iter().any(|it| !it.is_empty()) || input.mean_file.is_some();
        let is_default_scale =
            [Recipe::LEVELS.scale, Recipe::FRACTIONS.scale].contains(&input.scale);
        Self {
            colour: is_open("model-color-format") && input.colour == ColourFormat::default(),
            scale: is_open("net-scale-factor") && is_default_scale && !has_terms,
            // A model that names its scale would name its mean too.
            mean: !has_terms && !own.contains_key("net-scale-factor"),
            padding: is_open("maintain-aspect-ratio") && !input.maintain_aspect_ratio,
            centre_crop: is_open("centre-crop") && input.crop.template.is_none(),
        }
    }

    /// Takes these parts from a recipe. An input of integers is never normalised.
    pub fn fill(self, input: &mut InputConfig, recipe: &Recipe, takes_floats: bool) {
        gst::debug!(LOAD, "Filling {self:?} from {recipe:?}");
        let is_grey = input.colour == ColourFormat::Grey;
        if self.colour && recipe.is_bgr && !is_grey {
            input.colour = ColourFormat::Bgr;
        }
        if self.scale && takes_floats {
            input.scale = recipe.scale;
        }
        let has_its_scale = (input.scale / recipe.scale - 1.0).abs() < 0.01;
        let is_plain = (recipe.mean, recipe.deviation) == ([0.0; 3], [1.0; 3]);
        if self.mean && takes_floats && has_its_scale && !is_plain {
            let channels = if is_grey { 1..2 } else { 0..3 };
            input.mean = recipe.mean[channels.clone()].into();
            input.deviation = recipe.deviation[channels].into();
        }
        if self.padding && self.centre_crop {
            input.centre_crop = recipe.centre_crop;
        }
        if let Some(padding) = recipe.padding.filter(|_| self.padding) {
            input.maintain_aspect_ratio = true;
            input.symmetric_padding |= padding.place == Place::Centre;
            input.fills_height |= padding.place == Place::Line;
            if input.pad_value == 0 {
                input.pad_value = padding.level;
            }
        }
    }

    /// Fails where the normalisation would be a guess. `graph` is `None` for a bare engine.
    pub fn require_known(
        self,
        input: &InputConfig,
        layout: Layout,
        training: Training,
        graph: Option<&Graph>,
    ) -> Result<()> {
        // A config that names no scale means 1, as for nvinfer. Only `model=` assumes another.
        let is_assumed = input.scale != InputConfig::default().scale;
        let choices = match training {
            _ if !self.scale => return Ok(()),
            Training::Disputed(choices) => choices,
            Training::Unknown(choices) if is_assumed && graph.is_none_or(|it| it.is_trained) => {
                choices
            }
            _ => return Ok(()),
        };
        let is_grey = input.colour == ColourFormat::Grey;
        let choice = |(models, recipe): &(&str, Recipe)| {
            format!("`{}` for {models}", recipe.lines(is_grey).join(" "))
        };
        bail!(
            Config,
            "the model is {}, and does not say how its input is normalised. Add these to the \
             config, or to the `keys` property: {}. Or put its {} beside it",
            layout.models(),
            choices.iter().map(choice).collect::<Vec<_>>().join("; or "),
            Metadata::PREPROCESSOR_CONFIG
        )
    }
}

/// What Hugging Face's `preprocessor_config.json` says, unless the model has its own word on it.
pub fn recipe_beside(metadata: &Metadata) -> Result<Option<Recipe>, String> {
    let name = Metadata::PREPROCESSOR_CONFIG;
    if metadata.text(name).is_empty() || settings(metadata).contains_key("net-scale-factor") {
        return Ok(None);
    }
    let recipe = recipe_in(&metadata.value(name));
    let fault = || format!("the {name} beside the model is ignored: it is no image processor's");
    recipe.map(Some).ok_or_else(fault)
}

fn recipe_in(json: &Value) -> Option<Recipe> {
    let keys = ["image_mean", "do_normalize", "do_rescale", "rescale_factor"];
    if keys.iter().all(|key| json[key].is_null()) {
        return None;
    }
    let mut recipe = Recipe::FRACTIONS;
    if json["do_rescale"] == false {
        recipe.scale = 1.0;
    } else if !json["rescale_factor"].is_null() {
        recipe.scale = number(&json["rescale_factor"]).filter(|&scale| scale > 0.0)?;
    }
    let has_mean = !json["image_mean"].is_null();
    if json["do_normalize"].as_bool().unwrap_or(has_mean) {
        recipe.mean = channels(&json["image_mean"])?;
        recipe.deviation = channels(&json["image_std"])?;
    }
    if json["rescale_offset"] == true {
        recipe.mean = recipe.mean.map(|mean| mean + 1.0);
    }
    recipe.centre_crop = centre_crop(json);
    recipe.is_bgr = json["do_flip_channel_order"] == true;
    recipe
        .deviation
        .iter()
        .all(|&it| it > 0.0)
        .then_some(recipe)
}

/// These processors scale the shorter side to `size`, and then cut out `crop_size`.
fn centre_crop(json: &Value) -> Option<f32> {
    let side = |size: &Value, key| number(size).or_else(|| number(&size[key]));
    let scaled = side(&json["size"], "shortest_edge")?;
    let share = if json["do_center_crop"] == true {
        side(&json["crop_size"], "height")? / scaled
    } else {
        // ConvNeXt's and ResNet's processor crops only for inputs below this size.
        const WARPED_FROM: f32 = 384.0;
        number(&json["crop_pct"]).filter(|_| scaled < WARPED_FROM)?
    };
    (share > 0.0 && share <= 1.0).then_some(share)
}

fn number(value: &Value) -> Option<f32> {
    Some(value.as_f64()? as f32).filter(|number| number.is_finite())
}

/// Three numbers, or one for all channels.
fn channels(value: &Value) -> Option<[f32; 3]> {
    match value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
    {
        [all] => Some([number(all)?; 3]),
        [first, second, third] => Some([number(first)?, number(second)?, number(third)?]),
        _ => None,
    }
}
