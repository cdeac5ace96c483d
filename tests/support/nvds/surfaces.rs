//! `NvBufSurface` batches, filled in by hand or allocated by libnvbufsurface.

use std::sync::Arc;

use super::{Record, Slot, add_batch_meta, call, symbol};

const SURFACE: &str = "libnvbufsurface.so";
const SURFACE_BYTES: usize = 72;
const PARAMS_BYTES: usize = 416;

/// Values of `NvBufSurfaceColorFormat`.
pub mod format {
    pub const NV12: u32 = 6;
    pub const NV12_FULL: u32 = 7;
    pub const UYVY: u32 = 10;
    pub const NV12_10LE: u32 = 29;
    pub const RGBA: u32 = 19;
    pub const NV12_709: u32 = 33;
    pub const NV12_709_FULL: u32 = 34;
    pub const NV12_2020: u32 = 36;
}

/// `NvBufSurfaceMemType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Default = 0,
    Pinned = 1,
    Device = 2,
    Unified = 3,
    System = 6,
}

/// A picture without padding.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub format: u32,
    pub width: u32,
    pub height: u32,
    pub pixels: &'a [u8],
}

/// Width, height and bytes per pixel.
type Plane = [u32; 3];

impl<'a> Frame<'a> {
    /// BT.601, limited range.
    pub fn nv12(width: u32, height: u32, pixels: &'a [u8]) -> Self {
        Self {
            format: format::NV12,
            width,
            height,
            pixels,
        }
    }

    pub fn rgba(width: u32, height: u32, pixels: &'a [u8]) -> Self {
        Self::nv12(width, height, pixels).with_format(format::RGBA)
    }

    pub fn with_format(self, format: u32) -> Self {
        Self { format, ..self }
    }

    fn planes(&self) -> Vec<(Plane, &'a [u8])> {
        let (width, height) = (self.width, self.height);
        let planes = match self.format {
            format::RGBA => vec![[width, height, 4]],
            format::UYVY => vec![[width, height, 2]],
            format::NV12_10LE => vec![
                [width, height, 2],
                [width.div_ceil(2), height.div_ceil(2), 4],
            ],
            _ => vec![
                [width, height, 1],
                [width.div_ceil(2), height.div_ceil(2), 2],
            ],
        };
        let mut rest = self.pixels;
        let take = |plane: Plane| {
            let bytes = rest.split_off(..plane.iter().product::<u32>() as usize);
            (plane, bytes.expect("too few pixels for the frame's size"))
        };
        planes.into_iter().map(take).collect()
    }
}

/// A batch of surfaces. Any number of buffers can share it without a copy.
#[derive(Clone)]
pub struct Surfaces(Arc<Storage>);

struct Storage {
    surface: Record,
    /// The blocks of a batch that was filled in by hand; empty for a real one.
    blocks: Vec<Vec<u64>>,
}

// SAFETY: the surfaces are not changed once buffers share them.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Drop for Storage {
    fn drop(&mut self) {
        if self.blocks.is_empty() {
            // SAFETY: libnvbufsurface made the batch, and no buffer is left.
            unsafe { call!(SURFACE, NvBufSurfaceDestroy(self.surface => Record) -> i32) };
        }
    }
}

impl AsRef<[u8]> for Surfaces {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: this is the `NvBufSurface`, which was zeroed before it was filled.
        unsafe { std::slice::from_raw_parts(self.0.surface.0, SURFACE_BYTES) }
    }
}

impl Surfaces {
    /// System surfaces with padded rows, filled in by hand. They need no GPU.
    pub fn system(frames: &[Frame]) -> Self {
        let mut blocks = Vec::new();
        let mut allocate = |bytes: usize| {
            let mut block = vec![0u64; bytes.div_ceil(8)];
            let record = Record(block.as_mut_ptr().cast());
            blocks.push(block);
            record
        };
        let (surface, list) = (
            allocate(SURFACE_BYTES),
            allocate(frames.len() * PARAMS_BYTES),
        );
        // SAFETY: the offsets are those of nvbufsurface.h, within blocks of those sizes.
        unsafe {
            surface.set(4, [frames.len() as u32; 2]);
            surface.set(16, Memory::System as u32);
            surface.set(24, list);
            for (index, frame) in frames.iter().enumerate() {
                let (params, planes) = (list.at(index * PARAMS_BYTES), frame.planes());
                let mut bytes = 0;
                for (plane, &([width, height, step], _)) in planes.iter().enumerate() {
                    let pitch = (width * step + 1).next_multiple_of(64);
                    let fields = [width, height, pitch, bytes, pitch * height, step];
                    for (field, value) in fields.into_iter().enumerate() {
                        params.set(52 + field * 16 + plane * 4, value);
                    }
                    bytes += pitch * height;
                }
                params.set(0, [frame.width, frame.height, params.get(84), frame.format]);
                params.set(32, bytes);
                params.set(40, allocate(bytes as usize));
                params.set(48, planes.len() as u32);
                upload(params, frame, Memory::System);
            }
        }
        Self(Arc::new(Storage { surface, blocks }))
    }

    /// Surfaces from libnvbufsurface on GPU 0. The frames must have one size and format.
    pub fn real(frames: &[Frame], memory: Memory) -> Self {
        let (first, count) = (frames[0], frames.len() as u32);
        let shape = |frame: &Frame| (frame.width, frame.height, frame.format);
        assert!(frames.iter().all(|frame| shape(frame) == shape(&first)));
        let mut request = [0u64; 8];
        let request = Record(request.as_mut_ptr().cast());
        let mut surface = Record::NULL;
        // SAFETY: the signatures and offsets are those of nvbufsurface.h and cuda_runtime_api.h.
        unsafe {
            request.set(4, [first.width, first.height]);
            request.set(20, [first.format, 0, memory as u32]);
            let status = call!(SURFACE, NvBufSurfaceCreate(
                &mut surface => &mut Record, count => u32, request => Record
            ) -> i32);
            assert_eq!(status, 0, "NvBufSurfaceCreate failed for {memory:?} memory");
            surface.set(8, count);
            for (index, frame) in frames.iter().enumerate() {
                upload(
                    surface.get::<Record>(24).at(index * PARAMS_BYTES),
                    frame,
                    memory,
                );
            }
            assert_eq!(call!(SURFACE, cudaStreamSynchronize(0 => usize) -> i32), 0);
        }
        let blocks = Vec::new();
        Self(Arc::new(Storage { surface, blocks }))
    }

    /// Makes the batch claim another GPU.
    pub fn on_gpu(self, gpu_id: u32) -> Self {
        // SAFETY: this is `gpuId`.
        unsafe { self.0.surface.set(0, gpu_id) };
        self
    }

    /// Makes the batch claim another `NvBufSurfaceMemType`.
    pub fn claiming_memory(self, memory_type: u32) -> Self {
        assert!(!self.0.blocks.is_empty(), "it would be freed wrongly");
        // SAFETY: this is `memType`.
        unsafe { self.0.surface.set(16, memory_type) };
        self
    }

    /// The `NvBufSurface *`, for calls into NVIDIA's libraries.
    pub fn as_ptr(&self) -> *mut std::ffi::c_void {
        self.0.surface.0.cast()
    }

    pub fn count(&self) -> u32 {
        // SAFETY: this is `numFilled`.
        unsafe { self.0.surface.get(8) }
    }

    /// A buffer without batch meta, as a decoder gives.
    pub fn bare(&self) -> gst::Buffer {
        gst::Buffer::from_slice(self.clone())
    }

    /// A buffer in which surface `s` is frame `frame_num` of source `s`, at 30 frames a second.
    pub fn batch(&self, frame_num: i32) -> gst::Buffer {
        let slot = |index| Slot {
            source: index,
            batch_id: index,
            frame_num,
        };
        let mut buffer = self.batch_of(&(0..self.count()).map(slot).collect::<Vec<_>>());
        let pts = gst::ClockTime::SECOND * frame_num.max(0) as u64 / 30;
        buffer.make_mut().set_pts(pts);
        buffer
    }

    /// A buffer with any frames, even ones that name no surface.
    pub fn batch_of(&self, slots: &[Slot]) -> gst::Buffer {
        let size = match self.count() {
            0 => [0; 2],
            // SAFETY: these are the first surface's width and height.
            _ => unsafe { self.0.surface.get::<Record>(24).get(0) },
        };
        let mut buffer = self.bare();
        add_batch_meta(buffer.make_mut(), slots, size);
        buffer
    }
}

/// # Safety
/// `params` must be an `NvBufSurfaceParams` of the frame's size and format, in that memory.
unsafe fn upload(params: Record, frame: &Frame, memory: Memory) {
    for (plane, ([width, height, step], pixels)) in frame.planes().into_iter().enumerate() {
        // SAFETY: the caller vouches for the planes. libnvbufsurface links the CUDA runtime.
        unsafe {
            let field = |offset: usize| params.get::<u32>(offset + plane * 4) as usize;
            let (row, pitch) = ((width * step) as usize, field(84));
            let (target, rows) = (params.get::<Record>(40).at(field(100)), field(68));
            if memory == Memory::System {
                for (y, line) in pixels.chunks(row).take(rows).enumerate() {
                    target.at(y * pitch).0.copy_from(line.as_ptr(), row);
                }
            } else {
                let status = call!(SURFACE, cudaMemcpy2D(
                    target => Record, pitch => usize, pixels.as_ptr() => *const u8, row => usize,
                    row => usize, rows.min(height as usize) => usize, 4 => i32
                ) -> i32);
                assert_eq!(status, 0, "cudaMemcpy2D failed");
            }
        }
    }
}
