//! One line of plain text, laid out by Pango, which finds a font for each script.

use std::ffi::{CString, c_int};

use cairo::Context;
use pango_sys as pango;

/// Pango's safe bindings would bring in GIO's, for these few calls.
pub struct Line(*mut pango::PangoLayout);

impl Line {
    /// With letters `size` pixels high. `text` is never read as markup.
    pub fn new(context: &Context, text: &str, font: &str, size: f64) -> Self {
        let font = CString::new(font).unwrap_or_default();
        let length = c_int::try_from(text.len()).unwrap_or_default();
        // SAFETY: the context is alive, and the layout copies both the font and the UTF-8 text.
        unsafe {
            let layout = pango_cairo_sys::pango_cairo_create_layout(context.to_raw_none());
            let font = pango::pango_font_description_from_string(font.as_ptr());
            let size = size * f64::from(pango::PANGO_SCALE);
            pango::pango_font_description_set_absolute_size(font, size);
            pango::pango_layout_set_font_description(layout, font);
            pango::pango_font_description_free(font);
            pango::pango_layout_set_single_paragraph_mode(layout, glib::ffi::GTRUE);
            pango::pango_layout_set_text(layout, text.as_ptr().cast(), length);
            Self(layout)
        }
    }

    /// The width and height in pixels.
    pub fn size(&self) -> [f64; 2] {
        let mut size = [0; 2];
        let [width, height] = &mut size;
        // SAFETY: the layout is ours, and the other pointers are locals.
        unsafe { pango::pango_layout_get_pixel_size(self.0, width, height) };
        size.map(f64::from)
    }

    /// Draws it with its top left corner at the context's current point.
    pub fn show(&self, context: &Context) -> Result<(), cairo::Error> {
        // SAFETY: the context and the layout are alive.
        unsafe { pango_cairo_sys::pango_cairo_show_layout(context.to_raw_none(), self.0) };
        context.status()
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        // SAFETY: this is our one reference.
        unsafe { glib::gobject_ffi::g_object_unref(self.0.cast()) };
    }
}
