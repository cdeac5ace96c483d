//! How long the latest inferred buffers were in the element.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const REMEMBERED: usize = 256;
const PERCENTILES: [usize; 3] = [50, 95, 99];

#[derive(Clone, Default)]
pub struct Latencies {
    recent: VecDeque<Duration>,
    last_arrival: Option<Instant>,
}

impl Latencies {
    pub fn add(&mut self, arrived: Instant, left: Instant) {
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back(left - arrived);
        self.last_arrival = Some(arrived);
    }

    /// Sets nothing before the first result.
    pub fn describe(mut self, stats: &mut gst::Structure, now: Instant) {
        let Some(last_arrival) = self.last_arrival else {
            return;
        };
        let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
        stats.set("result-age-ms", milliseconds(now - last_arrival));
        let sorted = self.recent.make_contiguous();
        sorted.sort();
        for percentile in PERCENTILES {
            let rank = (sorted.len() * percentile).div_ceil(100);
            stats.set(
                format!("latency-p{percentile}-ms"),
                milliseconds(sorted[rank - 1]),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_recent_buffers_count() {
        gst::init().unwrap();
        let start = Instant::now();
        let after = |milliseconds| start + Duration::from_millis(milliseconds);
        let mut latencies = Latencies::default();
        (0..1000).for_each(|_| latencies.add(start, after(9000)));
        (1..=256).for_each(|took| latencies.add(start, after(took)));
        let mut stats = gst::Structure::new_empty("stats");
        latencies.describe(&mut stats, after(500));
        let names = ["latency-p50-ms", "latency-p99-ms", "result-age-ms"];
        assert_eq!(
            names.map(|it| stats.get::<f64>(it).unwrap()),
            [128.0, 254.0, 500.0]
        );
    }
}
