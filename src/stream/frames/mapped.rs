//! Maps a buffer for as long as its pictures are being read.

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use gst::ffi;
use once_cell::sync::{Lazy, OnceCell};

use super::copies::Copies;
use super::video;
use crate::foreign::deepstream::{self, Canvas, Opaque, Surface, SurfaceMemory};
use crate::foreign::library::Library;
use crate::values::error::{Result, bail, error};
use crate::values::image::{Frame, Memory, Picture};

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
        if video::is_nvmm(caps) {
            return Ok(Self::Nvmm);
        }
        let info = gst_video::VideoInfo::from_caps(caps)
            .map_err(|_| error!(Input, "the caps do not describe a picture: {caps}"))?;
        Ok(Self::Video(Box::new(info)))
    }
}

/// Before 1.22, video meta describes the host's copy of CUDAMemory, whose pitch is another.
fn is_readable_on_device(memory: &gst::MemoryRef) -> bool {
    let (major, minor, ..) = gst::version();
    (major, minor) >= (1, 22) && memory.is_type(CUDA_MEMORY_TYPE)
}

/// Some of a buffer's memories, mapped as one. gstreamer-rs has no mapping with custom flags.
struct Mapping {
    indices: Range<usize>,
    memory: gst::Memory,
    info: ffi::GstMapInfo,
}

// SAFETY: GStreamer allows unmapping on another thread.
unsafe impl Send for Mapping {}
// SAFETY: a shared reference only reads the address and the size.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Several memories are copied into one. The buffer stays as it is.
    fn new(buffer: &gst::Buffer, indices: Range<usize>, flags: ffi::GstMapFlags) -> Result<Self> {
        let failure = || {
            error!(
                Input,
                "a buffer of {} bytes cannot be mapped",
                buffer.size()
            )
        };
        let memory = buffer.memory_range(indices.clone()).ok_or_else(failure)?;
        let mut info = MaybeUninit::zeroed();
        let flags = ffi::GST_MAP_READ | flags;
        // SAFETY: the mapping is read-only, and fills `info` on success.
        let info = unsafe {
            if ffi::gst_memory_map(memory.as_mut_ptr(), info.as_mut_ptr(), flags) == 0 {
                return Err(failure());
            }
            info.assume_init()
        };
        Ok(Self {
            indices,
            memory,
            info,
        })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `info` came from mapping this memory.
        unsafe { ffi::gst_memory_unmap(self.memory.as_mut_ptr(), &mut self.info) };
    }
}

#[expect(
    clippy::large_enum_variant,
    reason = "a box would be an allocation for each frame"
)]
enum Entry {
    InPlace(Frame),
    /// It is read from a copy.
    Opaque(Opaque, OnceCell<Canvas>),
}

/// The pictures of one buffer. It holds a reference to the buffer.
pub struct Frames {
    frames: Vec<Entry>,
    _mappings: Vec<Mapping>,
    _buffer: gst::Buffer,
}

impl Frames {
    pub fn map(buffer: &gst::Buffer, format: &Format, gpu_id: u32) -> Result<Self> {
        if buffer.size() == 0 {
            bail!(Input, "a buffer of 0 bytes holds no picture");
        }
        match format {
            Format::Nvmm => Self::map_surfaces(buffer, gpu_id),
            Format::Video(info) => Self::map_planes(buffer, info),
        }
    }

    fn map_planes(buffer: &gst::Buffer, info: &gst_video::VideoInfo) -> Result<Self> {
        let on_device = buffer.n_memory() == 1 && is_readable_on_device(buffer.peek_memory(0));
        let (memory, flags) = if on_device {
            (Memory::Device, MAP_CUDA)
        } else {
            (Memory::Host, 0)
        };
        let mut image = video::layout(info, buffer)?;
        let mut mappings = Vec::<Mapping>::new();
        for channel in &mut image.channels {
            let span = channel.span();
            let (indices, offset) = buffer
                .find_memory(span.start as usize..span.end as usize)
                .ok_or_else(|| error!(Input, "a plane lies outside its buffer"))?;
            let known = mappings.iter().position(|known| known.indices == indices);
            let index = known.unwrap_or(mappings.len());
            if known.is_none() {
                mappings.push(Mapping::new(buffer, indices, flags)?);
            }
            channel.address = mappings[index].info.data as u64 + offset as u64;
        }
        if on_device && let Some(sync) = *SYNC_CUDA_MEMORY {
            // SAFETY: the memory is CUDAMemory.
            unsafe { sync(buffer.peek_memory(0).as_ptr()) };
        }
        Ok(Self {
            frames: vec![Entry::InPlace(Frame { image, memory })],
            _mappings: mappings,
            _buffer: buffer.clone(),
        })
    }

    fn map_surfaces(buffer: &gst::Buffer, gpu_id: u32) -> Result<Self> {
        let mapping = Mapping::new(buffer, 0..buffer.n_memory(), 0)?;
        // SAFETY: the caps promise an NvBufSurface, and the mapping outlives what is read from it.
        let surfaces = unsafe {
            deepstream::read_surfaces(std::slice::from_raw_parts(
                mapping.info.data,
                mapping.info.size,
            ))
        }?;
        let memory = match surfaces.memory {
            SurfaceMemory::Device | SurfaceMemory::Opaque if surfaces.gpu_id != gpu_id => bail!(
                Input,
                "the surface is in the memory of GPU {}, but gpu-id is {gpu_id}; use one GPU for both, or unified memory",
                surfaces.gpu_id
            ),
            SurfaceMemory::Device | SurfaceMemory::Opaque => Memory::Device,
            SurfaceMemory::Pinned | SurfaceMemory::Unified => Memory::Both,
            SurfaceMemory::System => Memory::Host,
        };
        let entry = |surface| match surface {
            Surface::Pitched(image) => Entry::InPlace(Frame { image, memory }),
            Surface::Opaque(opaque) => Entry::Opaque(opaque, OnceCell::new()),
        };
        Ok(Self {
            frames: surfaces.list.into_iter().map(entry).collect(),
            _mappings: vec![mapping],
            _buffer: buffer.clone(),
        })
    }

    /// The picture keeps the mapping, and so a reference to the buffer. That of an opaque surface
    /// has its pixels only after [`Self::fetch`].
    pub fn picture(self: &Arc<Self>, index: usize, copies: &mut Copies) -> Result<Option<Picture>> {
        let frame = match self.frames.get(index) {
            None => return Ok(None),
            Some(Entry::InPlace(frame)) => *frame,
            Some(Entry::Opaque(opaque, canvas)) => {
                let take = || copies.copier()?.canvas(opaque.shape);
                canvas.get_or_try_init(take)?.frame()
            }
        };
        // SAFETY: the frame was checked against memory that stays mapped while `self` lives.
        Ok(Some(unsafe { Picture::from_raw(frame, self.clone()) }))
    }

    /// Copies those of these pictures that cannot be read in place. Call it once, before any of
    /// them is submitted.
    pub fn fetch(
        &self,
        indices: impl IntoIterator<Item = usize>,
        copies: &mut Copies,
    ) -> Result<()> {
        let mut pairs = BTreeMap::new();
        for index in indices {
            if let Some(Entry::Opaque(opaque, canvas)) = self.frames.get(index)
                && let Some(canvas) = canvas.get()
            {
                pairs.insert(index, (*opaque, canvas));
            }
        }
        if pairs.is_empty() {
            return Ok(());
        }
        // SAFETY: we hold the sources' buffer, and no batch has the canvases yet.
        let copied = unsafe { copies.copier()?.fill(&Vec::from_iter(pairs.into_values())) };
        copied.map_err(|cause| cause.during("copying a surface array"))
    }

    /// Width and height.
    pub fn size(&self, index: usize) -> Option<[u32; 2]> {
        Some(match self.frames.get(index)? {
            Entry::InPlace(frame) => frame.image.size(),
            Entry::Opaque(opaque, _) => [opaque.shape.width, opaque.shape.height],
        })
    }
}
