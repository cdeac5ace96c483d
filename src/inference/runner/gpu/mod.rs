//! The GPU backend: lanes of CUDA streams with TensorRT contexts.

mod accelerator;
mod engine_rate;
mod plan;
mod queue;
mod slot;
mod staging;

use std::sync::Arc;
use std::time::Duration;

use super::lanes::{Lanes, Policy, SHORT_BATCH};
use super::{BatchInput, Runner, RunnerInfo, Stages, Submitted};
use crate::description::spec::{ModelSpec, ThresholdOverrides};
use crate::foreign::tensorrt::TensorRt;
use crate::inference::engine::Loading;
use crate::inference::engine::tensorrt::Opened;
use crate::values::error::Result;
use plan::Plan;

/// Further lanes may take this part of the free memory.
const LANE_SHARE: usize = 10;

pub struct GpuRunner {
    lanes: Lanes<Plan>,
    opened: Opened,
    info: RunnerInfo,
}

impl GpuRunner {
    pub fn new(
        opened: Opened,
        stages: Stages,
        spec: &ModelSpec,
        loading: &Loading,
    ) -> Result<Self> {
        let engine = &opened.engine;
        let mut policy = Policy::of(
            &engine.unknown_plugins,
            engine.shares_weights(),
            &spec.engine,
        );
        if engine.signature().varies() {
            policy = policy.for_varying_outputs();
        }
        if engine.is_on_dla {
            policy = policy.for_dla();
        }
        if let Some(note) = &policy.note {
            loading.info(note.clone());
        }
        let plan = Arc::new(Plan::new(&opened, stages, spec, &policy)?);
        let useful = |latency| useful_lanes(&plan, latency);
        let lanes = Lanes::new(plan.clone(), &policy, useful, loading)?;
        opened.keep_kernels();
        Ok(Self {
            info: describe(&plan, &lanes, &opened)?,
            lanes,
            opened,
        })
    }
}

fn useful_lanes(plan: &Plan, latency: Duration) -> Result<usize> {
    let device = plan.device();
    let useful = if device.info()?.integrated {
        2
    } else if latency < SHORT_BATCH {
        4
    } else {
        3
    };
    let (free, _) = device.memory()?;
    Ok(useful.min(1 + free / LANE_SHARE / plan.engine.lane_bytes().max(1)))
}

fn describe(plan: &Plan, lanes: &Lanes<Plan>, opened: &Opened) -> Result<RunnerInfo> {
    let device = plan.device();
    let (host_bytes, device_bytes) = slot::bytes(plan);
    let (free, total) = device.memory()?;
    let reserved = (total as f64 * (1.0 - plan.delivery.max_gpu_mem_percent / 100.0)) as usize;
    let room = free.saturating_sub(reserved);
    let mut gpu = device.info()?.name;
    if plan.engine.is_on_dla {
        gpu += "'s DLA";
    }
    Ok(RunnerInfo {
        description: format!("{} on {gpu}, {}", TensorRt::get()?.version, opened.origin),
        is_on_gpu: true,
        lanes: lanes.count(),
        latency: lanes.latency,
        output_bytes: host_bytes + device_bytes,
        outputs_that_fit: room.checked_div(device_bytes).unwrap_or(usize::MAX),
    })
}

impl Runner for GpuRunner {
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

    fn engine_rate(&self, time: Duration) -> Result<f64> {
        engine_rate::measure(&self.lanes, time)
    }

    fn lanes_in_use(&self) -> usize {
        self.lanes.in_use().len()
    }

    fn sizes_in_preparation(&self) -> usize {
        self.lanes.sizes_in_preparation()
    }
}

impl Drop for GpuRunner {
    fn drop(&mut self) {
        if self.lanes.have_met_new_sizes() {
            // TensorRT adds to its kernels as it runs.
            for lane in self.lanes.in_use() {
                _ = lane.lock().queue.stream().synchronize();
            }
            self.opened.keep_kernels();
        }
    }
}
