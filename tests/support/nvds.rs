//! Makes and reads DeepStream 9 buffers with the real libraries. It shares no declarations with
//! the element: records are addressed by the offsets of NVIDIA's headers.
//!
//! ```ignore
//! let surfaces = Surfaces::system(&[Frame::nv12(96, 64, &pixels)]);
//! let buffer = surfaces.batch(0);
//! add_object(&buffer, 0, &Object::at([8.0, 8.0, 32.0, 32.0]));
//! let frames: Vec<serde_json::Value> = read(&harness.push_and_pull(buffer)?);
//! ```

#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

#[path = "nvds/input_tensor.rs"]
mod input_tensor;
#[path = "nvds/read.rs"]
mod read;
#[path = "nvds/surfaces.rs"]
mod surfaces;

use std::ptr::null_mut;

use glib::translate::from_glib_full;
use libloading::os::unix::{Library, RTLD_LAZY};

pub use input_tensor::{InputTensor, Region, add_input_tensor};
pub use read::{read, read_in_full, read_latency, read_regions};
pub use surfaces::{Frame, Memory, Surfaces, format};

const META: &str = "libnvds_meta.so";
const GST_META: &str = "libnvdsgst_meta.so";
const HELPER: &str = "libnvdsgst_helper.so";

/// Calls a C function of a library, which is opened once.
macro_rules! call {
    ($library:expr, $name:ident($($value:expr => $type:ty),*) $(-> $result:ty)?) => {{
        type Function = unsafe extern "C" fn($($type),*) $(-> $result)?;
        static FUNCTION: std::sync::OnceLock<Function> = std::sync::OnceLock::new();
        FUNCTION.get_or_init(|| symbol($library, stringify!($name)))($($value),*)
    }};
}
use call;

/// # Safety
/// `T` must be the symbol's type.
unsafe fn symbol<T: Copy>(library: &str, name: &str) -> T {
    // SAFETY: NVIDIA's libraries are safe to open, and are never unloaded.
    unsafe {
        let library = Library::open(Some(library), RTLD_LAZY | libc::RTLD_NODELETE)
            .unwrap_or_else(|cause| panic!("{cause:?}: run `. scripts/env.sh` first"));
        *library.get::<T>(name).unwrap()
    }
}

/// A C struct, addressed by offsets.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
struct Record(*mut u8);

impl Record {
    const NULL: Self = Self(null_mut());

    /// # Safety
    /// The record must have a `T` at `offset`. The same holds for the methods below.
    unsafe fn get<T>(self, offset: usize) -> T {
        // SAFETY: the caller vouches for the field.
        unsafe { self.0.add(offset).cast::<T>().read() }
    }

    unsafe fn set<T>(self, offset: usize, value: T) {
        // SAFETY: the caller vouches for the field.
        unsafe { self.0.add(offset).cast::<T>().write(value) }
    }

    fn at(self, offset: usize) -> Self {
        Self(self.0.wrapping_add(offset))
    }

    /// The records of the `GList` at `offset`.
    unsafe fn list(self, offset: usize) -> Vec<Self> {
        // SAFETY: the caller vouches for the list.
        unsafe {
            let first = self.get::<*mut glib::ffi::GList>(offset).as_ref();
            let links = std::iter::successors(first, |link| link.next.as_ref());
            links.map(|link| Self(link.data.cast())).collect()
        }
    }
}

/// The caps of NVMM buffers; `format` is `NV12` or `RGBA`.
pub fn caps(format: &str, width: u32, height: u32) -> gst::Caps {
    gst::Caps::builder("video/x-raw")
        .features(["memory:NVMM"])
        .field("format", format)
        .field("width", width as i32)
        .field("height", height as i32)
        .field("framerate", gst::Fraction::new(30, 1))
        .build()
}

/// One frame of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    /// `pad_index` and `source_id`.
    pub source: u32,
    pub batch_id: u32,
    pub frame_num: i32,
}

/// Adds batch meta with these frames, as nvstreammux does.
pub fn add_batch_meta(buffer: &mut gst::BufferRef, slots: &[Slot], size: [u32; 2]) {
    let capacity = slots.len().max(1) as u32;
    // SAFETY: the signatures and offsets are those of nvdsmeta.h and gstnvdsmeta.h.
    unsafe {
        let batch = call!(META, nvds_create_batch_meta(capacity => u32) -> Record);
        batch.set(0, batch);
        batch.set(40, capacity);
        for slot in slots {
            let frame = call!(META, nvds_acquire_frame_meta_from_pool(batch => Record) -> Record);
            frame.set(40, [slot.source, slot.batch_id]);
            frame.set(48, slot.frame_num);
            frame.set(72, [slot.source, 1, size[0], size[1]]);
            call!(META, nvds_add_frame_meta_to_batch(batch => Record, frame => Record));
        }
        static CALLBACKS: std::sync::OnceLock<[usize; 2]> = std::sync::OnceLock::new();
        let [copy, release] = *CALLBACKS.get_or_init(|| {
            ["nvds_batch_meta_copy_func", "nvds_batch_meta_release_func"].map(|f| symbol(META, f))
        });
        let meta = call!(GST_META, gst_buffer_add_nvds_meta(
            buffer.as_mut_ptr() => *mut gst::ffi::GstBuffer, batch => Record,
            Record::NULL => Record, copy => usize, release => usize
        ) -> Record);
        meta.set(32, 4097);
    }
}

fn batch_meta(buffer: &gst::BufferRef) -> Record {
    // SAFETY: the signature is that of gstnvdsmeta.h.
    let batch = unsafe {
        call!(GST_META, gst_buffer_get_nvds_batch_meta(
            buffer.as_ptr() => *const gst::ffi::GstBuffer
        ) -> Record)
    };
    assert!(batch != Record::NULL, "the buffer has no batch meta");
    batch
}

fn frames(buffer: &gst::BufferRef) -> Vec<Record> {
    // SAFETY: this is `frame_meta_list`.
    unsafe { batch_meta(buffer).list(96) }
}

/// An object that an earlier detector found.
#[derive(Clone, Copy, Debug)]
pub struct Object {
    /// Left, top, width and height.
    pub rect: [f32; 4],
    pub class_id: i32,
    pub component: i32,
    pub track: Option<u64>,
}

impl Object {
    /// Untracked, of class 0 and component 1.
    pub fn at(rect: [f32; 4]) -> Self {
        Self {
            rect,
            class_id: 0,
            component: 1,
            track: None,
        }
    }

    /// Reads `left top width height class id`, where id -1 is untracked.
    pub fn parse(line: &str) -> Self {
        let fields: Vec<_> = line.split_whitespace().collect();
        Self {
            class_id: fields[4].parse().unwrap(),
            track: fields[5].parse().ok(),
            ..Self::at(std::array::from_fn(|i| fields[i].parse().unwrap()))
        }
    }
}

/// An added object, valid while its buffer lives.
#[derive(Clone, Copy)]
pub struct ObjectRef(Record);

/// Adds an object to the batch's `frame`th frame. Lists give the newest object first.
pub fn add_object(buffer: &gst::BufferRef, frame: usize, object: &Object) -> ObjectRef {
    add_objects(buffer, frame, std::slice::from_ref(object))[0]
}

pub fn add_objects(buffer: &gst::BufferRef, frame: usize, objects: &[Object]) -> Vec<ObjectRef> {
    let (batch, frame) = (batch_meta(buffer), frames(buffer)[frame]);
    // SAFETY: the signatures and offsets are those of nvdsmeta.h.
    let add = |object: &Object| unsafe {
        let meta = call!(META, nvds_acquire_obj_meta_from_pool(batch => Record) -> Record);
        meta.set(48, [object.component, object.class_id]);
        meta.set(56, object.track.unwrap_or(u64::MAX));
        meta.set(104, object.rect);
        call!(META, nvds_add_obj_meta_to_frame(
            frame => Record, meta => Record, Record::NULL => Record
        ));
        ObjectRef(meta)
    };
    objects.iter().map(add).collect()
}

/// How many objects each frame has.
pub fn count_objects(buffer: &gst::BufferRef) -> Vec<u32> {
    // SAFETY: this is `num_obj_meta`.
    let count = |frame: Record| unsafe { frame.get(96) };
    frames(buffer).into_iter().map(count).collect()
}

/// The type and the data of the first user meta of the first frame's first object.
pub fn first_object_user_meta(buffer: &gst::BufferRef) -> (i32, *const std::ffi::c_void) {
    // SAFETY: these are `obj_meta_list`, `obj_user_meta_list` and the fields of `NvDsUserMeta`.
    unsafe {
        let user = frames(buffer)[0].list(104)[0].list(480)[0];
        (user.get(8), user.get(40))
    }
}

fn source_event(maker: &str, source: u32) -> gst::Event {
    type Make = unsafe extern "C" fn(u32) -> *mut gst::ffi::GstEvent;
    // SAFETY: the signature is that of gst-nvevent.h.
    unsafe { from_glib_full(symbol::<Make>(HELPER, maker)(source)) }
}

pub fn pad_added(source: u32) -> gst::Event {
    source_event("gst_nvevent_new_pad_added", source)
}

pub fn pad_deleted(source: u32) -> gst::Event {
    source_event("gst_nvevent_new_pad_deleted", source)
}

pub fn stream_eos(source: u32) -> gst::Event {
    source_event("gst_nvevent_new_stream_eos", source)
}

pub fn stream_reset(source: u32) -> gst::Event {
    source_event("gst_nvevent_new_stream_reset", source)
}

pub fn interval_update(interval: u32) -> gst::Event {
    use glib::translate::IntoGlibPtr;
    let fields = gst::Structure::builder("nv-infer-interval-update")
        .field("stream_id", "0")
        .field("interval", interval)
        .build();
    let flags = gst::ffi::GST_EVENT_TYPE_DOWNSTREAM | gst::ffi::GST_EVENT_TYPE_SERIALIZED;
    let event_type = 407 << 8 | flags as i32;
    // SAFETY: the event takes the structure.
    unsafe {
        from_glib_full(gst::ffi::gst_event_new_custom(
            event_type,
            fields.into_glib_ptr(),
        ))
    }
}
