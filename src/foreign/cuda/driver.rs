//! The driver's functions, looked up in `libcuda.so.1`, with cudarc's types.
//!
//! cudarc's own loader prefers `libcuda.so`, which is the name of the toolkit's stub. And it
//! receives statuses as an enum, which a code from a newer driver would not fit.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "as in cuda.h")]

use std::ffi::{c_char, c_int, c_uint, c_void};

use cudarc::driver::sys::{
    CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUevent, CUfunction, CUgraph,
    CUgraphExec, CUmodule, CUpointer_attribute, CUresult, CUstream,
};
use once_cell::sync::OnceCell;

use crate::foreign::library::Library;
use crate::values::error::Result;

/// A `CUresult`.
pub type Status = u32;

pub const SUCCESS: Status = CUresult::CUDA_SUCCESS as Status;
pub const OUT_OF_MEMORY: Status = CUresult::CUDA_ERROR_OUT_OF_MEMORY as Status;
pub const STUB_LIBRARY: Status = CUresult::CUDA_ERROR_STUB_LIBRARY as Status;
pub const NOT_READY: Status = CUresult::CUDA_ERROR_NOT_READY as Status;
/// Also the answer of a function that this driver does not have.
pub const NOT_FOUND: Status = CUresult::CUDA_ERROR_NOT_FOUND as Status;

/// Room for a `CUdevResource`, which has 144 bytes and is only passed on.
pub type DeviceResource = [u64; 18];

/// `CUipcMemHandle`.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
#[repr(C)]
pub struct IpcHandle([u64; 8]);

/// `CUeglFrame`.
#[derive(Default)]
#[repr(C)]
pub struct EglFrame {
    pub planes: [u64; 3],
    size: [u32; 3],
    /// That of the first plane.
    pub pitch: u32,
    pub plane_count: u32,
    channels: u32,
    pub frame_type: u32,
    formats: [u32; 2],
}

pub fn library() -> Result<&'static Library> {
    static DRIVER: OnceCell<Library> = OnceCell::new();
    DRIVER.get_or_try_init(|| Library::find("The NVIDIA driver", &["libcuda.so.1"]))
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $kind:ty),*);)*) => {$(
        /// # Safety
        /// As CUDA's manual says.
        pub unsafe fn $name($($argument: $kind),*) -> Status {
            type Function = unsafe extern "C" fn($($kind),*) -> Status;
            static FUNCTION: OnceCell<Option<Function>> = OnceCell::new();
            // SAFETY: the signature is that of cuda.h.
            let find = || unsafe { library().ok()?.symbol(stringify!($name)).ok() };
            match FUNCTION.get_or_init(find) {
                // SAFETY: by the caller.
                Some(function) => unsafe { function($($argument),*) },
                None => NOT_FOUND,
            }
        }
    )*};
}

// Everything that CUDA 11.4 has.
functions! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuGetErrorName(status: Status, name: *mut *const c_char);

    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, room: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, which: CUdevice_attribute, device: CUdevice);

    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxSetFlags_v2(device: CUdevice, flags: c_uint);
    cuCtxCreate_v2(context: *mut CUcontext, flags: c_uint, device: CUdevice);
    cuCtxSetCurrent(context: CUcontext);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuThreadExchangeStreamCaptureMode(mode: *mut c_uint);

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: c_uint);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyPeerAsync(to: CUdeviceptr, to_context: CUcontext, from: CUdeviceptr,
        from_context: CUcontext, bytes: usize, stream: CUstream);
    cuMemsetD8Async(address: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
    cuPointerGetAttributes(count: c_uint, which: *mut CUpointer_attribute,
        values: *mut *mut c_void, address: CUdeviceptr);

    cuMemGetAddressRange_v2(base: *mut CUdeviceptr, bytes: *mut usize, address: CUdeviceptr);
    cuIpcGetMemHandle(handle: *mut IpcHandle, base: CUdeviceptr);
    cuIpcOpenMemHandle_v2(base: *mut CUdeviceptr, handle: IpcHandle, flags: c_uint);
    cuIpcCloseMemHandle(base: CUdeviceptr);

    cuGraphicsEGLRegisterImage(resource: *mut *mut c_void, image: *mut c_void, flags: c_uint);
    cuGraphicsResourceGetMappedEglFrame(frame: *mut EglFrame, resource: *mut c_void,
        index: c_uint, level: c_uint);
    cuGraphicsUnregisterResource(resource: *mut c_void);

    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleUnload(module: CUmodule);
    cuLaunchKernel(function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
        stream: CUstream, arguments: *mut *mut c_void, extra: *mut *mut c_void);

    cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    cuStreamSynchronize(stream: CUstream);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamBeginCapture_v2(stream: CUstream, mode: c_uint);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);

    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventQuery(event: CUevent);
    cuEventSynchronize(event: CUevent);
    cuEventDestroy_v2(event: CUevent);

    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphDestroy(graph: CUgraph);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphExecDestroy(executable: CUgraphExec);
}

// Green contexts, from CUDA 12.4.
functions! {
    cuDeviceGetDevResource(device: CUdevice, resource: *mut DeviceResource, kind: c_uint);
    cuDevResourceGenerateDesc(description: *mut *mut c_void, resources: *mut DeviceResource,
        count: c_uint);
    cuGreenCtxCreate(green: *mut *mut c_void, description: *mut c_void, device: CUdevice,
        flags: c_uint);
    cuCtxFromGreenCtx(context: *mut CUcontext, green: *mut c_void);
}
