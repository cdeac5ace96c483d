//! The CPU backend: each batch runs to its end on the thread that submits it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Column, ExtraInputs, Item, Outputs, Pending, Runner, Traits, Wants};
use crate::cuda::{Device, Stream};
use crate::engine::{Signature, onnxruntime};
use crate::error::{Result, error};
use crate::frames::{Frame, Image, Memory};
use crate::preprocess::Preprocessor;
use crate::tensor::Shared;

pub struct CpuRunner {
    state: Mutex<(onnxruntime::Session, Downloader)>,
    signature: Signature,
    preprocessor: Option<Arc<Preprocessor>>,
    extra: ExtraInputs,
    wants: Wants,
    traits: Traits,
}

impl CpuRunner {
    pub fn new(
        session: onnxruntime::Session,
        preprocessor: Option<Arc<Preprocessor>>,
        extra: ExtraInputs,
        wants: Wants,
        gpu_id: u32,
    ) -> Self {
        let signature = session.signature().clone();
        let batches = signature.batches;
        let traits = Traits {
            description: "ONNX Runtime on the CPU".into(),
            lanes: 1,
            latency: session.trial_time * (batches.most / batches.least) as u32,
            output_bytes: signature
                .outputs
                .iter()
                .map(|info| info.bytes() * batches.most)
                .sum(),
            outputs_that_fit: usize::MAX,
        };
        let downloader = Downloader {
            gpu_id,
            stream: None,
            copy: Vec::new(),
            copied: None,
        };
        Self {
            state: Mutex::new((session, downloader)),
            signature,
            preprocessor,
            extra,
            wants,
            traits,
        }
    }

    /// # Safety
    /// The items' memory must be valid.
    unsafe fn fill(
        &self,
        items: &[Item],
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
        downloader.copied = None;
        for (position, item) in items.iter().enumerate() {
            let part = |input: usize| {
                let bytes = self.signature.inputs[input].info.bytes();
                position * bytes..(position + 1) * bytes
            };
            match item {
                Item::Picture(frame, placement) => {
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
                Item::Rows(rows) => {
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
    unsafe fn submit(&self, items: &[Item]) -> Result<Box<dyn Pending>> {
        let (session, downloader) = &mut *self.state.lock();
        let mut inputs = Vec::new();
        let outputs = session.run(items.len().max(self.signature.batches.least), |data| {
            // SAFETY: by the caller.
            unsafe { self.fill(items, data, downloader) }?;
            if self.wants.inputs {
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
        let outputs = self
            .signature
            .outputs
            .iter()
            .zip(outputs)
            .map(|(info, host)| Column {
                host: host.slice(0..info.bytes() * items.len()),
                info: info.clone(),
                device: 0,
            });
        Ok(Box::new(Outputs {
            count: items.len(),
            outputs: outputs.collect(),
            inputs,
            reduced: None,
        }))
    }

    fn traits(&self) -> &Traits {
        &self.traits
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

impl Pending for Outputs {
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

/// Brings input from device memory, where a GPU decodes and the CPU infers.
struct Downloader {
    gpu_id: u32,
    stream: Option<Stream>,
    copy: Vec<u8>,
    /// The picture in `copy`, which neighbouring crops share.
    copied: Option<Image>,
}

impl Downloader {
    fn stream(&mut self) -> Result<&Stream> {
        let device = Device::open(self.gpu_id)?;
        let stream = self.stream.take().map_or_else(|| Stream::new(device), Ok)?;
        Ok(self.stream.insert(stream))
    }

    /// # Safety
    /// The frame's memory must be valid.
    unsafe fn on_host(&mut self, frame: &Frame) -> Result<Image> {
        if frame.memory != Memory::Device {
            return Ok(frame.image);
        }
        if self.copied != Some(frame.image) {
            self.copy.resize(frame.image.bytes(), 0);
            let mut to = self.copy.as_mut_ptr() as u64;
            let stream = self.stream()?;
            for span in frame.image.spans() {
                // SAFETY: by the caller; `copy` holds all spans, and outlives the wait.
                unsafe { stream.copy(to, span.start, (span.end - span.start) as usize) }?;
                stream.synchronize()?;
                to += span.end - span.start;
            }
            self.copied = Some(frame.image);
        }
        Ok(frame.image.moved_to(self.copy.as_ptr() as u64))
    }

    /// # Safety
    /// `address` must be that of `out.len()` bytes of host or device memory.
    unsafe fn read(&mut self, address: u64, out: &mut [u8]) -> Result<()> {
        // SAFETY: by the caller. Without a GPU there is no device memory.
        unsafe {
            if !Device::is_present() {
                std::ptr::copy_nonoverlapping(address as *const u8, out.as_mut_ptr(), out.len());
                return Ok(());
            }
            let stream = self.stream()?;
            stream.copy(out.as_mut_ptr() as u64, address, out.len())?;
            stream.synchronize()
        }
    }
}
