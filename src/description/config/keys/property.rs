//! The keys of `[property]`.

use std::time::Duration;

use strum::VariantArray;

use super::Trait::{Before, Model, Only, Ours};
use super::Use::*;
use super::{Section, Table, compound, section};
use crate::description::config::{
    Backend, ClusterMode, ColourFormat, Config, Hardware, Isolation, Layout, NetworkType,
    Precision, ProcessMode, Sampling, TensorOrder,
};
use crate::description::layouts::{Activation, Axis, Background, Blank, BoxFormat, Units};
use crate::description::model_file::MAX_CLASSES;

pub const PROPERTY: Table<Config> = &[
    MODEL, RUNNING, SELECT, PARTS, INPUT, DECODE, ROWS, OUTPUT, OLDER,
];

const ORDERS: &[(i32, TensorOrder)] = &[(0, TensorOrder::Nchw), (1, TensorOrder::Nhwc)];

const MODEL: Section<Config> = section! {
    "Model and engine", |c, v|
    "onnx-file" [] "path", "", "The model." => c.engine.onnx_file = v.path()?;
    "model-engine-file" [] "path", "", "A TensorRT engine, used in place of a build if it fits."
        => c.engine.engine_file = v.path()?;
    "backend" [Ours] "auto, tensorrt, cpu", "auto",
        "`auto` is TensorRT where that can run, else ONNX Runtime on the CPU."
        => c.engine.backend = v.named([
            ("auto", Backend::Auto), ("tensorrt", Backend::TensorRt), ("cpu", Backend::Cpu),
        ])?;
    "gpu-id" [] "integer", "0", "The CUDA device." => c.engine.gpu_id = v.count()?;
    "batch-size" [] "1 to 1024", "1", "The most frames or objects in one run."
        => c.engine.batch_size = v.within(1..=1024)?;
    "network-mode" [] "0 to 3", "0",
        "Precision of a build: 0 fp32, 1 int8, 2 fp16, 3 int8 and fp16."
        => c.engine.precision = v.numbered(&[
            (0, Precision::Fp32), (1, Precision::Int8), (2, Precision::Fp16), (3, Precision::Best),
        ])?;
    "int8-calib-file" [] "path", "", "The calibration cache for int8."
        => c.engine.int8_calib_file = v.path()?;
    "strongly-typed" [] "flag", "0", "Takes every precision from the ONNX file."
        => c.engine.strongly_typed = v.flag()?;
    "layer-device-precision" [] "list", "",
        "Entries of `layer:type:device`, with fp32, fp16 or int8, and gpu or dla."
        => c.engine.layer_precisions = compound::layer_precisions(v)?;
    "output-io-formats" [] "list", "",
        "Entries of `tensor:type:format`, with fp32, fp16, int32 or int8, and chw, chw2, chw4, \
         hwc8, chw16 or chw32."
        => c.engine.output_io_formats = compound::io_formats(v)?;
    "output-blob-names" [] "list", "", "Outputs that should exist. It selects and orders nothing."
        => c.engine.output_blob_names = v.texts()?;
    "workspace-size" [] "MiB", "0", "Builder workspace. 0 leaves it to TensorRT."
        => c.engine.workspace_mib = v.integer()?.try_into().unwrap_or(0);
    "force-implicit-batch-dim" [] "flag", "0", "For models from before explicit batch dimensions."
        => c.engine.force_implicit_batch = v.flag()?;
    "enable-dla" [] "flag", "0", "Builds for the DLA, with the GPU as fallback."
        => c.engine.enable_dla = v.flag()?;
    "use-dla-core" [] "integer", "0", "The DLA core."
        => c.engine.dla_core = v.integer()?.try_into().unwrap_or(0);
    "custom-lib-path" [] "path", "", "A library of parsers, engine creators or TensorRT plugins."
        => c.engine.custom_lib = v.path()?;
    "engine-create-func-name" [] "symbol", "", "The library's function that builds the engine."
        => c.engine.create_func = v.name()?;
    "custom-network-config" [] "text", "",
        "Passed to that function as written: a path here starts from the working directory."
        => c.engine.legacy.custom_network_config = v.text()?;
    "engine-cache" [Ours] "flag", "1", "Keeps built engines, so that each is built once."
        => c.engine.cache = v.flag()?;
    "engine-cache-dir" [Ours] "path", "", "Where; by default `rsinfer` in the user's cache folder."
        => c.engine.cache_dir = v.path()?;
};

const RUNNING: Section<Config> = section! {
    "Running", |c, v|
    "gie-unique-id" [] "integer, not 0", "15", "Marks this element's results."
        => c.element.unique_id = compound::unique_id(v)?;
    "lanes" [Ours] "0 to 16", "0",
        "Runs in flight at once. 0 adds them under load, while that pays."
        => c.engine.lanes = v.within(0..=16)?;
    "cuda-graphs" [Ours] "flag", "",
        "Replays each run as a CUDA graph. By default it does, unless the engine has an \
         unknown plugin."
        => c.engine.cuda_graphs = Some(v.flag()?);
    "gpu-decode" [Ours] "flag", "1", "Runs built-in decoders on the GPU."
        => c.decode.gpu_decode = v.flag()?;
    "model-instance-id" [Ours] "text", "",
        "Elements with the same id share one engine and batch across their streams."
        => c.element.model_instance_id = v.name()?;
    "batch-timeout" [Ours] "microseconds", "5000", "How long a shared batch waits to fill."
        => c.element.batch_timeout = Duration::from_micros(v.count()?.into());
    "isolation" [Ours] "none, process", "none",
        "`process` runs the model and its custom library in a worker, which restarts after a crash."
        => c.engine.isolation = v.named([
            ("none", Isolation::None), ("process", Isolation::Process),
        ])?;
    "worker-timeout" [Ours] "1 to 3600 seconds", "30",
        "A worker that finishes no batch for this long is restarted."
        => c.engine.worker_timeout = Duration::from_secs(v.within(1..=3600)?.into());
    "worker-restarts" [Ours] "0 to 1000", "30",
        "The most restarts within a minute. One more is an error."
        => c.engine.worker_restarts = v.within(0..=1000)?;
    "warmup-engine" [] "flag", "0", "Runs the engine at start, before the first buffer."
        => c.engine.warmup = v.flag()?;
    "stabilize-buffer-count" [] "integer", "0", "Drops this many buffers at start."
        => c.element.stabilize_buffer_count = v.count()?;
};

const SELECT: Section<Config> = section! {
    "What is inferred", |c, v|
    "process-mode" [] "1, 2", "1", "1 frames, 2 the objects that an earlier element found."
        => c.select.mode = v.numbered(&[(1, ProcessMode::Primary), (2, ProcessMode::Secondary)])?;
    "input-tensor-from-meta" [] "flag", "0", "Takes nvdspreprocess's tensors instead of either."
        => c.element.input_tensor_from_meta = v.flag()?;
    "interval" [Only(Frames)] "integer", "0", "Buffers skipped after each inferred one, in mode 1."
        => c.select.interval = v.count()?;
    "live" [Ours] "flag", "0",
        "A model that cannot keep up infers the newest buffer, and passes the others on."
        => c.element.is_live = v.flag()?;
    "operate-on-gie-id" [Only(Objects)] "integer", "-1",
        "Only objects from this element. -1 is any."
        => c.select.operate_on_gie_id = Some(v.integer()?).filter(|&id| id >= 0);
    "operate-on-class-ids" [Only(Objects)] "integers", "-1",
        "Only objects of these classes. -1 is any."
        => c.select.operate_on_class_ids = compound::classes(v)?;
    "input-object-min-width" [Only(Objects)] "pixels", "0", "Narrower objects are skipped."
        => c.select.min_size[0] = v.count()?;
    "input-object-min-height" [Only(Objects)] "pixels", "0", "Shorter objects are skipped."
        => c.select.min_size[1] = v.count()?;
    "input-object-max-width" [Only(Objects)] "pixels", "0",
        "Wider objects are skipped. 0 is unlimited."
        => c.select.max_size[0] = v.count()?;
    "input-object-max-height" [Only(Objects)] "pixels", "0",
        "Taller objects are skipped. 0 is unlimited."
        => c.select.max_size[1] = v.count()?;
    "secondary-reinfer-interval" [Only(Objects)] "frames", "",
        "A tracked object is inferred again after this long. When absent, a classifier waits \
         until the object has grown by a fifth, and a detector runs on every frame."
        => c.select.reinfer_interval =
            Some(v.integer()?).filter(|&frames| frames != i32::MAX).map(i32::cast_unsigned);
    "classifier-async-mode" [] "flag", "0",
        "A secondary classifier lets buffers pass, and labels tracked objects on a later frame."
        => c.select.classifier_async = v.flag()?;
};

const PARTS: Section<Config> = section! {
    "Tiles, regions and crops", |c, v|
    "regions" [Ours, Only(Frames)] "list", "",
        "A primary infers on these [rectangles](tiles.md), each as `left,top,width,height`."
        => c.select.tiling.regions = compound::regions(v)?;
    "tile-size" [Ours, Only(Frames)] "W;H", "",
        "Cuts the frame, or each region, into tiles of so many of its pixels."
        => c.select.tiling.tile_size = Some(compound::tile_size(v)?);
    "tile-overlap" [Ours, Only(Tiles)] "0 to 0.9", "0.2",
        "The share of a tile's side that its neighbour sees too."
        => c.select.tiling.overlap = compound::up_to(v, 0.9)?;
    "tile-whole-frame" [Ours, Only(Tiles)] "flag", "1",
        "Also infers on the whole frame or region, for the large objects."
        => c.select.tiling.adds_whole = v.flag()?;
    "crop-follows-angle" [Ours, Model, Only(Objects)] "flag", "",
        "Shows the model a turned box upright. When absent, it is on with a `decoder`."
        => c.input.crop.follows_angle = Some(v.flag()?);
    "crop-margin" [Ours, Model, Only(Objects)] "0 to 4", "0",
        "Adds this share of an object's width and height on each side."
        => c.input.crop.margin = compound::up_to(v, 4.0)?;
    "align-keypoints" [Ours, Model, Only(Objects)] "arcface, or a list", "",
        "Turns and scales an object until its keypoints lie nearest to these points, each as \
         `x,y` in the network's pixels."
        => c.input.crop.template = Some(compound::template(v)?);
};

const INPUT: Section<Config> = section! {
    "Input", |c, v|
    "infer-dims" [Model] "C;H;W", "", "The input's size, in this order even for NHWC."
        => c.input.infer_dims = compound::dims(v.counts("C;H;W")?)?;
    "network-input-order" [Model] "0, 1", "", "0 NCHW, 1 NHWC. When absent, the shape decides."
        => c.input.order = Some(v.numbered(ORDERS)?);
    "model-color-format" [Model] "0 to 2", "0", "0 RGB, 1 BGR, 2 grey."
        => c.input.colour = v.numbered(&[
            (0, ColourFormat::Rgb), (1, ColourFormat::Bgr), (2, ColourFormat::Grey),
        ])?;
    "net-scale-factor" [Model] "number", "1",
        "The network gets `(factor * (pixel - offset) - mean) / std`. A factor of 0 or less is \
         1, without offsets."
        => c.input.scale = v.float()? as f32;
    "offsets" [Model] "numbers", "", "`offset` for each channel, in the network's order."
        => c.input.offsets = v.channels()?;
    "mean-file" [] "path", "", "`offset` for each pixel, as a PPM picture. It overrides `offsets`."
        => c.input.mean_file = v.path()?;
    "input-mean" [Ours, Model] "numbers", "", "`mean` for each channel; 0 when absent."
        => c.input.mean = v.channels()?;
    "input-std" [Ours, Model] "numbers", "", "`std` for each channel; 1 when absent."
        => c.input.deviation = compound::deviations(v)?;
    "maintain-aspect-ratio" [Model] "flag", "0",
        "Pads at the right or bottom instead of stretching."
        => c.input.maintain_aspect_ratio = v.flag()?;
    "symmetric-padding" [Model] "flag", "0", "Centres the picture in that padding."
        => c.input.symmetric_padding = v.flag()?;
    "fill-height" [Ours, Model] "flag", "0",
        "With that padding, squeezes a picture that is too wide instead of shrinking it. For text."
        => c.input.fills_height = v.flag()?;
    "centre-crop" [Ours, Model] "0 to 1", "0",
        "Takes this share of the largest centred box of the network's shape, in place of \
         stretching or padding. 0 is off."
        => c.input.centre_crop = Some(compound::up_to(v, 1.0)?).filter(|&share| share > 0.0);
    "pad-value" [Ours, Model] "0 to 255", "0", "The pixel value of the padding."
        => c.input.pad_value = v.within(0..=255)? as u8;
    "scaling-filter" [Model] "0 to 6", "6",
        "1 bilinear, 2 cubic, 3 super-sampling, 4 Lanczos; 0 and 6 nearest. 5 is nearest too, \
         with a warning."
        => c.input.filter = compound::filter(v)?;
    "sampling" [Ours, Model] "nvinfer, half-pixel", "nvinfer",
        "`half-pixel` is the bilinear scaling of OpenCV and PyTorch, whatever `scaling-filter` \
         says."
        => c.input.sampling =
            v.named([("nvinfer", Sampling::Nvinfer), ("half-pixel", Sampling::HalfPixel)])?;
    "scaling-compute-hw" [] "0 to 2", "0",
        "What copies Jetson's surface arrays: 0 the board's default, 1 the GPU, 2 the VIC. \
         Scaling runs where the model runs."
        => c.element.copy_hardware = v.numbered(&[
            (0, Hardware::Default), (1, Hardware::Gpu), (2, Hardware::Vic),
        ])?;
    "extra-inputs" [Ours, Model] "list", "",
        "Fills the other inputs: `name:frame-size`, `name:network-size` (both width, height), \
         `name:1.5` for every element, or `name:1,2` for each."
        => c.input.extra_inputs = compound::extra_inputs(v)?;
};

const DECODE: Section<Config> = section! {
    "Decoding", |c, v|
    "decoder" [Ours, Model] "name", "",
        "`auto`, or one of the [built-in decoders](models.md#decoders), which then decides the \
         network type. `auto` gives way to a custom parser and to network type 100."
        => c.decode.layout = Some(v.named(Layout::VARIANTS.iter().map(|&it| (it, it)))?);
    "network-type" [Only(OwnType)] "0 to 3, 100", "0",
        "0 detector, 1 classifier, 2 segmentation, 3 instance masks, 100 no decoding."
        => c.decode.network_type = v.numbered(&[
            (0, NetworkType::Detector), (1, NetworkType::Classifier),
            (2, NetworkType::Segmentation), (3, NetworkType::InstanceSegmentation),
            (100, NetworkType::Other),
        ])?;
    "num-detected-classes" [Model] "integer", "0",
        "Needed by types 0, 2 and 3. A `decoder` takes it from the model when absent."
        => c.decode.num_classes = v.within(0..=MAX_CLASSES)?;
    "labelfile-path" [] "path", "", "The class names." => c.decode.label_file = v.path()?;
    "cluster-mode" [Model, Only(Boxes)] "0 to 4", "",
        "0 NMS with `topk` 20 and IoU 0.5 for every class, 1 DBSCAN, 2 NMS, 3 DBSCAN then NMS, \
         4 none. When absent it is NMS, unless the `decoder` needs none."
        => c.decode.cluster_mode = Some(v.numbered(&[
            (0, ClusterMode::GroupRectangles), (1, ClusterMode::Dbscan), (2, ClusterMode::Nms),
            (3, ClusterMode::Hybrid), (4, ClusterMode::None),
        ])?);
    "class-agnostic-nms" [Ours, Model, Only(Nms)] "flag", "0",
        "Boxes of different classes suppress each other."
        => c.decode.class_agnostic_nms = v.flag()?;
    "filter-out-class-ids" [Model, Only(Boxes)] "integers", "",
        "Boxes of these classes are dropped."
        => c.decode.filter_out_class_ids = compound::classes(v)?;
    "keep-classes" [Ours, Only(Boxes)] "names", "", "Only boxes of these classes are kept."
        => c.decode.class_filter.kept = v.texts()?.into_iter().collect();
    "drop-classes" [Ours, Only(Boxes)] "names", "", "Boxes of these classes are dropped."
        => c.decode.class_filter.dropped = v.texts()?.into_iter().collect();
    "crop-objects-to-roi-boundary" [Only(Boxes)] "flag", "0",
        "Trims boxes to the `roi-*-offset` bands instead of dropping them."
        => c.decode.crop_to_roi_boundary = v.flag()?;
    "clip-boxes" [Ours, Model, Only(Boxes)] "flag", "1",
        "Cuts boxes at the frame's edge. 0 shifts or drops them as nvinfer does, for comparisons."
        => c.decode.clip_boxes = v.flag()?;
    "keypoint-shape" [Ours, Model, Only(Keypoints)] "K;2 or K;3", "",
        "Keypoints per object, and values per keypoint."
        => c.decode.keypoint_shape = Some(compound::keypoint_shape(v)?);
    "classifier-threshold" [Model, Only(Classes)] "number", "0",
        "The best class must score above it."
        => c.decode.classifier_threshold = v.not_negative()?;
    "activation" [Ours, Model, Only(BuiltInScores)] "none, sigmoid, softmax", "",
        "Turns a model's scores into probabilities. When absent, a `decoder` \
         [picks it](models.md#classifiers)."
        => c.decode.row_keys.activation = Some(v.named([
            ("none", Activation::None), ("sigmoid", Activation::Sigmoid),
            ("softmax", Activation::Softmax),
        ])?);
    "classifier-softmax" [Ours, Model, Only(BuiltInClasses)] "flag", "",
        "1 is `activation=softmax`, and 0 is `none`."
        => c.decode.row_keys.activation =
            Some(if v.flag()? { Activation::Softmax } else { Activation::None });
    "classifier-multi-label" [Ours, Model, Only(BuiltInClasses)] "flag", "",
        "Reports every class above the threshold, which is then 0.5 unless it is set. When absent, \
         it is on for a sigmoid."
        => c.decode.multi_label = Some(v.flag()?);
    "classifier-top-k" [Ours, Model, Only(BuiltInClasses)] "integer", "",
        "The most classes reported for each output, best first. When absent it is 1, or all with \
         `classifier-multi-label`."
        => c.decode.top_classes = Some(v.within(1..=MAX_CLASSES)?);
    "ctc-blank" [Ours, Model, Only(Decoder(Layout::Ctc))] "first, last", "",
        "The symbol that stands for no character. When absent, the trial run shows it."
        => c.decode.blank = Some(v.named([("first", Blank::First), ("last", Blank::Last)])?);
    "text-unclip-ratio" [Ours, Model, Only(Decoder(Layout::DbText))] "0 to 10", "1.5",
        "How far a line's box reaches beyond the core that the model marks."
        => c.decode.text_growth = compound::up_to(v, 10.0)?;
    "normalise-embedding" [Ours, Model, Only(Decoder(Layout::Embedding))] "flag", "0",
        "Scales the vector to a length of 1."
        => c.decode.normalises_embedding = v.flag()?;
    "segmentation-threshold" [Model, Only(PixelsOrMasks)] "number", "0",
        "A pixel's best class must score above it. With a `decoder`, 0 means 0.5 for a mask, and \
         0.3 for `db-text`."
        => c.decode.segmentation_threshold = v.not_negative()?;
    "segmentation-output-order" [Model, Only(Pixels)] "0, 1", "0", "0 NCHW, 1 NHWC."
        => c.decode.segmentation_order = v.numbered(ORDERS)?;
    "segmentation-probabilities" [Ours, Model, Only(Pixels)] "flag", "1",
        "Attaches the scores beside the class map. 0 saves their copy to the host."
        => c.decode.segmentation_probabilities = v.flag()?;
    "parse-bbox-func-name" [Only(Parser(NetworkType::Detector))] "symbol", "",
        "The custom library's box parser."
        => c.decode.bbox_func = v.name()?;
    "parse-bbox-instance-mask-func-name" [Only(Parser(NetworkType::InstanceSegmentation))] "symbol", "",
        "Its instance mask parser."
        => c.decode.mask_func = v.name()?;
    "parse-classifier-func-name" [Only(Parser(NetworkType::Classifier))] "symbol", "",
        "Its classifier parser."
        => c.decode.classifier_func = v.name()?;
    "parse-segmentation-func-name" [Only(Parser(NetworkType::Segmentation))] "symbol", "",
        "Its segmentation parser."
        => c.decode.segmentation_func = v.name()?;
    "zero-parser-angle" [Ours, Only(BoxParser)] "flag", "",
        "1 ignores the angles from a box parser, and 0 trusts them. When absent, they count if \
         they are [the model's own](parsers.md#angles)."
        => c.decode.zero_parser_angle = Some(v.flag()?);
};

const ROWS: Section<Config> = section! {
    "A detector's rows", |c, v|
    "box-columns" [Ours, Model, Only(CustomRows)] "columns", "",
        "The four values of a box, for [`decoder=custom`](models.md#describe-any-detector). \
         Columns count from 0, as in `4`, `0-3`, `5-` or, with their output, `boxes:0-3`."
        => c.decode.row_keys.boxes = Some(compound::columns(v)?);
    "score-columns" [Ours, Model, Only(CustomRows)] "columns", "",
        "A score for each class, or with `class-column` the one score."
        => c.decode.row_keys.scores = Some(compound::columns(v)?);
    "class-column" [Ours, Model, Only(CustomRows)] "columns", "", "The number of the class."
        => c.decode.row_keys.class = Some(compound::columns(v)?);
    "objectness-column" [Ours, Model, Only(CustomRows)] "columns", "", "Multiplies the best score."
        => c.decode.row_keys.objectness = Some(compound::columns(v)?);
    "angle-column" [Ours, Model, Only(CustomRows)] "columns", "",
        "Radians, clockwise about the box's centre."
        => c.decode.row_keys.angle = Some(compound::columns(v)?);
    "keypoint-columns" [Ours, Model, Only(CustomRows)] "columns", "",
        "Keypoints as in `keypoint-shape`, with the boxes' units and order of x and y."
        => c.decode.row_keys.keypoints = Some(compound::columns(v)?);
    "candidate-axis" [Ours, Model, Only(CustomRowsOrText)] "first, last", "",
        "The dimension that counts the candidates, or `ctc`'s steps. When absent, the sizes decide."
        => c.decode.row_keys.candidate_axis =
            Some(v.named([("first", Axis::First), ("last", Axis::Last)])?);
    "box-format" [Ours, Model, Only(BuiltInBoxes)] "xyxy, yxyx, cxcywh, cycxhw, xywh, yxhw", "",
        "Two corners, the centre and the size, or a corner and the size. It overrides a decoder's \
         own, as do the next two."
        => c.decode.row_keys.format = Some(v.named(BoxFormat::NAMED)?);
    "box-units" [Ours, Model, Only(BuiltInBoxes)] "pixels, fractions", "",
        "Whether the network's picture spans its pixels, or 0 to 1."
        => c.decode.row_keys.units =
            Some(v.named([("pixels", Units::Pixels), ("fractions", Units::Fractions)])?);
    "background-class" [Ours, Model, Only(BuiltInBoxes)] "none, first, last", "",
        "The score that stands for no object. After `first`, the classes count from 1."
        => c.decode.row_keys.background = Some(v.named([
            ("none", Background::None), ("first", Background::First), ("last", Background::Last),
        ])?);
};

const OUTPUT: Section<Config> = section! {
    "Output", |c, v|
    "output-tensor-meta" [] "flag", "0", "Attaches the output tensors."
        => c.output.tensor_meta = v.flag()?;
    "results-tensor-values" [Ours] "flag", "0", "Attaches them, and writes their values into the JSON."
        => c.output.reports_tensor_values = v.flag()?;
    "output-instance-mask" [] "flag", "0", "Attaches each object's mask."
        => c.output.instance_mask = v.flag()?;
    "classifier-type" [Only(Classes)] "text", "", "Copied into the classifier metadata."
        => c.output.classifier_type = v.name()?;
    "disable-output-host-copy" [] "flag", "0",
        "Outputs stay on the GPU; parsers get device pointers."
        => c.output.disable_host_copy = v.integer_flag()?;
    "tensor-meta-pool-size" [] "integer", "2", "Sets of outputs to start with."
        => c.output.pool_size = v.count()?;
    "auto-inc-mem" [] "flag", "1", "Adds sets while downstream holds them all. 0 waits instead."
        => c.output.auto_inc_mem = v.integer_flag()?;
    "max-gpu-mem-per" [] "percent", "99", "No set is added once the GPU's memory is this full."
        => c.output.max_gpu_mem_percent = compound::memory_percentage(v)?;
    "held-output-limit" [Ours] "MiB", "2048",
        "The most memory that outputs held downstream may take."
        => c.output.held_limit_mib = v.within(1..=i32::MAX as u32)?;
    "raw-output-file-write" [] "flag", "0", "Writes each run's tensors to the working directory."
        => c.output.raw_file_write = v.flag()?;
    "dump-input-tensor" [] "flag", "0", "Appends each run's first input to `ip_tensor_dump.bin`."
        => c.output.dump_input = v.integer_flag()?;
    "dump-output-tensor" [] "flag", "0", "Appends each output to `<layer>_op_tensor.bin`."
        => c.output.dump_output = v.integer_flag()?;
    "overwrite-input-tensor" [] "flag", "0", "Replays the input from `ip-tensor-file`."
        => c.output.overwrite_input = v.integer_flag()?;
    "ip-tensor-file" [] "path", "", "The input to replay."
        => c.output.input_tensor_file = v.path()?;
    "overwrite-output-tensor" [] "flag", "0", "Replays the outputs from `op-tensor-files`."
        => c.output.overwrite_output = v.integer_flag()?;
    "op-tensor-files" [] "paths", "", "The outputs to replay."
        => c.output.output_tensor_files = v.paths()?;
};

const OLDER: Section<Config> = section! {
    "Older keys", |c, v|
    "model-file" [] "path", "", "Caffe or Darknet weights, for a custom engine creator."
        => c.engine.legacy.model_file = v.path()?;
    "proto-file" [] "path", "", "A Caffe network, for the same."
        => c.engine.legacy.proto_file = v.path()?;
    "uff-file" [] "path", "", "A UFF model, for the same." => c.engine.legacy.uff_file = v.path()?;
    "uff-input-blob-name" [] "text", "", "Its input."
        => c.engine.legacy.uff_input_blob_name = v.text()?;
    "uff-input-order" [] "0 to 2", "0", "0 NCHW, 1 NHWC, 2 NC."
        => c.engine.legacy.uff_input_order = v.within(0..=2)?;
    "tlt-encoded-model" [] "path", "", "An encrypted TAO model, for a custom engine creator."
        => c.engine.legacy.tlt_encoded_model = v.path()?;
    "tlt-model-key" [] "text", "", "Its key." => c.engine.legacy.tlt_model_key = v.text()?;
    "is-classifier" [Before("network-type")] "flag", "0",
        "Network type 1 or 0, unless `network-type` is there; ini only."
        => c.decode.network_type =
            if v.flag()? { NetworkType::Classifier } else { NetworkType::Detector };
    "enable-dbscan" [Before("cluster-mode")] "flag", "0",
        "Cluster mode 1, unless `cluster-mode` is there; ini only."
        => if v.flag()? { c.decode.cluster_mode = Some(ClusterMode::Dbscan) };
    "input-dims" [Before("infer-dims")] "C;H;W;order", "",
        "`infer-dims` and `uff-input-order`, unless the first is there; ini only."
        => compound::dims_and_order(c, v)?;
    "uff-input-dims" [Before("infer-dims")] "C;H;W;order", "", "The same."
        => compound::dims_and_order(c, v)?;
    "dynamic-properties" [] "text", "", "No effect, as in nvinfer."
        => c.element.dynamic_properties = compound::unused_text(v)?;
};
