//! Messages for the person at the terminal, and their Ctrl-C.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::description::spec::Request;
use crate::inference::engine::{Loading, Notice};
use crate::inference::model::Model;
use crate::stream::report::LineWriter;
use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::front::flow::secrets;

pub const CANNOT_PRINT: &str = "cannot write to standard output";
/// How long a reader gets for the last lines after Ctrl-C.
const LAST_LINES: Duration = Duration::from_secs(2);

static OUTPUT: OnceCell<std::io::Result<LineWriter>> = OnceCell::new();
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
static HAS_PRINTED: AtomicBool = AtomicBool::new(false);
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Labels and tensor names come from other people's files, and must not steer the terminal.
pub fn printable(text: impl Display) -> String {
    let text = text.to_string();
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// A line on standard error.
pub fn tell(text: impl Display) {
    tell_results(secrets::hide(&text.to_string()));
}

/// As [`tell`], for text that no address can be in. Hiding a word there would give it away.
pub fn tell_results(text: impl Display) {
    above_the_bar(|| _ = std::io::stderr().write_all((printable(text) + "\n").as_bytes()));
}

/// A progress bar on standard error, if that is a terminal. It goes when this is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    /// Each input is this many steps long.
    const STEPS: f64 = 1000.0;

    pub fn new(inputs: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {eta:>4} {msg}");
        let bar = ProgressBar::new(inputs as u64 * Self::STEPS as u64)
            .with_style(style.expect("the template is valid"));
        *BAR.lock() = Some(bar.clone());
        Self(bar)
    }

    /// `inputs` counts those that are done, and the part of the present one.
    pub fn show(&self, inputs: f64, frames: u64) {
        self.0.set_position((inputs * Self::STEPS) as u64);
        self.0.set_message(format!("{frames} frames"));
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        *BAR.lock() = None;
        self.0.finish_and_clear();
    }
}

fn above_the_bar(write: impl FnOnce()) {
    let bar = BAR.lock().clone();
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// A line of results on standard output. A slow reader slows the caller, until Ctrl-C.
pub fn print_result(line: String) -> Result<()> {
    let output = output()?;
    if !std::io::stdout().is_terminal() {
        return write_line(output, line).context(CANNOT_PRINT);
    }
    let mut outcome = Ok(true);
    above_the_bar(|| {
        outcome = output
            .push(line)
            .and_then(|()| output.drain(is_interrupted))
    });
    outcome.map(drop).context(CANNOT_PRINT)
}

pub fn write_line(writer: &LineWriter, line: String) -> std::io::Result<()> {
    writer.push(line)?;
    writer.wait_for_room(is_interrupted)
}

pub fn warn(text: impl Display) {
    tell(format_args!("warning: {text}"));
}

/// Rust opens /dev/null in place of a closed standard output before `main`, so this runs earlier.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_CLOSED_OUTPUT: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: it only asks about a descriptor.
        if unsafe { libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFD) } < 0 {
            OUTPUT.get_or_init(|| Err(std::io::Error::other("it is closed")));
        }
    }
    note
};

pub fn output() -> Result<&'static LineWriter> {
    HAS_PRINTED.store(true, Ordering::Relaxed);
    match OUTPUT.get_or_init(LineWriter::standard_output) {
        Ok(writer) => Ok(writer),
        Err(cause) => bail!("{CANNOT_PRINT}: {cause}"),
    }
}

/// A line on standard output. A failure is kept for [`finish_output`].
pub fn print(text: impl Display) {
    if let Ok(output) = output() {
        _ = output.push(printable(secrets::hide(&text.to_string())));
        _ = output.drain(is_interrupted);
    }
}

/// A line of a two-column listing on standard output.
pub fn row(name: &str, text: impl Display) {
    print(format_args!("{name:<16} {text}"));
}

pub fn finish_output() -> Result<()> {
    if !HAS_PRINTED.load(Ordering::Relaxed) {
        return Ok(());
    }
    finish(output()?).context(CANNOT_PRINT)
}

/// Waits until the reader has every line, or the user has had enough.
pub fn finish(writer: &LineWriter) -> Result<()> {
    writer.drain(is_interrupted)?;
    let deadline = Instant::now() + LAST_LINES;
    if !writer.drain(|| Instant::now() > deadline)? {
        bail!("its reader has not taken the last lines");
    }
    Ok(())
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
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
    Ok(Model::open(request, &loading)?.model)
}

/// Shows what an element has to say.
pub fn tell_news(message: &gst::Message) {
    news(message).inspect(|text| tell(text));
}

/// The line for an element's warning, information or progress.
pub fn news(message: &gst::Message) -> Option<String> {
    match message.view() {
        gst::MessageView::Warning(warning) => Some(format!("warning: {}", warning.error())),
        gst::MessageView::Info(info) => Some(info.error().to_string()),
        gst::MessageView::Progress(progress) => Some(progress.get().2.into()),
        _ => None,
    }
}
