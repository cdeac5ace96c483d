//! Gets an engine from the named file, from the cache or by building it.

use std::path::Path;
use std::sync::Arc;

use super::order::Order;
use super::recipe::{self, Recipe};
use super::{independence, saved};
use crate::description::config::NetworkType;
use crate::description::model_file;
use crate::description::spec::ModelSpec;
use crate::foreign::cuda::{self, Device};
use crate::foreign::tensorrt::{Engine, Needs, TensorRt, loaded_libraries};
use crate::inference::engine::cache::{self, Cache, Key, Record};
use crate::inference::engine::{
    Loading, Notice, Sources, no_model, picture_shape, read_engine_file,
};
use crate::values::error::{Error, ErrorKind, Result, bail, error};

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
            && !cuda::is_lost()
            && let Some(kernels) = self.engine.kernels()
            && let Err(cause) = cache.write(name, &kernels)
        {
            gst::warning!(crate::values::log::CAT, "{cause}");
        }
    }
}

/// The engine in `model-engine-file`.
struct Named {
    opened: Opened,
    /// Whether a build would give no larger batch that is of use.
    is_final: bool,
}

struct Opener<'a> {
    config: &'a ModelSpec,
    sources: &'a Sources,
    loading: &'a Loading<'a>,
    device: Device,
    tensorrt: &'static TensorRt,
    /// The GPU and the TensorRT version, which every stored file depends on.
    platform: Key,
    cache: Option<Cache>,
}

pub fn open(config: &ModelSpec, sources: &Sources, loading: &Loading) -> Result<Opened> {
    let device = Device::open(config.engine.gpu_id)?;
    let _for_handlers = device.enter_primary()?;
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

    let wanted = config.engine.batch_size as usize;
    let named = config.engine.engine_file.as_deref();
    let objection = match named.map(|path| opener.load_file(path)) {
        Some(Ok(named)) if named.is_final => return Ok(named.opened),
        Some(Err(cause)) if cuda::is_lost() => return Err(cause),
        other => other.map(|outcome| outcome.map(|named| named.opened)),
    };
    match (Recipe::new(config, sources, loading), objection) {
        (Ok(Some(recipe)), objection) => {
            match objection {
                Some(Ok(opened)) => loading.info(format!(
                    "{} takes batches of {} at most, not {wanted}",
                    opened.origin, opened.engine.largest_batch
                )),
                // Configs name the engine before its first build, so a missing one is usual.
                Some(Err(cause)) if named.is_some_and(|path| !path.exists()) => {
                    loading.info(cause.message)
                }
                Some(Err(cause)) => loading.warn(format!(
                    "{cause}. Using {} instead",
                    recipe::model_path(config).display()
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
        (Ok(None), None) => Err(no_model()),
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
            picture: picture_shape(&self.config.input),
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

    fn load_file(&self, path: &Path) -> Result<Named> {
        let origin = format!("engine file {}", path.display());
        let load = || {
            let bytes = read_engine_file(path)?;
            let (_, plan) = model_file::split_engine(&bytes)?;
            let record = saved::origin(path, plan, self.cache.as_ref());
            if let Some(record) = &record {
                self.check_model(record, path)?;
            }
            let opened = self.load(plan, origin.clone());
            let opened = opened.map_err(|cause| self.explain(cause))?;
            let covers_batch =
                opened.engine.largest_batch >= self.config.engine.batch_size as usize;
            let was_tried = record.is_some_and(|it| recipe::has_shapes_of(&it.key, self.config));
            Ok(Named {
                opened,
                is_final: covers_batch || was_tried,
            })
        };
        load().map_err(|cause: Error| error!(Model, "{origin} cannot be used: {cause}"))
    }

    /// Refuses an engine of our own making whose model has changed since.
    fn check_model(&self, record: &Record, path: &Path) -> Result<()> {
        if !recipe::content_differs(&record.key, self.config, self.sources)? {
            return Ok(());
        }
        let model = recipe::model_path(self.config);
        if saved::is_from(record, path, model) {
            bail!(Model, "{} has changed since its build", model.display());
        }
        self.loading.warn(format!(
            "{} runs, which was built from {}. To run {} instead, remove model-engine-file",
            path.display(),
            record.model,
            model.display()
        ));
        Ok(())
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
        let model = recipe::model_path(self.config);
        let key = recipe.key(self.config, self.sources)?.and(&self.platform);
        let record = Record::new(model, key);
        let Some(cache) = &self.cache else {
            return self.build(recipe, &record, "the engine cache is off", None);
        };
        let entry = cache.entry(record.clone());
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
                let path = recipe.nvinfer_path(self.config, None);
                if let Some(path) = path.filter(|path| self.is_vacant(path, &record)) {
                    self.save_as_nvinfer(&path, &plan, &record);
                }
                Ok(opened)
            }
            // The engine is sound, but its tensors are not usable: building again changes nothing.
            Err(cause) if cause.kind == ErrorKind::Model || cuda::is_lost() => Err(cause),
            Err(cause) => self.build(recipe, &record, &cause.message, Some(&entry)),
        }
    }

    /// Whether nvinfer's name holds nothing, or an engine of our own from another build.
    fn is_vacant(&self, path: &Path, record: &Record) -> bool {
        if self.config.engine.engine_file.is_none() {
            return !path.exists();
        }
        let Ok(plan) = read_engine_file(path) else {
            return !path.exists();
        };
        saved::origin(path, &plan, self.cache.as_ref()).is_some_and(|old| old.key != record.key)
    }

    fn build(
        &self,
        recipe: &Recipe,
        record: &Record,
        reason: &str,
        entry: Option<&cache::Entry>,
    ) -> Result<Opened> {
        let model = recipe::model_path(self.config).display();
        let origin = format!("engine built from {model}");
        let timings_name = format!("{}.timings", self.platform.digest());
        let timings = self
            .cache
            .as_ref()
            .and_then(|cache| cache.read(&timings_name).ok())
            .unwrap_or_default();
        let order = Order {
            recipe,
            config: self.config,
            device: self.device,
            timings: &timings,
            loading: self.loading,
        };

        self.loading.notify(Notice::BuildStarted(format!(
            "Building an engine for {model}, as {reason}"
        )));
        let built =
            order.build(|plan| independence::check(&self.load(plan, origin.clone())?.engine));
        self.loading.notify(Notice::BuildEnded {
            succeeded: built.is_ok(),
        });
        let built =
            built.map_err(|cause| cause.during(format_args!("building an engine for {model}")))?;
        // It would be stored under the name of bytes that it was not built from.
        if recipe::content_differs(&record.key, self.config, self.sources)? {
            bail!(
                Model,
                "{model} changed while its engine was built; start again"
            );
        }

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
            self.save_as_nvinfer(&path, &built.plan, record);
        }
        self.load(&built.plan, origin)
            .map_err(|cause| self.explain(cause))
    }

    /// nvinfer's users look for the engine beside the model; `model=` leaves that folder alone.
    fn save_as_nvinfer(&self, path: &Path, plan: &[u8], record: &Record) {
        if self.config.decode.layout.is_some() && self.config.engine.engine_file.is_none() {
            return;
        }
        match saved::write(path, plan, record) {
            Ok(()) => self
                .loading
                .info(format!("Saved the engine as {}", path.display())),
            Err(cause) if self.cache.is_some() => self.loading.info(cause.message),
            Err(cause) => self.loading.warn(cause.message),
        }
    }
}
