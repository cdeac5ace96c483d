//! The properties that stand for config keys.

use std::collections::BTreeSet;
use std::time::Duration;

use glib::Value;
use glib::prelude::*;
use strum::VariantArray;

use crate::description::config::{self, Backend, Config, Isolation, Layout, ProcessMode};
use crate::front::property_value::{path, path_value, string_value, text, typed};
use crate::values::error::{Result, error};

#[derive(Clone, Copy, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsInferProcessMode")]
pub enum ModeValue {
    #[enum_value(name = "Whole frames")]
    Primary = 1,
    #[enum_value(name = "Objects found upstream")]
    Secondary = 2,
}

#[derive(Clone, Copy, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsInferBackend")]
pub enum BackendValue {
    #[enum_value(name = "TensorRT where it can be used, else the CPU")]
    Auto,
    #[enum_value(name = "TensorRT")]
    Tensorrt,
    #[enum_value(name = "ONNX Runtime on the CPU")]
    Cpu,
}

#[derive(Clone, Copy, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsInferIsolation")]
pub enum IsolationValue {
    #[enum_value(name = "In the application's process")]
    None,
    #[enum_value(name = "In a worker process, which restarts after a crash")]
    Process,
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
    (
        $name:literal, $rule:expr, $($field:ident).+,
        |$read:ident| $get:expr, |$value:ident| $set:expr
    ) => {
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
    mirror!("live", Rule::Wins, element.is_live),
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
        "isolation",
        Rule::Wins,
        engine.isolation,
        |isolation| match isolation {
            Isolation::None => IsolationValue::None.to_value(),
            Isolation::Process => IsolationValue::Process.to_value(),
        },
        |value| match typed(value) {
            IsolationValue::None => Isolation::None,
            IsolationValue::Process => Isolation::Process,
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
