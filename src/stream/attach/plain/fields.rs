//! Builds structures from names that are interned once.
//!
//! Before GStreamer 1.26, setting a field by its text takes a lock of the whole process. With a
//! hundred fields to a frame and many streams, the threads would mostly wait for each other.

/// The quark of a literal.
macro_rules! quark {
    ($name:literal) => {{
        static QUARK: once_cell::sync::Lazy<glib::Quark> =
            once_cell::sync::Lazy::new(|| glib::Quark::from_static_str(glib::gstr!($name)));
        *QUARK
    }};
}

/// Sets fields of a `&mut StructureRef`. Each of those after the `;` is an `Option`.
macro_rules! set {
    ($into:expr, $($name:literal: $value:expr),* $(; $($maybe:literal: $option:expr),*)?) => {{
        use $crate::stream::attach::plain::fields::{put, quark};
        let into: &mut gst::StructureRef = $into;
        $(put(into, quark!($name), Some($value));)*
        $($(put(into, quark!($maybe), $option);)*)?
    }};
}

/// A new structure, with fields as for [`set`].
macro_rules! structure {
    ($name:literal, $($fields:tt)*) => {{
        use $crate::stream::attach::plain::fields::{empty, quark, set};
        let mut new = empty(quark!($name));
        set!(&mut new, $($fields)*);
        new
    }};
}

pub(super) use {quark, set, structure};

pub fn empty(name: glib::Quark) -> gst::Structure {
    use glib::translate::{IntoGlib, from_glib_full};
    // SAFETY: the quark is not 0, and the new structure is ours.
    unsafe { from_glib_full(gst::ffi::gst_structure_new_id_empty(name.into_glib())) }
}

#[allow(
    deprecated,
    reason = "its successor takes the lock before GStreamer 1.26"
)]
pub fn put(
    into: &mut gst::StructureRef,
    name: glib::Quark,
    value: Option<impl Into<glib::Value> + Send>,
) {
    into.set_by_quark_if_some(name, value);
}
