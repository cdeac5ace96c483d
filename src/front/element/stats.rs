//! The counters behind the `stats` property.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use strum::{EnumCount, VariantArray};

use super::latencies::Latencies;
use super::rate::Rate;
use crate::inference::decode::Counts;
use crate::stream::select::Skip;

#[derive(Clone, Copy, strum::Display, EnumCount, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Counter {
    Buffers,
    Frames,
    Batches,
    Items,
    Detections,
    WorkerRestarts,
    SkippedInterval,
    SkippedLive,
    SkippedWorker,
    SkippedStabilize,
    SkippedBatchId,
    SkippedComponent,
    SkippedClass,
    SkippedSize,
    SkippedUntracked,
    SkippedHistory,
    SkippedEmpty,
    SkippedKeypoints,
    SkippedTensorName,
    DroppedNonFinite,
    DroppedUnknownClass,
    DroppedFilteredClass,
    DroppedSize,
    DroppedOutsideRoi,
}

impl From<Skip> for Counter {
    fn from(skip: Skip) -> Self {
        match skip {
            Skip::Component => Self::SkippedComponent,
            Skip::Class => Self::SkippedClass,
            Skip::Size => Self::SkippedSize,
            Skip::Untracked => Self::SkippedUntracked,
            Skip::History => Self::SkippedHistory,
            Skip::Empty => Self::SkippedEmpty,
            Skip::Keypoints(_) => Self::SkippedKeypoints,
        }
    }
}

#[derive(Clone, Copy, strum::Display, EnumCount, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    Select,
    Submit,
    Wait,
    Decode,
    Attach,
    Push,
}

#[derive(Default)]
pub struct Stats {
    counters: [AtomicU64; Counter::COUNT],
    nanoseconds: [AtomicU64; Stage::COUNT],
    /// From the first buffer's arrival on.
    rate: Mutex<Option<Rate>>,
    latencies: Mutex<Latencies>,
}

impl Stats {
    pub fn add(&self, counter: Counter, amount: usize) {
        self.counters[counter as usize].fetch_add(amount as u64, Relaxed);
    }

    pub fn add_dropped(&self, counts: &Counts) {
        let dropped = [
            (Counter::DroppedNonFinite, counts.non_finite),
            (Counter::DroppedUnknownClass, counts.unknown_class),
            (Counter::DroppedFilteredClass, counts.filtered_class),
            (Counter::DroppedSize, counts.size),
            (Counter::DroppedOutsideRoi, counts.outside_roi),
        ];
        dropped
            .into_iter()
            .for_each(|(counter, amount)| self.add(counter, amount as usize));
    }

    /// Runs one stage, timed and as an NVTX range.
    pub fn time<T>(&self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let _range = nvtx::range!("rsinfer {}", stage);
        let began = Instant::now();
        let result = work();
        self.nanoseconds[stage as usize].fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
        result
    }

    pub fn buffer_arrived(&self) {
        self.rate
            .lock()
            .get_or_insert_with(|| Rate::new(Instant::now()));
    }

    pub fn buffer_left(&self, frames: usize, arrived: Instant) {
        self.add(Counter::Buffers, 1);
        self.add(Counter::Frames, frames);
        if frames > 0
            && let Some(rate) = &mut *self.rate.lock()
        {
            let now = Instant::now();
            rate.add(now, frames);
            self.latencies.lock().add(arrived, now);
        }
    }

    pub fn to_structure(&self, is_started: bool) -> gst::Structure {
        let count = |counter: Counter| self.counters[counter as usize].load(Relaxed);
        let (present, mean) = match &*self.rate.lock() {
            Some(rate) if is_started => (rate.at(Instant::now()), rate.mean()),
            Some(rate) => (rate.mean(), rate.mean()),
            None => (0.0, 0.0),
        };
        let mut structure = gst::Structure::new_empty("rsinfer-stats");
        structure.set("frames-per-second", present);
        structure.set("mean-frames-per-second", mean);
        let latencies = self.latencies.lock().clone();
        latencies.describe(&mut structure, Instant::now());
        for &counter in Counter::VARIANTS {
            structure.set(counter.to_string(), count(counter));
        }
        for &stage in Stage::VARIANTS {
            let microseconds = self.nanoseconds[stage as usize].load(Relaxed) as f64 / 1e3;
            structure.set(
                format!("{stage}-us"),
                microseconds / count(Counter::Buffers).max(1) as f64,
            );
        }
        structure
    }
}
