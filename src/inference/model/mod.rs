//! A model ready to run: its preprocessing, its engine and its decoder.

mod device_tensors;
mod shared;

use std::sync::Arc;

pub use device_tensors::DeviceTensors;
pub use shared::load_shared;

use crate::description::config::{
    self, ColourFormat, Config, Layout, Loaded, NetworkType, ProcessMode,
};
use crate::foreign::onnxruntime::Interrupter;
use crate::inference::decode::{self, Decoder};
use crate::inference::engine::{Engine, Loading, Sources};
use crate::inference::preprocess::Preprocessor;
use crate::inference::runner::{Batcher, CpuRunner, ExtraInputs, GpuRunner, Runner, Wants};
use crate::values::error::{Error, Result};
use crate::values::signature::Signature;
use crate::values::tensor::NetworkSize;

/// Everything that decides which model is loaded, and how.
#[derive(Clone)]
pub struct Request {
    pub config: Config,
    /// The config file, whose keys win over the model's own metadata.
    pub file: Option<Arc<Loaded>>,
    /// Whether somebody reads the raw inputs and outputs.
    pub raw_output: bool,
}

impl Request {
    /// The error, with the config file's slips that may have caused it.
    pub fn hinted(&self, error: Error) -> Error {
        match &self.file {
            Some(file) => file.hinted(error),
            None => error,
        }
    }

    fn wants(&self) -> Wants {
        let (output, select) = (&self.config.output, &self.config.select);
        let raw = self.raw_output || output.raw_file_write;
        // For nvinfer, a model without a parser has no use for `disable-output-host-copy`.
        let copies =
            !output.disable_host_copy || self.config.decode.network_type == NetworkType::Other;
        Wants {
            host_outputs: raw || output.dump_output || (output.tensor_meta && copies),
            device_outputs: output.tensor_meta || output.disable_host_copy,
            inputs: raw || output.dump_input,
            early_release: select.classifier_async && select.mode == ProcessMode::Secondary,
        }
    }
}

/// What replaces the config's thresholds.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Thresholds {
    pub score: Option<f32>,
    pub iou: Option<f32>,
}

pub struct Model {
    /// The config, completed from the model's metadata and shapes.
    pub config: Config,
    pub signature: Signature,
    pub network: NetworkSize,
    /// `None` where the input comes as ready tensors.
    pub preprocessor: Option<Arc<Preprocessor>>,
    pub decoder: Decoder,
    /// For each input, whether it is filled without a tensor from upstream.
    pub filled_inputs: Vec<bool>,
    /// Present with a `model-instance-id`.
    pub batcher: Option<Batcher>,
    pub runner: Arc<dyn Runner>,
    /// On the CPU, where one batch can take longer than a stop may.
    pub interrupter: Option<Interrupter>,
    pub device_tensors: DeviceTensors,
}

impl Model {
    /// Touches only what differs, since another element that shares the model may have set the rest.
    pub fn change_thresholds(&self, from: Thresholds, to: Thresholds) {
        match to.score {
            same if same == from.score => {}
            Some(value) => self.decoder.set_threshold(value),
            None => self.decoder.restore_threshold(),
        }
        match to.iou {
            same if same == from.iou => {}
            Some(value) => self.decoder.set_iou_threshold(value),
            None => self.decoder.restore_iou_threshold(),
        }
    }

    pub fn load(request: &Request, loading: &Loading) -> Result<Self> {
        Self::assemble(request, loading).map_err(|cause| request.hinted(cause))
    }

    fn assemble(request: &Request, loading: &Loading) -> Result<Self> {
        let mut config = request.config.clone();
        config.validate()?;
        check_files(&config)?;
        let sources = Sources::open(&config)?;
        adopt_metadata(&mut config, request, &sources, loading);
        let engine = Engine::open(&config, &sources, loading)?;
        let wants = request.wants();
        let device_tensors = DeviceTensors::of(&engine, wants, config.engine.gpu_id);
        let has_reader = config.output.tensor_meta || sources.library.is_some();
        if config.output.disable_host_copy && has_reader {
            device_tensors.require("disable-output-host-copy")?;
        }
        let device = device_tensors.device();
        let _for_users_code = device.map(|it| it.enter_primary()).transpose()?;
        let signature = engine.signature().clone();
        if signature.batches.most < config.engine.batch_size as usize {
            loading.info(format!(
                "The model takes batches of {} at most, so larger ones run in pieces",
                signature.batches.most
            ));
        }
        for name in config
            .engine
            .output_blob_names
            .iter()
            .filter(|name| signature.outputs.iter().all(|info| info.name != **name))
        {
            loading.warn(format!(
                "output-blob-names has '{name}', which is not an output of the model"
            ));
        }

        let picture = &signature.inputs[signature.picture].info;
        // A model run as exported says by its shape that it is grey.
        let colour_is_open = config.decode.layout.is_some()
            && !request
                .file
                .as_ref()
                .is_some_and(|file| file.sets("model-color-format"));
        if colour_is_open && matches!(picture.dims[..], [1, _, 1..=2 | 4..] | [1..=2 | 4.., _, 1]) {
            config.input.colour = ColourFormat::Grey;
        }
        let mean_image = |network| {
            config
                .input
                .mean_file
                .as_deref()
                .map(|path| config::read_mean_file(path, network))
                .transpose()
        };
        let preprocessor = (!config.element.input_tensor_from_meta)
            .then(|| Preprocessor::new(&config.input, picture, mean_image));
        let preprocessor = preprocessor.transpose()?.map(Arc::new);
        let network = preprocessor.as_ref().map_or_else(
            || tensor_network(&config, &picture.dims),
            |ready| ready.network(),
        );

        decode::resolve(&mut config.decode, &signature.outputs, network)?;
        let mut warnings = Vec::from_iter(missing_normalisation(&config));
        let device_pointers = config.output.disable_host_copy && device.is_some();
        let (library, absent) = (sources.library.clone(), sources.absent_library.as_deref());
        let decoder = Decoder::new(
            &config.decode,
            &signature.outputs,
            network,
            library,
            absent,
            device_pointers,
            &mut warnings,
        );
        warnings.into_iter().for_each(|text| loading.warn(text));
        let decoder = decoder?;

        let extra = ExtraInputs::new(&config, &signature, network, sources.library.as_deref())?;
        let filled_inputs = (0..signature.inputs.len())
            .map(|input| extra.fills(input))
            .collect();
        let feed = preprocessor.clone();
        let interrupter = match &engine {
            Engine::Cpu { session, .. } => Some(session.interrupter.clone()),
            Engine::TensorRt(_) => None,
        };
        let runner: Arc<dyn Runner> = match engine {
            Engine::TensorRt(opened) => Arc::new(GpuRunner::new(
                opened, feed, &decoder, extra, wants, &config, loading,
            )?),
            Engine::Cpu { session, .. } => Arc::new(CpuRunner::new(
                session,
                feed,
                extra,
                wants,
                config.engine.gpu_id,
                device,
            )?),
        };
        let batcher = config
            .element
            .model_instance_id
            .as_ref()
            .map(|_| Batcher::new(runner.clone(), signature.batches.most));
        Ok(Self {
            batcher: batcher.transpose()?,
            config,
            signature,
            network,
            preprocessor,
            decoder,
            filled_inputs,
            runner,
            interrupter,
            device_tensors,
        })
    }
}

fn adopt_metadata(config: &mut Config, request: &Request, sources: &Sources, loading: &Loading) {
    let Some(asked) = config.decode.layout else {
        return;
    };
    let warnings = config.adopt(&sources.metadata(config), request.file.as_deref());
    warnings.into_iter().for_each(|text| loading.warn(text));
    // The `decoder` property wins over the metadata, as the file's key does.
    if asked != Layout::Auto {
        config.decode.layout = Some(asked);
    }
}

/// The exports of DETR and RF-DETR do not say that their input must be normalised.
fn missing_normalisation(config: &Config) -> Option<String> {
    let (input, layout) = (&config.input, config.decode.layout?);
    let is_plain = [&input.mean, &input.deviation, &input.offsets]
        .iter()
        .all(|values| values.is_empty())
        && input.mean_file.is_none();
    let needs_it =
        matches!(layout, Layout::Detr | Layout::RfDetr) && !config.element.input_tensor_from_meta;
    (is_plain && needs_it).then(|| {
        format!(
            "The decoder is {layout}, and the input is not normalised. DETR and RF-DETR need the config keys \
             input-mean=0.485;0.456;0.406 and input-std=0.229;0.224;0.225. RT-DETR and D-FINE do not: \
             input-mean=0;0;0 silences this"
        )
    })
}

/// Finds what is wrong with the small files before an engine build takes minutes.
pub fn check_files(config: &Config) -> Result<()> {
    if let Some(path) = config
        .decode
        .label_file
        .as_deref()
        .filter(|_| config.decode.network_type != NetworkType::Other)
    {
        config::Labels::read(path)?;
    }
    Ok(())
}

/// With ready tensors, parsers still get a network size: `infer-dims`, or the input read as CHW.
fn tensor_network(config: &Config, dims: &[usize]) -> NetworkSize {
    let dim = |index: usize| dims.get(index).map_or(0, |&size| size as u32);
    let [channels, height, width] = config.input.infer_dims.unwrap_or([dim(0), dim(1), dim(2)]);
    NetworkSize {
        width,
        height,
        channels,
    }
}
