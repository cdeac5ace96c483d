//! Reads and makes the values of properties.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use glib::{SendValue, Value};

/// A copy of a property's value that may go to another thread.
pub fn sendable(value: &Value) -> SendValue {
    // SAFETY: the writable properties hold only numbers, enums, strings and bare addresses.
    unsafe { value.clone().into_send_value() }
}

/// GObject has checked the type against the spec.
pub fn typed<'a, T: glib::value::FromValue<'a>>(value: &'a Value) -> T {
    value.get().expect("the value has the property's type")
}

/// A string as C gave it, which need not be UTF-8. NULL is empty.
pub fn bytes(value: &Value) -> &[u8] {
    // SAFETY: a string value holds NULL, or a C string that lives as long as it does.
    unsafe {
        let text = glib::gobject_ffi::g_value_get_string(value.as_ptr());
        if text.is_null() {
            return &[];
        }
        CStr::from_ptr(text).to_bytes()
    }
}

/// The bytes up to the first NUL, as a string value.
pub fn string_value(bytes: &[u8]) -> Value {
    let value = Value::from_type(glib::Type::STRING);
    // SAFETY: the value is a string of our own, and takes the copy.
    unsafe {
        let copy = glib::ffi::g_strndup(bytes.as_ptr().cast(), bytes.len());
        glib::gobject_ffi::g_value_take_string(value.as_ptr(), copy);
    }
    value
}

pub fn text(value: &Value) -> Option<Cow<'_, str>> {
    Some(String::from_utf8_lossy(bytes(value))).filter(|text| !text.is_empty())
}

pub fn path(value: &Value) -> Option<PathBuf> {
    let name = OsStr::from_bytes(bytes(value));
    (!name.is_empty()).then(|| name.into())
}

pub fn path_value(path: Option<&Path>) -> Value {
    string_value(path.unwrap_or(Path::new("")).as_os_str().as_bytes())
}
