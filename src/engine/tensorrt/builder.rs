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
use super::recipe::{Recipe, Source};
use super::setup::Setup;
use super::sys::{self, Api, Bytes, Handle, Shape};
use crate::config::{Config, Precision};
use crate::deepstream::{self, InitParams};
use crate::engine::signature::{self, Batches, Port};
use crate::engine::{Loading, Notice};
use crate::error::{Error, Result, bail, error};
use crate::tensor::DataType;

const REPORT_EVERY: Duration = Duration::from_secs(1);

pub struct Built {
    pub plan: Vec<u8>,
    pub timings: Option<Vec<u8>>,
    /// The name that a custom model parser gave.
    pub model_name: Option<PathBuf>,
}

/// Turns TensorRT's progress calls, which may come from several threads, into notices.
struct Monitor<'a> {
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
        monitor.loading.notify(Notice::BuildStep(format!(
            "{phase}: step {} of {steps}",
            step + 1
        )));
    }
    !monitor.loading.is_cancelled()
}

struct Builder<'a> {
    tensorrt: &'static TensorRt,
    api: &'static Api,
    handle: Handle,
    config: &'a Config,
    loading: &'a Loading<'a>,
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        if !crate::cuda::is_lost() {
            // SAFETY: we own the builder.
            unsafe { (self.api.free_builder)(self.handle) };
        }
    }
}

/// `timings` is the timing cache of an earlier build, or empty.
pub fn build(recipe: &Recipe, config: &Config, timings: &[u8], loading: &Loading) -> Result<Built> {
    let tensorrt = TensorRt::get()?;
    let _setup = Setup::begin();
    let monitor = Monitor {
        loading,
        state: Mutex::new((HashMap::new(), Instant::now())),
    };
    let factory = tensorrt.factory("createInferBuilder_INTERNAL")?;
    // Custom builders may keep a pointer to these for as long as the builder lives.
    let parameters = match recipe.source {
        Source::Onnx(_) => None,
        _ => Some(InitParams::new(config, deepstream::abi_version()?)?),
    };
    let parameters_at = parameters
        .as_ref()
        .map_or(std::ptr::null(), InitParams::as_ptr);
    let handle = checked("createInferBuilder", || {
        let progress = sys::Progress(on_progress, (&raw const monitor).cast());
        // SAFETY: the timings are copied, and the monitor outlives the builder.
        let handle = unsafe { (tensorrt.api.new_builder)(factory, Bytes::new(timings), progress) };
        (!handle.is_null()).then_some(handle)
    })?;
    let builder = Builder {
        tensorrt,
        api: tensorrt.api,
        handle,
        config,
        loading,
    };
    let on_dla = builder.choose_device();
    builder.set_precision(recipe, true);

    let mut model_name = None;
    let plan = match &recipe.source {
        Source::Creator {
            function,
            takes_config,
            name,
        } => {
            let half = recipe.precision == Precision::Fp16;
            // SAFETY: the user's function has the prototype that its config key stands for.
            let create = |sink| unsafe {
                (builder.api.build_custom)(
                    handle,
                    *function,
                    *takes_config,
                    parameters_at,
                    half,
                    sink,
                )
            };
            checked("the custom engine creator", || sys::collect(create))
                .map_err(|cause| cause.during(name))
        }
        Source::Parser(function) => {
            builder.new_network(recipe)?;
            model_name = Some(builder.parse_custom(*function, parameters_at)?);
            builder.build_network(recipe, on_dla)
        }
        Source::Onnx(path) => {
            builder.new_network(recipe)?;
            builder.parse_onnx(path)?;
            builder.build_network(recipe, on_dla)
        }
    };
    if loading.is_cancelled() {
        return Err(Error::cancelled());
    }
    // SAFETY: the builder is alive.
    let timings = sys::collect(|sink| unsafe { (builder.api.save_timings)(handle, sink) });
    Ok(Built {
        plan: plan?,
        timings,
        model_name,
    })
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

impl Builder<'_> {
    fn choose_device(&self) -> bool {
        let (wanted, core) = (self.config.engine.enable_dla, self.config.engine.dla_core);
        // SAFETY: the builder is alive.
        let on_dla = wanted && unsafe { (self.api.use_dla)(self.handle, core as i32) };
        if wanted && !on_dla {
            self.loading.warn(format!("enable-dla has no effect: {} finds no DLA core {core} here, so the engine runs on the GPU", self.tensorrt));
        }
        on_dla
    }

    fn set_precision(&self, recipe: &Recipe, allow_fp16: bool) {
        if !recipe.strongly_typed {
            let fp16 = allow_fp16 && matches!(recipe.precision, Precision::Fp16 | Precision::Best);
            let int8 = matches!(recipe.precision, Precision::Int8 | Precision::Best);
            // SAFETY: the builder is alive, and copies the calibration cache.
            unsafe {
                (self.api.set_precision)(self.handle, fp16, int8, Bytes::new(&recipe.calibration))
            };
        }
    }

    fn new_network(&self, recipe: &Recipe) -> Result<()> {
        // SAFETY: the builder is alive.
        checked("createNetworkV2", || {
            unsafe { (self.api.new_network)(self.handle, recipe.strongly_typed) }.then_some(())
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

    fn parse_custom(&self, function: *mut c_void, parameters: *const c_void) -> Result<PathBuf> {
        // SAFETY: the builder has a network, and keeps the parser that owns the returned name.
        checked("NvDsInferCreateModelParser", || unsafe {
            let name = (self.api.parse_custom)(self.handle, function, parameters);
            (!name.is_null())
                .then(|| std::ffi::OsStr::from_bytes(CStr::from_ptr(name).to_bytes()).into())
        })
    }

    fn build_network(&self, recipe: &Recipe, on_dla: bool) -> Result<Vec<u8>> {
        self.set_profile(on_dla)?;
        self.set_layers(recipe, on_dla)?;
        // SAFETY: the builder has a network.
        let attempt = || {
            checked("buildSerializedNetwork", || {
                sys::collect(|sink| unsafe { (self.api.build)(self.handle, sink) })
            })
        };
        match attempt() {
            Err(cause)
                if recipe.precision == Precision::Fp16
                    && !recipe.strongly_typed
                    && !self.loading.is_cancelled() =>
            {
                self.loading.warn(format!(
                    "the fp16 build failed, so the engine is built in fp32: {cause}"
                ));
                self.set_precision(recipe, false);
                attempt()
            }
            outcome => outcome,
        }
    }

    fn set_profile(&self, on_dla: bool) -> Result<()> {
        let ports: Vec<_> = (0..)
            .map_while(|binding| {
                let mut shape = Shape::default();
                // SAFETY: the builder has a network, which owns the returned name.
                let name = unsafe {
                    let name = (self.api.network_input)(self.handle, binding as i32, &mut shape);
                    (!name.is_null())
                        .then(|| CStr::from_ptr(name).to_string_lossy().into_owned())?
                };
                // The type only matters to the size limit here, which loading checks exactly.
                Some(Port {
                    name,
                    data_type: DataType::U8,
                    shape: shape.dims(),
                    binding,
                })
            })
            .collect();
        let batches = Batches::of(
            &ports[signature::picture_index(&ports)?],
            self.config.engine.batch_size as usize,
        );
        let least = if on_dla { batches.most } else { batches.least };
        let inputs = signature::settle_inputs(&ports, None, (&self.config.input).into(), batches)?;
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

    fn set_layers(&self, recipe: &Recipe, on_dla: bool) -> Result<()> {
        let code = |data_type| {
            if recipe.strongly_typed {
                -1
            } else {
                type_code(data_type)
            }
        };
        for entry in &self.config.engine.output_io_formats {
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
        for entry in &self.config.engine.layer_precisions {
            let name = c_string(entry.layer.as_bytes())?;
            // SAFETY: the builder has a network.
            if !unsafe {
                (self.api.set_layer)(
                    self.handle,
                    name.as_ptr(),
                    code(entry.data_type),
                    entry.on_dla && on_dla,
                )
            } {
                self.loading.warn(format!(
                    "layer-device-precision names '{}', which is not a layer of the model",
                    entry.layer
                ));
            } else if entry.on_dla && !on_dla {
                self.loading.warn(format!(
                    "layer-device-precision: '{}' runs on the GPU, as no DLA is in use",
                    entry.layer
                ));
            }
        }
        Ok(())
    }
}
