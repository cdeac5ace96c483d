//! `GstAnalyticsRelationMeta` (GStreamer 1.24) and `GstTensorMeta` (1.26). Their library is looked
//! up at run time, so that one binary serves older GStreamer too.

use std::collections::HashMap;
use std::ffi::c_void;
use std::path::Path;
use std::ptr::null_mut;

use glib::ffi::{GQuark, gboolean};
use glib::translate::{IntoGlib, IntoGlibPtr};
use gst::ffi::GstBuffer;
use once_cell::sync::Lazy;

use super::{Additions, FrameResults, Object, TensorData, class_name, quark_text};
use crate::foreign::library::{Library, loaded_files};
use crate::stream::attach::c_text;
use crate::values::error::Result;
use crate::values::log::ATTACH;
use crate::values::tensor::DataType;

const IS_PART_OF: u32 = 1 << 1;
const CONTAIN: u32 = 1 << 2;
const RELATE_TO: u32 = 1 << 3;
const ANY_RELATION: u32 = i32::MAX as u32;

type Relations = *mut c_void;

/// `GstAnalyticsMtd`: one entry of a relation meta.
#[repr(C)]
struct Entry {
    id: u32,
    meta: Relations,
}

impl Entry {
    const NONE: Self = Self {
        id: 0,
        meta: null_mut(),
    };
}

/// `GstAnalyticsRelationMetaInitParams`.
#[repr(C)]
struct Capacity {
    entries: usize,
    bytes: usize,
}

/// Declares a table of C functions, and how to load it.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident {
        $($name:ident = $symbol:literal: fn($($argument:ty),*) $(-> $result:ty)?;)+
    }) => {
        $(#[$doc])*
        struct $table {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
        }

        impl $table {
            fn load(library: &Library) -> Result<Self> {
                // SAFETY: the signatures are those of GStreamer's analytics headers.
                unsafe { Ok(Self { $($name: library.symbol($symbol)?,)+ }) }
            }
        }
    };
}

functions! {
    /// Since 1.24.
    Base {
        get = "gst_buffer_get_analytics_relation_meta": fn(*const GstBuffer) -> Relations;
        add = "gst_buffer_add_analytics_relation_meta_full":
            fn(*mut GstBuffer, *const Capacity) -> Relations;
        length = "gst_analytics_relation_get_length": fn(Relations) -> usize;
        iterate = "gst_analytics_relation_meta_iterate":
            fn(Relations, *mut *mut c_void, usize, *mut Entry) -> gboolean;
        related = "gst_analytics_relation_meta_get_direct_related":
            fn(Relations, u32, u32, usize, *mut *mut c_void, *mut Entry) -> gboolean;
        relate = "gst_analytics_relation_meta_set_relation":
            fn(Relations, u32, u32, u32) -> gboolean;
        add_box = "gst_analytics_relation_meta_add_od_mtd":
            fn(Relations, GQuark, i32, i32, i32, i32, f32, *mut Entry) -> gboolean;
        add_class = "gst_analytics_relation_meta_add_one_cls_mtd":
            fn(Relations, f32, GQuark, *mut Entry) -> gboolean;
        box_type = "gst_analytics_od_mtd_get_mtd_type": fn() -> usize;
        box_name = "gst_analytics_od_mtd_get_obj_type": fn(*const Entry) -> GQuark;
        box_location = "gst_analytics_od_mtd_get_location":
            fn(*const Entry, *mut i32, *mut i32, *mut i32, *mut i32, *mut f32) -> gboolean;
        track_type = "gst_analytics_tracking_mtd_get_mtd_type": fn() -> usize;
        track_info = "gst_analytics_tracking_mtd_get_info":
            fn(*const Entry, *mut u64, *mut u64, *mut u64, *mut gboolean) -> gboolean;
    }
}

functions! {
    /// Since 1.26.
    Newer {
        add_rotated_box = "gst_analytics_relation_meta_add_oriented_od_mtd":
            fn(Relations, GQuark, i32, i32, i32, i32, f32, f32, *mut Entry) -> gboolean;
        new_tensor = "gst_tensor_new_simple":
            fn(GQuark, u32, *mut GstBuffer, u32, usize, *const usize) -> *mut c_void;
        add_tensor_meta = "gst_buffer_add_tensor_meta": fn(*mut GstBuffer) -> *mut c_void;
        set_tensors = "gst_tensor_meta_set": fn(*mut c_void, u32, *mut *mut c_void);
    }
}

/// Opens a library of the GStreamer installation that this process runs on, and of no other.
pub fn open_beside_core(name: &str) -> Option<Library> {
    let is_core = |path: &Path| {
        let file = path.file_name().unwrap_or_default();
        file.as_encoded_bytes().starts_with(b"libgstreamer-1.0.so")
    };
    let core = loaded_files().into_iter().find(|path| is_core(path))?;
    Library::open(&core.with_file_name(name))
        .inspect_err(|cause| gst::info!(ATTACH, "{cause}"))
        .ok()
}

pub struct Analytics {
    base: Base,
    newer: Option<Newer>,
}

impl Analytics {
    /// `None` before GStreamer 1.24, and where gst-plugins-bad's libraries are not installed.
    pub fn get() -> Option<&'static Self> {
        static ANALYTICS: Lazy<Option<Analytics>> = Lazy::new(|| {
            let (major, minor, ..) = gst::version();
            if (major, minor) < (1, 24) {
                gst::debug!(ATTACH, "Objects become regions of interest before 1.24");
                return None;
            }
            let library = open_beside_core("libgstanalytics-1.0.so.0")?;
            gst::debug!(ATTACH, "Objects go into the analytics meta");
            Some(Analytics {
                base: Base::load(&library).ok()?,
                newer: Newer::load(&library).ok(),
            })
        });
        ANALYTICS.as_ref()
    }

    /// How much the ids of `source` rise in `target`, to which a mixer adds each picture's entries.
    /// Call it as `RsInferMeta` is transformed: the metas before that one have been.
    pub fn id_shift(&self, target: &gst::BufferRef, source: &gst::BufferRef) -> u32 {
        // SAFETY: the buffers are only read.
        let [to, from] = [target, source].map(|buffer| unsafe { (self.base.get)(buffer.as_ptr()) });
        if to.is_null() || from.is_null() {
            return 0;
        }
        // SAFETY: the metas live as long as their buffers.
        let [all, own] = [to, from].map(|meta| unsafe { (self.base.length)(meta) });
        let metas = source.iter_meta::<gst::Meta>();
        let mut earlier = metas.take_while(|meta| meta.api().name() != "RsInferMeta-api");
        let has_arrived = earlier.any(|meta| std::ptr::addr_eq(meta.as_ptr(), from));
        let shift = if has_arrived {
            all.saturating_sub(own)
        } else {
            all
        };
        shift as u32
    }

    /// Adds the boxes that `objects` does not hold yet, and gives every object its tracker's id.
    pub fn read(&self, buffer: &gst::BufferRef, objects: &mut Vec<Object>) {
        // SAFETY: the buffer is only read.
        let meta = unsafe { (self.base.get)(buffer.as_ptr()) };
        if meta.is_null() {
            return;
        }
        let known: HashMap<_, _> = (objects.iter().enumerate())
            .filter_map(|(index, object)| Some((object.analytics_id?, index)))
            .collect();
        let mut state = null_mut();
        let mut entry = Entry::NONE;
        // SAFETY: the meta lives as long as the buffer, and each entry that it yields is a box.
        unsafe {
            while (self.base.iterate)(meta, &mut state, (self.base.box_type)(), &mut entry) != 0 {
                let index = known.get(&entry.id).copied().unwrap_or_else(|| {
                    objects.push(self.foreign_object(&entry));
                    objects.len() - 1
                });
                objects[index].track = self.track(&entry).or(objects[index].track);
            }
        }
    }

    /// # Safety
    /// `entry` must be a box of a live meta.
    unsafe fn foreign_object(&self, entry: &Entry) -> Object {
        let mut bounds = [0; 4];
        let mut confidence = 0.0;
        let [x, y, width, height] = &mut bounds;
        // SAFETY: the entry is a box, and the other pointers are locals.
        let name = unsafe {
            (self.base.box_location)(entry, x, y, width, height, &mut confidence);
            (self.base.box_name)(entry)
        };
        Object {
            analytics_id: Some(entry.id),
            ..Object::foreign(quark_text(name), confidence, bounds.map(|v| v as f32))
        }
    }

    /// # Safety
    /// `entry` must belong to a live meta.
    unsafe fn track(&self, entry: &Entry) -> Option<u64> {
        let mut state = null_mut();
        let mut track = Entry::NONE;
        let mut id = 0;
        let mut first_seen = 0;
        let mut last_seen = 0;
        let mut lost = 0;
        let Base {
            related,
            track_type,
            track_info,
            ..
        } = self.base;
        // SAFETY: the second call gets the tracking entry that the first found.
        let found = unsafe {
            related(
                entry.meta,
                entry.id,
                ANY_RELATION,
                track_type(),
                &mut state,
                &mut track,
            ) != 0
                && track_info(&track, &mut id, &mut first_seen, &mut last_seen, &mut lost) != 0
        };
        found.then_some(id)
    }

    /// Adds what is new, and notes each new object's id.
    pub fn write(
        &self,
        buffer: &mut gst::BufferRef,
        results: &mut FrameResults,
        additions: &Additions,
    ) {
        self.write_tensors(buffer, &additions.tensors);
        let entries = additions.objects.len() + additions.attributes.len();
        if entries == 0 {
            return;
        }
        // SAFETY: the buffer is writable, and GStreamer checks the ids of a relation.
        unsafe {
            let mut meta = (self.base.get)(buffer.as_ptr());
            if meta.is_null() {
                let bytes = entries * 64;
                meta = (self.base.add)(buffer.as_mut_ptr(), &Capacity { entries, bytes });
            }
            let objects = &mut results.objects;
            let id_of =
                |objects: &[Object], index: Option<usize>| objects.get(index?)?.analytics_id;
            for &index in &additions.objects {
                objects[index].analytics_id = self.add_box(meta, &objects[index]);
                let parent = id_of(objects, objects[index].parent);
                if let Some((parent, child)) = parent.zip(objects[index].analytics_id) {
                    (self.base.relate)(meta, CONTAIN, parent, child);
                    (self.base.relate)(meta, IS_PART_OF, child, parent);
                }
            }
            for (owner, classified) in &additions.attributes {
                let attribute = &classified.attribute;
                let mut entry = Entry::NONE;
                let name = class_name(attribute.label.as_deref(), attribute.class_id.into());
                if (self.base.add_class)(meta, attribute.confidence, name.into_glib(), &mut entry)
                    != 0
                    && let Some(owner) = id_of(objects, *owner)
                {
                    (self.base.relate)(meta, RELATE_TO, owner, entry.id);
                }
            }
        }
    }

    /// # Safety
    /// `meta` must belong to a writable buffer.
    unsafe fn add_box(&self, meta: Relations, object: &Object) -> Option<u32> {
        let name = class_name(object.label.as_deref(), object.class_id.into()).into_glib();
        let [x, y, w, h] = object.pixel_bounds();
        let angle = object.angle.rem_euclid(std::f32::consts::TAU);
        let confidence = object.confidence;
        let mut entry = Entry::NONE;
        // SAFETY: the caller vouches for the meta.
        let added = unsafe {
            match &self.newer {
                Some(newer) => {
                    (newer.add_rotated_box)(meta, name, x, y, w, h, angle, confidence, &mut entry)
                }
                None => (self.base.add_box)(meta, name, x, y, w, h, confidence, &mut entry),
            }
        };
        (added != 0).then_some(entry.id)
    }

    /// One meta for the model, with a batch dimension of 1 as GStreamer's own elements give.
    fn write_tensors(&self, buffer: &mut gst::BufferRef, tensors: &[TensorData]) {
        let is_on_host = |tensor: &&TensorData| {
            let bytes = tensor.dims.iter().product::<usize>() * tensor.data_type.size();
            bytes > 0 && tensor.data.len() >= bytes
        };
        let on_host: Vec<_> = tensors.iter().filter(is_on_host).collect();
        let Some(newer) = self.newer.as_ref().filter(|_| !on_host.is_empty()) else {
            return;
        };
        // SAFETY: the buffer is writable. Each tensor takes its data, and the meta the array.
        unsafe {
            let array =
                glib::ffi::g_malloc_n(on_host.len(), size_of::<usize>()).cast::<*mut c_void>();
            for (index, tensor) in on_host.iter().enumerate() {
                let id = glib::Quark::from_str(c_text(&tensor.name)).into_glib();
                let data = gst::Buffer::from_slice(tensor.data.clone()).into_glib_ptr();
                let dims = [&[1], tensor.dims.as_slice()].concat();
                let data_type = type_code(tensor.data_type);
                *array.add(index) =
                    (newer.new_tensor)(id, data_type, data, 0, dims.len(), dims.as_ptr());
            }
            let meta = (newer.add_tensor_meta)(buffer.as_mut_ptr());
            (newer.set_tensors)(meta, on_host.len() as u32, array);
        }
    }
}

/// `GstTensorDataType`. 1.26 has no booleans.
fn type_code(data_type: DataType) -> u32 {
    match data_type {
        DataType::I8 => 1,
        DataType::I32 => 3,
        DataType::I64 => 4,
        DataType::U8 | DataType::Bool => 6,
        DataType::F16 => 10,
        DataType::F32 => 11,
    }
}
