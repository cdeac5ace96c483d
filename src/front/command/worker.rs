//! `rsinfer worker`, which an element with `isolation=process` starts.

use anyhow::{Context, Result, ensure};

use crate::foreign::process::become_worker;
use crate::inference::model::serve_as_worker;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Arguments {
    /// The plugin's
    version: String,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let asked = &arguments.version;
    ensure!(
        asked == VERSION,
        "the plugin is rsinfer {asked}, but this command is {VERSION}. Name the plugin's own in \
         RSINFER_WORKER"
    );
    let channel = become_worker().context("only an element with isolation=process starts this")?;
    if std::env::var_os("GST_DEBUG").is_some() {
        gst::init().context("GStreamer's log does not start")?;
    }
    // A panic on one thread would leave the other waiting.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    Ok(serve_as_worker(channel)?)
}
