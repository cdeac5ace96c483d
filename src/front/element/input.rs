//! The input thread: has each buffer's items selected, and submits them in batches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gst::prelude::*;

use super::downstream::Epoch;
use super::held::{HeldBatch, HeldOutputs};
use super::run::{Run, catch_panic};
use super::selection::ItemSelector;
use super::session::Session;
use super::stats::{Counter, Stage};
use super::taps::InputReplay;
use super::work::{Batch, Incoming, Outgoing, Selection, SubmittedBuffer};
use crate::description::spec::Tuning;
use crate::foreign::deepstream::{self, StreamEvent};
use crate::foreign::exit;
use crate::inference::model::{Item, Model, Pending};
use crate::values::error::{Error, ErrorKind, Result};
use crate::values::log::{CAT, RUN, SELECT};

/// After waiting this long for downstream to release outputs, the user is told why.
const HELD_WARNING_AFTER: Duration = Duration::from_secs(1);
/// How often that wait looks for a flush or the stop.
const HELD_POLL: Duration = Duration::from_millis(20);

pub struct Input {
    run: Arc<Run>,
    selector: ItemSelector,
    buffers: u64,
    has_failed: bool,
    held: Arc<HeldOutputs>,
    replay: Option<InputReplay>,
    has_warned_of_held: bool,
}

impl Input {
    pub fn new(run: Arc<Run>) -> Result<Self> {
        Ok(Self {
            replay: InputReplay::open(&run.state.session().stream.output)?,
            selector: ItemSelector::new(run.clone()),
            run,
            buffers: 0,
            has_failed: false,
            held: Arc::default(),
            has_warned_of_held: false,
        })
    }

    pub fn work(mut self) {
        let run = self.run.clone();
        while let Some(item) = exit::aside(|| run.state.next_incoming()) {
            match item {
                Incoming::Event(event) => {
                    run.guard(|| {
                        self.note_event(&event);
                        Ok(())
                    });
                    run.state.send(Outgoing::Event(event));
                }
                Incoming::Buffer(buffer, epoch) => match self.take_buffer(buffer, epoch) {
                    Some(submitted) => run.state.send(Outgoing::Buffer(submitted)),
                    None => run.state.end_item(),
                },
            }
        }
    }

    fn note_event(&mut self, event: &gst::Event) {
        let run = &self.run;
        self.selector.note_event(event);
        if event.type_() == gst::EventType::Eos {
            run.state.session().model.step_back();
        }
        if let Some(StreamEvent::Interval(interval)) = deepstream::parse_event(event) {
            let interval = interval.min(i32::MAX as u32);
            run.post(|element| element.set_property("interval", interval));
        }
    }

    /// Gives `None` for a buffer that it throws away.
    fn take_buffer(&mut self, buffer: gst::Buffer, epoch: Epoch) -> Option<Box<SubmittedBuffer>> {
        if self.has_failed {
            return None;
        }
        let Some(turn) = self.run.state.begin_buffer() else {
            gst::log!(CAT, obj = self.run.srcpad, "Discarding {buffer:?}");
            return None;
        };
        if turn.is_new_model {
            self.selector.forget_tracks("the model has been swapped");
        }
        let number = self.count_buffer(&turn.session)?;
        let mut submitted = Box::new(SubmittedBuffer {
            snapshot: None,
            recalled: Vec::new(),
            buffer,
            number,
            failure: None,
            session: turn.session,
            epoch,
        });
        if let Err(cause) = catch_panic(|| self.infer(&mut submitted, &turn.tuning)) {
            self.has_failed = cause.kind != ErrorKind::Cancelled;
            submitted.failure = Some(cause);
        }
        if self.has_failed || self.run.state.is_discarding() {
            submitted.session.model.step_back();
        }
        Some(submitted)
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

    fn infer(&mut self, buffer: &mut SubmittedBuffer, tuning: &Arc<Tuning>) -> Result<()> {
        let select = || self.selector.select(buffer, tuning);
        let selections = self.run.stats.time(Stage::Select, select);
        let selections = selections.map_err(|cause| cause.during("reading a buffer"))?;
        let submitted = self.submit(selections, buffer, tuning);
        submitted.map_err(|cause| cause.during("starting inference"))
    }

    fn submit(
        &mut self,
        selections: Vec<Selection>,
        buffer: &SubmittedBuffer,
        tuning: &Arc<Tuning>,
    ) -> Result<()> {
        let session = &buffer.session;
        let batch_size = session.model.batch_size();
        let batches = |selection: &Selection| selection.items.len().div_ceil(batch_size);
        session.check_held(selections.iter().map(batches).sum())?;
        let mut sent = 0;
        for Selection { items, subjects } in selections {
            let mut subjects = subjects.into_iter();
            for items in items.chunks(batch_size) {
                if !self.run.state.wait_to_submit(session.depth) {
                    return Err(Error::cancelled());
                }
                let held = self.hold(session, sent)?;
                let pending = self.submit_batch(&session.model, items, tuning)?;
                self.run.state.send(Outgoing::Batch(Batch {
                    pending,
                    subjects: subjects.by_ref().take(items.len()).collect(),
                    session: session.clone(),
                    buffer_address: buffer.buffer.as_ptr() as usize,
                    held,
                }));
                sent += 1;
            }
        }
        Ok(())
    }

    fn submit_batch(
        &mut self,
        model: &Model,
        items: &[Item],
        tuning: &Arc<Tuning>,
    ) -> Result<Pending> {
        let stats = &self.run.stats;
        gst::log!(
            RUN,
            obj = self.run.srcpad,
            "Submitting {} items",
            items.len()
        );
        let pending = stats.time(Stage::Submit, || match &mut self.replay {
            Some(replay) => replay.submit(model, items, tuning),
            None => model.submit_with(items, tuning),
        })?;
        stats.add(Counter::Batches, 1);
        stats.add(Counter::Items, items.len());
        Ok(pending)
    }

    /// Waits while downstream holds too many outputs. The buffer's `own` batches do not count, as
    /// they cannot be released before it leaves.
    fn hold(&mut self, session: &Session, own: usize) -> Result<Option<HeldBatch>> {
        let Some(limit) = session.held_limit else {
            return Ok(None);
        };
        let began = Instant::now();
        loop {
            if let Some(held) = self.held.try_hold(limit + own, HELD_POLL) {
                return Ok(Some(held));
            }
            if self.run.state.is_discarding() {
                return Err(Error::cancelled());
            }
            if began.elapsed() > HELD_WARNING_AFTER && !self.has_warned_of_held {
                self.has_warned_of_held = true;
                self.run.warn(&format!(
                    "The stream waits, as downstream holds the outputs of {limit} batches. Release \
                     their metadata sooner, or raise held-output-limit or tensor-meta-pool-size"
                ));
            }
        }
    }
}
