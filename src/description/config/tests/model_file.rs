//! ONNX files and engine headers.

use std::fs;

use crate::description::model_file::{Metadata, OnnxSummary, read_onnx, split_engine};
use crate::values::error::Result;
use crate::values::tensor::DataType;
use prost::encoding::{bytes, int64};

use crate::description::config::tests::assert_fails;

const FLOAT: i64 = 1;
const INT64: i64 = 7;
const FLOAT16: i64 = 10;

fn field(tag: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut out = Vec::new();
    bytes::encode(tag, &content.as_ref().to_vec(), &mut out);
    out
}

fn number(tag: u32, value: i64) -> Vec<u8> {
    let mut out = Vec::new();
    int64::encode(tag, &value, &mut out);
    out
}

fn pair(tag: u32, key: &str, value: &str) -> Vec<u8> {
    field(tag, [field(1, key), field(2, value)].concat())
}

fn tensor(data_type: i64, elements: i64) -> Vec<u8> {
    [number(1, elements), number(2, data_type), field(9, [7; 40])].concat()
}

fn external(location: &str) -> Vec<u8> {
    field(
        5,
        [tensor(FLOAT, 1), pair(13, "location", location)].concat(),
    )
}

fn model(graph: &[Vec<u8>]) -> Vec<u8> {
    let opset = field(8, number(2, 17));
    [number(1, 8), field(7, graph.concat()), opset].concat()
}

fn read(bytes: &[u8]) -> Result<OnnxSummary> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    read_onnx(file.path())
}

#[test]
fn the_summary_covers_initialisers_constants_and_subgraphs() {
    let singles = [field(5, tensor(FLOAT, 10)), field(5, tensor(INT64, 999))].concat();
    let bytes = [model(std::slice::from_ref(&singles)), pair(14, "a", "b")].concat();
    let expected = OnnxSummary {
        has_varying_sizes: false,
        metadata: Metadata([("a".into(), "b".into())].into()),
        weights: Some(DataType::F32),
        ..OnnxSummary::default()
    };
    assert_eq!(read(&bytes).unwrap(), expected);

    let constant = field(1, field(5, field(5, tensor(FLOAT16, 20))));
    let subgraph = [field(1, field(4, "DequantizeLinear")), external("w.data")].concat();
    let branch = field(1, field(5, field(6, subgraph)));
    let summary = read(&model(&[singles, constant, branch, external("w.data")])).unwrap();
    assert_eq!(summary.weights, Some(DataType::F16));
    assert!(summary.quantised);
    assert_eq!(
        summary.external_files,
        [std::env::temp_dir().join("w.data")]
    );
    assert_eq!(read(&model(&[])).unwrap().weights, None);
}

#[test]
fn a_model_cut_anywhere_is_called_truncated() {
    let bytes = model(&[field(5, tensor(FLOAT, 10))]);
    for length in 1..bytes.len() {
        assert_fails(read(&bytes[..length]), "truncated");
    }
}

#[test]
fn external_weights_stay_in_the_models_folder() {
    for location in ["../w.data", "/w.data"] {
        assert_fails(read(&model(&[external(location)])), "outside its folder");
    }
}

#[test]
fn endless_subgraphs_are_refused() {
    let graph = (0..1000).fold(Vec::new(), |graph, _| field(1, field(5, field(6, graph))));
    assert_fails(read(&model(&[graph])), "damaged");
}

#[test]
fn files_mistaken_for_models_are_named() {
    for (text, cause) in [
        (
            "version https://git-lfs.github.com/spec/v1\n",
            "git lfs pull",
        ),
        ("\n<!DOCTYPE html>", "web page"),
        ("PK\x03\x04", "export the model to ONNX"),
    ] {
        assert_fails(read(text.as_bytes()), cause);
        assert_fails(split_engine(text.as_bytes()), cause);
    }
}

fn engine(header: &str, plan: &[u8]) -> Vec<u8> {
    let length = (header.len() as u32).to_le_bytes();
    [&length, header.as_bytes(), plan].concat()
}

#[test]
fn an_engines_header_is_split_off() {
    let header = r#"{"task": "pose", "imgsz": [480, 640], "names": {"0": "caf\u00e9"}}"#;
    let bytes = engine(header, b"ftrt");
    let (metadata, plan) = split_engine(&bytes).unwrap();
    assert_eq!(plan, b"ftrt");
    assert_eq!(metadata.text("task"), "pose");
    assert_eq!(metadata.pair("imgsz"), Some([480, 640]));
    assert_eq!(metadata.class_names().unwrap(), ["café"]);

    let bare = &b"ftrt{\0\0\0"[..];
    assert_eq!(split_engine(bare).unwrap(), (Metadata::default(), bare));
    assert_fails(split_engine(b""), "empty");
    assert_fails(split_engine(&bytes[..20]), "truncated");
    assert_fails(split_engine(&engine("{x}", b"ftrt")), "header is damaged");
}

#[test]
fn class_names_come_as_python_or_json() {
    let names = |text: &str| Metadata([("names".into(), text.into())].into()).class_names();
    for text in [
        "{0: 'a', 1: 'b'}",
        "['a', 'b']",
        "('a', 'b')",
        r#"{"1": "b", "0": "a"}"#,
        r#"["a", "b"]"#,
    ] {
        assert_eq!(names(text).unwrap(), ["a", "b"]);
    }
    assert_eq!(
        names(r#"{0: "it's", 1: 'a\'"\\', 3: '人\xa0(x): True', 4: 7}"#).unwrap(),
        ["it's", r#"a'"\"#, "2", "人\u{a0}(x): True", "7"]
    );
    for text in ["person", "{0: 'a", "{'x': 'a'}", "[[]]", "{100000: 'a'}"] {
        assert!(names(text).is_err(), "{text}");
    }
}
