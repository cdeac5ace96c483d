//! The output thread: waits for batches, decodes them, attaches the results and pushes, in order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use gst::prelude::*;

use super::bus::{self, Status};
use super::queues::{self, Shared};
use super::results_file::ResultsFile;
use super::settings::Settings;
use super::stats::{Counter, Stage};
use super::taps::Taps;
use super::work::{Chunk, Job, Outgoing, Place};
use crate::foreign::deepstream;
use crate::inference::decode::{Counts, DOUBTFUL_ANGLES};
use crate::stream::attach::Finding;
use crate::stream::report;
use crate::values::error::{Error, Result};
use crate::values::results::Decoded;
use crate::values::tensor::Tensor;

pub struct Output {
    shared: Arc<Shared>,
    /// The results of the buffer that comes next.
    findings: Vec<Finding>,
    /// Asynchronous chunks whose buffers have left.
    unfinished: VecDeque<Chunk>,
    taps: Taps,
    results_file: Option<ResultsFile>,
    post_messages: bool,
    warned_of_non_finite: bool,
    warned_of_angles: bool,
}

fn finding(
    place: Place,
    decoded: Decoded,
    tensors: Option<Vec<Tensor>>,
    marks_frame: bool,
) -> Finding {
    let Place {
        target,
        frame,
        frame_size,
        maintain_aspect_ratio,
    } = place;
    Finding {
        target,
        frame,
        frame_size,
        decoded,
        tensors,
        marks_frame,
        maintain_aspect_ratio,
    }
}

impl Output {
    pub fn new(shared: Arc<Shared>, settings: &Settings) -> Result<Self> {
        let results_file = settings.results_file.as_deref();
        let results_file = results_file.map(|path| ResultsFile::open(path, &shared));
        let taps = Taps::open(&shared.session.lock(), settings.raw_callback)?;
        Ok(Self {
            shared,
            findings: Vec::new(),
            unfinished: VecDeque::new(),
            taps,
            results_file: results_file.transpose()?,
            post_messages: settings.post_messages,
            warned_of_non_finite: false,
            warned_of_angles: false,
        })
    }

    pub fn run(mut self, outgoing: Receiver<Outgoing>) {
        let shared = self.shared.clone();
        while let Some(item) = queues::next(&outgoing) {
            match item {
                Outgoing::Chunk(_) if shared.is_discarding() => {}
                Outgoing::Chunk(chunk) => shared.guard(|| self.take_chunk(chunk)),
                Outgoing::Buffer(job) => self.take_buffer(*job),
                Outgoing::Event(event, _ticket) => {
                    if event.type_() == gst::EventType::Eos {
                        shared.guard(|| self.catch_up(0));
                        if let Some(file) = &self.results_file {
                            shared.guard(|| file.finish(&shared));
                        }
                    }
                    shared.push_event(event);
                }
                Outgoing::Swapped(path) => shared.post(|element| {
                    _ = element.post_message(gst::message::Latency::builder().src(element).build());
                    bus::model_updated(element, Status::Success, &path);
                }),
            }
        }
    }

    fn take_chunk(&mut self, mut chunk: Chunk) -> Result<()> {
        if !chunk.session.is_async {
            return self.decode(chunk);
        }
        self.shared
            .stats
            .time(Stage::Wait, || chunk.pending.release_items())
            .map_err(|cause| cause.during("preprocessing"))?;
        chunk.in_flight = None;
        let depth = chunk.session.depth;
        self.unfinished.push_back(chunk);
        self.catch_up(depth)
    }

    /// Decodes the asynchronous chunks that are done, and waits for all but the newest `spare`.
    fn catch_up(&mut self, spare: usize) -> Result<()> {
        while let Some(oldest) = self.unfinished.front() {
            if self.unfinished.len() <= spare
                && !oldest
                    .pending
                    .is_done()
                    .map_err(|cause| cause.during("inference"))?
            {
                break;
            }
            self.unfinished
                .pop_front()
                .map_or(Ok(()), |chunk| self.decode(chunk))?;
        }
        Ok(())
    }

    fn decode(&mut self, chunk: Chunk) -> Result<()> {
        let (stats, session) = (self.shared.stats.clone(), chunk.session);
        let mut finished = stats
            .time(Stage::Wait, || chunk.pending.finish())
            .map_err(|cause| cause.during("inference"))?;
        self.taps.observe(
            &session,
            &mut finished.outputs,
            if session.is_async { 0 } else { chunk.buffer },
        )?;
        if let Some(permit) = chunk.held {
            finished.outputs.hold(permit);
        }
        let mut counts = Counts::default();
        stats.time(Stage::Decode, || {
            for (index, subject) in chunk.subjects.into_iter().enumerate() {
                // A slow parser would hold up the stop or the exit for the whole batch.
                if self.shared.is_stopping() {
                    return Err(Error::cancelled());
                }
                let decoded = finished.decode(index, &mut counts)?;
                if let Decoded::Detections(detections) = &decoded {
                    stats.add(Counter::Detections, detections.len());
                }
                if let Some(stamp) = subject.stamp {
                    stamp.fulfil(if let Decoded::Classification(result) = &decoded {
                        Some(result)
                    } else {
                        None
                    });
                }
                if !session.is_async {
                    let (attached, marks_frame) = (
                        session
                            .config
                            .output
                            .tensor_meta
                            .then(|| finished.tensors(index)),
                        decoded != Decoded::Unparsed,
                    );
                    self.findings
                        .push(finding(subject.place, decoded, attached, marks_frame));
                }
            }
            Ok(())
        })?;
        stats.add_dropped(&counts);
        if counts.doubtful_angles > 0 && !self.warned_of_angles {
            self.warned_of_angles = true;
            self.shared
                .post(|element| bus::warning(element, DOUBTFUL_ANGLES));
        }
        if counts.non_finite > 0 && !std::mem::replace(&mut self.warned_of_non_finite, true) {
            let text = "The model's outputs contain NaN or infinity. Check the input scale and offsets; if the engine is fp16, try fp32";
            self.shared.post(|element| bus::warning(element, text));
        }
        Ok(())
    }

    fn take_buffer(&mut self, mut job: Job) {
        let shared = self.shared.clone();
        if let Some(cause) = &job.failure {
            shared.fail(cause);
        }
        if !shared.is_discarding() {
            shared.guard(|| self.attach(&mut job));
        }
        self.findings.clear();
        if shared.is_discarding() {
            return;
        }
        deepstream::stamp_output(&job.buffer, &shared.name);
        shared.stats.buffer_left(
            job.snapshot
                .as_ref()
                .map_or(0, |snapshot| snapshot.frames.len()),
        );
        let push = || shared.push_buffer(job.buffer, &job.ticket);
        shared.stats.time(Stage::Push, push);
    }

    fn attach(&mut self, job: &mut Job) -> Result<()> {
        let Some(snapshot) = &job.snapshot else {
            return Ok(());
        };
        self.catch_up(usize::MAX)?;
        let recalled = job.recalled.iter().map(|(place, memory)| {
            finding(*place, Decoded::Classification(memory.read()), None, false)
        });
        self.findings.extend(recalled);
        // SAFETY: the snapshot is of this buffer, which we have held since.
        let write = || unsafe {
            job.session
                .writer
                .write(&mut job.buffer, snapshot, &self.findings)
        };
        self.shared
            .stats
            .time(Stage::Attach, write)
            .map_err(|cause| cause.during("attaching the results"))?;

        if self.results_file.is_some() || self.post_messages {
            let lines = report::json_lines(
                job.session.config.element.unique_id,
                job.buffer.pts(),
                job.number,
                snapshot,
                &self.findings,
            );
            if self.post_messages {
                for line in &lines {
                    self.shared.post(|element| bus::results(element, line));
                }
            }
            if let Some(file) = &self.results_file {
                file.write(lines, &self.shared)?;
            }
        }
        Ok(())
    }
}
