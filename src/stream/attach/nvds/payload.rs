//! What our user metas hold. Each payload is one allocation that starts with the C struct, and
//! owns what that points to.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::foreign::deepstream::{LayerInfo, sys};
use crate::values::results::{Keypoint, MapKind, Segmentation, ValueMap};
use crate::values::tensor::{Shared, Tensor};
use crate::values::zones::{Event, Zone};

/// A `#[repr(C)]` value that a user meta can own, copy and release, on any thread.
pub trait Payload: Sized {
    /// What a copy of the batch gets.
    fn duplicate(&self) -> Box<Self>;
}

/// Hands `payload` to `user`. The callbacks stay valid: GStreamer never unloads a plugin.
pub fn entrust<P: Payload>(user: &mut sys::UserMeta, meta_type: i32, payload: Box<P>) {
    user.data = Box::into_raw(payload).cast();
    user.base.meta_type = meta_type;
    user.base.copy_func = Some(copy::<P>);
    user.base.release_func = Some(release::<P>);
}

unsafe extern "C" fn copy<P: Payload>(user: *mut c_void, _: *mut c_void) -> *mut c_void {
    // SAFETY: DeepStream passes the user meta that this function was set on.
    let payload = unsafe { (*user.cast::<sys::UserMeta>()).data.cast::<P>().as_ref() };
    payload.map_or(null_mut(), |payload| {
        Box::into_raw(payload.duplicate()).cast()
    })
}

unsafe extern "C" fn release<P: Payload>(user: *mut c_void, _: *mut c_void) {
    // SAFETY: as in `copy`. The pointer is taken, since a record can be released twice.
    unsafe {
        let data = std::mem::replace(&mut (*user.cast::<sys::UserMeta>()).data, null_mut());
        if !data.is_null() {
            drop(Box::from_raw(data.cast::<P>()));
        }
    }
}

/// Most models have no more outputs than this.
type PerOutput<T> = SmallVec<[T; 2]>;

#[repr(C)]
pub struct Tensors {
    meta: sys::TensorMeta,
    /// Consumers write to these, so no two metas share them.
    layers: PerOutput<LayerInfo>,
    host: PerOutput<*mut c_void>,
    device: PerOutput<*mut c_void>,
    memory: PerOutput<Shared<u8>>,
}

impl Tensors {
    /// `meta` gives the fields that are not about the layers.
    pub fn new(
        meta: sys::TensorMeta,
        layers: impl Iterator<Item = LayerInfo>,
        tensors: &[Tensor],
    ) -> Box<Self> {
        let host = |tensor: &Tensor| {
            if tensor.host.is_empty() {
                null_mut()
            } else {
                tensor.host.as_ptr().cast_mut().cast()
            }
        };
        let device = |tensor: &Tensor| std::ptr::without_provenance_mut(tensor.device as usize);
        Self::pinned(Self {
            meta,
            layers: layers.collect(),
            host: tensors.iter().map(host).collect(),
            device: tensors.iter().map(device).collect(),
            memory: tensors.iter().map(|tensor| tensor.host.clone()).collect(),
        })
    }

    /// Points the C struct at the arrays, once they have their final address.
    fn pinned(self) -> Box<Self> {
        let mut this = Box::new(self);
        this.meta.num_layers = this.layers.len() as u32;
        this.meta.layers = this.layers.as_mut_ptr();
        this.meta.host = this.host.as_mut_ptr();
        this.meta.device = this.device.as_mut_ptr();
        this.meta.private = this.memory.as_mut_ptr().cast();
        this
    }
}

impl Payload for Tensors {
    /// A copy shares the data, and has the host pointers in its layers too.
    fn duplicate(&self) -> Box<Self> {
        let layers = self.layers.iter().zip(&self.host);
        Self::pinned(Self {
            meta: self.meta,
            layers: (layers.map(|(layer, &buffer)| LayerInfo { buffer, ..*layer })).collect(),
            host: self.host.clone(),
            device: self.device.clone(),
            memory: self.memory.clone(),
        })
    }
}

#[repr(C)]
pub struct ClassMap {
    meta: sys::SegmentationMeta,
    maps: Segmentation,
}

impl ClassMap {
    pub fn new(unique_id: i32, maps: Segmentation) -> Box<Self> {
        let probabilities = maps.probabilities.as_ref();
        let meta = sys::SegmentationMeta {
            classes: maps.classes,
            width: maps.width,
            height: maps.height,
            class_map: maps.class_map.as_ptr(),
            probabilities: probabilities.map_or(std::ptr::null(), |map| map.as_ptr()),
            private: null_mut(),
            unique_id,
        };
        let mut this = Box::new(Self { meta, maps });
        this.meta.private = (&raw mut this.maps).cast();
        this
    }
}

impl Payload for ClassMap {
    /// A copy is deep, so it holds none of the engine's memory.
    fn duplicate(&self) -> Box<Self> {
        let maps = Segmentation {
            class_map: self.maps.class_map.to_vec().into(),
            probabilities: (self.maps.probabilities.as_ref()).map(|map| map.to_vec().into()),
            ..self.maps
        };
        let mut copy = Self::new(self.meta.unique_id, maps);
        copy.meta.private = null_mut();
        copy
    }
}

/// Starts with `RsInferKeypoints` of rsinfer.h.
#[repr(C)]
pub struct Keypoints {
    count: u32,
    points: *const [f32; 3],
    storage: Vec<[f32; 3]>,
}

impl Keypoints {
    pub fn new(points: &[Keypoint]) -> Box<Self> {
        let values = |point: &Keypoint| [point.x, point.y, point.confidence];
        Self::holding(points.iter().map(values).collect())
    }

    /// # Safety
    /// `data` must point to an `RsInferKeypoints`, which an application may have made.
    pub unsafe fn read(data: *const c_void) -> Vec<Keypoint> {
        let this = data.cast::<Self>();
        // SAFETY: by the caller; only the fields of the C struct are read.
        let (count, points) = unsafe { ((*this).count, (*this).points) };
        if points.is_null() {
            return Vec::new();
        }
        // SAFETY: the struct has this many points.
        let points = unsafe { std::slice::from_raw_parts(points, count as usize) };
        let keypoint = |&[x, y, confidence]: &[f32; 3]| Keypoint { x, y, confidence };
        points.iter().map(keypoint).collect()
    }

    fn holding(storage: Vec<[f32; 3]>) -> Box<Self> {
        Box::new(Self {
            count: storage.len() as u32,
            points: storage.as_ptr(),
            storage,
        })
    }
}

impl Payload for Keypoints {
    fn duplicate(&self) -> Box<Self> {
        Self::holding(self.storage.clone())
    }
}

/// Starts with `RsInferValues` of rsinfer.h.
#[derive(Clone)]
#[repr(C)]
pub struct Values {
    pub component: i32,
    pub kind: ValuesKind,
    pub size: [u32; 2],
    pub area: [f32; 4],
    pub values: *const f32,
    storage: Shared<f32>,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub enum ValuesKind {
    Embedding = 0,
    Depth = 1,
    Matte = 2,
}

impl Values {
    pub fn of_embedding(component: i32, values: &Shared<f32>) -> Box<Self> {
        Box::new(Self {
            component,
            kind: ValuesKind::Embedding,
            size: [values.len() as u32, 1],
            area: [0.0; 4],
            values: values.as_ptr(),
            storage: values.clone(),
        })
    }

    pub fn of_map(component: i32, map: &ValueMap) -> Box<Self> {
        let area = map.area;
        Box::new(Self {
            component,
            kind: match map.kind {
                MapKind::Depth => ValuesKind::Depth,
                MapKind::Matte => ValuesKind::Matte,
            },
            size: [map.width, map.height],
            area: [area.left, area.top, area.width, area.height],
            values: map.values.as_ptr(),
            storage: map.values.clone(),
        })
    }
}

impl Payload for Values {
    fn duplicate(&self) -> Box<Self> {
        Box::new(self.clone())
    }
}

/// Starts with `RsInferZones` of rsinfer.h.
#[derive(Clone)]
#[repr(C)]
pub struct Zones {
    json: *const c_char,
    storage: Arc<CString>,
    pub zones: Vec<Zone>,
    pub events: Vec<Event>,
}

impl Zones {
    pub fn new(zones: &[Zone], events: &[Event]) -> Box<Self> {
        let json = serde_json::json!({"zones": zones, "events": events}).to_string();
        // JSON has no bare NUL.
        let storage = Arc::new(CString::new(json).unwrap_or_default());
        Box::new(Self {
            json: storage.as_ptr(),
            storage,
            zones: zones.to_vec(),
            events: events.to_vec(),
        })
    }
}

impl Payload for Zones {
    fn duplicate(&self) -> Box<Self> {
        Box::new(self.clone())
    }
}
