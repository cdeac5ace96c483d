//! Messages for the person at the terminal, and their Ctrl-C.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use gstrsinfer::engine::{Loading, Notice};
use gstrsinfer::error::Result;
use gstrsinfer::model::{Model, Request};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Labels and tensor names come from other people's files, and must not steer the terminal.
pub fn printable(text: impl Display) -> String {
    let text = text.to_string();
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// A line on standard error.
pub fn tell(text: impl Display) {
    _ = writeln!(std::io::stderr(), "{}", printable(text));
}

pub fn warn(text: impl Display) {
    tell(format_args!("warning: {text}"));
}

/// A line of a two-column listing on standard output.
pub fn row(name: &str, text: impl Display) {
    println!("{name:<16} {}", printable(text));
}

/// Lets a closed pipe end the process quietly, as in `rsinfer doctor | head -1`.
pub fn end_with_the_reader() {
    // SAFETY: restores the default action.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

/// From now on, the first Ctrl-C or SIGTERM only sets the flag. The second ends the process.
pub fn catch_interrupt() -> &'static AtomicBool {
    extern "C" fn note(_: libc::c_int) {
        INTERRUPTED.store(true, Ordering::Relaxed);
    }
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: zeros are a valid action, and the handler only stores to an atomic.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = note as *const () as usize;
            action.sa_flags = libc::SA_RESETHAND | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
    &INTERRUPTED
}

/// Loads a model, showing its warnings and the progress of a build, which Ctrl-C cancels.
pub fn load(request: &Request) -> Result<Model> {
    let began = Instant::now();
    let progress = |text: &str| tell(format_args!("[{:4} s] {text}", began.elapsed().as_secs()));
    let listener = |notice| match notice {
        Notice::Warning(text) => warn(text),
        Notice::Info(text) => tell(text),
        Notice::BuildStarted(text) | Notice::BuildStep(text) => progress(&text),
        Notice::BuildEnded { succeeded: true } => progress("The engine is built"),
        Notice::BuildEnded { succeeded: false } => {}
    };
    let loading = Loading {
        cancelled: catch_interrupt(),
        listener: &listener,
    };
    Model::load(request, &loading)
}
