//! Reads the fields of structures, and builds those from names that are interned once.
//!
//! Before GStreamer 1.26, reading or setting a field by its text takes a lock of the whole process. With a
//! hundred fields to a frame and many streams, the threads would mostly wait for each other.

use std::cell::RefCell;
use std::collections::HashMap;

use gst::{Structure, StructureRef};

/// The quark of any text, which takes the lock only the first time on each thread.
pub fn interned(text: &str) -> glib::Quark {
    thread_local! {
        static KNOWN: RefCell<HashMap<Box<str>, glib::Quark>> = RefCell::default();
    }
    let look_up = |known: &RefCell<HashMap<Box<str>, glib::Quark>>| {
        let found = known.borrow().get(text).copied();
        found.unwrap_or_else(|| {
            let quark = glib::Quark::from_str(text);
            known.borrow_mut().insert(text.into(), quark);
            quark
        })
    };
    // A thread that is ending has no table any more.
    KNOWN
        .try_with(look_up)
        .unwrap_or_else(|_| glib::Quark::from_str(text))
}

/// `None` for a field that is absent, or of another type.
pub fn get<'a, T: glib::value::FromValue<'a>>(from: &'a StructureRef, name: &str) -> Option<T> {
    use glib::translate::IntoGlib;
    // SAFETY: the value is null, or lives as long as the structure is borrowed.
    let value = unsafe {
        let value = gst::ffi::gst_structure_id_get_value(from.as_ptr(), interned(name).into_glib());
        value.cast::<glib::Value>().as_ref()
    };
    value?.get().ok()
}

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
    let Some(items) = get::<gst::ArrayRef>(from, name) else {
        return Vec::new();
    };
    let items = items.as_slice().iter();
    items
        .filter_map(|item| decode(item.get::<&StructureRef>().ok()?))
        .collect()
}

pub fn field<'a, T: glib::value::FromValue<'a> + Default>(from: &'a StructureRef, name: &str) -> T {
    get(from, name).unwrap_or_default()
}

/// Fractions are doubles: GStreamer has no getter for floats.
pub fn real(from: &StructureRef, name: &str) -> f32 {
    field::<f64>(from, name) as f32
}
