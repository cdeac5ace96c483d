//! JSON lines, bus messages, statistics, warnings and latency timestamps.

use std::process::Command;

use gst::MessageType;
use gst::prelude::*;
use serde_json::{Value, json};

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::{Folder, in_repository};
use crate::support::nvds;
use crate::support::rig::{Rig, assert_mentions};

twins!(non_finite_outputs_are_counted_and_reported_once);

#[test]
fn each_frame_gives_a_line_in_the_file_and_on_the_bus() {
    let folder = Folder::new();
    let label = r#"<b>"größer"\n"#;
    folder.write("spot-labels.txt", format!("red\n{label}\nblue\n"));
    let path = folder.write("results.jsonl", "{}\n");
    let rig = Rig::new(Cpu, &folder, &[SPOTS]).with("results-file", &path);
    let mut rig = rig.with("post-messages", "true").playing(&nvmm());
    let batch = surfaces(Cpu, &[&[[0; 3]], &[GREEN]]);
    (30..32).for_each(|number| drop(rig.process(batch.batch(number))));

    let text = String::from_utf8(folder.read("results.jsonl")).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(
        (lines.len(), &lines[0], &lines[1]["objects"]),
        (5, &json!({}), &json!([]))
    );
    let object =
        json!({"class_id": 1, "label": label, "confidence": 1.0, "box": [0.0, 12.0, 48.0, 12.0]});
    let expected = json!({
        "version": 1, "component": 1, "buffer": 0, "pts": 1_000_000_000, "source": 1, "frame": 30,
        "size": [96, 48], "objects": [object],
    });
    assert_eq!(lines[2], expected);
    let messages = rig.take(MessageType::Element);
    let posted = messages.iter().map(|message| message.structure().unwrap());
    let posted = posted.filter(|fields| fields.has_name("rsinfer-results"));
    assert!(
        posted
            .map(|fields| fields.get::<&str>("json").unwrap())
            .eq(text.lines().skip(1))
    );
}

#[test]
fn a_full_disk_is_an_error() {
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS])
        .with("results-file", "/dev/full")
        .playing(&caps());
    rig.push(numbered(0));
    // A device is written behind the stream, so its failure shows with whatever comes next.
    rig.harness.push_event(gst::event::Eos::new());
    assert_mentions(rig.only_error().message(), &["cannot write to /dev/full"]);
}

#[test]
fn statistics_count_and_time_the_work() {
    let keys = "batch-size=2 [class-attrs-1] detected-min-w=60 [class-attrs-2] roi-top-offset=30";
    let mut rig = playing(Cpu, &[SPOTS, keys], &nvmm());
    let batch = surfaces(Cpu, &[&[RED], &[GREEN], &[[255; 3]]]);
    (0..10).for_each(|number| drop(rig.process(batch.batch(number))));
    rig.drain();
    let counters = [
        "buffers",
        "frames",
        "batches",
        "items",
        "detections",
        "dropped-size",
        "dropped-outside-roi",
    ];
    assert_eq!(
        counters.map(|counter| rig.count(counter)),
        [10, 30, 20, 30, 20, 20, 10]
    );
    let stats = rig.stats();
    assert_eq!(stats.get("queue-depth"), Ok(0u32));
    assert_eq!(stats.get("backend"), Ok("ONNX Runtime on the CPU"));
    for field in [
        "frames-per-second",
        "select-us",
        "submit-us",
        "decode-us",
        "attach-us",
        "push-us",
    ] {
        assert!(stats.get::<f64>(field).unwrap() > 0.0, "{field}");
    }
}

#[test]
fn the_rate_falls_to_zero_without_frames_and_is_the_mean_after_the_stop() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let rate = |rig: &Rig, field| rig.stats().get::<f64>(field).unwrap();
    (0..10).for_each(|number| drop(rig.process(numbered(number))));
    let mean = rate(&rig, "mean-frames-per-second");
    assert!(mean > 0.0);
    crate::support::rig::wait_until("the fall", || rate(&rig, "frames-per-second") == 0.0);
    rig.stop();
    assert_eq!(
        (rate(&rig, "frames-per-second"), rig.count("frames")),
        (mean, 10)
    );
}

fn non_finite_outputs_are_counted_and_reported_once(backend: Backend) {
    let mut rig = playing(backend, &[SPOTS, "net-scale-factor=3e38"], &caps());
    for number in 0..3 {
        assert_eq!(results(&rig.process(numbered(number))).objects, []);
    }
    rig.warning_about("NaN or infinity");
    assert_eq!(rig.count("dropped-non-finite"), 3);
}

/// DeepStream reads the variables once, so the test runs again in a process that has them.
#[test]
fn batches_are_stamped_for_deepstreams_latency_measurement() {
    let variables = [
        "NVDS_ENABLE_LATENCY_MEASUREMENT",
        "NVDS_ENABLE_COMPONENT_LATENCY_MEASUREMENT",
    ];
    if std::env::var_os(variables[1]).is_none() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", std::thread::current().name().unwrap()]);
        child
            .current_dir(in_repository(""))
            .envs(variables.map(|name| (name, "1")));
        return assert_mentions(
            &String::from_utf8_lossy(&child.output().unwrap().stdout),
            &["ok. 1 passed"],
        );
    }
    let mut rig = playing(Cpu, &[SPOTS, "interval=1"], &nvmm());
    for number in 0..2 {
        let stamps = nvds::read_latency(&rig.process(surfaces(Cpu, &[&[RED]]).batch(number)));
        let [(name, entered, left)] = &stamps[..] else {
            panic!("{stamps:?}")
        };
        assert!(*name == rig.element.name() && 0.0 < *entered && entered <= left);
    }
}
