//! Maps a buffer for as long as its pictures are being read.

use std::mem::MaybeUninit;

use gst::ffi;
use once_cell::sync::Lazy;

use super::{Frame, Memory, video};
use crate::deepstream::{self, SurfaceMemory, Surfaces};
use crate::error::{Result, bail, error};
use crate::library::Library;

/// `GST_MAP_CUDA`: asks CUDAMemory for its device address instead of a download.
const MAP_CUDA: ffi::GstMapFlags = ffi::GST_MAP_FLAG_LAST << 1;
const CUDA_MEMORY_TYPE: &str = "gst.cuda.memory";

/// From GStreamer 1.24 on, CUDAMemory may still be being written, until this is called.
static SYNC_CUDA_MEMORY: Lazy<Option<unsafe extern "C" fn(*const ffi::GstMemory)>> =
    Lazy::new(|| {
        let library = Library::open("libgstcuda-1.0.so.0".as_ref()).ok()?;
        // SAFETY: the signature is that of gstcudamemory.h.
        unsafe { library.symbol("gst_cuda_memory_sync") }.ok()
    });

/// What the caps say that buffers hold.
pub enum Format {
    /// An `NvBufSurface`, which describes itself.
    Nvmm,
    Video(Box<gst_video::VideoInfo>),
}

impl Format {
    pub fn from_caps(caps: &gst::CapsRef) -> Result<Self> {
        if caps
            .features(0)
            .is_some_and(|features| features.contains(video::NVMM))
        {
            return Ok(Self::Nvmm);
        }
        let info = gst_video::VideoInfo::from_caps(caps)
            .map_err(|_| error!(Input, "the caps do not describe a picture: {caps}"))?;
        Ok(Self::Video(Box::new(info)))
    }
}

/// gstreamer-rs has no owned mapping with custom flags.
struct Mapping {
    buffer: gst::Buffer,
    info: ffi::GstMapInfo,
}

// SAFETY: GStreamer allows unmapping on another thread.
unsafe impl Send for Mapping {}

impl Mapping {
    fn new(buffer: &gst::Buffer, flags: ffi::GstMapFlags) -> Result<Self> {
        let mut info = MaybeUninit::zeroed();
        // SAFETY: a read-only mapping leaves the buffer as it is, and fills `info` on success.
        unsafe {
            if buffer.size() == 0
                || ffi::gst_buffer_map(
                    buffer.as_mut_ptr(),
                    info.as_mut_ptr(),
                    ffi::GST_MAP_READ | flags,
                ) == 0
            {
                bail!(
                    Input,
                    "a buffer of {} bytes cannot be mapped",
                    buffer.size()
                );
            }
            Ok(Self {
                buffer: buffer.clone(),
                info: info.assume_init(),
            })
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `info` came from mapping this buffer.
        unsafe { ffi::gst_buffer_unmap(self.buffer.as_mut_ptr(), &mut self.info) };
    }
}

/// The pictures of one buffer. It holds a reference to the buffer.
pub struct Frames {
    frames: Vec<Frame>,
    _surfaces: Option<Surfaces>,
    _mapping: Mapping,
}

impl Frames {
    pub fn map(buffer: &gst::Buffer, format: &Format, gpu_id: u32) -> Result<Self> {
        match format {
            Format::Nvmm => Self::map_surfaces(buffer, gpu_id),
            Format::Video(info) => {
                let on_device =
                    buffer.n_memory() == 1 && buffer.peek_memory(0).is_type(CUDA_MEMORY_TYPE);
                let mapping = Mapping::new(buffer, if on_device { MAP_CUDA } else { 0 })?;
                if on_device && let Some(sync) = *SYNC_CUDA_MEMORY {
                    // SAFETY: the memory is CUDAMemory.
                    unsafe { sync(buffer.peek_memory(0).as_ptr()) };
                }
                let image =
                    video::image(info, buffer, mapping.info.data as u64, mapping.info.size)?;
                let memory = if on_device {
                    Memory::Device
                } else {
                    Memory::Host
                };
                Ok(Self {
                    frames: vec![Frame { image, memory }],
                    _surfaces: None,
                    _mapping: mapping,
                })
            }
        }
    }

    fn map_surfaces(buffer: &gst::Buffer, gpu_id: u32) -> Result<Self> {
        let mapping = Mapping::new(buffer, 0)?;
        // SAFETY: the caps promise an NvBufSurface, and the mapping outlives what is read from it.
        let surfaces = unsafe {
            deepstream::read_surfaces(std::slice::from_raw_parts(
                mapping.info.data,
                mapping.info.size,
            ))
        }?;
        let memory = match surfaces.memory {
            SurfaceMemory::Device if surfaces.gpu_id != gpu_id => bail!(
                Input,
                "the surface is in the memory of GPU {}, but gpu-id is {gpu_id}; use one GPU for both, or unified memory",
                surfaces.gpu_id
            ),
            SurfaceMemory::Device => Memory::Device,
            SurfaceMemory::Pinned | SurfaceMemory::Unified => Memory::Both,
            SurfaceMemory::System => Memory::Host,
        };
        let frames = surfaces
            .images
            .iter()
            .map(|&image| Frame { image, memory })
            .collect();
        Ok(Self {
            frames,
            _surfaces: Some(surfaces),
            _mapping: mapping,
        })
    }

    pub fn get(&self, index: usize) -> Option<&Frame> {
        self.frames.get(index)
    }
}
