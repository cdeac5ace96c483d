//! Downstream's answers, which reach upstream some buffers late.

use gst::{FlowError, FlowSuccess};

/// Counts the changes after which an earlier buffer's answer no longer holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Epoch(u64);

#[derive(Default)]
pub struct Downstream {
    epoch: Epoch,
    /// The answer to the latest buffer of this epoch, unless that was taken.
    refusal: Option<FlowError>,
    /// The same, whatever the epoch, unless the link has changed since.
    latest_refusal: Option<FlowError>,
    is_upstream_told: bool,
}

impl Downstream {
    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// For a new stream, segment or format.
    pub fn begin_epoch(&mut self) {
        self.epoch.0 += 1;
        self.refusal = None;
        self.is_upstream_told = false;
    }

    /// For a new link or a flush.
    pub fn forget(&mut self) {
        self.begin_epoch();
        self.latest_refusal = None;
    }

    /// Keeps the answer to a buffer that came in `epoch`, and returns whether it is news.
    pub fn note(&mut self, epoch: Epoch, answer: Result<FlowSuccess, FlowError>) -> bool {
        let is_news = answer.err() != self.latest_refusal;
        self.latest_refusal = answer.err();
        if is_news {
            self.is_upstream_told = false;
        }
        if epoch == self.epoch {
            self.refusal = answer.err();
        }
        is_news
    }

    pub fn tell_upstream(&mut self) -> Result<FlowSuccess, FlowError> {
        self.is_upstream_told |= self.refusal.is_some();
        self.refusal.map_or(Ok(FlowSuccess::Ok), Err)
    }

    /// At the stream's end: a refusal that upstream would have made an error of, had it heard.
    pub fn take_unheard(&mut self) -> Option<FlowError> {
        let refusal = self.latest_refusal.take()?;
        let is_fatal = matches!(refusal, FlowError::NotLinked | FlowError::NotNegotiated);
        (is_fatal && !self.is_upstream_told).then_some(refusal)
    }
}
