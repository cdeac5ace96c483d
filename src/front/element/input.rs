//! The input thread: selects each buffer's items and submits them in batches.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use gst::prelude::*;

use super::gate::{Gate, Permit};
use super::queues::{self, Live, Shared, catch_panic};
use super::session::Session;
use super::stats::{Counter, Stage};
use super::taps::InputReplay;
use super::work::{Chunk, Incoming, Job, Outgoing, Place, Subject, Ticket};
use super::{bus, tensor_input};
use crate::description::config::ProcessMode;
use crate::foreign::deepstream::{self, StreamEvent};
use crate::foreign::exit;
use crate::inference::model::Item;
use crate::stream::attach::{self, Snapshot, Target, Wanted};
use crate::stream::frames::{Format, Frames};
use crate::stream::select::{Candidate, Selector};
use crate::values::error::{Error, ErrorKind, Result, error};

/// After waiting this long for downstream to release outputs, the user is told why.
const HELD_WARNING_AFTER: Duration = Duration::from_secs(1);

/// Items that may share a batch, each with what its result is for.
#[derive(Default)]
pub struct Selection {
    pub items: Vec<Item>,
    pub subjects: Vec<Subject>,
}

pub struct Input {
    shared: Arc<Shared>,
    outgoing: Sender<Outgoing>,
    format: Result<Format>,
    selector: Selector,
    buffers: u64,
    failed: bool,
    in_flight: Gate,
    held: Gate,
    replay: Option<InputReplay>,
    warned_of_held: bool,
    warned_of_tensor: bool,
}

impl Input {
    pub fn new(shared: Arc<Shared>, outgoing: Sender<Outgoing>) -> Result<Self> {
        let replay = InputReplay::open(&shared.session.lock().config.output)?;
        Ok(Self {
            shared,
            outgoing,
            format: Err(error!(Input, "a buffer came before any caps")),
            selector: Selector::default(),
            buffers: 0,
            failed: false,
            in_flight: Gate::default(),
            held: Gate::default(),
            replay,
            warned_of_held: false,
            warned_of_tensor: false,
        })
    }

    pub fn run(mut self, incoming: Receiver<Incoming>) {
        let shared = self.shared.clone();
        while let Some(item) = queues::next(&incoming) {
            match item {
                Incoming::Event(event, ticket) => {
                    shared.guard(|| {
                        self.note_event(&event);
                        Ok(())
                    });
                    self.send(Outgoing::Event(event, ticket));
                }
                Incoming::Buffer(..) if self.failed || shared.is_discarding() => {}
                Incoming::Buffer(buffer, ticket) => self.take_buffer(buffer, ticket),
            }
        }
    }

    fn send(&self, item: Outgoing) {
        // The output thread lives until this sender is dropped.
        _ = self.outgoing.send(item);
    }

    fn note_event(&mut self, event: &gst::Event) {
        match (event.view(), deepstream::parse_event(event)) {
            (gst::EventView::Caps(caps), _) => self.format = Format::from_caps(caps.caps()),
            (gst::EventView::Eos(_), _) => {
                self.selector.restart_interval();
                self.selector.forget_all();
                self.shared.session.lock().model.step_back();
            }
            // Another stream's tracks may have the same ids. A batch says itself which stream ends.
            (gst::EventView::StreamStart(_), _) if !matches!(self.format, Ok(Format::Nvmm)) => {
                self.selector.forget_all();
            }
            (_, Some(StreamEvent::PadAdded(_))) => {}
            (_, Some(StreamEvent::PadDeleted(source) | StreamEvent::StreamEos(source))) => {
                self.selector.forget_source(source)
            }
            (_, Some(StreamEvent::Interval(interval))) => {
                self.shared.post(|element| {
                    element.set_property("interval", interval.min(i32::MAX as u32))
                });
            }
            _ => {}
        }
    }

    /// Puts a model that a swap has loaded in charge.
    fn take_over(&mut self) {
        // The lock is held on, so that a property set meanwhile finds the new model in either place.
        let mut successor = self.shared.successor.lock();
        let Some((session, path)) = successor.take() else {
            return;
        };
        let old = std::mem::replace(&mut *self.shared.session.lock(), session);
        drop(successor);
        old.model.step_back();
        self.selector.forget_all();
        self.send(Outgoing::Swapped(path));
        drop(old);
    }

    fn take_buffer(&mut self, buffer: gst::Buffer, ticket: Ticket) {
        let shared = self.shared.clone();
        self.take_over();
        let session = shared.session.lock().clone();
        let number = self.buffers;
        self.buffers += 1;
        if number == 0 {
            exit::expect_new_statics();
        }
        if number < u64::from(session.config.element.stabilize_buffer_count) {
            return shared.stats.add(Counter::SkippedStabilize, 1);
        }
        let mut job = Box::new(Job {
            snapshot: None,
            recalled: Vec::new(),
            buffer,
            number,
            failure: None,
            session,
            ticket,
        });
        let outcome = catch_panic(|| {
            let selections = shared
                .stats
                .time(Stage::Select, || self.select(&mut job))
                .map_err(|cause| cause.during("reading a buffer"))?;
            self.submit(selections, &job)
                .map_err(|cause| cause.during("starting inference"))
        });
        job.failure = outcome
            .err()
            .filter(|cause| cause.kind != ErrorKind::Cancelled);
        self.failed = job.failure.is_some();
        if self.failed || shared.is_discarding() {
            job.session.model.step_back();
        }
        self.send(Outgoing::Buffer(job));
    }

    fn select(&mut self, job: &mut Job) -> Result<Vec<Selection>> {
        if job.buffer.size() == 0 && job.buffer.flags().contains(gst::BufferFlags::GAP) {
            return Ok(Vec::new());
        }
        let (session, live) = (job.session.clone(), self.shared.live.lock().clone());
        let element = &session.config.element;
        let wanted = match live.select.mode {
            _ if element.input_tensor_from_meta => Wanted::Tensors {
                unique_id: element.unique_id,
            },
            ProcessMode::Secondary => Wanted::Objects,
            ProcessMode::Primary if self.selector.takes_buffer(live.select.interval) => {
                Wanted::Frames
            }
            ProcessMode::Primary => {
                self.shared.stats.add(Counter::SkippedInterval, 1);
                return Ok(Vec::new());
            }
        };
        let format = self.format.as_ref().map_err(Clone::clone)?;
        let frames = Arc::new(Frames::map(
            &job.buffer,
            format,
            session.config.engine.gpu_id,
        )?);
        let size = frames.get(0).map(|frame| frame.image.size());
        let snapshot = attach::snapshot_at_size(&job.buffer, wanted, size)?;
        if snapshot.batched && session.config.output.tensor_meta {
            session
                .model
                .require_device_tensors("DeepStream's tensor meta")?;
        }
        let selections = if element.input_tensor_from_meta {
            let mut unknown = Vec::new();
            let selections = tensor_input::select(&session, &snapshot, &frames, &mut unknown)?;
            self.shared
                .stats
                .add(Counter::SkippedTensorName, unknown.len());
            if let Some(name) = unknown
                .first()
                .filter(|_| !std::mem::replace(&mut self.warned_of_tensor, true))
            {
                self.shared.post(|element| bus::warning(element, &format!("The tensor '{name}' from upstream is skipped: the model has no such input")));
            }
            selections
        } else {
            vec![self.select_pictures(job, &live, &snapshot, &frames)?]
        };
        job.snapshot = Some(snapshot);
        Ok(selections)
    }

    fn select_pictures(
        &mut self,
        job: &mut Job,
        live: &Live,
        snapshot: &Snapshot,
        frames: &Arc<Frames>,
    ) -> Result<Selection> {
        let (session, stats) = (&job.session, &self.shared.stats);
        let model = &session.model;
        let mut rules = live.select.clone();
        rules.classifier_async = session.is_async;
        let mut selection = Selection::default();
        for (index, entry) in snapshot.frames.iter().enumerate() {
            let Some(picture) = frames.picture(entry.surface) else {
                stats.add(Counter::SkippedBatchId, 1);
                continue;
            };
            let frame_size = picture.frame().image.size();
            let place = |target| Place {
                target,
                frame: index,
                frame_size,
                maintain_aspect_ratio: session.config.input.maintain_aspect_ratio,
            };
            let mut add = |target, item, stamp| {
                selection.items.push(item);
                selection.subjects.push(Subject {
                    place: place(target),
                    stamp,
                });
            };
            if rules.mode == ProcessMode::Primary {
                if model.has_pixels(frame_size, None) {
                    add(Target::Frame(entry.handle), Item::whole(&picture), None);
                } else {
                    stats.add(Counter::SkippedEmpty, 1);
                }
                continue;
            }
            self.selector
                .begin_frame(entry.source, entry.frame_num.unwrap_or(job.number as i32));
            for object in &entry.objects {
                let candidate = Candidate {
                    rect: object.rect,
                    class_id: object.class_id,
                    component: object.component,
                    track: object.track,
                };
                let kind = session.config.decode.network_type;
                let verdict = self
                    .selector
                    .judge(&rules, kind, entry.source, &candidate, || {
                        let has_pixels = model.has_pixels(frame_size, Some(object.rect));
                        has_pixels.then(|| Item::crop(&picture, object.rect))
                    });
                let target = Target::Object(entry.handle, object.handle);
                job.recalled
                    .extend(verdict.recalled.map(|memory| (place(target), memory)));
                match verdict.infer {
                    Ok((item, stamp)) => add(target, item, stamp),
                    Err(skip) => stats.add(skip.into(), 1),
                }
            }
        }
        Ok(selection)
    }

    fn submit(&mut self, selections: Vec<Selection>, job: &Job) -> Result<()> {
        let (shared, session) = (self.shared.clone(), &job.session);
        let batches =
            |selection: &Selection| selection.items.len().div_ceil(session.model.batch_size());
        session.check_held(selections.iter().map(batches).sum())?;
        let tuning = shared.live.lock().tuning.clone();
        let mut chunks = 0;
        for Selection { items, subjects } in selections {
            let mut subjects = subjects.into_iter();
            for items in items.chunks(session.model.batch_size()) {
                let in_flight = Some(
                    self.in_flight
                        .enter(session.depth, || shared.is_discarding())
                        .ok_or_else(Error::cancelled)?,
                );
                let held = self.hold(session, chunks)?;
                let pending = shared
                    .stats
                    .time(Stage::Submit, || match &mut self.replay {
                        Some(replay) => replay.submit(&session.model, items, &tuning),
                        None => session.model.submit_with(items, &tuning),
                    })?;
                shared.stats.add(Counter::Batches, 1);
                shared.stats.add(Counter::Items, items.len());
                let subjects = subjects.by_ref().take(items.len()).collect();
                self.send(Outgoing::Chunk(Chunk {
                    pending,
                    subjects,
                    session: session.clone(),
                    buffer: job.buffer.as_ptr() as usize,
                    in_flight,
                    held,
                }));
                chunks += 1;
            }
        }
        Ok(())
    }

    /// Waits while downstream holds too many outputs. A buffer's own `chunks` do not count, as
    /// they cannot be released before it leaves.
    fn hold(&mut self, session: &Session, chunks: usize) -> Result<Option<Permit>> {
        let Some(limit) = session.held_limit else {
            return Ok(None);
        };
        let began = Instant::now();
        let permit = self.held.enter(limit + chunks, || {
            if began.elapsed() > HELD_WARNING_AFTER && !std::mem::replace(&mut self.warned_of_held, true) {
                let text = format!(
                    "The stream waits, as downstream holds the outputs of {limit} batches. Release their metadata sooner, \
                     or raise held-output-limit or tensor-meta-pool-size"
                );
                self.shared.post(|element| bus::warning(element, &text));
            }
            self.shared.is_discarding()
        });
        permit.map(Some).ok_or_else(Error::cancelled)
    }
}
