//! The declarations of `shim.cpp`, and the one way to call through it.

use std::ffi::{CString, c_char, c_void};
use std::marker::PhantomData;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::foreign::deepstream::LayerInfo;
use crate::values::error::{Result, bail, error};
use crate::values::tensor::{NetworkSize, TensorInfo};

/// `NvDsInferInstanceMaskInfo`.
#[repr(C)]
pub struct MaskInfo {
    pub class_id: u32,
    pub rect: [f32; 4],
    pub confidence: f32,
    pub mask: *const f32,
    pub mask_width: u32,
    pub mask_height: u32,
    pub mask_bytes: u32,
}

/// `NvDsInferAttribute`.
#[repr(C)]
pub struct AttributeInfo {
    pub index: u32,
    pub value: u32,
    pub confidence: f32,
    pub label: *const c_char,
}

const _: () = assert!(size_of::<MaskInfo>() == 48 && size_of::<AttributeInfo>() == 24);

/// A closure to which the shim lends a container's elements.
#[repr(C)]
pub struct Sink<'a> {
    state: *mut c_void,
    take: unsafe extern "C" fn(*mut c_void, *const c_void, usize),
    closure: PhantomData<&'a mut ()>,
}

impl<'a> Sink<'a> {
    /// `closure` must not panic. It is not called for an empty container.
    pub fn new<T, F: FnMut(&[T])>(closure: &'a mut F) -> Self {
        unsafe extern "C" fn take<T, F: FnMut(&[T])>(
            state: *mut c_void,
            data: *const c_void,
            bytes: usize,
        ) {
            if bytes > 0 {
                // SAFETY: `state` is the borrowed closure, and whoever hands the sink to the shim
                // vouches for `T`.
                unsafe {
                    let elements = std::slice::from_raw_parts(data.cast(), bytes / size_of::<T>());
                    (*state.cast::<F>())(elements);
                }
            }
        }
        Self {
            state: std::ptr::from_mut(closure).cast(),
            take: take::<T, F>,
            closure: PhantomData,
        }
    }
}

#[repr(C)]
pub struct Call<'a> {
    function: *const c_void,
    layers: *const LayerInfo,
    layer_count: usize,
    network: NetworkSize,
    exception: Sink<'a>,
}

#[repr(C)]
pub struct Thresholds {
    pub pre: *const f32,
    pub post: *const f32,
    pub classes: u32,
}

unsafe extern "C" {
    pub fn rsinfer_parse_objects(call: &Call, thresholds: &Thresholds, objects: Sink) -> bool;
    pub fn rsinfer_parse_masks(call: &Call, thresholds: &Thresholds, objects: Sink) -> bool;
    pub fn rsinfer_parse_attributes(
        call: &Call,
        threshold: f32,
        attributes: Sink,
        description: Sink,
    ) -> bool;
    pub fn rsinfer_parse_class_map(
        call: &Call,
        threshold: f32,
        classes: u32,
        map: *mut i32,
        probabilities: &mut *const f32,
    ) -> bool;
    pub fn rsinfer_initialise_inputs(call: &Call, max_batch: u32) -> bool;
}

/// A function of a user's library, with the layers that it is told about.
pub struct Function {
    pub name: String,
    pub address: usize,
    pub network: NetworkSize,
    pub layers: Vec<(Arc<TensorInfo>, CString)>,
    pub takes_inputs: bool,
}

impl Function {
    pub fn name_layers<'a>(
        tensors: impl Iterator<Item = &'a Arc<TensorInfo>>,
    ) -> Result<Vec<(Arc<TensorInfo>, CString)>> {
        tensors
            .map(|info| match CString::new(info.name.as_str()) {
                Ok(name) => Ok((info.clone(), name)),
                Err(_) => Err(error!(Model, "the name of tensor {info} holds a NUL")),
            })
            .collect()
    }

    /// Runs `entry`, one of the shim's functions, with the shape and the buffer of each layer.
    pub fn call<'a>(
        &self,
        buffers: impl Iterator<Item = (&'a TensorInfo, *mut c_void)>,
        entry: impl FnOnce(&Call) -> bool,
    ) -> Result<()> {
        let layers: SmallVec<[LayerInfo; 4]> = (self.layers.iter().zip(buffers))
            .map(|((_, name), (info, buffer))| {
                LayerInfo::new(info, name, self.takes_inputs, buffer)
            })
            .collect();
        let mut exception = None;
        let succeeded = entry(&Call {
            function: self.address as *const c_void,
            layers: layers.as_ptr(),
            layer_count: layers.len(),
            network: self.network,
            exception: Sink::new(&mut |text: &[u8]| {
                exception = Some(String::from_utf8_lossy(text).into_owned());
            }),
        });
        if succeeded {
            return Ok(());
        }
        let outcome = exception.map_or("returned false".into(), |text| format!("threw: {text}"));
        let layers: Vec<_> = (self.layers.iter().map(|(info, _)| info.to_string())).collect();
        bail!(
            Runtime,
            "the custom function {} {outcome}. Check that it was written for these tensors: {}",
            self.name,
            layers.join(", ")
        )
    }
}
