//! Compiles our kernels with NVRTC, for exactly the GPU at hand, and launches them.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cudarc::driver::sys;
use once_cell::sync::{Lazy, OnceCell};
use parking_lot::Mutex;

use super::status::call;
use super::{Device, Stream};
use crate::error::{Result, bail, error};
use crate::library::Library;

type Program = *mut c_void;

/// Loaded here because cudarc looks only for the NVRTC of the CUDA version it was built for.
fn nvrtc() -> Result<&'static Library> {
    static NVRTC: OnceCell<Library> = OnceCell::new();
    NVRTC.get_or_try_init(|| {
        Library::find(
            "NVRTC (part of the CUDA toolkit)",
            &[
                "libnvrtc.so",
                "libnvrtc.so.13",
                "libnvrtc.so.12",
                "libnvrtc.so.11.2",
            ],
        )
    })
}

/// NVRTC's version and file.
pub fn compiler_version() -> Result<String> {
    let library = nvrtc()?;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the signature is that of nvrtc.h.
    unsafe {
        library.symbol::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("nvrtcVersion")?(
            &mut major, &mut minor,
        )
    };
    Ok(format!("{major}.{minor} ({})", library.path().display()))
}

/// Compiles CUDA C++ without headers into a cubin; it needs no GPU. `defines` are `NAME=value`.
/// Multiplications and additions are not fused, so that results equal the CPU's bit for bit.
pub fn compile(source: &str, defines: &[String], capability: u32) -> Result<Vec<u8>> {
    let library = nvrtc()?;
    let c_string =
        |text: &str| CString::new(text).map_err(|cause| error!(Runtime, "kernel source: {cause}"));
    let fixed = [
        format!("--gpu-architecture=sm_{capability}"),
        "--std=c++17".into(),
        "--fmad=false".into(),
    ];
    let options = fixed
        .into_iter()
        .chain(defines.iter().map(|define| format!("-D{define}")));
    let options = options
        .map(|option| c_string(&option))
        .collect::<Result<Vec<_>>>()?;
    let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let source = c_string(source)?;

    type Create = unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        *const c_void,
        *const c_void,
    ) -> c_int;
    // SAFETY: the signatures are those of nvrtc.h, and each buffer has the size that NVRTC asks for.
    unsafe {
        let build = library
            .symbol::<unsafe extern "C" fn(Program, c_int, *const *const c_char) -> c_int>(
                "nvrtcCompileProgram",
            )?;
        let destroy =
            library.symbol::<unsafe extern "C" fn(*mut Program) -> c_int>("nvrtcDestroyProgram")?;
        let mut program = null_mut();
        let status = library.symbol::<Create>("nvrtcCreateProgram")?(
            &mut program,
            source.as_ptr(),
            c"rsinfer.cu".as_ptr(),
            0,
            null(),
            null(),
        );
        if status != 0 {
            bail!(Runtime, "nvrtcCreateProgram returned {status}");
        }
        let read = |getter: &str| -> Result<Vec<u8>> {
            let mut size = 0;
            library.symbol::<unsafe extern "C" fn(Program, *mut usize) -> c_int>(&format!(
                "{getter}Size"
            ))?(program, &mut size);
            let mut bytes = vec![0; size];
            library.symbol::<unsafe extern "C" fn(Program, *mut u8) -> c_int>(getter)?(
                program,
                bytes.as_mut_ptr(),
            );
            Ok(bytes)
        };
        let result = match build(program, pointers.len() as c_int, pointers.as_ptr()) {
            0 => read("nvrtcGetCUBIN"),
            _ => read("nvrtcGetProgramLog").and_then(|log| {
                let log = String::from_utf8_lossy(&log);
                let version = compiler_version()?;
                bail!(
                    Library,
                    "NVRTC {version} cannot compile for compute capability {capability}: {}",
                    log.trim_end_matches('\0')
                )
            }),
        };
        destroy(&mut program);
        result
    }
}

/// Compiled kernels, loaded on a device.
#[derive(Debug)]
pub struct Module {
    device: Device,
    handle: usize,
}

impl Module {
    /// Compiles `source` once per process, and loads it.
    pub fn load(device: Device, source: &'static str, defines: &[String]) -> Result<Arc<Self>> {
        type Key = (&'static str, Vec<String>, u32);
        static CUBINS: Lazy<Mutex<HashMap<Key, Vec<u8>>>> = Lazy::new(Mutex::default);

        let key = (source, defines.to_vec(), device.info()?.capability);
        let mut cubins = CUBINS.lock();
        if !cubins.contains_key(&key) {
            cubins.insert(key.clone(), compile(source, defines, key.2)?);
        }
        let mut handle = null_mut();
        // SAFETY: the image is a cubin from NVRTC.
        unsafe { call!(cuModuleLoadData(&mut handle, cubins[&key].as_ptr().cast())) }?;
        Ok(Arc::new(Self {
            device,
            handle: handle as usize,
        }))
    }

    /// The `extern "C" __global__` function `name`.
    pub fn kernel(self: &Arc<Self>, name: &std::ffi::CStr) -> Result<Kernel> {
        let mut handle = null_mut();
        // SAFETY: we own the module.
        unsafe {
            call!(cuModuleGetFunction(
                &mut handle,
                self.handle as sys::CUmodule,
                name.as_ptr()
            ))
        }?;
        Ok(Kernel {
            _module: self.clone(),
            handle: handle as usize,
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: we own the module, and every kernel of it is gone.
        self.device
            .release(|| _ = unsafe { sys::cuModuleUnload(self.handle as sys::CUmodule) });
    }
}

#[derive(Debug)]
pub struct Kernel {
    _module: Arc<Module>,
    handle: usize,
}

impl Kernel {
    /// Queues the kernel, which takes one struct by value.
    ///
    /// # Safety
    /// `A` must have that struct's layout, and the memory it points to must stay valid until the
    /// kernel has run.
    pub unsafe fn launch<A: Copy>(
        &self,
        stream: &Stream,
        grid: [u32; 3],
        block: [u32; 3],
        mut arguments: A,
    ) -> Result<()> {
        let mut parameters = [(&raw mut arguments).cast::<c_void>()];
        let ([gx, gy, gz], [bx, by, bz]) = (grid, block);
        let function = self.handle as sys::CUfunction;
        // SAFETY: by the caller; the driver copies the arguments before it returns.
        unsafe {
            call!(cuLaunchKernel(
                function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                0,
                stream.raw(),
                parameters.as_mut_ptr(),
                null_mut()
            ))
        }
    }
}
