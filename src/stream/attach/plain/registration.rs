//! Registers `RsInferMeta`, a meta that holds one `GstStructure`. It is a `GstCustomMeta` where
//! GStreamer has those (1.20), and a meta of the same name and layout before that.
//!
//! Its tags say that it depends on the picture's geometry, so an element that changes that either
//! says how, or drops the meta. An empty escort without tags goes with it, and so hears of the
//! elements that drop it for no reason.

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null;
use std::sync::Once;

use glib::ffi::{GFALSE, GQuark, GTRUE, gboolean};
use gst::ffi::{GstBuffer, GstMeta, GstMetaInfo};

use super::follow;
use super::meta::{self, ESCORT_NAME, META_NAME, StructureMeta};
use crate::values::error::Result;
use crate::values::log::ATTACH;

const TAGS: [*const c_char; 4] = [
    c"video".as_ptr(),
    c"size".as_ptr(),
    c"orientation".as_ptr(),
    null(),
];

/// Registers the meta, so that applications can look it up before the first buffer.
pub fn register() {
    static REGISTERED: Once = Once::new();
    // An application that links this crate and loads the plugin has two copies of this code.
    REGISTERED.call_once(|| {
        if !meta::is_registered(META_NAME) && register_custom().is_none() {
            gst::debug!(ATTACH, "This GStreamer has no custom metas");
            register_classic();
        }
        if !meta::is_registered(ESCORT_NAME) {
            register_escort();
        }
    });
}

/// `None` before GStreamer 1.20.
fn register_custom() -> Option<()> {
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
    let core = super::analytics::open_beside_core("libgstreamer-1.0.so.0")?;
    let name = META_NAME.as_ptr();
    // SAFETY: the signature is that of gstmeta.h, and the tags end in null.
    unsafe {
        let register: Register = core.symbol("gst_meta_register_custom").ok()?;
        register(name, TAGS.as_ptr(), custom_transform, null(), null());
    }
    Some(())
}

fn register_classic() {
    let api = c"RsInferMeta-api".as_ptr();
    let mut tags = TAGS;
    // SAFETY: the names are static, the tags end in null, and the callbacks expect this size.
    unsafe {
        gst::ffi::gst_meta_register(
            gst::ffi::gst_meta_api_type_register(api, tags.as_mut_ptr()),
            META_NAME.as_ptr(),
            size_of::<StructureMeta>(),
            Some(init),
            Some(free),
            Some(transform),
        );
    }
}

fn register_escort() {
    let api = c"RsInferEscortMeta-api".as_ptr();
    // SAFETY: the names are static, the tags end in null, and the meta has no fields.
    unsafe {
        gst::ffi::gst_meta_register(
            gst::ffi::gst_meta_api_type_register(api, [null()].as_mut_ptr()),
            ESCORT_NAME.as_ptr(),
            size_of::<GstMeta>(),
            Some(init_escort),
            None,
            Some(transform_escort),
        );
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
        register_classic();
        register();
        let mut first = gst::Buffer::new();
        assert!(meta::get(&first).is_none());
        meta::set(first.make_mut(), |fields| fields.set("value", 1)).unwrap();
        let mut second = first.copy();
        meta::set(second.make_mut(), |fields| fields.set("other", 2)).unwrap();

        assert!(!meta::get(&first).unwrap().has_field("other"));
        drop(first);
        assert_eq!(meta::get(&second).unwrap().get("value"), Ok(1));
    }
}
