//! `rsinfer run`: a file or a stream through the element.

mod drawing;
mod files;
mod findings;
mod network_input;
mod source;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use gst::MessageView;
use gst::prelude::*;
use gstrsinfer::element::RESULTS_MESSAGE;
use parking_lot::Mutex;

use crate::options::ModelOptions;
use crate::terminal::{self, tell};
use drawing::Drawing;
use findings::Findings;
use network_input::NetworkInput;

/// How soon Ctrl-C is noticed.
const POLL: gst::ClockTime = gst::ClockTime::from_mseconds(50);
/// How long the frames before a broken part of the input get to reach the output.
const GRACE: Duration = Duration::from_secs(30);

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
    let uri = source::uri(&arguments.input)?;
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
    let run = Run::new(infer, findings)?;
    // Until the model is loaded there is nothing to finish, and Ctrl-C ends the process.
    run.start(infer, gst::State::Paused)?;
    let sink = match &mut drawing {
        Some(drawing) => drawing.open()?,
        None => source::bin("fakesink sync=false async=false")?,
    };
    run.pipeline.add(&sink)?;
    infer.link(&sink)?;
    source::add(&run.pipeline, &uri, infer, drawing.is_some())?;

    let ending = run.play();
    let stats = infer.property::<gst::Structure>("stats");
    let saved = network_input.map(NetworkInput::save).transpose();
    run.pipeline.set_state(gst::State::Null)?;

    let findings = run.findings.lock();
    let has_frames = findings.frames() > 0;
    if has_frames {
        findings.summarise(&stats);
        if let Some(drawing) = drawing.filter(|_| ending.is_drained) {
            drawing.keep()?;
        }
    }
    match ending.fault {
        Some(fault) => Err(fault),
        None if has_frames => saved.map(drop),
        None => bail!("no frame came from {}", arguments.input.display()),
    }
}

#[derive(Default)]
struct Ending {
    /// Whether the end of the stream reached the sink, so that its file is whole.
    is_drained: bool,
    fault: Option<anyhow::Error>,
}

struct Run {
    pipeline: gst::Pipeline,
    bus: gst::Bus,
    infer: gst::Element,
    findings: Arc<Mutex<Findings>>,
}

impl Run {
    fn new(infer: &gst::Element, findings: Findings) -> Result<Self> {
        let pipeline = gst::Pipeline::new();
        pipeline.add(infer)?;
        let bus = pipeline.bus().expect("a pipeline has a bus");
        let findings = Arc::new(Mutex::new(findings));
        let receiver = findings.clone();
        // On the posting thread, so that a build shows its progress and results cannot pile up.
        bus.set_sync_handler(move |_, message| {
            match message.view() {
                MessageView::Error(_) | MessageView::Eos(_) => return gst::BusSyncReply::Pass,
                MessageView::Warning(warning) => terminal::warn(warning.error()),
                MessageView::Info(info) => tell(info.error()),
                MessageView::Progress(progress) => tell(progress.get().2),
                _ => {
                    let results = message.structure().filter(|s| s.has_name(RESULTS_MESSAGE));
                    if let Some(line) = results.and_then(|results| results.get("json").ok()) {
                        receiver.lock().add(line);
                    }
                }
            }
            gst::BusSyncReply::Drop
        });
        Ok(Self {
            pipeline,
            bus,
            infer: infer.clone(),
            findings,
        })
    }

    fn start(&self, element: &gst::Element, state: gst::State) -> Result<()> {
        let Err(refusal) = element.set_state(state) else {
            return Ok(());
        };
        let message = self.bus.pop_filtered(&[gst::MessageType::Error]);
        Err(match message.as_ref().map(|message| message.view()) {
            Some(MessageView::Error(error)) => self.explain(error),
            _ => refusal.into(),
        })
    }

    fn explain(&self, error: &gst::message::Error) -> anyhow::Error {
        let cause = error.error();
        let Some(from) = error.src().filter(|from| **from != self.infer) else {
            return anyhow!(cause);
        };
        // The first line is the place in GStreamer's source.
        let details = error.debug().unwrap_or_default();
        let details = details.lines().skip(1).collect::<Vec<_>>().join(" ");
        anyhow!("{}: {}", from.name(), format!("{cause} {details}").trim())
    }

    /// Runs until the input ends or breaks, or the user has had enough.
    fn play(&self) -> Ending {
        let interrupted = terminal::catch_interrupt();
        let mut ending = Ending {
            fault: self
                .start(self.pipeline.upcast_ref(), gst::State::Playing)
                .err(),
            ..Ending::default()
        };
        let mut finishing_since = None;
        loop {
            if ending.fault.is_none() {
                ending.fault = self.findings.lock().take_fault();
            }
            if ending.is_drained {
                return ending;
            }
            if ending.fault.is_some() || interrupted.load(Ordering::Relaxed) {
                let since = finishing_since.get_or_insert_with(|| self.finish());
                let has_begun = self.entrance().has_current_caps();
                if !has_begun || (ending.fault.is_some() && since.elapsed() > GRACE) {
                    return ending;
                }
            }
            let message = self.bus.timed_pop(POLL);
            match message.as_ref().map(|message| message.view()) {
                Some(MessageView::Eos(_)) => ending.is_drained = true,
                Some(MessageView::Error(error)) => {
                    ending.fault.get_or_insert(self.explain(error));
                    if !error.src().is_some_and(source::holds) {
                        return ending;
                    }
                }
                _ => {}
            }
        }
    }

    fn entrance(&self) -> gst::Pad {
        self.infer.static_pad("sink").expect("it has a sink pad")
    }

    /// Ends the stream at the element, which also works when the source has stalled or failed.
    fn finish(&self) -> Instant {
        let entrance = self.entrance();
        std::thread::spawn(move || entrance.send_event(gst::event::Eos::new()));
        Instant::now()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        _ = self.pipeline.set_state(gst::State::Null);
    }
}
