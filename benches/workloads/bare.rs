//! The limits: the engine alone, as three CUDA graphs on three streams, and the upload alone.

use std::ffi::c_void;
use std::time::{Duration, Instant};

use gstrsinfer::Model;

use crate::sources::{FRAME_BYTES, PICTURES};
use crate::workloads::Stage;

const WARM_UP: Duration = Duration::from_millis(200);

pub fn load(stage: &Stage) -> Model {
    let config = stage.engine_config("lanes=3");
    let model = Model::from_config(config.path()).unwrap();
    model.engine_rate(WARM_UP).unwrap();
    model
}

/// Frames on the host, and room for one on the GPU.
pub struct Upload {
    library: libloading::Library,
    frames: *const u8,
    device: *mut c_void,
}

impl Upload {
    pub fn new(is_pinned: bool) -> Self {
        type Allocate = unsafe extern "C" fn(&mut *mut c_void, usize) -> i32;
        let bytes = FRAME_BYTES * PICTURES;
        let mut frames = vec![128u8; bytes].leak().as_mut_ptr().cast();
        let mut device = std::ptr::null_mut();
        // SAFETY: the surface library links the CUDA runtime, whose signatures these are.
        let library = unsafe {
            let library = libloading::Library::new("libnvbufsurface.so").unwrap();
            let allocate = |name: &str| *library.get::<Allocate>(name).unwrap();
            assert_eq!(allocate("cudaMalloc")(&mut device, FRAME_BYTES), 0);
            if is_pinned {
                assert_eq!(allocate("cudaMallocHost")(&mut frames, bytes), 0);
            }
            library
        };
        Self {
            library,
            frames: frames.cast(),
            device,
        }
    }

    /// Frames a second.
    pub fn rate(&self, time: Duration) -> f64 {
        type Copy = unsafe extern "C" fn(*mut c_void, *const u8, usize, i32, usize) -> i32;
        type Wait = unsafe extern "C" fn() -> i32;
        const TO_DEVICE: i32 = 1;
        let began = Instant::now();
        let mut count = 0;
        // SAFETY: the signatures are the runtime's, and each copy lies within both allocations.
        unsafe {
            let copy = self.library.get::<Copy>("cudaMemcpyAsync").unwrap();
            let wait = self.library.get::<Wait>("cudaDeviceSynchronize").unwrap();
            while began.elapsed() < time {
                for picture in 0..PICTURES {
                    let from = self.frames.add(picture * FRAME_BYTES);
                    assert_eq!(copy(self.device, from, FRAME_BYTES, TO_DEVICE, 0), 0);
                }
                assert_eq!(wait(), 0);
                count += PICTURES;
            }
        }
        count as f64 / began.elapsed().as_secs_f64()
    }
}
