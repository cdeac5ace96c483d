//! What this machine offers for inference, in words.

use std::path::PathBuf;

use crate::foreign::cuda::{self, Device};
use crate::foreign::onnxruntime;
use crate::foreign::tensorrt::{self, TensorRt};
use crate::inference::engine::cache::Cache;
use crate::values::error::{Result, bail};

/// The library's file.
pub fn onnx_runtime() -> Result<String> {
    Ok(onnxruntime::library_path()?.display().to_string())
}

/// Never 0.
pub fn gpu_count() -> Result<u32> {
    let count = Device::count()?;
    if count == 0 {
        bail!(Library, "the driver finds none");
    }
    Ok(count)
}

pub fn gpu(ordinal: u32) -> Result<String> {
    let device = Device::open(ordinal)?;
    let info = device.info()?;
    let (free, total) = device.memory()?;
    Ok(format!(
        "{}, compute capability {}.{}, {} of {} MiB free, driver for CUDA {}.{}",
        info.name,
        info.capability / 10,
        info.capability % 10,
        free >> 20,
        total >> 20,
        info.driver / 1000,
        info.driver % 1000 / 10
    ))
}

/// The kind of context that models get on the first GPU.
pub fn cuda_context() -> Option<&'static str> {
    Some(Device::open(0).ok()?.context_kind().description())
}

/// Its version and file.
pub fn tensorrt_library() -> Result<String> {
    let found = TensorRt::get()?;
    Ok(format!("{} ({})", found.version, found.path().display()))
}

pub fn dla_cores() -> Result<u32> {
    tensorrt::dla_cores(Device::open(0)?)
}

/// The releases of TensorRT that this build has adapters for.
pub fn tensorrt_adapters() -> Vec<String> {
    let releases = tensorrt::compiled_for();
    releases.iter().map(ToString::to_string).collect()
}

/// NVRTC's version, once it has compiled a kernel that the first GPU can load.
pub fn kernel_compiler() -> Result<String> {
    let version = cuda::compiler_version()?;
    if let Ok(device) = Device::open(0) {
        cuda::Module::load(device, r#"extern "C" __global__ void idle() {}"#, &[], None)
            .map_err(|cause| cause.during(format_args!("{version} does not work with this GPU")))?;
    }
    Ok(version)
}

/// Where engines are cached, unless a config names another folder.
pub fn engine_cache() -> Option<PathBuf> {
    Cache::folder(None)
}
