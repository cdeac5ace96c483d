//! Frames per second: lately, and over the whole run.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The present rate is that over this time, and 0 once no frame has left for as long.
const WINDOW: Duration = Duration::from_secs(2);
/// A slow stream has stopped only once this many of its gaps have passed.
const MISSED_GAPS: u32 = 3;
const SAMPLE_SPACING: Duration = Duration::from_millis(100);

/// A time, and the frames that had left by then.
#[derive(Clone, Copy)]
struct Sample {
    time: Instant,
    frames: u64,
}

pub struct Rate {
    first: Sample,
    latest: Sample,
    latest_gap: Duration,
    /// Reaches back to the start of the window, and is never empty.
    samples: VecDeque<Sample>,
}

impl Rate {
    pub fn new(first_arrival: Instant) -> Self {
        let first = Sample {
            time: first_arrival,
            frames: 0,
        };
        Self {
            first,
            latest: first,
            latest_gap: Duration::ZERO,
            samples: [first].into(),
        }
    }

    pub fn add(&mut self, time: Instant, frames: usize) {
        self.latest_gap = time - self.latest.time;
        self.latest.time = time;
        self.latest.frames += frames as u64;
        let is_due = |last: &Sample| time - last.time >= SAMPLE_SPACING;
        if self.samples.back().is_some_and(is_due) {
            self.samples.push_back(self.latest);
        }
        while (self.samples.get(1)).is_some_and(|next| time - next.time >= WINDOW) {
            self.samples.pop_front();
        }
    }

    fn since(&self, start: Sample) -> f64 {
        let span = (self.latest.time - start.time).max(Duration::from_nanos(1));
        (self.latest.frames - start.frames) as f64 / span.as_secs_f64()
    }

    pub fn mean(&self) -> f64 {
        self.since(self.first)
    }

    pub fn at(&self, now: Instant) -> f64 {
        if now - self.latest.time > WINDOW.max(self.latest_gap * MISSED_GAPS) {
            return 0.0;
        }
        self.since(self.samples[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_follows_the_stream_and_the_mean_stays() {
        let start = Instant::now();
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        let mut rate = Rate::new(start);
        assert_eq!([rate.at(start), rate.mean()], [0.0, 0.0]);
        (1..=1000).for_each(|step| rate.add(at(step * 10), 1));
        assert_eq!(rate.at(at(10_005)).round(), 100.0);
        (1..=100).for_each(|step| rate.add(at(10_000 + step * 100), 2));
        assert_eq!(rate.at(at(20_050)).round(), 20.0);
        assert_eq!([rate.at(at(22_100)), rate.mean()], [0.0, 60.0]);
        assert!(rate.samples.len() <= 21);

        (1..=3).for_each(|step| rate.add(at(20_000 + step * 5000), 1));
        assert_eq!([rate.at(at(39_000)), rate.at(at(51_000))], [0.2, 0.0]);
    }
}
