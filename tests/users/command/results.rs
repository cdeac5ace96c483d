//! Results that cannot be delivered: by the command, and by the element in a C application, where
//! signals have their default action.

use serde_json::Value;

use crate::command::run::{RED, SMALL};
use crate::command::{Outcome, SPOTS};
use crate::support::folder::Folder;
use crate::support::shell::built_plugin;

/// Scripts that write many lines to `$out`: with the element, and with the command.
fn writers(folder: &Folder) -> [String; 2] {
    let source = format!("{RED} num-buffers=600 ! {SMALL}");
    folder.make("in.mov", &format!("{source} ! jpegenc ! qtmux"));
    let plugin = built_plugin().display().to_string();
    let element = "rsinfer backend=cpu model=spots.onnx decoder=rows results-file=$out";
    let launch = format!("gst-launch-1.0 --gst-plugin-load='{plugin}'");
    [
        format!("{launch} {source} ! {element} ! fakesink"),
        format!("\"$0\" run {SPOTS} in.mov --quiet --json $out"),
    ]
}

#[track_caller]
fn fails_once(outcome: Outcome, cause: &str) {
    let stderr = outcome.failed(cause).stderr;
    assert_eq!(stderr.matches(cause).count(), 1, "{stderr}");
}

#[test]
fn a_size_limit_ends_the_file_at_a_whole_line() {
    let folder = Folder::new();
    for writer in writers(&folder) {
        // In KiB. GStreamer keeps the code that it compiles in a file of 64.
        let limit = "export GST_REGISTRY_UPDATE=no; ulimit -f 70";
        let outcome = folder.script(&format!("out=cut.jsonl; rm -f $out; {limit}; {writer}"));
        fails_once(outcome, "File too large");
        assert!(folder.json("cut.jsonl").len() > 5);
        assert!(folder.read("cut.jsonl").ends_with(b"}\n"));
    }
}

#[test]
fn a_reader_that_leaves_is_an_error_and_no_signal() {
    let folder = Folder::new();
    folder.fifo("fifo");
    for writer in writers(&folder) {
        let outcome = folder.script(&format!("out=fifo; head -1 fifo >/dev/null & {writer}"));
        fails_once(outcome, "Broken pipe");
    }
}

#[test]
fn standard_output_keeps_what_else_is_written_to_it() {
    let folder = Folder::new();
    for writer in writers(&folder) {
        let script = format!("out=/dev/stdout; (echo first; {writer}; echo last) >all.txt");
        folder.script(&script).succeeded();
        let all = String::from_utf8(folder.read("all.txt")).unwrap();
        assert!(all.starts_with("first\n") && all.ends_with("\nlast\n"));
        let results = all.lines().flat_map(serde_json::from_str::<Value>);
        assert_eq!(results.count(), 600);
    }
}

#[test]
fn a_standard_output_that_takes_nothing_is_an_error() {
    let folder = Folder::with_red_picture();
    for words in [
        format!("check {SPOTS}"),
        format!("run {SPOTS} red.png"),
        format!("run {SPOTS} red.png --json -"),
        "doctor".into(),
        "--help".into(),
    ] {
        let full = folder.script(&format!("\"$0\" {words} >/dev/full"));
        fails_once(full, "cannot write to standard output: No space left");
        let gone = folder.script(&format!("exec 3> >(true); wait $!; \"$0\" {words} >&3"));
        fails_once(gone, "Broken pipe");
    }
}

#[test]
fn a_closed_standard_output_is_an_error_only_where_it_is_needed() {
    let folder = Folder::with_red_picture();
    let run = |options| folder.script(&format!("\"$0\" run {SPOTS} red.png {options} >&-"));
    fails_once(run("--json -"), "standard output: it is closed");
    run("--quiet --json found.jsonl").succeeded();
    assert_eq!(folder.json("found.jsonl").len(), 1);
}

#[test]
fn ctrl_c_ends_the_wait_for_a_reader() {
    let folder = Folder::with_red_picture();
    folder.fifo("fifo");
    let run = format!("\"$0\" run {SPOTS} red.png --json fifo >frames.txt &");
    let stop = "until [ -s frames.txt ]; do sleep 0.1; done; kill $!; wait $!";
    let outcome = folder.script(&format!("{run} {stop}"));
    outcome
        .failed("has not taken")
        .tells("Waiting for a reader");
}
