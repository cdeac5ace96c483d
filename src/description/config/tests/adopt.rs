//! Settings taken from a model's metadata.

use std::path::Path;

use crate::description::config::{ColourFormat, Config, Layout, Sampling};
use crate::description::model_file::Metadata;

use crate::description::config::tests::property;

/// What every Ultralytics export has, as it stands in an ONNX file.
const ULTRALYTICS: [(&str, &str); 4] = [
    ("stride", "32"),
    ("task", "detect"),
    ("imgsz", "[480, 640]"),
    ("names", "{0: 'person', 1: 'hard hat'}"),
];

fn metadata(pairs: &[(&str, &str)]) -> Metadata {
    let pairs = pairs.iter();
    Metadata(
        pairs
            .map(|&(key, text)| (key.into(), text.into()))
            .collect(),
    )
}

fn exported(pairs: &[(&str, &str)]) -> Metadata {
    metadata(&[&ULTRALYTICS, pairs].concat())
}

fn model() -> Config {
    Config::for_model(Path::new("m.onnx"))
}

#[track_caller]
fn adopted(metadata: &Metadata) -> Config {
    let mut config = model();
    assert_eq!(config.adopt(metadata, None), [""; 0]);
    config.validate().unwrap();
    config
}

#[track_caller]
fn adopted_under(lines: &str, metadata: &Metadata) -> Config {
    let file = property(lines).unwrap();
    let mut config = file.config.clone();
    assert_eq!(config.adopt(metadata, Some(&file)), [""; 0]);
    config
}

#[test]
fn the_suffix_tells_an_engine_from_onnx() {
    let engine = Config::for_model(Path::new("m.onnx_b1.engine")).engine;
    assert!(engine.engine_file.is_some() && engine.onnx_file.is_none());
    assert_eq!(model().engine.onnx_file, Some("m.onnx".into()));
    assert_eq!(adopted(&Metadata::default()), model());
}

#[test]
fn a_yolo_export_brings_labels_size_and_letterbox() {
    let mut expected = model();
    expected.decode.model_labels = vec!["person".into(), "hard hat".into()];
    expected.input.infer_dims = Some([3, 480, 640]);
    expected.input.maintain_aspect_ratio = true;
    expected.input.symmetric_padding = true;
    expected.input.pad_value = 114;
    assert_eq!(adopted(&exported(&[])), expected);
    let config = adopted_under("decoder=auto", &exported(&[]));
    assert_eq!(config.input, expected.input);

    let config = adopted(&exported(&[("channels", "1"), ("kpt_shape", "[5, 2]")]));
    assert_eq!(config.input.colour, ColourFormat::Grey);
    assert_eq!(config.decode.keypoint_shape, Some([5, 2]));
}

#[test]
fn the_task_and_head_pick_the_decoder() {
    let nms = ("args", "{'batch': 1, 'opset': None, 'nms': True}");
    let no_nms = ("args", "{'simplify': True, 'nms': False}");
    let named = |text| ("description", text);
    for (task, extra, layout) in [
        ("detect", no_nms, Layout::Auto),
        ("detect", nms, Layout::EndToEnd),
        ("detect", ("args", r#"{"nms":true}"#), Layout::EndToEnd),
        ("detect", named("Ultralytics YOLOv10n"), Layout::EndToEnd),
        ("detect", named("YOLO11n trained on rtdetr"), Layout::Auto),
        ("detect", named("rtdetr-l model"), Layout::RtDetrUltralytics),
        (
            "detect",
            ("head", "RTDETRDecoder"),
            Layout::RtDetrUltralytics,
        ),
        ("segment", ("end2end", "False"), Layout::Yolov8Seg),
        ("segment", ("end2end", "True"), Layout::EndToEndSeg),
        ("pose", no_nms, Layout::Yolov8Pose),
        ("pose", ("end2end", "true"), Layout::EndToEndPose),
        ("obb", no_nms, Layout::Yolov8Obb),
        ("obb", nms, Layout::EndToEndObb),
        ("classify", no_nms, Layout::Classifier),
    ] {
        let config = adopted(&exported(&[("task", task), extra]));
        assert_eq!(config.decode.layout, Some(layout), "{task} {extra:?}");
        let stretches = matches!(layout, Layout::Classifier | Layout::RtDetrUltralytics);
        assert_eq!(config.input.maintain_aspect_ratio, !stretches);
    }
}

#[test]
fn an_nvinfer_config_takes_nothing() {
    let metadata = exported(&[("rsinfer.decoder", "detr")]);
    assert_eq!(adopted_under("", &metadata), Config::default());
}

#[test]
fn a_custom_parser_or_tensor_output_keeps_the_decoder_open() {
    for lines in [
        "network-type=100",
        "custom-lib-path=a.so\nparse-bbox-func-name=Parse",
    ] {
        let metadata = exported(&[("task", "pose")]);
        let config = adopted_under(&format!("decoder=auto\n{lines}"), &metadata);
        assert_eq!(config.decode.layout, Some(Layout::Auto));
        assert_eq!(config.input.pad_value, 114);
    }
}

#[test]
fn the_file_wins_key_by_key() {
    let metadata = exported(&[("task", "obb"), ("rsinfer.pre-cluster-threshold", "0.75")]);
    let config = adopted_under(
        "decoder=rows\nnet-scale-factor=1\npad-value=0\nscaling-filter=2\n\
         [class-attrs-0]\nthreshold=0.5\n[class-attrs-1]\ntopk=1",
        &metadata,
    );
    assert_eq!(config.decode.layout, Some(Layout::Rows));
    assert_eq!((config.input.scale, config.input.pad_value), (1.0, 0));
    assert_eq!(config.input.sampling, Sampling::Nvinfer);
    assert!(config.input.maintain_aspect_ratio);
    let thresholds = [0, 1, 2].map(|class| config.decode.classes.get(class).pre_threshold);
    assert_eq!(thresholds, [0.5, 0.75, 0.75]);
}

#[test]
fn our_own_metadata_goes_through_the_table_and_beats_the_exporters() {
    let config = adopted(&exported(&[
        ("task", "pose"),
        ("rsinfer.decoder", "detr"),
        ("rsinfer.input-mean", "0.485;0.456;0.406"),
        ("rsinfer.model-color-format", "1"),
        ("rsinfer.maintain-aspect-ratio", "0"),
    ]));
    assert_eq!(config.decode.layout, Some(Layout::Detr));
    assert_eq!(config.input.mean, [0.485, 0.456, 0.406]);
    assert_eq!(config.input.colour, ColourFormat::Bgr);
    assert!(!config.input.maintain_aspect_ratio);
}

#[test]
fn other_keys_and_bad_values_are_ignored_with_a_warning() {
    for (key, text, cause) in [
        ("rsinfer.custom-lib-path", "a.so", "may set only"),
        ("rsinfer.mean-file", "a.ppm", "may set only"),
        ("rsinfer.labelfile-path", "a.txt", "may set only"),
        ("rsinfer.dump-input-tensor", "1", "may set only"),
        ("rsinfer.pad-value", "300", "outside 0 to 255"),
        ("names", "{0: 'a", "neither a list"),
    ] {
        let mut config = model();
        let warnings = config.adopt(&metadata(&[(key, text)]), None);
        assert!(
            matches!(&warnings[..], [only] if only.contains(cause)),
            "{key}"
        );
        assert_eq!(config, model());
    }
}

#[test]
fn a_model_cannot_ask_for_a_picture_above_the_limit() {
    for dims in ["3;20000;20000", "5000;640;640"] {
        let mut config = Config::for_model(Path::new("m.onnx"));
        let metadata = Metadata([("rsinfer.infer-dims".into(), dims.into())].into());
        let warnings = config.adopt(&metadata, None);
        assert!(matches!(&warnings[..], [only] if only.contains("a picture's limit")));
        assert_eq!(config.input.infer_dims, None);
    }
}
