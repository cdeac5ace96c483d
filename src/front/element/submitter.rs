//! Fills batches with the items of one buffer after another, and submits them.
//!
//! A buffer goes to the output thread behind the batch that has its last item.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::held::{HeldBatch, HeldOutputs};
use super::run::{Run, catch_panic};
use super::session::Session;
use super::stats::{Counter, Stage};
use super::taps::InputReplay;
use super::work::{Batch, Outgoing, Selection, Subject, SubmittedBuffer};
use crate::description::spec::Tuning;
use crate::inference::model::{Item, Pending};
use crate::values::error::{Error, ErrorKind, Result};
use crate::values::log::RUN;

/// After waiting this long for downstream to release outputs, the user is told why.
const HELD_WARNING_AFTER: Duration = Duration::from_secs(1);
/// How often that wait looks for a flush or the stop.
const HELD_POLL: Duration = Duration::from_millis(20);
/// The weight of the latest buffer in the usual number of items.
const LATEST_WEIGHT: f64 = 0.125;

/// What all items of a batch have in common.
#[derive(Clone)]
struct Terms {
    session: Arc<Session>,
    tuning: Arc<Tuning>,
    buffer_address: usize,
    began: Instant,
}

struct Filling {
    terms: Terms,
    items: Vec<Item>,
    subjects: Vec<Subject>,
}

pub struct Submitter {
    run: Arc<Run>,
    filling: Option<Filling>,
    /// Buffers that have items in `filling`, or come after one that has.
    waiting: Vec<SubmittedBuffer>,
    /// Submitted batches whose outputs cannot be released, as their buffers are still here.
    own_batches: usize,
    /// The number of the first buffer that gets no results, and why.
    failure: Option<(u64, Error)>,
    usual_items: Option<f64>,
    held: Arc<HeldOutputs>,
    replay: Option<InputReplay>,
    has_warned_of_held: bool,
}

impl Submitter {
    pub fn new(run: Arc<Run>) -> Result<Self> {
        Ok(Self {
            replay: InputReplay::open(&run.state.session().stream.output)?,
            run,
            filling: None,
            waiting: Vec::new(),
            own_batches: 0,
            failure: None,
            usual_items: None,
            held: Arc::default(),
            has_warned_of_held: false,
        })
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// The session of the batch that is not yet full.
    pub fn filling_for(&self) -> Option<&Session> {
        Some(&self.filling.as_ref()?.terms.session)
    }

    pub fn add(
        &mut self,
        buffer: SubmittedBuffer,
        selections: Result<Vec<Selection>>,
        tuning: &Arc<Tuning>,
    ) {
        let filling = self.filling.as_ref();
        if filling.is_some_and(|it| !Arc::ptr_eq(&it.terms.tuning, tuning)) {
            self.flush();
        }
        let added = selections.and_then(|selections| self.add_items(&buffer, selections, tuning));
        if let Err(cause) = added {
            self.submit_filling();
            self.failure.get_or_insert((buffer.number, cause));
        }
        self.waiting.push(buffer);
        if self.filling.is_none() {
            self.flush();
        }
    }

    /// Submits what there is, and lets every buffer go.
    pub fn flush(&mut self) {
        self.submit_filling();
        self.release_waiting();
        self.own_batches = 0;
        self.failure
            .take_if(|(_, cause)| cause.kind == ErrorKind::Cancelled);
    }

    fn add_items(
        &mut self,
        buffer: &SubmittedBuffer,
        selections: Vec<Selection>,
        tuning: &Arc<Tuning>,
    ) -> Result<()> {
        let session = &buffer.session;
        let batch_size = session.model.batch_size();
        let counts = selections.iter().map(|it| it.items.len());
        let batches = counts.clone().map(|count| count.div_ceil(batch_size));
        let checked = session.check_held(batches.sum());
        checked.map_err(|cause| cause.during("starting inference"))?;
        self.make_room(buffer, counts.sum());
        let terms = Terms {
            session: session.clone(),
            tuning: tuning.clone(),
            buffer_address: buffer.buffer.as_ptr() as usize,
            began: Instant::now(),
        };
        for Selection { items, subjects } in selections {
            for (item, mut subject) in items.into_iter().zip(subjects) {
                if self.has_failed() {
                    return Ok(());
                }
                subject.buffer = buffer.number;
                let filling = self.filling.get_or_insert_with(|| Filling {
                    terms: terms.clone(),
                    items: Vec::with_capacity(batch_size),
                    subjects: Vec::with_capacity(batch_size),
                });
                filling.items.push(item);
                filling.subjects.push(subject);
                if filling.items.len() == batch_size {
                    self.submit_filling();
                }
            }
            if !session.joins_buffers {
                self.submit_filling();
            }
        }
        Ok(())
    }

    /// Lets as many buffers into the element as fill the batches that keep the model busy.
    fn make_room(&mut self, buffer: &SubmittedBuffer, items: usize) {
        if items == 0 {
            return;
        }
        let usual = self.usual_items.get_or_insert(items as f64);
        *usual += (items as f64 - *usual) * LATEST_WEIGHT;
        let buffers = buffer.session.buffers_inside(*usual, buffer.buffer.size());
        self.run.state.set_capacity(buffers);
    }

    fn submit_filling(&mut self) {
        let Some(filling) = self.filling.take() else {
            return;
        };
        let Filling {
            terms,
            items,
            subjects,
        } = filling;
        self.submit(&terms, &items, subjects);
        // The items hold their buffers, which the output thread must find writable.
        drop(items);
        if !self.waiting.is_empty() {
            self.release_waiting();
            self.own_batches = 1;
        }
    }

    fn submit(&mut self, terms: &Terms, items: &[Item], mut subjects: Vec<Subject>) {
        let first = subjects[0].buffer;
        match catch_panic(|| self.start(terms, items)) {
            Ok((pending, held)) => {
                self.own_batches += 1;
                self.run.state.send(Outgoing::Batch(Batch {
                    pending,
                    subjects,
                    session: terms.session.clone(),
                    buffer_address: terms.buffer_address,
                    held,
                    began: terms.began,
                }));
            }
            // The buffers before a bad one still get their results.
            Err(cause)
                if cause.kind == ErrorKind::Input
                    && subjects.iter().any(|it| it.buffer != first) =>
            {
                let split = subjects.partition_point(|it| it.buffer == first);
                let later = subjects.split_off(split);
                self.submit(terms, &items[..split], subjects);
                self.release_until(later[0].buffer);
                if !self.has_failed() {
                    self.submit(terms, &items[split..], later);
                }
            }
            Err(cause) => self.failure = Some((first, cause.during("starting inference"))),
        }
    }

    fn start(&mut self, terms: &Terms, items: &[Item]) -> Result<(Pending, Option<HeldBatch>)> {
        let Terms {
            session, tuning, ..
        } = terms;
        if !self.run.state.wait_to_submit(session.depth) {
            return Err(Error::cancelled());
        }
        let held = self.hold(session)?;
        let stats = &self.run.stats;
        gst::log!(
            RUN,
            obj = self.run.srcpad,
            "Submitting {} items",
            items.len()
        );
        let pending = stats.time(Stage::Submit, || match &mut self.replay {
            Some(replay) => replay.submit(&session.model, items, tuning),
            None => session.model.submit_with(items, tuning),
        })?;
        stats.add(Counter::Batches, 1);
        stats.add(Counter::Items, items.len());
        Ok((pending, held))
    }

    fn release_waiting(&mut self) {
        self.release_until(u64::MAX);
    }

    fn release_until(&mut self, end: u64) {
        for mut buffer in self.waiting.extract_if(.., |buffer| buffer.number < end) {
            let failure = self.failure.as_ref();
            let own = failure.filter(|(first, _)| *first <= buffer.number);
            buffer.failure = own.map(|(_, cause)| cause.clone());
            self.run.state.send(Outgoing::Buffer(Box::new(buffer)));
        }
    }

    /// Waits while downstream holds too many outputs.
    fn hold(&mut self, session: &Session) -> Result<Option<HeldBatch>> {
        let Some(limit) = session.held_limit else {
            return Ok(None);
        };
        let began = Instant::now();
        loop {
            if let Some(held) = self.held.try_hold(limit + self.own_batches, HELD_POLL) {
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
