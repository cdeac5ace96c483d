//! Reads the fields of structures, and builds those from names that are interned once.
//!
//! Before GStreamer 1.26, setting a field by its text takes a lock of the whole process. With a
//! hundred fields to a frame and many streams, the threads would mostly wait for each other.

use gst::{Structure, StructureRef};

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

pub fn array<T>(items: &[T], encode: impl Fn(&T) -> Structure) -> gst::Array {
    // `from_owned` moves each structure, where `to_send_value` would copy it.
    gst::Array::from_values(
        items
            .iter()
            .map(|item| glib::SendValue::from_owned(encode(item))),
    )
}

pub fn list<T>(
    from: &StructureRef,
    name: &str,
    decode: impl Fn(&StructureRef) -> Option<T>,
) -> Vec<T> {
    let Ok(items) = from.get::<gst::ArrayRef>(name) else {
        return Vec::new();
    };
    let items = items.as_slice().iter();
    items
        .filter_map(|item| decode(item.get::<&StructureRef>().ok()?))
        .collect()
}

pub fn field<'a, T: glib::value::FromValue<'a> + Default>(from: &'a StructureRef, name: &str) -> T {
    from.get(name).unwrap_or_default()
}

/// Fractions are doubles: GStreamer has no getter for floats.
pub fn real(from: &StructureRef, name: &str) -> f32 {
    field::<f64>(from, name) as f32
}
