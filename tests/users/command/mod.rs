//! The `rsinfer` command, as a process.

mod check;
mod compare;
mod eval;
mod limits;
mod many;
mod pictures;
mod results;
mod run;
mod secrets;
mod weights;

use std::process::Command;

use crate::support::folder::Folder;

/// A detector with a box for each colour, whose score is that colour's share.
const SPOTS: &str = "--model spots.onnx --labels spot-labels.txt --decoder rows --backend cpu";

pub struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let result = command.output().unwrap();
        let outcome = Self {
            code: result.status.code(),
            stdout: String::from_utf8(result.stdout).unwrap(),
            stderr: String::from_utf8(result.stderr).unwrap(),
        };
        assert!(!outcome.stderr.contains("CRITICAL"), "{}", outcome.stderr);
        outcome
    }

    #[track_caller]
    fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no '{text}' in {}", self.stdout);
        self
    }

    #[track_caller]
    fn tells(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no '{text}' in {}", self.stderr);
        self
    }

    #[track_caller]
    fn failed(self, cause: &str) -> Self {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        self.tells(cause)
    }
}

impl Folder {
    /// `program` in this folder, with the words of `line` as its arguments.
    fn line(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .args(line.split_whitespace());
        command
    }

    fn rsinfer_command(&self, line: &str) -> Command {
        self.line(env!("CARGO_BIN_EXE_rsinfer"), line)
    }

    /// Runs a shell script, in which `$0` is the command.
    fn script(&self, script: &str) -> Outcome {
        let mut shell = self.line("bash", "-c");
        Outcome::of(shell.arg(script).arg(env!("CARGO_BIN_EXE_rsinfer")))
    }

    fn fifo(&self, name: &str) -> String {
        crate::support::shell::output(&mut self.line("mkfifo", name));
        self.path(name)
    }

    fn rsinfer(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.rsinfer_command(line))
    }
}

#[test]
fn doctor_names_what_it_finds_and_how_to_get_the_rest() {
    let folder = Folder::empty().with_plugin();
    let mut doctor = folder.command(env!("CARGO_BIN_EXE_rsinfer"));
    doctor.arg("doctor").env("GST_PLUGIN_SYSTEM_PATH", "");
    Outcome::of(doctor.env("RSINFER_TENSORRT", "/nowhere/libnvinfer.so"))
        .succeeded()
        .prints(&folder.path("plugins/libgstrsinfer.so"))
        .prints("libonnxruntime.so")
        .prints("missing: uridecodebin")
        .prints("-> apt install gstreamer1.0-plugins-base")
        .prints("-> install TensorRT")
        .prints("Models will run on the CPU.");
}

#[test]
fn it_runs_beside_an_installed_plugin_that_the_scan_loads_into_it() {
    let folder = Folder::new().with_plugin();
    let mut check = folder.command(env!("CARGO_BIN_EXE_rsinfer"));
    check.envs([("GST_PLUGIN_SYSTEM_PATH", ""), ("GST_REGISTRY_FORK", "no")]);
    check.current_dir(folder.path("")).arg("check");
    Outcome::of(check.args(SPOTS.split(' '))).succeeded();
}

#[test]
fn build_never_falls_back_to_the_cpu() {
    let folder = Folder::new();
    let mut build = folder.rsinfer_command("build means.onnx");
    build.env("RSINFER_TENSORRT", "/nowhere/libnvinfer.so");
    let outcome = Outcome::of(&mut build).failed("error: ");
    assert_eq!(outcome.stdout, "");
    let on_cpu = folder.rsinfer("build means.onnx --backend cpu");
    on_cpu.failed("no engine to build");
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_built_engine_serves_the_next_start() {
    let folder = Folder::new();
    let model = "means.onnx --batch-size 4 --engine-cache-dir engines";
    let built = folder.rsinfer(&format!("build {model}")).succeeded();
    built
        .tells("The engine is built")
        .prints("engine built from");
    let checked = folder.rsinfer(&format!("check {model}")).succeeded();
    checked.prints("engine cached for").prints("passed");
    let doctor = folder.rsinfer("doctor").succeeded();
    doctor.prints("Models will run on the GPU.");
}
