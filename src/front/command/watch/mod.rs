//! `rsinfer watch`: cameras, models, zones and outputs from one file. docs/cameras.md describes it.

mod backoff;
mod broker;
mod camera;
mod file;
mod fleet;
mod http;
mod metrics;
mod models;
mod mqtt;
mod outputs;
mod plan;
mod reporter;
mod share;
mod versions;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Resource, getrlimit, setrlimit};

use super::terminal;
use fleet::Fleet;
use metrics::METRICS;
use plan::Plan;
use versions::Versions;

/// How soon Ctrl-C is noticed.
const POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Arguments {
    /// The cameras, models, zones and outputs, in YAML. Changes are applied as they are saved
    file: PathBuf,
    /// Which of the file's replicas this is: a number from 0, or a name that ends in it
    #[arg(long, value_name = "N", value_parser = share::ordinal)]
    replica: Option<u32>,
    /// Only checks the file, and lists the cameras that would be watched
    #[arg(long)]
    list: bool,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    super::start_gstreamer()?;
    let path = std::path::absolute(&arguments.file)?;
    let name = || arguments.file.display().to_string();
    let read_plan = |bytes: &[u8]| {
        let mut plan = Plan::read(bytes, &path)?;
        fleet::keep_share(&mut plan, arguments.replica)?;
        anyhow::Ok(plan)
    };
    let bytes = file::read(&path).with_context(name)?;
    let plan = read_plan(&bytes).with_context(name)?;
    if arguments.list {
        plan.cameras.keys().for_each(terminal::print);
        return Ok(());
    }
    allow_many_files();
    crate::inference::let_gpu_waiters_sleep();
    let mut fleet = Fleet::default();
    // Until the models are loaded there is nothing to finish, and Ctrl-C ends the process.
    fleet.apply(plan).with_context(name)?;
    METRICS.file_accepted.set(1);
    terminal::catch_interrupt();

    let refuse = |cause: anyhow::Error| {
        METRICS.file_accepted.set(0);
        let name = name();
        terminal::warn(format_args!(
            "{name} is refused, and the last good one goes on: {cause:#}"
        ));
    };
    let mut versions = Versions::new(path.clone(), bytes);
    while !terminal::is_interrupted() {
        std::thread::sleep(POLL);
        if let Err(cause) = fleet.check() {
            let Some(last_good) = versions.fall_back() else {
                return Err(cause);
            };
            refuse(cause.context("its new models have failed"));
            fleet.apply(read_plan(last_good)?)?;
        }
        let Some(change) = versions.change() else {
            continue;
        };
        let outcome = change.and_then(|bytes| {
            let has_new_models = fleet.apply(read_plan(&bytes)?)?;
            versions.accept(bytes, has_new_models);
            METRICS.file_accepted.set(1);
            Ok(())
        });
        outcome.unwrap_or_else(refuse);
    }
    Ok(())
}

/// Each camera takes a dozen descriptors, and the usual soft limit is 1024.
fn allow_many_files() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    _ = setrlimit(Resource::Nofile, limit);
}
