//! Config keys, their values and their defaults.

use std::fs;

use super::rows;
use crate::support::folder::{Folder, in_repository};
use crate::support::shell::output;

/// Keys that others depend on.
const NEEDED: [(&str, &str); 5] = [
    ("num-detected-classes", "3"),
    ("cluster-mode", "4"),
    ("ip-tensor-file", "input"),
    ("op-tensor-files", "output"),
    ("onnx-file", "model.onnx"),
];

/// Keys whose default has changed since, on purpose.
const CHANGED: [&str; 5] = [
    "classifier-softmax",
    "clip-boxes",
    "cuda-graphs",
    "nms-iou-threshold",
    "zero-parser-angle",
];

fn config(format: &str, group: &str, key: &str, value: &str) -> String {
    let header = |group: &str| match format {
        "ini" => format!("[{group}]\n"),
        _ => format!("{group}:\n"),
    };
    let line = |key: &str, value: &str| match format {
        "ini" => format!("{key}={value}\n"),
        _ => format!("  {key}: {value}\n"),
    };
    let mut text = header("property");
    for (needed, value) in NEEDED {
        if needed != key {
            text += &line(needed, value);
        }
    }
    if group != "property" {
        text += &header(group);
    }
    text + &line(key, value)
}

fn assert_accepted(folder: &Folder, file: &str, text: &str) {
    let mut check = folder.command(env!("CARGO_BIN_EXE_rsinfer"));
    // It starts faster without the stock plugins.
    check.env("GST_PLUGIN_SYSTEM_PATH", "");
    check.args(["check", "--config-only", &folder.write(file, text)]);
    println!("{text}");
    let verdict = output(&mut check);
    assert!(!verdict.contains("unknown"), "{verdict}");
}

#[test]
fn each_is_known_and_takes_its_values() {
    let folder = Folder::empty();
    for [group, key, _, places, values] in rows("keys.txt") {
        let values: Vec<_> = values.split_whitespace().collect();
        for value in &values {
            assert_accepted(&folder, "a.txt", &config("ini", &group, &key, value));
        }
        if places.contains("yaml") {
            assert_accepted(&folder, "a.yml", &config("yaml", &group, &key, values[0]));
        }
    }
}

/// The page's tables are written from the code, and the library's tests hold the two together.
#[test]
fn each_keeps_its_default_unless_the_changelog_names_it() {
    let page = fs::read_to_string(in_repository("docs/configuration.md")).unwrap();
    let changelog = fs::read_to_string(in_repository("CHANGELOG.md")).unwrap();
    for [_, key, default, places, _] in rows("keys.txt") {
        let start = format!("| `{key}`");
        let row = page.lines().find(|line| line.starts_with(&start));
        let cells: Vec<_> = row.expect(&key).split('|').map(str::trim).collect();
        if CHANGED.contains(&&*key) {
            assert!(changelog.contains(&format!("`{key}")), "{key}");
        } else {
            assert_eq!(cells[3], default, "{key}");
        }
        if places.contains("model") {
            assert!(cells[1].ends_with(" M"), "a model can no longer set {key}");
        }
    }
}
