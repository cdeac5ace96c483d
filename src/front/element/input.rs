//! The input thread: has each buffer's items selected, and hands them to the submitter.

use std::sync::Arc;

use gst::prelude::*;

use super::live::Pacer;
use super::run::{Run, catch_panic};
use super::selection::ItemSelector;
use super::session::Session;
use super::stats::{Counter, Stage};
use super::submitter::Submitter;
use super::work::{Arrival, Incoming, Outgoing, Selection, SubmittedBuffer};
use crate::description::spec::Tuning;
use crate::foreign::deepstream::{self, StreamEvent};
use crate::foreign::exit;
use crate::values::error::Result;
use crate::values::log::{CAT, SELECT};

pub struct Input {
    run: Arc<Run>,
    selector: ItemSelector,
    submitter: Submitter,
    pacer: Pacer,
    buffers: u64,
}

impl Input {
    pub fn new(run: Arc<Run>) -> Result<Self> {
        Ok(Self {
            submitter: Submitter::new(run.clone())?,
            selector: ItemSelector::new(run.clone()),
            pacer: Pacer::default(),
            run,
            buffers: 0,
        })
    }

    pub fn work(mut self) {
        while let Some(item) = self.next_item() {
            match item {
                Incoming::Event(event) => self.take_event(event),
                Incoming::Buffer(arrival) => self.take_buffer(arrival),
            }
        }
    }

    /// A batch that is not full waits for more only while the model has other work.
    fn next_item(&mut self) -> Option<Incoming> {
        let state = &self.run.state;
        if let Some(session) = self.submitter.filling_for() {
            let enough_work = session.enough_work;
            match exit::aside(|| state.next_incoming_while_busy(enough_work)) {
                Some(item) => return Some(item),
                None => self.submitter.flush(),
            }
        }
        exit::aside(|| state.next_incoming())
    }

    fn take_event(&mut self, event: gst::Event) {
        self.submitter.flush();
        let run = self.run.clone();
        run.guard(|| {
            self.note_event(&event);
            Ok(())
        });
        run.state.send(Outgoing::Event(event));
    }

    fn note_event(&mut self, event: &gst::Event) {
        let run = &self.run;
        self.selector.note_event(event);
        match event.type_() {
            gst::EventType::Eos => run.state.session().model.step_back(),
            gst::EventType::Segment | gst::EventType::StreamStart => self.pacer = Pacer::default(),
            _ => {}
        }
        if let Some(StreamEvent::Interval(interval)) = deepstream::parse_event(event) {
            let interval = interval.min(i32::MAX as u32);
            run.post(|element| element.set_property("interval", interval));
        }
    }

    fn take_buffer(&mut self, arrival: Arrival) {
        let run = self.run.clone();
        let is_open = !self.submitter.has_failed();
        let Some(turn) = is_open.then(|| run.state.begin_buffer()).flatten() else {
            gst::log!(CAT, obj = run.srcpad, "Discarding {:?}", arrival.buffer);
            drop(arrival);
            self.submitter.flush();
            return run.state.end_item();
        };
        if let Some((path, old)) = turn.swapped {
            self.submitter.flush();
            old.model.step_back();
            run.state.send(Outgoing::Swapped { path, old });
            self.selector.forget_tracks("the model has been swapped");
        }
        let Some(number) = self.count_buffer(&turn.session) else {
            drop(arrival);
            return run.state.end_item();
        };
        let session = turn.session;
        let is_passed_over =
            session.stream.element.is_live && self.pacer.passes_over(&run, &session, &arrival);
        let mut buffer = SubmittedBuffer {
            snapshot: None,
            recalled: Vec::new(),
            buffer: arrival.buffer,
            number,
            failure: None,
            session: session.clone(),
            epoch: arrival.epoch,
            arrived: arrival.time,
        };
        let selections = if is_passed_over {
            run.stats.add(Counter::SkippedLive, 1);
            Ok(Vec::new())
        } else {
            catch_panic(|| self.select(&mut buffer, &turn.tuning))
        };
        self.submitter.add(buffer, selections, &turn.tuning);
        if self.submitter.has_failed() || run.state.is_discarding() {
            session.model.step_back();
        }
    }

    /// The next buffer's number, or `None` within `stabilize-buffer-count`.
    fn count_buffer(&mut self, session: &Session) -> Option<u64> {
        let number = self.buffers;
        self.buffers += 1;
        if number == 0 {
            exit::expect_new_statics();
        }
        if number < u64::from(session.stream.element.stabilize_buffer_count) {
            gst::log!(
                SELECT,
                obj = self.run.srcpad,
                "Buffer {number} is dropped to stabilize"
            );
            self.run.stats.add(Counter::SkippedStabilize, 1);
            return None;
        }
        Some(number)
    }

    fn select(&mut self, buffer: &mut SubmittedBuffer, tuning: &Tuning) -> Result<Vec<Selection>> {
        let select = || self.selector.select(buffer, tuning);
        let selections = self.run.stats.time(Stage::Select, select);
        selections.map_err(|cause| cause.during("reading a buffer"))
    }
}
