//! Users' compiled parsers and input initialisers, from `tests/libraries/parsers.cpp`.

use serde_json::json;

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::nvds;
use crate::support::rig::{Rig, assert_mentions};

twins!(
    a_box_parser_reads_the_outputs,
    a_library_initialises_extra_inputs
);

pub const DETECTOR: &str = "onnx-file=spots.onnx labelfile-path=spot-labels.txt num-detected-classes=3 \
                        cluster-mode=4 net-scale-factor=0.00392156862745098";

pub fn rig(backend: Backend, folder: &Folder, keys: &[&str]) -> Rig {
    folder.add_parsers();
    Rig::new(
        backend,
        folder,
        &[keys, &["custom-lib-path=parsers.so"]].concat(),
    )
}

/// The frame that comes of a batch of one colour.
fn parsed(keys: &[&str], colour: Colour) -> serde_json::Value {
    let folder = Folder::new();
    let mut rig = rig(Cpu, &folder, keys).playing(&nvmm());
    nvds::read_in_full(&rig.process(surfaces(Cpu, &[&[colour]]).batch(0))).remove(0)
}

fn a_box_parser_reads_the_outputs(backend: Backend) {
    let folder = Folder::new();
    let mut rig = rig(
        backend,
        &folder,
        &[DETECTOR, "parse-bbox-func-name=ParseRows batch-size=2"],
    )
    .playing(&nvmm());
    let buffer = rig.process(surfaces(backend, &[&[GREEN], &[[255, 0, 255]]]).batch(0));
    assert_eq!(detected(&buffer), ["green", "blue red"]);
    assert_eq!(
        nvds::read(&buffer)[0]["objects"][0]["box"],
        json!([0.0, 12.0, 48.0, 12.0])
    );
    rig.set("threshold", "0.9");
    assert_eq!(
        detected(&rig.process(surfaces(backend, &[&[[200, 255, 0]]]).batch(1))),
        ["green"]
    );
}

#[test]
fn an_angle_in_doubt_tilts_no_box_until_the_warning_is_followed() {
    let keys = "parse-bbox-func-name=ParseTilted";
    let folder = Folder::new();
    let mut rig = rig(Cpu, &folder, &[DETECTOR, keys]).playing(&nvmm());
    let frames = nvds::read_in_full(&rig.process(surfaces(Cpu, &[&[RED]]).batch(0)));
    assert_eq!(frames[0]["objects"][0]["angle"], 0.0);
    rig.warning_about("zero-parser-angle=0");
    let frame = parsed(&[DETECTOR, keys, "zero-parser-angle=0 clip-boxes=0"], RED);
    assert_eq!(frame["objects"][0]["angle"], 0.5f32.to_degrees());
}

#[test]
fn a_mask_parser_gives_masks_of_the_objects_that_topk_keeps() {
    let keys =
        "network-type=3 output-instance-mask=1 parse-bbox-instance-mask-func-name=ParseMasks";
    let frame = parsed(
        &[DETECTOR, keys, "[class-attrs-0] topk=0 [property]"],
        [255, 255, 0],
    );
    assert_eq!(list(&frame["objects"]).len(), 1);
    assert_eq!(
        frame["objects"][0]["mask"]["values"],
        json!([1.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0])
    );
}

#[test]
fn a_classifier_parser_gives_attributes() {
    let frame = parsed(
        &[
            COLOURS,
            "process-mode=1 parse-classifier-func-name=ParseAttributes",
        ],
        BLUE,
    );
    let attributes = list(&frame["objects"][0]["attributes"]).iter();
    assert!(
        attributes
            .map(|attribute| &attribute["label"])
            .eq(["own", "blue"].iter())
    );
}

#[test]
fn a_segmentation_parser_gives_a_class_map() {
    let keys = "onnx-file=echo.onnx network-type=2 num-detected-classes=3 parse-segmentation-func-name=ParseClassMap";
    for (colour, class) in [(RED, 1), (GREEN, 0)] {
        let frame = parsed(&[keys], colour);
        let map = list(&frame["segmentation"]["class_map"]);
        assert!(!map.is_empty() && map.iter().all(|found| *found == class));
    }
}

fn a_library_initialises_extra_inputs(backend: Backend) {
    let folder = Folder::new();
    let mut rig = rig(
        backend,
        &folder,
        &[MEANS, "onnx-file=extra-inputs.onnx batch-size=2"],
    )
    .playing(&nvmm());
    let frames = nvds::read(&rig.process(surfaces(backend, &[&[RED], &[[0, 0, 10]]]).batch(0)));
    assert_eq!(
        frames[1]["tensors"],
        json!({"output": [0.0, 0.0, 80.0], "size_out": [8.0, 8.0]})
    );
}

#[test]
fn a_parser_that_fails_or_throws_gives_one_error() {
    let kinds = [
        (DETECTOR, "parse-bbox"),
        (DETECTOR, "network-type=3 parse-bbox-instance-mask"),
        (COLOURS, "process-mode=1 parse-classifier"),
        (
            DETECTOR,
            "onnx-file=echo.onnx network-type=2 parse-segmentation",
        ),
    ];
    for (keys, kind) in kinds {
        for (function, cause) in [
            ("Fail", "false"),
            ("Throw", "the parser gave up"),
            ("ThrowNumber", "threw"),
        ] {
            let folder = Folder::new();
            let mut rig = rig(
                Cpu,
                &folder,
                &[keys, &format!("{kind}-func-name={function}")],
            )
            .playing(&caps());
            assert_eq!(
                feed(&rig, 0..100).join().unwrap(),
                Err(gst::FlowError::Error)
            );
            assert_mentions(
                rig.only_error().message(),
                &["parsing the outputs", function, cause],
            );
            assert_eq!(rig.harness.buffers_received(), 0);
        }
    }
}

#[test]
fn wild_objects_are_dropped_and_counted() {
    let folder = Folder::new();
    let mut rig = rig(Cpu, &folder, &[DETECTOR, "parse-bbox-func-name=ParseWild"]).playing(&caps());
    assert_eq!(labels(&rig.process(numbered(0))), ["red"]);
    assert_eq!(
        [
            rig.count("dropped-non-finite"),
            rig.count("dropped-unknown-class")
        ],
        [3, 2]
    );
}

#[test]
fn a_missing_function_or_library_fails_the_start() {
    let folder = Folder::new();
    let keys = [DETECTOR, "parse-bbox-func-name=Absent"];
    assert_mentions(
        rig(Cpu, &folder, &keys).refusal().message(),
        &["parsers.so has no symbol Absent"],
    );
    for (library, cause) in [
        ("absent.so", "has no built-in equivalent"),
        ("spots.onnx", "custom-lib-path"),
    ] {
        let mut rig = Rig::new(
            Cpu,
            &folder,
            &[&keys.join(" "), &format!("custom-lib-path={library}")],
        );
        assert_mentions(rig.refusal().message(), &[library, cause]);
    }
}

#[test]
fn files_that_are_overwritten_while_playing_change_nothing() {
    let folder = Folder::new();
    let mean = folder.write("mean.ppm", [&b"P6 8 8 255 "[..], &[0; 192]].concat());
    let keys = [
        DETECTOR,
        "parse-bbox-func-name=ParseRows mean-file=mean.ppm",
    ];
    let mut rig = rig(Cpu, &folder, &keys).playing(&caps());
    for content in [&[][..], &[0xcc; 1 << 20]] {
        for file in [
            &folder.path("parsers.so"),
            &folder.path("spot-labels.txt"),
            &mean,
        ] {
            std::fs::write(file, content).unwrap();
        }
        assert_eq!(labels(&rig.process(numbered(0))), ["red"]);
    }
}

#[test]
fn the_error_for_a_misspelt_key_has_the_hint() {
    let folder = Folder::new();
    for (key, slip) in [
        ("onnx-file", "onnx-fle"),
        ("num-detected-classes", "num_detected_classes"),
        ("parse-bbox-func-name", "parse-box-func-name"),
    ] {
        let keys = format!("{DETECTOR} parse-bbox-func-name=ParseRows").replace(key, slip);
        let hint = format!("did you mean {key}?");
        assert_mentions(rig(Cpu, &folder, &[&keys]).refusal().message(), &[&hint]);
    }
}

#[test]
fn a_well_known_parser_needs_no_library() {
    let keys = "custom-lib-path=absent.so parse-bbox-func-name=NvDsInferParseYolo";
    let mut rig = playing(Cpu, &[DETECTOR, keys], &caps());
    (0..3).for_each(|number| assert_eq!(number_of(&rig.process(numbered(number))), number));
    rig.warning_about("using the built-in equivalent of NvDsInferParseYolo");
}

#[test]
fn the_exit_waits_for_a_parser_that_the_stop_left_running() {
    let folder = Folder::new().with_plugin();
    folder.add_parsers();
    let keys = "custom-lib-path=parsers.so parse-bbox-func-name=ParseSlowly";
    folder.config("config.txt", &[DETECTOR, keys]);
    // The second frame fails upstream, while the first is being parsed.
    let pipeline = "videotestsrc pattern=red is-live=true ! video/x-raw,format=RGBA,framerate=2/1 \
                    ! identity error-after=2 ! rsinfer backend=cpu config-file-path=config.txt \
                    ! fakesink async=false";
    let mut launch = folder.command("gst-launch-1.0");
    launch.current_dir(folder.path("")).arg("--no-fault");
    let outcome = launch.args(pipeline.split_whitespace()).output().unwrap();
    assert_eq!(outcome.status.code(), Some(1), "{outcome:?}");
    assert_mentions(&String::from_utf8_lossy(&outcome.stdout), &["parsed"]);
}
