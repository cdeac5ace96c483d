//! Streams, events and graphs.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys;

use super::status::{call, check};
use super::{Device, DeviceBuffer, driver};
use crate::values::error::Result;

/// A stream that never waits for the default stream.
#[derive(Debug)]
pub struct Stream {
    device: Device,
    handle: usize,
}

impl Stream {
    pub fn new(device: Device) -> Result<Self> {
        let _current = device.enter()?;
        let mut handle = null_mut();
        // SAFETY: a plain driver call with a valid output pointer.
        unsafe {
            call!(cuStreamCreate(
                &mut handle,
                sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32
            ))
        }?;
        Ok(Self {
            device,
            handle: handle as usize,
        })
    }

    pub fn device(&self) -> Device {
        self.device
    }

    /// The `CUstream`, which is also a `cudaStream_t`.
    pub fn raw(&self) -> sys::CUstream {
        self.handle as sys::CUstream
    }

    pub fn synchronize(&self) -> Result<()> {
        let _current = self.device.enter()?;
        // SAFETY: we own the stream.
        unsafe { call!(cuStreamSynchronize(self.raw())) }
    }

    /// Queues a copy between any two of host and device memory.
    ///
    /// # Safety
    /// Both ranges must stay valid until the stream has passed this point. Until then, the host
    /// must not write to either, nor read `to`.
    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let _current = self.device.enter()?;
        // SAFETY: by the caller.
        unsafe { call!(cuMemcpyAsync(to, from, bytes, self.raw())) }
    }

    /// Queues a copy from device memory of another context.
    ///
    /// # Safety
    /// As for [`Self::copy`]; `context` must own `from`.
    pub unsafe fn copy_from_context(
        &self,
        to: u64,
        from: u64,
        context: usize,
        bytes: usize,
    ) -> Result<()> {
        let _current = self.device.enter()?;
        // SAFETY: by the caller.
        unsafe {
            call!(cuMemcpyPeerAsync(
                to,
                self.device.home.raw(),
                from,
                context as sys::CUcontext,
                bytes,
                self.raw()
            ))
        }
    }

    /// Queues zeroing device memory.
    ///
    /// # Safety
    /// The range must stay valid until the stream has passed this point.
    pub unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        let _current = self.device.enter()?;
        // SAFETY: by the caller.
        unsafe { call!(cuMemsetD8Async(address, 0, bytes, self.raw())) }
    }

    /// Puts `data` in new device memory and waits for that. Not for the steady state.
    pub fn upload(&self, data: &[u8]) -> Result<DeviceBuffer> {
        let buffer = DeviceBuffer::new(self.device, data.len())?;
        // SAFETY: both ranges hold `data.len()` bytes, and outlive the wait.
        unsafe { self.copy(buffer.address(), data.as_ptr() as u64, data.len()) }?;
        self.synchronize()?;
        Ok(buffer)
    }

    /// Waits for the stream and reads a buffer back. Not for the steady state.
    pub fn download(&self, buffer: &DeviceBuffer) -> Result<Vec<u8>> {
        let mut data = vec![0; buffer.bytes()];
        // SAFETY: both ranges hold `data.len()` bytes, and outlive the wait.
        unsafe { self.copy(data.as_mut_ptr() as u64, buffer.address(), data.len()) }?;
        self.synchronize()?;
        Ok(data)
    }

    /// Records what `work` queues on this stream, without running it.
    pub fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let _current = self.device.enter()?;
        let mut graph = null_mut();
        let mut executable = null_mut();
        // SAFETY: we own the stream; capture ends on every path, and the template is freed.
        // Thread-local mode leaves other threads free to allocate meanwhile.
        unsafe {
            call!(cuStreamBeginCapture_v2(
                self.raw(),
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as u32
            ))?;
            let recorded = work();
            let ended = check(
                "cuStreamEndCapture",
                driver::cuStreamEndCapture(self.raw(), &mut graph),
            );
            let built = recorded
                .and(ended)
                .and_then(|()| call!(cuGraphInstantiateWithFlags(&mut executable, graph, 0)));
            if !graph.is_null() {
                driver::cuGraphDestroy(graph);
            }
            built?;
        }
        Ok(Graph {
            device: self.device,
            handle: executable as usize,
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _current = self.device.enter();
        // SAFETY: we own the stream; the driver frees it once its work is done.
        unsafe { driver::cuStreamDestroy_v2(self.raw()) };
    }
}

/// A point in a stream. Waiting for it sleeps instead of spinning.
#[derive(Debug)]
pub struct Event {
    device: Device,
    handle: usize,
}

impl Event {
    pub fn new(device: Device) -> Result<Self> {
        use sys::CUevent_flags::{CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING};
        let _current = device.home.enter()?;
        let mut handle = null_mut();
        // SAFETY: a plain driver call with a valid output pointer.
        unsafe {
            call!(cuEventCreate(
                &mut handle,
                CU_EVENT_BLOCKING_SYNC as u32 | CU_EVENT_DISABLE_TIMING as u32
            ))
        }?;
        Ok(Self {
            device,
            handle: handle as usize,
        })
    }

    fn raw(&self) -> sys::CUevent {
        self.handle as sys::CUevent
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        let _current = stream.device.enter()?;
        // SAFETY: both handles are alive.
        unsafe { call!(cuEventRecord(self.raw(), stream.raw())) }
    }

    pub fn is_reached(&self) -> Result<bool> {
        let _current = self.device.home.enter()?;
        // SAFETY: we own the event.
        match unsafe { driver::cuEventQuery(self.raw()) } {
            driver::NOT_READY => Ok(false),
            status => check("cuEventQuery", status).map(|()| true),
        }
    }

    pub fn wait(&self) -> Result<()> {
        let _current = self.device.home.enter()?;
        // SAFETY: we own the event.
        unsafe { call!(cuEventSynchronize(self.raw())) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _current = self.device.home.enter();
        // SAFETY: we own the event.
        unsafe { driver::cuEventDestroy_v2(self.raw()) };
    }
}

/// Recorded work, ready to launch.
#[derive(Debug)]
pub struct Graph {
    device: Device,
    handle: usize,
}

impl Graph {
    /// # Safety
    /// All memory that the recorded work uses must stay valid until it has run.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        let _current = stream.device.enter()?;
        // SAFETY: by the caller.
        unsafe {
            call!(cuGraphLaunch(
                self.handle as *mut c_void as sys::CUgraphExec,
                stream.raw()
            ))
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let _current = self.device.enter();
        // SAFETY: we own the graph; the driver frees it once running launches end.
        unsafe { driver::cuGraphExecDestroy(self.handle as sys::CUgraphExec) };
    }
}
