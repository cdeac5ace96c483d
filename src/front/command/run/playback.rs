//! The pipeline's life. A frozen source can hold any change of state, so other threads make those.

use std::sync::Arc;
use std::sync::mpsc;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use crate::front::element::RESULTS_MESSAGE;
use anyhow::{Context, Result, anyhow};
use gst::MessageView;
use gst::prelude::*;
use parking_lot::Mutex;

use super::findings::Findings;
use super::watchdog::Watchdog;
use crate::front::command::terminal::{self, tell};
use crate::front::flow;
use crate::front::flow::decoding;

/// How soon Ctrl-C is noticed.
const POLL: gst::ClockTime = gst::ClockTime::from_mseconds(50);
/// How long the frames before a broken part of the input get to reach the output.
const GRACE: Duration = Duration::from_secs(30);
/// How long the pipeline gets to stop, before the process ends without it.
const STOP_TIME: Duration = Duration::from_secs(5);
const STOP_TIME_AFTER_FAULT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Ending {
    /// Whether the end of the stream reached the sink, so that its file is whole.
    pub is_drained: bool,
    pub fault: Option<anyhow::Error>,
}

pub struct Playback {
    pub pipeline: gst::Pipeline,
    pub findings: Arc<Mutex<Findings>>,
    bus: gst::Bus,
    infer: gst::Element,
    starter: Option<JoinHandle<()>>,
    is_stopped: bool,
}

impl Playback {
    pub fn new(infer: &gst::Element, findings: Findings) -> Result<Self> {
        let pipeline = gst::Pipeline::new();
        pipeline.add(infer)?;
        let bus = pipeline.bus().expect("a pipeline has a bus");
        let findings = Arc::new(Mutex::new(findings));
        let receiver = findings.clone();
        // On the posting thread, so that a build shows its progress and results cannot pile up.
        bus.set_sync_handler(move |_, message| {
            let is_from_source = message.src().is_some_and(decoding::holds);
            match message.view() {
                MessageView::Error(_) | MessageView::Eos(_) => return gst::BusSyncReply::Pass,
                _ if decoding::is_loss(message) => return gst::BusSyncReply::Pass,
                MessageView::Warning(warning) => terminal::warn(warning.error()),
                MessageView::Info(info) => tell(info.error()),
                MessageView::Progress(progress) if !is_from_source => tell(progress.get().2),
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
            findings,
            bus,
            infer: infer.clone(),
            starter: None,
            is_stopped: false,
        })
    }

    pub fn load_model(&self) -> Result<()> {
        let Err(refusal) = self.infer.set_state(gst::State::Paused) else {
            return Ok(());
        };
        let message = self.bus.pop_filtered(&[gst::MessageType::Error]);
        Err(match message.as_ref().map(|message| message.view()) {
            Some(MessageView::Error(error)) => self.explain(error),
            _ => refusal.into(),
        })
    }

    fn explain(&self, error: &gst::message::Error) -> anyhow::Error {
        match error.src().filter(|from| **from != self.infer) {
            Some(_) => anyhow!(flow::describe(error)),
            None => anyhow!(error.error()),
        }
    }

    /// Runs until the input ends, breaks or is silent for `timeout`, or the user has had enough.
    pub fn play(&mut self, timeout: Duration) -> Result<Ending> {
        terminal::catch_interrupt();
        let mut watchdog = Watchdog::new(&self.infer, timeout);
        self.start()?;
        let mut ending = Ending::default();
        let mut finishing_since = None;
        let mut has_lost_source = false;
        while !ending.is_drained {
            if ending.fault.is_none() {
                ending.fault = self.findings.lock().take_fault();
            }
            if ending.fault.is_none() {
                ending.fault = watchdog.check().err();
            }
            if ending.fault.is_some() || terminal::is_interrupted() {
                let since = finishing_since.get_or_insert_with(|| self.finish());
                let has_begun = self.entrance().has_current_caps();
                if !has_begun || (ending.fault.is_some() && since.elapsed() > GRACE) {
                    break;
                }
            }
            let message = self.bus.timed_pop(POLL);
            match message.as_ref().map(|message| message.view()) {
                Some(MessageView::Eos(_)) => ending.is_drained = true,
                Some(MessageView::Error(error)) => {
                    ending.fault.get_or_insert(self.explain(error));
                    if !error.src().is_some_and(decoding::holds) {
                        break;
                    }
                }
                // A loss before the first frame only makes rtspsrc try another transport.
                Some(loss) => {
                    if let MessageView::Warning(warning) = loss {
                        terminal::warn(warning.error());
                    }
                    has_lost_source |= self.entrance().has_current_caps();
                }
                None => {}
            }
        }
        if has_lost_source && finishing_since.is_none() {
            let cause = anyhow!("the input broke off: its server has gone");
            ending.fault.get_or_insert(cause);
        }
        Ok(ending)
    }

    fn start(&mut self) -> Result<()> {
        let pipeline = self.pipeline.clone();
        self.starter = Some(spawn(move || {
            if pipeline.set_state(gst::State::Playing).is_err() {
                let text = "the pipeline does not start";
                gst::element_error!(pipeline, gst::CoreError::StateChange, ("{text}"));
            }
        })?);
        Ok(())
    }

    fn entrance(&self) -> gst::Pad {
        self.infer.static_pad("sink").expect("it has a sink pad")
    }

    /// Ends the stream at the element, which also works when the source has stalled or failed.
    fn finish(&self) -> Instant {
        let entrance = self.entrance();
        _ = spawn(move || _ = entrance.send_event(gst::event::Eos::new()));
        Instant::now()
    }

    pub fn stop(&mut self, has_failed: bool) {
        if std::mem::replace(&mut self.is_stopped, true) {
            return;
        }
        let pipeline = self.pipeline.clone();
        let starter = self.starter.take();
        let (stopping, stopped) = mpsc::channel::<()>();
        _ = spawn(move || {
            if let Some(starter) = starter {
                _ = starter.join();
            }
            _ = pipeline.set_state(gst::State::Null);
            drop((pipeline, stopping));
        });
        let patience = if has_failed {
            STOP_TIME_AFTER_FAULT
        } else {
            STOP_TIME
        };
        _ = stopped.recv_timeout(patience);
    }
}

impl Drop for Playback {
    fn drop(&mut self) {
        self.stop(true);
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    Builder::new().spawn(work).context("cannot start a thread")
}
