//! The four kinds of custom parser, with their results copied into plain values.

use std::ffi::CStr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::CustomLibrary;
use super::objects::{Object, read_objects, to_rect};
use super::shim::{self, AttributeInfo, Call, Function, MaskInfo, Sink, Thresholds};
use crate::values::error::{Result, bail};
use crate::values::results::{Attribute, Classification, Mask, Segmentation};
use crate::values::tensor::{NetworkSize, Shared, Tensor, TensorInfo};

/// Those of the largest picture that a network may take.
const MAX_MAP_PIXELS: usize = 1 << 28;

/// A parser function of one of the four kinds.
pub struct Parser {
    function: Function,
    has_angle: bool,
    device_pointers: bool,
    /// Parsers keep static state.
    serial: Mutex<()>,
}

impl Parser {
    /// # Safety
    /// Only the method for the kind of function that `name` is may be called. With
    /// `device_pointers`, the `device` of each tensor that it gets must be 0 or hold that tensor.
    pub unsafe fn new(
        library: &CustomLibrary,
        name: &str,
        outputs: &[Arc<TensorInfo>],
        network: NetworkSize,
        device_pointers: bool,
    ) -> Result<Self> {
        Ok(Self {
            function: Function {
                name: name.into(),
                address: library.address(name)?,
                network,
                layers: Function::name_layers(outputs.iter())?,
                takes_inputs: false,
            },
            has_angle: library.has_angle,
            device_pointers,
            serial: Mutex::new(()),
        })
    }

    fn name(&self) -> &str {
        &self.function.name
    }

    pub fn takes_device_pointers(&self) -> bool {
        self.device_pointers
    }

    /// `pre` and `post` hold a threshold for each class.
    pub fn objects(&self, outputs: &[Tensor], pre: &[f32], post: &[f32]) -> Result<Vec<Object>> {
        let mut objects = Ok(Vec::new());
        let mut take = |bytes: &[u8]| objects = read_objects(bytes, self.has_angle);
        // SAFETY: the function is of this kind (see `new`), and the shim lends bytes.
        self.call(outputs, |call| unsafe {
            shim::rsinfer_parse_objects(call, &thresholds(pre, post), Sink::new(&mut take))
        })?;
        objects.map_err(|cause| cause.during(format_args!("the custom function {}", self.name())))
    }

    /// A mask holds as many values as the parser says it has bytes. Pose parsers keep keypoints
    /// there, so that need not be width times height.
    pub fn masked_objects(
        &self,
        outputs: &[Tensor],
        pre: &[f32],
        post: &[f32],
    ) -> Result<(Vec<Object>, Vec<Option<Mask>>)> {
        let mut objects = Vec::new();
        let mut masks = Vec::new();
        let mut take = |records: &[MaskInfo]| {
            objects.extend(records.iter().map(|record| Object {
                class_id: record.class_id,
                rect: to_rect(record.rect),
                confidence: record.confidence,
                angle: 0.0,
            }));
            masks.extend(records.iter().map(|record| {
                let length = record.mask_bytes as usize / size_of::<f32>();
                (!record.mask.is_null()).then(|| Mask {
                    width: record.mask_width,
                    height: record.mask_height,
                    // SAFETY: the parser says that the mask has this size; the shim frees it later.
                    values: unsafe { std::slice::from_raw_parts(record.mask, length) }.to_vec(),
                    threshold: 0.0,
                })
            }));
        };
        // SAFETY: the function is of this kind (see `new`), and the shim lends these records.
        self.call(outputs, |call| unsafe {
            shim::rsinfer_parse_masks(call, &thresholds(pre, post), Sink::new(&mut take))
        })?;
        Ok((objects, masks))
    }

    pub fn attributes(&self, outputs: &[Tensor], threshold: f32) -> Result<Classification> {
        let mut found = Classification::default();
        let mut attributes = |records: &[AttributeInfo]| {
            found.attributes.extend(records.iter().map(|record| {
                // SAFETY: a label is a C string, which the shim frees later.
                let label =
                    (!record.label.is_null()).then(|| unsafe { CStr::from_ptr(record.label) });
                Attribute {
                    index: record.index,
                    class_id: record.value,
                    confidence: record.confidence,
                    label: label.map(|label| label.to_string_lossy().into()),
                }
            }));
        };
        let mut description = |text: &[u8]| {
            found.description = String::from_utf8_lossy(text).into_owned();
        };
        // SAFETY: the function is of this kind (see `new`), and the shim lends these types.
        self.call(outputs, |call| unsafe {
            let attributes = Sink::new(&mut attributes);
            let description = Sink::new(&mut description);
            shim::rsinfer_parse_attributes(call, threshold, attributes, description)
        })?;
        Ok(found)
    }

    /// The map has the network's size.
    pub fn class_map(
        &self,
        outputs: &[Tensor],
        threshold: f32,
        classes: u32,
        with_probabilities: bool,
    ) -> Result<Segmentation> {
        let NetworkSize { width, height, .. } = self.function.network;
        let pixels = width as usize * height as usize;
        if pixels > MAX_MAP_PIXELS {
            bail!(
                Config,
                "a class map of {width}x{height} is above the limit of {MAX_MAP_PIXELS} pixels; \
                 check infer-dims"
            );
        }
        let mut map = vec![-1; pixels];
        let mut probabilities = None;
        // SAFETY: the function is of this kind, as `new` demands, and the map has the size that
        // it expects. The probabilities are read before another call can change them.
        self.call(outputs, |call| unsafe {
            let mut pointer = std::ptr::null();
            let parsed = shim::rsinfer_parse_class_map(
                call,
                threshold,
                classes,
                map.as_mut_ptr(),
                &mut pointer,
            );
            if parsed && with_probabilities && !self.gets_device_pointer(outputs) {
                probabilities = keep(pointer, map.len() * classes as usize, outputs);
            }
            parsed
        })?;
        Ok(Segmentation {
            classes,
            width,
            height,
            class_map: map.into(),
            probabilities,
        })
    }

    /// The CPU backend has no device copy to point to.
    fn gets_device_pointer(&self, outputs: &[Tensor]) -> bool {
        self.device_pointers && outputs.iter().all(|tensor| tensor.device != 0)
    }

    /// The function reads as much as its layers say, whatever the tensors hold.
    fn check_outputs(&self, outputs: &[Tensor], on_device: bool) -> Result<()> {
        let layers = &self.function.layers;
        let mut pairs = layers.iter().zip(outputs);
        let is_same = pairs.all(|((info, _), tensor)| info.describes(&tensor.info));
        if !is_same || layers.len() != outputs.len() {
            bail!(Runtime, "{} got the outputs of another model", self.name());
        }
        let is_absent = |tensor: &&Tensor| tensor.host.len() < tensor.info.bytes();
        if !on_device && let Some(tensor) = outputs.iter().find(is_absent) {
            bail!(Runtime, "output {} is not on the host", tensor.info);
        }
        Ok(())
    }

    fn call(&self, outputs: &[Tensor], entry: impl FnOnce(&Call) -> bool) -> Result<()> {
        let on_device = self.gets_device_pointer(outputs);
        self.check_outputs(outputs, on_device)?;
        let buffers = outputs.iter().map(|tensor| {
            let buffer = if on_device {
                tensor.device as *mut _
            } else {
                tensor.host.as_ptr().cast_mut().cast()
            };
            (&*tensor.info, buffer)
        });
        // The call before this one may never return, if it has called `exit`.
        let wait = || crate::foreign::exit::aside(|| self.serial.lock());
        let _turn = self.serial.try_lock().unwrap_or_else(wait);
        self.function.call(buffers, entry)
    }
}

fn thresholds(pre: &[f32], post: &[f32]) -> Thresholds {
    Thresholds {
        pre: pre.as_ptr(),
        post: post.as_ptr(),
        classes: pre.len().min(post.len()) as u32,
    }
}

/// Shares probabilities that lie in an output, if it is large enough, and copies any others.
///
/// # Safety
/// A pointer outside the outputs must be null or lead to `length` values.
unsafe fn keep(pointer: *const f32, length: usize, outputs: &[Tensor]) -> Option<Shared<f32>> {
    if pointer.is_null() || !pointer.is_aligned() {
        return None;
    }
    let holds = |tensor: &&Tensor| tensor.host.as_ptr_range().contains(&pointer.cast());
    let Some(Tensor { host, .. }) = outputs.iter().find(holds) else {
        // SAFETY: by the caller.
        let values = unsafe { std::slice::from_raw_parts(pointer, length) };
        return Some(values.to_vec().into());
    };
    let start = pointer.addr() - host.as_ptr().addr();
    let end = start + length * size_of::<f32>();
    (end <= host.len()).then(|| host.slice(start..end).cast())
}
