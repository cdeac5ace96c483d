//! CUDA status codes into errors that say what to do.

use cudarc::driver::sys::{self, CUresult};
use once_cell::sync::OnceCell;

use crate::error::{Error, error};

/// Calls a driver function, giving `Result<()>`. It must stand in an `unsafe` block.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        use cudarc::driver::sys;
        let status = if $crate::fault::strikes(stringify!($function)) {
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY
        } else {
            sys::$function($($argument),*)
        };
        match status {
            sys::CUresult::CUDA_SUCCESS => Ok(()),
            status => Err($crate::cuda::status::describe(stringify!($function), status)),
        }
    }};
}

pub(super) use call;

/// The first report of a kernel fault.
pub(super) static FAULT: OnceCell<Error> = OnceCell::new();

/// Whether a kernel fault has left CUDA unusable in this process.
pub fn is_lost() -> bool {
    FAULT.get().is_some()
}

/// The runtime API's names for the faults that leave a context unusable: these are the words
/// that people search for.
fn sticky_name(code: u32) -> Option<&'static str> {
    Some(match code {
        214 => "cudaErrorECCUncorrectable",
        700 => "cudaErrorIllegalAddress",
        702 => "cudaErrorLaunchTimeout",
        710 => "cudaErrorAssert",
        714 => "cudaErrorHardwareStackError",
        715 => "cudaErrorIllegalInstruction",
        716 => "cudaErrorMisalignedAddress",
        717 => "cudaErrorInvalidAddressSpace",
        718 => "cudaErrorInvalidPc",
        719 => "cudaErrorLaunchFailure",
        _ => return None,
    })
}

pub(super) fn describe(function: &str, status: CUresult) -> Error {
    let code = status as u32;
    let mut name = std::ptr::null();
    // SAFETY: on success the driver returns a static C string.
    let name = unsafe {
        match sys::cuGetErrorName(status, &mut name) {
            CUresult::CUDA_SUCCESS => std::ffi::CStr::from_ptr(name).to_string_lossy(),
            _ => "an unknown error".into(),
        }
    };
    let advice = match (sticky_name(code), status) {
        (Some(alias), _) => format!(
            ", also called {alias}. A kernel in this process faulted, most often a TensorRT plugin \
             or a custom library. CUDA cannot recover from this, so the process must restart. \
             To find the kernel, run the pipeline under compute-sanitizer"
        ),
        (None, CUresult::CUDA_ERROR_OUT_OF_MEMORY) => {
            ". Free some GPU memory, or lower batch-size or lanes".to_owned()
        }
        _ => String::new(),
    };
    let failure = error!(Runtime, "{function} returned {name} ({code}){advice}");
    if sticky_name(code).is_some() {
        _ = FAULT.set(failure.clone());
    }
    failure
}
