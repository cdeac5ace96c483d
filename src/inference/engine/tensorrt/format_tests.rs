//! Version 1 of the cache's format, with the keys and names that rsinfer 0.1.0 wrote. If one of
//! them changes, every user's engines are built again.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use super::recipe::{self, Recipe, Source};
use crate::description::config::{self, Config};
use crate::description::model_file::{Metadata, OnnxSummary};
use crate::description::spec::{self, ModelSpec, Request};
use crate::foreign::cuda::DeviceInfo;
use crate::foreign::custom::EngineCreator;
use crate::foreign::tensorrt::Version;
use crate::inference::engine::cache::{Cache, Key, Record};
use crate::inference::engine::{Loading, Sources};

/// The BLAKE3 hashes of the words that stand in for the files, and of no bytes.
const MODEL: &str = "ccca53791b024d98ee5d8c126d923e16f6cede945beb0b93c9abca301ed453e7";
const WEIGHTS: &str = "3edc5c4a5df8c79ef4f8dbdc373cd21ca041ccf39fe5693250d004092094dc4a";
const SCALES: &str = "db625e04cb9befecc0e6e1b90d5419851eeb3d50bdeac80e605b775dcf533b29";
const LIBRARY: &str = "39ccc15d0e0dc3b6aebcd94fbcead5aaa84d281bf6e4b46489f7eacfc83cb0bb";
const PLAN: &str = "29fde71e3ef298312227db745efc78ceb1c4e97c3a45f8e1f3f8680fa8a8f9ac";
const NOTHING: &str = "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262";

/// A config on a machine. Its folder has `model.onnx`, `weights`, `scales` and `library`.
struct Case {
    folder: tempfile::TempDir,
    spec: ModelSpec,
    onnx: OnnxSummary,
    tensorrt: Version,
}

impl Case {
    fn new(keys: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("model.onnx"), "model").unwrap();
        for word in ["weights", "scales", "library"] {
            fs::write(folder.path().join(word), word).unwrap();
        }
        Self {
            spec: spec_of(keys, &folder.path().join("config.txt")),
            folder,
            onnx: OnnxSummary {
                has_varying_sizes: false,
                metadata: Metadata::default(),
                weights: None,
                quantised: false,
                graph: Default::default(),
                external_files: Vec::new(),
            },
            tensorrt: Version::new(false, 100_300),
        }
    }

    fn sources(&self) -> Sources {
        Sources {
            library: None,
            absent_library: None,
            onnx: Some(Ok(self.onnx.clone())),
        }
    }

    fn recipe(&self) -> Recipe {
        let loading = Loading {
            cancelled: &AtomicBool::new(false),
            listener: &|_| {},
        };
        let recipe = Recipe::new(&self.spec, &self.sources(), self.tensorrt, &loading);
        recipe.unwrap().unwrap()
    }

    fn platform(&self) -> Key {
        let gpu = DeviceInfo {
            name: "NVIDIA H100 PCIe".into(),
            capability: 90,
            multiprocessors: 114,
            integrated: false,
            driver: 12_040,
        };
        recipe::platform(&gpu, self.tensorrt)
    }

    /// Asserts that `recipe` has the stored key, and finds the stored plan.
    #[track_caller]
    fn assert_finds(&self, recipe: &Recipe, stored: &Stored) {
        let key = recipe.key(&self.spec, &self.sources()).unwrap();
        let key = key.and(&self.platform());
        let cache = Cache::open(Some(self.folder.path())).unwrap();
        stored.write(&self.folder.path().join("v1"));

        let hash = blake3::Hash::from_hex(PLAN).unwrap();
        assert_eq!(cache.record_of(4, hash).unwrap().key, key);
        let entry = cache.entry(Record::new(recipe::model_path(&self.spec), key));
        assert_eq!(entry.read().unwrap(), b"plan");
    }
}

fn spec_of(keys: &str, path: &Path) -> ModelSpec {
    let keys = keys.replace(' ', "\n");
    let text = format!("[property]\nonnx-file=model.onnx\nnum-detected-classes=80\n{keys}");
    let file = config::parse(Config::default(), text.as_bytes(), path).unwrap();
    let request = Request::of_file(file);
    spec::resolve(&request, &Metadata::default()).unwrap().model
}

/// An entry as 0.1.0 wrote it.
struct Stored {
    name: &'static str,
    content: String,
    shapes: &'static str,
    options: String,
    tensorrt: &'static str,
}

impl Stored {
    fn new(name: &'static str, precision: &str) -> Self {
        Self {
            name,
            content: MODEL.into(),
            shapes: "1 None None",
            options: format!("{precision} strong=false [] [] dla=None calibration={NOTHING}"),
            tensorrt: "TensorRT 10.3.0",
        }
    }

    fn write(&self, folder: &Path) {
        let key = BTreeMap::from([
            ("GPU", "NVIDIA H100 PCIe sm_90 x114"),
            ("TensorRT version", self.tensorrt),
            ("model content", &self.content),
            ("options", &self.options),
            ("shapes", self.shapes),
        ]);
        let record = serde_json::json!({"model": "/models/model.onnx", "key": key});
        let checksum = blake3::Hash::from_hex(PLAN).unwrap();
        let plan = [&b"plan"[..], checksum.as_bytes()].concat();
        let stem = folder.join(self.name);
        fs::write(stem.with_extension("json"), record.to_string()).unwrap();
        fs::write(stem.with_extension("plan"), plan).unwrap();
    }
}

#[test]
fn a_plain_models_engine_is_found() {
    let case = Case::new("");
    case.assert_finds(
        &case.recipe(),
        &Stored::new("b64d455f083d9d15c8bf48315fa5b5fa", "Fp32"),
    );
}

/// The key has the batch that was asked for, so an engine that kept a fixed batch is found too.
#[test]
fn an_engine_for_a_batch_and_a_size_is_found() {
    let case = Case::new("batch-size=8 network-mode=2 infer-dims=3;480;640 network-input-order=1");
    let stored = Stored {
        shapes: "8 Some([3, 480, 640]) Some(Nhwc)",
        ..Stored::new("8019d54ac37e633b51cf65e5b307db90", "Fp16")
    };
    case.assert_finds(&case.recipe(), &stored);
}

#[test]
fn int8_without_a_calibration_cache_finds_its_fp16_engine() {
    let case = Case::new("network-mode=1");
    case.assert_finds(
        &case.recipe(),
        &Stored::new("ca09f53dbf570a05bbf1e63288bd8891", "Fp16"),
    );
}

/// A new build would get other precision flags, which are not in the key.
#[test]
fn a_quantised_models_engine_is_found() {
    let mut case = Case::new("network-mode=1");
    case.onnx.quantised = true;
    case.assert_finds(
        &case.recipe(),
        &Stored::new("e01733279c5f3b60e93e37463aebdc17", "Int8"),
    );
}

#[test]
fn a_calibrated_engine_with_types_of_its_own_is_found() {
    let case = Case::new(
        "network-mode=1 int8-calib-file=scales enable-dla=1 use-dla-core=1 \
         output-io-formats=out:fp16:chw layer-device-precision=head:fp32:gpu",
    );
    let stored = Stored {
        options: format!(
            "Int8 strong=false [IoFormat {{ tensor: \"out\", data_type: F16, format: 0 }}] \
             [LayerPrecision {{ layer: \"head\", data_type: F32, on_dla: false }}] dla=Some(1) \
             calibration={SCALES}"
        ),
        ..Stored::new("42191e5c8f65365eff745de04beb72ad", "Int8")
    };
    case.assert_finds(&case.recipe(), &stored);
}

#[test]
fn an_rtx_engine_with_external_weights_is_found_with_its_kernels() {
    let mut case = Case::new("");
    case.tensorrt = Version::new(true, 10_402);
    case.onnx.external_files = vec![case.folder.path().join("weights")];
    let stored = Stored {
        content: format!("{MODEL} {WEIGHTS}"),
        options: format!("Fp32 strong=true [] [] dla=None calibration={NOTHING}"),
        tensorrt: "TensorRT-RTX 1.4.2",
        ..Stored::new("5be8d79c634baea332546c5fb4f67a01", "Fp32")
    };
    case.assert_finds(&case.recipe(), &stored);
    assert_eq!(
        recipe::kernels_name(&case.platform(), b"plan"),
        "c7830aa3d6cb5d487abd616f468e8c3e.kernels"
    );
}

#[test]
fn a_custom_creators_engine_is_found() {
    let mut case = Case::new(
        "network-mode=2 workspace-size=2000 net-scale-factor=0.5 offsets=1;2;3 \
         model-color-format=1 cluster-mode=2",
    );
    let recipe = Recipe {
        source: Source::Creator {
            creator: EngineCreator::never_called(),
            name: "Create".into(),
        },
        ..case.recipe()
    };
    case.spec.engine.custom_lib = Some(case.folder.path().join("library"));
    case.spec.engine.create_func = Some("Create".into());
    let mut stored = Stored::new("25e30f45ae23711d87034417718f4ea1", "Fp16");
    stored.content = format!("{MODEL} {LIBRARY}");
    stored.options += " Some(\"Create\") LegacyModel { model_file: None, proto_file: None, \
        uff_file: None, tlt_encoded_model: None, tlt_model_key: \"\", uff_input_blob_name: \"\", \
        uff_input_order: 0, custom_network_config: \"\" } 2000 false [] \
        (0.5, [1.0, 2.0, 3.0], Bgr) (80, Some(Nms))";
    case.assert_finds(&recipe, &stored);
}

#[test]
fn the_timing_cache_keeps_its_name() {
    assert_eq!(
        recipe::timings_name(&Case::new("").platform()),
        "41d38bf848573d1fd598eeff92e6e9d2.timings"
    );
}
