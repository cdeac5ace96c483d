//! Opens a model on TensorRT or on ONNX Runtime.

pub mod cache;
mod cpu;
pub mod tensorrt;
use serde::{Deserialize, Serialize};

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::description::config::{Backend, EngineConfig, InputConfig, Isolation, LegacyModel};
use crate::description::model_file::{self, Metadata, OnnxSummary};
use crate::description::spec::ModelSpec;
use crate::foreign::cuda::{self, Device};
use crate::foreign::custom::CustomLibrary;
use crate::foreign::deepstream::{self, Version};
use crate::foreign::tensorrt::{TensorRt, check_custom_library};
use crate::foreign::{file, onnxruntime};
use crate::values::error::{Error, ErrorKind, Result, bail, error};
use crate::values::log::LOAD;
use crate::values::signature::{PictureShape, Signature};

/// The limit for an engine, in a file that the user names or in the cache.
const MAX_ENGINE_MIB: u64 = 16 << 10;

/// What the user should hear while a model loads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Notice {
    Info(String),
    Warning(String),
    BuildStarted(String),
    BuildStep(String),
    BuildEnded { succeeded: bool },
}

/// The link from a load in progress to whoever asked for it.
pub struct Loading<'a> {
    pub cancelled: &'a AtomicBool,
    pub listener: &'a (dyn Fn(Notice) + Sync),
}

impl Loading<'_> {
    pub fn notify(&self, notice: Notice) {
        (self.listener)(notice);
    }

    pub fn info(&self, text: String) {
        self.notify(Notice::Info(text));
    }

    pub fn warn(&self, text: String) {
        self.notify(Notice::Warning(text));
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }
}

/// The files that a config names as its model, opened as far as that needs no backend.
pub struct Sources {
    pub library: Option<Arc<CustomLibrary>>,
    /// `custom-lib-path`, where no such file exists.
    pub absent_library: Option<PathBuf>,
    /// An error here counts only once the ONNX file is needed: a ready engine may do.
    pub onnx: Option<Result<OnnxSummary>>,
}

impl Sources {
    pub fn open(engine: &EngineConfig) -> Result<Self> {
        let mut library = None;
        let mut absent_library = None;
        match &engine.custom_lib {
            Some(path) if path.exists() => library = Some(open_library(path, engine.backend)?),
            Some(path) => {
                gst::debug!(LOAD, "custom-lib-path {} does not exist", path.display());
                absent_library = Some(path.clone());
            }
            None => {}
        }
        Ok(Self {
            library,
            absent_library,
            onnx: engine.onnx_file.as_deref().map(model_file::read_onnx),
        })
    }

    /// Leaves the custom library of an isolated model to its worker.
    pub fn open_unless_isolated(engine: &EngineConfig) -> Result<Self> {
        let is_here = engine.isolation == Isolation::None;
        Self::open(&EngineConfig {
            custom_lib: engine.custom_lib.clone().filter(|_| is_here),
            ..engine.clone()
        })
    }

    /// What the exporter wrote about the model, in its file and beside it.
    pub fn metadata(&self, engine: &EngineConfig) -> Metadata {
        let mut metadata = self.metadata_in_file(engine);
        if let Some(model) = engine.onnx_file.as_ref().or(engine.engine_file.as_ref()) {
            metadata.add_preprocessor_config(model);
        }
        metadata
    }

    fn metadata_in_file(&self, engine: &EngineConfig) -> Metadata {
        if let Some(Ok(summary)) = &self.onnx {
            return summary.metadata.clone();
        }
        let engine = engine
            .engine_file
            .as_deref()
            .and_then(|path| read_engine_file(path).ok());
        engine
            .and_then(|bytes| Some(model_file::split_engine(&bytes).ok()?.0))
            .unwrap_or_default()
    }

    /// The ONNX file to run or build from, if the config names one.
    pub fn onnx_file<'a>(&self, spec: &'a ModelSpec) -> Result<Option<&'a Path>> {
        if let Some(summary) = &self.onnx {
            return summary
                .as_ref()
                .map(|_| spec.engine.onnx_file.as_deref())
                .map_err(Clone::clone);
        }
        refuse_legacy_model(&spec.engine.legacy)?;
        Ok(None)
    }
}

fn open_library(path: &Path, backend: Backend) -> Result<Arc<CustomLibrary>> {
    if backend != Backend::Cpu && Device::is_present() {
        check_custom_library(path)?;
    }
    let version = deepstream::abi_version()?;
    gst::debug!(
        LOAD,
        "{} gets DeepStream's {version:?} structs",
        path.display()
    );
    CustomLibrary::open(path, version == Version::V9)
        .map_err(|cause| cause.during("custom-lib-path"))
}

fn refuse_legacy_model(legacy: &LegacyModel) -> Result<()> {
    let refuse = |key: &str, format: &str, remedy: &str| {
        bail!(
            Model,
            "{key} names {format} model, which rsinfer cannot read: {remedy} and set onnx-file, \
             or name a ready engine in model-engine-file"
        )
    };
    if legacy.tlt_encoded_model.is_some() {
        let remedy = "export it to ONNX with TAO 5 or later";
        return refuse("tlt-encoded-model", "an encrypted TLT", remedy);
    }
    if legacy.uff_file.is_some() {
        return refuse("uff-file", "a UFF", "convert its TensorFlow source to ONNX");
    }
    if legacy.model_file.is_some() || legacy.proto_file.is_some() {
        return refuse("model-file", "a Caffe or Darknet", "convert it to ONNX");
    }
    Ok(())
}

fn read_engine_file(path: &Path) -> Result<Vec<u8>> {
    file::read(path, MAX_ENGINE_MIB).map_err(|cause| error!(Model, "{cause}"))
}

fn no_model() -> Error {
    error!(
        Config,
        "no model is named: set onnx-file or model-engine-file in the config, or the model property"
    )
}

pub enum Engine {
    TensorRt(tensorrt::Opened),
    Cpu {
        session: onnxruntime::Session,
        /// Why TensorRT cannot be used, unless the CPU was asked for.
        obstacle: Option<Error>,
    },
}

impl Engine {
    pub fn open(spec: &ModelSpec, sources: &Sources, loading: &Loading) -> Result<Self> {
        let backend = spec.engine.backend;
        if backend == Backend::Cpu {
            return Self::open_on_cpu(spec, sources, loading, None);
        }
        let Err(obstacle) = check_gpu(spec) else {
            gst::debug!(LOAD, "The model runs on GPU {}", spec.engine.gpu_id);
            return tensorrt::open(spec, sources, loading).map(Self::TensorRt);
        };
        // A wrong gpu-id or a lost context is an error, not a machine without a GPU.
        let is_fault = obstacle.kind == ErrorKind::Config || cuda::is_lost();
        if backend == Backend::TensorRt || is_fault {
            return Err(obstacle);
        }
        Self::open_on_cpu(spec, sources, loading, Some(obstacle))
    }

    fn open_on_cpu(
        spec: &ModelSpec,
        sources: &Sources,
        loading: &Loading,
        obstacle: Option<Error>,
    ) -> Result<Self> {
        let Some(path) = sources.onnx_file(spec)? else {
            return Err(nothing_for_cpu(&spec.engine, obstacle));
        };
        if let Some(cause) = &obstacle {
            loading.warn(format!(
                "Running on the CPU, as TensorRT cannot be used: {cause}. Set backend=cpu to \
                 silence this"
            ));
        }
        gst::debug!(LOAD, "{} runs on the CPU", path.display());
        let session = cpu::open(path, spec, sources, loading)?;
        Ok(Self::Cpu { session, obstacle })
    }

    pub fn signature(&self) -> &Signature {
        match self {
            Self::TensorRt(opened) => opened.engine.signature(),
            Self::Cpu { session, .. } => session.signature(),
        }
    }
}

fn nothing_for_cpu(engine: &EngineConfig, obstacle: Option<Error>) -> Error {
    let Some(file) = &engine.engine_file else {
        return no_model();
    };
    let file = file.display();
    match obstacle {
        Some(cause) => error!(
            Library,
            "{file} needs TensorRT on a GPU, and the config names no onnx-file to run on the \
             CPU: {cause}"
        ),
        None => error!(
            Config,
            "backend=cpu needs an onnx-file; it cannot run {file}"
        ),
    }
}

fn check_gpu(spec: &ModelSpec) -> Result<()> {
    Device::open(spec.engine.gpu_id)?;
    TensorRt::get()?;
    cuda::compiler_version().map(drop)
}

fn picture_shape(input: &InputConfig) -> PictureShape {
    PictureShape {
        dims: input.infer_dims,
        order: input.order,
    }
}
