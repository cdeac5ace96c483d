//! `live`: picks the buffers that a model which cannot keep up passes on uninferred.

use std::time::{Duration, Instant};

use super::run::Run;
use super::session::Session;
use super::work::Arrival;
use crate::description::config::ProcessMode;
use crate::foreign::exit;

/// Where the model keeps up on the whole, a buffer of a burst may wait this long for its turn.
const PATIENCE: Duration = Duration::from_millis(100);
/// The latest gap between buffers counts for one part in this many of the usual one.
const GAPS_REMEMBERED: u32 = 16;

#[derive(Default)]
pub struct Pacer {
    last_arrival: Option<Instant>,
    usual_gap: Duration,
    /// When a buffer with the timestamp 0 would have come, going by the promptest one.
    origin: Option<Instant>,
    /// Since when buffers have come late.
    late_since: Option<Instant>,
}

impl Pacer {
    /// Waits until the model is free, or until it is clear that a newer buffer gets it.
    pub fn passes_over(&mut self, run: &Run, session: &Session, arrival: &Arrival) -> bool {
        self.note(arrival.time);
        let news = session.model.worker_news(u64::MAX);
        if news.is_some_and(|it| it.is_restarting) {
            return true;
        }
        let is_primary = session.stream.select.mode == ProcessMode::Primary;
        let is_outdated = |inference: Duration| {
            let waited = arrival.time.elapsed();
            if is_primary {
                inference > self.usual_gap || waited > PATIENCE
            } else {
                // Its newest buffer is often one that the primary has passed over.
                waited > inference.max(PATIENCE)
            }
        };
        match exit::aside(|| run.state.wait_for_idle_model(is_outdated)) {
            Some(inference) => self.is_backlog(arrival, inference),
            None => true,
        }
    }

    fn note(&mut self, time: Instant) {
        if let Some(last) = self.last_arrival.replace(time) {
            let gap = time - last;
            self.usual_gap = match self.usual_gap {
                Duration::ZERO => gap,
                usual => (usual * (GAPS_REMEMBERED - 1) + gap) / GAPS_REMEMBERED,
            };
        }
    }

    /// Upstream may have had to wait, as for its pool, and then has newer buffers than this one.
    /// Catching up may take one inference's time. What is still late then is the new normal.
    fn is_backlog(&mut self, arrival: &Arrival, inference: Duration) -> bool {
        let Some(pts) = arrival.buffer.pts().map(Duration::from) else {
            return false;
        };
        let Some(own) = arrival.time.checked_sub(pts) else {
            return false;
        };
        let origin = self.origin.get_or_insert(own);
        *origin = own.min(*origin);
        let age = (*origin + pts).elapsed();
        // A stream's first buffer may be its only one.
        let is_first = self.usual_gap.is_zero();
        let is_prompt = age <= (inference / 4).max(2 * self.usual_gap);
        if is_first || is_prompt || inference < self.usual_gap {
            self.late_since = None;
            return false;
        }
        if self.late_since.get_or_insert_with(Instant::now).elapsed() < inference {
            return true;
        }
        *origin = own;
        self.late_since = None;
        false
    }
}
