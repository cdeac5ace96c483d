//! The properties that stand in for lines of a config.

use serde_json::{Value, json};

use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, assert_mentions};

fn rig(folder: &Folder, model: &str, properties: &[(&str, &str)]) -> Rig {
    let model = folder.path(model);
    Rig::around(Cpu.element(&[&[("model", &*model)], properties].concat()))
}

/// The means of the input's channels, for a picture of this colour.
fn input(properties: &[(&str, &str)]) -> Vec<f32> {
    let folder = Folder::new();
    let rig = rig(&folder, "means.onnx", properties).with("decoder", "raw");
    output(&rig.playing(&caps()).process(picture(&[[204, 102, 0]])), 0)
}

#[test]
fn each_preprocessing_property_changes_the_input() {
    let grey = 114.0 / 255.0;
    let cases: [(&[_], [f32; 3]); 6] = [
        (&[], [0.8, 0.4, 0.0]),
        (&[("bgr", "true")], [0.0, 0.4, 0.8]),
        (&[("scale", "1")], [204.0, 102.0, 0.0]),
        (
            &[("mean", "0.5,0.5,0.5"), ("std", "0.5,0.25,1")],
            [0.6, -0.4, -0.5],
        ),
        (
            &[("letterbox", "true")],
            [0.8, 0.4, 0.0].map(|it| (it + grey) / 2.0),
        ),
        (
            &[
                ("keys", "net-scale-factor=2 model-color-format=1"),
                ("scale", "1"),
            ],
            [0.0, 204.0, 408.0],
        ),
    ];
    for (properties, expected) in cases {
        assert_near(&input(properties), &expected, 1e-3);
    }
}

#[test]
fn they_win_over_the_config_and_the_models_metadata() {
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[MEANS, "net-scale-factor=2"]).with("scale", "1");
    rig.play(&caps());
    assert_near(
        &output(&rig.process(picture(&[RED])), 0),
        &[255.0, 0.0, 0.0],
        1e-3,
    );

    let rig = self::rig(&folder, "spots-described.onnx", &[("keys", "decoder=raw")]);
    assert_eq!(
        results(&rig.playing(&caps()).process(picture(&[RED]))).objects,
        []
    );
}

#[test]
fn bad_values_are_refused_by_name() {
    let folder = Folder::new();
    for (property, value, cause) in [
        ("keys", "tile-sise=64", "did you mean tile-size?"),
        ("keys", "lanes", "is not key=value"),
        ("keys", "regions=1,2,3", "is not left,top,width,height"),
        ("size", "640", "as in 640x384"),
        ("size", "32x32", "infer-dims is 3;32;32"),
        ("mean", "a,b,c", "is not a number"),
        ("keep-classes", "leaf;ski", "did you mean 'sky'?"),
    ] {
        let refusal = rig(&folder, "spots-described.onnx", &[(property, value)]).refusal();
        assert_mentions(refusal.message(), &[cause]);
    }
}

#[test]
fn classes_are_kept_or_dropped_by_name() {
    let folder = Folder::new();
    for (property, expected) in [
        ("keep-classes", &["rose", "sky"][..]),
        ("drop-classes", &["leaf"]),
    ] {
        let mut rig =
            rig(&folder, "spots-described.onnx", &[(property, "sky;rose")]).playing(&caps());
        assert_eq!(labels(&rig.process(picture(&[[255; 3]]))), expected);
        assert_eq!(
            rig.count("dropped-filtered-class"),
            3 - expected.len() as u64
        );
    }
}

#[test]
fn values_reach_the_json() {
    let line = |keys: &str| -> Value {
        let folder = Folder::new();
        let path = folder.path("results.jsonl");
        let properties = [("keys", keys), ("results-file", &path), ("scale", "1")];
        let mut rig = rig(&folder, "means.onnx", &properties).playing(&caps());
        rig.process(picture(&[[0, 30, 40]]));
        rig.drain();
        serde_json::from_slice(&folder.read("results.jsonl")).unwrap()
    };
    assert_eq!(line("decoder=raw")["tensors"][0]["values"], Value::Null);
    let with_values = line("decoder=raw results-tensor-values=1");
    assert_eq!(
        with_values["tensors"][0]["values"],
        json!([0.0, 30.0, 40.0])
    );
    let embedded = line("decoder=embedding normalise-embedding=1");
    assert_eq!(embedded["embedding"], json!([0.0, 0.6, 0.8]));
}
