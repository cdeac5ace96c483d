//! Gets an engine from the named file, from the cache or by building it.

use std::path::Path;
use std::sync::Arc;

use super::build::{Built, EngineBuild};
use super::recipe::{self, Recipe};
use super::{independence, saved};
use crate::description::config::NetworkType;
use crate::description::model_file;
use crate::description::spec::ModelSpec;
use crate::foreign::cuda::{self, Device};
use crate::foreign::tensorrt::{Engine, Requirements, TensorRt, Version, loaded_libraries};
use crate::inference::engine::cache::{self, Cache, Key, Record};
use crate::inference::engine::{
    Loading, Notice, Sources, no_model, picture_shape, read_engine_file,
};
use crate::values::error::{Error, ErrorKind, Result, bail, error};
use crate::values::log::LOAD;

/// An engine, and where the kernels that TensorRT-RTX compiles for it are kept.
#[derive(Clone)]
pub struct Opened {
    pub engine: Arc<Engine>,
    /// Where it came from, in words.
    pub origin: String,
    pub cache: Option<Cache>,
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
            gst::warning!(LOAD, "{cause}");
        }
    }
}

/// The engine in `model-engine-file`.
struct NamedEngine {
    opened: Opened,
    /// Whether a build would give no larger batch that is of use.
    is_final: bool,
}

struct Opener<'a> {
    spec: &'a ModelSpec,
    sources: &'a Sources,
    loading: &'a Loading<'a>,
    device: Device,
    tensorrt: Version,
    /// The GPU and the TensorRT version, which every stored file depends on.
    platform: Key,
    cache: Option<Cache>,
}

pub fn open(spec: &ModelSpec, sources: &Sources, loading: &Loading) -> Result<Opened> {
    let device = Device::open(spec.engine.gpu_id)?;
    let _for_handlers = device.enter_primary()?;
    let tensorrt = TensorRt::get()?.version;
    let opener = Opener {
        spec,
        sources,
        loading,
        device,
        tensorrt,
        platform: recipe::platform(&device.info()?, tensorrt),
        cache: open_cache(spec, loading),
    };
    let opened = opener.open()?;
    gst::debug!(LOAD, "Using the {}", opened.origin);
    Ok(opened)
}

fn open_cache(spec: &ModelSpec, loading: &Loading) -> Option<Cache> {
    if !spec.engine.cache {
        return None;
    }
    let cache = Cache::open(spec.engine.cache_dir.as_deref());
    if let Err(cause) = &cache {
        loading.warn(format!("{cause}; every start will build the engine again"));
    }
    cache.ok()
}

impl Opener<'_> {
    fn open(&self) -> Result<Opened> {
        let Some(path) = &self.spec.engine.engine_file else {
            let recipe = self.recipe()?.ok_or_else(no_model)?;
            return self.load_or_build(&recipe);
        };
        match self.load_file(path) {
            Ok(named) if named.is_final => Ok(named.opened),
            Ok(named) => self.replace_small_engine(named.opened),
            Err(cause) if cuda::is_lost() => Err(cause),
            Err(cause) => self.replace_unusable_engine(path, cause),
        }
    }

    fn recipe(&self) -> Result<Option<Recipe>> {
        Recipe::new(self.spec, self.sources, self.tensorrt, self.loading)
    }

    fn replace_small_engine(&self, small: Opened) -> Result<Opened> {
        let Ok(Some(recipe)) = self.recipe() else {
            gst::debug!(LOAD, "With nothing to build from, batches run in pieces");
            return Ok(small);
        };
        self.loading.info(format!(
            "{} takes batches of {} at most, not {}",
            small.origin, small.engine.largest_batch, self.spec.engine.batch_size
        ));
        // The build may need its memory.
        drop(small);
        self.load_or_build(&recipe)
    }

    fn replace_unusable_engine(&self, path: &Path, cause: Error) -> Result<Opened> {
        let recipe = match self.recipe() {
            Ok(Some(recipe)) => recipe,
            Ok(None) => bail!(
                Model,
                "{cause}. The config names no onnx-file to build it again from"
            ),
            Err(obstacle) => bail!(Model, "{cause}. It cannot be built again: {obstacle}"),
        };
        if path.exists() {
            let model = recipe::model_path(self.spec).display();
            self.loading.warn(format!("{cause}. Using {model} instead"));
        } else {
            // Configs name the engine before its first build, so a missing one is usual.
            self.loading.info(cause.message);
        }
        self.load_or_build(&recipe)
    }

    fn requirements(&self) -> Requirements {
        let engine = &self.spec.engine;
        let decode = &self.spec.decode;
        let parsers = [
            &decode.bbox_func,
            &decode.mask_func,
            &decode.classifier_func,
            &decode.segmentation_func,
        ];
        let has_parser =
            self.sources.library.is_some() && parsers.iter().any(|name| name.is_some());
        Requirements {
            batch_size: engine.batch_size as usize,
            picture: picture_shape(&self.spec.input),
            packed_outputs: has_parser || decode.network_type == NetworkType::Other,
            dla_core: engine.enable_dla.then_some(engine.dla_core),
        }
    }

    /// The cache, and the name in it, of the kernels that TensorRT-RTX compiles for a plan.
    fn kernel_store(&self, plan: &[u8]) -> Option<(Cache, String)> {
        if !self.tensorrt.release.rtx {
            return None;
        }
        Some((
            self.cache.clone()?,
            recipe::kernels_name(&self.platform, plan),
        ))
    }

    fn load(&self, plan: &[u8], origin: String) -> Result<Opened> {
        let kernel_store = self.kernel_store(plan);
        let kernels = match &kernel_store {
            Some((cache, name)) => cache.read_aid(name),
            None => Vec::new(),
        };
        let engine = Engine::load(self.device, plan, &kernels, self.requirements())?;
        Ok(Opened {
            engine: Arc::new(engine),
            origin,
            cache: self.cache.clone(),
            kernel_store,
        })
    }

    fn load_file(&self, path: &Path) -> Result<NamedEngine> {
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
            let covers_batch = opened.engine.largest_batch >= self.spec.engine.batch_size as usize;
            let was_tried = record.is_some_and(|it| recipe::has_shapes_of(&it.key, self.spec));
            Ok(NamedEngine {
                opened,
                is_final: covers_batch || was_tried,
            })
        };
        load().map_err(|cause: Error| error!(Model, "{origin} cannot be used: {cause}"))
    }

    /// Refuses an engine of our own making whose model has changed since.
    fn check_model(&self, record: &Record, path: &Path) -> Result<()> {
        if !recipe::content_differs(&record.key, self.spec, self.sources)? {
            return Ok(());
        }
        let model = recipe::model_path(self.spec);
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
            "{cause}. An engine loads only if it is whole, has its plugins, fits in memory and \
             was built with the same TensorRT version and kind of GPU. This is {} on {}, with \
             {free} MiB free. Libraries loaded: {}",
            self.tensorrt,
            self.platform.get("GPU"),
            loaded_libraries()
        )
    }

    fn load_or_build(&self, recipe: &Recipe) -> Result<Opened> {
        let model = recipe::model_path(self.spec);
        let key = recipe.key(self.spec, self.sources)?.and(&self.platform);
        let record = Record::new(model, key);
        let Some(cache) = &self.cache else {
            return self.build(recipe, &record, "the engine cache is off", None);
        };
        let entry = cache.entry(record.clone());
        let _lock = entry.lock(self.loading)?;
        let cached = entry.read().and_then(|plan| {
            let opened = self.load(&plan, format!("engine cached for {}", model.display()));
            let opened = opened.map_err(|cause| cause.during("the cached engine does not load"))?;
            Ok((opened, plan))
        });
        match cached {
            Ok((opened, plan)) => {
                let path = recipe.nvinfer_path(self.spec, None);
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
        if self.spec.engine.engine_file.is_none() {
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
        let model = recipe::model_path(self.spec).display();
        let origin = format!("engine built from {model}");
        let timings = match &self.cache {
            Some(cache) => cache.read_aid(&recipe::timings_name(&self.platform)),
            None => Vec::new(),
        };
        let build = EngineBuild {
            recipe,
            spec: self.spec,
            device: self.device,
            timings: &timings,
            loading: self.loading,
        };

        gst::debug!(LOAD, "Building from {model}, as {reason}");
        self.loading.notify(Notice::BuildStarted(format!(
            "Building an engine for {model}, as {reason}"
        )));
        let built = build.run(|plan| independence::check(&self.load(plan, origin.clone())?.engine));
        self.loading.notify(Notice::BuildEnded {
            succeeded: built.is_ok(),
        });
        let built =
            built.map_err(|cause| cause.during(format_args!("building an engine for {model}")))?;
        // It would be stored under the name of bytes that it was not built from.
        if recipe::content_differs(&record.key, self.spec, self.sources)? {
            bail!(
                Model,
                "{model} changed while its engine was built; start again"
            );
        }

        if let Some(entry) = entry {
            self.store(entry, &built);
        }
        if let Some(path) = recipe.nvinfer_path(self.spec, built.model_name) {
            self.save_as_nvinfer(&path, &built.plan, record);
        }
        self.load(&built.plan, origin)
            .map_err(|cause| self.explain(cause))
    }

    fn store(&self, entry: &cache::Entry, built: &Built) {
        if let Err(cause) = entry.write(&built.plan) {
            let text = format!("{cause}; the next start will build the engine again");
            return self.loading.warn(text);
        }
        if let Some(cache) = &self.cache
            && let Some(timings) = &built.timings
            && let Err(cause) = cache.write(&recipe::timings_name(&self.platform), timings)
        {
            self.loading.warn(cause.message);
        }
    }

    /// nvinfer's users look for the engine beside the model; `model=` leaves that folder alone.
    fn save_as_nvinfer(&self, path: &Path, plan: &[u8], record: &Record) {
        if self.spec.rules.leaves_model_folder_alone {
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
