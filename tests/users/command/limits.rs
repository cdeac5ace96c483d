//! Too little memory, and input that would take too much.

use crate::command::SPOTS;
use crate::support::folder::Folder;

#[test]
fn too_little_memory_is_an_error() {
    let folder = Folder::new();
    folder.rsinfer(&format!("check {SPOTS}")).succeeded();
    let mut failures = 0;
    for mib in (80..400).step_by(16) {
        let limit = format!("ulimit -v {}", mib << 10);
        let outcome = folder.script(&format!("{limit}; exec \"$0\" check {SPOTS}"));
        if outcome.code != Some(0) {
            outcome.failed("error: ");
            failures += 1;
        }
    }
    assert!(failures > 0);
}

#[test]
fn a_picture_that_declares_a_huge_size_is_refused_unread() {
    let folder = Folder::with_red_picture();
    folder.write(
        "huge.ppm",
        [&b"P6\n30000 30000\n255\n"[..], &[0; 4096]].concat(),
    );
    let mut jpeg = folder
        .make(
            "small.jpg",
            "filesrc location=red.png ! pngdec ! videoconvert ! jpegenc",
        )
        .read("small.jpg");
    let frame_header = jpeg
        .windows(2)
        .position(|mark| mark == [0xff, 0xc0])
        .unwrap();
    jpeg[frame_header + 5..][..4].copy_from_slice(&[30000u16.to_be_bytes(); 2].concat());
    folder.write("huge.jpg", jpeg);
    for name in ["huge.ppm", "huge.jpg"] {
        let script = format!("ulimit -v 2000000; exec \"$0\" run {SPOTS} {name}");
        folder.script(&script).failed("30000x30000, past the limit");
    }
}

#[test]
fn a_model_must_be_a_file_of_a_sane_size() {
    let folder = Folder::new();
    folder.fifo("fifo.onnx");
    std::os::unix::fs::symlink("/dev/zero", folder.path("zero.onnx")).unwrap();
    // A graph of five million empty nodes, in ten million bytes.
    let graph = [0x08, 8, 0x3a, 0x80, 0xad, 0xe2, 0x04];
    folder.write(
        "nodes.onnx",
        [&graph[..], &[0x0a, 0].repeat(5_000_000)].concat(),
    );
    for (name, cause) in [
        ("fifo.onnx", "not a regular file"),
        ("zero.onnx", "not a regular file"),
        ("nodes.onnx", "nodes, attributes and tensors"),
    ] {
        folder
            .rsinfer(&format!("check {name} --backend cpu"))
            .failed(cause);
    }
}
