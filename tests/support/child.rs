//! Tests that need a process of their own.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::folder::in_repository;

const CHILD: &str = "RSINFER_TEST_CHILD";

/// Starts the calling test again in a new process, where [`child_argument`] is `argument`.
pub fn spawn_child(argument: &str) -> Child {
    child(argument).spawn().unwrap()
}

/// As [`spawn_child`], but not yet started.
pub fn child(argument: &str) -> Command {
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--include-ignored", "--exact", "--nocapture", &test])
        .env(CHILD, argument);
    command
        .current_dir(in_repository(Path::new("")))
        .stdout(Stdio::piped());
    command
}

pub fn child_argument() -> Option<String> {
    std::env::var(CHILD).ok()
}

/// What a child printed. It must have passed, and ended without a signal.
#[track_caller]
pub fn passed(child: Child) -> String {
    let outcome = child.wait_with_output().unwrap();
    let text = String::from_utf8_lossy(&outcome.stdout).into_owned();
    assert!(
        outcome.status.success() && text.contains("1 passed"),
        "{}: {text}",
        outcome.status
    );
    text
}

/// For a test that leaves CUDA unusable.
pub fn in_own_process(test: impl FnOnce()) {
    match child_argument() {
        Some(_) => test(),
        None => print!("{}", passed(spawn_child(""))),
    }
}
