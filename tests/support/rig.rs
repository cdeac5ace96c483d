//! An element between the pads of a `gst_check::Harness`, with a bus.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use gst::prelude::*;
use gst::{FlowError, FlowSuccess, MessageType, MessageView};
use gst_check::Harness;

use crate::support::backend::Backend;
use crate::support::folder::Folder;

/// Long enough for an engine build, or for valgrind. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// How soon an element must reach NULL, whatever has happened to it.
pub const STOP_LIMIT: Duration = Duration::from_secs(2);

/// Polls until `look` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_micros(200));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    wait_for(what, || is_so().then_some(()));
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

pub fn segment() -> gst::Event {
    gst::event::Segment::new(&gst::FormattedSegment::<gst::ClockTime>::new())
}

/// A test fails if it leaves an error on the bus unread.
pub struct Rig {
    pub element: gst::Element,
    pub harness: Harness,
    bus: gst::Bus,
    messages: Vec<gst::Message>,
    updates: Receiver<(i32, String)>,
}

impl Rig {
    /// The element stays in NULL.
    pub fn around(element: gst::Element) -> Self {
        let (bus, mut harness) = (gst::Bus::new(), Harness::new_empty());
        element.set_bus(Some(&bus));
        harness.add_element_src_pad(&element.static_pad("src").unwrap());
        harness.add_element_sink_pad(&element.static_pad("sink").unwrap());
        let (sender, updates) = mpsc::channel();
        if element.has_property("model") {
            element.connect("model-updated", false, move |values| {
                _ = sender.send((values[1].get().unwrap(), values[2].get().unwrap()));
                None
            });
        }
        Self {
            element,
            harness,
            bus,
            messages: Vec::new(),
            updates,
        }
    }

    /// In NULL, with a config as [`Folder::config`] writes it.
    pub fn new(backend: Backend, folder: &Folder, keys: &[&str]) -> Self {
        let config = folder.config("config.txt", keys);
        Self::around(backend.element(&[("config-file-path", &config)]))
    }

    #[must_use]
    pub fn with(self, property: &str, value: &str) -> Self {
        self.set(property, value);
        self
    }

    pub fn set(&self, property: &str, value: &str) {
        self.element.set_property_from_str(property, value);
    }

    /// Started, and ready for buffers of `caps`.
    #[must_use]
    #[track_caller]
    pub fn playing(mut self, caps: &gst::Caps) -> Self {
        self.play(caps);
        self
    }

    #[track_caller]
    pub fn play(&mut self, caps: &gst::Caps) {
        let started = self.element.set_state(gst::State::Playing);
        assert!(started.is_ok(), "{:?}", self.errors());
        self.begin_stream(caps);
    }

    #[track_caller]
    pub fn begin_stream(&mut self, caps: &gst::Caps) {
        self.send(gst::event::StreamStart::new("test"));
        self.send(gst::event::Caps::new(caps));
        self.send(segment());
    }

    /// The one error of a start that must fail.
    #[track_caller]
    pub fn refusal(&mut self) -> glib::Error {
        let started = self.element.set_state(gst::State::Playing);
        assert!(started.is_err(), "it started");
        self.only_error()
    }

    /// Waits for an error, stops the element, and checks that there was no other.
    #[track_caller]
    pub fn only_error(&mut self) -> glib::Error {
        wait_until("an error", || self.has(MessageType::Error));
        self.stop();
        let mut errors = self.errors();
        assert_eq!(errors.len(), 1, "{errors:?}");
        errors.remove(0)
    }

    #[track_caller]
    pub fn stop(&mut self) {
        let began = Instant::now();
        self.element.set_state(gst::State::Null).unwrap();
        let took = began.elapsed();
        assert!(took < STOP_LIMIT, "NULL took {took:?}");
    }

    /// The pad that feeds the element, for use on another thread.
    pub fn upstream(&self) -> gst::Pad {
        self.harness.srcpad().unwrap()
    }

    /// The pad that the element feeds.
    pub fn downstream(&self) -> gst::Pad {
        self.harness.sinkpad().unwrap()
    }

    #[track_caller]
    pub fn send(&mut self, event: gst::Event) {
        let kind = event.type_();
        assert!(self.harness.push_event(event), "{kind:?} was refused");
    }

    #[track_caller]
    pub fn flush(&mut self) {
        self.send(gst::event::FlushStart::new());
        self.send(gst::event::FlushStop::new(true));
        self.send(segment());
    }

    /// Returns once everything pushed so far has left the element.
    #[track_caller]
    pub fn drain(&mut self) {
        self.upstream().peer_query(&mut gst::query::Drain::new());
    }

    pub fn try_push(&mut self, buffer: gst::Buffer) -> Result<FlowSuccess, FlowError> {
        self.harness.push(buffer)
    }

    #[track_caller]
    pub fn push(&mut self, buffer: gst::Buffer) {
        let flow = self.try_push(buffer);
        assert!(flow.is_ok(), "{flow:?}: {:?}", self.errors());
    }

    #[track_caller]
    pub fn pull(&mut self) -> gst::Buffer {
        let buffer = wait_for("a buffer", || match self.harness.try_pull() {
            None => self.has(MessageType::Error).then_some(None),
            buffer => Some(buffer),
        });
        assert!(buffer.is_some(), "{:?}", self.errors());
        buffer.unwrap()
    }

    /// Every buffer that has been pushed and not yet pulled.
    pub fn pull_all(&mut self) -> Vec<gst::Buffer> {
        self.drain();
        std::iter::from_fn(|| self.harness.try_pull()).collect()
    }

    #[track_caller]
    pub fn process(&mut self, buffer: gst::Buffer) -> gst::Buffer {
        self.push(buffer);
        self.pull()
    }

    pub fn stats(&self) -> gst::Structure {
        self.element.property("stats")
    }

    #[track_caller]
    pub fn count(&self, counter: &str) -> u64 {
        self.stats().get(counter).unwrap()
    }

    /// The status and path of the next `model-updated`.
    #[track_caller]
    pub fn update(&self) -> (i32, String) {
        self.updates.recv_timeout(PATIENCE).unwrap()
    }

    pub fn try_update(&self) -> Option<(i32, String)> {
        self.updates.try_recv().ok()
    }

    pub fn has(&mut self, kind: MessageType) -> bool {
        self.messages.extend(self.bus.iter());
        self.messages.iter().any(|message| message.type_() == kind)
    }

    /// Takes the messages of one kind off the bus.
    pub fn take(&mut self, kind: MessageType) -> Vec<gst::Message> {
        self.messages.extend(self.bus.iter());
        let is_wanted = |message: &mut gst::Message| message.type_() == kind;
        self.messages.extract_if(.., is_wanted).collect()
    }

    pub fn errors(&mut self) -> Vec<glib::Error> {
        let messages = self.take(MessageType::Error);
        messages.iter().filter_map(complaint).collect()
    }

    pub fn warnings(&mut self) -> Vec<String> {
        let messages = self.take(MessageType::Warning);
        let complaints = messages.iter().filter_map(complaint);
        complaints.map(|warning| warning.to_string()).collect()
    }

    /// Takes the warnings off the bus, of which exactly one must mention `subject`.
    #[track_caller]
    pub fn warning_about(&mut self, subject: &str) -> String {
        let all = self.warnings();
        let found: Vec<_> = all.iter().filter(|text| text.contains(subject)).collect();
        assert_eq!(found.len(), 1, "{subject:?} in {all:?}");
        found[0].clone()
    }
}

fn complaint(message: &gst::Message) -> Option<glib::Error> {
    match message.view() {
        MessageView::Error(error) => Some(error.error()),
        MessageView::Warning(warning) => Some(warning.error()),
        _ => None,
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        _ = self.element.set_state(gst::State::Null);
        let errors = self.errors();
        // Messages refer to the element, and it to the bus.
        self.bus.set_flushing(true);
        assert!(errors.is_empty() || std::thread::panicking(), "{errors:?}");
    }
}
