//! The properties that add keys to the config, as lines in its file would. Each adds nothing while
//! it has its default.

use glib::{ParamSpec, ParamSpecDouble, Value};
use gst::prelude::*;

use super::specs::{READY, flag, string};
use crate::description::config::Loaded;
use crate::front::property_value::{text, typed};
use crate::values::error::{Result, error};

/// A later one wins over an earlier one.
pub const KEYED: [&str; 10] = [
    "bgr",
    "scale",
    "mean",
    "std",
    "letterbox",
    "size",
    "fp16",
    "keep-classes",
    "drop-classes",
    "keys",
];

pub fn keyed_specs() -> Vec<ParamSpec> {
    vec![
        flag("bgr", "The model takes BGR, not RGB"),
        ParamSpecDouble::builder("scale")
            .blurb("The model takes (pixel * scale - mean) / std; 0 leaves it to the model")
            .minimum(0.0)
            .flags(READY)
            .build(),
        string(
            "mean",
            READY,
            "One value for each channel, as in 0.485,0.456,0.406",
        ),
        string(
            "std",
            READY,
            "One value for each channel, as in 0.229,0.224,0.225",
        ),
        flag(
            "letterbox",
            "Keep the aspect ratio, centred on grey (114), instead of stretching",
        ),
        string(
            "size",
            READY,
            "The size of a colour input that the model leaves open, as in 640x384",
        ),
        flag("fp16", "Build the engine in fp16, with TensorRT 8.5 to 10"),
        string(
            "keep-classes",
            READY,
            "Keep only objects of these classes, as in person;car",
        ),
        string(
            "drop-classes",
            READY,
            "Drop objects of these classes, as in person;car",
        ),
        string(
            "keys",
            READY,
            "Keys of a config's [property] group, as in tile-size=640 lanes=2",
        ),
    ]
}

pub fn add_keys(config: &mut Loaded, property: &str, value: &Value) -> Result<()> {
    match property {
        "bgr" | "letterbox" | "fp16" if !typed::<bool>(value) => Ok(()),
        "bgr" => add_line(config, "model-color-format=1"),
        "letterbox" => add_line(
            config,
            "maintain-aspect-ratio=1 symmetric-padding=1 pad-value=114",
        ),
        "fp16" => add_line(config, "network-mode=2"),
        "scale" => match typed::<f64>(value) {
            0.0 => Ok(()),
            scale => config.set("net-scale-factor", &scale.to_string()),
        },
        _ => text(value).map_or(Ok(()), |text| add_text(config, property, &text)),
    }
}

fn add_text(config: &mut Loaded, property: &str, text: &str) -> Result<()> {
    match property {
        "mean" => config.set("input-mean", &text.replace(',', ";")),
        "std" => config.set("input-std", &text.replace(',', ";")),
        "size" => {
            let sides = text.split_once('x');
            let (width, height) =
                sides.ok_or_else(|| error!(Config, "size: write it as in 640x384"))?;
            config.set("infer-dims", &format!("3;{height};{width}"))
        }
        "keys" => add_line(config, text),
        key => config.set(key, text),
    }
}

/// Words of `key=value`, quoted as for a shell.
fn add_line(config: &mut Loaded, line: &str) -> Result<()> {
    if line.trim().is_empty() {
        return Ok(());
    }
    let words = glib::shell_parse_argv(line).map_err(|cause| error!(Config, "keys: {cause}"))?;
    for word in words {
        let word = word.to_string_lossy();
        let parts = word.split_once('=');
        let (key, value) =
            parts.ok_or_else(|| error!(Config, "keys: {word:?} is not key=value"))?;
        config.set(key, value)?;
    }
    Ok(())
}
