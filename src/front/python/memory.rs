//! Views of results' memory, which keep it alive: for NumPy on the host, and by DLPack on the GPU.

use dlpark::ffi::{
    DLDataType, DLDataTypeCode, DLDevice, DLManagedTensor, DLManagedTensorVersioned,
};
use dlpark::metadata::Dynamic;
use dlpark::python::{DlpackExporter, ExportRequest, export_dlpack};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::raise;
use crate::stream::attach::TensorData;
use crate::stream::frames::lent;
use crate::values::tensor::DataType;

/// Bytes that NumPy may read in place.
#[pyclass(frozen, module = "rsinfer._native")]
pub struct Memory(pub glib::Bytes);

#[pymethods]
impl Memory {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let is_read_only = true;
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "|u1")?;
        interface.set_item("shape", (self.0.len(),))?;
        interface.set_item("data", (self.0[..].as_ptr() as usize, is_read_only))?;
        Ok(interface)
    }
}

/// A model's output on the GPU. `torch.from_dlpack` takes it without a copy.
#[pyclass(frozen, module = "rsinfer")]
pub struct DeviceTensor {
    tensor: TensorData,
    gpu_id: i32,
}

impl DeviceTensor {
    pub fn of(tensor: &TensorData) -> anyhow::Result<Option<Self>> {
        if tensor.device == 0 {
            return Ok(None);
        }
        Ok(Some(Self {
            gpu_id: lent::gpu_of(tensor.device)?,
            tensor: tensor.clone(),
        }))
    }

    fn export<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let code = match self.tensor.data_type {
            DataType::F32 | DataType::F16 => DLDataTypeCode::FLOAT,
            DataType::I8 | DataType::I32 | DataType::I64 => DLDataTypeCode::INT,
            DataType::U8 => DLDataTypeCode::UINT,
            DataType::Bool => DLDataTypeCode::BOOL,
        };
        let bits = 8 * self.tensor.data_type.size() as u8;
        let shape = Vec::from_iter(self.tensor.dims.iter().map(|&size| size as i64));
        let owner = Box::new(self.tensor.data.clone());
        let mut exported = Dynamic::compact(shape)
            .initialize_as::<M>(owner)
            .map_err(raise)?;
        exported
            .set_data(self.tensor.device as *mut _)
            .set_dtype(DLDataType::scalar(code, bits))
            .set_device(self.device());
        // SAFETY: the host's bytes keep the device's alive, which have this shape and type.
        Ok(unsafe { exported.finish() })
    }
}

impl DlpackExporter for DeviceTensor {
    fn device(&self) -> DLDevice {
        DLDevice::cuda(self.gpu_id)
    }

    fn flags(&self) -> DlpackFlags {
        DlpackFlags::empty()
    }

    /// A tensor is attached only once it is complete, so no stream has to wait.
    fn prepare_export(&self, _: Python<'_>, _: &ExportRequest<'_>) -> PyResult<()> {
        Ok(())
    }

    fn export_legacy(&self, _: Python<'_>) -> PyResult<Managed<DLManagedTensor>> {
        self.export()
    }

    fn export_versioned(&self, _: Python<'_>) -> PyResult<Managed<DLManagedTensorVersioned>> {
        self.export()
    }
}

#[pymethods]
impl DeviceTensor {
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__(
        &self,
        py: Python<'_>,
        stream: Option<&Bound<'_, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        export_dlpack(
            self,
            py,
            ExportRequest::parse(stream, max_version, dl_device, copy)?,
        )
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        (self.device().device_type.0, self.gpu_id)
    }
}
