//! The `rsinfertrack` element.

use glib::{ParamSpec, ParamSpecBoolean, ParamSpecFloat, ParamSpecUInt, Value};
use gst::prelude::*;
use gst::subclass::ElementMetadata;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::prelude::*;
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use super::stage::{self, Outlets, Stage};
use crate::foreign::deepstream::{StreamEvent, parse_event};
use crate::front::AUTHORS;
use crate::front::element::bus;
use crate::front::property_value::typed;
use crate::stream::track::{Ids, MOST_OBJECTS, Rules, Tracker};

glib::wrapper! {
    pub struct Track(ObjectSubclass<Inner>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

#[glib::object_subclass]
impl ObjectSubclass for Inner {
    const NAME: &'static str = "GstRsInferTrack";
    type Type = Track;
    type ParentType = gst_base::BaseTransform;
}

#[derive(Default)]
pub struct Inner {
    rules: Mutex<Rules>,
    outlets: Mutex<Outlets>,
    run: Mutex<Option<Run>>,
}

struct Run {
    stage: Stage<Tracker>,
    ids: Ids,
    has_warned: bool,
}

impl ObjectImpl for Inner {
    fn properties() -> &'static [ParamSpec] {
        static SPECS: Lazy<Vec<ParamSpec>> = Lazy::new(|| {
            let usual = Rules::default();
            let own = [
                ParamSpecFloat::builder("threshold")
                    .blurb("The confidence that starts a track. Less can only continue one")
                    .minimum(0.0)
                    .default_value(usual.threshold)
                    .mutable_playing()
                    .build(),
                ParamSpecUInt::builder("max-lost")
                    .blurb("The frames that a track waits for its object")
                    .maximum(100_000)
                    .default_value(usual.max_lost)
                    .mutable_playing()
                    .build(),
                ParamSpecBoolean::builder("match-classes")
                    .blurb("A track continues only with an object of its own class")
                    .default_value(usual.match_classes)
                    .mutable_playing()
                    .build(),
            ];
            own.into_iter().chain(Outlets::specs()).collect()
        });
        &SPECS
    }

    fn set_property(&self, _id: usize, value: &Value, spec: &ParamSpec) {
        let mut rules = self.rules.lock();
        match spec.name() {
            "threshold" => rules.threshold = typed(value),
            "max-lost" => rules.max_lost = typed(value),
            "match-classes" => rules.match_classes = typed(value),
            name => self.outlets.lock().set(name, value),
        }
    }

    fn property(&self, _id: usize, spec: &ParamSpec) -> Value {
        let rules = self.rules.lock();
        match spec.name() {
            "threshold" => rules.threshold.into(),
            "max-lost" => rules.max_lost.into(),
            "match-classes" => rules.match_classes.into(),
            name => self.outlets.lock().get(name),
        }
    }
}

impl GstObjectImpl for Inner {}

impl ElementImpl for Inner {
    fn metadata() -> Option<&'static ElementMetadata> {
        static METADATA: Lazy<ElementMetadata> = Lazy::new(|| {
            let purpose = "Gives objects lasting ids, and carries them across skipped frames";
            ElementMetadata::new("rsinfer tracker", "Filter/Analyzer/Video", purpose, AUTHORS)
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        stage::pad_templates()
    }
}

impl BaseTransformImpl for Inner {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        *self.run.lock() = Some(Run {
            stage: Stage::start(&self.outlets.lock()).map_err(stage::refusal)?,
            ids: Ids::default(),
            has_warned: false,
        });
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.run.lock() = None;
        Ok(())
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        if event.is_serialized()
            && let Some(Run { stage, .. }) = &mut *self.run.lock()
        {
            stage.note_event(self.obj().upcast_ref(), &event);
            match (event.view(), parse_event(&event)) {
                (gst::EventView::StreamStart(_) | gst::EventView::FlushStop(_), _) => {
                    stage.sources.clear();
                }
                (_, Some(StreamEvent::PadDeleted(source) | StreamEvent::StreamEos(source))) => {
                    stage.sources.remove(&source);
                }
                _ => {}
            }
        }
        self.parent_sink_event(event)
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let rules = *self.rules.lock();
        let mut guard = self.run.lock();
        let run = guard.as_mut().ok_or(gst::FlowError::Flushing)?;
        let mut excess = 0;
        let outcome = (run.stage).process(buffer, Tracker::default, |tracker, scene| {
            excess += tracker.step(scene, &rules, &mut run.ids);
        });
        let warns = excess > 0 && !std::mem::replace(&mut run.has_warned, true);
        drop(guard);
        let element = self.obj();
        if warns {
            let text = format!("Only a frame's {MOST_OBJECTS} most confident objects are tracked");
            bus::warning(element.upcast_ref(), &text);
        }
        stage::conclude(element.upcast_ref(), outcome)
    }
}
