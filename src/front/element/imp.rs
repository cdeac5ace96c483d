//! The GObject surface: properties and state changes.
//!
//! It is a plain element, not a `BaseTransform`: that class pushes caps and other events from the
//! streaming thread, which would overtake the buffers still in our queues.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use glib::subclass::Signal;
use gst::prelude::*;
use gst::subclass::prelude::*;
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use super::bus::{self, Status};
use super::pads::{self, Runs};
use super::run::{Run, catch_panic};
use super::settings::{Effect, NO_QOS, Settings};
use super::stats::Stats;
use super::workers::Workers;
use super::{first_load, properties};
use crate::foreign::exit::{self, Busy, Canceller, Task};
use crate::inference::engine::Loading;
use crate::stream::frames;
use crate::values::error::{Error, Result};
use crate::values::log::CAT;

pub struct RsInfer {
    sinkpad: gst::Pad,
    srcpad: gst::Pad,
    /// Locked before `workers` and the run's state, where a thread needs both.
    settings: Arc<Mutex<Settings>>,
    workers: Mutex<Option<Workers>>,
    /// Kept after the stop, so that an application can read the totals.
    stats: Mutex<Arc<Stats>>,
}

impl Runs for RsInfer {
    fn run(&self) -> Option<Arc<Run>> {
        Some(self.workers.lock().as_ref()?.run.clone())
    }
}

impl RsInfer {
    /// Starts, unless the process is exiting, which cancels the load.
    fn start(&self) -> Result<(), gst::StateChangeError> {
        let cancelled = Arc::<AtomicBool>::default();
        let flag = cancelled.clone();
        let _at_exit = Canceller::new(move || flag.store(true, Ordering::Relaxed));
        let start = || self.load_and_start(&cancelled);
        match Busy::try_begin(Task::Setup).map(|_busy| catch_panic(start)) {
            Some(Ok(())) => return Ok(()),
            Some(Err(cause)) if !exit::has_begun() => {
                self.stop();
                bus::start_error(self.obj().upcast_ref(), &cause);
            }
            _ => exit::give_way(),
        }
        Err(gst::StateChangeError)
    }

    fn load_and_start(&self, cancelled: &AtomicBool) -> Result<()> {
        let (values, fallbacks) = self.settings.lock().begin_run();
        let listener = |notice| self.tell(|element| bus::notice(element, notice));
        let loading = Loading {
            cancelled,
            listener: &listener,
        };
        let (session, refused) = first_load::load(&values, &fallbacks, &loading)?;
        gst::info!(
            CAT,
            imp = self,
            "Running with {}",
            session.model.info().description
        );
        gst::debug!(CAT, imp = self, "The stream is {:?}", session.stream);

        let run = Run::new(self.obj().upcast_ref(), &self.srcpad, session);
        let workers = Workers::start(run.clone(), self.settings.clone(), values.listeners())?;
        let path = self.publish(workers, refused.len())?;
        self.report_refused_swaps(refused);
        self.tell(|element| bus::model_updated(element, Status::Success, &path));
        run.state.announce_swaps();
        Ok(())
    }

    /// Makes the run the element's, with what was set during its load. Gives its model's path.
    fn publish(&self, workers: Workers, steps_back: usize) -> Result<PathBuf> {
        let mut settings = self.settings.lock();
        settings.confirm_run(steps_back);
        workers.run.retune(settings.values())?;
        *self.stats.lock() = workers.run.stats.clone();
        *self.workers.lock() = Some(workers);
        Ok(settings.values().path())
    }

    fn stop(&self) {
        let workers = self.workers.lock().take();
        if let Some(workers) = workers {
            gst::debug!(CAT, imp = self, "Stopping");
            workers.stop();
        }
        let refused = self.settings.lock().end_run();
        self.report_refused_swaps(refused);
    }

    /// Tells the application something during a change of state.
    fn tell(&self, post: impl FnOnce(&gst::Element)) {
        if !exit::has_begun() {
            exit::aside(|| post(self.obj().upcast_ref()));
        }
    }

    fn report_refused_swaps(&self, refused: Vec<(PathBuf, Error)>) {
        for (path, cause) in refused {
            let text = bus::refused_swap(&path, &cause.message);
            self.tell(|element| bus::warning(element, &text));
            self.tell(|element| bus::model_updated(element, Status::from(&cause), &path));
        }
    }

    /// Turns a panic into an error on the bus. It would abort the process if it reached GObject.
    fn guard<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        catch_panic(|| Ok(work()))
            .inspect_err(|cause| bus::stream_error(self.obj().upcast_ref(), cause))
            .ok()
    }

    fn set(&self, name: &str, value: &glib::Value) {
        let element = self.obj();
        match self.change_settings(name, value) {
            Ok(Effect::Deferred) if name == "qos" && properties::typed(value) => {
                bus::warning(element.upcast_ref(), NO_QOS);
            }
            Ok(effect) => gst::debug!(CAT, imp = self, "Setting {name}: {effect:?}"),
            Err(cause) => bus::warning(element.upcast_ref(), &cause.message),
        }
    }

    fn change_settings(&self, name: &str, value: &glib::Value) -> Result<Effect> {
        let mut settings = self.settings.lock();
        let effect = settings.change(name, value)?;
        // During the first load there is no run yet, and `publish` catches up.
        match (effect, self.run()) {
            (Effect::Retune, Some(run)) => run.retune(settings.values())?,
            (Effect::Swap, Some(run)) => run.state.announce_swaps(),
            _ => {}
        }
        Ok(effect)
    }

    fn stats(&self) -> gst::Structure {
        let run = self.run();
        let mut stats = self.stats.lock().to_structure(run.is_some());
        let inside = run.as_ref().map_or(0, |run| run.state.inside());
        stats.set("queue-depth", inside as u32);
        if let Some(run) = run {
            let model = &run.state.session().model;
            stats.set("backend", &model.info().description);
            stats.set("preparing", model.sizes_in_preparation() as u32);
            stats.set("lanes", model.info().lanes as u32);
            stats.set("lanes-in-use", model.lanes_in_use() as u32);
            if let Some(process) = model.worker_news(u64::MAX).and_then(|it| it.process) {
                stats.set("worker-pid", process);
            }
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
        let template = |name| class.pad_template(name).expect("both templates exist");
        Self {
            sinkpad: pads::sink::<Self>(&template("sink")),
            srcpad: pads::source::<Self>(&template("src")),
            settings: Arc::default(),
            workers: Mutex::default(),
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
                "Runs a neural network on frames or objects with TensorRT, and attaches the \
                 results",
                "The rsinfer developers",
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: Lazy<[gst::PadTemplate; 2]> =
            Lazy::new(|| crate::front::pad_templates(&frames::caps(), &frames::caps()));
        &*TEMPLATES
    }

    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        match (transition, self.run()) {
            (gst::StateChange::ReadyToPaused, _) => self.start()?,
            (gst::StateChange::PlayingToPaused, Some(run)) => run.state.session().model.step_back(),
            // The pads cannot be deactivated while the streaming thread waits in the element.
            (gst::StateChange::PausedToReady, Some(run)) => run.begin_stop(),
            _ => {}
        }
        let outcome = self.parent_change_state(transition);
        let has_failed_to_start = transition == gst::StateChange::ReadyToPaused && outcome.is_err();
        if transition == gst::StateChange::PausedToReady || has_failed_to_start {
            self.stop();
        }
        outcome
    }
}
