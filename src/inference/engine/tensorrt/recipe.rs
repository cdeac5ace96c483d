//! What an engine is built from, and everything else that decides its bytes.

use std::path::{Path, PathBuf};

use crate::description::config::Precision;
use crate::description::spec::ModelSpec;
use crate::foreign::cuda::DeviceInfo;
use crate::foreign::custom::{DEFAULT_CREATOR, EngineCreator, ModelParser};
use crate::foreign::file;
use crate::foreign::tensorrt::Version;
use crate::inference::engine::cache::{Key, hash_file};
use crate::inference::engine::{Loading, Sources};
use crate::values::error::{Result, error};
use crate::values::log::LOAD;
use crate::values::tensor::DataType;

/// DeepStream-Yolo's engine creator, which for an ONNX file does what our own builder does.
const YOLO_CREATOR: &str = "NvDsInferYoloCudaEngineGet";

const MAX_CALIBRATION_MIB: u64 = 64;

/// Parts of a cache key.
const CONTENT: &str = "model content";
const SHAPES: &str = "shapes";

pub enum Source {
    Creator {
        creator: EngineCreator,
        name: String,
    },
    Parser(ModelParser),
    Onnx(PathBuf),
}

pub struct Recipe {
    pub source: Source,
    /// `network-mode`, after int8 without a calibration cache has become fp16.
    pub precision: Precision,
    pub strongly_typed: bool,
    pub calibration: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags {
    pub fp16: bool,
    pub int8: bool,
}

impl Recipe {
    /// `None` where the config names nothing to build from.
    pub fn new(
        spec: &ModelSpec,
        sources: &Sources,
        tensorrt: Version,
        loading: &Loading,
    ) -> Result<Option<Self>> {
        let Some(source) = source(spec, sources)? else {
            return Ok(None);
        };
        let engine = &spec.engine;
        if let (Some(library), Some(name)) = (&sources.absent_library, &engine.create_func) {
            loading.warn(format!(
                "{} does not exist, so the built-in equivalent of {name} builds the engine",
                library.display()
            ));
        }
        let release = tensorrt.release;
        if engine.strongly_typed && release.is_before_10() {
            loading.warn(format!(
                "strongly-typed has no effect: it needs TensorRT 10, and this is {tensorrt}"
            ));
        }
        let strongly_typed =
            !release.is_weakly_typed() || (engine.strongly_typed && !release.is_before_10());
        let mut recipe = Self {
            source,
            precision: engine.precision,
            strongly_typed,
            calibration: Vec::new(),
        };
        if strongly_typed {
            warn_of_ignored_types(spec, sources, tensorrt, loading);
        } else if matches!(engine.precision, Precision::Int8 | Precision::Best) {
            recipe.read_calibration(spec, sources, loading);
        }
        let precision = precision_name(recipe.precision);
        gst::debug!(
            LOAD,
            "A build is for {precision}; strongly typed: {strongly_typed}"
        );
        Ok(Some(recipe))
    }

    fn read_calibration(&mut self, spec: &ModelSpec, sources: &Sources, loading: &Loading) {
        let cause = match &spec.engine.int8_calib_file {
            Some(path) => match file::read(path, MAX_CALIBRATION_MIB) {
                Ok(bytes) => {
                    self.calibration = bytes;
                    return;
                }
                Err(cause) => format!("{}: {cause}", path.display()),
            },
            None => "int8-calib-file is not set".to_owned(),
        };
        gst::debug!(LOAD, "There is no calibration cache: {cause}");
        // A custom creator may calibrate by itself, and a quantised model carries its own scales.
        let quantised = matches!(&sources.onnx, Some(Ok(summary)) if summary.quantised);
        if !quantised && !matches!(self.source, Source::Creator { .. }) {
            loading.warn(format!(
                "building in fp16, as int8 needs a calibration cache ({cause})"
            ));
            self.precision = Precision::Fp16;
        }
    }

    /// The builder's precision flags, where it is weakly typed.
    pub fn flags(&self) -> Flags {
        let is_int8 = matches!(self.precision, Precision::Int8 | Precision::Best);
        if !is_int8 || !self.calibration.is_empty() {
            return Flags {
                fp16: matches!(self.precision, Precision::Fp16 | Precision::Best),
                int8: is_int8,
            };
        }
        // As with nvinfer, a creator that calibrates by itself sets its own flags, and the other
        // layers of a quantised model run in fp16.
        let is_quantised = !matches!(self.source, Source::Creator { .. });
        Flags {
            fp16: is_quantised,
            int8: is_quantised,
        }
    }

    /// Its text is part of the cache's format, and so is the `Debug` form of each value in it.
    pub fn key(&self, spec: &ModelSpec, sources: &Sources) -> Result<Key> {
        let engine = &spec.engine;
        let mut options = format!(
            "{:?} strong={} {:?} {:?} dla={:?} calibration={}",
            self.precision,
            self.strongly_typed,
            engine.output_io_formats,
            engine.layer_precisions,
            engine.enable_dla.then_some(engine.dla_core),
            blake3::hash(&self.calibration)
        );
        if !matches!(self.source, Source::Onnx(_)) {
            let legacy = &engine.legacy;
            let input = &spec.input;
            let decode = &spec.decode;
            options += &format!(
                " {:?} {legacy:?} {} {} {:?} {:?} {:?}",
                engine.create_func,
                engine.workspace_mib,
                engine.force_implicit_batch,
                engine.output_blob_names,
                (input.scale, &input.offsets, input.colour),
                (decode.num_classes, decode.cluster_mode)
            );
        }
        Ok(Key::from([
            (CONTENT, content(&self.source, spec, sources)?),
            (SHAPES, shapes(spec)),
            ("options", options),
        ]))
    }

    /// Where nvinfer saves the engine. `model_name` is the one that a custom parser gave.
    pub fn nvinfer_path(&self, spec: &ModelSpec, model_name: Option<PathBuf>) -> Option<PathBuf> {
        let engine = &spec.engine;
        let mut path = match &self.source {
            Source::Creator { .. } => "model".into(),
            Source::Parser(_) => model_name?.into_os_string(),
            Source::Onnx(_) if engine.custom_lib.is_some() && engine.create_func.is_some() => {
                "model".into()
            }
            Source::Onnx(path) => path.clone().into_os_string(),
        };
        let device = if engine.enable_dla {
            format!("dla{}", engine.dla_core)
        } else {
            format!("gpu{}", engine.gpu_id)
        };
        path.push(format!(
            "_b{}_{device}_{}.engine",
            engine.batch_size,
            precision_name(self.precision)
        ));
        Some(path.into())
    }
}

/// The part of a key that every stored file depends on.
pub fn platform(gpu: &DeviceInfo, tensorrt: Version) -> Key {
    let kind = format!(
        "{} sm_{} x{}",
        gpu.name, gpu.capability, gpu.multiprocessors
    );
    Key::from([("GPU", kind), ("TensorRT version", tensorrt.to_string())])
}

pub fn timings_name(platform: &Key) -> String {
    format!("{}.timings", platform.digest())
}

pub fn kernels_name(platform: &Key, plan: &[u8]) -> String {
    let key = platform.with("plan", blake3::hash(plan).to_string());
    format!("{}.kernels", key.digest())
}

/// The file that stands for the model in messages and in the cache.
pub fn model_path(spec: &ModelSpec) -> &Path {
    let engine = &spec.engine;
    let named = [
        &engine.onnx_file,
        &engine.legacy.model_file,
        &engine.custom_lib,
    ];
    let first = named.into_iter().flatten().next();
    first.map_or(Path::new("model"), PathBuf::as_path)
}

/// The hashes of the files that a build reads.
fn content(source: &Source, spec: &ModelSpec, sources: &Sources) -> Result<String> {
    let engine = &spec.engine;
    let mut files = Vec::new();
    if let (Some(path), Some(Ok(summary))) = (&engine.onnx_file, &sources.onnx) {
        files.push(path.clone());
        let external = summary.external_files.iter();
        files.extend(external.map(|file| path.with_file_name("").join(file)));
    }
    if !matches!(source, Source::Onnx(_)) {
        // A custom builder may read any of these.
        let legacy = &engine.legacy;
        let named = [
            &engine.custom_lib,
            &legacy.model_file,
            &legacy.proto_file,
            &legacy.uff_file,
            &legacy.tlt_encoded_model,
        ];
        let named = named.into_iter().flatten().cloned();
        let named = named.chain([legacy.custom_network_config.clone().into()]);
        files.extend(named.filter(|path| path.is_file()));
    }
    let hashes: Result<Vec<_>> = files.iter().map(|path| hash_file(path)).collect();
    Ok(hashes?.join(" "))
}

fn shapes(spec: &ModelSpec) -> String {
    let input = &spec.input;
    let batch = spec.engine.batch_size;
    format!("{batch} {:?} {:?}", input.infer_dims, input.order)
}

/// Whether a build for this config would read other bytes than the build with `key` did.
/// A model that is not there has not changed: engines are often deployed alone.
pub fn content_differs(key: &Key, spec: &ModelSpec, sources: &Sources) -> Result<bool> {
    let engine = &spec.engine;
    let names_model = engine.onnx_file.is_some() || engine.create_func.is_some();
    if !(names_model || engine.legacy.model_file.is_some()) || !model_path(spec).exists() {
        return Ok(false);
    }
    if let Some(Err(cause)) = &sources.onnx {
        return Err(cause.clone());
    }
    let Ok(Some(source)) = source(spec, sources) else {
        // The library that built the engine is not there.
        return Ok(false);
    };
    match content(&source, spec, sources) {
        Ok(content) => Ok(content != key.get(CONTENT)),
        // Its external weights are not there.
        Err(_) => Ok(!key.get(CONTENT).contains(&hash_file(model_path(spec))?)),
    }
}

/// Whether the build with `key` asked for this config's batch and picture sizes.
pub fn has_shapes_of(key: &Key, spec: &ModelSpec) -> bool {
    key.get(SHAPES) == shapes(spec)
}

fn precision_name(precision: Precision) -> &'static str {
    match precision {
        Precision::Fp32 => "fp32",
        Precision::Int8 => "int8",
        Precision::Fp16 => "fp16",
        Precision::Best => "best",
    }
}

fn source(spec: &ModelSpec, sources: &Sources) -> Result<Option<Source>> {
    let engine = &spec.engine;
    if let Some(custom) = &sources.library {
        if let Some(name) = &engine.create_func {
            let found = custom.engine_creator(name);
            let creator = found.map_err(|cause| cause.during("engine-create-func-name"))?;
            let name = name.clone();
            return Ok(Some(Source::Creator { creator, name }));
        }
        if let Some(creator) = custom.default_engine_creator() {
            let name = DEFAULT_CREATOR.into();
            return Ok(Some(Source::Creator { creator, name }));
        }
        if let Some(parser) = custom.model_parser() {
            return Ok(Some(Source::Parser(parser)));
        }
    } else if let (Some(library), Some(name)) = (&engine.custom_lib, &engine.create_func) {
        let library = library.display();
        if name != YOLO_CREATOR || engine.onnx_file.is_none() {
            return Err(error!(
                Model,
                "the engine is built by {name} in {library}, which does not exist"
            ));
        }
    }
    Ok(sources
        .onnx_file(spec)?
        .map(|path| Source::Onnx(path.to_owned())))
}

fn warn_of_ignored_types(
    spec: &ModelSpec,
    sources: &Sources,
    tensorrt: Version,
    loading: &Loading,
) {
    let engine = &spec.engine;
    let reason =
        format!("this {tensorrt} build is strongly typed, and takes precision from the ONNX file");
    if let Some(Ok(summary)) = &sources.onnx {
        let actual = match summary.weights {
            _ if summary.quantised => Some(Precision::Int8),
            Some(DataType::F16) => Some(Precision::Fp16),
            Some(_) => Some(Precision::Fp32),
            None => None,
        };
        let is_default = spec.rules.file_picks_precision;
        if let Some(actual) = actual.filter(|&actual| actual != engine.precision && !is_default) {
            loading.warn(format!(
                "network-mode asks for {}, but the engine runs in {}: {reason}",
                precision_name(engine.precision),
                precision_name(actual)
            ));
        }
    }
    let ignored = [
        (
            "int8-calib-file",
            engine.int8_calib_file.is_some()
                && matches!(engine.precision, Precision::Int8 | Precision::Best),
        ),
        (
            "the precision in layer-device-precision",
            !engine.layer_precisions.is_empty(),
        ),
        (
            "the type in output-io-formats",
            !engine.output_io_formats.is_empty(),
        ),
    ];
    for (key, _) in ignored.iter().filter(|(_, is_set)| *is_set) {
        loading.warn(format!("{key} has no effect: {reason}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn precision_flags_are_nvinfers() {
        let flags = |source, precision, calibration: &[u8]| {
            let recipe = Recipe {
                source,
                precision,
                strongly_typed: false,
                calibration: calibration.into(),
            };
            let Flags { fp16, int8 } = recipe.flags();
            [fp16, int8]
        };
        let onnx = || Source::Onnx("a.onnx".into());
        let creator = || Source::Creator {
            creator: EngineCreator::never_called(),
            name: "Create".into(),
        };
        assert_eq!(flags(onnx(), Precision::Fp32, b""), [false, false]);
        assert_eq!(flags(creator(), Precision::Fp16, b""), [true, false]);
        assert_eq!(flags(onnx(), Precision::Int8, b"scales"), [false, true]);
        assert_eq!(flags(creator(), Precision::Best, b"scales"), [true, true]);
        assert_eq!(flags(onnx(), Precision::Int8, b""), [true, true]);
        assert_eq!(flags(creator(), Precision::Int8, b""), [false, false]);
        assert_eq!(flags(creator(), Precision::Best, b""), [false, false]);
    }
}
