//! CUDA status codes into errors that say what to do.

use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::sync::OnceCell;

use super::driver::{self, Status};
use crate::values::error::{Error, Result, error};

/// Calls a driver function, giving `Result<()>`. It must stand in an `unsafe` block.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let status = if $crate::foreign::fault::strikes(stringify!($function)) {
            $crate::foreign::cuda::driver::OUT_OF_MEMORY
        } else {
            $crate::foreign::cuda::driver::$function($($argument),*)
        };
        $crate::foreign::cuda::status::check(stringify!($function), status)
    }};
}

pub(super) use call;

/// The first report of a kernel fault.
pub(super) static FAULT: OnceCell<Error> = OnceCell::new();

/// Whether a kernel fault has left CUDA unusable in this process.
pub fn is_lost() -> bool {
    FAULT.get().is_some()
}

/// The first report of that fault.
pub fn fault() -> Option<Error> {
    FAULT.get().cloned()
}

static IS_RESTARTED: AtomicBool = AtomicBool::new(false);

/// Says that this process is replaced after a fault, so that errors ask for no restart.
pub fn expect_restarts() {
    IS_RESTARTED.store(true, Ordering::Relaxed);
}

/// The runtime API's names for the faults that leave a context unusable: these are the words
/// that people search for.
fn sticky_name(status: Status) -> Option<&'static str> {
    Some(match status {
        214 => "cudaErrorECCUncorrectable",
        226 => "cudaErrorContained",
        700 => "cudaErrorIllegalAddress",
        702 => "cudaErrorLaunchTimeout",
        710 => "cudaErrorAssert",
        714 => "cudaErrorHardwareStackError",
        715 => "cudaErrorIllegalInstruction",
        716 => "cudaErrorMisalignedAddress",
        717 => "cudaErrorInvalidAddressSpace",
        718 => "cudaErrorInvalidPc",
        719 => "cudaErrorLaunchFailure",
        721 => "cudaErrorTensorMemoryLeak",
        810 => "cudaErrorMpsClientTerminated",
        911 => "cudaErrorExternalDevice",
        _ => return None,
    })
}

fn name(status: Status) -> String {
    let mut name = std::ptr::null();
    // SAFETY: on success the driver returns a static C string.
    unsafe {
        match driver::cuGetErrorName(status, &mut name) {
            driver::SUCCESS => std::ffi::CStr::from_ptr(name).to_string_lossy().into(),
            _ => "an unknown error".into(),
        }
    }
}

fn advice(status: Status) -> String {
    match (sticky_name(status), status) {
        (Some(alias), _) if IS_RESTARTED.load(Ordering::Relaxed) => {
            format!(", also called {alias}")
        }
        (Some(alias), 810 | 911) => format!(
            ", also called {alias}. The MPS server or another device ended this process's use of \
             the GPU. CUDA cannot recover from this, so the process must restart"
        ),
        (Some(alias), _) => format!(
            ", also called {alias}. A kernel in this process faulted, most often a TensorRT plugin \
             or a custom library. CUDA cannot recover from this, so the process must restart. \
             With isolation=process, a fault in a model restarts only that model. To find the \
             kernel, run the pipeline under compute-sanitizer"
        ),
        (None, driver::OUT_OF_MEMORY) => {
            ". Free some GPU memory, or lower batch-size or lanes".to_owned()
        }
        (None, driver::STUB_LIBRARY) => format!(
            ". {} is the CUDA toolkit's stub, not the driver: take its folder off LD_LIBRARY_PATH, \
             or remove the file",
            driver::library().map_or_else(
                |_| "libcuda.so.1".into(),
                |stub| stub.path().display().to_string()
            )
        ),
        _ => String::new(),
    }
}

pub(super) fn check(function: &str, status: Status) -> Result<()> {
    if status == driver::SUCCESS {
        return Ok(());
    }
    let failure = error!(
        Runtime,
        "{function} returned {} ({status}){}",
        name(status),
        advice(status)
    );
    if sticky_name(status).is_some() {
        _ = FAULT.set(failure.clone());
    }
    Err(failure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fatal_code_asks_for_a_restart() {
        for status in [226, 700, 721, 810, 911] {
            assert!(advice(status).contains("must restart"), "{status}");
        }
        assert!(advice(700).contains("isolation=process"));
        assert!(!advice(driver::OUT_OF_MEMORY).contains("restart"));
    }

    #[test]
    fn a_code_from_a_future_driver_is_an_ordinary_error() {
        let failure = check("cuInit", 54321).unwrap_err();
        assert_eq!(failure.message, "cuInit returned an unknown error (54321)");
    }
}
