//! `isolation=process`, with real crashes.

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use gst::FlowError;
use gstrsinfer::attach::FrameResults;

use super::custom::{self, DETECTOR};
use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::child::{child, child_argument, passed, spawn_child};
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::nvds;
use crate::support::rig::{Rig, assert_mentions, wait_for, wait_until};

twins!(
    results_are_those_of_the_same_process,
    held_tensors_outlive_a_killed_worker
);

const ISOLATED: &str = "isolation=process";

fn parsing(folder: &Folder, parser: &str, keys: &str) -> Rig {
    let parser = format!("parse-bbox-func-name={parser}");
    custom::rig(Cpu, folder, &[DETECTOR, ISOLATED, &parser, keys]).playing(&caps())
}

fn worker(rig: &Rig) -> u32 {
    wait_for("a worker", || rig.stats().get("worker-pid").ok())
}

fn kill(process: u32) {
    // SAFETY: it only sends a signal, to a process of this test's.
    assert_eq!(unsafe { libc::kill(process as i32, libc::SIGKILL) }, 0);
}

/// Where nobody reaps orphans, a dead one stays listed.
fn is_alive(process: u32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"));
    status.is_ok_and(|status| !status.contains("zombie"))
}

fn results_are_those_of_the_same_process(backend: Backend) {
    let segmenter = "onnx-file=echo.onnx network-type=2 num-detected-classes=3";
    let shared = "model-instance-id=isolated batch-size=3";
    for keys in [
        &[SPOTS, "batch-size=2"][..],
        &[SPOTS, shared],
        &[COLOURS],
        &[MEANS],
        &[segmenter],
    ] {
        let frames = surfaces(backend, &[&[GREEN], &RGB, &[BLUE, RED]]);
        let [apart, here] = [ISOLATED, ""].map(|isolation| {
            let mut rig = playing(backend, &[keys, &[isolation]].concat(), &nvmm());
            let batches = [0, 1].map(|it| with_objects(&frames, it, &[0, 2].map(in_stripe)));
            batches.map(|batch| nvds::read(&rig.process(batch)))
        });
        assert_eq!(apart, here, "{keys:?}");
    }
}

#[test]
fn a_crash_costs_only_the_buffers_in_flight() {
    for (parser, cause) in [
        ("SegfaultsOnBlue", "SIGSEGV"),
        ("AbortsOnBlue", "SIGABRT"),
        ("ExitsOnBlue", "status 3"),
        ("HangsOnBlue", "worker-timeout"),
    ] {
        let folder = Folder::new();
        let mut rig = parsing(&folder, parser, "worker-timeout=1");
        let first = worker(&rig);
        assert_eq!(labels(&rig.process(picture(&[RED]))), ["red"]);
        assert_eq!(FrameResults::of(&rig.process(picture(&[BLUE]))), None);
        assert_mentions(&rig.warning_about("worker is restarted"), &[cause]);
        assert_eq!(labels(&rig.process(picture(&[GREEN]))), ["green"]);
        let counts = ["skipped-worker", "worker-restarts"].map(|it| rig.count(it));
        assert_eq!(counts, [1, 1]);
        assert!(!is_alive(first) && is_alive(worker(&rig)));
    }
}

#[test]
fn through_many_crashes_buffers_keep_their_order_and_get_all_results_or_none() {
    let folder = Folder::new();
    let mut rig = parsing(&folder, "SegfaultsOnBlue", "batch-size=2");
    let is_fatal = |number: u64| number % 40 == 20;
    for number in 0..400 {
        let mut buffer = picture(&[RGB[if is_fatal(number) {
            2
        } else {
            number as usize % 2
        }]]);
        buffer.make_mut().set_offset(number);
        rig.push(buffer);
    }
    let buffers = rig.pull_all();
    assert!(buffers.iter().map(|it| it.offset()).eq(0..400));
    let (inferred, lost): (Vec<_>, Vec<_>) = buffers
        .iter()
        .partition(|it| FrameResults::of(it).is_some());
    for buffer in inferred {
        assert_eq!(labels(buffer), [NAMES[buffer.offset() as usize % 2]]);
    }
    assert!((10..=100).contains(&lost.len()), "{}", lost.len());
    assert_eq!(rig.count("skipped-worker"), lost.len() as u64);
    assert_eq!(rig.count("worker-restarts"), 10);
}

fn held_tensors_outlive_a_killed_worker(backend: Backend) {
    let folder = Folder::new();
    let mut rig = Rig::new(backend, &folder, &[MEANS]).with("isolation", "process");
    rig.play(&caps());
    let held = rig.process(picture(&[GREEN]));
    let first = worker(&rig);
    kill(first);
    wait_until("another worker", || worker(&rig) != first);
    assert_eq!(output(&rig.process(picture(&[RED])), 0), [255.0, 0.0, 0.0]);
    assert_mentions(&rig.warning_about("worker is restarted"), &["SIGKILL"]);
    assert_eq!(rig.count("skipped-worker"), 0);
    let last = worker(&rig);
    rig.stop();
    assert!(!is_alive(last));
    assert_eq!(output(&held, 0), [0.0, 255.0, 0.0]);
}

#[test]
fn too_many_restarts_are_one_error() {
    let folder = Folder::new();
    let mut rig = parsing(&folder, "AbortsOnBlue", "worker-restarts=2");
    let flow = wait_for("a flow error", || rig.try_push(picture(&[BLUE])).err());
    assert_eq!(flow, FlowError::Error);
    assert_mentions(
        &rig.only_error().to_string(),
        &["worker-restarts allows 2", "SIGABRT"],
    );
}

#[test]
fn a_restart_never_changes_the_model() {
    let folder = Folder::new();
    let mut rig = parsing(&folder, "AbortsOnBlue", "");
    folder.write("spots.onnx", folder.read("spots-right.onnx"));
    rig.push(picture(&[BLUE]));
    rig.drain();
    _ = rig.try_push(picture(&[RED]));
    assert_mentions(&rig.only_error().to_string(), &["spots.onnx has changed"]);
}

#[test]
fn a_hung_worker_does_not_hold_up_the_stop() {
    let folder = Folder::new();
    let mut rig = parsing(&folder, "HangsOnBlue", "");
    let process = worker(&rig);
    rig.push(picture(&[BLUE]));
    linger();
    rig.stop();
    assert!(!is_alive(process));
}

#[test]
fn the_library_stays_out_of_the_application_and_its_faults_read_as_usual() {
    let folder = Folder::new();
    let _rig = parsing(&folder, "ParseRows", "");
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // SAFETY: with that flag, nothing is loaded.
    let loaded =
        unsafe { libloading::os::unix::Library::open(Some(folder.path("parsers.so")), flags) };
    assert!(loaded.is_err());

    let keys = [DETECTOR, ISOLATED, "parse-bbox-func-name=Absent"];
    assert_mentions(
        &custom::rig(Cpu, &folder, &keys).refusal().to_string(),
        &["Absent"],
    );
}

#[test]
fn a_swap_replaces_the_worker() {
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS, ISOLATED]).playing(&caps());
    rig.update();
    let first = worker(&rig);
    rig.set("model", &folder.path("spots-right.onnx"));
    wait_until("the new model", || {
        is_on_the_right(&rig.process(picture(&[RED])))
    });
    wait_until("the old worker's end", || !is_alive(first));
}

#[test]
fn the_worker_dies_with_a_killed_application_and_has_only_nameless_files() {
    if child_argument().is_some() {
        // SAFETY: it opens a file that a child process inherits.
        unsafe { libc::open(c"/etc/passwd".as_ptr(), libc::O_RDONLY) };
        let folder = Folder::new();
        let mut rig = parsing(&folder, "HangsOnBlue", "");
        rig.process(picture(&[RED]));
        rig.push(picture(&[BLUE]));
        drop(folder);
        println!("\nworker {}", worker(&rig));
        return std::thread::sleep(Duration::from_secs(60));
    }
    let mut application = spawn_child("");
    let mut lines = BufReader::new(application.stdout.take().unwrap()).lines();
    let process: u32 = lines
        .find_map(|line| line.ok()?.strip_prefix("worker ")?.parse().ok())
        .unwrap();
    let files = std::fs::read_dir(format!("/proc/{process}/fd"))
        .unwrap()
        .flatten();
    let files = Vec::from_iter(files.filter_map(|it| std::fs::read_link(it.path()).ok()));
    let files = format!("{files:?}");
    assert_mentions(&files, &["socket:", "memfd:rsinfer"]);
    assert!(
        !files.contains("passwd") && !files.contains("/dev/shm"),
        "{files}"
    );

    let killed = Instant::now();
    application.kill().unwrap();
    application.wait().unwrap();
    wait_until("the worker's end", || !is_alive(process));
    assert!(killed.elapsed() < Duration::from_secs(2));
}

#[test]
fn a_missing_or_foreign_command_is_named() {
    let Some(expected) = child_argument() else {
        for (program, expected) in [("/no/such/file", "RSINFER_WORKER"), ("false", "status 1")] {
            passed(
                child(expected)
                    .env("RSINFER_WORKER", program)
                    .spawn()
                    .unwrap(),
            );
        }
        return;
    };
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS, ISOLATED]);
    assert_mentions(&rig.refusal().to_string(), &[&expected]);
}
