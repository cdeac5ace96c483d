//! Builds a plan from an ONNX file or through a custom library.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::engine::type_code;
use super::library::TensorRt;
use super::log::checked;
use super::recipe::{Flags, Recipe, Source};
use super::setup::Setup;
use super::sys::{self, Api, Bytes, Handle, Shape};
use crate::description::config::{Config, Precision};
use crate::foreign::cuda::{self, Device};
use crate::foreign::deepstream::{self, InitParams};
use crate::inference::engine::signature::{self, Batches, Port};
use crate::inference::engine::{Loading, Notice};
use crate::values::error::{Error, Result, bail, error};
use crate::values::tensor::DataType;

const REPORT_EVERY: Duration = Duration::from_secs(1);

pub struct Built {
    pub plan: Vec<u8>,
    pub timings: Option<Vec<u8>>,
    /// The name that a custom model parser gave.
    pub model_name: Option<PathBuf>,
}

/// Turns TensorRT's progress calls, which may come from several threads, into notices.
struct Monitor<'a> {
    device: Device,
    loading: &'a Loading<'a>,
    /// The steps of each phase, and the time of the last notice.
    state: Mutex<(HashMap<String, i32>, Instant)>,
}

unsafe extern "C" fn on_progress(
    monitor: *const c_void,
    phase: *const c_char,
    step: i32,
    steps: i32,
) -> bool {
    // SAFETY: the monitor outlives the builder, and TensorRT passes a C string.
    let (monitor, phase) = unsafe {
        (
            &*monitor.cast::<Monitor>(),
            CStr::from_ptr(phase).to_string_lossy(),
        )
    };
    let (phases, last) = &mut *monitor.state.lock();
    if step < 0 {
        phases.insert(phase.into_owned(), steps);
    } else if last.elapsed() >= REPORT_EVERY {
        *last = Instant::now();
        let steps = phases.get(&*phase).copied().unwrap_or_default();
        let _for_handlers = monitor.device.enter_primary();
        monitor.loading.notify(Notice::BuildStep(format!(
            "{phase}: step {} of {steps}",
            step + 1
        )));
    }
    !monitor.loading.is_cancelled()
}

/// One engine to build.
pub struct Order<'a> {
    pub recipe: &'a Recipe,
    pub config: &'a Config,
    pub device: Device,
    /// The timing cache of an earlier build, or empty.
    pub timings: &'a [u8],
    pub loading: &'a Loading<'a>,
}

impl Order<'_> {
    /// As in nvinfer, a model with a fixed batch that is too small is built for the batch that is
    /// asked for. That plan is kept if `vet` accepts it; otherwise the model's own batch stays.
    pub fn build(&self, vet: impl FnOnce(&[u8]) -> Result<()>) -> Result<Built> {
        let _setup = Setup::begin();
        let _current = self.device.enter()?;
        let built = self.build_in_context(vet);
        if self.loading.is_cancelled() {
            return Err(Error::cancelled());
        }
        built
    }

    fn build_in_context(&self, vet: impl FnOnce(&[u8]) -> Result<()>) -> Result<Built> {
        let builder = Builder::new(self)?;
        let Some(fixed) = builder.open_batch()? else {
            return builder.build_as_declared();
        };
        let opened = builder.build_network().and_then(|plan| {
            vet(&plan)?;
            Ok(builder.finish(plan))
        });
        drop(builder);
        match opened {
            Err(cause) if !self.loading.is_cancelled() && !cuda::is_lost() => {
                let _for_handlers = self.device.enter_primary()?;
                self.loading.info(format!(
                    "The model keeps its batch of {fixed}, as it does not work with a larger one: {cause}"
                ));
            }
            outcome => return outcome,
        }
        Builder::new(self)?.build_as_declared()
    }
}

struct Builder<'a> {
    tensorrt: &'static TensorRt,
    api: &'static Api,
    handle: Handle,
    order: &'a Order<'a>,
    on_dla: bool,
    /// The name that a custom model parser gave.
    model_name: Option<PathBuf>,
    /// Custom builders may keep a pointer to these for as long as the builder lives.
    parameters: Option<InitParams>,
    _monitor: Box<Monitor<'a>>,
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        if !cuda::is_lost() {
            // SAFETY: we own the builder.
            unsafe { (self.api.free_builder)(self.handle) };
        }
    }
}

fn c_string(bytes: &[u8]) -> Result<CString> {
    CString::new(bytes).map_err(|_| {
        error!(
            Config,
            "the name {:?} contains a NUL",
            String::from_utf8_lossy(bytes)
        )
    })
}

impl<'a> Builder<'a> {
    /// A builder with its network, unless a custom creator is to make that.
    fn new(order: &'a Order<'a>) -> Result<Self> {
        let tensorrt = TensorRt::get()?;
        let factory = tensorrt.factory("createInferBuilder_INTERNAL")?;
        let monitor = Box::new(Monitor {
            device: order.device,
            loading: order.loading,
            state: Mutex::new((HashMap::new(), Instant::now())),
        });
        let parameters = match order.recipe.source {
            Source::Onnx(_) => None,
            _ => Some(InitParams::new(order.config, deepstream::abi_version()?)?),
        };
        let handle = checked("createInferBuilder", || {
            let progress = sys::Progress(on_progress, (&raw const *monitor).cast());
            let timings = Bytes::new(order.timings);
            // SAFETY: the timings are copied, and the monitor outlives the builder.
            let handle = unsafe { (tensorrt.api.new_builder)(factory, timings, progress) };
            (!handle.is_null()).then_some(handle)
        })?;
        let mut builder = Self {
            tensorrt,
            api: tensorrt.api,
            handle,
            order,
            on_dla: false,
            model_name: None,
            parameters,
            _monitor: monitor,
        };
        builder.on_dla = builder.choose_device();
        builder.set_precision(order.recipe.flags());
        match &order.recipe.source {
            Source::Creator { .. } => {}
            Source::Parser(function) => {
                builder.new_network()?;
                builder.model_name = Some(builder.parse_custom(*function)?);
            }
            Source::Onnx(path) => {
                builder.new_network()?;
                builder.parse_onnx(path)?;
            }
        }
        Ok(builder)
    }

    /// A bus handler may run at once, and is the user's code.
    fn warn(&self, text: String) {
        let _for_handlers = self.order.device.enter_primary();
        self.order.loading.warn(text);
    }

    fn parameters(&self) -> *const c_void {
        let parameters = self.parameters.as_ref();
        parameters.map_or(std::ptr::null(), InitParams::as_ptr)
    }

    fn finish(&self, plan: Vec<u8>) -> Built {
        // SAFETY: the builder is alive.
        let timings = sys::collect(|sink| unsafe { (self.api.save_timings)(self.handle, sink) });
        Built {
            plan,
            timings,
            model_name: self.model_name.clone(),
        }
    }

    fn choose_device(&self) -> bool {
        let engine = &self.order.config.engine;
        let core = engine.dla_core;
        // SAFETY: the builder is alive.
        let on_dla = engine.enable_dla && unsafe { (self.api.use_dla)(self.handle, core as i32) };
        if engine.enable_dla && !on_dla {
            self.warn(format!(
                "enable-dla has no effect: {} finds no DLA core {core} here, so the engine runs \
                 on the GPU",
                self.tensorrt
            ));
        }
        on_dla
    }

    fn set_precision(&self, Flags { fp16, int8 }: Flags) {
        let recipe = self.order.recipe;
        if !recipe.strongly_typed {
            let calibration = Bytes::new(&recipe.calibration);
            // SAFETY: the builder is alive, and copies the calibration cache.
            unsafe { (self.api.set_precision)(self.handle, fp16, int8, calibration) };
        }
    }

    fn new_network(&self) -> Result<()> {
        let strongly_typed = self.order.recipe.strongly_typed;
        // SAFETY: the builder is alive.
        checked("createNetworkV2", || {
            unsafe { (self.api.new_network)(self.handle, strongly_typed) }.then_some(())
        })
    }

    fn parse_onnx(&self, path: &Path) -> Result<()> {
        let (factory, name) = (
            self.tensorrt.onnx_parser_factory()?,
            c_string(path.as_os_str().as_bytes())?,
        );
        // SAFETY: the builder has a network.
        checked("the ONNX parser", || {
            unsafe { (self.api.parse_onnx)(self.handle, factory, name.as_ptr()) }.then_some(())
        })
    }

    fn parse_custom(&self, function: *mut c_void) -> Result<PathBuf> {
        // SAFETY: the builder has a network, and keeps the parser that owns the returned name.
        checked("NvDsInferCreateModelParser", || unsafe {
            let name = (self.api.parse_custom)(self.handle, function, self.parameters());
            (!name.is_null())
                .then(|| std::ffi::OsStr::from_bytes(CStr::from_ptr(name).to_bytes()).into())
        })
    }

    /// Opens a fixed batch that is smaller than `batch-size`, and returns it.
    fn open_batch(&self) -> Result<Option<i64>> {
        if matches!(self.order.recipe.source, Source::Creator { .. }) {
            return Ok(None);
        }
        let ports = self.inputs();
        let picture = &ports[signature::picture_index(&ports)?];
        let too_small = 1..i64::from(self.order.config.engine.batch_size);
        let Some(&fixed) = picture.shape.first().filter(|it| too_small.contains(*it)) else {
            return Ok(None);
        };
        for port in ports.iter().filter(|it| it.shape.first() == Some(&fixed)) {
            let open = Shape::new(&[&[-1], &port.shape[1..]].concat());
            // SAFETY: the builder has a network with this input.
            unsafe { (self.api.set_input_dimensions)(self.handle, port.binding as i32, &open) };
        }
        Ok(Some(fixed))
    }

    fn build_as_declared(&self) -> Result<Built> {
        let Order {
            recipe, loading, ..
        } = self.order;
        if let Source::Creator {
            function,
            takes_config,
            name,
        } = &recipe.source
        {
            let plan = self.create(*function, *takes_config);
            return Ok(self.finish(plan.map_err(|cause| cause.during(name))?));
        }
        self.describe_build()?;
        let may_retry = recipe.precision == Precision::Fp16 && !recipe.strongly_typed;
        let plan = match self.serialize() {
            Err(cause) if may_retry && !loading.is_cancelled() => {
                self.warn(format!(
                    "the fp16 build failed, so the engine is built in fp32: {cause}"
                ));
                self.set_precision(Flags {
                    fp16: false,
                    int8: false,
                });
                self.serialize()?
            }
            outcome => outcome?,
        };
        Ok(self.finish(plan))
    }

    fn create(&self, function: *mut c_void, takes_config: bool) -> Result<Vec<u8>> {
        let half = self.order.recipe.precision == Precision::Fp16;
        let parameters = self.parameters();
        // SAFETY: the user's function has the prototype that its config key stands for.
        let create = |sink| unsafe {
            (self.api.build_custom)(self.handle, function, takes_config, parameters, half, sink)
        };
        checked("the custom engine creator", || sys::collect(create))
    }

    fn build_network(&self) -> Result<Vec<u8>> {
        self.describe_build()?;
        self.serialize()
    }

    fn describe_build(&self) -> Result<()> {
        self.set_profile()?;
        self.set_layers()
    }

    fn serialize(&self) -> Result<Vec<u8>> {
        // SAFETY: the builder has a network.
        checked("buildSerializedNetwork", || {
            sys::collect(|sink| unsafe { (self.api.build)(self.handle, sink) })
        })
    }

    fn inputs(&self) -> Vec<Port> {
        let input = |binding| {
            let mut shape = Shape::default();
            // SAFETY: the builder has a network, which owns the returned name.
            let name = unsafe {
                let name = (self.api.network_input)(self.handle, binding as i32, &mut shape);
                (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned())?
            };
            // The type only matters to the size limit here, which loading checks exactly.
            Some(Port {
                name,
                data_type: DataType::U8,
                shape: shape.dims(),
                binding,
            })
        };
        (0..).map_while(input).collect()
    }

    fn set_profile(&self) -> Result<()> {
        let config = self.order.config;
        let ports = self.inputs();
        let batches = Batches::of(
            &ports[signature::picture_index(&ports)?],
            config.engine.batch_size as usize,
        );
        let least = if self.on_dla {
            batches.most
        } else {
            batches.least
        };
        let inputs = signature::settle_inputs(&ports, None, (&config.input).into(), batches)?;
        for input in inputs.iter().filter(|input| input.is_dynamic) {
            let name = c_string(input.info.name.as_bytes())?;
            let [least, most] = [least, batches.most].map(|batch| Shape::new(&input.shape(batch)));
            // SAFETY: the builder is alive.
            checked("setDimensions", || {
                unsafe { (self.api.set_profile)(self.handle, name.as_ptr(), &least, &most) }
                    .then_some(())
            })?;
        }
        Ok(())
    }

    fn set_layers(&self) -> Result<()> {
        let Order { recipe, config, .. } = self.order;
        let code = |data_type| {
            if recipe.strongly_typed {
                -1
            } else {
                type_code(data_type)
            }
        };
        for entry in &config.engine.output_io_formats {
            let name = c_string(entry.tensor.as_bytes())?;
            // SAFETY: the builder has a network.
            if !unsafe {
                (self.api.set_output_format)(
                    self.handle,
                    name.as_ptr(),
                    code(entry.data_type),
                    entry.format,
                )
            } {
                bail!(
                    Config,
                    "output-io-formats names '{}', which is not an output of the model",
                    entry.tensor
                );
            }
        }
        for entry in &config.engine.layer_precisions {
            let name = c_string(entry.layer.as_bytes())?;
            // SAFETY: the builder has a network.
            if !unsafe {
                (self.api.set_layer)(
                    self.handle,
                    name.as_ptr(),
                    code(entry.data_type),
                    entry.on_dla && self.on_dla,
                )
            } {
                self.warn(format!(
                    "layer-device-precision names '{}', which is not a layer of the model",
                    entry.layer
                ));
            } else if entry.on_dla && !self.on_dla {
                self.warn(format!(
                    "layer-device-precision: '{}' runs on the GPU, as no DLA is in use",
                    entry.layer
                ));
            }
        }
        Ok(())
    }
}
