//! What both elements do around their own work: read each buffer's scenes, keep a state for each
//! source, write the scenes back and report them.

use std::collections::HashMap;
use std::path::PathBuf;

use glib::{ParamSpec, ParamSpecBoolean, ParamSpecString, Value};
use gst::prelude::*;
use once_cell::sync::Lazy;

use crate::front::element::{RESULTS_MESSAGE, bus};
use crate::front::property_value::{path, path_value, typed};
use crate::stream::attach::{Detail, Scene};
use crate::stream::report::{Existing, LineWriter, SceneLine};
use crate::values::error::{Result, bail, error};

const EVENT_MESSAGE: &str = "rsinfer-event";
/// The muxer's `pad_index` is taken as it comes, and each new one costs memory.
const MOST_SOURCES: usize = 4096;

pub fn pad_templates() -> &'static [gst::PadTemplate] {
    static TEMPLATES: Lazy<[gst::PadTemplate; 2]> = Lazy::new(|| {
        let video = gst::Caps::builder("video/x-raw").any_features().build();
        crate::front::pad_templates(&video, &video)
    });
    &*TEMPLATES
}

/// The properties that say where results go.
#[derive(Default)]
pub struct Outlets {
    results_file: Option<PathBuf>,
    post_messages: bool,
}

impl Outlets {
    pub fn specs() -> [ParamSpec; 2] {
        [
            ParamSpecString::builder("results-file")
                .blurb("Appends a line of JSON to this file for each frame, with all its results")
                .mutable_ready()
                .build(),
            ParamSpecBoolean::builder("post-messages")
                .blurb("Posts the same lines on the bus")
                .mutable_ready()
                .build(),
        ]
    }

    pub fn set(&mut self, name: &str, value: &Value) {
        match name {
            "results-file" => self.results_file = path(value),
            _ => self.post_messages = typed(value),
        }
    }

    pub fn get(&self, name: &str) -> Value {
        match name {
            "results-file" => path_value(self.results_file.as_deref()),
            _ => self.post_messages.into(),
        }
    }
}

pub struct Stage<State> {
    pub sources: HashMap<u32, State>,
    frame_size: Option<[u32; 2]>,
    buffers: u64,
    file: Option<(LineWriter, PathBuf)>,
    post_messages: bool,
}

impl<State> Stage<State> {
    pub fn start(outlets: &Outlets) -> Result<Self> {
        let open = |path: &PathBuf| match LineWriter::open(path, Existing::Keep) {
            Ok(writer) => Ok((writer, path.clone())),
            Err(cause) => bail!(
                Config,
                "cannot open results-file {}: {cause}",
                path.display()
            ),
        };
        Ok(Self {
            sources: HashMap::new(),
            frame_size: None,
            buffers: 0,
            file: outlets.results_file.as_ref().map(open).transpose()?,
            post_messages: outlets.post_messages,
        })
    }

    pub fn note_event(&mut self, element: &gst::Element, event: &gst::Event) {
        match event.view() {
            gst::EventView::Caps(event) => {
                self.frame_size = crate::stream::frames::size_in(event.caps());
            }
            gst::EventView::Eos(_) => self.finish(element),
            _ => {}
        }
    }

    /// Lets `step` change each scene, with its source's state. Returns what to tell the bus, which
    /// the caller posts once it holds no lock.
    pub fn process(
        &mut self,
        buffer: &mut gst::BufferRef,
        new_state: impl Fn() -> State,
        mut step: impl FnMut(&mut State, &mut Scene),
    ) -> Result<Vec<gst::Structure>> {
        let is_reported = self.file.is_some() || self.post_messages;
        let detail = if is_reported {
            Detail::Everything
        } else {
            Detail::Objects
        };
        let mut scenes = Scene::read(buffer, self.frame_size, detail)?;
        let mut news = Vec::new();
        for scene in &mut scenes {
            if self.sources.len() == MOST_SOURCES && !self.sources.contains_key(&scene.source) {
                bail!(Input, "the stream has more than {MOST_SOURCES} sources");
            }
            let earlier_events = scene.results.events.len();
            step(
                self.sources.entry(scene.source).or_insert_with(&new_state),
                scene,
            );
            news.extend(event_messages(scene, earlier_events));
            if is_reported {
                self.report(SceneLine::new(scene, self.buffers).to_json(), &mut news)?;
            }
        }
        self.buffers += 1;
        Scene::write(scenes, buffer)?;
        Ok(news)
    }

    fn report(&self, line: String, news: &mut Vec<gst::Structure>) -> Result<()> {
        if self.post_messages {
            news.push(
                gst::Structure::builder(RESULTS_MESSAGE)
                    .field("json", &line)
                    .build(),
            );
        }
        let Some((writer, path)) = &self.file else {
            return Ok(());
        };
        let failure = |cause| error!(Runtime, "cannot write to {}: {cause}", path.display());
        writer.push(line).map_err(failure)
    }

    /// Holds the end of the stream until the file has every line, or the element is stopping.
    fn finish(&self, element: &gst::Element) {
        let is_stopping = || element.pending_state() != gst::State::VoidPending;
        if let Some((writer, path)) = &self.file
            && let Err(cause) = writer.drain(is_stopping)
        {
            let failure = error!(Runtime, "cannot write to {}: {cause}", path.display());
            bus::stream_error(element, &failure);
        }
    }
}

fn event_messages(scene: &Scene, skipped: usize) -> impl Iterator<Item = gst::Structure> {
    scene.results.events[skipped..].iter().map(|event| {
        let mut message = crate::stream::attach::encode_event(event);
        message.set_name(EVENT_MESSAGE);
        message.set("source", scene.source);
        message.set("pts", scene.pts);
        message
    })
}

/// Posts what [`Stage::process`] gave, or its error.
pub fn conclude(
    element: &gst::Element,
    outcome: Result<Vec<gst::Structure>>,
) -> Result<gst::FlowSuccess, gst::FlowError> {
    let news = outcome.map_err(|cause| {
        bus::stream_error(element, &cause);
        gst::FlowError::Error
    })?;
    for structure in news {
        _ = element.post_message(
            gst::message::Element::builder(structure)
                .src(element)
                .build(),
        );
    }
    Ok(gst::FlowSuccess::Ok)
}

pub fn refusal(cause: crate::values::error::Error) -> gst::ErrorMessage {
    gst::error_msg!(gst::LibraryError::Settings, ("{cause}"))
}
