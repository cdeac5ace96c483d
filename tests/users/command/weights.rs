//! Models whose weights are in other files, and what happens to those files in a run.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use prost::encoding::{bytes, int64};

use crate::command::run::{RED, SMALL};
use crate::support::folder::Folder;

/// ONNX Runtime copies small tensors, and maps large ones.
const ROWS: i64 = 4096;
/// Each file, and what it adds to the one object's confidence.
const WEIGHTS: [(&str, f32); 3] = [
    ("deep/er/initialiser.data", 0.5),
    ("constant.data", 0.25),
    ("./subgraph.data", 0.12),
];
const OPTIONS: &str = "--model model.onnx --decoder rows --backend cpu";

fn field(tag: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut out = Vec::new();
    bytes::encode(tag, &content.as_ref().to_vec(), &mut out);
    out
}

fn message(tag: u32, fields: &[Vec<u8>]) -> Vec<u8> {
    field(tag, fields.concat())
}

fn number(tag: u32, value: i64) -> Vec<u8> {
    let mut out = Vec::new();
    int64::encode(tag, &value, &mut out);
    out
}

fn port(tag: u32, name: &str, shape: &[i64]) -> Vec<u8> {
    let dims: Vec<_> = shape.iter().map(|&dim| field(1, number(1, dim))).collect();
    let tensor = message(1, &[number(1, 1), message(2, &dims)]);
    message(tag, &[field(1, name), field(2, tensor)])
}

fn external(name: &str, location: &str) -> Vec<u8> {
    let shape = [1, ROWS, 6].map(|dim| number(1, dim)).concat();
    let place = message(13, &[field(1, "location"), field(2, location)]);
    field(
        5,
        [shape, number(2, 1), field(8, name), place, number(14, 1)].concat(),
    )
}

fn node(kind: &str, inputs: &[&str], output: &str, attributes: &[Vec<u8>]) -> Vec<u8> {
    let inputs: Vec<_> = inputs.iter().map(|name| field(1, name)).collect();
    message(
        1,
        &[
            inputs.concat(),
            field(2, output),
            field(4, kind),
            attributes.concat(),
        ],
    )
}

/// Every sum depends on the picture, so that no weights are folded away.
fn with_model() -> Folder {
    let folder = Folder::empty();
    for (name, confidence) in WEIGHTS {
        let mut rows = vec![0.0; ROWS as usize * 6];
        rows[..6].copy_from_slice(&[0.0, 0.0, 2.0, 2.0, confidence, 0.0]);
        folder.write(name, bytemuck::cast_slice(&rows));
    }
    let [initialiser, constant, subgraph] = WEIGHTS.map(|(name, _)| name);
    let branch = |name: &str| {
        let graph = [
            node("Add", &["two", "third"], name, &[]),
            field(2, name),
            external("third", subgraph),
            port(12, name, &[1, ROWS, 6]),
        ];
        message(5, &[field(1, name), message(6, &graph), number(20, 5)])
    };
    let value = message(
        5,
        &[field(1, "value"), external("", constant), number(20, 4)],
    );
    let scalar = message(5, &[field(1, "keepdims"), number(3, 0), number(20, 2)]);
    let branches = ["then_branch", "else_branch"].map(branch);
    let graph = [
        node("ReduceMax", &["picture"], "most", &[scalar]),
        node("Sub", &["most", "most"], "zero", &[]),
        node("Constant", &[], "second", &[value]),
        node("Add", &["zero", "first"], "one", &[]),
        node("Add", &["one", "second"], "two", &[]),
        node("Less", &["zero", "most"], "is_lit", &[]),
        node("If", &["is_lit"], "rows", &branches),
        field(2, "sums"),
        external("first", initialiser),
        port(11, "picture", &[1, 3, 8, 8]),
        port(12, "rows", &[1, ROWS, 6]),
    ];
    let model = [number(1, 8), message(7, &graph), field(8, number(2, 13))];
    folder.write("model.onnx", model.concat());
    folder
}

#[test]
fn files_that_are_cut_or_overwritten_change_no_result() {
    for length in [0, ROWS as usize * 24] {
        let folder = with_model();
        let stream =
            format!("{RED} num-buffers=100 ! {SMALL} ! jpegenc ! matroskamux streamable=true");
        let stream = folder.make("camera.mkv", &stream).read("camera.mkv");
        let (before, after) = stream.split_at(stream.len() / 2);
        std::fs::create_dir(folder.path("tmp")).unwrap();
        let mut run = folder.rsinfer_command(&format!("run {OPTIONS} fd://0 --timeout 0"));
        run.env("TMPDIR", folder.path("tmp"));
        let mut child = run
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut camera = child.stdin.take().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        camera.write_all(before).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), "frame 0: class 0 0.87");
        assert!(folder.list("tmp").is_empty());

        for (name, _) in WEIGHTS {
            folder.write(name, vec![0; length]);
        }
        folder.write("model.onnx", "");
        camera.write_all(after).unwrap();
        drop(camera);
        let same = lines.filter(|line| line.as_ref().unwrap().ends_with(": class 0 0.87"));
        assert_eq!(same.count(), 99);
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn weights_that_change_in_mid_load_are_refused() {
    let folder = with_model();
    // Long enough for a write to fall into its copy.
    let grow = "truncate -s 200M constant.data";
    let write = "while :; do printf x 1<>constant.data; done &";
    let check = format!("\"$0\" check {OPTIONS}; status=$?; kill $!; exit $status");
    let outcome = folder.script(&format!("{grow}; {write} {check}"));
    outcome.failed("constant.data' changed while the model was loading");
}

#[test]
fn weights_that_cannot_be_used_are_named() {
    for (damage, cause) in [
        ("rm constant.data", "constant.data': No such file"),
        (
            "rm constant.data; mkfifo constant.data",
            "not a regular file",
        ),
        (
            "ln -sf \"$0\" constant.data",
            "a link out of the model's folder",
        ),
        ("truncate -s 100 constant.data", "cannot load"),
        ("truncate -s 33G constant.data", "past the limit"),
        ("export TMPDIR=absent", "Set TMPDIR"),
        ("ulimit -f 10", "ulimit -f"),
    ] {
        let script = format!("{damage}; \"$0\" check {OPTIONS}");
        with_model().script(&script).failed(cause);
    }
}

#[test]
fn no_output_overwrites_weights() {
    let outcome = with_model().rsinfer(&format!("run {OPTIONS} fd://0 --json constant.data"));
    outcome.failed("would overwrite the model's weights");
}
