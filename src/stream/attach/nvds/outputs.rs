//! The tensors and maps in user metas, as views that outlive the batch.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use glib::ffi::GList;

use super::payload::{Values, ValuesKind};
use crate::foreign::deepstream::{Api, entries, sys};
use crate::stream::attach::{ClassMap, Embedding, MapData, Outputs, TensorData};
use crate::values::results::{MapKind, Rect};

/// A user meta's data as a copy of the batch would get it. Tensors are shared, not copied.
struct Kept(sys::UserMeta);

// SAFETY: DeepStream releases a copy on whichever thread drops its buffer, and nothing writes it.
unsafe impl Send for Kept {}
// SAFETY: as above.
unsafe impl Sync for Kept {}

impl Kept {
    /// # Safety
    /// `user` must be a record of a locked batch.
    unsafe fn new(user: *mut sys::UserMeta) -> Option<Arc<Self>> {
        // SAFETY: these are the arguments that DeepStream gives the function.
        unsafe {
            let base = (*user).base;
            let copy = base.copy_func.filter(|_| !(*user).data.is_null())?;
            let data = copy(user.cast(), null_mut());
            (!data.is_null()).then(|| Arc::new(Self(sys::UserMeta { base, data })))
        }
    }

    /// # Safety
    /// `data` must be null, or `len` bytes that this keeps alive.
    unsafe fn view(self: &Arc<Self>, data: *const c_void, len: usize) -> glib::Bytes {
        struct View(&'static [u8], #[expect(dead_code)] Arc<Kept>);
        impl AsRef<[u8]> for View {
            fn as_ref(&self) -> &[u8] {
                self.0
            }
        }
        if data.is_null() {
            return glib::Bytes::from_static(&[]);
        }
        // SAFETY: by the caller; the slice is seen only through the view, which holds its owner.
        let bytes = unsafe { std::slice::from_raw_parts(data.cast(), len) };
        glib::Bytes::from_owned(View(bytes, self.clone()))
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if let Some(release) = self.0.base.release_func {
            // SAFETY: the data came from the copy function that goes with this one.
            unsafe { release((&raw mut self.0).cast(), null_mut()) };
        }
    }
}

/// `shown` is the frame or the object that the list belongs to.
///
/// # Safety
/// `user_metas` must be a list of a locked batch.
pub unsafe fn read(api: &Api, user_metas: *mut GList, shown: Rect) -> Outputs {
    let mut outputs = Outputs::default();
    // SAFETY: a user meta's type names its data.
    unsafe {
        for user in entries::<sys::UserMeta>(user_metas) {
            let kind = (*user).base.meta_type;
            let known = [
                sys::TENSOR_OUTPUT_META,
                sys::SEGMENTATION_META,
                api.values_meta,
            ];
            let Some(kept) = known.contains(&kind).then(|| Kept::new(user)).flatten() else {
                continue;
            };
            match kind {
                sys::TENSOR_OUTPUT_META => add_tensors(&kept, &mut outputs),
                sys::SEGMENTATION_META => outputs.class_maps.push(class_map(&kept, shown)),
                _ => add_values(&kept, &mut outputs),
            }
        }
    }
    outputs
}

/// # Safety
/// It must hold an `NvDsInferTensorMeta`.
unsafe fn add_tensors(kept: &Arc<Kept>, outputs: &mut Outputs) {
    let meta = kept.0.data.cast::<sys::TensorMeta>();
    // SAFETY: each array has an entry for each layer. Only fields that every release has are read.
    unsafe {
        for index in 0..(*meta).num_layers as usize {
            let layer = &*(*meta).layers.add(index);
            let Some(data_type) = layer.known_type().filter(|_| !layer.name.is_null()) else {
                continue;
            };
            let dims = layer.dims.iter().take(layer.num_dims as usize);
            let dims = Vec::from_iter(dims.map(|&dim| dim as usize));
            let bytes = dims.iter().product::<usize>() * data_type.size();
            outputs.tensors.push(TensorData {
                component: (*meta).unique_id as i32,
                name: CStr::from_ptr(layer.name).to_string_lossy().into(),
                data_type,
                dims,
                data: kept.view(*(*meta).host.add(index), bytes),
                device: (*(*meta).device.add(index)).addr() as u64,
            });
        }
    }
}

/// # Safety
/// It must hold an `NvDsInferSegmentationMeta`.
unsafe fn class_map(kept: &Arc<Kept>, shown: Rect) -> ClassMap {
    // SAFETY: the map has a class for each cell.
    unsafe {
        let meta = &*kept.0.data.cast::<sys::SegmentationMeta>();
        let bytes = meta.width as usize * meta.height as usize * size_of::<i32>();
        ClassMap {
            component: meta.unique_id,
            classes: meta.classes,
            width: meta.width,
            height: meta.height,
            area: shown,
            data: kept.view(meta.class_map.cast(), bytes),
            probabilities: None,
        }
    }
}

/// # Safety
/// It must hold an `RsInferValues` that rsinfer made.
unsafe fn add_values(kept: &Arc<Kept>, outputs: &mut Outputs) {
    // SAFETY: by the caller.
    let values = unsafe { &*kept.0.data.cast::<Values>() };
    let ([width, height], component) = (values.size, values.component);
    let bytes = width as usize * height as usize * size_of::<f32>();
    // SAFETY: it has a value for each cell.
    let data = unsafe { kept.view(values.values.cast(), bytes) };
    let kind = match values.kind {
        ValuesKind::Embedding => return outputs.embeddings.push(Embedding { component, data }),
        ValuesKind::Depth => MapKind::Depth,
        ValuesKind::Matte => MapKind::Matte,
    };
    let [left, top, area_width, area_height] = values.area;
    outputs.maps.push(MapData {
        component,
        kind,
        width,
        height,
        area: Rect::new(left, top, area_width, area_height),
        data,
    });
}
