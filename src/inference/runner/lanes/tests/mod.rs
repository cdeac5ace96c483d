//! Lanes on a fake device.

mod failures;
mod fake;
mod graphs;
mod ordering;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Lanes, Policy};
use crate::description::spec::ThresholdOverrides;
use crate::inference::engine::{Loading, Notice};
use crate::inference::runner::{BatchInput, Outputs, Runner, RunnerInfo, Submitted};
use crate::values::error::Result;
use fake::{FakeDevice, Run};

/// What a runner decides on where the policy leaves the number of lanes open.
const USEFUL_LANES: usize = 4;

fn policy(lanes: usize) -> Policy {
    Policy {
        graphs: true,
        lanes: Some(lanes),
        can_grow: true,
        warms_every_size: false,
        may_synchronise: false,
        note: None,
    }
}

/// Lanes that have started, with their device and what they said meanwhile.
struct Started {
    lanes: Lanes<FakeDevice>,
    device: Arc<FakeDevice>,
    info: RunnerInfo,
    notes: Vec<String>,
}

impl Started {
    fn on(device: &Arc<FakeDevice>, policy: &Policy) -> Result<Self> {
        let notes = Mutex::new(Vec::new());
        let listener = |notice| {
            if let Notice::Info(text) = notice {
                notes.lock().push(text);
            }
        };
        let loading = Loading {
            cancelled: &AtomicBool::new(false),
            listener: &listener,
        };
        let lanes = Lanes::new(device.clone(), policy, |_| Ok(USEFUL_LANES), &loading)?;
        device.take_runs();
        let info = RunnerInfo {
            description: "a fake device".into(),
            is_on_gpu: true,
            lanes: lanes.count(),
            latency: lanes.latency,
            output_bytes: 0,
            outputs_that_fit: usize::MAX,
        };
        Ok(Self {
            lanes,
            info,
            device: device.clone(),
            notes: notes.into_inner(),
        })
    }

    /// With batches of 1 to `most`.
    fn new(most: usize, policy: &Policy) -> Self {
        Self::on(&FakeDevice::new(1, most), policy).unwrap()
    }

    fn start(&self, numbers: impl IntoIterator<Item = u32>) -> Result<Batch> {
        Batch::submit(self, numbers.into_iter().collect())
    }

    /// Runs one batch of this many items, checks its results, and tells how it ran.
    #[track_caller]
    fn run(&self, count: u32) -> Run {
        self.start(1..=count).unwrap().check();
        let runs = self.device.take_runs();
        assert_eq!(runs.len(), 1, "{runs:?}");
        runs[0]
    }
}

impl Runner for Started {
    unsafe fn submit(
        &self,
        items: &[BatchInput],
        thresholds: ThresholdOverrides,
    ) -> Result<Box<dyn Submitted>> {
        // SAFETY: by the caller.
        unsafe { self.lanes.submit(items, thresholds) }
    }

    fn info(&self) -> &RunnerInfo {
        &self.info
    }

    fn engine_rate(&self, _: Duration) -> Result<f64> {
        unreachable!("no test times the fake")
    }
}

struct Batch {
    // It is dropped before the numbers that it reads.
    submitted: Box<dyn Submitted>,
    numbers: Vec<u32>,
    expected: Vec<u32>,
}

impl Batch {
    fn submit(runner: &dyn Runner, numbers: Vec<u32>) -> Result<Self> {
        let row = |number: &u32| BatchInput::rows([(0, std::ptr::from_ref(number) as u64)]);
        let items: Vec<_> = numbers.iter().map(row).collect();
        // SAFETY: the batch keeps the numbers until it is done.
        let submitted = unsafe { runner.submit(&items, ThresholdOverrides::default()) }?;
        Ok(Self {
            submitted,
            expected: numbers.iter().map(|number| number * 10).collect(),
            numbers,
        })
    }

    fn is_done(&self) -> bool {
        self.submitted.is_done().unwrap()
    }

    /// Waits for the results, which must be those of this batch's own items.
    #[track_caller]
    fn check(self) -> Outputs {
        let outputs = self.submitted.wait().unwrap();
        assert_eq!(values(&outputs), self.expected);
        outputs
    }
}

fn values(outputs: &Outputs) -> Vec<u32> {
    outputs.outputs[0].host.cast().to_vec()
}
