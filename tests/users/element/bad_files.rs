//! Each file that a config names, missing or damaged: one error that names it.

use std::fs;

use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, assert_mentions, wait_until};

type Damage = fn(&str, &[u8]);

const DAMAGES: [(Damage, &str); 5] = [
    (|_, _| {}, "No such file"),
    (|path, _| fs::write(path, "").unwrap(), "it is empty"),
    (|path, _| fs::create_dir(path).unwrap(), "it is a folder"),
    (
        |path, whole| fs::write(path, &whole[..whole.len() / 2]).unwrap(),
        "",
    ),
    (|path, _| fs::write(path, noise()).unwrap(), ""),
];

fn noise() -> Vec<u8> {
    let mut bytes = vec![0; 4096];
    rand_mt::Mt::new(1).fill_bytes(&mut bytes);
    bytes
}

fn whole_folder() -> Folder {
    let folder = Folder::new();
    folder.write("mean.ppm", [&b"P6 8 8 255\n"[..], &[0; 192]].concat());
    // Half of this ends within a character, and half of the config within a key.
    folder.write("spot-labels.txt", "ab\nö\nc\n");
    folder.config("config.txt", &["mean-file=mean.ppm", SPOTS]);
    folder
}

fn rig(folder: &Folder) -> Rig {
    Rig::around(Cpu.element(&[("config-file-path", &folder.path("config.txt"))]))
}

#[test]
fn a_missing_empty_truncated_or_random_file_or_a_folder_is_named() {
    let folder = whole_folder();
    assert_eq!(
        labels(&rig(&folder).playing(&caps()).process(numbered(1))),
        ["ö"]
    );
    for name in ["config.txt", "spots.onnx", "spot-labels.txt", "mean.ppm"] {
        for (damage, cause) in DAMAGES {
            let folder = whole_folder();
            let (path, whole) = (folder.path(name), folder.read(name));
            fs::remove_file(&path).unwrap();
            damage(&path, &whole);
            let error = rig(&folder).refusal();
            assert_mentions(error.message(), &[name, cause]);
            match name {
                "config.txt" => assert!(error.matches(gst::LibraryError::Settings), "{error}"),
                _ => assert!(error.matches(gst::ResourceError::Failed), "{error}"),
            }
        }
    }
}

#[test]
fn a_damaged_engine_beside_an_onnx_file_is_no_obstacle() {
    for (damage, _) in DAMAGES {
        let folder = Folder::new();
        damage(&folder.path("spots.engine"), &noise());
        let mut rig =
            Rig::new(Cpu, &folder, &[SPOTS, "model-engine-file=spots.engine"]).playing(&caps());
        assert_eq!(number_of(&rig.process(numbered(0))), 0);
    }
}

/// Most single changes leave a file that still parses, so ONNX Runtime gets to judge it.
#[test]
fn a_model_with_one_wrong_byte_runs_or_gives_one_error() {
    let folder = Folder::new();
    let (whole, mut refused) = (folder.read("spots.onnx"), 0);
    for position in (0..whole.len()).step_by(5) {
        let mut damaged = whole.clone();
        damaged[position] ^= 0x15;
        folder.write("spots.onnx", damaged);
        let mut rig = Rig::new(Cpu, &folder, &[SPOTS]);
        if gst::prelude::ElementExt::set_state(&rig.element, gst::State::Playing).is_ok() {
            rig.begin_stream(&caps());
            rig.push(numbered(0));
            wait_until("a result or an error", || {
                rig.count("buffers") == 1 || rig.has(gst::MessageType::Error)
            });
            assert!(rig.errors().len() <= 1);
        } else {
            rig.only_error();
            refused += 1;
        }
    }
    assert!(refused > 10);
}

#[test]
fn a_label_file_is_not_opened_without_a_parser() {
    let mut rig = playing(Cpu, &[MEANS, "labelfile-path=absent.txt"], &caps());
    assert_eq!(output(&rig.process(numbered(0)), 0), [255.0, 0.0, 0.0]);
}
