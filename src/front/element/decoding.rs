//! Waits for batches, and turns their outputs into findings.

use std::collections::VecDeque;
use std::sync::Arc;

use super::run::Run;
use super::session::Session;
use super::settings::Listeners;
use super::stats::{Counter, Stage};
use super::taps::Taps;
use super::work::{Batch, Subject};
use crate::inference::decode::{Counts, DOUBTFUL_ANGLES};
use crate::inference::model::Finished;
use crate::stream::attach::Finding;
use crate::values::error::{Error, ErrorKind, Result};
use crate::values::log::DECODE;
use crate::values::results::Decoded;

const NON_FINITE: &str = "The model's outputs contain NaN or infinity. Check the input scale and \
                          offsets; if the engine is fp16, try fp32";

/// A batch that is done, with the items that are still to be decoded.
struct Open {
    /// `None` where the worker has lost it.
    finished: Option<Finished>,
    session: Arc<Session>,
    subjects: VecDeque<Subject>,
    next_item: usize,
}

pub struct BatchDecoder {
    run: Arc<Run>,
    /// The results of the buffer that comes next.
    pub findings: Vec<Finding>,
    /// Whether some of them have been lost with a worker.
    pub is_incomplete: bool,
    /// Each item is decoded only in its buffer's turn, so that no buffer sees a later one's result.
    open: Option<Open>,
    /// Asynchronous batches whose buffers have left.
    unfinished: VecDeque<Batch>,
    taps: Taps,
    has_warned_of_non_finite: bool,
    has_warned_of_angles: bool,
}

/// `None` for a batch that has gone with its worker.
fn unless_lost<T>(outcome: Result<T>, stage: &str) -> Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind == ErrorKind::Lost => Ok(None),
        outcome => outcome.map(Some).map_err(|cause| cause.during(stage)),
    }
}

impl BatchDecoder {
    pub fn new(run: Arc<Run>, listeners: &Listeners) -> Result<Self> {
        Ok(Self {
            taps: Taps::open(&run.state.session(), listeners)?,
            run,
            findings: Vec::new(),
            is_incomplete: false,
            open: None,
            unfinished: VecDeque::new(),
            has_warned_of_non_finite: false,
            has_warned_of_angles: false,
        })
    }

    /// An asynchronous batch is waited for only until its pictures have been read.
    pub fn take(&mut self, mut batch: Batch) -> Result<()> {
        if !batch.session.is_async {
            // What is left of the batch before belongs to the buffer that this one goes on with.
            self.decode_buffer(u64::MAX)?;
            let (began, first_buffer) = (batch.began, batch.subjects[0].buffer);
            self.open = Some(self.wait(batch)?);
            self.decode_buffer(first_buffer)?;
            self.run.state.note_inference_time(began.elapsed());
            return Ok(());
        }
        let release = || batch.pending.release_items();
        let released = self.run.stats.time(Stage::Wait, release);
        if unless_lost(released, "preprocessing")?.is_none() {
            self.is_incomplete = true;
            return Ok(());
        }
        let depth = batch.session.depth;
        self.unfinished.push_back(batch);
        self.catch_up(depth)
    }

    /// Completes `findings` for the buffer with this number.
    pub fn decode_buffer(&mut self, number: u64) -> Result<()> {
        if let Some(mut open) = self.open.take() {
            self.decode(&mut open, number)?;
            self.open = Some(open).filter(|open| !open.subjects.is_empty());
        }
        Ok(())
    }

    /// Lets go of all that belongs to this buffer, so that its outputs can be released.
    pub fn forget_buffer(&mut self, number: u64) {
        self.findings.clear();
        self.is_incomplete = false;
        // Items of its own are left only where it is thrown away, and then so are the later ones.
        self.open.take_if(|open| open.subjects[0].buffer <= number);
    }

    /// Decodes the asynchronous batches that are done, and waits for all but the newest `spare`.
    pub fn catch_up(&mut self, spare: usize) -> Result<()> {
        while let Some(oldest) = self.unfinished.pop_front() {
            let is_done = || {
                oldest
                    .pending
                    .is_done()
                    .map_err(|it| it.during("inference"))
            };
            if self.unfinished.len() < spare && !is_done()? {
                self.unfinished.push_front(oldest);
                break;
            }
            let mut open = self.wait(oldest)?;
            if open.finished.is_some() {
                self.decode(&mut open, u64::MAX)?;
            }
        }
        Ok(())
    }

    /// Waits for every asynchronous batch, and keeps none even if one fails.
    pub fn finish(&mut self) -> Result<()> {
        self.catch_up(0).inspect_err(|_| self.unfinished.clear())
    }

    fn wait(&mut self, batch: Batch) -> Result<Open> {
        let run = &self.run;
        let session = batch.session;
        let finished = run.stats.time(Stage::Wait, || batch.pending.finish());
        let mut finished = unless_lost(finished, "inference")?;
        if let Some(Finished { outputs, .. }) = &mut finished {
            let buffer_address = if session.is_async {
                0
            } else {
                batch.buffer_address
            };
            self.taps.observe(run, &session, outputs, buffer_address)?;
            if let Some(held) = batch.held {
                outputs.hold(held);
            }
        }
        Ok(Open {
            finished,
            session,
            subjects: batch.subjects.into(),
            next_item: 0,
        })
    }

    /// Decodes the items of the buffers up to the one with this number.
    fn decode(&mut self, open: &mut Open, last_buffer: u64) -> Result<()> {
        let run = self.run.clone();
        let count = open.subjects.partition_point(|it| it.buffer <= last_buffer);
        let items = (open.next_item..).zip(open.subjects.drain(..count));
        open.next_item += count;
        let Some(finished) = &open.finished else {
            self.is_incomplete |= count > 0;
            return Ok(());
        };
        let decode = || self.decode_items(&open.session, finished, items);
        let counts = run.stats.time(Stage::Decode, decode)?;
        gst::log!(
            DECODE,
            obj = run.srcpad,
            "Decoded {count} items, dropping {counts:?}"
        );
        run.stats.add_dropped(&counts);
        self.warn_once(&counts);
        Ok(())
    }

    fn decode_items(
        &mut self,
        session: &Session,
        finished: &Finished,
        items: impl Iterator<Item = (usize, Subject)>,
    ) -> Result<Counts> {
        let mut counts = Counts::default();
        for (index, subject) in items {
            // No parser is called once the stop has begun.
            if self.run.is_cancelled() {
                return Err(Error::cancelled());
            }
            let decoded = finished.decode(index, &mut counts)?;
            if let Decoded::Detections(detections) = &decoded {
                self.run.stats.add(Counter::Detections, detections.len());
            }
            if let Some(stamp) = subject.stamp {
                stamp.fulfil(&decoded);
            }
            if !session.is_async {
                let attaches_tensors = session.stream.output.tensor_meta;
                self.findings.push(Finding {
                    tensors: attaches_tensors.then(|| finished.tensors(index)),
                    marks_frame: decoded != Decoded::Unparsed,
                    ..subject.origin.finding(decoded)
                });
            }
        }
        Ok(counts)
    }

    fn warn_once(&mut self, counts: &Counts) {
        if counts.doubtful_angles > 0 && !self.has_warned_of_angles {
            self.has_warned_of_angles = true;
            self.run.warn(DOUBTFUL_ANGLES);
        }
        if counts.non_finite > 0 && !self.has_warned_of_non_finite {
            self.has_warned_of_non_finite = true;
            self.run.warn(NON_FINITE);
        }
    }
}
