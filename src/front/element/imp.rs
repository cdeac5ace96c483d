//! The GObject surface: properties, pads and state changes.
//!
//! It is a plain element, not a `BaseTransform`: that class pushes caps and other events from the
//! streaming thread, which would overtake the buffers still in our queues.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use glib::subclass::Signal;
use gst::prelude::*;
use gst::subclass::prelude::*;
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use super::bus::{self, Status};
use super::properties;
use super::queues::{Queues, catch_panic};
use super::session::Session;
use super::settings::{NO_QOS, Settings};
use super::stats::Stats;
use super::swap::{self, Swapper};
use crate::foreign::deepstream;
use crate::foreign::exit::{self, Busy, Canceller, Task};
use crate::inference::engine::{Loading, Notice};
use crate::inference::model::Model;
use crate::stream::frames;
use crate::values::error::Result;
use crate::values::log::CAT;

/// The properties that a started element follows.
const LIVE: [&str; 4] = [
    "interval",
    "infer-on-gie-id",
    "infer-on-class-ids",
    "filter-out-class-ids",
];

struct Started {
    queues: Queues,
    swapper: Swapper,
}

pub struct RsInfer {
    sinkpad: gst::Pad,
    srcpad: gst::Pad,
    settings: Arc<Mutex<Settings>>,
    started: Mutex<Option<Arc<Started>>>,
    /// Kept after the stop, so that an application can read the totals.
    stats: Mutex<Arc<Stats>>,
}

impl RsInfer {
    fn started(&self) -> Option<Arc<Started>> {
        self.started.lock().clone()
    }

    pub(super) fn model(&self) -> Option<Arc<Model>> {
        Some(self.started()?.queues.shared.session.lock().model.clone())
    }

    /// Starts, unless the process is exiting, which cancels the load.
    fn start(&self) -> Result<(), gst::StateChangeError> {
        let cancelled = Arc::<AtomicBool>::default();
        let flag = cancelled.clone();
        let _at_exit = Canceller::new(move || flag.store(true, Ordering::Relaxed));
        let start = || self.load_and_start(&cancelled);
        let outcome = Busy::try_begin(Task::Setup).map(|_busy| catch_panic(start));
        match outcome {
            Some(Ok(())) => return Ok(()),
            Some(Err(cause)) if !exit::has_begun() => {
                bus::start_error(self.obj().upcast_ref(), &cause)
            }
            _ => exit::give_way(),
        }
        Err(gst::StateChangeError)
    }

    fn load_and_start(&self, cancelled: &AtomicBool) -> Result<()> {
        let object = self.obj();
        let element = object.upcast_ref::<gst::Element>();
        let settings = self.settings.lock().clone();
        let tell = |post: &dyn Fn()| {
            if !exit::has_begun() {
                exit::aside(post);
            }
        };
        let listener = |notice: Notice| tell(&|| bus::notice(element, notice.clone()));
        let loading = Loading {
            cancelled,
            listener: &listener,
        };
        let (request, warnings) = settings.request()?;
        warnings.into_iter().for_each(|text| loading.warn(text));
        let session = Session::load(request, &loading)?;
        gst::info!(
            CAT,
            imp = self,
            "Running with {}",
            session.model.info().description
        );

        let stats = Arc::<Stats>::default();
        let queues = Queues::start(element, &self.srcpad, session, &settings, stats.clone())?;
        let swapper = Swapper::start(queues.shared.clone(), self.settings.clone())?;
        *self.stats.lock() = stats;
        *self.started.lock() = Some(Arc::new(Started { queues, swapper }));
        tell(&|| bus::model_updated(element, Status::Success, &settings.path()));
        Ok(())
    }

    fn stop(&self) {
        let started = self.started.lock().take();
        let Some(shared) = started.map(|started| started.queues.shared.clone()) else {
            return;
        };
        shared.begin_stop();
        Queues::join(&shared);
        // This frees the model, in libraries that the exit may have destroyed by now.
        match Busy::try_begin(Task::Setup) {
            Some(_busy) if !exit::has_begun() => drop(shared),
            _ => std::mem::forget(shared),
        }
    }

    /// Calls `work` for a pad. It may run the probes of our neighbours, which may be Python's.
    fn pad_function<T>(
        parent: Option<&gst::Object>,
        fallback: impl FnOnce() -> T,
        work: impl FnOnce(&Self) -> T,
    ) -> T {
        let _trap = exit::Trap::set();
        Self::catch_panic_pad_function(parent, fallback, work)
    }

    fn chain(&self, buffer: gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        let started = self.started().ok_or(gst::FlowError::Flushing)?;
        let shared = &started.queues.shared;
        shared.stats.buffer_arrived();
        deepstream::stamp_input(&buffer, &shared.name);
        started.queues.push_buffer(buffer)
    }

    /// An event that a flush overtakes gets `Flushing`: upstream takes a plain refusal for an error.
    fn sink_event(&self, event: gst::Event) -> Result<gst::FlowSuccess, gst::FlowError> {
        let started = self.started().ok_or(gst::FlowError::Flushing)?;
        let forwarded = match event.type_() {
            gst::EventType::FlushStart => {
                started.queues.start_flush();
                self.srcpad.push_event(event)
            }
            gst::EventType::FlushStop => started.queues.stop_flush(event),
            _ if event.is_serialized() => return started.queues.push_event(event),
            _ => self.srcpad.push_event(event),
        };
        forwarded
            .then_some(gst::FlowSuccess::Ok)
            .ok_or(gst::FlowError::Error)
    }

    fn sink_query(&self, query: &mut gst::QueryRef) -> bool {
        if query.is_serialized() && !self.started().is_some_and(|started| started.queues.drain()) {
            return false;
        }
        let answered = gst::Pad::query_default(&self.sinkpad, Some(&*self.obj()), query);
        // With crop meta, upstream would leave the cropping to us.
        if let gst::QueryViewMut::Allocation(allocation) = query.view_mut()
            && let Some(index) = allocation.find_allocation_meta::<gst_video::VideoCropMeta>()
        {
            allocation.remove_nth_allocation_meta(index);
        }
        answered
    }

    fn src_event(&self, event: gst::Event) -> bool {
        if event.type_() == gst::EventType::Reconfigure
            && let Some(started) = self.started()
        {
            started.queues.shared.reconfigure();
        }
        gst::Pad::event_default(&self.srcpad, Some(&*self.obj()), event)
    }

    fn src_query(&self, query: &mut gst::QueryRef) -> bool {
        let answered = gst::Pad::query_default(&self.srcpad, Some(&*self.obj()), query);
        if let (true, gst::QueryViewMut::Latency(latency), Some(started)) =
            (answered, query.view_mut(), self.started())
        {
            let one_batch = started.queues.shared.session.lock().model.info().latency;
            // Twice the trial batch leaves room for preprocessing, decoding and a busy machine.
            let ours = gst::ClockTime::from_nseconds(2 * one_batch.as_nanos() as u64);
            let (live, least, most) = latency.result();
            let queued = ours.saturating_mul(started.queues.fill().1 as u64);
            let most = most.map(|most| most.saturating_add(queued));
            latency.set(live, least.saturating_add(ours), most);
        }
        answered
    }

    /// Turns a panic into an error on the bus. It would abort the process if it reached GObject.
    fn guard<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        catch_panic(|| Ok(work()))
            .inspect_err(|cause| bus::stream_error(self.obj().upcast_ref(), cause))
            .ok()
    }

    fn set(&self, name: &str, value: &glib::Value) {
        let Some(started) = self.started() else {
            return self.settings.lock().set(name, value);
        };
        if let Some(property) = swap::PROPERTIES
            .into_iter()
            .find(|property| *property == name)
        {
            return started
                .swapper
                .request(property, properties::path(value).unwrap_or_default());
        }
        if name == "qos" && properties::typed(value) {
            bus::warning(self.obj().upcast_ref(), NO_QOS);
        }
        let (shared, mirror) = (
            &started.queues.shared,
            properties::mirror(name).filter(|_| LIVE.contains(&name)),
        );
        if let Some(mirror) = mirror {
            let mut live = shared.live.lock();
            match live.with(|config| (mirror.set)(config, value)) {
                Ok(changed) => *live = Arc::new(changed),
                Err(cause) => {
                    drop(live);
                    return bus::warning(
                        self.obj().upcast_ref(),
                        &format!("{name} stays as it is: {cause}"),
                    );
                }
            }
        }
        let mut settings = self.settings.lock();
        settings.set(name, value);
        let mut live = shared.live.lock();
        let tuning = &mut Arc::make_mut(&mut live).tuning;
        Arc::make_mut(tuning).thresholds = settings.thresholds;
    }

    fn stats(&self) -> gst::Structure {
        let started = self.started();
        let mut stats = self.stats.lock().to_structure(started.is_some());
        stats.set(
            "queue-depth",
            started
                .as_ref()
                .map_or(0, |started| started.queues.fill().0 as u32),
        );
        if let Some(started) = started {
            let session = started.queues.shared.session.lock().clone();
            stats.set("backend", &session.model.info().description);
            stats.set("preparing", session.model.sizes_in_preparation() as u32);
            stats.set("lanes", session.model.info().lanes as u32);
        }
        stats
    }
}

#[glib::object_subclass]
impl ObjectSubclass for RsInfer {
    const NAME: &'static str = "GstRsInfer";
    type Type = super::RsInfer;
    type ParentType = gst::Element;

    fn with_class(class: &Self::Class) -> Self {
        // Without `ACCEPT_INTERSECT`, caps would need every field of the template, even a frame rate.
        let flags = gst::PadFlags::PROXY_CAPS
            | gst::PadFlags::PROXY_ALLOCATION
            | gst::PadFlags::ACCEPT_INTERSECT;
        let pad = |name| {
            let template = class.pad_template(name).expect("both templates exist");
            gst::Pad::builder_from_template(&template).flags(flags)
        };
        let sinkpad = pad("sink")
            .chain_function(|_, parent, buffer| {
                Self::pad_function(
                    parent,
                    || Err(gst::FlowError::Error),
                    |imp| imp.chain(buffer),
                )
            })
            .event_full_function(|_, parent, event| {
                Self::pad_function(
                    parent,
                    || Err(gst::FlowError::Error),
                    |imp| imp.sink_event(event),
                )
            })
            .query_function(|_, parent, query| {
                Self::pad_function(parent, || false, |imp| imp.sink_query(query))
            });
        let srcpad = pad("src")
            .event_function(|_, parent, event| {
                Self::pad_function(parent, || false, |imp| imp.src_event(event))
            })
            .query_function(|_, parent, query| {
                Self::pad_function(parent, || false, |imp| imp.src_query(query))
            });
        Self {
            sinkpad: sinkpad.build(),
            srcpad: srcpad.build(),
            settings: Arc::default(),
            started: Mutex::default(),
            stats: Mutex::default(),
        }
    }
}

impl ObjectImpl for RsInfer {
    fn constructed(&self) {
        self.parent_constructed();
        exit::watch_this_thread();
        crate::stream::attach::watch_pipeline_of(self.obj().upcast_ref());
        for pad in [&self.sinkpad, &self.srcpad] {
            self.obj().add_pad(pad).expect("the pads are new");
        }
    }

    fn properties() -> &'static [glib::ParamSpec] {
        static SPECS: Lazy<Vec<glib::ParamSpec>> = Lazy::new(properties::specs);
        &SPECS
    }

    fn signals() -> &'static [Signal] {
        static SIGNALS: Lazy<[Signal; 1]> = Lazy::new(|| {
            [Signal::builder("model-updated")
                .param_types([i32::static_type(), String::static_type()])
                .run_last()
                .build()]
        });
        &*SIGNALS
    }

    fn set_property(&self, _id: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        self.guard(|| self.set(spec.name(), value));
    }

    fn property(&self, _id: usize, spec: &glib::ParamSpec) -> glib::Value {
        let value = self.guard(|| match spec.name() {
            "stats" => self.stats().to_value(),
            name => self.settings.lock().get(name),
        });
        value.unwrap_or_else(|| spec.default_value().clone())
    }
}

impl GstObjectImpl for RsInfer {}

impl ElementImpl for RsInfer {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: Lazy<gst::subclass::ElementMetadata> = Lazy::new(|| {
            gst::subclass::ElementMetadata::new(
                "rsinfer",
                "Filter/Analyzer/Video",
                "Runs a neural network on frames or objects with TensorRT, and attaches the results",
                "The rsinfer developers",
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: Lazy<[gst::PadTemplate; 2]> = Lazy::new(|| {
            [
                ("sink", gst::PadDirection::Sink),
                ("src", gst::PadDirection::Src),
            ]
            .map(|(name, direction)| {
                gst::PadTemplate::new(name, direction, gst::PadPresence::Always, &frames::caps())
                    .expect("the template is valid")
            })
        });
        &*TEMPLATES
    }

    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        match transition {
            gst::StateChange::ReadyToPaused => self.start()?,
            gst::StateChange::PlayingToPaused => {
                if let Some(started) = self.started() {
                    started.queues.shared.session.lock().model.step_back();
                }
            }
            // The pads cannot be deactivated while the streaming thread waits in the element.
            gst::StateChange::PausedToReady => {
                if let Some(started) = self.started() {
                    started.queues.shared.begin_stop();
                }
            }
            _ => {}
        }
        let outcome = self.parent_change_state(transition);
        if transition == gst::StateChange::PausedToReady
            || (transition == gst::StateChange::ReadyToPaused && outcome.is_err())
        {
            self.stop();
        }
        outcome
    }
}
