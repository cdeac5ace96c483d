//! What is measured: models, configs, feeds and contenders.

use std::path::{Path, PathBuf};

use crate::Options;
use crate::contender::{Contender, Role};

const IN_FLIGHT: usize = 8;
/// The default of nvstreammux's `buffer-pool-size`.
const MUXER_POOL: usize = 4;

/// One element's model and config.
pub struct Stage {
    onnx: PathBuf,
    pub engine: PathBuf,
    pub batch: u32,
    keys: String,
}

impl Stage {
    fn new(options: &Options, onnx: &Path, batch: u32, keys: String) -> Self {
        let local = options.models.join(onnx.file_name().unwrap());
        if local != onnx {
            // Other contenders may be reading the copy.
            let copy = tempfile::NamedTempFile::new_in(&options.models).unwrap();
            std::fs::write(&copy, std::fs::read(onnx).unwrap()).unwrap();
            copy.persist(&local).unwrap();
        }
        let engine = format!("{}_b{batch}_gpu0_fp16.engine", local.display()).into();
        Self {
            onnx: local,
            engine,
            batch,
            keys,
        }
    }

    /// The config that every contender gets, with `extra` keys for some of rsinfer's rows.
    pub fn config(&self, extra: &str) -> tempfile::NamedTempFile {
        let file = tempfile::Builder::new().suffix(".txt").tempfile().unwrap();
        let text = format!(
            "[property]\nmodel-engine-file={}\nbatch-size={}\nnetwork-mode=2\nscaling-filter=1\n\
             net-scale-factor=0.0039215697906911373\n{}\n[property]\n{extra}\n",
            self.engine.display(),
            self.batch,
            self.keys
        );
        std::fs::write(&file, text).unwrap();
        file
    }

    pub fn build_engine(&self) {
        // An engine of an earlier run may be of another model; the cache makes this cheap.
        _ = std::fs::remove_file(&self.engine);
        let config = self.config(&format!(
            "onnx-file={}\nbackend=tensorrt\nlanes=1",
            self.onnx.display()
        ));
        gstrsinfer::Model::from_config(config.path()).unwrap();
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Feed {
    /// Batches of this many frames, each with this many objects.
    Batches { frames: u32, objects: u32 },
    /// Batches of 1 to this many frames, in a fixed random order.
    Varying(u32),
    /// This many streams of single frames, each with an element of its own.
    Streams(u32),
    /// Batches of this many streams, decoded on the way.
    Decoded(u32),
}

pub struct Workload {
    pub name: &'static str,
    pub stages: Vec<Stage>,
    pub feed: Feed,
    /// The buffers that upstream has out at once.
    pub in_flight: usize,
    pub contenders: Vec<Contender>,
}

impl Workload {
    pub fn needs_parser(&self) -> bool {
        self.stages
            .iter()
            .any(|stage| stage.keys.contains("parse-bbox-func-name"))
    }
}

pub fn all(options: &Options) -> Vec<Workload> {
    let absent = Path::new("absent/libnvdsinfer_custom_impl_Yolo.so");
    let detector = |batch| {
        let keys = format!(
            "gie-unique-id=1\nmodel-color-format=1\nnum-detected-classes=80\ncluster-mode=2\nclip-boxes=0\n\
             custom-lib-path={}\nparse-bbox-func-name=NvDsInferParseYolo\n[class-attrs-all]\npre-cluster-threshold=0.5\nnms-iou-threshold=0.45",
            options.parser.as_deref().unwrap_or(absent).display()
        );
        Stage::new(options, &options.detector, batch, keys)
    };
    let generated = |name: &str, batch, keys: &str| {
        let labels = options.models.join(format!("{name}-labels.txt"));
        let keys = format!(
            "gie-unique-id=2\nlabelfile-path={}\n{keys}",
            labels.display()
        );
        Stage::new(
            options,
            &options.models.join(format!("{name}.onnx")),
            batch,
            keys,
        )
    };
    let crops = |batch| generated("crops", batch, "network-type=1\nprocess-mode=2");
    let frames = |frames| Feed::Batches { frames, objects: 0 };

    let row = |label, role| Contender { label, role };
    let ours = |label, keys| row(label, Role::Rsinfer(keys));
    let (nvinfer, rsinfer, bare) = (
        row("nvinfer", Role::Nvinfer),
        ours("rsinfer", ""),
        row("bare engine", Role::Bare),
    );
    let one_lane = ours("rsinfer, 1 lane", "lanes=1");
    let usual = |extra: &[Contender]| {
        [
            &[nvinfer, rsinfer, one_lane],
            extra,
            &[bare, row("feeder alone", Role::Feeder)],
        ]
        .concat()
    };
    let built_in = ours(
        "rsinfer, built-in decoder",
        "custom-lib-path=absent/libnvdsinfer_custom_impl_Yolo.so",
    );
    let no_graphs = ours("rsinfer, no graphs", "cuda-graphs=0");
    let no_map = ours(
        "rsinfer, no probability map",
        "segmentation-probabilities=0",
    );
    let shared = ours("rsinfer, shared", "model-instance-id=bench");

    let workload = |name, stages, feed, contenders| Workload {
        name,
        stages,
        feed,
        in_flight: IN_FLIGHT,
        contenders,
    };
    let mut all = vec![
        workload(
            "detect1",
            vec![detector(1)],
            frames(1),
            usual(&[built_in, no_graphs]),
        ),
        Workload {
            in_flight: MUXER_POOL,
            ..workload(
                "detect1-pool4",
                vec![detector(1)],
                frames(1),
                vec![nvinfer, rsinfer],
            )
        },
        workload(
            "detect32",
            vec![detector(32)],
            frames(32),
            usual(&[built_in]),
        ),
        workload(
            "classify32",
            vec![generated("classify32", 32, "network-type=1")],
            frames(32),
            usual(&[]),
        ),
        workload(
            "crops",
            vec![crops(64)],
            Feed::Batches {
                frames: 8,
                objects: 32,
            },
            usual(&[]),
        ),
        workload(
            "segment8",
            vec![generated(
                "segment8",
                8,
                "network-type=2\nnum-detected-classes=19",
            )],
            frames(8),
            usual(&[no_map]),
        ),
        workload(
            "crops320",
            vec![crops(64)],
            Feed::Batches {
                frames: 8,
                objects: 320,
            },
            vec![rsinfer],
        ),
        workload("detect8", vec![detector(8)], frames(8), vec![rsinfer]),
        workload("detect80", vec![detector(80)], frames(80), vec![rsinfer]),
        workload(
            "varying16",
            vec![generated("crops", 16, "network-type=1")],
            Feed::Varying(16),
            vec![rsinfer, bare],
        ),
        workload(
            "separate16",
            vec![detector(1)],
            Feed::Streams(16),
            vec![one_lane],
        ),
        workload(
            "shared16",
            vec![detector(16)],
            Feed::Streams(16),
            vec![shared, bare],
        ),
    ];
    if options.video.is_some() {
        all.push(workload(
            "end-to-end",
            vec![detector(16), crops(16)],
            Feed::Decoded(16),
            vec![nvinfer, rsinfer, row("decoders alone", Role::Feeder)],
        ));
    }
    all
}
