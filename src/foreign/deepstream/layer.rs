//! A tensor as DeepStream's callbacks and metadata describe it.

use std::ffi::{CStr, c_char, c_void};

use crate::values::tensor::{DataType, TensorInfo};

const MAX_DIMS: usize = 8;

/// `NvDsInferLayerInfo`. It owns neither its name nor its buffer.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LayerInfo {
    pub data_type: i32,
    pub num_dims: u32,
    pub dims: [u32; MAX_DIMS],
    pub elements: u32,
    pub binding: i32,
    pub name: *const c_char,
    pub buffer: *mut c_void,
    pub is_input: i32,
}

// SAFETY: plain data; following its pointers is unsafe in any case.
unsafe impl Send for LayerInfo {}
// SAFETY: as above.
unsafe impl Sync for LayerInfo {}

impl LayerInfo {
    /// Dimensions past the eighth are folded into it.
    pub fn new(info: &TensorInfo, name: &CStr, is_input: bool, buffer: *mut c_void) -> Self {
        let narrow = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let mut dims = [0; MAX_DIMS];
        for (slot, &dim) in dims.iter_mut().zip(&info.dims) {
            *slot = narrow(dim);
        }
        if info.dims.len() > MAX_DIMS {
            dims[MAX_DIMS - 1] = narrow(info.dims[MAX_DIMS - 1..].iter().product());
        }
        Self {
            data_type: Self::type_code(info.data_type),
            num_dims: narrow(info.dims.len().min(MAX_DIMS)),
            dims,
            elements: narrow(info.elements()),
            binding: info.binding as i32,
            name: name.as_ptr(),
            buffer,
            is_input: is_input.into(),
        }
    }

    /// `None` for a type that rsinfer does not know.
    pub fn known_type(&self) -> Option<DataType> {
        use DataType::{F16, F32, I8, I32, I64, U8};
        let mut types = [F32, F16, I8, I32, I64, U8].into_iter();
        types.find(|&known| Self::type_code(known) == self.data_type)
    }

    fn type_code(data_type: DataType) -> i32 {
        match data_type {
            DataType::F32 => 0,
            DataType::F16 => 1,
            DataType::I8 => 2,
            DataType::I32 => 3,
            DataType::I64 => 4,
            DataType::U8 | DataType::Bool => 5,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ninth_dimension_is_folded_into_the_eighth() {
        let info = TensorInfo {
            name: "deep".into(),
            data_type: DataType::Bool,
            dims: vec![2, 1, 1, 1, 1, 1, 1, 3, 5],
            binding: 1,
            most_rows: None,
        };
        let layer = LayerInfo::new(&info, c"deep", false, std::ptr::null_mut());
        assert_eq!(layer.dims, [2, 1, 1, 1, 1, 1, 1, 15]);
        assert_eq!(
            (layer.num_dims, layer.elements, layer.data_type),
            (8, 30, 5)
        );
    }
}
