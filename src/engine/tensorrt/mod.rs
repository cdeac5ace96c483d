//! TensorRT: gets an engine from the named file, from the cache or by building it.

mod builder;
mod context;
mod engine;
mod library;
mod log;
mod recipe;
mod setup;
mod sys;

use std::path::Path;
use std::sync::Arc;

pub use context::{Bindings, Context};
pub use engine::{Engine, Needs};
pub use library::{Release, TensorRt, compiled_for, loaded_libraries};
pub use log::with_last_message;
pub use setup::{between_setups, wait_for_setups};

use super::cache::{self, Cache, Key};
use super::{Loading, Notice, Sources};
use crate::config::{Config, NetworkType};
use crate::cuda::Device;
use crate::error::{Error, ErrorKind, Result, error};
use crate::model_file;
use recipe::Recipe;

/// An engine, and where the kernels that TensorRT-RTX compiles for it are kept.
pub struct Opened {
    pub engine: Arc<Engine>,
    /// Where it came from, in words.
    pub origin: String,
    kernel_store: Option<(Cache, String)>,
}

impl Opened {
    /// Saves compiled kernels for the next start. Losing them costs only time.
    pub fn keep_kernels(&self) {
        if let Some((cache, name)) = &self.kernel_store
            && !crate::cuda::is_lost()
            && let Some(kernels) = self.engine.kernels()
            && let Err(cause) = cache.write(name, &kernels)
        {
            gst::warning!(crate::CAT, "{cause}");
        }
    }
}

struct Opener<'a> {
    config: &'a Config,
    sources: &'a Sources,
    loading: &'a Loading<'a>,
    device: Device,
    tensorrt: &'static TensorRt,
    /// The GPU and the TensorRT version, which every stored file depends on.
    platform: Key,
    cache: Option<Cache>,
}

pub fn open(config: &Config, sources: &Sources, loading: &Loading) -> Result<Opened> {
    let device = Device::open(config.engine.gpu_id)?;
    let (tensorrt, gpu) = (TensorRt::get()?, device.info()?);
    let platform = Key::from([
        (
            "GPU",
            format!(
                "{} sm_{} x{}",
                gpu.name, gpu.capability, gpu.multiprocessors
            ),
        ),
        ("TensorRT version", tensorrt.to_string()),
    ]);
    let cache = config
        .engine
        .cache
        .then(|| Cache::open(config.engine.cache_dir.as_deref()))
        .and_then(|cache| {
            cache
                .inspect_err(|cause| {
                    loading.warn(format!("{cause}; every start will build the engine again"))
                })
                .ok()
        });
    let opener = Opener {
        config,
        sources,
        loading,
        device,
        tensorrt,
        platform,
        cache,
    };

    let from_file = config
        .engine
        .engine_file
        .as_deref()
        .map(|path| opener.load_file(path));
    let wanted = config.engine.batch_size as usize;
    let objection = match from_file {
        Some(Ok(opened)) if opened.engine.largest_batch >= wanted => return Ok(opened),
        Some(Err(cause)) if crate::cuda::is_lost() => return Err(cause),
        other => other,
    };
    match (Recipe::new(config, sources, loading), objection) {
        (Ok(Some(recipe)), objection) => {
            match objection {
                Some(Ok(opened)) => loading.info(format!(
                    "{} takes batches of {} at most, not {wanted}",
                    opened.origin, opened.engine.largest_batch
                )),
                // Configs name the engine before its first build, so a missing one is usual.
                Some(Err(cause))
                    if config
                        .engine
                        .engine_file
                        .as_ref()
                        .is_some_and(|path| !path.exists()) =>
                {
                    loading.info(cause.message)
                }
                Some(Err(cause)) => loading.warn(format!(
                    "{cause}. Using {} instead",
                    recipe.model(config).display()
                )),
                None => {}
            }
            opener.load_or_build(&recipe)
        }
        // With nothing to build from, an engine with a smaller batch runs in pieces.
        (_, Some(Ok(opened))) => Ok(opened),
        (Ok(None), Some(Err(cause))) => Err(error!(
            Model,
            "{cause}. The config names no onnx-file to build it again from"
        )),
        (Err(source), Some(Err(cause))) => {
            Err(error!(Model, "{cause}. It cannot be built again: {source}"))
        }
        (Err(source), None) => Err(source),
        (Ok(None), None) => Err(super::no_model()),
    }
}

impl Opener<'_> {
    fn load(&self, plan: &[u8], origin: String) -> Result<Opened> {
        let (engine, decode) = (&self.config.engine, &self.config.decode);
        let parsers = [
            &decode.bbox_func,
            &decode.mask_func,
            &decode.classifier_func,
            &decode.segmentation_func,
        ];
        let has_parser =
            self.sources.library.is_some() && parsers.iter().any(|name| name.is_some());
        let needs = Needs {
            batch_size: engine.batch_size as usize,
            picture: (&self.config.input).into(),
            packed_outputs: decode.layout.is_none()
                && (has_parser || decode.network_type == NetworkType::Other),
            dla_core: engine.enable_dla.then_some(engine.dla_core),
        };
        let kernel_store = self
            .cache
            .clone()
            .filter(|_| self.tensorrt.release.rtx)
            .map(|cache| {
                (
                    cache,
                    format!(
                        "{}.kernels",
                        self.platform
                            .with("plan", blake3::hash(plan).to_string())
                            .digest()
                    ),
                )
            });
        let kernels = kernel_store
            .as_ref()
            .and_then(|(cache, name)| cache.read(name).ok())
            .unwrap_or_default();
        let engine = Engine::load(self.device, plan, &kernels, needs)?;
        Ok(Opened {
            engine: Arc::new(engine),
            origin,
            kernel_store,
        })
    }

    fn load_file(&self, path: &Path) -> Result<Opened> {
        let origin = format!("engine file {}", path.display());
        let loaded = super::read_engine_file(path).and_then(|bytes| {
            let (_, plan) = model_file::split_engine(&bytes)?;
            self.load(plan, origin.clone())
                .map_err(|cause| self.explain(cause))
        });
        loaded.map_err(|cause| {
            Error::new(
                ErrorKind::Model,
                format!("{origin} cannot be used: {cause}"),
            )
        })
    }

    /// Adds what tells the usual causes of a failed deserialisation apart.
    fn explain(&self, cause: Error) -> Error {
        if cause.kind != ErrorKind::Runtime {
            return cause;
        }
        let free = self
            .device
            .memory()
            .map_or_else(|_| "?".into(), |(free, _)| (free >> 20).to_string());
        error!(
            Model,
            "{cause}. An engine loads only if it is whole, has its plugins, fits in memory and was built with the same \
             TensorRT version and kind of GPU. This is {} on {}, with {free} MiB free. Libraries loaded: {}",
            self.tensorrt,
            self.platform.get("GPU"),
            loaded_libraries()
        )
    }

    fn load_or_build(&self, recipe: &Recipe) -> Result<Opened> {
        let model = recipe.model(self.config);
        let Some(cache) = &self.cache else {
            return self.build(recipe, "the engine cache is off", None);
        };
        let key = recipe.key(self.config, self.sources)?.and(&self.platform);
        let entry = cache.entry(model, key);
        let _lock = entry.lock(self.loading)?;
        let cached = entry.read().and_then(|plan| {
            let opened = self.load(&plan, format!("engine cached for {}", model.display()));
            Ok((
                opened.map_err(|cause| cause.during("the cached engine does not load"))?,
                plan,
            ))
        });
        match cached {
            Ok((opened, plan)) => {
                if let Some(path) = recipe
                    .nvinfer_path(self.config, None)
                    .filter(|path| !path.exists())
                {
                    self.save_as_nvinfer(&path, &plan);
                }
                Ok(opened)
            }
            // The engine is sound, but its tensors are not usable: building again changes nothing.
            Err(cause) if cause.kind == ErrorKind::Model || crate::cuda::is_lost() => Err(cause),
            Err(cause) => self.build(recipe, &cause.message, Some(&entry)),
        }
    }

    fn build(&self, recipe: &Recipe, reason: &str, entry: Option<&cache::Entry>) -> Result<Opened> {
        let model = recipe.model(self.config).display();
        let timings_name = format!("{}.timings", self.platform.digest());
        let timings = self
            .cache
            .as_ref()
            .and_then(|cache| cache.read(&timings_name).ok())
            .unwrap_or_default();

        self.loading.notify(Notice::BuildStarted(format!(
            "Building an engine for {model}, as {reason}"
        )));
        let built = builder::build(recipe, self.config, &timings, self.loading);
        self.loading.notify(Notice::BuildEnded {
            succeeded: built.is_ok(),
        });
        let built =
            built.map_err(|cause| cause.during(format_args!("building an engine for {model}")))?;

        if let Some(Err(cause)) = entry.map(|entry| entry.write(&built.plan)) {
            self.loading.warn(format!(
                "{cause}; the next start will build the engine again"
            ));
        } else if let (Some(cache), Some(timings)) = (&self.cache, &built.timings)
            && let Err(cause) = cache.write(&timings_name, timings)
        {
            self.loading.warn(cause.message);
        }
        if let Some(path) = recipe.nvinfer_path(self.config, built.model_name) {
            self.save_as_nvinfer(&path, &built.plan);
        }
        self.load(&built.plan, format!("engine built from {model}"))
            .map_err(|cause| self.explain(cause))
    }

    /// nvinfer's users look for the engine beside the model; `model=` leaves that folder alone.
    fn save_as_nvinfer(&self, path: &Path, plan: &[u8]) {
        if self.config.decode.layout.is_some() && self.config.engine.engine_file.is_none() {
            return;
        }
        match cache::write_atomically(path, &[plan]) {
            Ok(()) => self
                .loading
                .info(format!("Saved the engine as {}", path.display())),
            Err(cause) if self.cache.is_some() => self.loading.info(cause.message),
            Err(cause) => self.loading.warn(cause.message),
        }
    }
}
