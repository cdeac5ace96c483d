//! Reads and edits the `GstStructure` in a buffer's `RsInferMeta`.

use std::ffi::CStr;
use std::ptr::null_mut;

use gst::ffi::{GstMeta, GstMetaInfo, GstStructure};
use once_cell::sync::OnceCell;

use crate::values::error::{Result, bail};

pub const META_NAME: &CStr = c"RsInferMeta";
pub const ESCORT_NAME: &CStr = c"RsInferEscortMeta";

#[repr(C)]
pub struct StructureMeta {
    meta: GstMeta,
    pub structure: *mut GstStructure,
}

/// A registered meta type.
struct MetaType(&'static GstMetaInfo);

// SAFETY: a meta's info is immutable.
unsafe impl Send for MetaType {}
// SAFETY: as above.
unsafe impl Sync for MetaType {}

impl MetaType {
    fn results() -> Option<&'static Self> {
        static KIND: OnceCell<MetaType> = OnceCell::new();
        KIND.get_or_try_init(|| Self::named(META_NAME).ok_or(()))
            .ok()
    }

    fn escort() -> Option<&'static Self> {
        static KIND: OnceCell<MetaType> = OnceCell::new();
        KIND.get_or_try_init(|| Self::named(ESCORT_NAME).ok_or(()))
            .ok()
    }

    fn named(name: &CStr) -> Option<Self> {
        // SAFETY: the name is a C string, and an info lives as long as the process.
        unsafe { gst::ffi::gst_meta_get_info(name.as_ptr()).as_ref() }.map(Self)
    }

    fn find(&self, buffer: &gst::BufferRef) -> *mut GstMeta {
        // SAFETY: the buffer is only read.
        unsafe { gst::ffi::gst_buffer_get_meta(buffer.as_mut_ptr(), self.0.api) }
    }

    /// Null where GStreamer refuses.
    fn find_or_add(&self, buffer: &mut gst::BufferRef) -> *mut GstMeta {
        let found = self.find(buffer);
        if !found.is_null() {
            return found;
        }
        // SAFETY: the buffer is writable, and our metas take no parameters.
        unsafe { gst::ffi::gst_buffer_add_meta(buffer.as_mut_ptr(), self.0, null_mut()) }
    }
}

pub fn is_registered(name: &CStr) -> bool {
    MetaType::named(name).is_some()
}

pub fn get(buffer: &gst::BufferRef) -> Option<&gst::StructureRef> {
    let meta = MetaType::results()?.find(buffer).cast::<StructureMeta>();
    // SAFETY: this kind of meta has a structure for as long as the buffer has the meta.
    unsafe {
        Some(gst::StructureRef::from_glib_borrow(
            meta.as_ref()?.structure,
        ))
    }
}

/// Lets `edit` change the structure of the buffer's meta, which is added if need be.
pub fn set(buffer: &mut gst::BufferRef, edit: impl FnOnce(&mut gst::StructureRef)) -> Result<()> {
    let meta = find_or_add(buffer, MetaType::results())?.cast::<StructureMeta>();
    // SAFETY: this kind of meta has a structure, and its buffer is borrowed mutably.
    edit(unsafe { gst::StructureRef::from_glib_borrow_mut((*meta).structure) });
    find_or_add(buffer, MetaType::escort()).map(drop)
}

fn find_or_add(buffer: &mut gst::BufferRef, kind: Option<&MetaType>) -> Result<*mut GstMeta> {
    let meta = kind.map_or(null_mut(), |kind| kind.find_or_add(buffer));
    if meta.is_null() {
        bail!(Runtime, "GStreamer refused to add RsInferMeta to a buffer");
    }
    Ok(meta)
}
