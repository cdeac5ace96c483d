//! `rsinfer run` with folders, several inputs and a cascade.

use serde_json::{Value, json};

use super::run::{RED, SMALL};
use super::{Outcome, SPOTS};
use crate::support::colours::{BLUE, GREEN};
use crate::support::folder::Folder;

fn with_album() -> Folder {
    let folder = Folder::new();
    folder.paint("album/a.png", GREEN);
    folder.paint("album/z/b.PNG", BLUE);
    folder.make(
        "album/c.mov",
        &format!("{RED} num-buffers=2 ! {SMALL} ! jpegenc ! qtmux"),
    );
    for clutter in [
        "notes.txt",
        "._a.png",
        ".thumbnails/a.png",
        "__MACOSX/a.png",
    ] {
        folder.write(&format!("album/{clutter}"), "no picture");
    }
    folder
}

fn brief(line: &Value) -> Value {
    json!([line["file"], line["frame"], line["objects"][0]["label"]])
}

#[test]
fn a_folder_is_read_in_order_and_drawn_into_another() {
    let folder = with_album();
    // The second run must not take the first one's pictures for inputs.
    for _ in 0..2 {
        let outcome = folder
            .run("album -j found.jsonl -o album/drawn")
            .succeeded();
        outcome
            .prints("album/z/b.PNG, frame 0: blue 1.00")
            .tells("4 frames");
        let expected = [
            json!(["album/a.png", 0, "green"]),
            json!(["album/c.mov", 0, "red"]),
            json!(["album/c.mov", 1, "red"]),
            json!(["album/z/b.PNG", 0, "blue"]),
        ];
        assert!(folder.json("found.jsonl").iter().map(brief).eq(expected));
        assert_eq!(folder.list("album/drawn"), ["a.png", "c.mov", "z"]);
    }
    assert_eq!(folder.pixels("album/drawn/c.mov").len(), 2 * 160 * 120);
    assert_eq!(folder.pixels("album/drawn/z/b.PNG").len(), 96 * 64);
}

#[test]
fn bad_files_are_reported_and_the_rest_go_on() {
    let folder = with_album();
    folder.write("album/b-cut.png", &folder.read("album/a.png")[..60]);
    folder.write("album/b-empty.jpg", "");
    folder.write("album/b-noise.mp4", [0xa5; 3000]);
    std::os::unix::fs::symlink("nowhere", folder.path("album/b-link.png")).unwrap();
    // It decodes, and is too wide for the element.
    image::GrayImage::new(70_000, 1)
        .save(folder.path("album/b-wide.png"))
        .unwrap();
    let mut outcome = folder
        .run("absent.png album -j found.jsonl")
        .failed("6 of the 9 inputs");
    for name in [
        "absent.png",
        "b-cut",
        "b-empty",
        "b-noise",
        "b-link",
        "b-wide",
    ] {
        outcome = outcome.tells(name);
    }
    let frames = Vec::from_iter(
        folder
            .json("found.jsonl")
            .iter()
            .map(|it| it["frame"].clone()),
    );
    assert_eq!(frames, [0, 0, 1, 0]);
}

#[test]
fn several_inputs_never_overwrite_themselves_or_each_others_outputs() {
    let folder = with_album();
    folder.paint("other/a.png", BLUE);
    folder.write("hollow/notes.txt", "");
    for (line, cause) in [
        ("album -o album", "would overwrite the input"),
        ("album -j album/a.png", "would overwrite the input"),
        (
            "album/a.png other/a.png -o drawn",
            "would both be drawn into",
        ),
        ("album -o drawn.mp4", "names a folder"),
        ("hollow", "hollow has no pictures or videos"),
    ] {
        folder.run(line).failed(cause);
    }
    folder.run("album other -o drawn").succeeded();
    assert_eq!(folder.list("drawn"), ["album", "other"]);
}

#[test]
fn a_cascade_gives_one_line_with_all_its_results() {
    let folder = with_album();
    folder.write("my colours.txt", "rot\ngrün\nblau\n");
    let run = |then: &str| {
        let mut run =
            folder.rsinfer_command(&format!("run {SPOTS} album/a.png -j found.jsonl --then"));
        Outcome::of(run.arg(then))
    };
    let outcome = run("means.onnx --decoder classifier --scale 0.003 --labels 'my colours.txt'");
    outcome.succeeded().prints("frame 0: green 1.00 (grün 0.");
    let object = &folder.json("found.jsonl")[0]["objects"][0];
    let class = &object["attributes"][0];
    assert_eq!(
        json!([object["component"], class["component"], class["label"]]),
        json!([1, 2, "grün"])
    );

    folder.config(
        "same.txt",
        &["onnx-file=means.onnx network-type=1 gie-unique-id=1"],
    );
    run("same.txt").failed("two of the models have the id 1");
    assert_eq!(
        run("means.onnx --nonsense").tells("--nonsense").code,
        Some(2)
    );
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let folder = with_album();
    let script =
        format!("TERM=xterm script -qec \"stty cols 80; '$0' run {SPOTS} album\" /dev/null");
    folder
        .script(&script)
        .succeeded()
        .prints("█")
        .prints("frame 1: red");
}
