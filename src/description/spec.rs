//! The three values that settings come to, each with one owner.
//!
//! | Value | Says | Owner |
//! |---|---|---|
//! | [`ModelSpec`] | What is loaded. Equal specs share an engine | The model |
//! | [`StreamSpec`] | What one element selects and attaches | That element |
//! | [`Tuning`] | What may change while playing | Whoever submits a batch |

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::config::{
    ClassFilter, Config, DecodeConfig, ElementConfig, EngineConfig, InputConfig, Loaded,
    NetworkType, OpenInput, OutputConfig, Precision, ProcessMode, SelectConfig, recipe_beside,
};
use super::layouts::{Layout, Recipe};
use super::model_file::Metadata;
use crate::values::error::{Error, Result};

/// What the user has asked for: the config file, with the properties over it.
#[derive(Clone)]
pub struct Request {
    pub config: Config,
    /// The config file, whose keys win over the model's own metadata.
    pub file: Option<Arc<Loaded>>,
    /// Whether somebody reads the raw inputs and outputs.
    pub raw_output: bool,
    pub thresholds: ThresholdOverrides,
    /// Whether a property gives `filter-out-class-ids`, so that even an empty list is meant.
    pub has_class_filter: bool,
    /// Present where an engine has been swapped into these settings.
    pub replaced: Option<ReplacedModel>,
}

/// The model that the settings were written for. Its metadata serves an engine that has none.
#[derive(Clone)]
pub struct ReplacedModel {
    pub engine: EngineConfig,
    /// Whether the label file was named for this model, and not for the new engine.
    pub owns_label_file: bool,
}

impl Request {
    /// A config file, with nothing over it.
    pub fn of_file(file: Loaded) -> Self {
        Self {
            config: file.config.clone(),
            file: Some(Arc::new(file)),
            raw_output: false,
            thresholds: ThresholdOverrides::default(),
            has_class_filter: false,
            replaced: None,
        }
    }

    pub fn inherits_label_file(&self) -> bool {
        self.replaced.as_ref().is_some_and(|it| it.owns_label_file)
    }

    /// The error, with the config file's slips that may have caused it.
    pub fn hinted(&self, error: Error) -> Error {
        match &self.file {
            Some(file) => file.hinted(error),
            None => error,
        }
    }

    /// Whether the model runs as it was exported, and so has a say through its metadata.
    pub fn reads_metadata(&self) -> bool {
        self.config.decode.layout.is_some()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelSpec {
    pub engine: EngineConfig,
    pub input: InputConfig,
    pub decode: DecodeConfig,
    pub feed: Feed,
    pub delivery: Delivery,
    pub rules: LoadRules,
    /// Models with the same id and otherwise equal specs are loaded once.
    pub instance_id: Option<String>,
    pub for_creators: CreatorDetails,
}

impl ModelSpec {
    /// The files that make the model what it is.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let engine = &self.engine;
        let files = [
            engine.onnx_file.as_ref().or(engine.engine_file.as_ref()),
            self.decode.label_file.as_ref(),
            self.input.mean_file.as_ref(),
        ];
        files.into_iter().flatten()
    }
}

/// Where a model that runs as exported departs from nvinfer. `Default` is nvinfer's way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoadRules {
    /// What the input's shape, `recipe` or the model's family may decide.
    pub open_input: OpenInput,
    /// From a file beside the model. It wins over the family's.
    pub recipe: Option<Recipe>,
    /// Whether the extra inputs of well-known exporters are filled without `extra-inputs`.
    pub fills_known_inputs: bool,
    /// Whether a built engine stays out of the model's folder, where nvinfer would save it.
    pub leaves_model_folder_alone: bool,
    /// Whether `engine.precision` is only a default, from which the ONNX file may depart.
    pub file_picks_precision: bool,
}

/// What fills a model's picture input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Feed {
    #[default]
    Pictures,
    /// Pictures are chosen, but a recorded tensor takes the place of each.
    Replay,
    /// Tensors that are ready.
    Tensors,
}

/// What must come back from a batch, besides what the decoder needs.
#[derive(Clone, Copy, Debug, PartialEq, smart_default::SmartDefault, Serialize, Deserialize)]
pub struct Delivery {
    /// Every output, on the host.
    pub host_outputs: bool,
    /// Every output, in device memory that outlives the lane's next batch.
    pub device_outputs: bool,
    /// Every input, on the host.
    pub inputs: bool,
    /// The items' memory should be given back before inference ends.
    pub early_release: bool,
    /// Whether the outputs are attached to buffers.
    pub tensor_meta: bool,
    /// Whether a custom parser reads the outputs in device memory.
    pub parser_reads_device: bool,
    /// Whether a recording replaces a tensor on the host, so that the GPU cannot decode.
    pub is_replayed: bool,
    /// The part of the GPU's memory that may be in use before held outputs stop growing.
    #[default = 99.0]
    pub max_gpu_mem_percent: f64,
}

/// What a custom engine creator is told of the element that happens to load the model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CreatorDetails {
    pub element: ElementConfig,
    pub output: OutputConfig,
}

/// Elements that differ only in these still share an engine.
impl PartialEq for CreatorDetails {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct StreamSpec {
    pub element: ElementConfig,
    /// Without what [`Tuning`] has.
    pub select: SelectConfig,
    pub output: OutputConfig,
}

/// What replaces the config's thresholds, for all classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ThresholdOverrides {
    pub score: Option<f32>,
    pub iou: Option<f32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning {
    pub thresholds: ThresholdOverrides,
    pub filter_out_class_ids: BTreeSet<u32>,
    pub class_filter: ClassFilter,
    pub interval: u32,
    /// `None` is every component.
    pub operate_on_gie_id: Option<i32>,
    /// Empty is every class.
    pub operate_on_class_ids: BTreeSet<u32>,
}

pub struct Specs {
    pub model: ModelSpec,
    pub stream: StreamSpec,
    pub tuning: Tuning,
    /// About metadata that cannot be used.
    pub warnings: Vec<String>,
}

/// Makes the three values. It opens no file: `metadata` is what the model says of itself.
pub fn resolve(request: &Request, metadata: &Metadata) -> Result<Specs> {
    let mut config = request.config.clone();
    config.validate()?;
    let mut warnings = adopt(&mut config, request, metadata);
    config.decode.settle();
    let is_raw = config.decode.layout == Some(Layout::Raw);
    config.output.tensor_meta |= is_raw || config.output.reports_tensor_values;
    let rules = load_rules(&config, request, metadata, &mut warnings);
    let feed = feed(&config);
    let delivery = delivery(&config, request.raw_output);
    let Config {
        element,
        mut select,
        input,
        engine,
        mut decode,
        output,
    } = config;
    let tuning = Tuning {
        thresholds: request.thresholds,
        filter_out_class_ids: std::mem::take(&mut decode.filter_out_class_ids),
        class_filter: std::mem::take(&mut decode.class_filter),
        interval: std::mem::take(&mut select.interval),
        operate_on_gie_id: select.operate_on_gie_id.take(),
        operate_on_class_ids: std::mem::take(&mut select.operate_on_class_ids),
    };
    let model = ModelSpec {
        engine,
        input,
        decode,
        feed,
        delivery,
        rules,
        instance_id: element.model_instance_id.clone(),
        for_creators: CreatorDetails {
            element: element.clone(),
            output: output.clone(),
        },
    };
    let stream = StreamSpec {
        element,
        select,
        output,
    };
    Ok(Specs {
        model,
        stream,
        tuning,
        warnings,
    })
}

/// Lets the metadata fill in what neither the file nor a property says.
fn adopt(config: &mut Config, request: &Request, metadata: &Metadata) -> Vec<String> {
    let warnings = config.adopt(metadata, request.file.as_deref());
    let filter = &request.config.decode.filter_out_class_ids;
    if request.has_class_filter || !filter.is_empty() {
        config.decode.filter_out_class_ids.clone_from(filter);
    }
    if request.inherits_label_file() && !config.decode.model_labels.is_empty() {
        config.decode.label_file = None;
    }
    warnings
}

fn load_rules(
    config: &Config,
    request: &Request,
    metadata: &Metadata,
    warnings: &mut Vec<String>,
) -> LoadRules {
    if !request.reads_metadata() {
        return LoadRules::default();
    }
    let recipe = recipe_beside(metadata).unwrap_or_else(|fault| {
        warnings.push(fault);
        None
    });
    LoadRules {
        open_input: OpenInput::of(&config.input, metadata, request.file.as_deref()),
        recipe,
        fills_known_inputs: true,
        leaves_model_folder_alone: config.engine.engine_file.is_none(),
        file_picks_precision: config.engine.precision == Precision::Fp32,
    }
}

fn feed(config: &Config) -> Feed {
    if config.element.input_tensor_from_meta {
        Feed::Tensors
    } else if config.output.overwrite_input {
        Feed::Replay
    } else {
        Feed::Pictures
    }
}

fn delivery(config: &Config, raw_output: bool) -> Delivery {
    let output = &config.output;
    let select = &config.select;
    let is_read_raw = raw_output || output.raw_file_write;
    let is_written = output.dump_output || output.reports_tensor_values;
    // For nvinfer, a model without a parser has no use for `disable-output-host-copy`.
    let is_copied = !output.disable_host_copy || config.decode.network_type == NetworkType::Other;
    Delivery {
        host_outputs: is_read_raw || is_written || (output.tensor_meta && is_copied),
        device_outputs: output.tensor_meta || output.disable_host_copy,
        inputs: is_read_raw || output.dump_input,
        early_release: select.classifier_async && select.mode == ProcessMode::Secondary,
        tensor_meta: output.tensor_meta,
        parser_reads_device: output.disable_host_copy,
        is_replayed: output.overwrite_input || output.overwrite_output,
        max_gpu_mem_percent: output.max_gpu_mem_percent,
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::description::config;

    fn specs(keys: &str, metadata: &[(&str, &str)]) -> Specs {
        let text = format!("[property]\ndecoder=auto\n{}", keys.replace(' ', "\n"));
        let file = config::parse(Config::default(), text.as_bytes(), Path::new("a.txt")).unwrap();
        let request = Request::of_file(file);
        let pairs = metadata
            .iter()
            .map(|&(key, text)| (key.into(), text.into()));
        resolve(&request, &Metadata(pairs.collect())).unwrap()
    }

    #[test]
    fn what_belongs_to_one_element_is_no_part_of_the_model() {
        let plain = specs("", &[]);
        let own = "gie-unique-id=7 interval=3 filter-out-class-ids=1 operate-on-class-ids=2";
        let other = specs(own, &[]);
        assert_eq!(plain.model, other.model);
        assert_eq!(plain.stream.select, other.stream.select);
        assert_eq!(other.stream.element.unique_id, 7);
        assert_eq!(other.tuning.interval, 3);
        assert_eq!(other.tuning.filter_out_class_ids, [1].into());
        assert_ne!(plain.model, specs("net-scale-factor=2", &[]).model);
    }

    #[test]
    fn a_class_filter_that_is_set_wins_over_the_models() {
        let metadata = Metadata([("rsinfer.filter-out-class-ids".into(), "2".into())].into());
        let file = config::parse(Config::default(), b"[property]\ndecoder=auto", "a".as_ref());
        let mut request = Request::of_file(file.unwrap());
        let tuning = |request: &Request| resolve(request, &metadata).unwrap().tuning;
        assert_eq!(tuning(&request).filter_out_class_ids, [2].into());
        request.has_class_filter = true;
        assert_eq!(tuning(&request).filter_out_class_ids, [].into());
    }

    #[test]
    fn the_file_wins_over_the_models_metadata() {
        let metadata = [("rsinfer.pad-value", "9"), ("rsinfer.decoder", "rows")];
        let adopted = specs("", &metadata).model;
        assert_eq!(adopted.input.pad_value, 9);
        assert_eq!(adopted.decode.layout, Some(Layout::Rows));
        assert_eq!(specs("pad-value=1", &metadata).model.input.pad_value, 1);
    }
}
