//! Puts a model's preprocessing, engine and decoder together. Elements may share the result.

use std::sync::Arc;

use super::DeviceTensors;
use super::cropping::Cropping;
use super::examination::Examination;
use crate::description::config::{self, ColourFormat, Isolation, NetworkType};
use crate::description::spec::{Feed, ModelSpec};
use crate::inference::decode::Decoder;
use crate::inference::engine::{Engine, Loading, Sources};
use crate::inference::preprocess::Preprocessor;
use crate::inference::runner::remote::RemoteRunner;
use crate::inference::runner::remote::messages::Description;
use crate::inference::runner::{self, Batcher, ExtraInputs, Runner, Stages};
use crate::values::error::{Error, Result, bail};
use crate::values::log::LOAD;
use crate::values::signature::Signature;
use crate::values::tensor::NetworkSize;

pub struct Pipeline {
    /// With what the model's shapes have settled.
    pub spec: ModelSpec,
    pub signature: Signature,
    pub network: NetworkSize,
    /// `None` where the input comes as ready tensors.
    pub preprocessor: Option<Arc<Preprocessor>>,
    pub cropping: Cropping,
    /// It is idle where a worker decodes.
    pub decoder: Arc<Decoder>,
    /// How the outputs are read, in words.
    pub decoding: String,
    /// A detector's.
    pub class_names: Option<Vec<Arc<str>>>,
    /// For each input, whether it is filled without a tensor from upstream.
    pub filled_inputs: Vec<bool>,
    /// Present with a `model-instance-id`.
    pub batcher: Option<Batcher>,
    pub runner: Arc<dyn Runner>,
    pub device_tensors: DeviceTensors,
}

impl Pipeline {
    pub fn load(spec: ModelSpec, sources: &Sources, loading: &Loading) -> Result<Self> {
        let mut pipeline = match spec.engine.isolation {
            Isolation::None => Self::load_here(spec, sources, loading),
            Isolation::Process => Self::load_in_worker(spec, loading),
        }?;
        gst::debug!(LOAD, "Loaded: {}", pipeline.runner.info().description);
        if pipeline.spec.instance_id.is_some() {
            let most = pipeline.signature.batches.most;
            pipeline.batcher = Some(Batcher::new(pipeline.runner.clone(), most)?);
        }
        Ok(pipeline)
    }

    fn load_in_worker(asked: ModelSpec, loading: &Loading) -> Result<Self> {
        if asked.delivery.is_replayed {
            bail!(Config, "the overwrite-* keys need isolation=none");
        }
        let (runner, described) = RemoteRunner::start(&asked, loading)?;
        let mut spec = described.spec;
        spec.delivery = asked.delivery;
        Ok(Self {
            preprocessor: preprocessor(&mut spec, &described.signature)?.map(Arc::new),
            cropping: Cropping::new(&spec, described.network),
            device_tensors: DeviceTensors::of_worker(described.has_device, &spec)?,
            spec,
            signature: described.signature,
            network: described.network,
            decoder: Arc::new(Decoder::unparsed()),
            decoding: described.decoding,
            class_names: described.class_names,
            filled_inputs: described.filled_inputs,
            batcher: None,
            runner: Arc::new(runner),
        })
    }

    /// What [`Self::load_in_worker`] learns of this one.
    pub fn description(&self) -> Description {
        Description {
            spec: self.spec.clone(),
            signature: self.signature.clone(),
            network: self.network,
            filled_inputs: self.filled_inputs.clone(),
            decoding: self.decoding.clone(),
            class_names: self.class_names.clone(),
            info: self.runner.info().clone(),
            has_device: self.device_tensors.has_device(),
        }
    }

    pub fn load_here(mut spec: ModelSpec, sources: &Sources, loading: &Loading) -> Result<Self> {
        check_labels(&spec)?;
        let engine = Engine::open(&spec, sources, loading)?;
        // A build may outlast the stop, after which no custom library is called.
        if loading.is_cancelled() {
            return Err(Error::cancelled());
        }
        let signature = engine.signature().clone();
        note_mismatches(&spec, &signature, loading);

        let device_tensors = DeviceTensors::of(&engine, &spec, sources)?;
        let device = device_tensors.device();
        let _for_users_code = device.map(|it| it.enter_primary()).transpose()?;

        let for_trial = preprocessor(&mut spec, &signature)?;
        let network = match &for_trial {
            Some(preprocessor) => preprocessor.network(),
            None => tensor_network(&spec, &signature),
        };
        let examination = Examination::new(&signature, network, sources, loading);
        let engine = examination.settle_decoding(&mut spec, engine, for_trial.as_ref())?;
        if for_trial.is_some() {
            examination.settle_input(&mut spec)?;
        }
        check_maps(&spec)?;
        let preprocessor = preprocessor(&mut spec, &signature)?.map(Arc::new);
        let decoder = examination.decoder(&spec, device.is_some())?;
        let extra = ExtraInputs::new(&spec, &signature, network, sources.library.as_deref())?;
        let filled_inputs = (0..signature.inputs.len()).map(|input| extra.fills(input));
        let filled_inputs = filled_inputs.collect();

        let stages = Stages {
            preprocessor: preprocessor.clone(),
            decoder: &decoder,
            extra,
        };
        let runner = runner::start(engine, stages, &spec, device, loading)?;
        Ok(Self {
            batcher: None,
            decoding: decoder.describe(),
            class_names: decoder.class_names().map(<[_]>::to_vec),
            cropping: Cropping::new(&spec, network),
            spec,
            signature,
            network,
            preprocessor,
            decoder: Arc::new(decoder),
            filled_inputs,
            runner,
            device_tensors,
        })
    }
}

/// Finds what is wrong with the labels before an engine build takes minutes.
fn check_labels(spec: &ModelSpec) -> Result<()> {
    if let Some(path) = &spec.decode.label_file
        && spec.decode.network_type != NetworkType::Other
    {
        config::Labels::read(path)?;
    }
    Ok(())
}

/// A map is attached as covering its whole frame or object.
fn check_maps(spec: &ModelSpec) -> Result<()> {
    let input = &spec.input;
    let keys = [
        ("centre-crop", input.centre_crop.is_some()),
        ("fill-height", input.fills_height),
        ("crop-follows-angle", input.crop.follows_angle == Some(true)),
        ("crop-margin", input.crop.margin > 0.0),
        ("align-keypoints", input.crop.template.is_some()),
    ];
    match keys.into_iter().find(|&(_, is_set)| is_set) {
        Some((key, _)) if spec.decode.gives_maps() => {
            bail!(
                Config,
                "a map must cover its whole frame or object, so remove {key}"
            )
        }
        _ => Ok(()),
    }
}

fn note_mismatches(spec: &ModelSpec, signature: &Signature, loading: &Loading) {
    let most = signature.batches.most;
    if most < spec.engine.batch_size as usize {
        loading.info(format!(
            "The model takes batches of {most} at most, so larger ones run in pieces"
        ));
    }
    for name in &spec.engine.output_blob_names {
        if signature.outputs.iter().all(|info| info.name != *name) {
            loading.warn(format!(
                "output-blob-names has '{name}', which is not an output of the model"
            ));
        }
    }
}

fn preprocessor(spec: &mut ModelSpec, signature: &Signature) -> Result<Option<Preprocessor>> {
    if spec.feed == Feed::Tensors {
        return Ok(None);
    }
    let picture = &signature.inputs[signature.picture].info;
    let has_one_channel = matches!(picture.dims[..], [1, _, 1..=2 | 4..] | [1..=2 | 4.., _, 1]);
    if spec.rules.open_input.colour && has_one_channel {
        spec.input.colour = ColourFormat::Grey;
    }
    let mean_image = |network| {
        let read = |path| config::read_mean_file(path, network);
        spec.input.mean_file.as_deref().map(read).transpose()
    };
    let preprocessor = Preprocessor::new(&spec.input, picture, mean_image)?;
    gst::debug!(LOAD, "Preprocessing: {}", preprocessor.describe());
    Ok(Some(preprocessor))
}

/// With ready tensors, parsers still get a network size: `infer-dims`, or the input read as CHW.
fn tensor_network(spec: &ModelSpec, signature: &Signature) -> NetworkSize {
    let dims = &signature.inputs[signature.picture].info.dims;
    let dim = |index: usize| dims.get(index).map_or(0, |&size| size as u32);
    let [channels, height, width] = spec.input.infer_dims.unwrap_or([dim(0), dim(1), dim(2)]);
    NetworkSize {
        width,
        height,
        channels,
    }
}
