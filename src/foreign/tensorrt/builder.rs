//! TensorRT's builder, and the network that it makes a plan from.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::dla;
use super::engine::type_code;
use super::library::TensorRt;
use super::log::checked;
use super::sys::{self, Api, Bytes, Handle, Shape};
use crate::foreign::cuda;
use crate::foreign::custom::{EngineCreator, ModelParser};
use crate::foreign::deepstream::InitParams;
use crate::values::error::{Result, error};
use crate::values::signature::Port;
use crate::values::tensor::DataType;

/// The adapter's type code that leaves a tensor or layer with its own type.
const OWN_TYPE: i32 = -1;

/// Follows a build. TensorRT calls it from any of its threads.
pub trait BuildMonitor: Sync {
    fn phase_started(&self, phase: &str, steps: i32);
    fn step_done(&self, phase: &str, step: i32);
    fn is_cancelled(&self) -> bool;
}

/// Gives a monitor an address that fits a C pointer.
struct MonitorSlot<'a>(&'a dyn BuildMonitor);

/// # Safety
/// `monitor` must point to a [`MonitorSlot`], and `phase` to a C string.
unsafe extern "C" fn on_progress(
    monitor: *const c_void,
    phase: *const c_char,
    step: i32,
    steps: i32,
) -> bool {
    // SAFETY: by the caller.
    let monitor = unsafe { (*monitor.cast::<MonitorSlot>()).0 };
    // SAFETY: by the caller.
    let phase = unsafe { CStr::from_ptr(phase) }.to_string_lossy();
    if step < 0 {
        monitor.phase_started(&phase, steps);
    } else {
        monitor.step_done(&phase, step);
    }
    !monitor.is_cancelled()
}

fn c_string(bytes: &[u8]) -> Result<CString> {
    CString::new(bytes).map_err(|_| {
        let name = String::from_utf8_lossy(bytes);
        error!(Config, "the name {name:?} contains a NUL")
    })
}

/// A builder and its settings. It builds for the device whose context is current.
pub struct Builder<'a> {
    api: &'static Api,
    handle: Handle,
    /// Custom builders may keep a pointer to these for as long as the builder lives.
    parameters: Option<InitParams>,
    /// TensorRT holds its address.
    _monitor: Box<MonitorSlot<'a>>,
}

impl<'a> Builder<'a> {
    /// `timings` is what [`Self::timings`] gave after an earlier build, or empty.
    pub fn new(timings: &[u8], monitor: &'a dyn BuildMonitor) -> Result<Self> {
        let tensorrt = TensorRt::get()?;
        let factory = tensorrt.factory("createInferBuilder_INTERNAL")?;
        let monitor = Box::new(MonitorSlot(monitor));
        let handle = checked("createInferBuilder", || {
            let progress = sys::Progress(on_progress, (&raw const *monitor).cast());
            let timings = Bytes::new(timings);
            // SAFETY: the timings are copied, and the monitor outlives the builder.
            let handle = unsafe { (tensorrt.api.new_builder)(factory, timings, progress) };
            (!handle.is_null()).then_some(handle)
        })?;
        Ok(Self {
            api: tensorrt.api,
            handle,
            parameters: None,
            _monitor: monitor,
        })
    }

    /// Returns false where the machine has no DLA.
    pub fn use_dla(&self, core: u32) -> Result<bool> {
        // SAFETY: the builder is alive.
        dla::is_usable(core, unsafe {
            (self.api.use_dla)(self.handle, core as i32)
        })
    }

    /// `calibration` is an int8 calibration cache, or empty.
    pub fn set_precision(&self, fp16: bool, int8: bool, calibration: &[u8]) {
        // SAFETY: the builder is alive, and copies the calibration cache.
        unsafe { (self.api.set_precision)(self.handle, fp16, int8, Bytes::new(calibration)) };
    }

    /// The timing cache, which shortens later builds.
    pub fn timings(&self) -> Option<Vec<u8>> {
        // SAFETY: the builder is alive.
        sys::collect(|sink| unsafe { (self.api.save_timings)(self.handle, sink) })
    }

    pub fn parse_onnx(self, path: &Path, strongly_typed: bool) -> Result<Network<'a>> {
        self.new_network(strongly_typed)?;
        let factory = TensorRt::get()?.onnx_parser_factory()?;
        let name = c_string(path.as_os_str().as_bytes())?;
        checked("the ONNX parser", || {
            // SAFETY: the builder has a network, and the factory is of this TensorRT.
            unsafe { (self.api.parse_onnx)(self.handle, factory, name.as_ptr()) }.then_some(())
        })?;
        Ok(Network { builder: self })
    }

    /// The network, and the name that the parser gives the model.
    pub fn parse_custom(
        mut self,
        parser: ModelParser,
        parameters: InitParams,
        strongly_typed: bool,
    ) -> Result<(Network<'a>, PathBuf)> {
        self.new_network(strongly_typed)?;
        let parameters = self.parameters.insert(parameters).as_ptr();
        let name = checked("NvDsInferCreateModelParser", || {
            // SAFETY: the builder has a network, and keeps the parameters.
            let name = unsafe { (self.api.parse_custom)(self.handle, parser.raw(), parameters) };
            // SAFETY: the builder keeps the parser, which owns this C string.
            let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
            Some(OsStr::from_bytes(name.to_bytes()).into())
        })?;
        Ok((Network { builder: self }, name))
    }

    /// The plan that a custom library builds, and the timing cache after that.
    pub fn create(
        mut self,
        creator: EngineCreator,
        parameters: InitParams,
        fp16: bool,
    ) -> Result<(Vec<u8>, Option<Vec<u8>>)> {
        let parameters = self.parameters.insert(parameters).as_ptr();
        let function = creator.raw();
        let takes_config = creator.takes_config();
        // SAFETY: a creator knows its prototype, and the builder keeps the parameters.
        let create = |sink| unsafe {
            (self.api.build_custom)(self.handle, function, takes_config, parameters, fp16, sink)
        };
        let plan = checked("the custom engine creator", || sys::collect(create))?;
        Ok((plan, self.timings()))
    }

    fn new_network(&self, strongly_typed: bool) -> Result<()> {
        checked("createNetworkV2", || {
            // SAFETY: the builder is alive.
            unsafe { (self.api.new_network)(self.handle, strongly_typed) }.then_some(())
        })
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        if !cuda::is_lost() {
            // SAFETY: we own the builder.
            unsafe { (self.api.free_builder)(self.handle) };
        }
    }
}

/// A builder that has read a model.
pub struct Network<'a> {
    builder: Builder<'a>,
}

impl<'a> Network<'a> {
    pub fn builder(&self) -> &Builder<'a> {
        &self.builder
    }

    pub fn inputs(&self) -> Vec<Port> {
        (0..).map_while(|binding| self.input(binding)).collect()
    }

    fn input(&self, binding: usize) -> Option<Port> {
        let Builder { api, handle, .. } = self.builder;
        let mut shape = Shape::default();
        // SAFETY: the builder has a network.
        let name = unsafe { (api.network_input)(handle, binding as i32, &mut shape) };
        // SAFETY: the network owns this C string.
        let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
        Some(Port {
            name: name.to_string_lossy().into_owned(),
            // The type only matters to the size limit here, which loading checks exactly.
            data_type: DataType::U8,
            shape: shape.dims(),
            binding,
        })
    }

    /// Leaves the first size open in each input where it is `fixed`.
    pub fn open_batch(&self, fixed: i64) {
        let Builder { api, handle, .. } = self.builder;
        let inputs = self.inputs();
        for port in inputs.iter().filter(|it| it.shape.first() == Some(&fixed)) {
            let open = Shape::new(&[&[-1], &port.shape[1..]].concat());
            // SAFETY: the builder has a network with this input.
            unsafe { (api.set_input_dimensions)(handle, port.binding as i32, &open) };
        }
    }

    /// The range of an input's shapes. The engine is tuned for the largest.
    pub fn set_profile(&self, input: &str, least: &[i64], most: &[i64]) -> Result<()> {
        let Builder { api, handle, .. } = self.builder;
        let name = c_string(input.as_bytes())?;
        let [least, most] = [least, most].map(Shape::new);
        checked("setDimensions", || {
            // SAFETY: the builder is alive.
            unsafe { (api.set_profile)(handle, name.as_ptr(), &least, &most) }.then_some(())
        })
    }

    /// `format` is an `nvinfer1::TensorFormat`. Returns false where there is no such output.
    pub fn set_output_format(
        &self,
        output: &str,
        data_type: Option<DataType>,
        format: u32,
    ) -> Result<bool> {
        assert!(format < u32::BITS, "the adapter makes a bit mask of it");
        let Builder { api, handle, .. } = self.builder;
        let name = c_string(output.as_bytes())?;
        let code = data_type.map_or(OWN_TYPE, type_code);
        // SAFETY: the builder has a network.
        Ok(unsafe { (api.set_output_format)(handle, name.as_ptr(), code, format) })
    }

    /// Returns false where there is no such layer.
    pub fn set_layer(
        &self,
        layer: &str,
        precision: Option<DataType>,
        on_dla: bool,
    ) -> Result<bool> {
        let Builder { api, handle, .. } = self.builder;
        let name = c_string(layer.as_bytes())?;
        let code = precision.map_or(OWN_TYPE, type_code);
        // SAFETY: the builder has a network.
        Ok(unsafe { (api.set_layer)(handle, name.as_ptr(), code, on_dla) })
    }

    /// How many layers the DLA can run, and how many there are.
    pub fn layers_for_dla(&self) -> (i32, i32) {
        let Builder { api, handle, .. } = self.builder;
        let mut on_dla = 0;
        // SAFETY: the builder has a network.
        let all = unsafe { (api.count_layers)(handle, &mut on_dla) };
        (on_dla, all)
    }

    /// The plan.
    pub fn build(&self) -> Result<Vec<u8>> {
        let Builder { api, handle, .. } = self.builder;
        checked("buildSerializedNetwork", || {
            // SAFETY: the builder has a network.
            sys::collect(|sink| unsafe { (api.build)(handle, sink) })
        })
    }
}
