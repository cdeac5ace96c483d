//! `rsinfer compare`, with a stand-in for nvinfer whose results can be made to differ.

use std::process::Command;

use super::Outcome;
use super::run::SMALL;
use crate::support::colours::{COLOURS, MEANS, SPOTS};
use crate::support::folder::{Folder, in_repository};
use crate::support::shell::output;

/// Three green frames, a red one and two more green ones.
fn with_video() -> Folder {
    let folder = Folder::new();
    let part = |(colour, frames)| {
        let source =
            format!("videotestsrc pattern={colour} num-buffers={frames} ! {SMALL},format=I420");
        let encode = "x264enc ! video/x-h264,stream-format=byte-stream";
        folder
            .make("part", &format!("{source} ! {encode}"))
            .read("part")
    };
    folder.write(
        "video.h264",
        [("green", 3), ("red", 1), ("green", 2)].map(part).concat(),
    );
    folder.config("config.txt", &[SPOTS, "backend=cpu gie-unique-id=1"]);
    let flags = output(Command::new("pkg-config").args(["--cflags", "--libs", "gstreamer-1.0"]));
    let mut compiler = Command::new("cc");
    compiler.args([
        "-shared",
        "-fPIC",
        "-o",
        &folder.write("plugins/libgststandins.so", ""),
    ]);
    compiler.arg(in_repository("tests/libraries/deepstream_elements.c"));
    output(compiler.args(flags.split_whitespace()));
    folder
}

/// `keys` are the stand-in's.
fn compare(folder: &Folder, keys: &str, line: &str) -> Outcome {
    let mut command = folder.rsinfer_command(&format!("compare {line}"));
    command.env("GST_PLUGIN_PATH", folder.path("plugins"));
    command.env("GST_REGISTRY", folder.path("registry"));
    Outcome::of(command.env("STAND_IN_KEYS", keys))
}

#[test]
fn it_passes_equal_results_and_catches_a_difference_in_one_frame() {
    let folder = with_video();
    let same = compare(&folder, "", "config.txt video.h264").succeeded();
    same.prints("100.00%")
        .prints("6 results, ")
        .prints("frames a second");
    assert!(!folder.list("").contains(&"differences".into()));

    let swapped = "model-color-format=1";
    let outcome = compare(&folder, swapped, "config.txt video.h264").failed("fewer than 95%");
    outcome.prints("83.33%").prints("frame 3: 2 of 2 results");
    assert_eq!(folder.list("differences"), ["frame-3.png"]);
    let picture = folder.pixels("differences/frame-3.png");
    assert_eq!(picture.len(), 2 * 160 * 120);
    assert!(
        picture[picture.len() - 1][0] > 200,
        "it is not the red frame"
    );

    for options in [
        "--min-agreement 80",
        "--frames 3",
        "--keys model-color-format=1",
    ] {
        compare(
            &folder,
            swapped,
            &format!("config.txt video.h264 {options}"),
        )
        .succeeded();
    }
}

#[test]
fn it_catches_moved_boxes_other_scores_classes_maps_and_tensors() {
    let folder = with_video();
    let segmenter = "onnx-file=echo.onnx network-type=2 num-detected-classes=3";
    for (keys, change) in [
        (SPOTS, "maintain-aspect-ratio=1"),
        (SPOTS, "net-scale-factor=0.0035"),
        (segmenter, "model-color-format=1"),
        (MEANS, "offsets=20;20;20"),
    ] {
        folder.config("config.txt", &[keys, "backend=cpu"]);
        compare(&folder, "", "config.txt video.h264").succeeded();
        compare(&folder, change, "config.txt video.h264").failed("fewer than 95%");
    }

    folder.config("detector.txt", &[SPOTS, "backend=cpu gie-unique-id=1"]);
    folder.config("config.txt", &[COLOURS, "backend=cpu gie-unique-id=2"]);
    compare(&folder, "", "config.txt video.h264").failed("in --after");
    let line = "config.txt video.h264 --after detector.txt";
    compare(&folder, "", line).succeeded().prints("6 results");
    compare(&folder, "", &format!("{line} --keys model-color-format=1")).failed("fewer than");
}

#[test]
fn angles_that_only_nvinfer_has_are_named_and_either_advice_works() {
    let folder = with_video();
    folder.add_parsers();
    let keys = "onnx-file=spots.onnx num-detected-classes=3 backend=cpu clip-boxes=0 \
                custom-lib-path=parsers.so parse-bbox-func-name=ParseTilted";
    folder.config("config.txt", &[keys]);
    let with = |options: &str| {
        let line = format!("config.txt video.h264 {options}");
        compare(&folder, "zero-parser-angle=0", &line)
    };
    let outcome = with("").failed("nvinfer's boxes are turned");
    let outcome = outcome.tells("--ignore-angles");
    outcome.tells("--keys zero-parser-angle=0");
    for advice in ["--ignore-angles", "--keys zero-parser-angle=0"] {
        with(advice).succeeded().prints("100.00%");
    }
}

#[test]
fn it_says_so_where_nvinfer_is_absent_or_crashes() {
    let folder = with_video();
    compare(&folder, "crash", "config.txt video.h264").failed("nvinfer has crashed");
    std::fs::remove_file(folder.path("plugins/libgststandins.so")).unwrap();
    let without = |replaces| {
        let mut command = folder.rsinfer_command("compare config.txt video.h264");
        command.envs([("GST_PLUGIN_SYSTEM_PATH", ""), ("GST_PLUGIN_PATH", "")]);
        command.env("GST_REGISTRY", folder.path("registry"));
        Outcome::of(command.env("RSINFER_REPLACE_NVINFER", replaces))
    };
    without("0").failed("nvinfer is not installed");
    without("1").failed("Unset RSINFER_REPLACE_NVINFER");
}
