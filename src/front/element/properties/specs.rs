//! What GObject is told of each property.

use std::ops::RangeInclusive;

use glib::{
    ParamFlags, ParamSpec, ParamSpecBoolean, ParamSpecBoxed, ParamSpecEnum, ParamSpecFloat,
    ParamSpecInt, ParamSpecPointer, ParamSpecString, ParamSpecUInt, Value,
};
use gst::prelude::*;

use super::mirrors::{BackendValue, IsolationValue, ModeValue, mirror};
use crate::description::config::Config;
use crate::front::property_value::typed;

/// A threshold property's value while the config decides.
pub const UNSET: f32 = -1.0;

pub const READY: ParamFlags = ParamFlags::READWRITE.union(gst::PARAM_FLAG_MUTABLE_READY);
const PLAYING: ParamFlags = ParamFlags::READWRITE.union(gst::PARAM_FLAG_MUTABLE_PLAYING);

pub fn specs() -> Vec<ParamSpec> {
    [
        nvinfers_model_and_choice(),
        nvinfers_data(),
        model(),
        running(),
    ]
    .concat()
}

fn default(name: &str) -> Option<Value> {
    mirror(name).map(|mirror| (mirror.get)(&Config::default()))
}

pub fn string(name: &str, flags: ParamFlags, blurb: &str) -> ParamSpec {
    let spec = ParamSpecString::builder(name).blurb(blurb).flags(flags);
    spec.default_value("").build()
}

pub fn flag(name: &str, blurb: &str) -> ParamSpec {
    let default = default(name).is_some_and(|value| typed(&value));
    let spec = ParamSpecBoolean::builder(name).blurb(blurb).flags(READY);
    spec.default_value(default).build()
}

fn number(name: &str, range: RangeInclusive<u32>, flags: ParamFlags, blurb: &str) -> ParamSpec {
    let default = default(name).map_or(0, |value| typed(&value));
    let spec = ParamSpecUInt::builder(name).blurb(blurb).flags(flags);
    let spec = spec.minimum(*range.start()).maximum(*range.end());
    spec.default_value(default).build()
}

fn threshold(name: &str, maximum: f32, blurb: &str) -> ParamSpec {
    let spec = ParamSpecFloat::builder(name).blurb(blurb).flags(PLAYING);
    let spec = spec.minimum(UNSET).maximum(maximum);
    spec.default_value(UNSET).build()
}

fn pointer(name: &str, blurb: &str) -> ParamSpec {
    let spec = ParamSpecPointer::builder(name);
    spec.blurb(blurb).flags(READY).build()
}

fn nvinfers_model_and_choice() -> Vec<ParamSpec> {
    vec![
        string(
            "config-file-path",
            PLAYING,
            "An nvinfer config, ini or YAML. Set while playing, it swaps the model",
        ),
        string(
            "model-engine-file",
            PLAYING,
            "A TensorRT engine. Set while playing, it swaps the model",
        ),
        number(
            "unique-id",
            0..=u32::MAX,
            READY,
            "The component id that marks this element's results",
        ),
        ParamSpecEnum::builder_with_default("process-mode", ModeValue::Primary)
            .blurb("What to infer on")
            .flags(READY)
            .build(),
        number("batch-size", 1..=1024, READY, "The most items in one batch"),
        number(
            "interval",
            0..=i32::MAX as u32,
            PLAYING,
            "How many buffers a primary skips after each one it infers",
        ),
        number("gpu-id", 0..=u32::MAX, READY, "The GPU to use"),
        ParamSpecInt::builder("infer-on-gie-id")
            .blurb("Infer only on objects of this component, or -1 for all")
            .minimum(-1)
            .default_value(-1)
            .flags(PLAYING)
            .build(),
        string(
            "infer-on-class-ids",
            PLAYING,
            "Infer only on objects of these classes, as in 0:2",
        ),
        string(
            "filter-out-class-ids",
            PLAYING,
            "Drop detections of these classes, as in 0;2",
        ),
    ]
}

fn nvinfers_data() -> Vec<ParamSpec> {
    vec![
        flag(
            "input-tensor-meta",
            "Take input tensors from nvdspreprocess",
        ),
        flag("output-tensor-meta", "Attach the output tensors"),
        flag("output-instance-mask", "Attach instance masks"),
        flag(
            "crop-objects-to-roi-boundary",
            "Trim boxes that leave the region of interest, instead of dropping them",
        ),
        flag(
            "raw-output-file-write",
            "Write every batch's tensors to files in the working directory",
        ),
        pointer(
            "raw-output-generated-callback",
            "A function that gets every batch's tensors",
        ),
        pointer(
            "raw-output-generated-userdata",
            "The last argument of raw-output-generated-callback",
        ),
        flag(
            "clip-object-outside-roi",
            "With input-tensor-meta, cut boxes to their region",
        ),
        flag(
            "strongly-typed",
            "Take precision from the ONNX file instead of network-mode",
        ),
        string(
            "dynamic-properties",
            READY,
            "Stored and never applied, as in nvinfer",
        ),
    ]
}

fn model() -> Vec<ParamSpec> {
    vec![
        string(
            "model",
            PLAYING,
            "An ONNX or engine file to run as exported, with no config. Set \
             while playing, it swaps the model",
        ),
        string("labels", READY, "A file of class names"),
        string(
            "decoder",
            READY,
            "The built-in way to read the model's outputs, such as yolov8",
        ),
        ParamSpecEnum::builder_with_default("backend", BackendValue::Auto)
            .blurb("What runs the model")
            .flags(READY)
            .build(),
        threshold(
            "threshold",
            f32::MAX,
            "The confidence that results of any class need, or -1 to follow the config",
        ),
        threshold(
            "nms-iou-threshold",
            1.0,
            "The overlap above which NMS removes a box, or -1 to follow the config",
        ),
    ]
}

fn running() -> Vec<ParamSpec> {
    vec![
        number(
            "lanes",
            0..=16,
            READY,
            "How many batches run on the GPU at once, or 0 to add them while that pays",
        ),
        ParamSpecEnum::builder_with_default("isolation", IsolationValue::None)
            .blurb("Where the model and its custom library run")
            .flags(READY)
            .build(),
        flag(
            "live",
            "Where the model cannot keep up, infer the newest buffer and pass the others on",
        ),
        flag("cuda-graphs", "Launch each batch as one CUDA graph"),
        flag(
            "gpu-decode",
            "Run thresholding, NMS and argmax of built-in decoders on the GPU",
        ),
        string(
            "engine-cache-dir",
            READY,
            "Where built engines are kept, instead of the user's cache folder",
        ),
        string(
            "model-instance-id",
            READY,
            "Elements with the same id share one engine, and batch across their streams",
        ),
        number(
            "batch-timeout",
            0..=u32::MAX,
            READY,
            "The microseconds that a frame waits for others of its model-instance-id",
        ),
        string(
            "results-file",
            READY,
            "A file to which each frame's results are added as a line of JSON",
        ),
        flag("qos", "Accepted for nvinfer's sake, and without effect"),
        flag("post-messages", "Post each frame's results on the bus"),
        ParamSpecBoxed::builder::<gst::Structure>("stats")
            .blurb("Rate, time per stage, queue depth, and what was skipped or dropped")
            .read_only()
            .build(),
    ]
}
