//! `rsinfer run`: files and streams through a model, or through a cascade of them.

mod brief;
mod cascade;
mod drawing;
mod findings;
mod jobs;
mod network_input;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use gst::prelude::*;
use parking_lot::Mutex;

use super::files::Taken;
use super::options::{self, ModelOptions};
use super::reading::{self, Reading, Verdict, Wish};
use super::terminal::{self, Bar};
use crate::front::element::RESULTS_MESSAGE;
use crate::stream::report::SceneLine;
use drawing::Drawing;
use findings::Findings;
use jobs::Job;
use network_input::NetworkInput;

#[derive(clap::Args)]
pub struct Arguments {
    /// Pictures, videos, folders of them, or URIs
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A further model, for the objects found so far, as in "colour.onnx --labels colours.txt"
    #[arg(long, value_name = "MODEL", value_parser = options::quoted())]
    then: Vec<ModelOptions>,
    /// Writes a line of JSON for each frame; - is standard output
    #[arg(short, long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Draws the results on a video (.mp4, .mov, .mkv, .webm), or on the first frame (.png, .jpg).
    /// For several inputs, it is a folder
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Writes the first picture that the network got (.png, .jpg)
    #[arg(long, value_name = "FILE")]
    network_input: Option<PathBuf>,
    /// The confidence that a result of the first model needs
    #[arg(short, long, value_parser = options::threshold)]
    threshold: Option<f32>,
    /// Fails when an input sends no frame for this long; 0 waits for ever
    #[arg(long, value_name = "SECONDS", default_value_t = 15)]
    timeout: u64,
    /// Prints only the summary, not each frame's results
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    model: ModelOptions,
}

impl Arguments {
    /// Whether results must say which file they are of.
    fn has_many_inputs(&self) -> bool {
        self.inputs.len() > 1 || self.inputs[0].is_dir()
    }
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let mut taken = Taken::default();
    let models = cascade::prepare(&arguments.model, &arguments.then, &mut taken)?;
    let jobs = jobs::plan(arguments, taken)?;
    let first = models[0].clone();
    let network_input = arguments.network_input.as_deref();
    let network_input = network_input.map(|path| NetworkInput::watch(&first, path));
    let network_input = network_input.transpose()?;
    if let Some(threshold) = arguments.threshold {
        first.set_property("threshold", threshold);
    }

    let mut run = Run::start(arguments, models)?;
    terminal::catch_interrupt();
    let outcome = run.do_all(&jobs, arguments.has_many_inputs());
    let stats = first.property::<gst::Structure>("stats");
    let saved = network_input.map(NetworkInput::save).transpose();
    drop(run.reading);

    let mut findings = run.findings.lock();
    let written = findings.finish();
    if findings.frames() > 0 {
        findings.summarise(&stats);
    }
    outcome.and(written).and(saved.map(drop))
}

struct Run {
    reading: Reading,
    findings: Arc<Mutex<Findings>>,
    /// One model's lines are its element's own. A cascade's join the results of all.
    is_cascade: bool,
}

impl Run {
    fn start(arguments: &Arguments, models: Vec<gst::Element>) -> Result<Self> {
        let is_cascade = models.len() > 1;
        models[0].set_property("post-messages", !is_cascade);
        let findings = Findings::new(arguments.json.clone(), arguments.quiet);
        let findings = Arc::new(Mutex::new(findings));
        let receiver = findings.clone();
        // On the posting thread, so that results cannot pile up.
        let hear = move |message: &gst::Message| {
            let results = message
                .structure()
                .filter(|it| it.has_name(RESULTS_MESSAGE));
            match results.and_then(|results| results.get("json").ok()) {
                Some(line) => receiver.lock().add(line),
                None => terminal::tell_news(message),
            }
        };
        let mut reading = Reading::start(models, hear)?;
        reading.on_host = arguments.output.is_some();
        reading.timeout = Some(Duration::from_secs(arguments.timeout));
        Ok(Self {
            reading,
            findings,
            is_cascade,
        })
    }

    fn do_all(&mut self, jobs: &[Job], has_many_inputs: bool) -> Result<()> {
        let bar = Bar::new(jobs.len());
        let (mut frames, mut bad_inputs) = (0, 0);
        let wanted = jobs.iter().take_while(|_| !terminal::is_interrupted());
        for (index, job) in wanted.enumerate() {
            if has_many_inputs {
                self.findings.lock().begin_file(&job.input, frames);
            }
            let verdict = self.do_one(job, &mut frames, |part, frames| {
                bar.show(index as f64 + part, frames);
            })?;
            match verdict {
                Err(cause) if has_many_inputs => {
                    reading::report_bad(&job.input, &cause);
                    bad_inputs += 1;
                }
                verdict => verdict?,
            }
        }
        if bad_inputs > 0 {
            bail!(
                "{bad_inputs} of the {} inputs could not be read",
                jobs.len()
            );
        }
        Ok(())
    }

    /// `frames` counts those of all inputs.
    fn do_one(&mut self, job: &Job, frames: &mut u64, show: impl Fn(f64, u64)) -> Result<Verdict> {
        let mut drawing = job.output.as_deref().map(Drawing::new).transpose()?;
        let mut fault = None;
        let verdict = self.reading.read(&job.input, |frame, part| {
            if self.is_cascade {
                let line = SceneLine::new(&frame.scene()?, *frames).to_json();
                self.findings.lock().add(&line);
            }
            *frames += 1;
            show(part, *frames);
            if let Some(drawing) = &mut drawing {
                drawing.add(frame)?;
            }
            fault = fault.take().or_else(|| self.findings.lock().take_fault());
            Ok(fault.as_ref().map_or(Wish::More, |_| Wish::Enough))
        })?;
        drawing.map_or(Ok(()), Drawing::finish)?;
        fault.map_or(Ok(verdict), Err)
    }
}
