//! An engine's device memory, and the execution contexts that run in it.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use parking_lot::Mutex;

use super::dla;
use super::engine::{Engine, Unbound};
use super::log::checked;
use super::setup::Setup;
use crate::foreign::cuda::{DeviceBuffer, Stream};
use crate::values::error::{Result, bail};
use crate::values::tensor::TensorInfo;
use crate::values::varying;

/// A context for one more batch size may take this part of the free memory.
const CONTEXT_SHARE: usize = 32;
/// What all such contexts of an engine may take together. One for single items may come on top.
const CONTEXT_BUDGET: usize = 160 << 20;

impl Engine {
    /// Memory for every tensor at the largest batch, and for the activations.
    pub fn allocate(self: &Arc<Self>) -> Result<Arc<Bindings>> {
        let device = self.device();
        let batch = self.signature().batches.most;
        let mut infos: Vec<_> = self.signature().tensors().collect();
        infos.sort_by_key(|info| info.binding);
        let tensors = (infos.iter()).map(|info| DeviceBuffer::new(device, info.room() * batch));
        Ok(Arc::new(Bindings {
            tensors: tensors.collect::<Result<_>>()?,
            activations: DeviceBuffer::new(device, self.activation_bytes())?,
            engine: self.clone(),
        }))
    }
}

/// Device memory for all of an engine's tensors. Only [`Engine::allocate`] makes one, and a
/// [`Context`] is made only from one, so no context can run with a tensor that has no address.
pub struct Bindings {
    engine: Arc<Engine>,
    tensors: Vec<DeviceBuffer>,
    activations: DeviceBuffer,
}

impl Bindings {
    pub fn address(&self, binding: usize) -> u64 {
        self.tensor(binding).address()
    }

    pub fn tensor(&self, binding: usize) -> &DeviceBuffer {
        &self.tensors[binding]
    }

    /// Queues zeroing every tensor.
    ///
    /// # Safety
    /// The bindings must live until the stream has passed this point.
    unsafe fn zero(&self, stream: &Stream) -> Result<()> {
        // SAFETY: by the caller.
        let zero = |tensor: &DeviceBuffer| unsafe { stream.zero(tensor.address(), tensor.bytes()) };
        self.tensors.iter().try_for_each(zero)
    }

    /// Contexts of one `Bindings` share its memory, so they must run on one stream.
    pub fn context(self: &Arc<Self>, batch: usize) -> Result<Context> {
        self.bind(self.engine.new_context()?, batch)
    }

    /// As [`Self::context`], on another thread. A shape's first run can take seconds, so it
    /// happens there too, in memory of its own.
    pub fn context_later(self: &Arc<Self>, batch: usize) -> Receiver<Result<Context>> {
        /// One at a time, which bounds that memory.
        static TURN: Mutex<()> = Mutex::new(());
        let (sender, receiver) = mpsc::channel();
        let wanted = Arc::downgrade(self);
        let work = move || {
            let _setup = Setup::begin();
            let _turn = TURN.lock();
            if let Some(bindings) = wanted.upgrade() {
                _ = sender.send(bindings.rehearsed_context(batch));
            }
        };
        // Without a thread there is no answer, and batches stay padded.
        _ = crate::foreign::threads::spawn("rsinfer-shape", work);
        receiver
    }

    fn rehearsed_context(self: &Arc<Self>, batch: usize) -> Result<Context> {
        let mut costs = self.engine.context_costs.lock();
        let is_smallest = batch == self.engine.signature().batches.least && !costs.has_smallest;
        if !is_smallest && costs.total + costs.latest > CONTEXT_BUDGET {
            bail!(Runtime, "the other sizes take {} MiB", costs.total >> 20);
        }
        let device = self.engine.device();
        let stream = Stream::new(device)?;
        let stage = self.engine.allocate()?;
        let (before, _) = device.memory()?;
        let mut context = stage.context(batch)?;
        // SAFETY: the context and its memory outlive the wait, which happens on every path.
        let queued = unsafe { stage.zero(&stream).and_then(|()| context.enqueue(&stream)) };
        stream.synchronize().and(queued)?;
        let taken = before.saturating_sub(device.memory()?.0);
        costs.latest = taken;
        if taken > before / CONTEXT_SHARE {
            bail!(Runtime, "a context for {batch} takes {} MiB", taken >> 20);
        }
        costs.total += taken;
        costs.has_smallest |= is_smallest;
        self.bind(context.inner, batch)
    }

    fn bind(self: &Arc<Self>, inner: Unbound, batch: usize) -> Result<Context> {
        let mut context = Context {
            inner,
            bindings: self.clone(),
            batch,
            has_run: false,
        };
        context.set_batch(batch)?;
        let addresses: Vec<_> = self.tensors.iter().map(DeviceBuffer::address).collect();
        let bind = context.inner.api().bind;
        let handle = context.inner.raw();
        let activations = self.activations.address();
        let bytes = self.activations.bytes();
        let _current = self.engine.device().enter()?;
        checked("setTensorAddress", || {
            // SAFETY: there is an address for every tensor, and the context keeps them all alive.
            unsafe { bind(handle, addresses.as_ptr(), activations, bytes) }.then_some(())
        })?;
        let bind_varying = context.inner.api().bind_varying;
        let outputs = &self.engine.signature().outputs;
        for info in outputs.iter().filter(|info| info.varies()) {
            let memory = self.tensor(info.binding);
            let room = memory.bytes() as u64;
            checked("setOutputAllocator", || {
                // SAFETY: the binding is that of an output, whose memory the context keeps alive.
                unsafe { bind_varying(handle, info.binding as i32, memory.address(), room) }
                    .then_some(())
            })?;
        }
        Ok(context)
    }
}

/// An execution context with a shape and an address for every tensor.
pub struct Context {
    inner: Unbound,
    bindings: Arc<Bindings>,
    batch: usize,
    /// Whether the present shape has run.
    has_run: bool,
}

impl Context {
    pub fn batch(&self) -> usize {
        self.batch
    }

    pub fn set_batch(&mut self, batch: usize) -> Result<()> {
        let signature = self.bindings.engine.signature();
        assert!((signature.batches.least..=signature.batches.most).contains(&batch));
        self.inner.set_batch(&signature.inputs, batch)?;
        self.batch = batch;
        self.has_run = false;
        Ok(())
    }

    /// The outputs as the last `enqueue` gave them, which has waited for any rows that vary.
    pub fn outputs_as_run(&mut self) -> Result<Vec<Arc<TensorInfo>>> {
        let mut outputs = self.bindings.engine.signature().outputs.clone();
        for info in outputs.iter_mut().filter(|info| info.varies()) {
            *info = varying::as_run(info, &self.inner.shape(info.binding, self.batch)?)?;
        }
        Ok(outputs)
    }

    /// Runs on `pictures`, a whole batch of the picture input, with zeros in every other tensor,
    /// and waits for that. Not for the steady state.
    pub fn run_once(&mut self, stream: &Stream, pictures: &[u8]) -> Result<()> {
        let bindings = self.bindings.clone();
        let signature = bindings.engine.signature();
        let input = bindings.tensor(signature.inputs[signature.picture].info.binding);
        assert_eq!(pictures.len(), input.bytes());
        // SAFETY: the copy fits its target, and everything outlives the wait, which happens on
        // every path.
        let queued = unsafe {
            bindings
                .zero(stream)
                .and_then(|()| {
                    stream.copy(input.address(), pictures.as_ptr() as u64, input.bytes())
                })
                .and_then(|()| self.enqueue(stream))
        };
        stream.synchronize().and(queued)
    }

    /// # Safety
    /// The context must live until the stream has passed this point. Until then, no other stream
    /// may run a context of the same bindings.
    pub unsafe fn enqueue(&mut self, stream: &Stream) -> Result<()> {
        let enqueue = self.inner.api().enqueue;
        let first_run = (!self.has_run).then(Setup::begin);
        let _turn = self.bindings.engine.is_on_dla.then(dla::turn);
        let _current = stream.device().enter()?;
        checked("enqueueV3", || {
            // SAFETY: by the caller, and by construction every tensor is bound.
            unsafe { enqueue(self.inner.raw(), self.batch as i32, stream.raw().cast()) }
                .then_some(())
        })?;
        if first_run.is_some() {
            self.has_run = true;
            self.bindings.engine.tidy_after_first_run();
        }
        Ok(())
    }
}
