//! Lines in files and pipes that others share, or that nobody reads.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use crate::stream::report::{Existing, LineWriter};
use gst::prelude::*;
use tempfile::TempDir;

use crate::stream::attach::tests::pipelines::DETECTOR;

const PATIENCE: gst::ClockTime = gst::ClockTime::from_seconds(60);

fn fifo(folder: &TempDir) -> PathBuf {
    let path = folder.path().join("fifo");
    assert!(
        Command::new("mkfifo")
            .arg(&path)
            .status()
            .unwrap()
            .success()
    );
    path
}

fn idle_reader(path: &Path) -> File {
    let mut options = File::options();
    options
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)
        .unwrap()
}

#[test]
fn half_a_line_from_before_is_kept_apart() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "whole\nhal").unwrap();
    // As `flock FILE PROGRAM` does.
    file.as_file().lock().unwrap();
    let writer = LineWriter::open(file.path(), Existing::Keep).unwrap();
    writer.push("new".into()).unwrap();
    drop(writer);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "whole\nhal\nnew\n");
}

#[test]
fn long_lines_of_several_writers_reach_a_late_reader_whole() {
    let folder = TempDir::new().unwrap();
    let path = fifo(&folder);
    let lengths = [10, 5000, 70_000, 3 << 20, 5000];
    let writers = ["a", "b", "c"].map(|letter| {
        let writer = LineWriter::open(&path, Existing::Keep).unwrap();
        for length in lengths {
            writer.push(letter.repeat(length)).unwrap();
        }
        writer
    });
    let bytes = 3 * lengths.iter().map(|length| length + 1).sum::<usize>();
    let mut text = String::new();
    let reader = File::open(&path).unwrap();
    reader.take(bytes as u64).read_to_string(&mut text).unwrap();
    drop(writers);
    for letter in ['a', 'b', 'c'] {
        let lines = text
            .lines()
            .filter(|line| line.chars().all(|c| c == letter));
        assert_eq!(lines.map(str::len).collect::<Vec<_>>(), lengths);
    }
}

#[test]
fn a_stop_leaves_no_half_line_in_a_full_pipe() {
    for length in [1000, 50_000, 200_000] {
        let folder = TempDir::new().unwrap();
        let path = fifo(&folder);
        let mut reader = idle_reader(&path);
        let writer = LineWriter::open(&path, Existing::Keep).unwrap();
        for _ in 0..100 {
            writer.push("x".repeat(length)).unwrap();
        }
        drop(writer);
        let mut bytes = Vec::new();
        _ = reader.read_to_end(&mut bytes);
        assert!(!bytes.is_empty());
        assert_eq!(bytes.len() % (length + 1), 0);
    }
}

#[test]
fn a_reader_that_is_absent_or_stuck_holds_no_change_of_state() {
    crate::support::backend::init();
    for has_reader in [false, true] {
        let folder = TempDir::new().unwrap();
        let path = fifo(&folder);
        let _reader = has_reader.then(|| idle_reader(&path));
        let infer = format!("{DETECTOR} results-file=\"{}\"", path.display());
        let source = "videotestsrc pattern=white ! video/x-raw,width=16,height=16";
        let pipeline = gst::parse::launch(&format!("{source} ! {infer} ! fakesink")).unwrap();
        let reach = |state| {
            pipeline.set_state(state).unwrap();
            let (outcome, reached, _) = pipeline.state(PATIENCE);
            assert_eq!(
                (outcome, reached),
                (Ok(gst::StateChangeSuccess::Success), state)
            );
        };
        let run_until_held = || {
            reach(gst::State::Playing);
            let mut position = None;
            let began = Instant::now();
            loop {
                std::thread::sleep(Duration::from_millis(300));
                let now = pipeline.query_position::<gst::ClockTime>();
                if now == std::mem::replace(&mut position, now) {
                    return;
                }
                assert!(began.elapsed() < PATIENCE.into(), "lines pile up");
            }
        };
        run_until_held();
        reach(gst::State::Paused);
        run_until_held();
        pipeline
            .seek_simple(gst::SeekFlags::FLUSH, gst::ClockTime::ZERO)
            .unwrap();
        run_until_held();
        assert!(
            pipeline
                .bus()
                .unwrap()
                .pop_filtered(&[gst::MessageType::Error])
                .is_none()
        );
        reach(gst::State::Null);
    }
}

#[test]
fn the_end_of_the_stream_waits_for_the_reader_but_a_pause_does_not() {
    crate::support::backend::init();
    let folder = TempDir::new().unwrap();
    let path = fifo(&folder);
    let infer = format!("{DETECTOR} results-file=\"{}\"", path.display());
    let pipeline = format!("videotestsrc num-buffers=3 ! {infer} ! fakesink");
    let pipeline = gst::parse::launch(&pipeline).unwrap();
    let bus = pipeline.bus().unwrap();
    pipeline.set_state(gst::State::Playing).unwrap();
    assert_eq!(pipeline.state(PATIENCE).1, gst::State::Playing);
    let end = bus.timed_pop_filtered(gst::ClockTime::SECOND, &[gst::MessageType::Eos]);
    assert!(end.is_none());
    pipeline.set_state(gst::State::Paused).unwrap();
    assert_eq!(
        pipeline.state(PATIENCE).0,
        Ok(gst::StateChangeSuccess::Success)
    );

    let lines = BufReader::new(File::open(&path).unwrap()).lines();
    assert_eq!(lines.take(3).count(), 3);
    pipeline.set_state(gst::State::Null).unwrap();
}
