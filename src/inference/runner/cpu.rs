//! The CPU backend: each batch runs to its end on the thread that submits it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Stages;
use super::transfer::{Downloader, Uploader};
use super::{BatchInput, Column, ExtraInputs, Outputs, Runner, RunnerInfo, Submitted};
use crate::description::spec::{Delivery, ModelSpec, ThresholdOverrides};
use crate::foreign::cuda::Device;
use crate::foreign::onnxruntime;
use crate::inference::preprocess::Preprocessor;
use crate::values::error::{Result, error};
use crate::values::signature::Signature;
use crate::values::tensor::Shared;

pub struct CpuRunner {
    state: Mutex<(onnxruntime::Session, Downloader)>,
    interrupter: onnxruntime::Interrupter,
    uploader: Option<Uploader>,
    signature: Signature,
    preprocessor: Option<Arc<Preprocessor>>,
    extra: ExtraInputs,
    delivery: Delivery,
    info: RunnerInfo,
}

impl CpuRunner {
    pub fn new(
        session: onnxruntime::Session,
        stages: Stages,
        spec: &ModelSpec,
        upload_to: Option<Device>,
    ) -> Result<Self> {
        let signature = session.signature().clone();
        let batches = signature.batches;
        let info = RunnerInfo {
            description: "ONNX Runtime on the CPU".into(),
            is_on_gpu: false,
            lanes: 1,
            latency: session.trial_time * (batches.most / batches.least) as u32,
            output_bytes: signature
                .outputs
                .iter()
                .map(|info| info.bytes() * batches.most)
                .sum(),
            outputs_that_fit: usize::MAX,
        };
        let uploader = upload_to.map(|device| Uploader::new(device, batches.most));
        Ok(Self {
            interrupter: session.interrupter.clone(),
            state: Mutex::new((session, Downloader::new(spec.engine.gpu_id))),
            uploader: uploader.transpose()?,
            signature,
            preprocessor: stages.preprocessor,
            extra: stages.extra,
            delivery: spec.delivery,
            info,
        })
    }

    pub fn into_session(self) -> onnxruntime::Session {
        self.state.into_inner().0
    }

    /// # Safety
    /// The items' memory must be valid.
    unsafe fn fill(
        &self,
        items: &[BatchInput],
        inputs: &mut [&mut [u8]],
        downloader: &mut Downloader,
    ) -> Result<()> {
        for (index, bytes) in &self.extra.constants {
            let wanted = inputs[*index].len();
            inputs[*index].copy_from_slice(&bytes[..wanted]);
        }
        for &index in &self.extra.item_sizes {
            ExtraInputs::write_sizes(items, &self.signature.inputs[index].info, inputs[index]);
        }
        downloader.begin_batch();
        for (position, item) in items.iter().enumerate() {
            let part = |input: usize| {
                let bytes = self.signature.inputs[input].info.bytes();
                position * bytes..(position + 1) * bytes
            };
            match item {
                BatchInput::Picture(frame, placement) => {
                    let preprocessor = self
                        .preprocessor
                        .as_ref()
                        .ok_or_else(|| error!(Input, "this model takes tensors, not pictures"))?;
                    let picture = self.signature.picture;
                    // SAFETY: by the caller; the downloader gives a picture in host memory.
                    unsafe {
                        let job = preprocessor.job(&downloader.on_host(frame)?, placement);
                        preprocessor.run_on_cpu(&job, &mut inputs[picture][part(picture)]);
                    }
                }
                BatchInput::Rows(rows, _) => {
                    for &(input, address) in rows {
                        if let Some(out) = inputs[input].get_mut(part(input)) {
                            // SAFETY: by the caller.
                            unsafe { downloader.read(address, out) }?;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

impl Runner for CpuRunner {
    unsafe fn submit(
        &self,
        items: &[BatchInput],
        _: ThresholdOverrides,
    ) -> Result<Box<dyn Submitted>> {
        let (session, downloader) = &mut *self.state.lock();
        let mut inputs = Vec::new();
        let outputs = session.run(items.len().max(self.signature.batches.least), |data| {
            // SAFETY: by the caller.
            unsafe { self.fill(items, data, downloader) }?;
            if self.delivery.inputs {
                let copies = self.signature.inputs.iter().zip(data).map(|(input, data)| {
                    Ok(Column {
                        info: input.info.clone(),
                        host: copy_of(data, input.info.bytes() * items.len())?,
                        device: 0,
                    })
                });
                inputs = copies.collect::<Result<_>>()?;
            }
            Ok(())
        })?;
        let outputs = outputs.into_iter().map(|(info, host)| Column {
            host: host.slice(0..info.bytes() * items.len()),
            info,
            device: 0,
        });
        let mut outputs: Vec<_> = outputs.collect();
        if let Some(uploader) = &self.uploader {
            uploader.upload(&mut outputs)?;
        }
        Ok(Box::new(Outputs {
            count: items.len(),
            outputs,
            inputs,
            reduced: None,
            decoded: Vec::new(),
        }))
    }

    fn info(&self) -> &RunnerInfo {
        &self.info
    }

    fn engine_rate(&self, time: Duration) -> Result<f64> {
        let session = &mut self.state.lock().0;
        let batch = self.signature.batches.most;
        let began = Instant::now();
        let mut items = 0;
        while items == 0 || began.elapsed() < time {
            session.run(batch, |_| Ok(()))?;
            items += batch;
        }
        Ok(items as f64 / began.elapsed().as_secs_f64())
    }

    fn interrupt(&self) {
        self.interrupter.interrupt();
    }
}

/// `data`, cut or padded with zeros to `bytes`, and aligned for any element type.
fn copy_of(data: &[u8], bytes: usize) -> Result<Shared<u8>> {
    let mut words = bytemuck::try_zeroed_vec::<u64>(bytes.div_ceil(size_of::<u64>()))
        .map_err(|()| error!(Runtime, "no memory is left for {bytes} bytes of input"))?;
    let kept = bytes.min(data.len());
    bytemuck::cast_slice_mut(&mut words)[..kept].copy_from_slice(&data[..kept]);
    Ok(Shared::from(words).cast().slice(0..bytes))
}

impl Submitted for Outputs {
    fn wait_for_inputs(&self) -> Result<()> {
        Ok(())
    }

    fn is_done(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<Outputs> {
        Ok(self.clone())
    }
}
