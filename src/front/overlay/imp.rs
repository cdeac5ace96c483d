//! The bin: `videoconvert ! painter ! videoconvert`, behind a downloader while the caps name GPU
//! memory.

use gst::prelude::*;
use gst::subclass::prelude::*;
use once_cell::sync::{Lazy, OnceCell};
use parking_lot::Mutex;

use super::painter::Painter;
use super::style::Style;

/// A kind of GPU memory, and the element that brings it to the host.
const DOWNLOADERS: [(&str, &str); 2] = [
    ("memory:NVMM", "nvvideoconvert"),
    ("memory:CUDAMemory", "cudadownload"),
];

pub struct Overlay {
    sink: gst::GhostPad,
    src: gst::GhostPad,
    /// The first `videoconvert`. Unset if the bin could not be built.
    entry: OnceCell<gst::Element>,
    downloader: Mutex<Option<gst::Element>>,
    painter: Painter,
}

#[glib::object_subclass]
impl ObjectSubclass for Overlay {
    const NAME: &'static str = "GstRsInferOverlay";
    type Type = super::Overlay;
    type ParentType = gst::Bin;

    fn with_class(class: &Self::Class) -> Self {
        let pad = |name| {
            let template = class.pad_template(name);
            gst::GhostPad::builder_from_template(&template.expect("both templates are declared"))
        };
        let sink = pad("sink")
            .event_function(|pad, parent, event| {
                Self::catch_panic_pad_function(parent, || false, |this| this.event(pad, event))
            })
            .query_function(|pad, parent, query| {
                Self::catch_panic_pad_function(parent, || false, |this| this.query(pad, query))
            });
        Self {
            sink: sink.build(),
            src: pad("src").build(),
            entry: OnceCell::new(),
            downloader: Mutex::default(),
            painter: glib::Object::new(),
        }
    }
}

impl Overlay {
    fn build(&self) -> Result<gst::Element, glib::BoolError> {
        let bin = self.obj();
        bin.add_pad(&self.sink)?;
        bin.add_pad(&self.src)?;
        let converter = || gst::ElementFactory::make("videoconvert").build();
        let painter = self.painter.clone().upcast();
        let chain = [converter()?, painter, converter()?];
        bin.add_many(&chain)?;
        gst::Element::link_many(&chain)?;
        let [entry, _, exit] = chain;
        self.sink.set_target(entry.static_pad("sink").as_ref())?;
        self.src.set_target(exit.static_pad("src").as_ref())?;
        Ok(entry)
    }

    /// System memory first, so that a decoder with a choice needs no downloader.
    fn acceptable_caps(&self) -> gst::Caps {
        let entry = self.entry.get().and_then(|entry| entry.static_pad("sink"));
        let mut caps = entry.map_or_else(gst::Caps::new_empty, |pad| pad.query_caps(None));
        for (feature, name) in DOWNLOADERS {
            let factory = gst::ElementFactory::find(name);
            let templates = factory.iter().flat_map(|f| f.static_pad_templates());
            for template in templates.filter(|t| t.direction() == gst::PadDirection::Sink) {
                caps.merge(template.caps().intersect(&raw_video_in(feature)));
            }
        }
        caps
    }

    fn query(&self, pad: &gst::GhostPad, query: &mut gst::QueryRef) -> bool {
        match query.view_mut() {
            gst::QueryViewMut::Caps(query) => {
                let mut caps = self.acceptable_caps();
                if let Some(filter) = query.filter() {
                    caps = filter.intersect_with_mode(&caps, gst::CapsIntersectMode::First);
                }
                query.set_result(&caps);
                true
            }
            gst::QueryViewMut::AcceptCaps(query) => {
                let accepted = query.caps().can_intersect(&self.acceptable_caps());
                query.set_result(accepted);
                true
            }
            _ => gst::Pad::query_default(pad, Some(&*self.obj()), query),
        }
    }

    fn event(&self, pad: &gst::GhostPad, event: gst::Event) -> bool {
        if let gst::EventView::Caps(caps) = event.view()
            && let Err(cause) = self.route(caps.caps())
        {
            let caps = caps.caps();
            gst::element_imp_error!(
                self,
                gst::CoreError::Negotiation,
                ("cannot take {caps}: {cause}")
            );
            return false;
        }
        gst::Pad::event_default(pad, Some(&*self.obj()), event)
    }

    /// Adds, changes or removes the downloader. No buffer is inside: the bin has no queue.
    fn route(&self, caps: &gst::CapsRef) -> Result<(), glib::BoolError> {
        let has = |feature| caps.features(0).is_some_and(|set| set.contains(feature));
        let wanted = DOWNLOADERS.iter().find(|(feature, _)| has(*feature));
        let wanted = wanted.map(|&(_, name)| name);
        let mut downloader = self.downloader.lock();
        let present = downloader.as_ref().map(|element| element.name());
        let Some(entry) = self.entry.get().filter(|_| present.as_deref() != wanted) else {
            return Ok(());
        };
        let bin = self.obj();
        self.sink.set_target(gst::Pad::NONE)?;
        if let Some(old) = downloader.take() {
            bin.remove(&old)?;
            old.set_state(gst::State::Null)
                .map_err(|_| glib::bool_error!("{} does not stop", old.name()))?;
        }
        if let Some(name) = wanted {
            let new = gst::ElementFactory::make(name).name(name).build()?;
            bin.add(&new)?;
            let new = downloader.insert(new);
            new.link_pads_full(Some("src"), entry, Some("sink"), gst::PadLinkCheck::empty())?;
            new.sync_state_with_parent()?;
        }
        let first = downloader.as_ref().unwrap_or(entry);
        self.sink.set_target(first.static_pad("sink").as_ref())
    }
}

fn raw_video_in(feature: &str) -> gst::Caps {
    gst::Caps::builder("video/x-raw")
        .features([feature])
        .build()
}

impl ObjectImpl for Overlay {
    fn properties() -> &'static [glib::ParamSpec] {
        static SPECS: Lazy<Vec<glib::ParamSpec>> = Lazy::new(Style::specs);
        &SPECS
    }

    fn set_property(&self, _id: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        self.painter.imp().style.lock().set(spec.name(), value);
    }

    fn property(&self, _id: usize, spec: &glib::ParamSpec) -> glib::Value {
        self.painter.imp().style.lock().get(spec.name())
    }

    fn constructed(&self) {
        self.parent_constructed();
        if let Err(cause) = self.entry.get_or_try_init(|| self.build()) {
            gst::error!(crate::values::log::CAT, imp = self, "{cause}");
        }
    }
}

impl GstObjectImpl for Overlay {}
impl BinImpl for Overlay {}

impl ElementImpl for Overlay {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: Lazy<gst::subclass::ElementMetadata> = Lazy::new(|| {
            gst::subclass::ElementMetadata::new(
                "rsinfer overlay",
                "Filter/Editor/Video",
                "Draws the boxes, labels, masks and keypoints that rsinfer found",
                crate::front::AUTHORS,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: Lazy<[gst::PadTemplate; 2]> = Lazy::new(|| {
            let system = gst::Caps::new_empty_simple("video/x-raw");
            let mut any_memory = system.clone();
            for (feature, _) in DOWNLOADERS {
                any_memory.merge(raw_video_in(feature));
            }
            crate::front::pad_templates(&any_memory, &system)
        });
        &*TEMPLATES
    }

    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        if transition == gst::StateChange::NullToReady && self.entry.get().is_none() {
            gst::element_imp_error!(
                self,
                gst::CoreError::MissingPlugin,
                ("rsinferoverlay needs videoconvert: install gstreamer1.0-plugins-base")
            );
            return Err(gst::StateChangeError);
        }
        self.parent_change_state(transition)
    }
}
