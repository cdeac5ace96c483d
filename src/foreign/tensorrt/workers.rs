//! Lets TensorRT's own threads work while other code captures a CUDA graph.
//!
//! TensorRT-RTX compiles and times kernels on threads that it starts, and allocates there. A new
//! thread has CUDA's default capture mode, in which those calls fail, and ruin the capture,
//! whenever any thread captures in that mode, as PyTorch does. TensorRT has no setting for this. So
//! its imports of the two functions that start a thread are pointed at ours, which pass on the
//! caller's mode. That is relaxed within our calls, and for other users of TensorRT the default.

use std::ffi::c_void;
use std::path::Path;

use plthook::ObjectFile;

use crate::foreign::cuda;
use crate::values::log::LOAD;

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
    let object = match ObjectFile::open_file(library) {
        Ok(object) => object,
        Err(cause) => return gst::warning!(LOAD, "TensorRT's threads keep their mode: {cause}"),
    };
    let stand_ins = [
        (STD_THREAD, rsinfer_start_std_thread as *const c_void),
        ("pthread_create", rsinfer_start_pthread as *const c_void),
    ];
    for (import, ours) in stand_ins {
        // SAFETY: ours has the import's signature, and GStreamer never unloads a plugin.
        match unsafe { object.replace(import, ours) } {
            Ok(mut for_good) => for_good.discard(),
            // A release need not import both.
            Err(cause) => gst::debug!(LOAD, "{}: {cause}", library.display()),
        }
    }
}
