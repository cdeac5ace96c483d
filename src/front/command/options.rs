//! The options that name a model and say how to run it, as the element's properties.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::description::config::Layout;
use crate::description::spec::Request;
use crate::front::element::Settings;
use anyhow::{Context, Result, anyhow, bail};
use clap::builder::PossibleValuesParser;
use glib::translate::{ToGlibPtr, ToGlibPtrMut};
use gst::prelude::*;
use strum::VariantArray;
use tempfile::NamedTempFile;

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
#[command(next_help_heading = "In place of a config")]
struct Keys {
    /// The model takes BGR, not RGB
    #[arg(long)]
    bgr: bool,
    /// The model takes (pixel * SCALE - MEAN) / STD [default: 1/255]
    #[arg(long)]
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
}

fn decoders() -> PossibleValuesParser {
    // clap keeps these for the life of the process.
    let names = Layout::VARIANTS
        .iter()
        .map(|name| &*name.to_string().leak());
    PossibleValuesParser::new(names)
}

fn size(text: &str) -> Result<[u32; 2]> {
    let (width, height) = text.split_once('x').context("write it as in 640x384")?;
    Ok([width.parse()?, height.parse()?])
}

impl Keys {
    fn lines(&self) -> Vec<String> {
        let list = |key: &str, values: &[f64]| {
            let values: Vec<_> = values.iter().map(f64::to_string).collect();
            (!values.is_empty()).then(|| format!("{key}={}", values.join(";")))
        };
        let letterbox = "maintain-aspect-ratio=1\nsymmetric-padding=1\npad-value=114";
        let lines = [
            self.bgr.then(|| "model-color-format=1".into()),
            list("net-scale-factor", self.scale.as_slice()),
            list("input-mean", &self.mean),
            list("input-std", &self.std),
            self.letterbox.then(|| letterbox.into()),
            self.size.map(|[w, h]| format!("infer-dims=3;{h};{w}")),
            self.fp16.then(|| "network-mode=2".into()),
        ];
        lines.into_iter().flatten().collect()
    }

    /// The element takes keys only from a file.
    fn to_file(&self) -> Result<Option<NamedTempFile>> {
        let lines = self.lines();
        if lines.is_empty() {
            return Ok(None);
        }
        let mut file = NamedTempFile::with_prefix("rsinfer-options")?;
        writeln!(file, "[property]\n{}", lines.join("\n"))?;
        Ok(Some(file))
    }
}

/// An element that has these options, and what it will load.
pub struct Prepared {
    pub element: gst::Element,
    pub request: Request,
    /// The config file's.
    pub warnings: Vec<String>,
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

    pub fn prepare(&self) -> Result<Prepared> {
        if self.model.is_none() && self.config.is_none() {
            bail!("name a model with --model, or a config with --config");
        }
        if self.config.is_some() && !self.keys.lines().is_empty() {
            bail!(
                "--bgr, --scale, --mean, --std, --letterbox, --size and --fp16 stand in for a \
                 config; with one, set their keys there"
            );
        }
        crate::front::command::start_gstreamer()?;
        // It is read when its property is set.
        let keys = self.keys.to_file().context("writing a temporary file")?;
        let keys_path = keys.as_ref().map(NamedTempFile::path);
        let element = gst::ElementFactory::make("rsinfer").build()?;
        let mut settings = Settings::default();
        for (name, value) in self.properties(&element, keys_path)? {
            element.set_property_from_value(name, &value);
            settings.set(name, &value);
        }
        let (request, warnings) = settings
            .request()
            .map_err(|cause| anyhow!(without_place(&cause.message, keys_path).to_owned()))?;
        Ok(Prepared {
            element,
            request,
            warnings,
        })
    }

    /// The options that are given, as values for the element's properties.
    fn properties(
        &self,
        element: &gst::Element,
        keys_path: Option<&Path>,
    ) -> Result<Vec<(&'static str, glib::Value)>> {
        let paths = [
            ("model", self.model.as_deref()),
            ("config-file-path", self.config.as_deref().or(keys_path)),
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
                properties.push((name, path_value(path)));
            }
        }
        for (name, text) in texts {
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

/// A message without the place in a temporary file that it starts with, which is of no use.
fn without_place<'a>(message: &'a str, temporary: Option<&Path>) -> &'a str {
    let rest = temporary.and_then(|path| message.strip_prefix(&*path.to_string_lossy()));
    let parts = rest.and_then(|rest| rest.split_once(' '));
    parts.map_or(message, |(_line, text)| text)
}

/// A path for a string property, byte for byte: it need not be UTF-8.
pub fn path_value(path: &Path) -> glib::Value {
    let mut value = glib::Value::from_type(glib::Type::STRING);
    let name: glib::translate::Stash<*const std::ffi::c_char, _> = path.to_glib_none();
    // SAFETY: the value holds a string, and copies this one.
    unsafe { glib::gobject_ffi::g_value_set_string(value.to_glib_none_mut().0, name.0) };
    value
}

/// In lower case, and empty where there is none.
pub fn suffix(path: &Path) -> String {
    let suffix = path.extension().unwrap_or_default();
    suffix.to_string_lossy().to_ascii_lowercase()
}
