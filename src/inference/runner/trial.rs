//! One run of an engine before its decoder is known.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::cpu::CpuRunner;
use super::gpu::GpuRunner;
use super::{BatchInput, Runner, Stages};
use crate::description::spec::{Delivery, Feed, ModelSpec, ThresholdOverrides};
use crate::inference::engine::{Engine, Loading};
use crate::values::error::{Error, Result};
use crate::values::tensor::{NOMINAL_ROWS, Shared, Tensor, TensorInfo};

/// How often the run looks whether the load is cancelled.
const CANCEL_POLL: Duration = Duration::from_millis(20);

/// Gives the engine back, with the item's outputs on the host.
///
/// # Safety
/// The item's memory must be valid.
pub unsafe fn try_engine(
    engine: Engine,
    stages: Stages,
    spec: &ModelSpec,
    item: BatchInput,
    loading: &Loading,
) -> Result<(Engine, Vec<Tensor>)> {
    let spec = plain(spec);
    // The runner that follows has the same things to say.
    let quietly = Loading {
        listener: &|_| {},
        ..*loading
    };
    match engine {
        Engine::TensorRt(opened) => {
            let runner = GpuRunner::new(opened.clone(), stages, &spec, &quietly)?;
            // SAFETY: by the caller.
            let outputs = unsafe { run(&runner, item, loading) }?;
            Ok((Engine::TensorRt(opened), outputs))
        }
        Engine::Cpu { session, obstacle } => {
            let runner = CpuRunner::new(session, stages, &spec, None)?;
            // SAFETY: by the caller.
            let outputs = unsafe { run(&runner, item, loading) }?;
            let session = runner.into_session();
            Ok((Engine::Cpu { session, obstacle }, outputs))
        }
    }
}

/// The same model, with as little to set up as can be.
fn plain(spec: &ModelSpec) -> ModelSpec {
    let mut spec = spec.clone();
    spec.engine.lanes = 1;
    spec.engine.cuda_graphs = Some(false);
    spec.engine.warmup = false;
    spec.delivery = Delivery {
        host_outputs: true,
        ..Delivery::default()
    };
    if spec.feed == Feed::Replay {
        spec.feed = Feed::Pictures;
    }
    spec
}

/// # Safety
/// The item's memory must be valid.
unsafe fn run(runner: &dyn Runner, item: BatchInput, loading: &Loading) -> Result<Vec<Tensor>> {
    let (running, ended) = mpsc::channel::<()>();
    let watch = move || {
        while ended.recv_timeout(CANCEL_POLL) == Err(RecvTimeoutError::Timeout) {
            if loading.is_cancelled() {
                return runner.interrupt();
            }
        }
    };
    let outputs = std::thread::scope(|scope| {
        // Without the thread, a stop only has to wait for the run.
        _ = std::thread::Builder::new().spawn_scoped(scope, watch);
        let _running = running;
        // SAFETY: by the caller.
        unsafe { runner.submit(&[item], ThresholdOverrides::default()) }?.wait()
    });
    if loading.is_cancelled() {
        return Err(Error::cancelled());
    }
    Ok(outputs?.tensors(0).map(detached).collect())
}

/// A copy that holds none of the runner's memory, aligned for any element type. It has the shape
/// that the signature gives, so rows that vary are cut or padded with zeros.
fn detached(tensor: Tensor) -> Tensor {
    let mut info = TensorInfo::clone(&tensor.info);
    let mut words: Vec<u64> = bytemuck::pod_collect_to_vec(&tensor.host[..info.bytes()]);
    if info.varies() {
        info.dims[0] = NOMINAL_ROWS;
        words.resize(info.bytes().div_ceil(size_of::<u64>()), 0);
    }
    Tensor {
        host: Shared::from(words).cast().slice(0..info.bytes()),
        device: 0,
        info: info.into(),
    }
}
