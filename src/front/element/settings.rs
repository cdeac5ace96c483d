//! Properties, the config file and `model=`, combined into one config.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glib::prelude::*;
use glib::{SendValue, Value};

use super::properties::{self, Mirror, Rule, UNSET, path, path_value, typed};
use crate::description::config::{self, Config, Loaded};
use crate::description::spec::{Request, ThresholdOverrides};
use crate::values::error::{Result, error};

/// The batch of a shared model where nothing says otherwise: sharing a batch of 1 gains nothing.
const SHARED_BATCH_SIZE: u32 = 16;

pub const NO_QOS: &str = "qos has no effect: rsinfer drops no late buffers. Put a leaky queue before it, or set interval";

#[derive(Clone)]
struct Override {
    mirror: &'static Mirror,
    value: SendValue,
    before_file: bool,
}

fn sendable(value: Value) -> SendValue {
    // SAFETY: the properties that stand for keys hold only numbers, enums and strings.
    unsafe { value.into_send_value() }
}

/// Everything that has been set on an element.
#[derive(Clone, Default)]
pub struct Settings {
    model: Option<PathBuf>,
    config_path: Option<PathBuf>,
    /// Read when its path is set, so that getters show its values at once.
    file: Option<Result<Arc<Loaded>>>,
    /// In the order they were set.
    overrides: Vec<Override>,
    /// The values that a swap of the config kept, in place of the new file's.
    kept: Vec<(&'static Mirror, SendValue)>,
    /// After an engine swap, `config-file-path` reads back the engine's path, as nvinfer's does.
    pub(super) swapped_engine: Option<PathBuf>,
    pub(super) thresholds: ThresholdOverrides,
    pub(super) results_file: Option<PathBuf>,
    pub(super) post_messages: bool,
    /// Applications set it on nvinfer, which inherits it.
    qos: bool,
    /// The addresses of `raw-output-generated-callback` and of its user data.
    pub(super) raw_callback: [usize; 2],
}

impl Settings {
    /// Sets a writable property. The value must have that property's type.
    pub fn set(&mut self, name: &str, value: &Value) {
        let threshold = || Some(typed::<f32>(value)).filter(|value| *value >= 0.0);
        match name {
            "config-file-path" => {
                (self.config_path, self.swapped_engine) = (path(value), None);
                self.kept.clear();
                self.overrides
                    .iter_mut()
                    .for_each(|entry| entry.before_file = true);
                self.read_file();
            }
            "model" => {
                self.model = path(value);
                self.read_file();
            }
            "threshold" => self.thresholds.score = threshold(),
            "nms-iou-threshold" => self.thresholds.iou = threshold(),
            "results-file" => self.results_file = path(value),
            "post-messages" => self.post_messages = typed(value),
            "qos" => self.qos = typed(value),
            "raw-output-generated-callback" => {
                self.raw_callback[0] = typed::<glib::Pointer>(value) as usize
            }
            "raw-output-generated-userdata" => {
                self.raw_callback[1] = typed::<glib::Pointer>(value) as usize
            }
            _ => {
                let Some(mirror) = properties::mirror(name) else {
                    return;
                };
                self.forget(name);
                self.overrides.push(Override {
                    mirror,
                    value: sendable(value.clone()),
                    before_file: false,
                });
            }
        }
    }

    pub(super) fn forget(&mut self, name: &str) {
        self.overrides.retain(|entry| entry.mirror.name != name);
        self.kept.retain(|(mirror, _)| mirror.name != name);
    }

    /// Takes another config file, without a change to the properties in `kept`.
    pub(super) fn swap_file(&mut self, path: &Path, kept: &[&str]) {
        let before = self.combine().0;
        self.set("config-file-path", &path_value(Some(path)));
        let mirrors = kept.iter().filter_map(|name| properties::mirror(name));
        self.kept = mirrors
            .map(|mirror| (mirror, sendable((mirror.get)(&before))))
            .collect();
    }

    pub(super) fn get(&self, name: &str) -> Value {
        match name {
            "config-file-path" => path_value(
                self.swapped_engine
                    .as_deref()
                    .or(self.config_path.as_deref()),
            ),
            "model" => path_value(self.model.as_deref()),
            "threshold" => self.thresholds.score.unwrap_or(UNSET).to_value(),
            "nms-iou-threshold" => self.thresholds.iou.unwrap_or(UNSET).to_value(),
            "results-file" => path_value(self.results_file.as_deref()),
            "post-messages" => self.post_messages.to_value(),
            "qos" => self.qos.to_value(),
            "raw-output-generated-callback" => (self.raw_callback[0] as glib::Pointer).to_value(),
            "raw-output-generated-userdata" => (self.raw_callback[1] as glib::Pointer).to_value(),
            _ => (properties::mirror(name)
                .expect("every other property stands for a key")
                .get)(&self.combine().0),
        }
    }

    fn base(&self) -> Config {
        self.model
            .as_deref()
            .map(Config::for_model)
            .unwrap_or_default()
    }

    fn read_file(&mut self) {
        self.file = self
            .config_path
            .as_deref()
            .map(|path| config::load_onto(self.base(), path).map(Arc::new));
    }

    /// The path that `model-updated` reports for the first load.
    pub(super) fn path(&self) -> PathBuf {
        let path = self.config_path.as_ref().or(self.model.as_ref());
        path.cloned().unwrap_or_default()
    }

    /// The config as far as it can be had, and the first fault in it.
    pub(super) fn combine(&self) -> (Config, Result<()>) {
        let file = self.file.as_ref().and_then(|file| file.as_deref().ok());
        let mut outcome = self.file.clone().transpose().map(drop);
        let mut config = file.map_or_else(|| self.base(), |file| file.config.clone());
        if self.model.is_some() {
            let named = self.base().engine;
            (config.engine.onnx_file, config.engine.engine_file) =
                (named.onnx_file, named.engine_file);
        }
        let is_set = |name| self.overrides.iter().any(|entry| entry.mirror.name == name);
        // For nvinfer, either of these properties hides both of the file's `operate-on-*` keys.
        if self
            .overrides
            .iter()
            .any(|entry| entry.before_file && entry.mirror.name.starts_with("infer-on-"))
        {
            config.select.operate_on_gie_id = None;
            config.select.operate_on_class_ids.clear();
        }

        let is_yaml = self
            .config_path
            .as_deref()
            .and_then(Path::extension)
            .is_some_and(|suffix| suffix == "yml" || suffix == "yaml");
        let file_sets = |key| file.is_some_and(|file| file.sets(key));
        for Override {
            mirror,
            value,
            before_file,
        } in &self.overrides
        {
            let rule = if *before_file {
                mirror.rule
            } else {
                Rule::Wins
            };
            let applies = match rule {
                Rule::Wins | Rule::Union => true,
                Rule::UnlessFileSets(key) => !file_sets(key),
                Rule::EitherUnlessYaml if is_yaml => !file_sets(mirror.name),
                Rule::Either if is_yaml && mirror.name == "strongly-typed" => true,
                Rule::Either | Rule::EitherUnlessYaml => typed(value),
            };
            let from_file =
                (rule == Rule::Union).then(|| config.decode.filter_out_class_ids.clone());
            if applies {
                outcome = outcome.and(
                    (mirror.set)(&mut config, value).map_err(|cause| cause.during(mirror.name)),
                );
            }
            config
                .decode
                .filter_out_class_ids
                .extend(from_file.unwrap_or_default());
        }
        if config.element.model_instance_id.is_some()
            && !is_set("batch-size")
            && !file_sets("batch-size")
        {
            config.engine.batch_size = SHARED_BATCH_SIZE;
        }
        for (mirror, value) in &self.kept {
            outcome = outcome.and((mirror.set)(&mut config, value));
        }
        (config, outcome)
    }

    /// What to load, and the warnings about the settings.
    pub fn request(&self) -> Result<(Request, Vec<String>)> {
        if self.config_path.is_none() && self.model.is_none() {
            return Err(error!(
                Config,
                "set config-file-path to a config file, or model to an ONNX file"
            ));
        }
        let (config, outcome) = self.combine();
        outcome?;
        let file = self.file.clone().transpose()?;
        let warnings = file.iter().flat_map(|file| file.warnings.clone());
        let warnings = warnings.chain(self.qos.then(|| NO_QOS.into())).collect();
        Ok((
            Request {
                config,
                file,
                raw_output: self.raw_callback[0] != 0,
                thresholds: self.thresholds,
            },
            warnings,
        ))
    }
}
