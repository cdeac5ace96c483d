//! The output thread: has batches decoded, attaches the results and pushes, in order.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use gst::FlowError;
use gst::prelude::*;

use super::bus::{self, Status};
use super::decoding::BatchDecoder;
use super::results_file::ResultsFile;
use super::run::Run;
use super::session::Session;
use super::settings::Listeners;
use super::stats::{Counter, Stage};
use super::work::{Outgoing, SubmittedBuffer};
use crate::foreign::{deepstream, exit};
use crate::stream::attach::Snapshot;
use crate::stream::{report, tiles};
use crate::values::error::{Result, error};
use crate::values::log::{ATTACH, CAT, LOAD};
use crate::values::results::Decoded;

pub struct Output {
    run: Arc<Run>,
    decoder: BatchDecoder,
    results_file: Option<ResultsFile>,
    post_messages: bool,
}

impl Output {
    pub fn new(run: Arc<Run>, listeners: &Listeners) -> Result<Self> {
        let path = listeners.results_file.as_deref();
        Ok(Self {
            decoder: BatchDecoder::new(run.clone(), listeners)?,
            results_file: path.map(|path| ResultsFile::open(path, &run)).transpose()?,
            post_messages: listeners.post_messages,
            run,
        })
    }

    pub fn work(mut self) {
        let run = self.run.clone();
        while let Some(item) = exit::aside(|| run.state.next_outgoing()) {
            match item {
                Outgoing::Batch(batch) => {
                    if run.state.is_discarding() {
                        drop(batch);
                    } else {
                        run.guard(|| self.decoder.take(batch));
                    }
                    run.state.end_batch();
                }
                Outgoing::Buffer(buffer) => {
                    let number = buffer.number;
                    run.guard(|| self.take_buffer(*buffer));
                    self.decoder.forget_buffer(number);
                    run.state.end_item();
                }
                Outgoing::Event(event) => {
                    self.take_event(event);
                    run.state.end_item();
                }
                Outgoing::Swapped { path, old } => self.complete_swap(&path, old),
            }
        }
    }

    fn complete_swap(&mut self, path: &Path, old: Arc<Session>) {
        let run = &self.run;
        gst::debug!(
            LOAD,
            obj = run.srcpad,
            "Results now come from {}",
            path.display()
        );
        run.guard(|| self.decoder.finish());
        run.state.retire(old);
        run.post(bus::latency_changed);
        run.post(|element| bus::model_updated(element, Status::Success, path));
    }

    fn take_event(&mut self, event: gst::Event) {
        use gst::EventType::{Eos, SegmentDone};
        let run = &self.run;
        if event.type_() == Eos {
            self.report_restarts(&run.state.session());
            run.guard(|| self.decoder.finish());
            if let Some(file) = &self.results_file {
                run.guard(|| file.finish(run));
            }
        }
        if matches!(event.type_(), Eos | SegmentDone)
            && run.state.passes_events()
            && let Some(refusal) = run.state.take_unheard_refusal()
        {
            self.post_refusal(refusal);
        }
        let push = || run.srcpad.push_event(event.clone());
        let is_pushed = run.state.passes_events() && exit::aside(push);
        gst::debug!(
            CAT,
            obj = run.srcpad,
            "{:?} is pushed: {is_pushed}",
            event.type_()
        );
        // The pad keeps a sticky event itself, unless it is flushing.
        if !is_pushed {
            run.state.keep_if_overtaken(event);
        }
    }

    fn take_buffer(&mut self, mut buffer: SubmittedBuffer) -> Result<()> {
        self.report_restarts(&buffer.session);
        if let Some(cause) = buffer.failure {
            return Err(cause);
        }
        if !self.run.state.is_discarding() {
            self.attach(&mut buffer)?;
        }
        // Outputs that the findings hold must be free to go once downstream is done with them.
        self.decoder.forget_buffer(buffer.number);
        if self.run.state.is_discarding() {
            gst::log!(
                CAT,
                obj = self.run.srcpad,
                "Discarding buffer {}",
                buffer.number
            );
        } else {
            self.push(buffer);
        }
        Ok(())
    }

    fn report_restarts(&self, session: &Session) {
        let known = session.known_restarts.load(Ordering::Relaxed);
        if let Some(news) = session.model.worker_news(known) {
            session
                .known_restarts
                .store(news.restarts, Ordering::Relaxed);
            let new = news.restarts - known;
            self.run.stats.add(Counter::WorkerRestarts, new as usize);
            news.causes.iter().for_each(|cause| self.run.warn(cause));
        }
    }

    fn attach(&mut self, submitted: &mut SubmittedBuffer) -> Result<()> {
        self.decoder.decode_buffer(submitted.number)?;
        // Some of a buffer's results would pass for all of them.
        if self.decoder.is_incomplete {
            self.run.stats.add(Counter::SkippedWorker, 1);
            submitted.snapshot = None;
        }
        let Some(snapshot) = &submitted.snapshot else {
            return Ok(());
        };
        self.decoder.catch_up(usize::MAX)?;
        let findings = &mut self.decoder.findings;
        if submitted.session.stream.select.tiling.is_on() {
            let across_classes = submitted.session.model.spec().decode.class_agnostic_nms;
            tiles::merge_findings(findings, across_classes);
        }
        for (origin, memory) in &submitted.recalled {
            findings.push(origin.finding(Decoded::Classification(memory.read())));
        }
        let number = submitted.number;
        gst::log!(
            ATTACH,
            obj = self.run.srcpad,
            "Buffer {number} gets {} results",
            findings.len()
        );
        let writer = &submitted.session.writer;
        // SAFETY: the snapshot is of this buffer, which we have held since.
        let write = || unsafe { writer.write(&mut submitted.buffer, snapshot, findings) };
        let written = self.run.stats.time(Stage::Attach, write);
        written.map_err(|cause| cause.during("attaching the results"))?;
        self.report(submitted, snapshot)
    }

    fn report(&self, submitted: &SubmittedBuffer, snapshot: &Snapshot) -> Result<()> {
        if self.results_file.is_none() && !self.post_messages {
            return Ok(());
        }
        let lines = report::json_lines(
            &submitted.session.stream,
            submitted.buffer.pts(),
            submitted.number,
            snapshot,
            &self.decoder.findings,
        );
        if self.post_messages {
            for line in &lines {
                self.run.post(|element| bus::results(element, line));
            }
        }
        match &self.results_file {
            Some(file) => file.write(lines, &self.run),
            None => Ok(()),
        }
    }

    fn push(&self, submitted: SubmittedBuffer) {
        let run = &self.run;
        let frames = submitted.snapshot.map_or(0, |it| it.frames.len());
        deepstream::stamp_output(&submitted.buffer, &run.name);
        run.stats.buffer_left(frames, submitted.arrived);
        let push = || exit::aside(|| run.srcpad.push(submitted.buffer));
        let answer = run.stats.time(Stage::Push, push);
        gst::log!(
            CAT,
            obj = run.srcpad,
            "Pushed buffer {}: {answer:?}",
            submitted.number
        );
        if run.state.note_answer(submitted.epoch, answer) {
            gst::debug!(CAT, obj = run.srcpad, "Downstream now answers {answer:?}");
            // Any other refusal may pass, and is upstream's to judge.
            if answer == Err(FlowError::Error) {
                self.post_refusal(FlowError::Error);
            }
        }
    }

    fn post_refusal(&self, refusal: FlowError) {
        let cause = error!(Input, "downstream refused a buffer: {refusal}");
        self.run.post(|element| bus::stream_error(element, &cause));
    }
}
