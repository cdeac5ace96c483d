//! Registers `RsInferMeta`, a meta that holds one `GstStructure`. It is a `GstCustomMeta` where
//! GStreamer has those (1.20), and a meta of the same name and layout before that.
//!
//! Its tags say that it depends on the picture's geometry, so an element that changes that either
//! says how, or drops the meta. An empty escort without tags goes with it, and so hears of the
//! elements that drop it for no reason.

use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};

use glib::ffi::{GFALSE, GQuark, GTRUE, gboolean};
use gst::ffi::{GstBuffer, GstMeta, GstMetaInfo, GstStructure};
use once_cell::sync::Lazy;

use super::follow;
use crate::values::error::{Result, bail};

pub const META_NAME: &CStr = c"RsInferMeta";
const ESCORT_NAME: &CStr = c"RsInferEscortMeta";
const TAGS: [*const c_char; 4] = [
    c"video".as_ptr(),
    c"size".as_ptr(),
    c"orientation".as_ptr(),
    null(),
];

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

static ESCORT: Lazy<Kind> = Lazy::new(|| Kind::existing(ESCORT_NAME).unwrap_or_else(Kind::escort));

/// Registers the meta, so that applications can look it up before the first buffer.
pub fn register() {
    Lazy::force(&KIND);
    Lazy::force(&ESCORT);
}

pub fn get(buffer: &gst::BufferRef) -> Option<&gst::StructureRef> {
    KIND.get(buffer)
}

/// Lets `edit` change the structure of the buffer's meta, which is added if need be.
pub fn set(buffer: &mut gst::BufferRef, edit: impl FnOnce(&mut gst::StructureRef)) -> Result<()> {
    KIND.set(buffer, edit)?;
    ESCORT.find_or_add(buffer).map(drop)
}

impl Kind {
    /// An application that links this crate and loads the plugin has two copies of this code.
    fn existing(name: &CStr) -> Option<Self> {
        // SAFETY: the name is a C string.
        let info = unsafe { gst::ffi::gst_meta_get_info(name.as_ptr()) };
        (!info.is_null()).then_some(Self(info))
    }

    fn custom(name: &CStr) -> Option<Self> {
        type CustomTransform = unsafe extern "C" fn(
            *mut GstBuffer,
            *mut GstMeta,
            *mut GstBuffer,
            GQuark,
            *mut c_void,
            *mut c_void,
        ) -> gboolean;
        type Register = unsafe extern "C" fn(
            *const c_char,
            *const *const c_char,
            CustomTransform,
            *const c_void,
            *const c_void,
        ) -> *const GstMetaInfo;
        // SAFETY: the signature is that of gstmeta.h, and the tags end in null.
        unsafe {
            let core = super::analytics::open_beside_core("libgstreamer-1.0.so.0")?;
            let register: Register = core.symbol("gst_meta_register_custom").ok()?;
            let info = register(
                name.as_ptr(),
                TAGS.as_ptr(),
                custom_transform,
                null(),
                null(),
            );
            Some(Self(info))
        }
    }

    fn classic(name: &'static CStr, api: &'static CStr) -> Self {
        // SAFETY: the names are static, the tags end in null, and the callbacks expect this size.
        Self(unsafe {
            let mut tags = TAGS;
            let api = gst::ffi::gst_meta_api_type_register(api.as_ptr(), tags.as_mut_ptr());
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

    fn escort() -> Self {
        let api = c"RsInferEscortMeta-api".as_ptr();
        // SAFETY: the names are static, the tags end in null, and the meta has no fields.
        Self(unsafe {
            gst::ffi::gst_meta_register(
                gst::ffi::gst_meta_api_type_register(api, [null()].as_mut_ptr()),
                ESCORT_NAME.as_ptr(),
                size_of::<GstMeta>(),
                Some(init_escort),
                None,
                Some(transform_escort),
            )
        })
    }

    fn find(&self, buffer: &gst::BufferRef) -> *mut GstMeta {
        // SAFETY: the info is null or valid, and the buffer is only read.
        unsafe {
            self.0.as_ref().map_or(null_mut(), |info| {
                gst::ffi::gst_buffer_get_meta(buffer.as_mut_ptr(), info.api)
            })
        }
    }

    fn get<'a>(&self, buffer: &'a gst::BufferRef) -> Option<&'a gst::StructureRef> {
        // SAFETY: the meta has a structure for as long as the buffer has the meta.
        unsafe {
            let meta = self.find(buffer).cast::<StructureMeta>().as_ref()?;
            Some(gst::StructureRef::from_glib_borrow(meta.structure))
        }
    }

    fn set(
        &self,
        buffer: &mut gst::BufferRef,
        edit: impl FnOnce(&mut gst::StructureRef),
    ) -> Result<()> {
        let meta = self.find_or_add(buffer)?.cast::<StructureMeta>();
        // SAFETY: the structure belongs to the buffer, which is borrowed mutably.
        edit(unsafe { gst::StructureRef::from_glib_borrow_mut((*meta).structure) });
        Ok(())
    }

    fn find_or_add(&self, buffer: &mut gst::BufferRef) -> Result<*mut GstMeta> {
        let mut meta = self.find(buffer);
        if meta.is_null() && !self.0.is_null() {
            // SAFETY: the buffer is writable, and this meta takes no parameters.
            meta =
                unsafe { gst::ffi::gst_buffer_add_meta(buffer.as_mut_ptr(), self.0, null_mut()) };
        }
        if meta.is_null() {
            bail!(Runtime, "GStreamer refused to add RsInferMeta to a buffer");
        }
        Ok(meta)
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

/// Runs a transform for GStreamer, which a panic must not reach.
///
/// # Safety
/// The buffers must be valid.
unsafe fn between(
    target: *mut GstBuffer,
    source: *mut GstBuffer,
    work: impl FnOnce(&mut gst::BufferRef, &gst::BufferRef) -> Result<bool>,
) -> gboolean {
    // SAFETY: by the caller; the target is borrowed mutably only if it is writable and another.
    let outcome = catch_unwind(AssertUnwindSafe(|| unsafe {
        if target == source || gst::ffi::gst_mini_object_is_writable(target.cast()) == GFALSE {
            return Ok(false);
        }
        let target = gst::BufferRef::from_mut_ptr(target);
        work(target, gst::BufferRef::from_ptr(source))
    }));
    matches!(outcome, Ok(Ok(true))).into()
}

unsafe extern "C" fn transform(
    target: *mut GstBuffer,
    _: *mut GstMeta,
    source: *mut GstBuffer,
    kind: GQuark,
    data: *mut c_void,
) -> gboolean {
    let kind = super::quark_text(kind).unwrap_or_default();
    // SAFETY: GStreamer passes two buffers, and the data that goes with the kind.
    unsafe {
        between(target, source, |target, source| {
            follow::transform(target, source, &kind, data)
        })
    }
}

unsafe extern "C" fn custom_transform(
    target: *mut GstBuffer,
    meta: *mut GstMeta,
    source: *mut GstBuffer,
    kind: GQuark,
    data: *mut c_void,
    _user_data: *mut c_void,
) -> gboolean {
    // SAFETY: the arguments are the same.
    unsafe { transform(target, meta, source, kind, data) }
}

extern "C" fn init_escort(_: *mut GstMeta, _: *mut c_void, _: *mut GstBuffer) -> gboolean {
    GTRUE
}

unsafe extern "C" fn transform_escort(
    target: *mut GstBuffer,
    _: *mut GstMeta,
    source: *mut GstBuffer,
    _: GQuark,
    _: *mut c_void,
) -> gboolean {
    // SAFETY: GStreamer passes two buffers.
    unsafe {
        between(target, source, |target, source| {
            follow::cross_cuda(target, source).map(|()| true)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_meta_for_old_gstreamer_is_copied_with_its_buffer() {
        // It takes the name that other tests register the usual meta under.
        crate::support::child::in_own_process(copy_the_classic_meta);
    }

    fn copy_the_classic_meta() {
        gst::init().unwrap();
        Kind::classic(META_NAME, c"RsInferMeta-api");
        let kind = &*KIND;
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
