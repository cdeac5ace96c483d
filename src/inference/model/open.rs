//! The ways to get a [`Model`].

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use super::{Model, shared};
use crate::description::config::{self, Config, Loaded};
use crate::description::model_file::Metadata;
use crate::description::spec::{self, Request, StreamSpec, ThresholdOverrides};
use crate::foreign::exit::{Busy, Task};
use crate::inference::engine::{Loading, Notice, Sources};
use crate::values::error::{Error, Result, bail};

/// A loaded model, and the part of its request that is not the model's.
pub struct OpenedModel {
    pub model: Model,
    pub stream: StreamSpec,
    /// Whether its `model-instance-id` is also in use with another model or other settings.
    pub is_apart: bool,
}

impl Model {
    /// Loads an ONNX or engine file as it was exported, as the element's `model` property does.
    ///
    /// `keys` are those of a config's `[property]` group, such as `("decoder", "yolov8")`.
    pub fn from_file(path: impl AsRef<Path>, keys: &[(&str, &str)]) -> Result<Self> {
        let mut text = String::from("[property]\n");
        for (key, value) in keys {
            let line = format!("{key}={}", value.replace('\\', "\\\\"));
            if line.contains(['\n', '\r']) {
                bail!(Config, "the key {key:?} or its value has a line break");
            }
            text += &(line + "\n");
        }
        let base = Config::for_model(path.as_ref());
        Self::from_loaded(config::parse(base, text.as_bytes(), Path::new("keys"))?)
    }

    /// Loads what an nvinfer config describes, as the element's `config-file-path` property does.
    pub fn from_config(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_loaded(config::load(path.as_ref())?)
    }

    fn from_loaded(file: Loaded) -> Result<Self> {
        let _busy = Busy::try_begin(Task::Setup).ok_or_else(Error::cancelled)?;
        let output = &file.config.output;
        if output.overwrite_input || output.overwrite_output {
            bail!(
                Config,
                "only the element replays tensors; remove the overwrite-* keys"
            );
        }
        let warnings = Mutex::new(file.warnings.clone());
        let listener = |notice| {
            if let Notice::Warning(text) = notice {
                warnings.lock().push(text);
            }
        };
        let loading = Loading {
            cancelled: &AtomicBool::new(false),
            listener: &listener,
        };
        let request = Request {
            config: file.config.clone(),
            file: Some(Arc::new(file)),
            raw_output: false,
            thresholds: ThresholdOverrides::default(),
        };
        let mut model = Self::open(&request, &loading)?.model;
        model.warnings = warnings.into_inner();
        Ok(model)
    }

    /// Loads a model, or with a `model-instance-id` joins the one that is loaded.
    pub(crate) fn open(request: &Request, loading: &Loading) -> Result<OpenedModel> {
        Self::open_unhinted(request, loading).map_err(|cause| request.hinted(cause))
    }

    fn open_unhinted(request: &Request, loading: &Loading) -> Result<OpenedModel> {
        // A custom library is code, and is not loaded for a config that is refused anyway.
        request.config.validate()?;
        let sources = Sources::open(&request.config.engine)?;
        let metadata = if request.reads_metadata() {
            sources.metadata(&request.config.engine)
        } else {
            Metadata::default()
        };
        let specs = spec::resolve(request, &metadata)?;
        specs.warnings.into_iter().for_each(|it| loading.warn(it));

        let (pipeline, is_apart) = shared::load(specs.model, &sources, loading)?;
        let timeout = specs.stream.element.batch_timeout;
        let model = Self {
            member: pipeline.batcher.as_ref().map(|it| it.join(timeout)),
            pipeline,
            tuning: Arc::new(specs.tuning),
            warnings: Vec::new(),
        };
        Ok(OpenedModel {
            model,
            stream: specs.stream,
            is_apart,
        })
    }
}
