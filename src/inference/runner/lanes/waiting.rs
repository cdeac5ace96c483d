//! Counts the batches under way, and decides how a thread waits for one.
//!
//! The driver wakes a sleeping thread about 0.1 ms late. Under load that costs nothing, as other
//! batches keep the GPU busy. For a short batch that runs alone it is a tenth of the latency, so
//! its thread sleeps until just before the usual end, and polls from there. And where upstream has
//! too few buffers to keep short batches queued on every lane, the delay costs rate, so the thread
//! polls then too.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::Marker;
use crate::values::error::Result;

/// Polling starts this long before the usual end, and stops this long after it.
const MARGIN: Duration = Duration::from_micros(200);
/// Longer batches vary by more than the margin, and gain little.
const LONGEST: Duration = Duration::from_millis(3);

/// Under this, a batch leaves most of the GPU idle.
pub const SHORT_BATCH: Duration = Duration::from_micros(500);

pub struct BatchTimes {
    under_way: AtomicUsize,
    /// With no more batches under way than this, the lanes are starved. It is 0 for long batches.
    starved_at: AtomicUsize,
    /// For each number of items, the microseconds that a lone batch takes at best.
    usual: Vec<AtomicU32>,
}

impl BatchTimes {
    pub fn new(largest_batch: usize) -> Arc<Self> {
        Arc::new(Self {
            under_way: AtomicUsize::new(0),
            starved_at: AtomicUsize::new(0),
            usual: (0..=largest_batch).map(|_| AtomicU32::new(0)).collect(),
        })
    }

    pub fn expect(&self, full_batch: Duration, lanes: usize) {
        let starved_at = if full_batch < SHORT_BATCH { lanes } else { 0 };
        self.starved_at.store(starved_at, Relaxed);
    }

    fn is_starved(&self) -> bool {
        self.under_way.load(Relaxed) <= self.starved_at.load(Relaxed)
    }

    pub fn begin(self: &Arc<Self>, count: usize) -> InFlight {
        InFlight {
            is_alone: self.under_way.fetch_add(1, Relaxed) == 0,
            began: Instant::now(),
            times: self.clone(),
            count,
        }
    }
}

/// One batch under way.
pub struct InFlight {
    times: Arc<BatchTimes>,
    began: Instant,
    pub count: usize,
    is_alone: bool,
}

/// Follows a faster batch at once and a slower one by degrees, since too long a sleep delays the
/// result while too short a one costs only some polling.
fn learn(usual: Duration, took: Duration) -> Duration {
    took.min(usual + usual / 16 + MARGIN / 8)
}

impl InFlight {
    /// Waits for the event at the batch's end.
    pub fn wait(&self, done: &impl Marker) -> Result<()> {
        if done.is_reached()? {
            return Ok(());
        }
        if !self.is_alone {
            while self.times.is_starved() && self.began.elapsed() < 2 * SHORT_BATCH {
                if done.is_reached()? {
                    return Ok(());
                }
                std::thread::yield_now();
            }
            return done.wait();
        }
        let stored = &self.times.usual[self.count];
        let usual = Duration::from_micros(stored.load(Relaxed).into());
        let mut overslept = usual < LONGEST;
        if usual < LONGEST {
            std::thread::sleep(usual.saturating_sub(self.began.elapsed() + MARGIN));
            while !done.is_reached()? {
                overslept = false;
                if self.began.elapsed() > usual + MARGIN {
                    break;
                }
                std::thread::yield_now();
            }
        }
        done.wait()?;
        let next = if overslept {
            usual * 3 / 4
        } else {
            learn(usual, self.began.elapsed())
        };
        stored.store(next.min(LONGEST).as_micros() as u32, Relaxed);
        Ok(())
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.times.under_way.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_batch_barely_lengthens_the_sleep() {
        let took = Duration::from_millis(1);
        let usual = (0..30).fold(Duration::ZERO, |usual, _| learn(usual, took));
        assert_eq!(usual, took);
        assert!(learn(usual, took * 50) < took + MARGIN / 2);
        assert_eq!(learn(usual, took / 2), took / 2);
    }

    #[test]
    fn a_batch_is_alone_only_on_an_idle_runner() {
        let times = BatchTimes::new(4);
        let (first, second) = (times.begin(4), times.begin(1));
        assert!(first.is_alone && !second.is_alone);
        drop((first, second));
        assert!(times.begin(2).is_alone);
    }
}
