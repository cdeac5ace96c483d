//! Opens a model on TensorRT or on ONNX Runtime.

pub mod cache;
mod cpu;
pub mod tensorrt;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::description::config::{Backend, EngineConfig, InputConfig};
use crate::description::model_file::{self, Metadata, OnnxSummary};
use crate::description::spec::ModelSpec;
use crate::foreign::cuda::{self, Device};
use crate::foreign::custom::CustomLibrary;
use crate::foreign::deepstream::{self, Version};
use crate::foreign::onnxruntime;
use crate::foreign::tensorrt::{TensorRt, check_custom_library};
use crate::values::error::{Error, ErrorKind, Result, bail, error};
use crate::values::signature::{PictureShape, Signature};

/// What the user should hear while a model loads.
#[derive(Clone, Debug)]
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
        let (mut library, mut absent_library) = (None, None);
        match &engine.custom_lib {
            Some(path) if path.exists() => {
                if engine.backend != Backend::Cpu && Device::is_present() {
                    check_custom_library(path)?;
                }
                let has_angle = deepstream::abi_version()? == Version::V9;
                library = Some(
                    CustomLibrary::open(path, has_angle)
                        .map_err(|cause| cause.during("custom-lib-path"))?,
                );
            }
            other => absent_library.clone_from(other),
        }
        Ok(Self {
            library,
            absent_library,
            onnx: engine.onnx_file.as_deref().map(model_file::read_onnx),
        })
    }

    /// What the exporter wrote about the model.
    pub fn metadata(&self, engine: &EngineConfig) -> Metadata {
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
    pub fn onnx_file<'a>(&self, config: &'a ModelSpec) -> Result<Option<&'a Path>> {
        if let Some(summary) = &self.onnx {
            return summary
                .as_ref()
                .map(|_| config.engine.onnx_file.as_deref())
                .map_err(Clone::clone);
        }
        let legacy = &config.engine.legacy;
        let (key, format, way) = match () {
            () if legacy.tlt_encoded_model.is_some() => (
                "tlt-encoded-model",
                "an encrypted TLT",
                "export it to ONNX with TAO 5 or later",
            ),
            () if legacy.uff_file.is_some() => {
                ("uff-file", "a UFF", "convert its TensorFlow source to ONNX")
            }
            () if legacy.model_file.is_some() || legacy.proto_file.is_some() => {
                ("model-file", "a Caffe or Darknet", "convert it to ONNX")
            }
            () => return Ok(None),
        };
        bail!(
            Model,
            "{key} names {format} model, which rsinfer cannot read: {way} and set onnx-file, or name a ready engine in model-engine-file"
        )
    }
}

fn read_engine_file(path: &Path) -> Result<Vec<u8>> {
    match path.metadata().and_then(|file| {
        if file.is_file() {
            std::fs::read(path).map(Some)
        } else {
            Ok(None)
        }
    }) {
        Ok(Some(bytes)) if bytes.is_empty() => bail!(Model, "it is empty"),
        Ok(Some(bytes)) => Ok(bytes),
        Ok(None) => bail!(Model, "it is not a regular file"),
        Err(cause) => bail!(Model, "{cause}"),
    }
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
    pub fn open(config: &ModelSpec, sources: &Sources, loading: &Loading) -> Result<Self> {
        let obstacle = match config.engine.backend {
            Backend::Cpu => None,
            backend => match gpu_is_usable(config) {
                Ok(()) => return tensorrt::open(config, sources, loading).map(Self::TensorRt),
                // A wrong gpu-id or a lost context is an error, not a machine without a GPU.
                Err(cause)
                    if backend == Backend::TensorRt
                        || cause.kind == ErrorKind::Config
                        || cuda::is_lost() =>
                {
                    return Err(cause);
                }
                Err(cause) => Some(cause),
            },
        };
        let path = match (
            sources.onnx_file(config)?,
            &config.engine.engine_file,
            &obstacle,
        ) {
            (Some(path), ..) => path,
            (None, Some(engine), Some(cause)) => bail!(
                Library,
                "{} needs TensorRT on a GPU, and the config names no onnx-file to run on the CPU: {cause}",
                engine.display()
            ),
            (None, Some(engine), None) => bail!(
                Config,
                "backend=cpu needs an onnx-file; it cannot run {}",
                engine.display()
            ),
            (None, None, _) => return Err(no_model()),
        };
        if let Some(cause) = &obstacle {
            loading.warn(format!("Running on the CPU, as TensorRT cannot be used: {cause}. Set backend=cpu to silence this"));
        }
        let session = cpu::open(path, config, sources, loading)?;
        Ok(Self::Cpu { session, obstacle })
    }

    pub fn signature(&self) -> &Signature {
        match self {
            Self::TensorRt(opened) => opened.engine.signature(),
            Self::Cpu { session, .. } => session.signature(),
        }
    }
}

fn gpu_is_usable(config: &ModelSpec) -> Result<()> {
    Device::open(config.engine.gpu_id)?;
    TensorRt::get()?;
    cuda::compiler_version().map(drop)
}

fn picture_shape(input: &InputConfig) -> PictureShape {
    PictureShape {
        dims: input.infer_dims,
        order: input.order,
    }
}
