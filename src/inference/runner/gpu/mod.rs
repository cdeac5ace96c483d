//! The GPU backend: batches take turns on several lanes, and leave their results in slots.

mod freedom;
mod lane;
mod pace;
mod programs;
mod slot;
mod staging;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{ExtraInputs, Item, Pending, Runner, Traits, Wants};
use crate::description::config::Config;
use crate::foreign::cuda::{Device, Stream};
use crate::foreign::tensorrt::{self, Engine, TensorRt};
use crate::inference::decode::{Decoder, DeviceStage};
use crate::inference::engine::Loading;
use crate::inference::engine::tensorrt::Opened;
use crate::inference::preprocess::{DevicePreprocessor, Job, Preprocessor};
use crate::values::error::{Error, Result};
use crate::values::signature::Signature;
use freedom::Freedom;
use lane::Lane;
use pace::Pace;
use slot::Pool;

/// Under this, a batch leaves most of the GPU idle.
const SHORT_BATCH: Duration = Duration::from_micros(500);
/// A graph's first launch is slow, so the fastest of this many batches counts.
const TRIALS: usize = 3;
/// Further lanes may take this part of the free memory.
const LANE_SHARE: usize = 10;

/// What every lane and slot of a runner works from.
struct Plan {
    engine: Arc<Engine>,
    preprocessor: Option<(Arc<Preprocessor>, DevicePreprocessor)>,
    decoder: Option<DeviceStage>,
    extra: ExtraInputs,
    wants: Wants,
    /// For each output, whether it is copied to the host.
    to_host: Vec<bool>,
    freedom: Freedom,
    /// Whether preprocessing is part of a lane's graph. Otherwise it runs just before.
    fused: bool,
}

impl Plan {
    fn signature(&self) -> &Signature {
        self.engine.signature()
    }

    fn device(&self) -> Device {
        self.engine.device()
    }

    /// A batch's table holds the decoder's parameters, and from this offset the jobs.
    fn jobs_offset(&self) -> usize {
        self.decoder
            .as_ref()
            .map_or(0, DeviceStage::parameter_bytes)
            .next_multiple_of(256)
    }

    fn table_bytes(&self, batch: usize) -> usize {
        self.jobs_offset()
            + if self.preprocessor.is_some() {
                batch * size_of::<Job>()
            } else {
                0
            }
    }
}

pub struct GpuRunner {
    lanes: Vec<Mutex<Lane>>,
    turn: AtomicUsize,
    pace: Arc<Pace>,
    pool: Arc<Pool>,
    opened: Opened,
    traits: Traits,
}

impl GpuRunner {
    pub fn new(
        opened: Opened,
        preprocessor: Option<Arc<Preprocessor>>,
        decoder: &Decoder,
        extra: ExtraInputs,
        wants: Wants,
        config: &Config,
        loading: &Loading,
    ) -> Result<Self> {
        let engine = opened.engine.clone();
        let device = engine.device();
        let stream = Stream::new(device)?;
        let freedom = Freedom::of(&engine.unknown_plugins, &config.engine);
        if let Some(note) = &freedom.note {
            loading.info(note.clone());
        }
        let replays = config.output.overwrite_input || config.output.overwrite_output;
        let stage = if replays {
            None
        } else {
            decoder.on_device(&stream)?
        };
        let to_host = (0..engine.signature().outputs.len()).map(|output| {
            wants.host_outputs
                || stage
                    .as_ref()
                    .map_or(!config.output.disable_host_copy, |stage| {
                        stage.needs_host(output)
                    })
        });
        let preprocessor = preprocessor.filter(|_| !config.output.overwrite_input);
        let plan = Arc::new(Plan {
            to_host: to_host.collect(),
            fused: preprocessor.is_some() && !wants.early_release,
            preprocessor: preprocessor
                .map(|host| host.on_device(&stream).map(|kernel| (host, kernel)))
                .transpose()?,
            freedom,
            decoder: stage,
            engine,
            extra,
            wants,
        });

        let mut first = Lane::new(plan.clone(), stream, config.engine.warmup)?;
        if let Some(cause) = first.graph_failure() {
            loading.info(format!(
                "This engine cannot be captured in a CUDA graph, so it runs without: {cause}"
            ));
        }
        let pool = Pool::new(plan.clone());
        let mut latency = Duration::MAX;
        for _ in 0..TRIALS {
            let slot = pool.take()?;
            let began = Instant::now();
            first.try_batch(slot)?;
            latency = latency.min(began.elapsed());
        }

        let count = match plan.freedom.lanes {
            Some(count) => count,
            None => automatic_lanes(&plan, latency)?,
        };
        let mut lanes = vec![Mutex::new(first)];
        while lanes.len() < count {
            if loading.is_cancelled() {
                return Err(Error::cancelled());
            }
            lanes.push(Mutex::new(Lane::new(
                plan.clone(),
                Stream::new(device)?,
                config.engine.warmup,
            )?));
        }
        opened.keep_kernels();

        drop(
            (0..=count)
                .map(|_| pool.take())
                .collect::<Result<Vec<_>>>()?,
        );
        let (host_bytes, device_bytes) = slot::bytes(&plan);
        let (free, total) = device.memory()?;
        let reserved = (total as f64 * (1.0 - config.output.max_gpu_mem_percent / 100.0)) as usize;
        let traits = Traits {
            description: format!(
                "{} on {}, {}",
                TensorRt::get()?,
                device.info()?.name,
                opened.origin
            ),
            lanes: count,
            latency,
            output_bytes: host_bytes + device_bytes,
            outputs_that_fit: free
                .saturating_sub(reserved)
                .checked_div(device_bytes)
                .unwrap_or(usize::MAX),
        };
        Ok(Self {
            lanes,
            turn: AtomicUsize::new(0),
            pace: Pace::new(plan.signature().batches.most),
            pool,
            opened,
            traits,
        })
    }
}

fn automatic_lanes(plan: &Plan, latency: Duration) -> Result<usize> {
    let device = plan.device();
    let useful = match () {
        () if device.info()?.integrated => 2,
        () if latency < SHORT_BATCH => 4,
        () => 3,
    };
    Ok(useful.min(1 + device.memory()?.0 / LANE_SHARE / plan.engine.lane_bytes().max(1)))
}

impl Runner for GpuRunner {
    unsafe fn submit(&self, items: &[Item]) -> Result<Box<dyn Pending>> {
        let slot = self.pool.take().map_err(tensorrt::with_last_message)?;
        let flight = self.pace.begin(items.len());
        // An idle runner keeps to its first lane, whose memory is still in the GPU's cache.
        if flight.is_alone {
            self.turn.store(0, Ordering::Relaxed);
        }
        let lane = &self.lanes[self.turn.fetch_add(1, Ordering::Relaxed) % self.lanes.len()];
        // SAFETY: by the caller.
        Ok(Box::new(unsafe {
            lane.lock().submit(items, slot, flight)
        }?))
    }

    fn traits(&self) -> &Traits {
        &self.traits
    }
}

impl Drop for GpuRunner {
    fn drop(&mut self) {
        let mut grew = false;
        for lane in &mut self.lanes {
            grew |= lane.get_mut().has_new_shapes();
        }
        self.lanes.clear();
        if grew {
            self.opened.keep_kernels();
        }
    }
}
