//! A process that believes itself on a Jetson, through `tests/libraries/jetson.cpp`.

use std::ffi::{CString, c_char};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use libloading::Library;

use crate::support::child::{child, child_argument, passed};
use crate::support::folder::{Folder, in_repository};
use crate::support::nvds::{self, Frame, Slot};
use crate::support::stand_in::{plain_folder, with_stand_ins};

pub const XAVIER: u32 = 5;
pub const ORIN: u32 = 6;
pub const THOR: u32 = 7;

const NAMES: [&str; 3] = [
    "libcuda.so.1",
    "libnvbufsurface.so.1.0.0",
    "libnvbufsurftransform.so.1.0.0",
];

/// A folder with the stand-in under the names of NVIDIA's libraries.
pub fn libraries(jetpack: u32) -> Folder {
    let folder = plain_folder();
    let status = Command::new("g++")
        .args([
            "-std=c++17",
            "-shared",
            "-fPIC",
            &format!("-DJETPACK={jetpack}"),
        ])
        .arg(in_repository("tests/libraries/jetson.cpp"))
        .args(["-o", &folder.path("jetson.so")])
        .status();
    assert!(status.unwrap().success());
    for name in NAMES {
        std::os::unix::fs::symlink("jetson.so", folder.path(name)).unwrap();
    }
    folder
}

/// Runs the test in a process for each board, which must leave no surface and no fence behind.
pub fn on_boards(jetpacks: &[u32], test: impl FnOnce(u32)) {
    if let Some(jetpack) = child_argument() {
        crate::support::backend::init();
        test(jetpack.parse().unwrap());
        // SAFETY: the signature is that of the stand-in.
        let leaks = unsafe { function::<extern "C" fn() -> i32>("StandInLeaks") };
        assert_eq!(leaks(), 0);
        return;
    }
    for jetpack in jetpacks {
        let folder = libraries(*jetpack);
        let mut command = with_stand_ins(child(&jetpack.to_string()), &folder);
        passed(command.spawn().unwrap());
    }
}

/// # Safety
/// `T` must be the function's type.
unsafe fn function<T: Copy>(name: &str) -> T {
    // SAFETY: the stand-in has no initialiser that matters.
    static LIBRARY: LazyLock<Library> =
        LazyLock::new(|| unsafe { Library::new(NAMES[1]) }.unwrap());
    // SAFETY: by the caller.
    *unsafe { LIBRARY.get(name) }.unwrap()
}

fn call_with_name(name: &str, argument: &str) -> i32 {
    let argument = CString::new(argument).unwrap();
    // SAFETY: both such functions take a C string.
    unsafe { function::<extern "C" fn(*const c_char) -> i32>(name)(argument.as_ptr()) }
}

pub fn calls(name: &str) -> i32 {
    call_with_name("StandInCalls", name)
}

/// An empty name makes all work again.
pub fn fail(name: &str) {
    call_with_name("StandInFail", name);
}

/// A surface's `NvBufSurfaceMemType` and layout.
#[derive(Clone, Copy, Debug)]
pub struct Kind(pub u32, pub u32);

pub const DEFAULT: Kind = Kind(0, 0);
pub const UNIFIED: Kind = Kind(3, 0);
pub const PITCHED: Kind = Kind(4, 0);
pub const BLOCK_LINEAR: Kind = Kind(4, 1);

struct Allocated(usize);

impl Drop for Allocated {
    fn drop(&mut self) {
        // SAFETY: the stand-in made the batch, and no buffer has it any more.
        unsafe { function::<extern "C" fn(usize) -> i32>("NvBufSurfaceDestroy")(self.0) };
    }
}

#[derive(Clone)]
pub struct Surfaces {
    batch: Arc<Allocated>,
    count: u32,
    size: [u32; 2],
}

impl AsRef<[u8]> for Surfaces {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: an `NvBufSurface` has at least this size.
        unsafe { std::slice::from_raw_parts(self.batch.0 as *const u8, 64) }
    }
}

impl Surfaces {
    /// The frames must have one size and format.
    pub fn new(Kind(memory, layout): Kind, frames: &[Frame]) -> Self {
        type Create = extern "C" fn(&mut usize, u32, *const u32) -> i32;
        type Write = extern "C" fn(usize, u32, *const u8);
        let Frame {
            width,
            height,
            format,
            ..
        } = frames[0];
        let mut request = [0; 16];
        request[..8].copy_from_slice(&[0, width, height, 0, 0, format, layout, memory]);
        let count = frames.len() as u32;
        let mut batch = 0;
        // SAFETY: the signatures are those of the stand-in, and each frame has all its pixels.
        unsafe {
            assert_eq!(
                function::<Create>("NvBufSurfaceCreate")(&mut batch, count, request.as_ptr()),
                0
            );
            for (index, frame) in (0..).zip(frames) {
                function::<Write>("StandInWrite")(batch, index, frame.pixels.as_ptr());
            }
        }
        Self {
            batch: Arc::new(Allocated(batch)),
            count,
            size: [width, height],
        }
    }

    /// As from a decoder.
    pub fn bare(&self) -> gst::Buffer {
        gst::Buffer::from_slice(self.clone())
    }

    /// As from the muxer.
    pub fn batch(&self) -> gst::Buffer {
        let slot = |index| Slot {
            source: index,
            batch_id: index,
            frame_num: 0,
        };
        let mut buffer = self.bare();
        let slots = Vec::from_iter((0..self.count).map(slot));
        nvds::add_batch_meta(buffer.make_mut(), &slots, self.size);
        buffer
    }
}
