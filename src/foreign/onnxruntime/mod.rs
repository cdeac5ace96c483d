//! ONNX Runtime on the CPU.

mod telemetry;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::memory::Allocator;
use ort::session::builder::SessionBuilder;
use ort::session::{RunOptions, SessionInputValue};
use ort::value::{DynTensor, DynTensorValueType, Outlet, TensorElementType, ValueType};

use crate::foreign::library::Library;
use crate::values::error::{Error, Result, bail, error};
use crate::values::signature::{self, Batches, PictureShape, Port, Signature};
use crate::values::tensor::{DataType, Shared};

const TYPES: [(TensorElementType, DataType); 7] = [
    (TensorElementType::Float32, DataType::F32),
    (TensorElementType::Float16, DataType::F16),
    (TensorElementType::Int8, DataType::I8),
    (TensorElementType::Int32, DataType::I32),
    (TensorElementType::Int64, DataType::I64),
    (TensorElementType::Uint8, DataType::U8),
    (TensorElementType::Bool, DataType::Bool),
];

fn environment() -> Result<&'static (Environment, PathBuf)> {
    static LOADED: OnceCell<(Environment, PathBuf)> = OnceCell::new();
    LOADED.get_or_try_init(|| {
        let path = Library::find(
            "ONNX Runtime",
            &["libonnxruntime.so.1", "libonnxruntime.so"],
        )?
        .path();
        let builder = ort::init_from(&path).map_err(|cause| error!(Library, "{cause}"))?;
        let environment = telemetry::switched_off(|| builder.with_telemetry(false).build());
        Ok((environment.map_err(failure)?, path))
    })
}

/// The library's file.
pub fn library_path() -> Result<&'static Path> {
    Ok(&environment()?.1)
}

fn failure(cause: impl Display) -> Error {
    error!(Runtime, "ONNX Runtime: {cause}")
}

fn port(outlet: &Outlet, binding: usize) -> Result<Port> {
    let name = outlet.name().to_owned();
    if let ValueType::Tensor { ty, shape, .. } = outlet.dtype()
        && let Some(&(_, data_type)) = TYPES.iter().find(|(known, _)| known == ty)
    {
        return Ok(Port {
            name,
            data_type,
            shape: shape.to_vec(),
            binding,
        });
    }
    bail!(
        Model,
        "tensor '{name}' is {}; inputs and outputs must be fp32, fp16, int8, int32, int64, uint8 or bool",
        outlet.dtype()
    )
}

/// Lets another thread end a session's run.
#[derive(Clone)]
pub struct Interrupter(Arc<RunOptions>);

impl Interrupter {
    /// Fails the run in progress after its present operator, and all later runs.
    pub fn interrupt(&self) {
        _ = self.0.terminate();
    }
}

/// A loaded model whose open sizes are not settled yet.
pub struct Graph(ort::session::Session);

impl Graph {
    /// `name` stands for the model in errors.
    pub fn from_bytes(bytes: &[u8], name: impl Display) -> Result<Self> {
        Self::loaded(session_builder()?.commit_from_memory(bytes), name)
    }

    /// External weights are mapped for the session's life, so they must be a private copy.
    pub fn from_file(path: &Path, name: impl Display) -> Result<Self> {
        Self::loaded(session_builder()?.commit_from_file(path), name)
    }

    fn loaded(outcome: ort::Result<ort::session::Session>, name: impl Display) -> Result<Self> {
        let graph = outcome.map(Self);
        graph.map_err(|cause| error!(Model, "ONNX Runtime cannot load {name}: {cause}"))
    }
}

fn session_builder() -> Result<SessionBuilder> {
    let (environment, _) = environment()?;
    ort::session::Session::builder(environment)
        .map_err(failure)?
        // Its errors reach the bus; it would print them too.
        .with_log_level(LogLevel::Fatal)
        .map_err(failure)?
        // Between runs, its threads would spin on the cores that the rest of the pipeline needs.
        .with_config_entry("session.force_spinning_stop", "1")
        .map_err(failure)
}

pub struct Session {
    pub interrupter: Interrupter,
    inner: ort::session::Session,
    signature: Signature,
    /// The inputs of the last run, kept while the batch size stays the same.
    inputs: Option<(usize, Vec<DynTensor>)>,
    /// How long the trial run of the smallest batch took.
    pub trial_time: Duration,
}

impl Session {
    pub fn new(graph: Graph, batch_size: usize, shape: PictureShape) -> Result<Self> {
        let Graph(inner) = graph;
        let ports = inner
            .inputs()
            .iter()
            .chain(inner.outputs())
            .enumerate()
            .map(|(binding, outlet)| port(outlet, binding));
        let mut inputs = ports.collect::<Result<Vec<_>>>()?;
        let outputs = inputs.split_off(inner.inputs().len());

        let picture = signature::picture_index(&inputs)?;
        let batches = Batches::of(&inputs[picture], batch_size);
        let inputs = signature::settle_inputs(&inputs, None, shape, batches)?;
        let signature = Signature {
            inputs,
            picture,
            outputs: Vec::new(),
            batches,
        };
        let mut session = Self {
            interrupter: Interrupter(Arc::new(RunOptions::new().map_err(failure)?)),
            inner,
            signature,
            inputs: None,
            trial_time: Duration::ZERO,
        };

        // Exporters often leave output sizes open, so one run finds them out.
        let began = Instant::now();
        let trial = session
            .run_raw(batches.least, |_| Ok(()))
            .map_err(|cause| cause.during("the trial inference"))?;
        session.trial_time = began.elapsed();
        let outputs = outputs.into_iter().zip(&trial).map(|(port, value)| {
            signature::settle_output(
                &Port {
                    shape: value.shape().to_vec(),
                    ..port
                },
                batches.least,
            )
        });
        session.signature = Signature::new(
            session.signature.inputs,
            picture,
            outputs.collect::<Result<_>>()?,
            batches,
        )?;
        Ok(session)
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Runs a batch. `fill` gets each input's bytes; the result is each output's bytes.
    pub fn run(
        &mut self,
        batch: usize,
        fill: impl FnOnce(&mut [&mut [u8]]) -> Result<()>,
    ) -> Result<Vec<Shared<u8>>> {
        let values = self.run_raw(batch, fill)?;
        let outputs = values.into_iter().zip(&self.signature.outputs).map(|(value, info)| {
            if value.shape().num_elements() != info.elements() * batch {
                bail!(
                    Model,
                    "output {info} came out as {:?} for a batch of {batch}: its size must not depend on the data, and it needs a batch dimension unless batch-size=1",
                    &value.shape()[..]
                );
            }
            let data = value.data_ptr().cast::<u8>();
            // SAFETY: the value owns this many bytes, and nothing else refers to it.
            Ok(unsafe { Shared::from_raw(data, info.bytes() * batch, Arc::new(value)) })
        });
        outputs.collect()
    }

    fn run_raw(
        &mut self,
        batch: usize,
        fill: impl FnOnce(&mut [&mut [u8]]) -> Result<()>,
    ) -> Result<Vec<DynTensor>> {
        let kept = self.inputs.take().filter(|(size, _)| *size == batch);
        let (_, tensors) = self.inputs.insert(match kept {
            Some(kept) => kept,
            None => (
                batch,
                self.signature
                    .inputs
                    .iter()
                    .map(|input| allocate(input, batch))
                    .collect::<Result<_>>()?,
            ),
        });
        let mut views: Vec<_> = tensors
            .iter_mut()
            .zip(&self.signature.inputs)
            .map(|(tensor, input)| bytes_of(tensor, input.info.data_type))
            .collect();
        fill(&mut views)?;
        let values: Vec<SessionInputValue> = tensors.iter().map(Into::into).collect();
        let outputs = self
            .inner
            .run_with_options(&values[..], &self.interrupter.0);
        outputs
            .map_err(failure)?
            .into_iter()
            .map(|(_, value)| value.downcast::<DynTensorValueType>().map_err(failure))
            .collect()
    }
}

fn allocate(input: &signature::Input, batch: usize) -> Result<DynTensor> {
    let data_type = input.info.data_type;
    let element = TYPES
        .iter()
        .find(|(_, known)| *known == data_type)
        .map_or(TensorElementType::Undefined, |pair| pair.0);
    let mut tensor =
        DynTensor::new(&Allocator::default(), element, input.shape(batch)).map_err(failure)?;
    bytes_of(&mut tensor, data_type).fill(0);
    Ok(tensor)
}

fn bytes_of(tensor: &mut DynTensor, data_type: DataType) -> &mut [u8] {
    let bytes = tensor.shape().num_elements() * data_type.size();
    // SAFETY: the tensor owns this many bytes of host memory, and no input is empty.
    unsafe { std::slice::from_raw_parts_mut(tensor.data_ptr_mut().cast(), bytes) }
}
