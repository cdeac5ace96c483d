//! Objects as `GstVideoRegionOfInterestMeta`, for GStreamer before 1.24.

use std::collections::HashMap;

use glib::translate::IntoGlibPtr;
use gst_video::VideoRegionOfInterestMeta as Region;
use gst_video::ffi::GstVideoRegionOfInterestMeta as RawRegion;

use super::{FrameResults, News, Object, class_name, quark_text, structure};

/// The parameter that ties a region to its index in `RsInferMeta`.
const LINK: &str = "rsinfer";

fn link(region: &Region) -> Option<usize> {
    let index: u32 = region.param(LINK)?.get("index").ok()?;
    Some(index as usize)
}

/// Adds the regions that `objects` does not hold yet, in the buffer's order.
pub fn read(buffer: &gst::BufferRef, objects: &mut Vec<Object>) {
    let known = objects.len();
    for region in buffer.iter_meta::<Region>() {
        if link(&region).is_some_and(|index| index < known) {
            continue;
        }
        // SAFETY: the meta is alive. The binding would panic on a region without a type.
        let label = quark_text(unsafe { (*region.as_ptr()).roi_type });
        let confidence = (region.params()).find_map(|param| param.get::<f64>("confidence").ok());
        let (x, y, width, height) = region.rect();
        let bounds = [x, y, width, height].map(|value| value as f32);
        objects.push(Object::foreign(
            label,
            confidence.unwrap_or(1.0) as f32,
            bounds,
        ));
    }
}

/// Links the regions that `read` added, and gives new attributes to their objects' regions. With
/// `add_objects`, new objects become regions too.
pub fn write(buffer: &mut gst::BufferRef, results: &FrameResults, news: &News, add_objects: bool) {
    let known = super::meta::get(buffer).map_or(0, structure::count_objects);
    let mut adopted =
        (known..news.first_object).filter(|&index| results.objects[index].analytics_id.is_none());
    let mut regions = HashMap::new();
    let mut last_id = 0;
    for mut region in buffer.iter_meta_mut::<Region>() {
        last_id = last_id.max(region.id());
        let index = link(&region).filter(|&index| index < known).or_else(|| {
            let index = adopted.next()?;
            region.add_param(link_param(index, &results.objects[index]));
            Some(index)
        });
        regions.extend(index.map(|index| (index, region.as_mut_ptr())));
    }
    let new_objects = results.objects.iter().enumerate().skip(news.first_object);
    for (index, object) in new_objects.filter(|_| add_objects) {
        last_id = last_id.saturating_add(1);
        let parent = object.parent.and_then(|parent| regions.get(&parent));
        // SAFETY: the buffer is writable, and its metas stay where they are.
        unsafe {
            let region = add_region(buffer, object);
            (*region).id = last_id;
            (*region).parent_id = parent.map_or(-1, |&parent| (*parent).id);
            add_param(region, link_param(index, object));
        }
    }
    for (owner, attribute) in &news.attributes {
        if let Some(&region) = owner.and_then(|index| regions.get(&index)) {
            // SAFETY: as above.
            unsafe { add_param(region, structure::encode_attribute(attribute)) };
        }
    }
}

fn link_param(index: usize, object: &Object) -> gst::Structure {
    gst::Structure::builder(LINK)
        .field("index", index as u32)
        .field("component", object.component)
        .field("class-id", object.class_id)
        .field("confidence", f64::from(object.confidence))
        .build()
}

/// A region is unsigned, so what lies left of or above the frame is cut off.
fn add_region(buffer: &mut gst::BufferRef, object: &Object) -> *mut RawRegion {
    let [left, top, width, height] = object.pixel_bounds();
    let inside = |size: i32, start: i32| size.saturating_add(start.min(0));
    let [x, y, width, height] =
        [left, top, inside(width, left), inside(height, top)].map(|value| value.max(0) as u32);
    let name = class_name(object.label.as_deref(), object.class_id.into());
    Region::add(buffer, name.as_str(), (x, y, width, height)).as_mut_ptr()
}

/// # Safety
/// `region` must be a meta of a writable buffer.
unsafe fn add_param(region: *mut RawRegion, param: gst::Structure) {
    // SAFETY: the meta takes the structure.
    unsafe {
        gst_video::ffi::gst_video_region_of_interest_meta_add_param(region, param.into_glib_ptr());
    }
}
