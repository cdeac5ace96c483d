//! The fields of the JSON and of the meta, and the lines of C and Rust that read them.

use std::collections::BTreeSet;
use std::ffi::c_char;
use std::process::Command;

use glib::translate::{from_glib_full, from_glib_none};
use gst::MessageType;
use gst::prelude::*;
use libloading::Library;
use serde_json::Value;

use super::{released, rows};
use crate::support::backend::Backend::Cpu;
use crate::support::colours::{RED, caps, in_stripe, nvmm, picture, surfaces, with_objects};
use crate::support::folder::{Folder, in_repository};
use crate::support::nvds::Object;
use crate::support::rig::{Rig, wait_until};
use crate::support::shell::output;

const DETECTOR: &str = "onnx-file=yolo11n.onnx decoder=auto";
const CLASSIFIER: &str = "onnx-file=means.onnx network-type=1 labelfile-path=colour-labels.txt \
                          classifier-type=colour output-tensor-meta=1";
/// Between them, they give every kind of result.
const MODELS: [&str; 6] = [
    DETECTOR,
    CLASSIFIER,
    "onnx-file=yolo11n-seg.onnx decoder=auto output-instance-mask=1",
    "onnx-file=yolo11n-pose.onnx decoder=auto",
    "onnx-file=yolo11n-obb.onnx decoder=auto",
    "onnx-file=echo.onnx network-type=2 num-detected-classes=3",
];
const SECONDARY: &str = "process-mode=2 gie-unique-id=2";

/// The path and the type of each value that is no list or structure.
type Fields = BTreeSet<[String; 2]>;

/// The buffer as it leaves the element, and its line of JSON.
fn infer(keys: &[&str], caps: &gst::Caps, mut buffer: gst::Buffer) -> (gst::Buffer, Value) {
    let folder = Folder::new();
    for task in ["", "-seg", "-pose", "-obb"] {
        let name = format!("yolo11n{task}.onnx");
        let model = in_repository("tests/data/manual").join(&name);
        std::fs::copy(model, folder.path(&name)).unwrap();
    }
    let rig = Rig::new(Cpu, &folder, keys).with("post-messages", "true");
    let mut rig = rig.playing(caps);
    buffer.make_mut().set_pts(gst::ClockTime::SECOND);
    let buffer = rig.process(buffer);

    wait_until("the results", || rig.has(MessageType::Element));
    let message = rig.take(MessageType::Element).remove(0);
    let content = message.structure().unwrap();
    assert_eq!(content.name(), "rsinfer-results");
    let line = serde_json::from_str(content.get("json").unwrap()).unwrap();
    (buffer, line)
}

fn detected() -> gst::Buffer {
    infer(&[DETECTOR], &caps(), picture(&[RED])).0
}

/// Of each model, on a frame and on an object.
fn every_kind_of_result() -> Vec<(gst::Buffer, Value)> {
    let mut results = Vec::new();
    for model in MODELS {
        results.push(infer(&[model], &caps(), picture(&[RED])));
        results.push(infer(&[model, SECONDARY], &caps(), detected()));
    }
    results
}

fn within(path: &str, name: &str) -> String {
    format!("{path}.{name}").trim_start_matches('.').into()
}

fn note_json(path: &str, value: &Value, fields: &mut Fields) {
    let kind = match value {
        Value::Object(members) => {
            for (name, member) in members {
                note_json(&within(path, name), member, fields);
            }
            return;
        }
        Value::Array(items) => {
            for item in items {
                note_json(&format!("{path}[]"), item, fields);
            }
            return;
        }
        Value::Number(number) if number.is_f64() => "real",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Bool(_) | Value::Null => "other",
    };
    fields.insert([path.into(), kind.into()]);
}

fn note_meta(path: &str, value: &glib::Value, fields: &mut Fields) {
    if let Ok(structure) = value.get::<gst::Structure>() {
        for (name, member) in structure.iter() {
            note_meta(&within(path, name), member, fields);
        }
    } else if let Ok(items) = value.get::<gst::Array>() {
        for item in items.iter() {
            note_meta(&format!("{path}[]"), item, fields);
        }
    } else {
        fields.insert([path.into(), value.type_().name().into()]);
    }
}

#[track_caller]
fn assert_has_all(found: &Fields, file: &str) {
    let mut missing = rows(file);
    missing.retain(|field| !found.contains(field));
    assert!(missing.is_empty(), "{missing:?} are not in {found:?}");
}

#[test]
fn the_json_keeps_its_fields() {
    let results = every_kind_of_result().into_iter();
    let mut lines: Vec<_> = results.map(|(_, line)| line).collect();
    let frames = surfaces(Cpu, &[&[RED]]);
    let tracked = Object {
        track: Some(7),
        ..in_stripe(0)
    };
    let batch = with_objects(&frames, 0, &[tracked]);
    lines.push(infer(&[CLASSIFIER, SECONDARY], &nvmm(), batch).1);

    let mut fields = Fields::new();
    for line in &lines {
        assert_eq!(line["version"], 1);
        note_json("", line, &mut fields);
    }
    assert_has_all(&fields, "json.txt");
}

#[test]
fn the_meta_keeps_its_fields() {
    let reader = Reader::compile("tests/data/released");
    let mut fields = Fields::new();
    for (buffer, _) in every_kind_of_result() {
        let results = reader.results_of(&buffer);
        assert_eq!(results.get("version"), Ok(1u32));
        note_meta("", &results.to_value(), &mut fields);
    }
    assert_has_all(&fields, "meta.txt");
    let ids = [
        ["objects[].region-id", "gint"],
        ["objects[].analytics-id", "guint"],
    ];
    assert!(ids.iter().any(|id| fields.contains(&id.map(String::from))));
}

/// `lines.c`, compiled and loaded.
struct Reader(Library);

impl Reader {
    /// With the `rsinfer.h` of the folder `headers`.
    fn compile(headers: &str) -> Self {
        let folder = Folder::empty();
        // A copy does not find the header beside the original.
        let source = folder.write("lines.c", std::fs::read(released("lines.c")).unwrap());
        let library = folder.path("lines.so");
        let flags =
            output(Command::new("pkg-config").args(["--cflags", "--libs", "gstreamer-1.0"]));
        let mut compiler = folder.command("cc");
        compiler.args(["-shared", "-fPIC", "-Wall", "-Werror", "-I", headers]);
        compiler.args([&source, "-o", &library]);
        output(compiler.args(flags.split_whitespace()));
        // SAFETY: the library has no initialiser.
        Self(unsafe { Library::new(&library) }.unwrap())
    }

    fn run_lines(&self, buffer: &gst::Buffer) -> String {
        type RunLines = unsafe extern "C" fn(*const gst::ffi::GstBuffer) -> *mut c_char;
        // SAFETY: that is its signature. It only reads the buffer, and its text is ours to free.
        unsafe {
            let run_lines = self.0.get::<RunLines>("run_lines").unwrap();
            from_glib_full(run_lines(buffer.as_ptr()))
        }
    }

    fn results_of(&self, buffer: &gst::Buffer) -> gst::Structure {
        type ResultsOf =
            unsafe extern "C" fn(*const gst::ffi::GstBuffer) -> *const gst::ffi::GstStructure;
        // SAFETY: that is its signature. The structure is copied while its buffer lives.
        let results: Option<gst::Structure> = unsafe {
            let results_of = self.0.get::<ResultsOf>("results_of").unwrap();
            from_glib_none(results_of(buffer.as_ptr()))
        };
        results.expect("the buffer has no results")
    }
}

#[test]
fn the_c_lines_work_with_that_header_and_with_todays() {
    let buffer = detected();
    for headers in ["tests/data/released", "include"] {
        let printed = Reader::compile(headers).run_lines(&buffer);
        assert_eq!(printed, "person at 28\n", "{headers}");
    }
}

#[test]
fn the_rust_lines_work() {
    let buffer = detected();
    let mut printed = Vec::new();
    macro_rules! println {
        ($($words:tt)*) => { printed.push(format!($($words)*)) };
    }
    include!("../../data/released/lines.rs");
    let [line] = printed.try_into().unwrap();
    assert!(line.starts_with(r#"Some("person") at "#), "{line}");
    assert!(line.contains("left: 28.0"), "{line}");
}
