//! GStreamer's and GLib's own logs, which quote addresses, without their secrets.

use std::ffi::{c_char, c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::sync::OnceLock;
use std::time::Instant;

use gst::ffi::{GstDebugCategory, GstDebugLevel, GstDebugMessage};

use crate::front::command::terminal::{printable, tell};
use crate::front::flow::{lossy, secrets};

/// The one that `GST_DEBUG_FILE` names.
static FILE: OnceLock<File> = OnceLock::new();
static BEGAN: OnceLock<Instant> = OnceLock::new();

/// Takes the place of the default log functions. Call it once GStreamer has started.
pub fn take_over() {
    BEGAN.get_or_init(Instant::now);
    let name = std::env::var("GST_DEBUG_FILE")
        .ok()
        .filter(|name| name != "-");
    let name = name.map(|name| name.replace("%p", &std::process::id().to_string()));
    if let Some(file) = name.and_then(|name| File::create(name).ok()) {
        FILE.get_or_init(|| file);
    }
    gst::log::remove_default_log_function();
    // SAFETY: the functions need no data, and live as long as the process.
    unsafe {
        gst::ffi::gst_debug_add_log_function(Some(log_gstreamer), std::ptr::null_mut(), None);
        glib::ffi::g_log_set_default_handler(Some(log_glib), std::ptr::null_mut());
    }
}

unsafe extern "C" fn log_gstreamer(
    category: *mut GstDebugCategory,
    level: GstDebugLevel,
    file: *const c_char,
    function: *const c_char,
    line: c_int,
    _object: *mut glib::gobject_ffi::GObject,
    message: *mut GstDebugMessage,
    _data: *mut c_void,
) {
    // SAFETY: GStreamer passes a valid category and message, and C strings.
    let [level, category, file, function, message] = unsafe {
        if level > gst::ffi::gst_debug_category_get_threshold(category) {
            return;
        }
        let level = gst::ffi::gst_debug_level_get_name(level);
        let category = gst::ffi::gst_debug_category_get_name(category);
        let message = gst::ffi::gst_debug_message_get(message);
        [level, category, file, function, message].map(|text| lossy(text))
    };
    // A dump of bytes would show a secret in hexadecimal, a few letters to a line.
    if level.starts_with("MEMDUMP") {
        return;
    }
    let seconds = BEGAN.get_or_init(Instant::now).elapsed().as_secs_f64();
    let entry = format!("{seconds:.6} {level} {category} {file}:{line}:{function}: {message}");
    match FILE.get() {
        Some(mut file) => _ = file.write_all((printable(secrets::hide(&entry)) + "\n").as_bytes()),
        None => tell(entry),
    }
}

unsafe extern "C" fn log_glib(
    domain: *const c_char,
    level: glib::ffi::GLogLevelFlags,
    message: *const c_char,
    data: *mut c_void,
) {
    // SAFETY: GLib passes a C string, and the default handler gets another.
    unsafe {
        let text = printable(secrets::hide(&lossy(message))) + "\0";
        glib::ffi::g_log_default_handler(domain, level, text.as_ptr().cast(), data);
    }
}
