//! One connection to a camera, or one reading of a file, in a pipeline of its own. Whatever
//! becomes of it, the chain that it feeds goes on.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock, mpsc};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use gst::prelude::*;
use parking_lot::{Condvar, Mutex};

use super::chain::Entrance;
use super::{Chain, Frame, decoding, describe, secrets};

/// What rtspsrc holds back against jitter, in milliseconds. Its own default is 2000.
const RTSP_LATENCY: u32 = 200;
/// How long a source gets to stop, before it is left to do so by itself.
const STOP_TIME: Duration = Duration::from_secs(2);

static WALL_CLOCK: LazyLock<gst::Caps> =
    LazyLock::new(|| gst::Caps::new_empty_simple("timestamp/x-rsinfer-arrival"));
/// The decoders of all sources share one CUDA context, as those of one pipeline would.
static CONTEXTS: Mutex<Vec<gst::Context>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// As fast as the chain takes the frames.
    Free,
    /// A file plays at its own rate, as a camera would.
    Live,
}

#[derive(Clone)]
pub enum Ending {
    Complete,
    Broken(String),
    /// No frame has come for the time that was allowed.
    Frozen(String),
}

#[derive(Default)]
struct Progress {
    frames: AtomicU64,
    /// `None` while the chain is holding the source back.
    idle_since: Mutex<Option<Instant>>,
    duration: OnceLock<Option<gst::ClockTime>>,
    ending: Mutex<Option<Ending>>,
    has_ended: Condvar,
    is_closed: AtomicBool,
}

impl Progress {
    /// The first one counts.
    fn end(&self, ending: Ending) {
        self.ending.lock().get_or_insert(ending);
        self.has_ended.notify_all();
    }
}

pub struct Source {
    progress: Arc<Progress>,
    /// Dropping it tells the thread that runs the pipeline to stop it.
    stop: Option<mpsc::Sender<()>>,
    stopped: mpsc::Receiver<()>,
}

impl Source {
    /// Returns at once. With `on_host`, frames come in system memory.
    pub fn open(uri: &str, chain: &Chain, pace: Pace, on_host: bool) -> Result<Self> {
        let progress = Arc::new(Progress {
            idle_since: Mutex::new(Some(Instant::now())),
            ..Progress::default()
        });
        let pipeline = gst::Pipeline::new();
        let make = gst::ElementFactory::make;
        let is_camera = ["rtsp", "udp", "srt", "v4l2"]
            .iter()
            .any(|it| uri.starts_with(it));
        let entrance = chain.entrance();
        let tail = [
            make("capsfilter").property("caps", entrance.acceptable_caps()),
            make("identity").property("sync", pace == Pace::Live && !is_camera),
            make("fakesink").property("async", false),
        ];
        let tail = tail.into_iter().map(|element| element.build());
        let tail: Vec<_> = tail.collect::<Result<_, _>>()?;
        pipeline.add_many(&tail)?;
        gst::Element::link_many(&tail)?;
        if pace == Pace::Live {
            pipeline.connect_deep_element_added(|_, _, element| tune(element));
        }
        decoding::add(&pipeline, uri, &tail[0], on_host)?;
        listen(&pipeline, progress.clone(), pace, chain.bus());
        entrance.begin_stream();
        forward(&tail[2].sink_pads()[0], entrance.clone(), progress.clone());

        let (stop, stopping) = mpsc::channel();
        let (running, stopped) = mpsc::channel();
        let noted = progress.clone();
        // A frozen camera can hold either change of state.
        let run = move || {
            if pipeline.set_state(gst::State::Playing).is_err() {
                noted.end(Ending::Broken("it does not start".into()));
            }
            _ = stopping.recv();
            // A GPU decoder frees its surfaces as it stops.
            entrance.drain();
            _ = pipeline.set_state(gst::State::Null);
            drop((pipeline, running));
        };
        let thread = std::thread::Builder::new().name("rsinfer-source".into());
        thread.spawn(run).context("cannot start a thread")?;
        Ok(Self {
            progress,
            stop: Some(stop),
            stopped,
        })
    }

    /// Those that the chain has taken.
    pub fn frames(&self) -> u64 {
        self.progress.frames.load(Relaxed)
    }

    /// Why no more frames will come. With `patience`, a silence of that length is an end too.
    pub fn ending(&self, patience: Option<Duration>) -> Option<Ending> {
        let idle_since = *self.progress.idle_since.lock();
        if let Some((since, patience)) = idle_since.zip(patience)
            && since.elapsed() > patience
        {
            let cause = format!("it has sent no frame for {} s", patience.as_secs_f32());
            self.progress.end(Ending::Frozen(cause));
        }
        self.progress.ending.lock().clone()
    }

    /// Waits for that long at most, until it has ended.
    pub fn wait(&self, time: Duration) {
        let mut ending = self.progress.ending.lock();
        if ending.is_none() {
            self.progress.has_ended.wait_for(&mut ending, time);
        }
    }

    /// That of a file, from its first frame on.
    pub fn duration(&self) -> Option<gst::ClockTime> {
        *self.progress.duration.get()?
    }

    /// Stops it. Returns false if its pipeline is still on its way down after a while.
    pub fn close(&mut self) -> bool {
        self.progress.is_closed.store(true, Relaxed);
        let patience = self.stop.take().map_or(Duration::ZERO, |_| STOP_TIME);
        self.stopped.recv_timeout(patience) != Err(mpsc::RecvTimeoutError::Timeout)
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.close();
    }
}

impl Frame {
    /// When a [`Source`] had decoded it.
    pub fn arrival(&self) -> Option<SystemTime> {
        let mut stamps = self.buffer.iter_meta::<gst::ReferenceTimestampMeta>();
        let stamp = stamps.find(|stamp| stamp.reference() == &**WALL_CLOCK)?;
        Some(SystemTime::UNIX_EPOCH + Duration::from(stamp.timestamp()))
    }
}

/// Over TCP, no packet is lost, and no port need be open for the camera.
fn tune(element: &gst::Element) {
    if element.factory().is_some_and(|it| it.name() == "rtspsrc") {
        element.set_property("latency", RTSP_LATENCY);
        element.set_property_from_str("protocols", "tcp");
    }
}

fn listen(pipeline: &gst::Pipeline, progress: Arc<Progress>, pace: Pace, owner: gst::Bus) {
    let bus = pipeline.bus().expect("a pipeline has a bus");
    bus.set_sync_handler(move |_, message| {
        let breaks = |cause: &str| progress.end(Ending::Broken(secrets::hide(cause)));
        // A loss before the first frame only makes rtspsrc try another transport, if it has one.
        let is_final = pace == Pace::Live || progress.frames.load(Relaxed) > 0;
        match message.view() {
            gst::MessageView::Error(error) => breaks(&describe(error)),
            gst::MessageView::HaveContext(found) => remember(found.context()),
            gst::MessageView::NeedContext(need) => lend_context(message, need.context_type()),
            _ if decoding::is_loss(message) && is_final => breaks("its server has gone"),
            gst::MessageView::Warning(_) if pace == Pace::Free => _ = owner.post(message.clone()),
            _ => {}
        }
        gst::BusSyncReply::Drop
    });
}

fn remember(context: gst::Context) {
    let mut contexts = CONTEXTS.lock();
    if context.context_type() == "gst.cuda.context" && contexts.is_empty() {
        contexts.push(context);
    }
}

fn lend_context(message: &gst::Message, kind: &str) {
    let known = CONTEXTS
        .lock()
        .iter()
        .find(|it| it.context_type() == kind)
        .cloned();
    let element = message
        .src()
        .and_then(|it| it.downcast_ref::<gst::Element>());
    if let Some((element, context)) = element.zip(known) {
        element.set_context(&context);
    }
}

fn forward(pad: &gst::Pad, entrance: Entrance, progress: Arc<Progress>) {
    use gst::PadProbeType as Kind;
    let kinds = Kind::BUFFER | Kind::EVENT_DOWNSTREAM | Kind::QUERY_DOWNSTREAM | Kind::PUSH;
    pad.add_probe(kinds, move |pad, probe| {
        if progress.is_closed.load(Relaxed) {
            return gst::PadProbeReturn::Ok;
        }
        if probe.buffer().is_some()
            && let Some(buffer) = probe.take_buffer()
        {
            *progress.idle_since.lock() = None;
            progress.duration.get_or_init(|| pad.peer_query_duration());
            probe.flow_res = entrance.push(stamped(buffer));
            progress.frames.fetch_add(1, Relaxed);
            *progress.idle_since.lock() = Some(Instant::now());
            return gst::PadProbeReturn::Handled;
        }
        if let Some(query) = probe.query_mut()
            && matches!(query.view(), gst::QueryView::Allocation(_))
            && entrance.ask(query)
        {
            return gst::PadProbeReturn::Handled;
        }
        match probe.event().map(|event| event.view()) {
            Some(gst::EventView::Caps(event)) => entrance.expect(&event.caps_owned()),
            Some(gst::EventView::Eos(_)) => progress.end(Ending::Complete),
            _ => {}
        }
        gst::PadProbeReturn::Ok
    });
}

fn stamped(mut buffer: gst::Buffer) -> gst::Buffer {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let now = gst::ClockTime::try_from(now).unwrap_or_default();
    gst::ReferenceTimestampMeta::add(buffer.make_mut(), &WALL_CLOCK, now, None);
    buffer
}
