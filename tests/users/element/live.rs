//! `live`, with a camera that is ten times too fast for its model.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gstrsinfer::attach::FrameResults;
use parking_lot::Mutex;

use super::custom::{self, DETECTOR};
use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, wait_until};

const INFERENCE: Duration = Duration::from_millis(100);
const PERIOD: Duration = Duration::from_millis(10);
const FRAMES: u32 = 200;
const SLOW: &str = "parse-bbox-func-name=ParseIn100Ms live=1";

/// Films until [`FRAMES`] have left, with at most `pool` out at once. Gives each result's age.
fn film(rig: &mut Rig, pool: usize) -> Vec<Duration> {
    let start = Instant::now();
    let left: Arc<Mutex<Vec<_>>> = watch(rig, move |info| {
        let buffer = info.buffer()?;
        let age = start.elapsed() - Duration::from(buffer.pts()?);
        Some(FrameResults::of(buffer).map(|_| age))
    });
    for number in 0..FRAMES {
        let taken = PERIOD * number;
        std::thread::sleep(taken.saturating_sub(start.elapsed()));
        wait_until("a free buffer", || {
            number as usize - left.lock().len() < pool
        });
        let mut buffer = numbered(number.into());
        buffer
            .make_mut()
            .set_pts(gst::ClockTime::try_from(taken).unwrap());
        rig.push(buffer);
    }
    let buffers = rig.pull_all();
    assert!(buffers.iter().map(|it| it.offset()).eq(0..FRAMES.into()));
    let inferred = buffers.iter().filter(|it| FrameResults::of(it).is_some());
    let inferred = inferred.map(number_of).count() as u64;
    assert_eq!(rig.count("skipped-live") + inferred, u64::from(FRAMES));
    left.lock().iter().flatten().copied().collect()
}

#[test]
fn a_result_is_never_older_than_two_inferences() {
    for pool in [usize::MAX, 4] {
        let folder = Folder::new();
        let mut rig = custom::rig(Cpu, &folder, &[DETECTOR, SLOW]).playing(&caps());
        let ages = film(&mut rig, pool);
        assert!(ages.len() >= 12, "{ages:?}");
        assert!(
            ages.iter().all(|age| *age < 2 * INFERENCE),
            "{pool}: {ages:?}"
        );
        let typical: f64 = rig.stats().get("latency-p50-ms").unwrap();
        assert!((100.0..200.0).contains(&typical), "{typical}");
    }
}

#[test]
fn a_model_that_keeps_up_skips_nothing_of_a_burst() {
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS])
        .with("live", "true")
        .playing(&caps());
    for number in 0..30 {
        if number < 3 || number % 3 == 0 {
            std::thread::sleep(Duration::from_millis(60));
        }
        rig.push(numbered(number));
    }
    assert!(rig.pull_all().iter().map(number_of).eq(0..30));
}

#[test]
fn streams_that_share_an_engine_get_equal_shares() {
    let folder = Folder::new();
    let keys = [
        DETECTOR,
        SLOW,
        "model-instance-id=live batch-size=1 isolation=process",
    ];
    let mut rigs = [(); 3].map(|()| custom::rig(Cpu, &folder, &keys).playing(&caps()));
    let shares = std::thread::scope(|scope| {
        let cameras = rigs
            .each_mut()
            .map(|rig| scope.spawn(|| film(rig, usize::MAX).len()));
        cameras.map(|camera| camera.join().unwrap())
    });
    let [least, most] = [shares.iter().min(), shares.iter().max()].map(Option::unwrap);
    assert!(*least >= 5 && most - least <= 1, "{shares:?}");
}
