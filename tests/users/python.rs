//! The Python example, which reads the metadata in a probe.

use std::process::Command;

use crate::support::folder::in_repository;
use crate::support::shell::{built_plugin, output};

#[test]
fn the_python_reader_prints_boxes_and_tensors() {
    let folder = tempfile::tempdir().unwrap();
    let (picture, config) = (folder.path().join("a #1.ppm"), folder.path().join("a.txt"));
    let pixels = [0, 255, 0].repeat(96 * 64);
    std::fs::write(&picture, [b"P6 96 64 255\n", &pixels[..]].concat()).unwrap();
    let model = in_repository("tests/data/models/spots.onnx");
    let keys = "[property]\nbackend=cpu\ndecoder=rows\nnet-scale-factor=0.003921569\nonnx-file=";
    std::fs::write(&config, format!("{keys}{}\n", model.display())).unwrap();
    std::os::unix::fs::symlink(built_plugin(), folder.path().join("libgstrsinfer.so")).unwrap();

    let python = std::env::var_os("PYTHON").unwrap_or("/usr/bin/python3".into());
    let printed = output(
        Command::new(python)
            .current_dir(in_repository(""))
            .arg("examples/python/probe.py")
            .args([picture, config])
            .args(["--labels", "tests/data/models/spot-labels.txt"])
            .env("GST_PLUGIN_PATH", folder.path())
            .env("GST_REGISTRY", folder.path().join("registry"))
            .env("G_DEBUG", "fatal-criticals"),
    );
    let expected = [
        "  green 1.00 at [0, 16, 48, 16]",
        "  tensor output fp32 [3, 6], largest 6",
    ];
    assert!(printed.lines().skip(1).eq(expected), "{printed}");
}
