//! A chain whose frames its owner takes one by one, for one input after another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use gst::prelude::*;
use parking_lot::Mutex;

use super::{Chain, Ending, Frame, Pace, Source};

/// How soon the owner gets its thread back, to look for Ctrl-C.
const POLL: Duration = Duration::from_millis(50);
/// Frames that wait for the owner. Each may be one of a decoder's few.
const WAITING_FRAMES: usize = 2;

pub enum Step {
    Frame(Frame),
    /// Nothing has come for a moment.
    Waiting,
    /// The input's last frame has come.
    End(Ending),
}

/// What the owner and the thread that follows an input share.
#[derive(Default)]
struct Input {
    is_stopped: AtomicBool,
    duration: Mutex<Option<gst::ClockTime>>,
}

struct Follower {
    input: Arc<Input>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.input.is_stopped.store(true, Relaxed);
        _ = self.thread.take().map(JoinHandle::join);
    }
}

/// The order of the fields lets each stop without waiting for one before it.
pub struct Reader {
    steps: Receiver<Step>,
    sender: SyncSender<Step>,
    chain: Chain,
    follower: Option<Follower>,
    /// Whether a model would leave out some of the frames of a stream.
    skips_frames: bool,
}

fn skips_frames(element: &gst::Element) -> bool {
    element.has_property("interval")
        && (element.property::<u32>("interval") > 0 || element.property("live"))
}

impl Reader {
    /// Loads the models. `hear` is that of [`Chain::start`].
    pub fn start(
        elements: &[gst::Element],
        hear: impl Fn(&gst::Message) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (sender, steps) = mpsc::sync_channel(WAITING_FRAMES);
        let frames = sender.clone();
        let take = move |frame| _ = frames.send(Step::Frame(frame));
        let chain = Chain::start(elements, hear, take)?;
        Ok(Self {
            steps,
            sender,
            chain,
            follower: None,
            skips_frames: elements.iter().any(skips_frames),
        })
    }

    /// Begins to read `uri`, once the last input has ended. [`Source`] explains the other two.
    pub fn open(&mut self, uri: &str, on_host: bool, patience: Option<Duration>) -> Result<()> {
        let mut source = Source::open(uri, &self.chain, Pace::Free, on_host)?;
        self.follow(move |input| {
            let ending = loop {
                source.wait(POLL);
                *input.duration.lock() = source.duration();
                match source.ending(patience) {
                    Some(ending) => break ending,
                    None if input.is_stopped.load(Relaxed) => break Ending::Complete,
                    None => {}
                }
            };
            source.close();
            ending
        })
    }

    /// Takes these as the next input. Each is inferred, as the first frame of a stream is.
    pub fn feed(&mut self, frames: Vec<Frame>) -> Result<()> {
        let (entrance, skips_frames) = (self.chain.entrance(), self.skips_frames);
        self.follow(move |input| {
            entrance.begin_stream();
            for frame in frames {
                if input.is_stopped.load(Relaxed) {
                    break;
                }
                if skips_frames {
                    entrance.drain();
                    entrance.begin_stream();
                }
                if let Err(cause) = entrance.push_frame(frame) {
                    return Ending::Broken(format!("a picture was refused: {cause}"));
                }
            }
            Ending::Complete
        })
    }

    fn follow(&mut self, play: impl FnOnce(&Input) -> Ending + Send + 'static) -> Result<()> {
        let input = Arc::<Input>::default();
        let (own, entrance, sender) = (input.clone(), self.chain.entrance(), self.sender.clone());
        let run = move || {
            let ending = play(&own);
            entrance.drain();
            _ = sender.send(Step::End(ending));
        };
        let thread = std::thread::Builder::new().name("rsinfer-input".into());
        let thread = Some(thread.spawn(run).context("cannot start a thread")?);
        self.follower = Some(Follower { input, thread });
        Ok(())
    }

    /// Ends the input early. The frames that are in the chain still come, and then the end.
    pub fn stop(&self) {
        if let Some(follower) = &self.follower {
            follower.input.is_stopped.store(true, Relaxed);
        }
    }

    pub fn duration(&self) -> Option<gst::ClockTime> {
        *self.follower.as_ref()?.input.duration.lock()
    }

    /// An error is the chain's own, after which this is of no more use.
    pub fn next(&mut self) -> Result<Step> {
        let step = self.steps.recv_timeout(POLL).unwrap_or(Step::Waiting);
        match (step, self.chain.failure()) {
            (step @ Step::Frame(_), _) | (step, None) => Ok(step),
            (_, Some(cause)) => Err(cause.clone().into()),
        }
    }

    /// Whether the chain has failed at a bad frame, so that a new one could take other inputs.
    pub fn has_choked(&self) -> bool {
        let failure = self.chain.failure();
        failure.is_some_and(|it| it.kind::<gst::StreamError>().is_some())
    }
}
