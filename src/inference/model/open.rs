//! The ways to get a [`Model`].

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use super::{Model, shared};
use crate::description::config::{self, Config, EngineConfig, Loaded};
use crate::description::model_file::Metadata;
use crate::description::spec::{self, Request, StreamSpec};
use crate::foreign::exit::{Busy, Task};
use crate::inference::engine::{Loading, Notice, Sources};
use crate::values::error::{Error, Result, bail};

/// A loaded model, and the part of its request that is not the model's.
pub struct OpenedModel {
    pub model: Model,
    pub stream: StreamSpec,
    /// What the request was resolved with, and so what resolves a later one's tuning.
    pub metadata: Metadata,
    /// Whether its `model-instance-id` is also in use with another model or other settings.
    pub is_apart: bool,
}

impl Model {
    /// Loads an ONNX or engine file as it was exported, as the element's `model` property does.
    ///
    /// `keys` are those of a config's `[property]` group, such as `("decoder", "yolov8")`.
    pub fn from_file(path: impl AsRef<Path>, keys: &[(&str, &str)]) -> Result<Self> {
        let mut loaded = Loaded::without_file(Config::for_model(path.as_ref()));
        for (key, value) in keys {
            loaded.set(key, value)?;
        }
        Self::from_loaded(loaded)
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
        if file.config.select.tiling.is_on() {
            bail!(
                Config,
                "only the element cuts tiles and regions; use Item::crop instead"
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
        let request = Request::of_file(file);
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
        let sources = Sources::open_unless_isolated(&request.config.engine)?;
        let metadata = if request.reads_metadata() {
            metadata(request, &sources)?
        } else {
            Metadata::default()
        };
        let specs = spec::resolve(request, &metadata)?;
        specs.warnings.into_iter().for_each(|it| loading.warn(it));

        if loading.is_cancelled() {
            return Err(Error::cancelled());
        }
        let (pipeline, is_apart) = shared::load(specs.model, &sources, loading)?;
        if let Some(file) = &request.file {
            let idle = file.idle_keys(&request.config, &pipeline.spec.decode);
            idle.into_iter().for_each(|it| loading.warn(it));
        }
        if let Some(names) = &pipeline.class_names {
            specs.tuning.class_filter.check(names)?;
        }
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
            metadata,
            is_apart,
        })
    }
}

/// A swapped engine that says nothing of itself is run as the model before it was, but does not
/// get that model's class names.
fn metadata(request: &Request, sources: &Sources) -> Result<Metadata> {
    let own = sources.metadata(&request.config.engine);
    let Some(replaced) = request.replaced.as_ref().filter(|_| own.0.is_empty()) else {
        return Ok(own);
    };
    let files = EngineConfig {
        custom_lib: None,
        ..replaced.engine.clone()
    };
    let mut inherited = Sources::open(&files)?.metadata(&files);
    // The key stays, since it also tells which exporter wrote the model.
    if let Some(names) = inherited.0.get_mut("names") {
        *names = "[]".into();
    }
    Ok(inherited)
}
