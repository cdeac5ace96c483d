//! The `rsinferzones` element.

use std::sync::Arc;

use glib::{ParamSpec, ParamSpecDouble, ParamSpecEnum, ParamSpecString, ParamSpecUInt, Value};
use gst::prelude::*;
use gst::subclass::ElementMetadata;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::prelude::*;
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use super::stage::{self, Outlets, Stage};
use crate::front::AUTHORS;
use crate::front::element::bus;
use crate::front::property_value::{text, typed};
use crate::stream::attach::Scene;
use crate::stream::zones::{Anchor, Counter, Rules, Shape};
use crate::values::error::error;

/// After this many frames with objects, of which none was counted, a warning says why.
const PATIENCE: u32 = 100;

glib::wrapper! {
    pub struct Zones(ObjectSubclass<Inner>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

#[glib::object_subclass]
impl ObjectSubclass for Inner {
    const NAME: &'static str = "GstRsInferZones";
    type Type = Zones;
    type ParentType = gst_base::BaseTransform;
}

#[derive(Default)]
pub struct Inner {
    settings: Mutex<Settings>,
    run: Mutex<Option<Run>>,
}

#[derive(Default)]
struct Settings {
    areas: String,
    lines: String,
    rules: Rules,
    outlets: Outlets,
}

struct Run {
    stage: Stage<Counter>,
    shapes: Arc<[Shape]>,
    rules: Rules,
    doubts: Doubts,
}

/// Notices the mistakes that would leave every count at 0 in silence.
#[derive(Default)]
struct Doubts {
    checked_size: [u32; 2],
    idle_frames: u32,
    has_counted: bool,
    warnings: Vec<String>,
}

impl Doubts {
    fn look(&mut self, counter: &Counter, scene: &Scene, rules: &Rules) {
        let results = &scene.results;
        if std::mem::replace(&mut self.checked_size, results.size) != results.size
            && let Some(name) = counter.unreachable()
        {
            let [width, height] = results.size;
            let text = format!("'{name}' lies outside the frame of {width}x{height}");
            self.warnings.push(text);
        }
        let mut tracked = results
            .objects
            .iter()
            .filter(|it| it.track.is_some())
            .peekable();
        let has_tracks = tracked.peek().is_some();
        self.has_counted |= tracked.any(|object| rules.counts(object));
        if self.has_counted || results.objects.is_empty() || self.idle_frames == PATIENCE {
            return;
        }
        self.idle_frames += 1;
        if self.idle_frames == PATIENCE {
            self.warnings.push(match has_tracks {
                true => format!("No object so far is of classes={}", rules.classes.join(";")),
                false => "No object so far has a track. Put rsinfertrack before this element, \
                          with a threshold that the objects reach"
                    .into(),
            });
        }
    }
}

impl ObjectImpl for Inner {
    fn properties() -> &'static [ParamSpec] {
        static SPECS: Lazy<Vec<ParamSpec>> = Lazy::new(|| {
            let usual = Rules::default();
            let list = |name, blurb| ParamSpecString::builder(name).blurb(blurb).mutable_ready();
            let own = [
                list("zones", "Areas, as in till: 0,0 50%,0 50%,50%; gate: ...").build(),
                list(
                    "lines",
                    "Lines, as in door: 0,50% 100%,50%. In is to their right",
                )
                .build(),
                list(
                    "classes",
                    "Counts only objects of these classes, as in person;car",
                )
                .build(),
                ParamSpecEnum::builder::<Anchor>("anchor")
                    .blurb("The point of a box that stands for the object")
                    .mutable_ready()
                    .build(),
                ParamSpecDouble::builder("margin")
                    .blurb("How far past an edge an object must be, as a share of its size")
                    .minimum(0.0)
                    .maximum(10.0)
                    .default_value(usual.margin)
                    .mutable_ready()
                    .build(),
                ParamSpecDouble::builder("dwell")
                    .blurb("The seconds in an area that make a dwell event; 0 makes none")
                    .minimum(0.0)
                    .default_value(usual.dwell)
                    .mutable_ready()
                    .build(),
                ParamSpecUInt::builder("max-lost")
                    .blurb("The frames after which a lost object has left its areas")
                    .maximum(100_000)
                    .default_value(usual.max_lost)
                    .mutable_ready()
                    .build(),
            ];
            own.into_iter().chain(Outlets::specs()).collect()
        });
        &SPECS
    }

    fn set_property(&self, _id: usize, value: &Value, spec: &ParamSpec) {
        let settings = &mut *self.settings.lock();
        let string = || text(value).unwrap_or_default().into_owned();
        match spec.name() {
            "zones" => settings.areas = string(),
            "lines" => settings.lines = string(),
            "classes" => {
                let list = string();
                let names = list
                    .split([';', ','])
                    .map(str::trim)
                    .filter(|it| !it.is_empty());
                settings.rules.classes = names.map(String::from).collect();
            }
            "anchor" => settings.rules.anchor = typed(value),
            "margin" => settings.rules.margin = typed(value),
            "dwell" => settings.rules.dwell = typed(value),
            "max-lost" => settings.rules.max_lost = typed(value),
            name => settings.outlets.set(name, value),
        }
    }

    fn property(&self, _id: usize, spec: &ParamSpec) -> Value {
        let settings = self.settings.lock();
        match spec.name() {
            "zones" => settings.areas.to_value(),
            "lines" => settings.lines.to_value(),
            "classes" => settings.rules.classes.join(";").into(),
            "anchor" => settings.rules.anchor.into(),
            "margin" => settings.rules.margin.into(),
            "dwell" => settings.rules.dwell.into(),
            "max-lost" => settings.rules.max_lost.into(),
            name => settings.outlets.get(name),
        }
    }
}

impl GstObjectImpl for Inner {}

impl ElementImpl for Inner {
    fn metadata() -> Option<&'static ElementMetadata> {
        static METADATA: Lazy<ElementMetadata> = Lazy::new(|| {
            let purpose = "Counts the tracked objects that enter areas and cross lines";
            ElementMetadata::new("rsinfer zones", "Filter/Analyzer/Video", purpose, AUTHORS)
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
        let settings = self.settings.lock();
        let shapes = Shape::parse_all(&settings.areas, &settings.lines).map_err(stage::refusal)?;
        if shapes.is_empty() {
            let example = r#"lines="door: 0,50% 100%,50%""#;
            return Err(stage::refusal(error!(
                Config,
                "set zones or lines, as in {example}"
            )));
        }
        *self.run.lock() = Some(Run {
            stage: Stage::start(&settings.outlets).map_err(stage::refusal)?,
            shapes: shapes.into(),
            rules: settings.rules.clone(),
            doubts: Doubts::default(),
        });
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.run.lock() = None;
        Ok(())
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        if event.is_serialized()
            && let Some(run) = &mut *self.run.lock()
        {
            run.stage.note_event(self.obj().upcast_ref(), &event);
        }
        self.parent_sink_event(event)
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let mut guard = self.run.lock();
        let run = guard.as_mut().ok_or(gst::FlowError::Flushing)?;
        let new_counter = || Counter::new(run.shapes.clone());
        let outcome = run.stage.process(buffer, new_counter, |counter, scene| {
            counter.step(scene, &run.rules);
            run.doubts.look(counter, scene, &run.rules);
        });
        let warnings = std::mem::take(&mut run.doubts.warnings);
        drop(guard);
        let element = self.obj();
        for text in warnings {
            bus::warning(element.upcast_ref(), &text);
        }
        stage::conclude(element.upcast_ref(), outcome)
    }
}
