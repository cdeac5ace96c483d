//! A loaded engine, and the types and shapes of its tensors.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::sync::Arc;

use super::dla;
use super::library::TensorRt;
use super::log::checked;
use super::plugins;
use super::setup::Setup;
use super::sys::{self, Bytes, Handle, Shape};
use crate::foreign::cuda::{self, Device};
use crate::values::error::{Result, bail, error};
use crate::values::signature::{self, Batches, Signature};
use crate::values::tensor::{DataType, TensorInfo};
use crate::values::varying;

/// An engine's input or output, as TensorRT declares it.
struct Port {
    declared: signature::Port,
    /// Least, best and most.
    profile: [Vec<i64>; 3],
    is_input: bool,
}

impl Port {
    fn check_profile(&self, shape: &[i64]) -> Result<()> {
        let [least, _, most] = &self.profile;
        let fits = |dim: usize| (least[dim]..=most[dim]).contains(&shape[dim]);
        if !(0..shape.len()).all(fits) {
            bail!(
                Model,
                "input '{}' would be {shape:?}, but the engine's profile allows {least:?} to \
                 {most:?}",
                self.declared.name
            );
        }
        Ok(())
    }
}

/// The least and the largest batch that every input with a batch dimension allows.
fn batch_range(inputs: &[Port], picture: usize) -> (usize, usize) {
    let batch_of = |shape: &[i64]| shape.first().map_or(1, |&size| size.max(1) as usize);
    let mut least = 1;
    let mut largest = usize::MAX;
    for (index, port) in inputs.iter().enumerate() {
        if index == picture || port.declared.shape.first() == Some(&-1) {
            least = least.max(batch_of(&port.profile[0]));
            largest = largest.min(batch_of(&port.profile[2]));
        }
    }
    (least, largest)
}

/// What the config asks of an engine's shapes.
#[derive(Clone, Copy)]
pub struct Requirements {
    pub batch_size: usize,
    pub picture: signature::PictureShape,
    /// Whether outputs reach only code that knows their format: a custom parser or tensor meta.
    pub packed_outputs: bool,
    pub dla_core: Option<u32>,
}

/// A deserialised plan.
struct Plan {
    tensorrt: &'static TensorRt,
    device: Device,
    handle: Handle,
}

// SAFETY: TensorRT allows an engine to be queried, and contexts to be made, from any thread.
unsafe impl Send for Plan {}
// SAFETY: as above.
unsafe impl Sync for Plan {}

impl Plan {
    fn load(
        device: Device,
        bytes: &[u8],
        dla_core: Option<u32>,
        kernels: &[u8],
    ) -> Result<Arc<Self>> {
        let tensorrt = TensorRt::get()?;
        let factory = tensorrt.factory("createInferRuntime_INTERNAL")?;
        let core = dla_core.map_or(-1, |core| core as i32);
        let _setup = Setup::begin();
        let _current = device.enter()?;
        let handle = checked("deserializeCudaEngine", || {
            // SAFETY: both slices outlive the call.
            let handle = unsafe {
                (tensorrt.api.load)(factory, Bytes::new(bytes), core, Bytes::new(kernels))
            };
            (!handle.is_null()).then_some(handle)
        })?;
        Ok(Arc::new(Self {
            tensorrt,
            device,
            handle,
        }))
    }

    fn port_count(&self) -> usize {
        // SAFETY: the engine is alive.
        unsafe { (self.tensorrt.api.port_count)(self.handle) }.max(0) as usize
    }

    /// A binding as the adapter takes it, which does not check the range.
    fn index_of(&self, binding: usize) -> i32 {
        assert!(binding < self.port_count(), "there is no tensor {binding}");
        binding as i32
    }

    fn ports(&self, packed_outputs: bool) -> Result<Vec<Port>> {
        (0..self.port_count())
            .map(|binding| self.port(binding, packed_outputs))
            .collect()
    }

    fn port(&self, binding: usize, packed_outputs: bool) -> Result<Port> {
        let index = self.index_of(binding);
        let mut port = sys::Port::default();
        // SAFETY: the engine is alive, and the index is in range.
        unsafe { (self.tensorrt.api.describe_port)(self.handle, index, &mut port) };
        // SAFETY: each is null, or a C string that the engine owns.
        let [name, format] = [port.name, port.format_name].map(|it| unsafe { text(it) });
        let data_type = data_type(port.data_type).map_err(|kind| {
            error!(
                Model,
                "tensor '{name}' is {kind}; inputs and outputs must be fp32, fp16, int8, int32, \
                 int64, uint8 or bool"
            )
        })?;
        if port.on_host {
            bail!(
                Model,
                "tensor '{name}' is a shape tensor in host memory; export the model with \
                 constant shapes"
            );
        }
        let may_be_packed = packed_outputs && !port.is_input && is_packed_tightly(&port);
        if !port.is_linear && !may_be_packed {
            bail!(
                Model,
                "tensor '{name}' has the format \"{format}\"; build the engine with the linear \
                 format (chw) for it"
            );
        }
        Ok(Port {
            declared: signature::Port {
                name,
                data_type,
                shape: port.shape.dims(),
                binding,
            },
            profile: port.profile.map(|shape| shape.dims()),
            is_input: port.is_input,
        })
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        // TensorRT's destructors can abort once the CUDA context is lost, so then they are skipped.
        if !cuda::is_lost() {
            let _setup = Setup::begin();
            let _current = self.device.enter();
            // SAFETY: we own the engine, and its contexts, which hold it, are gone.
            unsafe { (self.tensorrt.api.free_engine)(self.handle) };
        }
    }
}

/// # Safety
/// `text` must be null or a C string.
unsafe fn text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: by the caller.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// Whether the tensor has a packed dimension, which needs no padding.
fn is_packed_tightly(port: &sys::Port) -> bool {
    let shape = port.shape.dims();
    let dim = usize::try_from(port.vector_dim).ok();
    let size = dim.and_then(|dim| shape.get(dim));
    size.is_some_and(|&size| size > 0 && size % i64::from(port.vector_size.max(1)) == 0)
}

fn data_type(code: i32) -> Result<DataType, &'static str> {
    match code {
        0 => Ok(DataType::F32),
        1 => Ok(DataType::F16),
        2 => Ok(DataType::I8),
        3 => Ok(DataType::I32),
        4 => Ok(DataType::Bool),
        5 => Ok(DataType::U8),
        8 => Ok(DataType::I64),
        6 => Err("fp8"),
        7 => Err("bf16"),
        _ => Err("of a type under 8 bits"),
    }
}

pub(super) fn type_code(wanted: DataType) -> i32 {
    (0..=8)
        .find(|&code| data_type(code) == Ok(wanted))
        .unwrap_or(-1)
}

/// An execution context without memory, which can only be asked for shapes.
pub(super) struct Unbound {
    plan: Arc<Plan>,
    handle: Handle,
}

// SAFETY: a context may move between threads; every use takes `&mut self`.
unsafe impl Send for Unbound {}

impl Unbound {
    fn new(plan: Arc<Plan>) -> Result<Self> {
        let _setup = Setup::begin();
        let _current = plan.device.enter()?;
        let handle = checked("createExecutionContext", || {
            // SAFETY: the engine is alive.
            let handle = unsafe { (plan.tensorrt.api.new_context)(plan.handle) };
            (!handle.is_null()).then_some(handle)
        })?;
        Ok(Self { plan, handle })
    }

    pub fn raw(&self) -> Handle {
        self.handle
    }

    pub fn api(&self) -> &'static sys::Api {
        self.plan.tensorrt.api
    }

    pub fn set_batch(&mut self, inputs: &[signature::Input], batch: usize) -> Result<()> {
        let _current = self.plan.device.enter()?;
        for input in inputs.iter().filter(|input| input.is_dynamic) {
            let shape = input.shape(batch);
            let index = self.plan.index_of(input.info.binding);
            // SAFETY: the context is alive, and the index is in range.
            let set = || unsafe {
                (self.plan.tensorrt.api.set_shape)(self.handle, index, &Shape::new(&shape))
            };
            checked("setInputShape", || set().then_some(())).map_err(|cause| {
                cause.during(format_args!(
                    "giving input '{}' the shape {shape:?}",
                    input.info.name
                ))
            })?;
        }
        Ok(())
    }

    /// One item's part of each output, which must be the same in every batch, and the batches
    /// that the outputs allow.
    fn settle_outputs(
        &mut self,
        inputs: &[signature::Input],
        outputs: &[Port],
        mut batches: Batches,
    ) -> Result<(Vec<Arc<TensorInfo>>, Batches)> {
        let smallest = self.outputs_at(inputs, outputs, batches.least)?;
        if let Some(output) = smallest.iter().find(|info| info.varies()) {
            let batches = varying::single_items(batches, &output.name)?;
            return Ok((smallest, batches));
        }
        for port in outputs {
            batches = signature::batches_allowed_by(&self.shaped(port, batches.least)?, batches)?;
        }
        let largest = self.outputs_at(inputs, outputs, batches.most)?;
        for (small, large) in smallest.iter().zip(&largest) {
            if small.elements() != large.elements() {
                bail!(
                    Model,
                    "output '{}' does not grow in step with the batch; use batch-size=1",
                    large.name
                );
            }
        }
        Ok((largest, batches))
    }

    fn outputs_at(
        &mut self,
        inputs: &[signature::Input],
        outputs: &[Port],
        batch: usize,
    ) -> Result<Vec<Arc<TensorInfo>>> {
        self.set_batch(inputs, batch)?;
        let settle = |port: &Port| {
            let shaped = self.shaped(port, batch)?;
            match varying::rows_axis(&shaped.shape) {
                Some(axis) => varying::settle(&shaped, axis, Some(self.most_bytes(&shaped)?)),
                None => signature::settle_output(&shaped, batch),
            }
        };
        outputs.iter().map(settle).collect()
    }

    /// The port with its shape at the batch size that is set.
    fn shaped(&mut self, port: &Port, batch: usize) -> Result<signature::Port> {
        Ok(signature::Port {
            shape: self.shape(port.declared.binding, batch)?,
            ..port.declared.clone()
        })
    }

    fn most_bytes(&mut self, output: &signature::Port) -> Result<usize> {
        /// TensorRT rounds what it asks for up to its alignment.
        const ALIGNMENT: usize = 512;
        let _current = self.plan.device.enter()?;
        let index = self.plan.index_of(output.binding);
        let bytes = checked("getMaxOutputSize", || {
            // SAFETY: the context is alive, and the index is that of a tensor.
            usize::try_from(unsafe { (self.api().max_output_bytes)(self.handle, index) }).ok()
        })?;
        Ok(bytes.max(1).next_multiple_of(ALIGNMENT))
    }

    pub fn shape(&mut self, binding: usize, batch: usize) -> Result<Vec<i64>> {
        let _current = self.plan.device.enter()?;
        let index = self.plan.index_of(binding);
        let mut shape = Shape::default();
        // SAFETY: the context is alive, and the index is that of a tensor.
        unsafe { (self.plan.tensorrt.api.get_shape)(self.handle, index, batch as i32, &mut shape) };
        Ok(shape.dims())
    }
}

impl Drop for Unbound {
    fn drop(&mut self) {
        if !cuda::is_lost() {
            let _setup = Setup::begin();
            let _current = self.plan.device.enter();
            // SAFETY: we own the context.
            unsafe { (self.plan.tensorrt.api.free_context)(self.handle) };
        }
    }
}

/// The device memory of an engine's contexts for further batch sizes.
#[derive(Default)]
pub(super) struct ContextCosts {
    pub total: usize,
    pub latest: usize,
    pub has_smallest: bool,
}

/// An engine whose every tensor has a known type and size.
pub struct Engine {
    plan: Arc<Plan>,
    signature: Signature,
    /// Before TensorRT 10, contexts cannot share a shape profile, so each needs an engine of its
    /// own, made from these bytes.
    source: Option<(Vec<u8>, Option<u32>)>,
    /// The context that worked out the shapes, kept because making one is slow.
    spare: parking_lot::Mutex<Option<Unbound>>,
    pub(super) context_costs: parking_lot::Mutex<ContextCosts>,
    /// The most that the profile allows, whatever the config asks.
    pub largest_batch: usize,
    /// Whether it was loaded for a DLA core.
    pub is_on_dla: bool,
    /// Plugins that may not bear a graph capture, or several lanes.
    pub unknown_plugins: BTreeSet<String>,
}

impl Engine {
    /// `kernels` is what [`Self::kernels`] gave for this plan, or empty.
    pub fn load(
        device: Device,
        bytes: &[u8],
        kernels: &[u8],
        wanted: Requirements,
    ) -> Result<Self> {
        let plan = Plan::load(device, bytes, wanted.dla_core, kernels)?;
        let (inputs, outputs): (Vec<_>, Vec<_>) = plan
            .ports(wanted.packed_outputs)?
            .into_iter()
            .partition(|port| port.is_input);
        let declared: Vec<_> = inputs.iter().map(|port| port.declared.clone()).collect();
        let picture = signature::picture_index(&declared)?;

        let (least, largest_batch) = batch_range(&inputs, picture);
        let is_on_dla = match wanted.dla_core {
            Some(core) => dla::is_usable(core, dla::cores(device)? as i32)?,
            None => false,
        };
        // The DLA has one shape, so every batch is padded to it.
        let least = if is_on_dla { largest_batch } else { least };
        let batches = Batches::new(least, largest_batch, wanted.batch_size);

        let best: Vec<_> = inputs.iter().map(|port| port.profile[1].clone()).collect();
        let settled = signature::settle_inputs(&declared, Some(&best), wanted.picture, batches)?;
        for (input, port) in settled.iter().zip(&inputs) {
            port.check_profile(&input.shape(batches.most))?;
        }
        let mut context = Unbound::new(plan.clone())?;
        let (outputs, batches) = context.settle_outputs(&settled, &outputs, batches)?;

        let exclusive = plan.tensorrt.version.release.is_before_10()
            && settled.iter().any(|input| input.is_dynamic);
        Ok(Self {
            signature: Signature::new(settled, picture, outputs, batches)?,
            source: exclusive.then(|| (bytes.to_vec(), wanted.dla_core)),
            context_costs: Default::default(),
            spare: Some(context).into(),
            unknown_plugins: plugins::unknown_in(bytes, &plan.tensorrt.plugin_creators()?)?,
            plan,
            largest_batch,
            is_on_dla,
        })
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    pub fn device(&self) -> Device {
        self.plan.device
    }

    /// Whether a further context costs no further copy of the weights.
    pub fn shares_weights(&self) -> bool {
        self.source.is_none()
    }

    /// TensorRT-RTX's compiler leaves hundreds of megabytes in the heap for each context.
    pub(super) fn tidy_after_first_run(&self) {
        if self.plan.tensorrt.version.release.rtx {
            // SAFETY: a plain call, which gives free pages back.
            unsafe { libc::malloc_trim(0) };
        }
    }

    pub(super) fn activation_bytes(&self) -> usize {
        // SAFETY: the engine is alive.
        unsafe { (self.plan.tensorrt.api.activation_bytes)(self.plan.handle) }
    }

    /// Roughly the device memory that one more lane takes.
    pub fn lane_bytes(&self) -> usize {
        let tensors: usize = self
            .signature
            .tensors()
            .map(|info| info.room() * self.signature.batches.most)
            .sum();
        tensors + self.activation_bytes() + self.source.as_ref().map_or(0, |(bytes, _)| bytes.len())
    }

    /// The kernels that TensorRT-RTX has compiled so far.
    pub fn kernels(&self) -> Option<Vec<u8>> {
        let _current = self.device().enter().ok()?;
        // SAFETY: the engine is alive.
        sys::collect(|sink| unsafe {
            (self.plan.tensorrt.api.save_kernels)(self.plan.handle, sink)
        })
    }

    /// A context without memory: the spare one, or a new one.
    pub(super) fn new_context(&self) -> Result<Unbound> {
        let spare = self.spare.lock().take();
        match (spare, &self.source) {
            (Some(context), _) => Ok(context),
            (None, Some((bytes, dla_core))) => {
                let copy = Plan::load(self.device(), bytes, *dla_core, &[])?;
                Unbound::new(copy)
            }
            (None, None) => Unbound::new(self.plan.clone()),
        }
    }
}
