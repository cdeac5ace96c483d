//! Files on disk: paths, labels, mean pictures, and what can stand in their place.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::description::config::{self, Labels, parse_mean_file, read_mean_file};
use crate::description::model_file::read_onnx;
use crate::values::error::Result;
use crate::values::tensor::NetworkSize;

use crate::description::config::tests::{assert_fails, clean};

const NETWORK: NetworkSize = NetworkSize {
    width: 2,
    height: 1,
    channels: 3,
};

#[test]
fn every_reader_names_the_file_and_what_is_wrong_with_it() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at("folder")).unwrap();
    fs::write(at("empty"), "").unwrap();
    let huge = fs::File::create(at("huge")).unwrap();
    huge.set_len(3 << 30).unwrap();
    let status = Command::new("mkfifo").arg(at("fifo")).status();
    assert!(status.unwrap().success());
    let mut random = vec![0; 4096];
    blake3::Hasher::new().finalize_xof().fill(&mut random);
    fs::write(at("random"), random).unwrap();

    let readers: [fn(&Path) -> Result<()>; 4] = [
        |path| config::load(path).map(drop),
        |path| Labels::read(path).map(drop),
        |path| read_mean_file(path, NETWORK).map(drop),
        |path| read_onnx(path).map(drop),
    ];
    for read in readers {
        for (name, cause) in [
            ("missing", "No such file"),
            ("folder", "it is a folder"),
            ("empty", "it is empty"),
            ("huge", "the limit is"),
            ("fifo", "not a regular file"),
            ("random", " is not "),
        ] {
            assert_fails(read(&at(name)), cause);
            assert_fails(read(&at(name)), at(name).to_str().unwrap());
        }
    }
}

#[test]
fn paths_start_from_the_real_config_file() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    fs::create_dir(root.join("real")).unwrap();
    fs::write(root.join("m.onnx"), "").unwrap();
    let text = "[property]\nonnx-file=../m.onnx\ncustom-lib-path=libp.so\n\
                model-engine-file=/no/such/m.engine\ncustom-network-config=n.cfg\n\
                op-tensor-files=a;b\nint8-calib-file=\n";
    fs::write(root.join("real/a.config"), text).unwrap();
    symlink("real/a.config", root.join("link.txt")).unwrap();

    let config = clean(config::load(&root.join("link.txt")));
    let engine = config.engine;
    assert_eq!(engine.onnx_file, Some(root.join("m.onnx")));
    assert_eq!(engine.custom_lib, Some(root.join("real/libp.so")));
    assert_eq!(engine.engine_file, Some("/no/such/m.engine".into()));
    assert_eq!(engine.legacy.custom_network_config, "n.cfg");
    assert_eq!(engine.int8_calib_file, None);
    let replayed = ["real/a", "real/b"].map(|name| root.join(name));
    assert_eq!(config.output.output_tensor_files, replayed);
}

#[test]
fn labels_are_lines_of_fields() {
    let expected = [vec!["红", " b ", ""], vec!["c, d"]];
    for text in [
        "红; b ;\nc, d",
        "\u{feff}红; b ;\r\n\r\nc, d\r\n",
        "\n红; b ;\rc, d\r",
        "红; b ; \nc, d\t\n  \n",
    ] {
        let labels = Labels::parse(text.as_bytes()).unwrap();
        let lines = labels.lines.iter();
        let lines: Vec<Vec<&str>> = lines
            .map(|line| line.iter().map(|label| &**label).collect())
            .collect();
        assert_eq!(lines, expected);
    }
}

#[test]
fn a_line_of_spaces_keeps_its_class_id() {
    let lines = Labels::parse(b"a\n \nb").unwrap().lines;
    assert_eq!(lines, ["a", "", "b"].map(|label| vec![label.into()]));
}

#[test]
fn unusable_labels_are_refused() {
    assert_fails(Labels::parse(b"a\ncaf\xe9\n"), "line 2 is not UTF-8");
    assert_fails(Labels::parse(b"a\0"), "line 1 is not UTF-8");
    assert_fails(Labels::parse(b"\r\n\n"), "no labels");
    assert_fails(Labels::parse(&vec![b';'; 1_000_000]), "over 1000000");
}

#[test]
fn mean_pixels_start_one_byte_after_the_header() {
    for header in [
        "P6\n2 1\n255\n",
        "P3 2 1 1 ",
        "P6\n# GIMP\n2 1\n255\n",
        "P6\r\n2 1\r\n255\r\n",
    ] {
        let bytes = [header.as_bytes(), b"\n #\x00\xff\x01end"].concat();
        let pixels = parse_mean_file(&bytes, NETWORK).unwrap();
        assert_eq!(pixels, b"\n #\x00\xff\x01");
    }
}

#[test]
fn mean_levels_may_be_text_or_grey() {
    let text = b"P3\n2 1\n255\n104 117 123 # left\r\n0 1 255\n";
    assert_eq!(
        parse_mean_file(text, NETWORK).unwrap(),
        [104, 117, 123, 0, 1, 255]
    );
    let grey = NetworkSize {
        channels: 1,
        ..NETWORK
    };
    for text in ["P5 2 1 255 ab", "P6 2 1 255 ab", "P2 2 1 255 97 98"] {
        assert_eq!(parse_mean_file(text.as_bytes(), grey).unwrap(), b"ab");
    }
    assert_fails(parse_mean_file(b"P6 2 1 255 aaabbb", grey), "in colour");
}

#[test]
fn a_folder_whose_name_is_not_utf8_serves_like_any_other() {
    let folder = tempfile::TempDir::with_prefix(OsStr::from_bytes(b"caf\xe9")).unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::write(at("labels.txt"), "cat").unwrap();
    fs::write(
        at("a.txt"),
        "[property]\nlabelfile-path=labels.txt\nmean-file=absent",
    )
    .unwrap();
    let config = clean(config::load(&at("a.txt")));
    let labels = Labels::read(&config.decode.label_file.unwrap()).unwrap();
    assert_eq!(labels.lines, [["cat".into()]]);
    assert_fails(
        read_mean_file(&config.input.mean_file.unwrap(), NETWORK),
        "No such file",
    );
}

#[test]
fn unusable_mean_files_are_refused() {
    for (text, fault) in [
        ("P5 2 1 255 abcdef", "not a PPM picture"),
        ("P6 2 1", "header lacks"),
        ("P6 #", "header lacks"),
        ("P6 1 2 255 abcdef", "is 1x2, but the network takes 2x1"),
        ("P6 2 1 255 abcde", "truncated: 5 of 6"),
        ("P6 2 1 65535 aabbccddeeff", "go up to 65535"),
        ("P3 2 1 255 1 2 3 4 5 256", "'256' is not a level"),
        ("P3 2 1 255 100 200 100 200", "truncated: 4 of 6"),
    ] {
        assert_fails(parse_mean_file(text.as_bytes(), NETWORK), fault);
    }
}
