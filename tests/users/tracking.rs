//! rsinfertrack and rsinferzones, on plain video and on batches.

use gst::prelude::*;
use gstrsinfer::EventKind;
use gstrsinfer::attach::FrameResults;
use serde_json::Value;

use crate::support::folder::Folder;
use crate::support::nvds::{self, Object, Slot};
use crate::support::rig::{Rig, assert_mentions};
use crate::support::shell::output;

const SIZE: [u32; 2] = [640, 480];
const DOOR: &str = "door: 0,50% 100%,50%";

fn rig(line: &str) -> Rig {
    crate::support::backend::init();
    Rig::around(
        gst::parse::bin_from_description(line, true)
            .unwrap()
            .upcast(),
    )
}

/// The feet of one who walks down through the door.
fn walker(frame: u32) -> [f32; 4] {
    [300.0, 40.0 + 10.0 * frame as f32, 60.0, 120.0]
}

#[test]
fn a_batchs_sources_are_tracked_and_counted_apart() {
    let folder = Folder::empty();
    let file = folder.path("counts.jsonl");
    let line =
        format!("rsinfertrack threshold=0 ! rsinferzones lines=\"{DOOR}\" results-file=\"{file}\"");
    let mut rig = rig(&line).playing(&nvds::caps("NV12", SIZE[0], SIZE[1]));
    for frame in 0..16 {
        let slots = [0, 1].map(|batch_id| Slot {
            source: 5 + batch_id,
            batch_id,
            frame_num: frame as i32,
        });
        let mut buffer = gst::Buffer::new();
        nvds::add_batch_meta(buffer.make_mut(), &slots, SIZE);
        // The detector skips every other batch.
        if frame % 2 == 0 {
            nvds::add_object(&buffer, 0, &Object::at(walker(frame)));
            nvds::add_object(&buffer, 1, &Object::at(walker(0)));
        }
        let buffer = rig.process(buffer).copy();
        assert_eq!(nvds::count_objects(&buffer), [1, 1], "frame {frame}");
    }
    rig.send(gst::event::Eos::new());

    let lines = String::from_utf8(folder.read("counts.jsonl")).unwrap();
    let lines = Vec::from_iter(lines.lines().map(|it| it.parse::<Value>().unwrap()));
    for (index, line) in lines.iter().enumerate() {
        let object = &line["objects"][0];
        assert_eq!(line["source"], 5 + index % 2);
        assert_eq!(object["track"], 1 + index % 2);
        assert_eq!(object["carried"] == true, index / 2 % 2 == 1);
    }
    assert_eq!(
        [&lines[30]["zones"][0]["in"], &lines[31]["zones"][0]["in"]],
        [1, 0]
    );
    let messages = rig.take(gst::MessageType::Element);
    let events = Vec::from_iter(messages.iter().filter_map(|it| it.structure()));
    assert_eq!(events.len(), 1);
    assert_eq!(events[0].name(), "rsinfer-event");
    assert_eq!(
        (events[0].get("event"), events[0].get("source")),
        (Ok("cross-in"), Ok(5u32))
    );
}

fn plain_frame(bounds: [f32; 4]) -> gst::Buffer {
    let mut buffer = gst::Buffer::from_slice(vec![0; (SIZE[0] * SIZE[1] * 4) as usize]);
    let bounds = bounds.map(|it| it as u32).into();
    gst_video::VideoRegionOfInterestMeta::add(buffer.make_mut(), "person", bounds);
    buffer
}

fn plain_caps() -> gst::Caps {
    let info = gst_video::VideoInfo::builder(gst_video::VideoFormat::Bgrx, SIZE[0], SIZE[1]);
    info.build().unwrap().to_caps().unwrap()
}

#[test]
fn events_reach_the_meta_and_the_overlay() {
    let floor = "floor: 0,50% 100%,50% 100%,100% 0,100%";
    let line = format!("rsinfertrack ! rsinferzones zones=\"{floor}\" ! rsinferoverlay");
    let mut rig = rig(&line).playing(&plain_caps());
    let mut events = Vec::new();
    for frame in 0..16 {
        let buffer = rig.process(plain_frame(walker(frame)));
        let results = FrameResults::of(&buffer).unwrap();
        events.extend(results.events.iter().map(|it| (it.kind, it.track)));
        assert_eq!(results.objects.len(), 1);
        assert_eq!(results.objects[0].zones.len(), events.len());
        assert_eq!(results.zones[0].inside as usize, events.len());

        let on_the_edge = (240 * SIZE[0] as usize + 500) * 4;
        let pixel = &buffer.map_readable().unwrap()[on_the_edge..][..3];
        let (yellow, red) = ([0, 217, 255], [51, 51, 255]);
        assert_eq!(
            pixel,
            if results.events.is_empty() {
                yellow
            } else {
                red
            }
        );
    }
    assert_eq!(events, [(EventKind::Enter, 1)]);
}

#[test]
fn a_count_that_must_stay_0_is_warned_of() {
    for (line, words) in [
        (
            format!("rsinferzones lines=\"{DOOR}\""),
            "Put rsinfertrack before",
        ),
        (
            format!("rsinfertrack ! rsinferzones lines=\"{DOOR}\" classes=people"),
            "classes=people",
        ),
        (
            "rsinfertrack ! rsinferzones lines=\"a: 0,900 50,900\"".into(),
            "outside the frame",
        ),
    ] {
        let mut rig = rig(&line).playing(&plain_caps());
        (0..110).for_each(|_| _ = rig.process(plain_frame(walker(0))));
        let warnings = rig.warnings();
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert_mentions(&warnings[0], &[words]);
    }
}

const CAMERAS: &str = "\
models:
  - model: m.onnx
cameras:
  007:
    uri: rtsp://me:hunter22@127.0.0.1/a
    lines:
      door: 0,50% 100%,50%
  no:
    uri: rtsp://127.0.0.1/b
";

fn list(folder: &Folder, content: &str) -> std::process::Command {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_rsinfer"));
    command.args(["watch", "--list", &folder.write("cameras.yaml", content)]);
    command
}

#[test]
fn a_cameras_file_is_read_as_people_save_it() {
    let folder = Folder::empty();
    let windows = format!("\u{feff}{}", CAMERAS.replace('\n', "\r\n"));
    for content in [
        CAMERAS,
        CAMERAS.trim_end(),
        &windows,
        &format!("---\n# Shop\n{CAMERAS}\n\n"),
    ] {
        assert_eq!(output(&mut list(&folder, content)), "007\nno\n");
    }
}

#[test]
fn a_mistake_in_a_cameras_file_is_named_with_its_line() {
    let folder = Folder::empty();
    for (old, new, words) in [
        ("model: m", "modle: m", ["line 2", "Is it 'model'?"]),
        (
            "model: m.onnx",
            "batch-size: 0",
            ["line 2", "nearest that it can be is 1"],
        ),
        (
            "model: m.onnx",
            "backend: gpu",
            ["line 2", "auto, tensorrt, cpu"],
        ),
        ("  no:", "  007:", ["line 8", "duplicate"]),
        ("    lines:", "    line:", ["line 6", "unknown field"]),
        ("0,50% 100%,50%", "0,0.5 1,0.5", ["line 7", "write 50%"]),
        (
            "127.0.0.1/b",
            "${RSINFER_UNSET}",
            ["line 9", "RSINFER_UNSET"],
        ),
        ("rtsp://me", "rstp://me", ["line 5", "rstp://"]),
        ("    uri: rtsp://me", "    - rtsp://me", ["line 5", "error"]),
        (
            "cameras:",
            "replicas: 2\ncameras:",
            ["2 replicas", "--replica"],
        ),
    ] {
        let outcome = list(&folder, &CAMERAS.replace(old, new)).output().unwrap();
        let message = String::from_utf8_lossy(&outcome.stderr);
        assert_eq!(outcome.status.code(), Some(1), "{new}");
        assert_mentions(&message, &words);
        assert!(!message.contains("hunter22"), "{message}");
    }
}
