//! The element as a guest in a process: its threads' stacks, and an exit at any time.

use std::process::Command;
use std::time::{Duration, Instant};

use gst::prelude::*;

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::{Folder, in_repository};
use crate::support::rig::{PATIENCE, Rig, wait_for};
use crate::support::shell::output;

twins!(
    any_thread_may_exit_while_playing,
    the_exit_waits_for_a_parser,
    a_parser_may_exit,
    the_process_may_exit_in_a_load_or_a_swap,
    python_may_end_while_its_probe_runs
);

/// Well under the time that the exit gives to a thread that hangs.
const SOON: Duration = Duration::from_secs(8);

fn compile(folder: &Folder, source: &str, product: &str, flags: &str) {
    let mut compiler = Command::new("g++");
    compiler.arg(in_repository("tests/libraries").join(source));
    compiler.args(["-std=c++17", "-pthread", "-o", &folder.path(product)]);
    output(compiler.args(flags.split_whitespace()));
}

/// The keys of a detector with a parser of `demanding.cpp`.
fn parser(folder: &Folder, name: &str, flags: &str) -> String {
    compile(
        folder,
        "demanding.cpp",
        "demanding.so",
        &format!("-shared -fPIC {flags}"),
    );
    format!(
        "onnx-file=spots.onnx num-detected-classes=3 custom-lib-path=demanding.so \
         parse-bbox-func-name={name}"
    )
}

/// Runs `tests/libraries/application.cpp` in a folder of its own.
struct Application {
    folder: Folder,
    backend: Backend,
}

impl Application {
    fn new(backend: Backend) -> Self {
        let folder = Folder::new().with_plugin();
        let flags = ["--cflags", "--libs", "gstreamer-1.0"];
        let flags = output(Command::new("pkg-config").args(flags));
        compile(&folder, "application.cpp", "application", &flags);
        output(folder.command("gst-inspect-1.0").arg("rsinfer"));
        Self { folder, backend }
    }

    /// Two streams, so that one goes on while the other exits.
    fn pipeline(&self, properties: &str) -> String {
        let backend = if self.backend == Cpu {
            "cpu"
        } else {
            "tensorrt"
        };
        let stream = |name| {
            format!(
                "videotestsrc pattern=red ! video/x-raw,format=RGBA,width=64,height=64 \
                 ! rsinfer name={name} backend={backend} engine-cache-dir=cache \
                 config-file-path=config.txt results-file=results.jsonl {properties} \
                 ! fakesink async=false"
            )
        };
        format!("{} {}", stream("infer"), stream("other"))
    }

    /// Returns how long it ran.
    #[track_caller]
    fn assert_ends(&self, mut command: Command) -> Duration {
        self.folder.write("results.jsonl", "");
        let began = Instant::now();
        let mut child = command.current_dir(self.folder.path("")).spawn().unwrap();
        let status = wait_for("the exit", || {
            if began.elapsed() > PATIENCE - SOON {
                child.kill().unwrap();
            }
            child.try_wait().unwrap()
        });
        assert_eq!(status.code(), Some(7), "{command:?}: {status}");
        let results = String::from_utf8(self.folder.read("results.jsonl")).unwrap();
        assert!(
            results.is_empty() || results.ends_with("}\n"),
            "{command:?}"
        );
        began.elapsed()
    }

    #[track_caller]
    fn assert_exits(&self, who: &str, when: &str, milliseconds: u32, properties: &str) {
        let mut command = self.folder.command(self.folder.path("application"));
        command.args([
            who,
            when,
            &milliseconds.to_string(),
            &self.pipeline(properties),
        ]);
        let took = self.assert_ends(command);
        // TensorRT's set-up takes seconds.
        assert!(self.backend != Cpu || took < SOON, "{who} {when}: {took:?}");
    }
}

const SHARINGS: [&str; 2] = ["", "model-instance-id=one"];

fn any_thread_may_exit_while_playing(backend: Backend) {
    let application = Application::new(backend);
    application
        .folder
        .config("config.txt", &[SPOTS, "output-tensor-meta=1"]);
    for who in ["main", "thread", "probe", "tidy"] {
        for sharing in SHARINGS {
            application.assert_exits(who, "play", 100, sharing);
        }
    }
}

#[test]
fn the_exit_ends_a_long_inference_on_the_cpu() {
    let application = Application::new(Cpu);
    application
        .folder
        .config("config.txt", &[MEANS, "onnx-file=endless.onnx"]);
    for who in ["main", "thread", "fork"] {
        for sharing in SHARINGS {
            application.assert_exits(who, "play", 200, sharing);
        }
    }
}

fn the_exit_waits_for_a_parser(backend: Backend) {
    let application = Application::new(backend);
    let keys = parser(&application.folder, "ParseSlowly", "");
    application.folder.config("config.txt", &[&keys]);
    for who in ["main", "thread", "probe"] {
        application.assert_exits(who, "play", 400, "");
    }
}

fn a_parser_may_exit(backend: Backend) {
    let application = Application::new(backend);
    let keys = parser(&application.folder, "ParseAndExit", "");
    application.folder.config("config.txt", &[&keys]);
    for sharing in SHARINGS {
        application.assert_exits("nobody", "play", 0, sharing);
    }
}

fn the_process_may_exit_in_a_load_or_a_swap(backend: Backend) {
    let application = Application::new(backend);
    let folder = &application.folder;
    let slow = parser(folder, "ParseSlowly", "-DLOAD_SLOWLY");
    let plain = format!("{SPOTS} onnx-file=spots-right.onnx engine-cache=0");
    let delays: &[u32] = if backend == Cpu {
        &[5, 30, 80]
    } else {
        &[300, 1500, 4000]
    };
    for (keys, delays) in [(slow, &[400][..]), (plain, delays)] {
        folder.config("next.txt", &[&keys]);
        for &delay in delays {
            folder.config("config.txt", &[&keys]);
            application.assert_exits("main", "load", delay, "");
            application.assert_exits("thread", "load", delay, SHARINGS[1]);
            folder.config("config.txt", &[SPOTS]);
            application.assert_exits("thread", "swap", delay, "");
            application.assert_exits("probe", "swap", delay, SHARINGS[1]);
        }
    }
}

fn python_may_end_while_its_probe_runs(backend: Backend) {
    let application = Application::new(backend);
    application.folder.config("config.txt", &[SPOTS]);
    let mut python = application.folder.command("python3");
    python.arg(in_repository("tests/libraries/application.py"));
    python.arg(application.pipeline(""));
    application.assert_ends(python);
}

#[test]
fn a_thread_that_merely_ends_waits_for_nothing() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let _stall = Stall::full(&mut rig);
    let element = rig.element.clone();
    let began = Instant::now();
    let stopper = std::thread::spawn(move || element.set_state(gst::State::Null));
    stopper.join().unwrap().unwrap();
    assert!(began.elapsed() < SOON);
}

#[test]
fn a_parser_gets_a_large_stack() {
    let folder = Folder::new();
    let keys = parser(&folder, "ParseOnALargeStack", "");
    let mut rig = Rig::new(Cpu, &folder, &[&keys]).playing(&caps());
    assert!(labels(&rig.process(numbered(0))).is_empty());
}
