//! Declarations of the C++ adapter in `adapter/`.

use std::ffi::{c_char, c_void};

use super::release::Release;

pub type Handle = *mut c_void;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Shape {
    rank: i64,
    d: [i64; 8],
}

impl Shape {
    pub fn new(dims: &[i64]) -> Self {
        let mut shape = Self {
            rank: dims.len() as i64,
            d: [0; 8],
        };
        shape.d[..dims.len()].copy_from_slice(dims);
        shape
    }

    /// An unknown rank reads as one unknown dimension.
    pub fn dims(&self) -> Vec<i64> {
        let known = usize::try_from(self.rank)
            .ok()
            .and_then(|rank| self.d.get(..rank));
        known.unwrap_or(&[-1]).to_vec()
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bytes(*const u8, usize);

impl Bytes {
    pub fn new(bytes: &[u8]) -> Self {
        Self(
            if bytes.is_empty() {
                std::ptr::null()
            } else {
                bytes.as_ptr()
            },
            bytes.len(),
        )
    }
}

#[repr(C)]
pub struct Sink(unsafe extern "C" fn(*mut Vec<u8>, Bytes), *mut Vec<u8>);

/// The bytes that `call` sends to its sink, if it succeeds.
pub fn collect(call: impl FnOnce(Sink) -> bool) -> Option<Vec<u8>> {
    unsafe extern "C" fn write(target: *mut Vec<u8>, bytes: Bytes) {
        if bytes.1 > 0 {
            // SAFETY: `target` is the vector below, and TensorRT's bytes live through this call.
            unsafe { *target = std::slice::from_raw_parts(bytes.0, bytes.1).to_vec() };
        }
    }
    let mut bytes = Vec::new();
    call(Sink(write, &raw mut bytes)).then_some(bytes)
}

#[repr(C)]
pub struct Factory(pub *mut c_void, pub i32);

#[repr(C)]
pub struct Progress(
    pub unsafe extern "C" fn(*const c_void, *const c_char, i32, i32) -> bool,
    pub *const c_void,
);

#[derive(Default)]
#[repr(C)]
pub struct Port {
    pub name: *const c_char,
    pub format_name: *const c_char,
    pub shape: Shape,
    /// Least, best and most.
    pub profile: [Shape; 3],
    pub data_type: i32,
    pub vector_dim: i32,
    pub vector_size: i32,
    pub is_input: bool,
    pub is_linear: bool,
    pub on_host: bool,
}

#[repr(C)]
pub struct Api {
    pub logger: unsafe extern "C" fn() -> Handle,
    pub load: unsafe extern "C" fn(Factory, Bytes, i32, Bytes) -> Handle,
    pub free_engine: unsafe extern "C" fn(Handle),
    pub save_kernels: unsafe extern "C" fn(Handle, Sink) -> bool,
    pub port_count: unsafe extern "C" fn(Handle) -> i32,
    pub describe_port: unsafe extern "C" fn(Handle, i32, *mut Port),
    pub activation_bytes: unsafe extern "C" fn(Handle) -> usize,
    pub new_context: unsafe extern "C" fn(Handle) -> Handle,
    pub free_context: unsafe extern "C" fn(Handle),
    pub set_shape: unsafe extern "C" fn(Handle, i32, *const Shape) -> bool,
    pub get_shape: unsafe extern "C" fn(Handle, i32, i32, *mut Shape),
    pub bind: unsafe extern "C" fn(Handle, *const u64, u64, usize) -> bool,
    pub enqueue: unsafe extern "C" fn(Handle, i32, Handle) -> bool,
    pub new_builder: unsafe extern "C" fn(Factory, Bytes, Progress) -> Handle,
    pub free_builder: unsafe extern "C" fn(Handle),
    pub set_precision: unsafe extern "C" fn(Handle, bool, bool, Bytes) -> bool,
    pub use_dla: unsafe extern "C" fn(Handle, i32) -> i32,
    pub new_network: unsafe extern "C" fn(Handle, bool) -> bool,
    pub parse_onnx: unsafe extern "C" fn(Handle, Handle, *const c_char) -> bool,
    pub parse_custom: unsafe extern "C" fn(Handle, Handle, *const c_void) -> *const c_char,
    pub network_input: unsafe extern "C" fn(Handle, i32, *mut Shape) -> *const c_char,
    pub set_profile:
        unsafe extern "C" fn(Handle, *const c_char, *const Shape, *const Shape) -> bool,
    pub set_output_format: unsafe extern "C" fn(Handle, *const c_char, i32, u32) -> bool,
    pub set_layer: unsafe extern "C" fn(Handle, *const c_char, i32, bool) -> bool,
    pub build: unsafe extern "C" fn(Handle, Sink) -> bool,
    pub build_custom: unsafe extern "C" fn(Handle, Handle, bool, *const c_void, bool, Sink) -> bool,
    pub save_timings: unsafe extern "C" fn(Handle, Sink) -> bool,
    pub plugin_creator: unsafe extern "C" fn(Handle, i32, *mut *const c_void) -> *const c_char,
    pub set_input_dimensions: unsafe extern "C" fn(Handle, i32, *const Shape),
    pub max_output_bytes: unsafe extern "C" fn(Handle, i32) -> i64,
    pub bind_varying: unsafe extern "C" fn(Handle, i32, u64, u64) -> bool,
    pub dla_cores: unsafe extern "C" fn(Factory) -> i32,
    pub count_layers: unsafe extern "C" fn(Handle, *mut i32) -> i32,
}

/// The adapter for one header set.
pub struct Adapter {
    pub release: Release,
    pub api: *const Api,
}

include!(concat!(env!("OUT_DIR"), "/adapters.rs"));

/// The releases whose headers this build was compiled against.
pub fn compiled_for() -> Vec<Release> {
    ADAPTERS.iter().map(|adapter| adapter.release).collect()
}
