//! Decides when a runner gets a further lane, and whether that lane stays.
//!
//! A lane costs memory and time to set up, and only a model whose batches queue up gains from it.
//! So each is added under load, and kept if the rate rises, or if the queue goes and the rate holds.
//! It can fall: where upstream has few buffers, all their batches then run at once and end at once,
//! and the GPU idles until the buffers are back.

use std::time::{Duration, Instant};

/// A sample has at least this much busy time, and this many batches.
const SAMPLE_TIME: Duration = Duration::from_millis(100);
const SAMPLE_BATCHES: u32 = 16;
/// A decision rests on the median of this many samples.
const SAMPLES: usize = 3;
/// Under load, more than this share of batches waits for a lane, and less than `IDLE_SHARE` finds
/// all lanes idle.
const QUEUED_SHARE: f64 = 0.2;
const IDLE_SHARE: f64 = 0.1;
/// Where more than this share finds all lanes idle, the rate is upstream's alone.
const SLACK_SHARE: f64 = 0.5;
const LEAST_GAIN: f64 = 1.03;
const MOST_LOSS: f64 = 0.99;
/// After a lane that did not pay, the next try comes this much later. That doubles each time.
const FIRST_REST: Duration = Duration::from_secs(60);

/// What a batch found when it came.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    AllIdle,
    FreeLane,
    Queue,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Add,
    Remove,
}

#[derive(Default)]
struct Sample {
    time: Duration,
    items: usize,
    batches: u32,
    idle: u32,
    queued: u32,
    /// With the time before, and the items of, the batches that found all lanes idle.
    whole_time: Duration,
    all_items: usize,
}

/// Items a second, where a sample tells them.
#[derive(Clone, Copy)]
struct Rates {
    under_load: Option<f64>,
    without_slack: Option<f64>,
}

impl Sample {
    fn rates(&self) -> Rates {
        let share = |count| f64::from(count) / f64::from(self.batches);
        let is_loaded = share(self.queued) > QUEUED_SHARE && share(self.idle) < IDLE_SHARE;
        let rate = |items: usize, time: Duration| items as f64 / time.as_secs_f64();
        Rates {
            under_load: (is_loaded && self.time >= SAMPLE_TIME)
                .then(|| rate(self.items, self.time)),
            without_slack: (share(self.idle) < SLACK_SHARE)
                .then(|| rate(self.all_items, self.whole_time)),
        }
    }
}

#[derive(Clone, Copy)]
enum Phase {
    Watching,
    /// With the rate before the new lane.
    Making(f64),
    Trying(f64),
    Resting(Instant),
}

pub struct Growth {
    phase: Phase,
    last_batch: Option<Instant>,
    sample: Sample,
    rates: Vec<Rates>,
    rest: Duration,
}

impl Growth {
    pub fn new() -> Self {
        Self {
            phase: Phase::Watching,
            last_batch: None,
            sample: Sample::default(),
            rates: Vec::new(),
            rest: FIRST_REST,
        }
    }

    pub fn note(
        &mut self,
        now: Instant,
        items: usize,
        found: Found,
        has_room: bool,
    ) -> Option<Step> {
        let gap = now - self.last_batch.replace(now).unwrap_or(now);
        match self.phase {
            Phase::Making(_) => return None,
            Phase::Watching if !has_room => return None,
            Phase::Resting(until) if now < until => return None,
            Phase::Resting(_) => self.enter(Phase::Watching),
            Phase::Watching | Phase::Trying(_) => {}
        }
        self.count(gap, items, found);
        if self.rates.len() < SAMPLES {
            return None;
        }
        let rates = std::mem::take(&mut self.rates);
        let loaded = median(rates.iter().map(|it| it.under_load));
        let has_not_paid = |before: f64| match loaded {
            Some(rate) => rate < before * LEAST_GAIN,
            None => median(rates.iter().map(|it| it.without_slack))
                .is_some_and(|rate| rate < before * MOST_LOSS),
        };
        match (self.phase, loaded) {
            (Phase::Trying(before), _) if has_not_paid(before) => {
                self.rest(now);
                Some(Step::Remove)
            }
            (_, Some(rate)) if has_room => {
                self.enter(Phase::Making(rate));
                Some(Step::Add)
            }
            _ => {
                self.enter(Phase::Watching);
                None
            }
        }
    }

    pub fn note_new_lane(&mut self) {
        if let Phase::Making(before) = self.phase {
            self.enter(Phase::Trying(before));
        }
    }

    /// Also for a lane that could not be made.
    pub fn rest(&mut self, now: Instant) {
        self.enter(Phase::Resting(now + self.rest));
        self.rest = self.rest.saturating_mul(2);
    }

    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.sample = Sample::default();
        self.rates.clear();
    }

    /// The time before a batch that finds all lanes idle says nothing of their rate.
    fn count(&mut self, gap: Duration, items: usize, found: Found) {
        let sample = &mut self.sample;
        sample.batches += 1;
        sample.whole_time += gap;
        sample.all_items += items;
        sample.queued += u32::from(found == Found::Queue);
        if found == Found::AllIdle {
            sample.idle += 1;
        } else {
            sample.time += gap;
            sample.items += items;
        }
        let is_idle = sample.idle > SAMPLE_BATCHES;
        if is_idle || (sample.time >= SAMPLE_TIME && sample.batches >= SAMPLE_BATCHES) {
            self.rates.push(sample.rates());
            self.sample = Sample::default();
        }
    }
}

/// `None` unless every sample has a rate.
fn median(rates: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let mut rates: Vec<_> = rates.collect::<Option<_>>()?;
    rates.sort_by(f64::total_cmp);
    Some(rates[rates.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lanes after ten seconds, where `gaps` has the microseconds between batches for each
    /// number of lanes.
    fn lanes_for(gaps: &[u64], found: impl Fn(usize) -> Found) -> usize {
        let start = Instant::now();
        let mut now = start;
        let mut growth = Growth::new();
        let mut lanes = 1;
        while now - start < Duration::from_secs(10) {
            now += Duration::from_micros(gaps[lanes - 1]);
            match growth.note(now, 1, found(lanes), lanes < gaps.len()) {
                Some(Step::Add) => {
                    lanes += 1;
                    growth.note_new_lane();
                }
                Some(Step::Remove) => lanes -= 1,
                None => {}
            }
        }
        lanes
    }

    #[test]
    fn lanes_are_kept_for_as_long_as_each_pays() {
        let queue = |_| Found::Queue;
        assert_eq!(lanes_for(&[1000, 700, 600], queue), 3);
        assert_eq!(lanes_for(&[1000, 700, 690, 500], queue), 2);
        assert_eq!(lanes_for(&[1000, 1000], queue), 1);
        assert_eq!(lanes_for(&[50_000, 33_000, 33_000], queue), 2);
    }

    #[test]
    fn a_model_that_keeps_up_gets_no_further_lane() {
        assert_eq!(lanes_for(&[33_000; 3], |_| Found::AllIdle), 1);
        let relieved = |lanes| {
            if lanes == 1 {
                Found::Queue
            } else {
                Found::FreeLane
            }
        };
        assert_eq!(lanes_for(&[1000; 3], relieved), 2);
    }

    #[test]
    fn a_lane_that_ends_the_queue_but_lowers_the_rate_goes() {
        let found = |after| move |lanes| if lanes < 3 { Found::Queue } else { after };
        assert_eq!(lanes_for(&[1000, 700, 750], found(Found::FreeLane)), 2);
        // Here it is upstream that has become slower.
        assert_eq!(lanes_for(&[1000, 700, 750], found(Found::AllIdle)), 3);
    }
}
