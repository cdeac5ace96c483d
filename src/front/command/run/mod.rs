//! `rsinfer run`: a file or a stream through the element.

mod brief;
mod drawing;
mod files;
mod findings;
mod network_input;
mod playback;
mod watchdog;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use gst::prelude::*;

use crate::front::command::options::ModelOptions;
use crate::front::flow::decoding;
use drawing::Drawing;
use findings::Findings;
use network_input::NetworkInput;
use playback::Playback;

#[derive(clap::Args)]
pub struct Arguments {
    /// A picture, a video or a URI
    input: PathBuf,
    /// Writes a line of JSON for each frame; - is standard output
    #[arg(short, long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Draws the results on a video (.mp4, .mov, .mkv, .webm), or on the first frame (.png, .jpg)
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Writes the first picture that the network got (.png, .jpg)
    #[arg(long, value_name = "FILE")]
    network_input: Option<PathBuf>,
    /// The confidence that a result needs
    #[arg(short, long, value_parser = threshold)]
    threshold: Option<f32>,
    /// Fails when the input sends no frame for this long; 0 waits for ever
    #[arg(long, value_name = "SECONDS", default_value_t = 15)]
    timeout: u64,
    /// Prints only the summary, not each frame's results
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    model: ModelOptions,
}

fn threshold(text: &str) -> Result<f32> {
    match text.parse()? {
        value @ 0.0..=f32::MAX => Ok(value),
        _ => bail!("it must be a number from 0 up"),
    }
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let prepared = arguments.model.prepare()?;
    let infer = &prepared.element;
    let uri = decoding::uri(&arguments.input)?;
    files::check(arguments, &uri, &prepared.request.config)?;
    let mut drawing = arguments.output.as_deref().map(Drawing::new).transpose()?;
    let network_input = arguments.network_input.as_deref();
    let network_input = network_input.map(|path| NetworkInput::watch(infer, path));
    let network_input = network_input.transpose()?;
    infer.set_property("post-messages", true);
    if let Some(threshold) = arguments.threshold {
        infer.set_property("threshold", threshold);
    }

    let findings = Findings::new(arguments.json.clone(), arguments.quiet);
    let mut run = Playback::new(infer, findings)?;
    // Until the model is loaded there is nothing to finish, and Ctrl-C ends the process.
    run.load_model()?;
    let sink = match &mut drawing {
        Some(drawing) => drawing.open()?,
        None => decoding::bin("fakesink sync=false async=false")?,
    };
    run.pipeline.add(&sink)?;
    infer.link(&sink)?;
    decoding::add(&run.pipeline, &uri, infer, drawing.is_some())?;

    let ending = run.play(Duration::from_secs(arguments.timeout))?;
    let stats = infer.property::<gst::Structure>("stats");
    let saved = network_input.map(NetworkInput::save).transpose();
    run.stop(ending.fault.is_some());

    let mut findings = run.findings.lock();
    let written = findings.finish();
    let has_frames = findings.frames() > 0;
    if has_frames {
        findings.summarise(&stats);
        if let Some(drawing) = drawing.filter(|_| ending.is_drained) {
            drawing.keep()?;
        }
    }
    match ending.fault {
        Some(fault) => Err(fault),
        None if has_frames => written.and(saved.map(drop)),
        None => bail!("no frame came from {}", arguments.input.display()),
    }
}
