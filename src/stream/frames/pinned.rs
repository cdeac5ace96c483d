//! An allocator of pinned memory for upstream's frames. To everybody else, it is system memory.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use glib::translate::IntoGlibPtr;
use gst::prelude::*;
use gst::subclass::prelude::*;

use crate::foreign::cuda::{Device, PinnedBuffer};
use crate::foreign::exit::{Busy, Task};

/// Pinned memory cannot be swapped. Beyond this much in the process, frames get ordinary memory.
const MOST_BYTES: usize = 1 << 30;

static PINNED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A part of a pinned buffer, which starts at an aligned address.
struct Block {
    buffer: Option<PinnedBuffer>,
    start: usize,
}

impl Block {
    fn new(gpu_id: u32, bytes: usize, alignment: usize) -> Option<Self> {
        let _busy = Busy::try_begin(Task::Stream)?;
        let room = bytes.checked_add(alignment)?;
        if PINNED_BYTES.load(Relaxed).saturating_add(room) > MOST_BYTES {
            return None;
        }
        let buffer = PinnedBuffer::new(Device::open(gpu_id).ok()?, room).ok()?;
        PINNED_BYTES.fetch_add(room, Relaxed);
        Some(Self {
            start: buffer.as_ptr().align_offset(alignment),
            buffer: Some(buffer),
        })
    }
}

impl AsMut<[u8]> for Block {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.buffer.as_mut().expect("only the drop takes it")[self.start..]
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let buffer = self.buffer.take();
        PINNED_BYTES.fetch_sub(buffer.as_ref().map_or(0, |it| it.len()), Relaxed);
        // The exit may have torn CUDA down.
        match Busy::try_begin(Task::Stream) {
            Some(_busy) => drop(buffer),
            None => std::mem::forget(buffer),
        }
    }
}

#[derive(Default)]
pub struct Pinning {
    gpu_id: AtomicU32,
}

#[glib::object_subclass]
impl ObjectSubclass for Pinning {
    const NAME: &'static str = "GstRsInferPinnedAllocator";
    type Type = PinnedAllocator;
    type ParentType = gst::Allocator;
}

impl ObjectImpl for Pinning {}
impl GstObjectImpl for Pinning {}

impl Pinning {
    fn memory(&self, bytes: usize, params: &gst::AllocationParams) -> Option<gst::Memory> {
        const LEAST_ALIGNMENT: usize = 256;
        let alignment = params.align().checked_add(1)?.checked_next_power_of_two()?;
        let start = params.prefix();
        let end = start.checked_add(bytes)?;
        let room = end.checked_add(params.padding())?;
        let block = Block::new(
            self.gpu_id.load(Relaxed),
            room,
            alignment.max(LEAST_ALIGNMENT),
        )?;
        let mut memory = gst::Memory::from_mut_slice(block);
        memory.make_mut().resize(start..end);
        Some(memory)
    }
}

// SAFETY: each memory belongs to another allocator, which maps and frees it.
unsafe impl AllocatorImpl for Pinning {
    unsafe fn alloc(
        &self,
        bytes: usize,
        params: &gst::AllocationParams,
    ) -> *mut gst::ffi::GstMemory {
        let ordinary = || {
            gst::Allocator::find(None::<&str>)?
                .alloc(bytes, Some(params))
                .ok()
        };
        self.memory(bytes, params).or_else(ordinary).into_glib_ptr()
    }
}

glib::wrapper! {
    pub struct PinnedAllocator(ObjectSubclass<Pinning>) @extends gst::Allocator, gst::Object;
}

pub fn pinned_allocator(gpu_id: u32) -> gst::Allocator {
    let allocator: PinnedAllocator = glib::Object::new();
    allocator.imp().gpu_id.store(gpu_id, Relaxed);
    allocator.upcast()
}
