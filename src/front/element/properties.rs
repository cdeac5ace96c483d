//! The element's properties: their specs, and for those that stand for config keys, how they map.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use glib::{
    ParamSpec, ParamSpecBoolean, ParamSpecEnum, ParamSpecFloat, ParamSpecInt, ParamSpecPointer,
    ParamSpecString, ParamSpecUInt, Value,
};
use gst::prelude::*;
use strum::VariantArray;

use crate::description::config::{self, Backend, Config, Layout, ProcessMode};
use crate::values::error::{Result, error};

#[derive(Clone, Copy, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsInferProcessMode")]
enum ModeValue {
    #[enum_value(name = "Whole frames")]
    Primary = 1,
    #[enum_value(name = "Objects found upstream")]
    Secondary = 2,
}

#[derive(Clone, Copy, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsInferBackend")]
enum BackendValue {
    #[enum_value(name = "TensorRT where it can be used, else the CPU")]
    Auto,
    #[enum_value(name = "TensorRT")]
    Tensorrt,
    #[enum_value(name = "ONNX Runtime on the CPU")]
    Cpu,
}

const BACKENDS: [(BackendValue, Backend); 3] = [
    (BackendValue::Auto, Backend::Auto),
    (BackendValue::Tensorrt, Backend::TensorRt),
    (BackendValue::Cpu, Backend::Cpu),
];

/// What becomes of a value that was set before the config file was.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Wins,
    /// It wins if it is true.
    Either,
    /// The file wins where it sets this key.
    UnlessFileSets(&'static str),
    /// As `Either` for an ini file; a YAML file wins where it sets the key of the same name.
    EitherUnlessYaml,
    /// The file's ids are added.
    Union,
}

/// A property that stands for part of the config.
pub struct Mirror {
    pub name: &'static str,
    pub rule: Rule,
    pub get: fn(&Config) -> Value,
    pub set: fn(&mut Config, &Value) -> Result<()>,
}

/// GObject has checked the type against the spec.
pub fn typed<'a, T: glib::value::FromValue<'a>>(value: &'a Value) -> T {
    value.get().expect("the value has the property's type")
}

/// A string as C gave it, which need not be UTF-8. NULL is empty.
pub fn bytes(value: &Value) -> &[u8] {
    // SAFETY: a string value holds NULL, or a C string that lives as long as it does.
    unsafe {
        let text = glib::gobject_ffi::g_value_get_string(value.as_ptr());
        if text.is_null() {
            return &[];
        }
        CStr::from_ptr(text).to_bytes()
    }
}

/// The bytes up to the first NUL, as a string value.
fn string_value(bytes: &[u8]) -> Value {
    let value = Value::from_type(glib::Type::STRING);
    // SAFETY: the value is a string of our own, and takes the copy.
    unsafe {
        let copy = glib::ffi::g_strndup(bytes.as_ptr().cast(), bytes.len());
        glib::gobject_ffi::g_value_take_string(value.as_ptr(), copy);
    }
    value
}

fn text(value: &Value) -> Option<Cow<'_, str>> {
    Some(String::from_utf8_lossy(bytes(value))).filter(|text| !text.is_empty())
}

pub fn path(value: &Value) -> Option<PathBuf> {
    let name = OsStr::from_bytes(bytes(value));
    (!name.is_empty()).then(|| name.into())
}

pub fn path_value(path: Option<&Path>) -> Value {
    string_value(path.unwrap_or(Path::new("")).as_os_str().as_bytes())
}

fn ids(value: &Value) -> Result<BTreeSet<u32>> {
    config::parse_id_list(&text(value).unwrap_or_default())
}

fn ids_value(ids: &BTreeSet<u32>, separator: char) -> Value {
    ids.iter()
        .map(|id| format!("{id}{separator}"))
        .collect::<String>()
        .to_value()
}

fn layout(name: &str) -> Result<Layout> {
    let known = || {
        Layout::VARIANTS
            .iter()
            .map(Layout::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    };
    name.parse().map_err(|_| {
        error!(
            Config,
            "'{name}' is not a decoder; the decoders are {}",
            known()
        )
    })
}

macro_rules! mirror {
    ($name:literal, $rule:expr, $($field:ident).+) => {
        mirror!($name, $rule, $($field).+, |field| field.to_value(), |value| typed(value))
    };
    ($name:literal, $rule:expr, $($field:ident).+, |$read:ident| $get:expr, |$value:ident| $set:expr) => {
        Mirror {
            name: $name,
            rule: $rule,
            get: |config| {
                let $read = &config.$($field).+;
                $get
            },
            set: |config, $value| {
                config.$($field).+ = $set;
                Ok(())
            },
        }
    };
}

static MIRRORS: &[Mirror] = &[
    mirror!("unique-id", Rule::Wins, element.unique_id),
    mirror!("batch-size", Rule::Wins, engine.batch_size),
    mirror!("interval", Rule::Wins, select.interval),
    mirror!("gpu-id", Rule::Wins, engine.gpu_id),
    mirror!(
        "input-tensor-meta",
        Rule::Wins,
        element.input_tensor_from_meta
    ),
    mirror!(
        "clip-object-outside-roi",
        Rule::Wins,
        element.clip_object_outside_roi
    ),
    mirror!(
        "output-tensor-meta",
        Rule::EitherUnlessYaml,
        output.tensor_meta
    ),
    mirror!(
        "output-instance-mask",
        Rule::EitherUnlessYaml,
        output.instance_mask
    ),
    mirror!(
        "crop-objects-to-roi-boundary",
        Rule::EitherUnlessYaml,
        decode.crop_to_roi_boundary
    ),
    mirror!("raw-output-file-write", Rule::Either, output.raw_file_write),
    mirror!("strongly-typed", Rule::Either, engine.strongly_typed),
    mirror!("lanes", Rule::Wins, engine.lanes),
    mirror!(
        "cuda-graphs",
        Rule::Wins,
        engine.cuda_graphs,
        |asked| asked.unwrap_or(true).to_value(),
        |value| Some(typed(value))
    ),
    mirror!("gpu-decode", Rule::Wins, decode.gpu_decode),
    mirror!(
        "model-engine-file",
        Rule::Wins,
        engine.engine_file,
        |path| path_value(path.as_deref()),
        |value| path(value)
    ),
    mirror!(
        "labels",
        Rule::Wins,
        decode.label_file,
        |path| path_value(path.as_deref()),
        |value| path(value)
    ),
    mirror!(
        "engine-cache-dir",
        Rule::Wins,
        engine.cache_dir,
        |path| path_value(path.as_deref()),
        |value| path(value)
    ),
    mirror!(
        "infer-on-gie-id",
        Rule::Wins,
        select.operate_on_gie_id,
        |id| id.unwrap_or(-1).to_value(),
        |value| Some(typed(value)).filter(|id| *id >= 0)
    ),
    mirror!(
        "infer-on-class-ids",
        Rule::Wins,
        select.operate_on_class_ids,
        |ids| ids_value(ids, ':'),
        |value| ids(value)?
    ),
    mirror!(
        "filter-out-class-ids",
        Rule::Union,
        decode.filter_out_class_ids,
        |ids| ids_value(ids, ';'),
        |value| ids(value)?
    ),
    mirror!(
        "model-instance-id",
        Rule::Wins,
        element.model_instance_id,
        |id| string_value(id.as_deref().unwrap_or_default().as_bytes()),
        |value| text(value).map(String::from)
    ),
    mirror!(
        "decoder",
        Rule::Wins,
        decode.layout,
        |layout| layout
            .map(|layout| layout.to_string())
            .unwrap_or_default()
            .to_value(),
        |value| text(value).as_deref().map(layout).transpose()?
    ),
    mirror!(
        "batch-timeout",
        Rule::Wins,
        element.batch_timeout,
        |time| (time.as_micros() as u32).to_value(),
        |value| Duration::from_micros(typed::<u32>(value).into())
    ),
    mirror!(
        "dynamic-properties",
        Rule::UnlessFileSets("dynamic-properties"),
        element.dynamic_properties,
        |text| string_value(text.as_bytes()),
        |value| text(value).unwrap_or_default().into()
    ),
    mirror!(
        "process-mode",
        Rule::Wins,
        select.mode,
        |mode| if *mode == ProcessMode::Primary {
            ModeValue::Primary
        } else {
            ModeValue::Secondary
        }
        .to_value(),
        |value| if typed::<ModeValue>(value) == ModeValue::Primary {
            ProcessMode::Primary
        } else {
            ProcessMode::Secondary
        }
    ),
    mirror!(
        "backend",
        Rule::Wins,
        engine.backend,
        |backend| BACKENDS
            .iter()
            .find(|pair| pair.1 == *backend)
            .map_or(BackendValue::Auto, |pair| pair.0)
            .to_value(),
        |value| BACKENDS[typed::<BackendValue>(value) as usize].1
    ),
];

pub fn mirror(name: &str) -> Option<&'static Mirror> {
    MIRRORS.iter().find(|mirror| mirror.name == name)
}

/// A threshold property's value while the config decides.
pub const UNSET: f32 = -1.0;

pub fn specs() -> Vec<ParamSpec> {
    let ready = glib::ParamFlags::READWRITE | gst::PARAM_FLAG_MUTABLE_READY;
    let playing = glib::ParamFlags::READWRITE | gst::PARAM_FLAG_MUTABLE_PLAYING;
    let default = |name| mirror(name).map(|mirror| (mirror.get)(&Config::default()));
    let string = |name, flags, blurb| {
        ParamSpecString::builder(name)
            .blurb(blurb)
            .default_value("")
            .flags(flags)
            .build()
    };
    let flag = |name, blurb| {
        let default = default(name).is_some_and(|value| typed(&value));
        ParamSpecBoolean::builder(name)
            .blurb(blurb)
            .default_value(default)
            .flags(ready)
            .build()
    };
    let number = |name, range: std::ops::RangeInclusive<u32>, flags, blurb| {
        let default = default(name).map_or(0, |value| typed(&value));
        ParamSpecUInt::builder(name)
            .blurb(blurb)
            .minimum(*range.start())
            .maximum(*range.end())
            .default_value(default)
            .flags(flags)
            .build()
    };
    let threshold = |name, maximum, blurb| {
        ParamSpecFloat::builder(name)
            .blurb(blurb)
            .minimum(UNSET)
            .maximum(maximum)
            .default_value(UNSET)
            .flags(playing)
            .build()
    };
    let pointer = |name, blurb| {
        ParamSpecPointer::builder(name)
            .blurb(blurb)
            .flags(ready)
            .build()
    };
    vec![
        string(
            "config-file-path",
            playing,
            "An nvinfer config, ini or YAML. Set while playing, it swaps the model",
        ),
        string(
            "model-engine-file",
            playing,
            "A TensorRT engine. Set while playing, it swaps the model",
        ),
        number(
            "unique-id",
            0..=u32::MAX,
            ready,
            "The component id that marks this element's results",
        ),
        ParamSpecEnum::builder_with_default("process-mode", ModeValue::Primary)
            .blurb("What to infer on")
            .flags(ready)
            .build(),
        number("batch-size", 1..=1024, ready, "The most items in one batch"),
        number(
            "interval",
            0..=i32::MAX as u32,
            playing,
            "How many buffers a primary skips after each one it infers",
        ),
        number("gpu-id", 0..=u32::MAX, ready, "The GPU to use"),
        ParamSpecInt::builder("infer-on-gie-id")
            .blurb("Infer only on objects of this component, or -1 for all")
            .minimum(-1)
            .default_value(-1)
            .flags(playing)
            .build(),
        string(
            "infer-on-class-ids",
            playing,
            "Infer only on objects of these classes, as in 0:2",
        ),
        string(
            "filter-out-class-ids",
            playing,
            "Drop detections of these classes, as in 0;2",
        ),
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
            ready,
            "Stored and never applied, as in nvinfer",
        ),
        string(
            "model",
            playing,
            "An ONNX or engine file to run as exported, with no config. Set while playing, it swaps the model",
        ),
        string("labels", ready, "A file of class names"),
        string(
            "decoder",
            ready,
            "The built-in way to read the model's outputs, such as yolov8",
        ),
        ParamSpecEnum::builder_with_default("backend", BackendValue::Auto)
            .blurb("What runs the model")
            .flags(ready)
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
        number(
            "lanes",
            0..=16,
            ready,
            "How many batches run on the GPU at once, or 0 to decide from the model and free memory",
        ),
        flag("cuda-graphs", "Launch each batch as one CUDA graph"),
        flag(
            "gpu-decode",
            "Run thresholding, NMS and argmax of built-in decoders on the GPU",
        ),
        string(
            "engine-cache-dir",
            ready,
            "Where built engines are kept, instead of the user's cache folder",
        ),
        string(
            "model-instance-id",
            ready,
            "Elements with the same id share one engine, and batch across their streams",
        ),
        number(
            "batch-timeout",
            0..=u32::MAX,
            ready,
            "The microseconds that a frame waits for others of its model-instance-id",
        ),
        string(
            "results-file",
            ready,
            "A file to which each frame's results are added as a line of JSON",
        ),
        flag("qos", "Accepted for nvinfer's sake, and without effect"),
        flag("post-messages", "Post each frame's results on the bus"),
        glib::ParamSpecBoxed::builder::<gst::Structure>("stats")
            .blurb("Rate, time per stage, queue depth, and what was skipped or dropped")
            .read_only()
            .build(),
    ]
}
