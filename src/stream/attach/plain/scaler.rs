//! Where a scaler has put the picture, before GStreamer 1.28.
//!
//! Its message to metas has only the two sizes. Where their shapes differ, it has either stretched
//! the picture or added borders, and only its `add-borders` property tells which.

use std::cell::RefCell;

use gst::prelude::*;
use gst_video::ffi::{GstVideoInfo, GstVideoMetaTransform};
use parking_lot::Mutex;

use super::model::whole;
use super::movement::Movement;
use crate::values::results::Rect;

static ELEMENTS: Mutex<Vec<glib::WeakRef<gst::Element>>> = Mutex::new(Vec::new());

/// Lets results ask the scalers in this element's pipeline what they do.
pub fn watch_pipeline_of(element: &gst::Element) {
    ELEMENTS.lock().push(element.downgrade());
    living_elements();
}

fn living_elements() -> Vec<gst::Element> {
    let mut elements = ELEMENTS.lock();
    let living: Vec<_> = elements.iter().filter_map(|weak| weak.upgrade()).collect();
    *elements = living.iter().map(|element| element.downgrade()).collect();
    living
}

/// `None` where the scaler cannot be found.
///
/// # Safety
/// Both infos must be valid.
pub unsafe fn movement(scale: &GstVideoMetaTransform) -> Option<Movement> {
    // SAFETY: by the caller.
    let [old, new] = [scale.in_info, scale.out_info].map(|info| unsafe { &*info });
    let size = |info: &GstVideoInfo| [info.width as u32, info.height as u32];
    let stretched = Movement::scaling(size(old), size(new));
    let to = between_borders(old, new)?;
    if to == whole(size(new)) {
        return Some(stretched);
    }
    let scaler = find_scaler(old)?;
    let adds_borders = scaler.find_property("add-borders").is_some()
        && scaler.property_value("add-borders").get() == Ok(true);
    Some(if adds_borders {
        Movement { to, ..stretched }
    } else {
        stretched
    })
}

/// The largest centred part of the new frame that has the old one's shape on a display.
fn between_borders(old: &GstVideoInfo, new: &GstVideoInfo) -> Option<Rect> {
    let product = |factors: [i32; 3]| factors.map(i128::from).into_iter().product::<i128>();
    let wide = product([old.width, old.par_n, new.par_d]);
    let high = product([old.height, old.par_d, new.par_n]);
    let [full_width, full_height] = [new.width, new.height].map(i128::from);
    let mut width = full_width;
    let mut height = (full_width * high).checked_div(wide)?;
    if height > full_height {
        width = (full_height * wide).checked_div(high)?;
        height = full_height;
    }
    Some(Rect {
        left: ((full_width - width) / 2) as f32,
        top: ((full_height - height) / 2) as f32,
        width: width as f32,
        height: height as f32,
    })
}

/// A video filter passes the address of its own input info.
fn find_scaler(info: &GstVideoInfo) -> Option<gst_video::VideoFilter> {
    thread_local! {
        static LAST: RefCell<glib::WeakRef<gst_video::VideoFilter>> = RefCell::default();
    }
    let owns_info = |filter: &gst_video::VideoFilter| {
        // SAFETY: the filter is alive, and only an address is taken.
        std::ptr::eq(unsafe { &raw const (*filter.as_ptr()).in_info }, info)
    };
    if let Some(last) = LAST.with_borrow(|last| last.upgrade()).filter(owns_info) {
        return Some(last);
    }
    let pipelines = living_elements().into_iter().filter_map(|element| {
        let parents = std::iter::successors(element.parent(), |object| object.parent());
        parents.last().and_downcast::<gst::Bin>()
    });
    let members = pipelines.flat_map(|bin| bin.iterate_recurse().into_iter().map_while(Result::ok));
    let mut filters = members.filter_map(|member| member.downcast().ok());
    let found = filters.find(owns_info)?;
    LAST.set(found.downgrade());
    Some(found)
}
