//! The `rsinfer` command. docs/command.md describes it.

mod build;
mod check;
mod compare;
mod difference;
mod doctor;
mod eval;
mod files;
mod logs;
mod media;
mod options;
mod reading;
mod run;
mod self_test;
mod terminal;
mod trial;
mod watch;
mod worker;

use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Parser;
use once_cell::sync::OnceCell;

use crate::foreign::process::{WORKER_COMMAND, this_is_the_command};
use crate::front::flow::secrets;

const RESTARTED: &str = "RSINFER_RESTARTED";

/// Runs, checks and builds models as the rsinfer element does
#[derive(Parser)]
#[command(name = "rsinfer", version)]
#[expect(clippy::large_enum_variant, reason = "a process has one")]
enum Command {
    /// Lists the libraries and GPUs that were found, and how to get what is missing
    Doctor(doctor::Arguments),
    /// Checks a config or a model: its files, symbols and tensors, then a trial inference
    Check(check::Arguments),
    /// Builds a TensorRT engine ahead of time
    Build(build::Arguments),
    /// Runs a model on pictures, videos, folders or a stream
    Run(run::Arguments),
    /// Measures a model's accuracy on a data set
    Eval(eval::Arguments),
    /// Runs a config through nvinfer and through rsinfer, and tells how far they agree
    Compare(compare::Arguments),
    /// Watches cameras, and publishes what they see
    Watch(watch::Arguments),
    #[command(name = WORKER_COMMAND, hide = true)]
    Worker(worker::Arguments),
    #[command(name = compare::SIDE_COMMAND, hide = true)]
    CompareSide(compare::SideArguments),
}

/// Starts GStreamer with this build's elements, which take the place of installed ones.
fn start_gstreamer() -> Result<()> {
    static STARTED: OnceCell<()> = OnceCell::new();
    STARTED.get_or_try_init(register_elements).copied()
}

fn register_elements() -> Result<()> {
    gst::init().context("GStreamer does not start")?;
    logs::take_over();
    if glib::Type::from_name("GstRsInfer").is_none() {
        return Ok(crate::front::plugin::plugin_register_static()?);
    }
    // A scan without the helper process has loaded the installed plugin into this one, and a type
    // can be registered only once. That scan is cached now.
    if std::env::var_os(RESTARTED).is_some() {
        bail!(
            "GStreamer loads the installed rsinfer plugin at every start, as it has neither its \
             scanner nor a cache. Name a writable file in GST_REGISTRY"
        );
    }
    let mut again = std::process::Command::new(std::env::current_exe()?);
    let cause = again
        .args(std::env::args_os().skip(1))
        .env(RESTARTED, "1")
        .exec();
    Err(cause).context("starting again")
}

/// The status for a command line that is not understood.
const MISUSE: u8 = 2;

fn execute(command: Command) -> Result<()> {
    match command {
        Command::Doctor(arguments) => doctor::main(&arguments),
        Command::Check(arguments) => check::main(&arguments),
        Command::Build(arguments) => build::main(&arguments),
        Command::Run(arguments) => run::main(&arguments),
        Command::Eval(arguments) => eval::main(&arguments),
        Command::Compare(arguments) => compare::main(&arguments),
        Command::CompareSide(arguments) => compare::run_side(&arguments),
        Command::Watch(arguments) => watch::main(&arguments),
        Command::Worker(arguments) => worker::main(&arguments),
    }?;
    terminal::finish_output()
}

/// Runs the `rsinfer` command with the process's arguments.
pub fn run_command() -> ExitCode {
    this_is_the_command();
    for argument in std::env::args_os().skip(1) {
        secrets::learn_address(&argument.to_string_lossy());
    }
    let outcome = match Command::try_parse() {
        Ok(command) => execute(command),
        Err(misuse) if misuse.use_stderr() => {
            terminal::tell(misuse.to_string().trim_end());
            return ExitCode::from(MISUSE);
        }
        Err(help) => help.print().context(terminal::CANNOT_PRINT),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            terminal::tell(format_args!("error: {cause:#}"));
            ExitCode::FAILURE
        }
    }
}
