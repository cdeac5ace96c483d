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

use crate::foreign::exit;
use crate::foreign::library::Library;
use crate::values::error::{Error, Result, bail, error};
use crate::values::log::LOAD;
use crate::values::signature::{self, Batches, PictureShape, Port, Signature};
use crate::values::tensor::{DataType, Shared, TensorInfo};
use crate::values::varying;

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
        gst::debug!(LOAD, "Using ONNX Runtime at {}", path.display());
        exit::stay_ahead_of(&path);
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
        "tensor '{name}' is {}; inputs and outputs must be fp32, fp16, int8, int32, int64, \
         uint8 or bool",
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

    /// # Safety
    /// Files of external weights are mapped, so they must not change while the session lives.
    pub unsafe fn from_file(path: &Path, name: impl Display) -> Result<Self> {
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
    /// `may_vary` says that the graph has nodes whose outputs have as many values as the data says.
    pub fn new(
        graph: Graph,
        batch_size: usize,
        shape: PictureShape,
        may_vary: bool,
    ) -> Result<Self> {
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
        session.settle_outputs(outputs, may_vary)?;
        Ok(session)
    }

    /// Exporters often leave output sizes open, so one run finds them out.
    fn settle_outputs(&mut self, declared: Vec<Port>, may_vary: bool) -> Result<()> {
        let Signature {
            picture, batches, ..
        } = self.signature;
        let began = Instant::now();
        let trial = self
            .run_raw(batches.least, |_| Ok(()))
            .map_err(|cause| cause.during("the trial inference"))?;
        self.trial_time = began.elapsed();
        let tried = Vec::from_iter(trial.iter().map(|value| value.shape().to_vec()));
        let (outputs, batches) = describe_outputs(declared, tried, batches, may_vary)?;
        self.signature = Signature::new(self.signature.inputs.clone(), picture, outputs, batches)?;
        Ok(())
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Runs a batch. `fill` gets each input's bytes; the result is each output, with one item's description.
    pub fn run(
        &mut self,
        batch: usize,
        fill: impl FnOnce(&mut [&mut [u8]]) -> Result<()>,
    ) -> Result<Vec<(Arc<TensorInfo>, Shared<u8>)>> {
        let values = self.run_raw(batch, fill)?;
        let outputs = values.into_iter().zip(&self.signature.outputs);
        outputs
            .map(|(value, info)| output(value, info, batch))
            .collect()
    }

    fn run_raw(
        &mut self,
        batch: usize,
        fill: impl FnOnce(&mut [&mut [u8]]) -> Result<()>,
    ) -> Result<Vec<DynTensor>> {
        let mut inputs = self.take_inputs(batch)?;
        let mut views: Vec<_> = inputs.iter_mut().map(bytes_of).collect();
        fill(&mut views)?;
        let values: Vec<SessionInputValue> = inputs.iter().map(Into::into).collect();
        let outputs: Vec<DynTensor> = self
            .inner
            .run_with_options(&values[..], &self.interrupter.0)
            .map_err(failure)?
            .into_iter()
            .map(|(_, value)| value.downcast::<DynTensorValueType>().map_err(failure))
            .collect::<Result<_>>()?;
        drop(values);
        // A model may hand an input out as an output, which the next run must not overwrite.
        let is_output =
            |input: &DynTensor| outputs.iter().any(|it| it.data_ptr() == input.data_ptr());
        if !inputs.iter().any(is_output) {
            self.inputs = Some((batch, inputs));
        }
        Ok(outputs)
    }

    /// The last run's input tensors if they have this batch size, and otherwise new ones.
    fn take_inputs(&mut self, batch: usize) -> Result<Vec<DynTensor>> {
        if let Some((size, tensors)) = self.inputs.take()
            && size == batch
        {
            return Ok(tensors);
        }
        let inputs = self.signature.inputs.iter();
        inputs.map(|input| allocate(input, batch)).collect()
    }
}

/// Describes the outputs by their shapes in the trial run, and gives the batches that they allow.
fn describe_outputs(
    ports: Vec<Port>,
    tried: Vec<Vec<i64>>,
    mut batches: Batches,
    may_vary: bool,
) -> Result<(Vec<Arc<TensorInfo>>, Batches)> {
    let mut axes = vec![None; ports.len()];
    let has_empty_output = tried.iter().any(|shape| shape.contains(&0));
    if may_vary && (batches.least == 1 || has_empty_output) {
        axes = varying::rows_axes(&ports, &tried);
    }
    let mut outputs = Vec::new();
    for ((port, shape), axis) in ports.into_iter().zip(tried).zip(axes) {
        let port = Port { shape, ..port };
        if let Some(axis) = axis {
            batches = varying::single_items(batches, &port.name)?;
            outputs.push(varying::settle(&port, axis, None)?);
        } else {
            batches = signature::batches_allowed_by(&port, batches)?;
            outputs.push(signature::settle_output(&port, batches.least)?);
        }
    }
    Ok((outputs, batches))
}

fn output(
    value: DynTensor,
    info: &Arc<TensorInfo>,
    batch: usize,
) -> Result<(Arc<TensorInfo>, Shared<u8>)> {
    let info = if info.varies() {
        varying::as_run(info, value.shape())?
    } else {
        info.clone()
    };
    let bytes = byte_count(&value);
    if bytes != info.bytes() * batch {
        bail!(
            Model,
            "output {info} came out as {:?} for a batch of {batch}. It needs a batch dimension \
             unless batch-size=1, and only its number of rows may depend on the data",
            &value.shape()[..]
        );
    }
    if bytes == 0 {
        return Ok((info, Shared::aligned(&[])));
    }
    let data = value.data_ptr().cast::<u8>();
    // SAFETY: the value owns this many bytes, and no later run writes to them.
    Ok((info, unsafe {
        Shared::from_raw(data, bytes, Arc::new(value))
    }))
}

fn allocate(input: &signature::Input, batch: usize) -> Result<DynTensor> {
    let data_type = input.info.data_type;
    let element = TYPES
        .iter()
        .find(|(_, known)| *known == data_type)
        .map_or(TensorElementType::Undefined, |pair| pair.0);
    let mut tensor =
        DynTensor::new(&Allocator::default(), element, input.shape(batch)).map_err(failure)?;
    bytes_of(&mut tensor).fill(0);
    Ok(tensor)
}

/// 0 for a type that is not among [`TYPES`].
fn byte_count(tensor: &DynTensor) -> usize {
    let element = tensor.dtype().tensor_type();
    let known = TYPES.iter().find(|(known, _)| Some(*known) == element);
    known.map_or(0, |(_, it)| tensor.shape().num_elements() * it.size())
}

fn bytes_of(tensor: &mut DynTensor) -> &mut [u8] {
    let bytes = byte_count(tensor);
    if bytes == 0 {
        return &mut [];
    }
    // SAFETY: the tensor owns this many bytes of host memory.
    unsafe { std::slice::from_raw_parts_mut(tensor.data_ptr_mut().cast(), bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A protobuf field that holds `parts`, which have under 128 bytes.
    fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
        let content = parts.concat();
        [&[number << 3 | 2, content.len() as u8], &content[..]].concat()
    }

    /// A model without nodes, whose output is its input: one picture of 3x2x2 floats.
    fn passing_its_input_on() -> Session {
        let dims = [1, 3, 2, 2].map(|size| field(1, &[&[8, size]])).concat();
        let tensor_type = field(1, &[&[8, 1], &field(2, &[&dims])]);
        let value = [field(1, &[b"x"]), field(2, &[&tensor_type])].concat();
        let graph = [
            field(2, &[b"g"]),
            field(11, &[&value]),
            field(12, &[&value]),
        ]
        .concat();
        let model = [vec![8, 8], field(7, &[&graph]), field(8, &[&[16, 13]])].concat();
        let graph = Graph::from_bytes(&model, "the model").unwrap();
        Session::new(graph, 1, PictureShape::default(), false).unwrap()
    }

    #[test]
    fn an_output_that_is_also_an_input_outlasts_the_next_run() {
        let mut session = passing_its_input_on();
        let mut run = |byte| {
            let fill = |inputs: &mut [&mut [u8]]| {
                inputs[0].fill(byte);
                Ok(())
            };
            session.run(1, fill).unwrap().remove(0).1
        };
        let first = run(1);
        let second = run(2);
        assert_eq!(*first, [1; 48]);
        assert_eq!(*second, [2; 48]);
    }
}
