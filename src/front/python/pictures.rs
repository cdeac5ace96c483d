//! Arrays as frames.

use std::ffi::c_void;

use dlpark::ffi::DLDevice;
use dlpark::python::{DlpackStream, ImportedDlpack, StreamArg, consumer::stream, from_dlpack};
use gst_video::VideoFormat;
use parking_lot::Mutex;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::raise;
use crate::front::flow::Frame;
use crate::stream::frames::lent;

#[pyclass(frozen, module = "rsinfer._native")]
pub struct Picture {
    buffer: gst::Buffer,
    caps: gst::Caps,
    /// Its release may need the GIL, so no buffer holds it.
    _on_gpu: Option<Mutex<ImportedDlpack>>,
}

struct DefaultStream;

impl DefaultStream {
    const NUMBER: usize = 1;
}

// SAFETY: that stream always exists, and this is DLPack's number for it.
unsafe impl DlpackStream for DefaultStream {
    fn as_python_arg(&self, _: Python<'_>, _: DLDevice) -> PyResult<StreamArg> {
        Ok(stream::cuda(Self::NUMBER as *mut c_void))
    }
}

impl Picture {
    /// This must outlive the frame's way through the elements.
    pub fn frame(&self) -> Frame {
        Frame {
            buffer: self.buffer.copy(),
            caps: self.caps.clone(),
        }
    }
}

#[pymethods]
impl Picture {
    /// `sizes` are the rows, columns and channels.
    #[staticmethod]
    fn on_host(pixels: PyBackedBytes, sizes: [u32; 3], is_bgr: bool) -> PyResult<Self> {
        let [height, width, channels] = sizes;
        let format = match (channels, is_bgr) {
            (1, _) => VideoFormat::Gray8,
            (3, false) => VideoFormat::Rgb,
            (3, true) => VideoFormat::Bgr,
            (4, false) => VideoFormat::Rgba,
            (4, true) => VideoFormat::Bgra,
            _ => return Err(PyValueError::new_err("a picture has 1, 3 or 4 channels")),
        };
        let Frame { buffer, caps } =
            Frame::packed(pixels, format, [width, height]).map_err(raise)?;
        Ok(Self {
            buffer,
            caps,
            _on_gpu: None,
        })
    }

    /// `axes` are those of the rows, columns and channels. One that the array lacks has size 1.
    #[staticmethod]
    fn on_gpu(array: &Bound<'_, PyAny>, axes: [usize; 3], is_bgr: bool) -> PyResult<Self> {
        let imported = from_dlpack(array.as_borrowed(), Some(&DefaultStream), None)?;
        let tensor = imported.validate().map_err(raise)?;
        if !tensor.dtype().is::<u8>() {
            return Err(PyTypeError::new_err(
                "a picture must be of uint8, from 0 to 255",
            ));
        }
        let strides = tensor.strides_or_compact().map_err(raise)?;
        let along = |values: &[i64]| axes.map(|axis| values.get(axis).copied().unwrap_or(1));
        let lent = lent::Array {
            gpu_id: tensor.device().device_id as u32,
            address: tensor.data_ptr() as u64 + tensor.byte_offset(),
            sizes: along(tensor.shape()),
            strides: along(&strides),
            is_bgr,
        };
        let (buffer, caps) = array
            .py()
            .detach(|| lent::buffer_of(&lent))
            .map_err(raise)?;
        Ok(Self {
            buffer,
            caps,
            _on_gpu: Some(Mutex::new(imported)),
        })
    }
}
