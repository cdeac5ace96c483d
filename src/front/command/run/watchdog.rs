//! Notices a source that has frozen.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use gst::prelude::*;

#[derive(Default)]
struct Arrivals {
    has_new_frame: AtomicBool,
    has_ended: AtomicBool,
}

pub struct Watchdog {
    infer: gst::Element,
    arrivals: Arc<Arrivals>,
    quiet_since: Instant,
    /// Zero waits for ever.
    timeout: Duration,
}

impl Watchdog {
    pub fn new(infer: &gst::Element, timeout: Duration) -> Self {
        let arrivals = Arc::<Arrivals>::default();
        let noted = arrivals.clone();
        let kinds = gst::PadProbeType::BUFFER | gst::PadProbeType::EVENT_DOWNSTREAM;
        infer.sink_pads()[0].add_probe(kinds, move |_, probe| {
            match probe.event().map(|event| event.type_()) {
                None => noted.has_new_frame.store(true, Ordering::Relaxed),
                Some(gst::EventType::Eos) => noted.has_ended.store(true, Ordering::Relaxed),
                Some(_) => {}
            }
            gst::PadProbeReturn::Ok
        });
        Self {
            infer: infer.clone(),
            arrivals,
            quiet_since: Instant::now(),
            timeout,
        }
    }

    /// Time in which a slow model or a slow reader holds the source back does not count.
    pub fn check(&mut self) -> Result<()> {
        let has_new_frame = self.arrivals.has_new_frame.swap(false, Ordering::Relaxed);
        if has_new_frame || self.arrivals.has_ended.load(Ordering::Relaxed) || self.is_busy() {
            self.quiet_since = Instant::now();
        }
        if !self.timeout.is_zero() && self.quiet_since.elapsed() > self.timeout {
            bail!(
                "the input has sent no frame for {} s. If it is only slow, raise --timeout",
                self.timeout.as_secs()
            );
        }
        Ok(())
    }

    fn is_busy(&self) -> bool {
        let stats = self.infer.property::<gst::Structure>("stats");
        stats.get::<u32>("queue-depth").is_ok_and(|depth| depth > 0)
    }
}
