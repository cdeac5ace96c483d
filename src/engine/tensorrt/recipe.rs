//! What an engine is built from, and everything else that decides its bytes.

use std::ffi::c_void;
use std::path::{Path, PathBuf};

use super::library::TensorRt;
use crate::config::{Config, Precision};
use crate::engine::cache::{Key, hash_file};
use crate::engine::{Loading, Sources};
use crate::error::{Result, error};
use crate::tensor::DataType;

/// DeepStream-Yolo's engine creator, which for an ONNX file does what our own builder does.
const YOLO_CREATOR: &str = "NvDsInferYoloCudaEngineGet";

pub enum Source {
    Creator {
        function: *mut c_void,
        takes_config: bool,
        name: String,
    },
    Parser(*mut c_void),
    Onnx(PathBuf),
}

pub struct Recipe {
    pub source: Source,
    /// `network-mode`, after int8 without a calibration cache has become fp16.
    pub precision: Precision,
    pub strongly_typed: bool,
    pub calibration: Vec<u8>,
}

impl Recipe {
    /// `None` where the config names nothing to build from.
    pub fn new(config: &Config, sources: &Sources, loading: &Loading) -> Result<Option<Self>> {
        let Some(source) = source(config, sources, loading)? else {
            return Ok(None);
        };
        let (engine, tensorrt) = (&config.engine, TensorRt::get()?);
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
            warn_of_ignored_types(config, sources, tensorrt, loading);
        } else if matches!(engine.precision, Precision::Int8 | Precision::Best) {
            recipe.read_calibration(config, sources, loading);
        }
        Ok(Some(recipe))
    }

    fn read_calibration(&mut self, config: &Config, sources: &Sources, loading: &Loading) {
        let cause = match config
            .engine
            .int8_calib_file
            .as_ref()
            .map(|path| (path, std::fs::read(path)))
        {
            Some((_, Ok(bytes))) if !bytes.is_empty() => return self.calibration = bytes,
            Some((path, Ok(_))) => format!("{} is empty", path.display()),
            Some((path, Err(cause))) => format!("{}: {cause}", path.display()),
            None => "int8-calib-file is not set".to_owned(),
        };
        // A custom creator may calibrate by itself, and a quantised model carries its own scales.
        let quantised = matches!(&sources.onnx, Some(Ok(summary)) if summary.quantised);
        if !quantised && !matches!(self.source, Source::Creator { .. }) {
            loading.warn(format!(
                "building in fp16, as int8 needs a calibration cache ({cause})"
            ));
            self.precision = Precision::Fp16;
        }
    }

    pub fn key(&self, config: &Config, sources: &Sources) -> Result<Key> {
        let engine = &config.engine;
        let mut files = Vec::new();
        if let (Some(path), Some(Ok(summary))) = (&engine.onnx_file, &sources.onnx) {
            files.push(path.clone());
            files.extend(
                summary
                    .external_files
                    .iter()
                    .map(|file| path.with_file_name("").join(file)),
            );
        }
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
            // A custom builder may read any of these.
            let legacy = &engine.legacy;
            let named = [
                &engine.custom_lib,
                &legacy.model_file,
                &legacy.proto_file,
                &legacy.uff_file,
                &legacy.tlt_encoded_model,
            ];
            let named = named
                .into_iter()
                .flatten()
                .cloned()
                .chain([legacy.custom_network_config.clone().into()]);
            files.extend(named.filter(|path| path.is_file()));
            let (input, decode) = (&config.input, &config.decode);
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
            (
                "model content",
                files
                    .iter()
                    .map(|path| hash_file(path))
                    .collect::<Result<Vec<_>>>()?
                    .join(" "),
            ),
            (
                "shapes",
                format!(
                    "{} {:?} {:?}",
                    engine.batch_size, config.input.infer_dims, config.input.order
                ),
            ),
            ("options", options),
        ]))
    }

    /// The file that stands for the model in messages and in the cache.
    pub fn model<'a>(&'a self, config: &'a Config) -> &'a Path {
        let engine = &config.engine;
        let named = [
            &engine.onnx_file,
            &engine.legacy.model_file,
            &engine.custom_lib,
        ];
        named
            .into_iter()
            .flatten()
            .next()
            .map_or(Path::new("model"), PathBuf::as_path)
    }

    /// Where nvinfer saves the engine. `model_name` is the one that a custom parser gave.
    pub fn nvinfer_path(&self, config: &Config, model_name: Option<PathBuf>) -> Option<PathBuf> {
        let engine = &config.engine;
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

fn precision_name(precision: Precision) -> &'static str {
    match precision {
        Precision::Fp32 => "fp32",
        Precision::Int8 => "int8",
        Precision::Fp16 => "fp16",
        Precision::Best => "best",
    }
}

fn source(config: &Config, sources: &Sources, loading: &Loading) -> Result<Option<Source>> {
    let engine = &config.engine;
    if let Some(custom) = &sources.library {
        // SAFETY: only addresses are taken.
        let find = |name: &str| unsafe { custom.library().symbol::<*mut c_void>(name) };
        if let Some(name) = &engine.create_func {
            let function = find(name).map_err(|cause| cause.during("engine-create-func-name"))?;
            return Ok(Some(Source::Creator {
                function,
                takes_config: true,
                name: name.clone(),
            }));
        }
        let name = "NvDsInferCudaEngineGet";
        if let Ok(function) = find(name) {
            return Ok(Some(Source::Creator {
                function,
                takes_config: false,
                name: name.into(),
            }));
        }
        if let Ok(function) = find("NvDsInferCreateModelParser") {
            return Ok(Some(Source::Parser(function)));
        }
    } else if let (Some(library), Some(name)) = (&engine.custom_lib, &engine.create_func) {
        let library = library.display();
        if name != YOLO_CREATOR || engine.onnx_file.is_none() {
            return Err(error!(
                Model,
                "the engine is built by {name} in {library}, which does not exist"
            ));
        }
        loading.warn(format!(
            "{library} does not exist, so the built-in equivalent of {name} builds the engine"
        ));
    }
    Ok(sources
        .onnx_file(config)?
        .map(|path| Source::Onnx(path.to_owned())))
}

fn warn_of_ignored_types(
    config: &Config,
    sources: &Sources,
    tensorrt: &TensorRt,
    loading: &Loading,
) {
    let engine = &config.engine;
    let reason =
        format!("this {tensorrt} build is strongly typed, and takes precision from the ONNX file");
    if let Some(Ok(summary)) = &sources.onnx {
        let actual = match summary.weights {
            _ if summary.quantised => Some(Precision::Int8),
            Some(DataType::F16) => Some(Precision::Fp16),
            Some(_) => Some(Precision::Fp32),
            None => None,
        };
        // With `model=` or a `decoder`, fp32 is only a default, and the file is meant to decide.
        let is_default = engine.precision == Precision::Fp32 && config.decode.layout.is_some();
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
