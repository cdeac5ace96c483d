//! Compiles our kernels with NVRTC. cudarc looks only for the NVRTC of the CUDA version that it
//! was built for, so the library is loaded here.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use once_cell::sync::OnceCell;

use crate::foreign::exit;
use crate::foreign::library::Library;
use crate::values::error::{Result, bail, error};
use crate::values::log::LOAD;

type Program = *mut c_void;
type Text = *const c_char;
type Create =
    unsafe extern "C" fn(*mut Program, Text, Text, c_int, *const Text, *const Text) -> c_int;
type Build = unsafe extern "C" fn(Program, c_int, *const Text) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;

const WHAT: &str = "NVRTC (part of the CUDA toolkit)";
/// In order of preference.
const NAMES: [&str; 4] = [
    "libnvrtc.so",
    "libnvrtc.so.13",
    "libnvrtc.so.12",
    "libnvrtc.so.11.2",
];

/// What a compiler makes, and for which compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    Cubin(u32),
    /// For a GPU that is newer than the compiler. The driver finishes the work.
    Ptx(u32),
}

struct Compiler {
    library: Library,
    version: [c_int; 2],
    capabilities: Vec<u32>,
}

impl Compiler {
    /// Every installed compiler. Each is loaded only when the iterator reaches it.
    fn installed() -> impl Iterator<Item = &'static Self> {
        static OPENED: [OnceCell<Option<Compiler>>; NAMES.len()] =
            [const { OnceCell::new() }; NAMES.len()];
        let slots = OPENED.iter().zip(NAMES);
        slots.filter_map(|(slot, name)| slot.get_or_init(|| Self::open(&[name]).ok()).as_ref())
    }

    fn first() -> Result<&'static Self> {
        static LATE: OnceCell<Compiler> = OnceCell::new();
        // Where none has opened, this says why.
        let search_again = || LATE.get_or_try_init(|| Self::open(&NAMES));
        Self::installed().next().map_or_else(search_again, Ok)
    }

    fn open(names: &[&str]) -> Result<Self> {
        type GetOne = unsafe extern "C" fn(*mut c_int) -> c_int;
        type GetTwo = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        let library = Library::find(WHAT, names)?;
        exit::stay_ahead_of(&library.path());
        let mut major = 0;
        let mut minor = 0;
        let mut count = 0;
        // SAFETY: the signatures are those of nvrtc.h, and the list has the size that it asks for.
        let capabilities = unsafe {
            library.symbol::<GetTwo>("nvrtcVersion")?(&mut major, &mut minor);
            library.symbol::<GetOne>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut capabilities = vec![0u32; count as usize];
            library.symbol::<GetOne>("nvrtcGetSupportedArchs")?(capabilities.as_mut_ptr().cast());
            capabilities
        };
        // NVRTC opens this by name, which fails off the loader's path unless it is loaded already.
        let builtins = format!("libnvrtc-builtins.so.{major}.{minor}");
        _ = Library::open(&library.path().with_file_name(builtins));
        Ok(Self {
            library,
            version: [major, minor],
            capabilities,
        })
    }

    fn describe(&self) -> String {
        let [major, minor] = self.version;
        format!("{major}.{minor} ({})", self.library.path().display())
    }

    fn cubin_target(&self, capability: u32) -> Option<Target> {
        let is_known = self.capabilities.contains(&capability);
        is_known.then_some(Target::Cubin(capability))
    }

    fn ptx_target(&self, capability: u32) -> Option<Target> {
        let older = self
            .capabilities
            .iter()
            .filter(|&&known| known < capability);
        older.max().copied().map(Target::Ptx)
    }

    fn compile(&self, source: &str, defines: &[String], target: Target) -> Result<Vec<u8>> {
        let (architecture, getter) = match target {
            Target::Cubin(capability) => (format!("sm_{capability}"), "nvrtcGetCUBIN"),
            Target::Ptx(capability) => (format!("compute_{capability}"), "nvrtcGetPTX"),
        };
        let options = options(&architecture, defines)?;
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let source = c_string(source)?;

        // SAFETY: the signatures are those of nvrtc.h, and the program lives until `destroy`.
        unsafe {
            let create: Create = self.library.symbol("nvrtcCreateProgram")?;
            let build: Build = self.library.symbol("nvrtcCompileProgram")?;
            let destroy: Destroy = self.library.symbol("nvrtcDestroyProgram")?;
            let mut program = null_mut();
            let name = c"rsinfer.cu".as_ptr();
            let status = create(&mut program, source.as_ptr(), name, 0, null(), null());
            if status != 0 {
                bail!(Runtime, "nvrtcCreateProgram returned {status}");
            }
            let is_built = build(program, pointers.len() as c_int, pointers.as_ptr()) == 0;
            let getter = if is_built {
                getter
            } else {
                "nvrtcGetProgramLog"
            };
            let product = self.read(program, getter);
            destroy(&mut program);
            if is_built {
                return product;
            }
            bail!(
                Library,
                "NVRTC {} cannot compile for {architecture}: {}",
                self.describe(),
                String::from_utf8_lossy(&product?).trim_end_matches('\0')
            )
        }
    }

    /// # Safety
    /// `program` must be alive, and `getter` one of the functions that fill a buffer from it.
    unsafe fn read(&self, program: Program, getter: &str) -> Result<Vec<u8>> {
        type Get<T> = unsafe extern "C" fn(Program, *mut T) -> c_int;
        let mut size = 0;
        // SAFETY: by the caller; the buffer has the size that NVRTC asks for.
        unsafe {
            self.library
                .symbol::<Get<usize>>(&format!("{getter}Size"))?(program, &mut size);
            let mut bytes = vec![0; size];
            self.library.symbol::<Get<u8>>(getter)?(program, bytes.as_mut_ptr());
            Ok(bytes)
        }
    }
}

/// Multiplications and additions are not fused, so that results equal the CPU's bit for bit.
fn options(architecture: &str, defines: &[String]) -> Result<Vec<CString>> {
    let mut options = vec![
        c_string(&format!("--gpu-architecture={architecture}"))?,
        c"--std=c++17".into(),
        c"--fmad=false".into(),
    ];
    for define in defines {
        options.push(c_string(&format!("-D{define}"))?);
    }
    Ok(options)
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|cause| error!(Runtime, "kernel source: {cause}"))
}

/// A file's name that stands for all that an image depends on.
pub(super) fn image_name(source: &str, defines: &[String], capability: u32) -> String {
    let options = options(&format!("sm_{capability}"), defines);
    let digest = blake3::hash(format!("{options:?}{source}").as_bytes());
    format!("{}.cubin", &digest.to_hex()[..32])
}

/// The preferred NVRTC's version and file.
pub fn compiler_version() -> Result<String> {
    Compiler::first().map(Compiler::describe)
}

/// Gives `accept` the image from each compiler that can serve this GPU, until it takes one. A
/// driver refuses what a newer toolkit has made, so compiling alone does not settle the choice.
pub(super) fn compile_until<T>(
    source: &str,
    defines: &[String],
    capability: u32,
    mut accept: impl FnMut(Vec<u8>) -> Result<T>,
) -> Result<T> {
    let mut first_failure = None;
    for target_of in [Compiler::cubin_target, Compiler::ptx_target] {
        for compiler in Compiler::installed() {
            let Some(target) = target_of(compiler, capability) else {
                continue;
            };
            gst::debug!(LOAD, "NVRTC {} compiles to {target:?}", compiler.describe());
            let image = compiler.compile(source, defines, target);
            match image.and_then(&mut accept) {
                Ok(accepted) => return Ok(accepted),
                Err(cause) => first_failure = first_failure.or(Some(cause)),
            }
        }
    }
    if let Some(cause) = first_failure {
        return Err(cause);
    }
    bail!(
        Library,
        "NVRTC {} cannot compile for compute capability {}.{}: install the NVRTC of an older CUDA \
         toolkit beside it",
        compiler_version()?,
        capability / 10,
        capability % 10
    )
}

/// Compiles CUDA C++ without headers into a cubin, or into PTX for a GPU that is newer than every
/// compiler. It needs no GPU. `defines` are `NAME=value`.
#[cfg(test)]
pub fn compile(source: &str, defines: &[String], capability: u32) -> Result<Vec<u8>> {
    compile_until(source, defines, capability, Ok)
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDLE: &str = r#"extern "C" __global__ void idle() {}"#;

    #[test]
    fn a_gpu_that_is_newer_than_the_compiler_gets_ptx() {
        let image = compile(IDLE, &[], 990).unwrap();
        assert!(String::from_utf8_lossy(&image).contains(".entry idle"));
    }

    #[test]
    fn a_cubin_that_the_driver_refuses_is_followed_by_ptx() {
        let refuse_cubins = |image: Vec<u8>| {
            if image.starts_with(b"\x7fELF") {
                bail!(Runtime, "refused");
            }
            Ok(image)
        };
        let image = compile_until(IDLE, &[], 86, refuse_cubins).unwrap();
        assert!(String::from_utf8_lossy(&image).contains(".target sm_80"));
    }

    #[test]
    fn a_gpu_that_is_too_old_is_named() {
        let message = compile(IDLE, &[], 20).unwrap_err().message;
        assert!(message.contains("compute capability 2.0"), "{message}");
    }
}
