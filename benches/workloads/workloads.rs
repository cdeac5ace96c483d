//! What is measured: models, configs, feeds and contenders.

use std::path::{Path, PathBuf};

use crate::Options;
use crate::contender::{Contender, Role};

const IN_FLIGHT: usize = 8;
/// The default of nvstreammux's `buffer-pool-size`.
const MUXER_POOL: usize = 4;
/// 8 by 4 of 640 pixels, and the whole frame.
const TILES_OF_4K: u32 = 33;
/// Where the parser's library is absent, the built-in decoder for its function stands in.
const ABSENT_PARSER: &str = "custom-lib-path=absent/libnvdsinfer_custom_impl_Yolo.so";
const FACES: &str = "gie-unique-id=1\ndecoder=custom\nbox-columns=0-3\nscore-columns=4\n\
    box-format=xyxy\nbox-units=pixels\nkeypoint-columns=5-14\nkeypoint-shape=5;2\n\
    candidate-axis=first\nlanes=1";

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
        self.write_config(&self.keys, extra)
    }

    /// A config for the engine alone.
    pub fn engine_config(&self, extra: &str) -> tempfile::NamedTempFile {
        self.write_config("network-type=100", extra)
    }

    fn write_config(&self, keys: &str, extra: &str) -> tempfile::NamedTempFile {
        let file = tempfile::Builder::new().suffix(".txt").tempfile().unwrap();
        let text = format!(
            "[property]\nmodel-engine-file={}\nbatch-size={}\nnetwork-mode=2\nscaling-filter=1\n\
             net-scale-factor=0.0039215697906911373\n{keys}\n[property]\n{extra}\n",
            self.engine.display(),
            self.batch
        );
        std::fs::write(&file, text).unwrap();
        file
    }

    pub fn build_engine(&self) {
        // An engine of an earlier run may be of another model; the cache makes this cheap.
        _ = std::fs::remove_file(&self.engine);
        let config = self.engine_config(&format!(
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
    /// Batches of two frames, each with 1 to this many objects, in a fixed random order.
    Crowd(u32),
    /// Single frames of 3840x2160.
    Large,
    /// Single frames in system memory, which may be from the element's allocator.
    Host { is_pinned: bool },
    /// This many streams of single frames, each with an element of its own.
    Streams(u32),
    /// Batches of this many streams, decoded on the way.
    Decoded(u32),
}

pub struct Workload {
    pub name: &'static str,
    pub stages: Vec<Stage>,
    pub feed: Feed,
    /// The buffers that upstream has out at once, unless it is asked for more.
    pub in_flight: usize,
    /// Whether upstream is a file's decoder, which makes as many buffers as it is asked for.
    pub is_file: bool,
    /// What each of the feed's items becomes in the last element.
    pub items_each: u32,
    /// Whether each round is a start of its own.
    pub times_starts: bool,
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
    let detector_in = |onnx: &Path, batch| {
        let keys = format!(
            "gie-unique-id=1\nmodel-color-format=1\nnum-detected-classes=80\ncluster-mode=2\nclip-boxes=0\n\
             custom-lib-path={}\nparse-bbox-func-name=NvDsInferParseYolo\n[class-attrs-all]\npre-cluster-threshold=0.5\nnms-iou-threshold=0.45",
            options.parser.as_deref().unwrap_or(absent).display()
        );
        Stage::new(options, onnx, batch, keys)
    };
    let detector = |batch| detector_in(&options.detector, batch);
    let yolo = |batch| detector_in(&options.models.join("yolo.onnx"), batch);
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

    let ours = |label, keys| Contender::new(label, Role::Rsinfer(keys));
    let nvinfer = Contender::new("nvinfer", Role::Nvinfer);
    let rsinfer = ours("rsinfer", "");
    let one_lane = ours("rsinfer, 1 lane", "lanes=1");
    let two_lanes = ours("rsinfer, 2 lanes", "lanes=2");
    let three_lanes = ours("rsinfer, 3 lanes", "lanes=3");
    let bare = Contender::new("bare engine", Role::Bare);
    let elements = [nvinfer, rsinfer, one_lane, two_lanes];
    let usual = |extra: &[Contender]| [&elements, extra, &[bare]].concat();
    let built_in = ours("rsinfer, built-in decoder", ABSENT_PARSER);
    let workload = |name, stages, feed, contenders| Workload {
        name,
        stages,
        feed,
        in_flight: IN_FLIGHT,
        is_file: false,
        items_each: 1,
        times_starts: false,
        contenders,
    };
    let objects = |objects| Feed::Batches { frames: 8, objects };

    let isolated = ours("rsinfer, isolation=process", "isolation=process");
    let no_map = ours(
        "rsinfer, no probability map",
        "segmentation-probabilities=0",
    );
    let classifier = generated("classify32", 32, "network-type=1");
    let segmenter = generated("segment8", 8, "network-type=2\nnum-detected-classes=19");
    let mut all = vec![
        workload("detect1", vec![detector(1)], frames(1), usual(&[])),
        workload(
            "detect32",
            vec![detector(32)],
            frames(32),
            usual(&[built_in, isolated]),
        ),
        workload("yolo16", vec![yolo(16)], frames(16), usual(&[])),
        workload("classify32", vec![classifier], frames(32), usual(&[])),
        workload("crops", vec![crops(64)], objects(32), usual(&[])),
        workload(
            "segment8",
            vec![segmenter],
            frames(8),
            usual(&[three_lanes, no_map]),
        ),
    ];

    // Untidy pipelines.
    let batch_of_one = ours("rsinfer, batch-size=1", "batch-size=1");
    let from_host = |label, is_pinned| Contender {
        feed: Some(Feed::Host { is_pinned }),
        ..ours(label, "")
    };
    let upload = |label, is_pinned| Contender::new(label, Role::Upload { is_pinned });
    let hosts = vec![
        ours("rsinfer, device memory", "lanes=1"),
        from_host("rsinfer, its pinned memory", true),
        from_host("rsinfer, pageable memory", false),
        upload("pinned upload alone", true),
        upload("pageable upload alone", false),
    ];
    let faces = Stage::new(options, &options.models.join("faces.onnx"), 8, FACES.into());
    let aligned = generated(
        "crops",
        64,
        "network-type=1\nprocess-mode=2\nalign-keypoints=arcface",
    );
    let tiled = Stage {
        keys: yolo(16).keys + "\n[property]\ntile-size=640\n" + ABSENT_PARSER,
        ..yolo(16)
    };
    let small_classifier = || vec![generated("crops", 16, "network-type=1")];
    all.extend([
        Workload {
            in_flight: MUXER_POOL,
            ..workload(
                "detect1-pool4",
                vec![detector(1)],
                frames(1),
                vec![nvinfer, rsinfer, bare],
            )
        },
        Workload {
            is_file: true,
            ..workload(
                "file16",
                vec![yolo(16)],
                frames(1),
                vec![nvinfer, rsinfer, batch_of_one, bare],
            )
        },
        workload(
            "yolo1",
            vec![yolo(1)],
            frames(1),
            vec![nvinfer, rsinfer, bare],
        ),
        workload(
            "crowd",
            vec![crops(64)],
            Feed::Crowd(32),
            vec![nvinfer, rsinfer, two_lanes, bare],
        ),
        workload("system-memory", vec![detector(1)], frames(1), hosts),
        workload("fixed16", small_classifier(), frames(16), vec![rsinfer]),
        workload(
            "varying16",
            small_classifier(),
            Feed::Varying(16),
            vec![nvinfer, rsinfer, bare],
        ),
        Workload {
            items_each: 32,
            ..workload(
                "aligned",
                vec![faces, aligned],
                frames(8),
                vec![one_lane, rsinfer, bare],
            )
        },
        Workload {
            items_each: TILES_OF_4K,
            ..workload(
                "tiles",
                vec![tiled],
                Feed::Large,
                vec![one_lane, rsinfer, bare],
            )
        },
        Workload {
            times_starts: true,
            ..workload(
                "start",
                vec![detector(1)],
                frames(1),
                vec![nvinfer, rsinfer],
            )
        },
    ]);

    // Scaling.
    let shared = ours("rsinfer, shared", "model-instance-id=bench");
    all.extend([
        workload("crops320", vec![crops(64)], objects(320), vec![rsinfer]),
        workload(
            "shared16",
            vec![detector(16)],
            Feed::Streams(16),
            vec![shared, bare],
        ),
    ]);
    if options.video.is_some() {
        let decoders = Contender::new("decoders alone", Role::Feeder);
        let beside =
            |label, is_engines_rate| Contender::new(label, Role::Neighbours { is_engines_rate });
        let contenders = vec![
            nvinfer,
            rsinfer,
            decoders,
            bare,
            beside("decoders beside the bare engine", false),
            beside("bare engine beside the decoders", true),
        ];
        let stages = vec![detector(16), crops(16)];
        all.push(workload(
            "end-to-end",
            stages,
            Feed::Decoded(16),
            contenders,
        ));
    }
    all
}
