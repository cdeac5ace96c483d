//! The options that name a model and say how to run it, as the element's properties.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::description::config::Layout;
use crate::description::spec::Request;
use crate::front::element::Settings;
use crate::front::property_value::{path_value, text};
use anyhow::{Context, Result, anyhow, bail};
use clap::Parser;
use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use gst::prelude::*;
use strum::VariantArray;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelOptions {
    /// An ONNX or engine file, to run as exported
    #[arg(short, long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    /// An nvinfer config, ini or YAML. With --model, it adds to what the model says of itself
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Class names, one on each line
    #[arg(short, long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// How to read the outputs, where the model's metadata and shapes do not tell
    #[arg(long, value_name = "NAME", value_parser = decoders())]
    decoder: Option<String>,
    /// What runs the model
    #[arg(long, value_parser = ["auto", "tensorrt", "cpu"])]
    pub backend: Option<String>,
    /// The most items in one batch
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    batch_size: Option<u32>,
    /// The GPU to use
    #[arg(long, value_name = "N")]
    gpu_id: Option<u32>,
    /// Where built engines are kept, instead of the user's cache folder
    #[arg(long, value_name = "FOLDER")]
    engine_cache_dir: Option<PathBuf>,
    #[command(flatten)]
    keys: Keys,
}

/// The config keys that a model without metadata most often needs.
#[derive(Clone, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "In place of a config, or over it")]
struct Keys {
    /// The model takes BGR, not RGB
    #[arg(long)]
    bgr: bool,
    /// The model takes (pixel * SCALE - MEAN) / STD [default: 1/255]
    #[arg(long, value_parser = scale)]
    scale: Option<f64>,
    /// One value for each channel
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    mean: Vec<f64>,
    /// One value for each channel
    #[arg(long, value_delimiter = ',')]
    std: Vec<f64>,
    /// Keeps the aspect ratio, centred on grey (114), instead of stretching
    #[arg(long)]
    letterbox: bool,
    /// The size of a colour input that the model leaves open, as in 640x384
    #[arg(long, value_name = "WxH", value_parser = size)]
    size: Option<[u32; 2]>,
    /// Builds the engine in fp16, with TensorRT 8.5 to 10
    #[arg(long)]
    fp16: bool,
    /// Keeps only objects of these classes, as in person,car
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    keep_classes: Vec<String>,
    /// Drops objects of these classes
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    drop_classes: Vec<String>,
    /// Any keys of a config's [property] group, as in "tile-size=640 lanes=2"
    #[arg(long, value_name = "KEYS")]
    keys: Vec<String>,
}

fn decoders() -> PossibleValuesParser {
    // clap keeps these for the life of the process.
    let names = Layout::VARIANTS
        .iter()
        .map(|name| &*name.to_string().leak());
    PossibleValuesParser::new(names)
}

fn scale(text: &str) -> Result<f64> {
    match text.parse()? {
        scale @ f64::MIN_POSITIVE..=f64::MAX => Ok(scale),
        _ => bail!("it must be a number above 0"),
    }
}

fn size(text: &str) -> Result<[u32; 2]> {
    let (width, height) = text.split_once('x').context("write it as in 640x384")?;
    Ok([width.parse()?, height.parse()?])
}

impl Keys {
    /// As the element's properties.
    fn texts(&self) -> [(&'static str, Option<String>); 10] {
        let flag = |is_set: bool| is_set.then(|| "true".into());
        let list =
            |items: Vec<String>, separator| Some(items.join(separator)).filter(|it| !it.is_empty());
        let numbers = |values: &[f64]| list(values.iter().map(f64::to_string).collect(), ",");
        [
            ("bgr", flag(self.bgr)),
            ("scale", self.scale.map(|scale| scale.to_string())),
            ("mean", numbers(&self.mean)),
            ("std", numbers(&self.std)),
            ("letterbox", flag(self.letterbox)),
            (
                "size",
                self.size.map(|[width, height]| format!("{width}x{height}")),
            ),
            ("fp16", flag(self.fp16)),
            ("keep-classes", list(self.keep_classes.clone(), ";")),
            ("drop-classes", list(self.drop_classes.clone(), ";")),
            ("keys", list(self.keys.clone(), " ")),
        ]
    }
}

/// An element that has these options, and what it will load.
pub struct Prepared {
    pub element: gst::Element,
    pub request: Request,
    /// The config file's.
    pub warnings: Vec<String>,
    pub config_file: Option<PathBuf>,
}

/// A model's options within one argument.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Quoted {
    file: Option<PathBuf>,
    #[command(flatten)]
    options: ModelOptions,
}

/// Reads an argument such as "other.onnx --bgr".
pub fn quoted() -> impl TypedValueParser<Value = ModelOptions> {
    OsStringValueParser::new().try_map(|line: OsString| {
        let quoted = Quoted::try_parse_from(glib::shell_parse_argv(line)?);
        let quoted = quoted.map_err(|misuse| anyhow!("{}", first_sentence(&misuse)))?;
        quoted.options.naming(quoted.file.as_deref())
    })
}

fn first_sentence(misuse: &clap::Error) -> String {
    let whole = misuse.to_string();
    let first = whole.lines().next().unwrap_or_default();
    let cause = first.trim_start_matches("error: ");
    format!("{cause}. Within it, quote a name that has spaces")
}

pub fn threshold(text: &str) -> Result<f32> {
    match text.parse()? {
        value @ 0.0..=f32::MAX => Ok(value),
        _ => bail!("it must be a number from 0 up"),
    }
}

impl ModelOptions {
    /// With `file` as the model or else as the config, by its suffix.
    pub fn naming(&self, file: Option<&Path>) -> Result<Self> {
        let mut options = self.clone();
        if let Some(file) = file {
            let slot = match suffix(file).as_str() {
                "onnx" | "engine" | "plan" | "trt" => &mut options.model,
                _ => &mut options.config,
            };
            if let Some(other) = slot.replace(file.into()) {
                let [file, other] = [file, &other].map(Path::display);
                bail!("name either {file} or {other}, not both");
            }
        }
        Ok(options)
    }

    /// Where these do not say on what to run, it is where `first` does.
    pub fn beside(&self, first: &Self) -> Self {
        let mut options = self.clone();
        options.backend = options.backend.or_else(|| first.backend.clone());
        options.gpu_id = options.gpu_id.or(first.gpu_id);
        let cache = options.engine_cache_dir.take();
        options.engine_cache_dir = cache.or_else(|| first.engine_cache_dir.clone());
        options
    }

    pub fn prepare(&self) -> Result<Prepared> {
        self.prepare_with(None)
    }

    /// `changes` win over these.
    pub fn prepare_with(&self, changes: Option<&Self>) -> Result<Prepared> {
        if self.model.is_none() && self.config.is_none() {
            bail!("name a model with --model, or a config with --config");
        }
        crate::front::command::start_gstreamer()?;
        let element = gst::ElementFactory::make("rsinfer").build()?;
        let mut settings = Settings::default();
        let (mut keys, mut config_file) = (String::new(), None);
        for layer in [self].into_iter().chain(changes) {
            config_file = layer.config.clone().or(config_file);
            for (name, mut value) in layer.properties(&element)? {
                if name == "keys" {
                    keys.extend([" ", &text(&value).unwrap_or_default()]);
                    value = keys.to_value();
                }
                element.set_property_from_value(name, &value);
                settings.set(name, &value);
            }
        }
        let (request, warnings) = settings.request()?;
        Ok(Prepared {
            element,
            request,
            warnings,
            config_file,
        })
    }

    /// The options that are given, as values for the element's properties.
    fn properties(&self, element: &gst::Element) -> Result<Vec<(&'static str, glib::Value)>> {
        let paths = [
            ("model", self.model.as_deref()),
            ("config-file-path", self.config.as_deref()),
            ("labels", self.labels.as_deref()),
            ("engine-cache-dir", self.engine_cache_dir.as_deref()),
        ];
        let texts = [
            ("decoder", self.decoder.clone()),
            ("backend", self.backend.clone()),
            ("batch-size", self.batch_size.map(|size| size.to_string())),
            ("gpu-id", self.gpu_id.map(|id| id.to_string())),
        ];
        let mut properties = Vec::new();
        for (name, path) in paths {
            if let Some(path) = path {
                properties.push((name, path_value(Some(path))));
            }
        }
        for (name, text) in texts.into_iter().chain(self.keys.texts()) {
            let Some(text) = text else { continue };
            let value = match element.property_type(name) {
                Some(kind) if kind != glib::Type::STRING => glib::Value::deserialize(&text, kind)?,
                _ => text.to_value(),
            };
            properties.push((name, value));
        }
        Ok(properties)
    }
}

/// In lower case, and empty where there is none.
pub fn suffix(path: &Path) -> String {
    let suffix = path.extension().unwrap_or_default();
    suffix.to_string_lossy().to_ascii_lowercase()
}
