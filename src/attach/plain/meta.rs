//! Registers `RsInferMeta`, a meta that holds one `GstStructure`. It is a `GstCustomMeta` where
//! GStreamer has those (1.20), and a meta of the same name and layout before that.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use glib::ffi::{GFALSE, GQuark, GTRUE, gboolean};
use gst::ffi::{GstBuffer, GstMeta, GstMetaInfo, GstStructure};
use once_cell::sync::Lazy;

use crate::error::{Result, bail};

pub const META_NAME: &CStr = c"RsInferMeta";

#[repr(C)]
struct StructureMeta {
    meta: GstMeta,
    structure: *mut GstStructure,
}

/// A registered meta type; null if GStreamer refused it.
struct Kind(*const GstMetaInfo);

// SAFETY: a meta's info is immutable, and lives as long as the process.
unsafe impl Send for Kind {}
// SAFETY: as above.
unsafe impl Sync for Kind {}

static KIND: Lazy<Kind> = Lazy::new(|| {
    Kind::existing(META_NAME)
        .or_else(|| Kind::custom(META_NAME))
        .unwrap_or_else(|| Kind::classic(META_NAME, c"RsInferMeta-api"))
});

/// Registers the meta, so that applications can look it up before the first buffer.
pub fn register() {
    Lazy::force(&KIND);
}

pub fn get(buffer: &gst::BufferRef) -> Option<&gst::StructureRef> {
    KIND.get(buffer)
}

/// Lets `edit` change the structure of the buffer's meta, which is added if need be.
pub fn set(buffer: &mut gst::BufferRef, edit: impl FnOnce(&mut gst::StructureRef)) -> Result<()> {
    KIND.set(buffer, edit)
}

impl Kind {
    /// An application that links this crate and loads the plugin has two copies of this code.
    fn existing(name: &CStr) -> Option<Self> {
        // SAFETY: the name is a C string.
        let info = unsafe { gst::ffi::gst_meta_get_info(name.as_ptr()) };
        (!info.is_null()).then_some(Self(info))
    }

    /// Having no tags, the meta is copied by every element that transforms a buffer.
    fn custom(name: &CStr) -> Option<Self> {
        type Register = unsafe extern "C" fn(
            *const c_char,
            *const *const c_char,
            *const c_void,
            *const c_void,
            *const c_void,
        ) -> *const GstMetaInfo;
        // SAFETY: the signature is that of gstmeta.h, and the tags end in null.
        unsafe {
            let core = super::analytics::open_beside_core("libgstreamer-1.0.so.0")?;
            let register: Register = core.symbol("gst_meta_register_custom").ok()?;
            let info = register(name.as_ptr(), [null()].as_ptr(), null(), null(), null());
            Some(Self(info))
        }
    }

    fn classic(name: &'static CStr, api: &'static CStr) -> Self {
        // SAFETY: the names are static, the tags end in null, and the callbacks expect this size.
        Self(unsafe {
            let api = gst::ffi::gst_meta_api_type_register(api.as_ptr(), [null()].as_mut_ptr());
            gst::ffi::gst_meta_register(
                api,
                name.as_ptr(),
                size_of::<StructureMeta>(),
                Some(init),
                Some(free),
                Some(transform),
            )
        })
    }

    fn find(&self, buffer: &gst::BufferRef) -> *mut StructureMeta {
        // SAFETY: the info is null or valid, and the buffer is only read.
        unsafe {
            self.0.as_ref().map_or(null_mut(), |info| {
                gst::ffi::gst_buffer_get_meta(buffer.as_mut_ptr(), info.api).cast()
            })
        }
    }

    fn get<'a>(&self, buffer: &'a gst::BufferRef) -> Option<&'a gst::StructureRef> {
        // SAFETY: the meta has a structure for as long as the buffer has the meta.
        unsafe {
            let meta = self.find(buffer).as_ref()?;
            Some(gst::StructureRef::from_glib_borrow(meta.structure))
        }
    }

    fn set(
        &self,
        buffer: &mut gst::BufferRef,
        edit: impl FnOnce(&mut gst::StructureRef),
    ) -> Result<()> {
        let mut meta = self.find(buffer);
        if meta.is_null() && !self.0.is_null() {
            // SAFETY: the buffer is writable, and this meta takes no parameters.
            meta =
                unsafe { gst::ffi::gst_buffer_add_meta(buffer.as_mut_ptr(), self.0, null_mut()) }
                    .cast();
        }
        if meta.is_null() {
            bail!(Runtime, "GStreamer refused to add RsInferMeta to a buffer");
        }
        // SAFETY: the structure belongs to the buffer, which is borrowed mutably.
        edit(unsafe { gst::StructureRef::from_glib_borrow_mut((*meta).structure) });
        Ok(())
    }
}

unsafe extern "C" fn init(meta: *mut GstMeta, _: *mut c_void, _: *mut GstBuffer) -> gboolean {
    // SAFETY: GStreamer passes a meta of the registered size.
    unsafe {
        let structure = gst::ffi::gst_structure_new_empty(META_NAME.as_ptr());
        (*meta.cast::<StructureMeta>()).structure = structure;
    }
    GTRUE
}

unsafe extern "C" fn free(meta: *mut GstMeta, _: *mut GstBuffer) {
    // SAFETY: the meta owns its structure.
    unsafe { gst::ffi::gst_structure_free((*meta.cast::<StructureMeta>()).structure) }
}

unsafe extern "C" fn transform(
    target: *mut GstBuffer,
    meta: *mut GstMeta,
    _: *mut GstBuffer,
    kind: GQuark,
    _: *mut c_void,
) -> gboolean {
    // SAFETY: GStreamer passes a writable target and one of these metas, whose structure the
    // copy's own replaces.
    unsafe {
        if kind != glib::ffi::g_quark_from_static_string(c"gst-copy".as_ptr()) {
            return GFALSE;
        }
        let copy = gst::ffi::gst_buffer_add_meta(target, (*meta).info, null_mut());
        if copy.is_null() {
            return GFALSE;
        }
        free(copy, target);
        (*copy.cast::<StructureMeta>()).structure =
            gst::ffi::gst_structure_copy((*meta.cast::<StructureMeta>()).structure);
    }
    GTRUE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_meta_for_old_gstreamer_is_copied_with_its_buffer() {
        gst::init().unwrap();
        let kind = Kind::classic(c"ClassicMeta", c"ClassicMeta-api");
        let mut first = gst::Buffer::new();
        assert!(kind.get(&first).is_none());
        (kind.set(first.make_mut(), |fields| fields.set("value", 1))).unwrap();
        let mut second = first.copy();
        (kind.set(second.make_mut(), |fields| fields.set("other", 2))).unwrap();

        assert!(!kind.get(&first).unwrap().has_field("other"));
        drop(first);
        assert_eq!(kind.get(&second).unwrap().get("value"), Ok(1));
    }
}
