//! Brings the pictures that our kernels cannot read where they are into a lane's own memory.

use crate::foreign::cuda::{DeviceBuffer, Owner, PinnedBuffer, Stream};
use crate::inference::runner::BatchInput;
use crate::inference::runner::host_copy::copy_in_parallel;
use crate::values::error::{Result, bail};
use crate::values::image::{Frame, Image, Memory};

#[derive(Clone, Copy, PartialEq)]
enum Route {
    InPlace,
    /// Pageable memory goes through pinned memory, so that the copy is asynchronous.
    Upload,
    UploadPinned,
    /// GStreamer's CUDA elements have a context of their own, and so may we. The copy stays on
    /// the device.
    FromContext(usize),
}

fn is_pinned(frame: &Frame, stream: &Stream) -> Result<bool> {
    for span in frame.image.spans() {
        if stream.device().owner(span.start)?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn route(frame: &Frame, stream: &Stream) -> Result<Route> {
    match frame.memory {
        Memory::Host if is_pinned(frame, stream)? => return Ok(Route::UploadPinned),
        Memory::Host => return Ok(Route::Upload),
        Memory::Mapped => return Ok(Route::InPlace),
        Memory::Device | Memory::Both => {}
    }
    let device = stream.device();
    match device.owner(frame.image.channels[0].address)? {
        Some(Owner::Reachable) => Ok(Route::InPlace),
        Some(Owner::OtherContext(context)) => Ok(Route::FromContext(context)),
        Some(Owner::OtherDevice(other)) => bail!(
            Input,
            "the picture is in the memory of GPU {other}, but gpu-id is {}",
            device.ordinal
        ),
        None => bail!(
            Input,
            "the buffer claims to be CUDA memory, but CUDA does not know its address"
        ),
    }
}

#[derive(Default)]
pub struct Staging {
    memory: Option<DeviceBuffer>,
    /// Each frame of the batch once: crops of a frame are neighbours.
    frames: Vec<(Frame, Route, Image)>,
}

impl Staging {
    /// Queues the copies. `pinned` grows as needed, and its first `reserved` bytes are left alone.
    ///
    /// # Safety
    /// The items' memory and `pinned` must stay valid until the stream has passed this point.
    pub unsafe fn stage(
        &mut self,
        items: &[BatchInput],
        stream: &Stream,
        pinned: &mut Option<PinnedBuffer>,
        reserved: usize,
    ) -> Result<()> {
        self.frames.clear();
        let (mut device_bytes, mut pinned_bytes) = (0, reserved);
        for item in items {
            if let BatchInput::Picture(frame, _) = item
                && self.frames.last().is_none_or(|(last, ..)| last != frame)
            {
                let route = route(frame, stream)?;
                let bytes = if route == Route::InPlace {
                    0
                } else {
                    frame.image.bytes()
                };
                device_bytes += bytes;
                pinned_bytes += if route == Route::Upload { bytes } else { 0 };
                self.frames.push((*frame, route, frame.image));
            }
        }
        if pinned_bytes > pinned.as_ref().map_or(0, |pinned| pinned.len()) {
            *pinned = Some(PinnedBuffer::new(stream.device(), pinned_bytes)?);
        }
        if device_bytes > self.memory.as_ref().map_or(0, DeviceBuffer::bytes) {
            stream.synchronize()?;
            self.memory = Some(DeviceBuffer::new(stream.device(), device_bytes)?);
        }

        let mut to = self.memory.as_ref().map_or(0, DeviceBuffer::address);
        let mut through = pinned.as_ref().map_or(0, PinnedBuffer::address) + reserved as u64;
        for (frame, route, staged) in self
            .frames
            .iter_mut()
            .filter(|(_, route, _)| *route != Route::InPlace)
        {
            *staged = frame.image.moved_to(to);

            for span in frame.image.spans() {
                let bytes = (span.end - span.start) as usize;
                // SAFETY: by the caller; both of our buffers were sized for all spans above.
                unsafe {
                    match *route {
                        Route::FromContext(context) => {
                            stream.copy_from_context(to, span.start, context, bytes)?;
                        }
                        Route::Upload => {
                            copy_in_parallel(
                                std::slice::from_raw_parts(span.start as *const u8, bytes),
                                std::slice::from_raw_parts_mut(through as *mut u8, bytes),
                            );
                            stream.copy(to, through, bytes)?;
                            through += bytes as u64;
                        }
                        Route::UploadPinned | Route::InPlace => {
                            stream.copy(to, span.start, bytes)?
                        }
                    }
                }
                to += bytes as u64;
            }
        }
        Ok(())
    }

    /// Finds where the kernel reads each frame. Ask in the order of the staged items.
    pub fn locator(&self) -> impl FnMut(&Frame) -> Image {
        let mut index = 0;
        move |frame| {
            index += usize::from(self.frames[index].0 != *frame);
            self.frames[index].2
        }
    }
}
