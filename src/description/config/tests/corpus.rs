//! Configs and labels from public projects, against what nvinfer's parsers make of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::description::config::{self, Labels};
use crate::description::model_file::read_onnx;
use crate::values::tensor::DataType;

use crate::description::config::tests::assert_fails;
use crate::description::config::tests::listing::listing;

/// The files that nvinfer cannot run either, and what we say of each.
const REFUSED: [(&str, &str); 2] = [
    (
        "insight-platform+Savant/dstest2_sgie1_config.txt",
        "a detector needs num-detected-classes",
    ),
    (
        "zhouyuchong+face-recognition-deepstream/1fd72f6__config_arcface.txt",
        ":67: process-mode: has no value",
    ),
];

fn reference(path: &str) -> PathBuf {
    let root = std::env::var_os("RSINFER_REFERENCE").expect("RSINFER_REFERENCE is not set");
    Path::new(&root).join(path).canonicalize().unwrap()
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path())
}

#[test]
#[ignore = "needs the reference data"]
fn reference_configs_have_nvinfers_values() {
    let recorded = include_str!("nvinfer-values.txt").lines();
    let mut recorded: BTreeMap<_, _> = recorded
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split_once(' ').unwrap())
        .map(|(hash, name)| (name, hash))
        .collect();
    let root = reference("corpus/configs");
    for path in entries(root.clone()).flat_map(entries) {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
        let config = config::load(&path).map(|loaded| loaded.config);
        assert_eq!(config.is_ok(), recorded.contains_key(name), "{name}");
        if let Ok(config) = &config {
            let values = listing(config, path.parent().unwrap());
            let hash = blake3::hash(values.as_bytes()).to_hex();
            assert_eq!(recorded.remove(name), Some(&hash[..16]), "{name}\n{values}");
        }
        let verdict = config.and_then(|config| config.validate());
        match REFUSED.iter().find(|(refused, _)| *refused == name) {
            Some((_, reason)) => assert_fails(verdict, reason),
            None => assert_eq!(verdict, Ok(()), "{name}"),
        }
    }
    assert!(recorded.is_empty(), "not in the corpus: {recorded:?}");
}

#[test]
fn the_docs_list_the_refused_configs() {
    let page = fs::read_to_string("docs/configuration.md").unwrap();
    for (name, _) in REFUSED {
        let repository = name.split('/').next().unwrap().replace('+', "/");
        assert!(page.contains(&repository), "{repository}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn reference_labels_lose_nothing_but_line_ends() {
    let paths: Vec<_> = entries(reference("corpus/labels")).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.trim_end().lines().filter(|line| !line.is_empty());
        let expected: Vec<_> = lines.map(str::trim_end).collect();
        let lines = Labels::read(&path).unwrap().lines;
        let found: Vec<_> = lines.iter().map(|line| line.join(";")).collect();
        assert_eq!(found, expected, "{path:?}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn reference_model_is_summarised() {
    let summary = read_onnx(&reference("models/coco-rows.onnx")).unwrap();
    assert_eq!(summary.weights, Some(DataType::F32));
    assert!(!summary.quantised && summary.external_files.is_empty());
}
