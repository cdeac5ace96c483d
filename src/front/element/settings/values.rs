//! The properties, the config file and `model=`, and how they combine into one request.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glib::prelude::*;
use glib::{SendValue, Value};

use super::carried::{self, Carried, SwappedEngine};
use super::{Swap, SwapKind};
use crate::description::config::{self, Config, Loaded};
use crate::description::model_file::Metadata;
use crate::description::spec::{self, Request, ThresholdOverrides, Tuning};
use crate::front::element::properties::{
    self, KEYED, Mirror, Rule, UNSET, path, path_value, typed,
};
use crate::values::error::{Result, bail, error};

/// The batch of a shared or tiled model where nothing says otherwise.
const LARGER_BATCH_SIZE: u32 = 16;

pub const NO_QOS: &str = "qos has no effect: rsinfer drops no late buffers. Set live=true to skip \
                          inference when the model is behind";

/// `None` where no file is named.
pub type ConfigFile = Option<Result<Arc<Loaded>>>;

/// Who hears of results, besides downstream.
#[derive(Clone, Default)]
pub struct Listeners {
    pub results_file: Option<PathBuf>,
    pub post_messages: bool,
    /// The address of `raw-output-generated-callback`, or 0.
    pub raw_callback: usize,
    pub raw_user_data: usize,
}

/// A property that has been set over a config key.
#[derive(Clone)]
struct Override {
    mirror: &'static Mirror,
    value: SendValue,
    before_file: bool,
}

#[derive(Clone, Default)]
pub struct Values {
    model: Option<PathBuf>,
    config_path: Option<PathBuf>,
    /// Read when its path is set, so that getters show its values at once.
    file: ConfigFile,
    /// The values of the properties that add keys, by their place in [`KEYED`].
    keyed: BTreeMap<usize, SendValue>,
    /// `file` with those keys.
    layered: ConfigFile,
    /// In the order they were set.
    overrides: Vec<Override>,
    carried: Carried,
    thresholds: ThresholdOverrides,
    listeners: Listeners,
    /// Applications set it on nvinfer, which inherits it.
    qos: bool,
}

impl Values {
    pub(super) fn set(&mut self, name: &str, value: &Value) {
        let threshold = || Some(typed::<f32>(value)).filter(|value| *value >= 0.0);
        let address = || typed::<glib::Pointer>(value) as usize;
        self.carried.give_way_to(name);
        match name {
            "config-file-path" => {
                self.name_file(path(value));
                self.file = read_file(self.config_path.as_deref(), self.model.as_deref());
            }
            "model" => {
                self.model = path(value);
                self.file = read_file(self.config_path.as_deref(), self.model.as_deref());
            }
            "threshold" => self.thresholds.score = threshold(),
            "nms-iou-threshold" => self.thresholds.iou = threshold(),
            "results-file" => self.listeners.results_file = path(value),
            "post-messages" => self.listeners.post_messages = typed(value),
            "qos" => self.qos = typed(value),
            "raw-output-generated-callback" => self.listeners.raw_callback = address(),
            "raw-output-generated-userdata" => self.listeners.raw_user_data = address(),
            _ => match keyed_index(name) {
                Some(index) => _ = self.keyed.insert(index, properties::sendable(value)),
                None => self.set_override(name, value),
            },
        }
        self.layer_keys();
    }

    fn layer_keys(&mut self) {
        if self.keyed.is_empty() {
            self.layered = self.file.clone();
            return;
        }
        let layer = || {
            let mut config = match self.file.clone().transpose()? {
                Some(file) => Loaded::clone(&file),
                None => Loaded::without_file(defaults(self.model.as_deref())),
            };
            for (&index, value) in &self.keyed {
                properties::add_keys(&mut config, KEYED[index], value)?;
            }
            Ok(Arc::new(config))
        };
        self.layered = Some(layer());
    }

    fn name_file(&mut self, path: Option<PathBuf>) {
        self.config_path = path;
        for entry in &mut self.overrides {
            entry.before_file = true;
        }
    }

    fn set_override(&mut self, name: &str, value: &Value) {
        self.remove_override(name);
        self.overrides
            .extend(properties::mirror(name).map(|mirror| Override {
                mirror,
                value: properties::sendable(value),
                before_file: false,
            }));
    }

    fn is_overridden(&self, name: &str) -> bool {
        self.overrides.iter().any(|entry| entry.mirror.name == name)
    }

    fn remove_override(&mut self, name: &str) {
        self.overrides.retain(|entry| entry.mirror.name != name);
    }

    pub(super) fn get(&self, name: &str) -> Value {
        let pointer = |address: usize| (address as glib::Pointer).to_value();
        match name {
            // After an engine swap, this reads back the engine's path, as nvinfer's does.
            "config-file-path" => {
                let engine = self.carried.engine.as_ref().map(|engine| &*engine.path);
                path_value(engine.or(self.config_path.as_deref()))
            }
            "model" => path_value(self.model.as_deref()),
            "threshold" => self.thresholds.score.unwrap_or(UNSET).to_value(),
            "nms-iou-threshold" => self.thresholds.iou.unwrap_or(UNSET).to_value(),
            "results-file" => path_value(self.listeners.results_file.as_deref()),
            "post-messages" => self.listeners.post_messages.to_value(),
            "qos" => self.qos.to_value(),
            "raw-output-generated-callback" => pointer(self.listeners.raw_callback),
            "raw-output-generated-userdata" => pointer(self.listeners.raw_user_data),
            _ => match keyed_index(name) {
                Some(index) => self.keyed_value(index),
                None => {
                    let mirror = properties::mirror(name).expect("the others stand for keys");
                    (mirror.get)(&self.config())
                }
            },
        }
    }

    fn keyed_value(&self, index: usize) -> Value {
        match self.keyed.get(&index) {
            Some(value) => Value::clone(value),
            None => properties::keyed_specs()[index].default_value().clone(),
        }
    }

    /// The path that `model-updated` reports for the first load.
    pub fn path(&self) -> PathBuf {
        let path = self.config_path.as_ref().or(self.model.as_ref());
        path.cloned().unwrap_or_default()
    }

    pub fn listeners(&self) -> &Listeners {
        &self.listeners
    }

    /// For the loaded model, which says this of itself.
    pub fn tuning(&self, metadata: &Metadata) -> Result<Tuning> {
        let (request, _) = self.request()?;
        Ok(spec::resolve(&request, metadata)?.tuning)
    }

    /// What to load, and the warnings about the settings.
    pub fn request(&self) -> Result<(Request, Vec<String>)> {
        if self.config_path.is_none() && self.model.is_none() {
            bail!(
                Config,
                "set config-file-path to a config file, or model to an ONNX file"
            );
        }
        let file = self.layered.clone().transpose()?;
        let (mut config, outcome) = self.combine();
        outcome?;
        let replaced = self.carried.replace_engine(&mut config);
        let warnings = file.iter().flat_map(|file| file.warnings.clone());
        let warnings = warnings.chain(self.qos.then(|| NO_QOS.into())).collect();
        let request = Request {
            config,
            file,
            raw_output: self.listeners.raw_callback != 0,
            thresholds: self.thresholds,
            has_class_filter: self.is_overridden("filter-out-class-ids"),
            replaced,
        };
        Ok((request, warnings))
    }
}

/// Swaps.
impl Values {
    /// The config file as it would be after the swap. Only this step of a swap opens it.
    pub fn read_file_for(&self, swap: &Swap) -> ConfigFile {
        match swap.kind {
            SwapKind::Config if !has_suffix(&swap.path, &["txt", "yml", "yaml"]) => Some(Err(
                error!(Config, "a config's name must end in .txt, .yml or .yaml"),
            )),
            SwapKind::Config => read_file(Some(&swap.path), self.model.as_deref()),
            SwapKind::Model => read_file(self.config_path.as_deref(), model_of(swap)),
            SwapKind::Engine => self.file.clone(),
        }
    }

    /// These values after a swap. They describe its model for a restart as well.
    pub fn after(&self, swap: &Swap, file: ConfigFile) -> Self {
        let old = self.config();
        let mut next = self.clone();
        next.file = file;
        next.carried.keep_stream(&old);
        // An engine named earlier belongs to the model that is being replaced.
        next.remove_override("model-engine-file");
        next.carried.engine = None;
        match swap.kind {
            SwapKind::Config => {
                next.name_file(Some(swap.path.clone()));
                next.carried.keep_parsing(&old);
            }
            SwapKind::Model => next.model = model_of(swap).map(Path::to_owned),
            SwapKind::Engine => next.carried.engine = Some(self.swapped_engine(&swap.path)),
        }
        next.layer_keys();
        next.settle_labels(swap.kind, &old);
        for assignment in &swap.description {
            next.set(&assignment.name, &assignment.value);
        }
        next
    }

    fn swapped_engine(&self, path: &Path) -> SwappedEngine {
        match &self.carried.engine {
            Some(reloaded) if reloaded.path == path => reloaded.clone(),
            _ => SwappedEngine {
                path: path.to_owned(),
                inherits_labels: true,
            },
        }
    }

    /// A label file belongs to the model that it was named for. An engine counts as another build
    /// of that model, until its load shows otherwise.
    fn settle_labels(&mut self, kind: SwapKind, old: &Config) {
        let old_labels = old.decode.label_file.as_deref();
        let new = self.config();
        let is_same_model = carried::is_same_model(&old.engine, &new.engine);
        if kind == SwapKind::Engine || is_same_model {
            if kind != SwapKind::Config || new.decode.label_file.is_none() {
                self.carried.keep_labels(old_labels);
            }
            return;
        }
        self.remove_override("labels");
        if kind == SwapKind::Model {
            self.carried.keep_labels(None);
        }
    }

    pub(super) fn end_run(&mut self) {
        self.carried.end_run();
    }
}

/// The layers of a config.
impl Values {
    /// The config as far as it can be had.
    fn config(&self) -> Config {
        let mut config = self.combine().0;
        self.carried.replace_engine(&mut config);
        config
    }

    /// The file, what swaps have carried over, and the properties. Also gives the first fault.
    fn combine(&self) -> (Config, Result<()>) {
        let mut config = self.file_and_model();
        self.carried
            .apply_keys(&mut config, |key| self.file_sets(key));
        let outcome = self.apply_overrides(&mut config);
        let has_batch_size = self.is_overridden("batch-size") || self.file_sets("batch-size");
        let has_many_items =
            config.element.model_instance_id.is_some() || config.select.tiling.is_on();
        if has_many_items && !has_batch_size {
            config.engine.batch_size = LARGER_BATCH_SIZE;
        }
        let outcome = outcome.and(self.carried.apply_properties(&mut config));
        (config, outcome)
    }

    fn loaded_file(&self) -> Option<&Loaded> {
        self.layered.as_ref()?.as_deref().ok()
    }

    fn file_sets(&self, key: &str) -> bool {
        self.loaded_file().is_some_and(|file| file.sets(key))
    }

    fn file_and_model(&self) -> Config {
        let defaults = defaults(self.model.as_deref());
        let Some(file) = self.loaded_file() else {
            return defaults;
        };
        let mut config = file.config.clone();
        if self.model.is_some() {
            config.engine.onnx_file = defaults.engine.onnx_file;
            config.engine.engine_file = defaults.engine.engine_file;
        }
        config
    }

    fn apply_overrides(&self, config: &mut Config) -> Result<()> {
        // For nvinfer, either of these properties hides both of the file's `operate-on-*` keys.
        let hides = |it: &Override| it.before_file && it.mirror.name.starts_with("infer-on-");
        if self.overrides.iter().any(hides) {
            config.select.operate_on_gie_id = None;
            config.select.operate_on_class_ids.clear();
        }
        let mut outcome = Ok(());
        for entry in self.overrides.iter().filter(|entry| self.applies(entry)) {
            let mirror = entry.mirror;
            let is_joined = entry.before_file && mirror.rule == Rule::Union;
            let from_file = is_joined.then(|| config.decode.filter_out_class_ids.clone());
            let applied = (mirror.set)(config, &entry.value);
            outcome = outcome.and(applied.map_err(|cause| cause.during(mirror.name)));
            config
                .decode
                .filter_out_class_ids
                .extend(from_file.unwrap_or_default());
        }
        outcome
    }

    fn applies(&self, entry: &Override) -> bool {
        let name = entry.mirror.name;
        let path = self.config_path.as_deref();
        let is_yaml = path.is_some_and(|path| has_suffix(path, &["yml", "yaml"]));
        match entry.mirror.rule {
            _ if !entry.before_file => true,
            Rule::Wins | Rule::Union => true,
            Rule::UnlessFileSets(key) => !self.file_sets(key),
            Rule::EitherUnlessYaml if is_yaml => !self.file_sets(name),
            Rule::Either if is_yaml && name == "strongly-typed" => true,
            Rule::Either | Rule::EitherUnlessYaml => typed(&entry.value),
        }
    }
}

fn keyed_index(name: &str) -> Option<usize> {
    KEYED.iter().position(|keyed| *keyed == name)
}

fn defaults(model: Option<&Path>) -> Config {
    model.map(Config::for_model).unwrap_or_default()
}

fn read_file(path: Option<&Path>, model: Option<&Path>) -> ConfigFile {
    path.map(|path| config::load_onto(defaults(model), path).map(Arc::new))
}

/// An empty `model` goes back to the one that the config names.
fn model_of(swap: &Swap) -> Option<&Path> {
    Some(&*swap.path).filter(|path| !path.as_os_str().is_empty())
}

fn has_suffix(path: &Path, suffixes: &[&str]) -> bool {
    let found = path.extension().unwrap_or_default();
    suffixes.iter().any(|suffix| found == *suffix)
}
