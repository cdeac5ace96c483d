//! Runs the files in `plugin-config/` and `gst-launch-examples/` on the sample photographs.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Once;

use crate::support::folder::{Folder, in_repository};
use crate::support::shell::output;
use serde_json::Value;

const APP_CONFIG: &str = "plugin-config/deepstream-app.txt";
const CAT: &str = "out/pictures/chelsea.png";
const COFFEE: &str = "out/pictures/coffee.png";
const PAGE: &str = "out/pictures/page.png";
const TEXT_FINDER: &str = ".deps/text-models/ch_PP-OCRv4_det_infer.onnx";
const TEXT_READER: &str = ".deps/text-models/ch_PP-OCRv4_rec_infer.onnx";
const CAT_BREEDS: [&str; 3] = ["Egyptian cat", "tabby", "tiger cat"];

/// A scratch folder with this build's plugin. The space in its name checks the scripts' quoting.
fn shell() -> Folder {
    static SAMPLES: Once = Once::new();
    SAMPLES.call_once(|| {
        output(&mut Command::new(in_repository("scripts/samples.sh")));
    });
    Folder::empty().with_plugin()
}

impl Folder {
    #[track_caller]
    fn example(&self, name: &str, arguments: &[&str]) -> String {
        let script = in_repository("gst-launch-examples").join(name);
        output(self.command(script).args(arguments))
    }

    /// Runs `filesrc ! decodebin ! REST`, where REST is split at spaces and `{}` is `file`.
    #[track_caller]
    fn convert(&self, input: &str, rest: &str, file: &str) {
        let source = format!("location={input}");
        let rest = rest.split(' ').map(|word| word.replace("{}", file));
        let start = ["-q", "filesrc", &source, "!", "decodebin", "!"];
        output(self.command("gst-launch-1.0").args(start).args(rest));
    }

    fn rgba(&self, input: &str) -> Vec<u8> {
        let file = self.path("pixels");
        let rest = "videoconvert ! video/x-raw,format=RGBA ! filesink location={}";
        self.convert(input, rest, &file);
        fs::read(file).unwrap()
    }

    /// Two frames of the coffee cup.
    fn video(&self) -> String {
        let file = self.path("coffee.mkv");
        let rest = "imagefreeze num-buffers=2 ! videoconvert ! video/x-raw,format=I420 \
                    ! matroskamux ! filesink location={}";
        self.convert(COFFEE, rest, &file);
        file
    }
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(in_repository(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// Every label in these JSON lines, of objects and of classifications.
fn labels(lines: &str) -> BTreeSet<String> {
    fn collect(value: &Value, labels: &mut BTreeSet<String>) {
        labels.extend(value["label"].as_str().map(str::to_owned));
        let fields = value.as_object().into_iter().flat_map(|map| map.values());
        for inner in fields.chain(value.as_array().into_iter().flatten()) {
            collect(inner, labels);
        }
    }
    let mut labels = BTreeSet::new();
    for line in lines.lines() {
        collect(&serde_json::from_str(line).expect(line), &mut labels);
    }
    labels
}

fn labels_in(file: &str) -> BTreeSet<String> {
    labels(&fs::read_to_string(file).unwrap())
}

#[track_caller]
fn assert_any(found: &BTreeSet<String>, expected: &[&str]) {
    let is_there = expected.iter().any(|label| found.contains(*label));
    assert!(is_there, "{found:?} has none of {expected:?}");
}

/// Boxes and labels change some of a picture, and leave most of it.
#[track_caller]
fn assert_drawn_on(before: &[u8], after: &[u8]) {
    assert_eq!(before.len(), after.len());
    let pairs = before.iter().zip(after);
    let changed = pairs.filter(|(a, b)| a.abs_diff(**b) > 60).count();
    let share = changed as f64 / before.len() as f64;
    assert!((0.002..0.2).contains(&share), "{share} of it changed");
}

#[test]
fn every_example_for_the_cpu_is_run_here() {
    let tests = fs::read_to_string(in_repository(file!())).unwrap();
    for script in files_in("gst-launch-examples") {
        let name = script.file_name().unwrap().to_str().unwrap();
        let needs_gpu = name.starts_with("gpu-") || name.starts_with("deepstream-");
        assert!(
            needs_gpu || tests.contains(&format!("example({name:?}")),
            "{name}"
        );
    }
}

#[test]
fn every_config_passes_a_trial_inference_without_warnings() {
    let shell = shell();
    for config in files_in("plugin-config") {
        if config.ends_with(APP_CONFIG) {
            continue;
        }
        let check = |options: &[&str]| {
            let mut rsinfer = shell.command(env!("CARGO_BIN_EXE_rsinfer"));
            output(rsinfer.arg("check").args(options).arg(&config))
        };
        let verdict = check(&["--config-only"]);
        assert!(!verdict.contains("warning:"), "{verdict}");
        let trial = check(&[]);
        assert!(trial.contains("passed"), "{trial}");
    }
}

#[test]
fn picture_gets_its_boxes() {
    let shell = shell();
    let drawn = shell.path("drawn.png");
    shell.example("picture.sh", &[COFFEE, &drawn]);
    assert_drawn_on(&shell.rgba(COFFEE), &shell.rgba(&drawn));
}

#[test]
fn video_gets_its_boxes() {
    let shell = shell();
    let (video, drawn) = (shell.video(), shell.path("drawn.webm"));
    shell.example("video.sh", &[&video, &drawn]);
    assert_drawn_on(&shell.rgba(&video), &shell.rgba(&drawn));
}

#[test]
fn window_shows_every_frame() {
    let shell = shell();
    let uri = glib::filename_to_uri(shell.video(), None).unwrap();
    let checksums = shell.example("window.sh", &[&uri, "checksumsink"]);
    assert_eq!(checksums.lines().count(), 2, "{checksums}");
}

#[test]
fn json_lines_name_the_cup_but_not_the_filtered_table() {
    let found = labels(&shell().example("json-lines.sh", &[]));
    assert_eq!(found, ["cup", "spoon"].map(String::from).into());
}

#[test]
fn the_cat_gets_a_breed() {
    let found = labels(&shell().example("detect-then-classify.sh", &[]));
    assert_any(&found, &CAT_BREEDS);
}

#[test]
fn the_page_is_read_line_by_line() {
    let shell = shell();
    let drawn = shell.path("drawn.png");
    let found = labels(&shell.example("read-text.sh", &[TEXT_FINDER, TEXT_READER, PAGE, &drawn]));
    assert_any(&found, &["Region-based segmentation"]);
    assert_any(
        &found,
        &["Let us first determine markers of the coins and the"],
    );
    assert!(shell.rgba(PAGE) != shell.rgba(&drawn));
}

#[test]
fn streams_that_share_an_engine_keep_their_own_results() {
    let shell = shell();
    shell.example("shared-engine.sh", &[COFFEE, CAT, &shell.path("")]);
    let first = labels_in(&shell.path("first.jsonl"));
    let second = labels_in(&shell.path("second.jsonl"));
    assert_any(&first, &["cup"]);
    assert_any(&second, &["cat"]);
    assert!(first.is_disjoint(&second), "{first:?} {second:?}");
}

/// An `nvinfer` for one group of the app's config, with the properties that deepstream-app
/// sets, in its order.
fn app_element(app: &glib::KeyFile, group: &str) -> Vec<String> {
    let is_primary = group == "primary-gie";
    let config = app.string(group, "config-file").unwrap();
    let mut words = vec![
        "nvinfer".to_owned(),
        format!("config-file-path=plugin-config/{config}"),
        format!("process-mode={}", if is_primary { 1 } else { 2 }),
        "input-tensor-meta=false".to_owned(),
    ];
    let common = ["batch-size", "interval", "gie-unique-id"];
    let keys = if is_primary {
        [&["gpu-id"][..], &common].concat()
    } else {
        let (classes, rest) = (["operate-on-class-ids"], ["operate-on-gie-id", "gpu-id"]);
        [&classes[..], &common, &rest].concat()
    };
    for key in keys {
        if let Ok(value) = app.string(group, key) {
            let property = key
                .replace("gie-unique", "unique")
                .replace("operate", "infer");
            words.push(format!("{property}={}", value.replace(';', ":")));
        }
    }
    words
}

#[test]
fn the_deepstream_app_config_detects_and_classifies() {
    let app = glib::KeyFile::new();
    app.load_from_file(in_repository(APP_CONFIG), glib::KeyFileFlags::NONE)
        .unwrap();
    let groups = ["primary-gie", "secondary-gie0", "secondary-gie1"];
    let run = |picture: &str| {
        let shell = shell();
        let mut launch = shell.command("gst-launch-1.0");
        launch
            .env("RSINFER_REPLACE_NVINFER", "1")
            .args(["-q", "filesrc", &format!("location={picture}")])
            .args(["!", "pngdec", "!"]);
        for group in groups {
            let results = format!("results-file={}", shell.path(group));
            launch.args(app_element(&app, group)).args([&results, "!"]);
        }
        output(launch.arg("fakesink"));
        groups.map(|group| labels_in(&shell.path(group)))
    };

    let [objects, animals, tableware] = run(CAT);
    assert_any(&objects, &["cat"]);
    assert_any(&animals, &CAT_BREEDS);
    assert!(tableware.is_empty(), "{tableware:?}");

    let [objects, animals, tableware] = run(COFFEE);
    assert_any(&objects, &["cup"]);
    assert_any(&tableware, &["espresso"]);
    assert!(animals.is_empty(), "{animals:?}");
}

#[allow(dead_code, reason = "its main only reads the arguments, and prints")]
#[path = "../../examples/detect.rs"]
mod detect;

#[test]
fn the_rust_example_finds_the_cup() {
    let _samples = shell();
    let model = in_repository("out/models/detr-resnet-50.onnx");
    let objects = detect::detect(&model, &in_repository(COFFEE)).unwrap();
    let is_cup = |object: &&gstrsinfer::Detection| object.label.as_deref() == Some("cup");
    let cup = objects.iter().find(is_cup).unwrap();
    assert!(cup.confidence > 0.9 && cup.rect.width > 100.0, "{cup:?}");
}
