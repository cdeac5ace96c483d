//! Lets TensorRT's own threads work while other code captures a CUDA graph.
//!
//! TensorRT-RTX compiles and times kernels on threads that it starts, and allocates there. A new
//! thread has CUDA's default capture mode, in which those calls fail, and ruin the capture,
//! whenever any thread captures in that mode, as PyTorch does. TensorRT has no setting for this. So
//! its imports of the two functions that start a thread are pointed at ours, which pass on the
//! caller's mode. That is relaxed within our calls, and for other users of TensorRT the default.

use std::ffi::c_void;
use std::path::Path;

use crate::foreign::cuda;
use crate::foreign::library::redirect_import;

const STD_THREAD: &str =
    "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE";

// Only their addresses are used here. `adapter/workers.cpp` has the signatures.
unsafe extern "C" {
    fn rsinfer_start_std_thread();
    fn rsinfer_start_pthread();
}

#[unsafe(no_mangle)]
extern "C" fn rsinfer_capture_mode() -> u32 {
    cuda::capture_mode()
}

#[unsafe(no_mangle)]
extern "C" fn rsinfer_set_capture_mode(mode: u32) {
    cuda::set_capture_mode(mode);
}

pub fn inherit_capture_mode(library: &Path) {
    let stand_ins = [
        (STD_THREAD, rsinfer_start_std_thread as *const c_void),
        ("pthread_create", rsinfer_start_pthread as *const c_void),
    ];
    for (import, ours) in stand_ins {
        // SAFETY: ours has the import's signature.
        unsafe { redirect_import(library, import, ours) };
    }
}
