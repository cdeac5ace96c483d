//! What a swap carries over from the settings before it.

use std::path::{Path, PathBuf};

use glib::SendValue;

use crate::description::config::{
    Config, ElementConfig, EngineConfig, Filter, LegacyModel, NetworkType, OutputConfig,
    SelectConfig,
};
use crate::description::spec::ReplacedModel;
use crate::front::element::properties::{self, Mirror};
use crate::values::error::Result;

/// The properties that belong to the element, so that no swap changes them.
const ELEMENTS_OWN: [&str; 17] = [
    "unique-id",
    "batch-size",
    "gpu-id",
    "process-mode",
    "interval",
    "infer-on-gie-id",
    "infer-on-class-ids",
    "filter-out-class-ids",
    "input-tensor-meta",
    "clip-object-outside-roi",
    "output-tensor-meta",
    "output-instance-mask",
    "crop-objects-to-roi-boundary",
    "raw-output-file-write",
    "dynamic-properties",
    "model-instance-id",
    "batch-timeout",
];

#[derive(Clone, Default)]
pub struct Carried {
    /// Each holds until that property or the config file is set.
    properties: Vec<(&'static Mirror, SendValue)>,
    /// Holds until the stop.
    stream: Option<StreamKeys>,
    parsing: Option<ParsingKeys>,
    pub engine: Option<SwappedEngine>,
}

#[derive(Clone)]
struct StreamKeys {
    element: ElementConfig,
    select: SelectConfig,
    output: OutputConfig,
}

/// What a config that is written for nvinfer's swap may leave out.
#[derive(Clone)]
struct ParsingKeys {
    network_type: NetworkType,
    num_classes: u32,
    maintain_aspect_ratio: bool,
    symmetric_padding: bool,
    filter: Filter,
    bbox_func: Option<String>,
    custom_lib: Option<PathBuf>,
}

#[derive(Clone)]
pub struct SwappedEngine {
    pub path: PathBuf,
    /// Whether the label file was named for an earlier engine.
    pub inherits_labels: bool,
}

impl Carried {
    pub fn keep_stream(&mut self, old: &Config) {
        let mirrors = ELEMENTS_OWN.into_iter().filter_map(properties::mirror);
        let read = |mirror: &'static Mirror| (mirror, properties::sendable(&(mirror.get)(old)));
        self.properties = mirrors.map(read).collect();
        self.stream = Some(StreamKeys {
            element: old.element.clone(),
            select: old.select.clone(),
            output: old.output.clone(),
        });
    }

    pub fn keep_parsing(&mut self, old: &Config) {
        self.parsing = Some(ParsingKeys {
            network_type: old.decode.network_type,
            num_classes: old.decode.num_classes,
            maintain_aspect_ratio: old.input.maintain_aspect_ratio,
            symmetric_padding: old.input.symmetric_padding,
            filter: old.input.filter,
            bbox_func: old.decode.bbox_func.clone(),
            custom_lib: old.engine.custom_lib.clone(),
        });
    }

    pub fn keep_labels(&mut self, file: Option<&Path>) {
        let value = properties::sendable(&properties::path_value(file));
        self.properties
            .extend(properties::mirror("labels").map(|mirror| (mirror, value)));
    }

    /// Forgets what setting this property replaces.
    pub fn give_way_to(&mut self, name: &str) {
        self.properties.retain(|(mirror, _)| mirror.name != name);
        match name {
            "config-file-path" => *self = Self::default(),
            "model" => {
                self.engine = None;
                self.give_way_to("labels");
            }
            "model-engine-file" => self.engine = None,
            "labels" => {
                if let Some(engine) = &mut self.engine {
                    engine.inherits_labels = false;
                }
            }
            _ => {}
        }
    }

    pub fn end_run(&mut self) {
        self.stream = None;
    }

    pub fn apply_keys(&self, config: &mut Config, file_sets: impl Fn(&str) -> bool) {
        if let Some(stream) = self.stream.clone() {
            config.element = stream.element;
            config.select = stream.select;
            config.output = stream.output;
        }
        if let Some(parsing) = self.parsing.clone()
            && config.decode.layout.is_none()
        {
            parsing.fill_in(config, file_sets);
        }
    }

    pub fn apply_properties(&self, config: &mut Config) -> Result<()> {
        let mut properties = self.properties.iter();
        properties.try_for_each(|(mirror, value)| (mirror.set)(config, value))
    }

    /// Makes a swapped engine the config's only model, so that it is never built from the old one.
    pub fn replace_engine(&self, config: &mut Config) -> Option<ReplacedModel> {
        let swapped = self.engine.as_ref()?;
        let engine = &mut config.engine;
        let replaced = ReplacedModel {
            engine: engine.clone(),
            owns_label_file: swapped.inherits_labels,
        };
        engine.engine_file = Some(swapped.path.clone());
        engine.onnx_file = None;
        engine.create_func = None;
        engine.legacy = LegacyModel::default();
        Some(replaced)
    }
}

impl ParsingKeys {
    fn fill_in(self, config: &mut Config, file_sets: impl Fn(&str) -> bool) {
        if !file_sets("network-type") {
            config.decode.network_type = self.network_type;
        }
        if !file_sets("num-detected-classes") {
            config.decode.num_classes = self.num_classes;
        }
        if !file_sets("maintain-aspect-ratio") {
            config.input.maintain_aspect_ratio = self.maintain_aspect_ratio;
        }
        if !file_sets("symmetric-padding") {
            config.input.symmetric_padding = self.symmetric_padding;
        }
        if !file_sets("scaling-filter") {
            config.input.filter = self.filter;
        }
        config.decode.bbox_func = config.decode.bbox_func.take().or(self.bbox_func);
        config.engine.custom_lib = config.engine.custom_lib.take().or(self.custom_lib);
    }
}

pub fn is_same_model(old: &EngineConfig, new: &EngineConfig) -> bool {
    old.onnx_file == new.onnx_file && old.engine_file == new.engine_file && old.legacy == new.legacy
}
