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
use crate::values::error::{Error, Result};
use crate::values::log::DECODE;
use crate::values::results::Decoded;

const NON_FINITE: &str = "The model's outputs contain NaN or infinity. Check the input scale and \
                          offsets; if the engine is fp16, try fp32";

pub struct BatchDecoder {
    run: Arc<Run>,
    /// The results of the buffer that comes next.
    pub findings: Vec<Finding>,
    /// Asynchronous batches whose buffers have left.
    unfinished: VecDeque<Batch>,
    taps: Taps,
    has_warned_of_non_finite: bool,
    has_warned_of_angles: bool,
}

impl BatchDecoder {
    pub fn new(run: Arc<Run>, listeners: &Listeners) -> Result<Self> {
        Ok(Self {
            taps: Taps::open(&run.state.session(), listeners)?,
            run,
            findings: Vec::new(),
            unfinished: VecDeque::new(),
            has_warned_of_non_finite: false,
            has_warned_of_angles: false,
        })
    }

    /// An asynchronous batch is waited for only until its pictures have been read.
    pub fn take(&mut self, mut batch: Batch) -> Result<()> {
        if !batch.session.is_async {
            return self.decode(batch);
        }
        let released = self
            .run
            .stats
            .time(Stage::Wait, || batch.pending.release_items());
        released.map_err(|cause| cause.during("preprocessing"))?;
        let depth = batch.session.depth;
        self.unfinished.push_back(batch);
        self.catch_up(depth)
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
            self.decode(oldest)?;
        }
        Ok(())
    }

    /// Waits for every asynchronous batch, and keeps none even if one fails.
    pub fn finish(&mut self) -> Result<()> {
        self.catch_up(0).inspect_err(|_| self.unfinished.clear())
    }

    fn decode(&mut self, batch: Batch) -> Result<()> {
        let run = self.run.clone();
        let session = batch.session;
        let finished = run.stats.time(Stage::Wait, || batch.pending.finish());
        let mut finished = finished.map_err(|cause| cause.during("inference"))?;
        let buffer_address = if session.is_async {
            0
        } else {
            batch.buffer_address
        };
        self.taps
            .observe(&run, &session, &mut finished.outputs, buffer_address)?;
        if let Some(held) = batch.held {
            finished.outputs.hold(held);
        }
        let items = batch.subjects.len();
        let decode = || self.decode_items(&session, &finished, batch.subjects);
        let counts = run.stats.time(Stage::Decode, decode)?;
        gst::log!(
            DECODE,
            obj = run.srcpad,
            "Decoded {items} items, dropping {counts:?}"
        );
        run.stats.add_dropped(&counts);
        self.warn_once(&counts);
        Ok(())
    }

    fn decode_items(
        &mut self,
        session: &Session,
        finished: &Finished,
        subjects: Vec<Subject>,
    ) -> Result<Counts> {
        let mut counts = Counts::default();
        for (index, subject) in subjects.into_iter().enumerate() {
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
