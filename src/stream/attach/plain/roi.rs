//! Objects as `GstVideoRegionOfInterestMeta`, for GStreamer before 1.24.

use std::collections::HashMap;
use std::sync::Arc;

use glib::translate::{IntoGlib, IntoGlibPtr};
use gst::MetaRef;
use gst_video::VideoRegionOfInterestMeta as Region;
use gst_video::ffi::GstVideoRegionOfInterestMeta as RawRegion;

use super::{Additions, FrameResults, Object, class_name, fields, quark_text, structure};

fn label(region: &MetaRef<Region>) -> Option<Arc<str>> {
    // SAFETY: the meta is alive. The binding would panic on a region without a type.
    quark_text(unsafe { (*region.as_ptr()).roi_type })
}

/// Finds the object that each region describes, by id and type: `videoconvert` and the scalers
/// keep those, and drop a region's parameters.
struct RegionOwners(HashMap<(i32, glib::Quark), Vec<usize>>);

impl RegionOwners {
    fn among(objects: &[Object]) -> Self {
        let mut owners = HashMap::<_, Vec<_>>::new();
        for (index, object) in objects.iter().enumerate().rev() {
            if let Some(id) = object.region_id {
                let name = class_name(object.label.as_deref(), object.class_id.into());
                owners.entry((id, name)).or_default().push(index);
            }
        }
        Self(owners)
    }

    /// Other elements' regions often share an id. They go to their objects in order.
    fn claim(&mut self, region: &MetaRef<Region>) -> Option<usize> {
        let name = class_name(label(region).as_deref(), -1);
        self.0.get_mut(&(region.id(), name))?.pop()
    }
}

/// Adds the regions that `objects` does not hold yet, in the buffer's order.
pub fn read(buffer: &gst::BufferRef, objects: &mut Vec<Object>) {
    let mut owners = RegionOwners::among(objects);
    for region in buffer.iter_meta::<Region>() {
        if owners.claim(&region).is_some() {
            continue;
        }
        let confidence = (region.params()).find_map(|param| param.get::<f64>("confidence").ok());
        let (x, y, width, height) = region.rect();
        let bounds = [x, y, width, height].map(|value| value as f32);
        objects.push(Object {
            region_id: Some(region.id()),
            ..Object::foreign(label(&region), confidence.unwrap_or(1.0) as f32, bounds)
        });
    }
}

/// Gives new attributes to their objects' regions. With `add_objects`, new objects become
/// regions too.
pub fn write(
    buffer: &mut gst::BufferRef,
    results: &mut FrameResults,
    additions: &Additions,
    add_objects: bool,
) {
    let objects = &mut results.objects;
    let mut owners = RegionOwners::among(objects);
    let mut regions = HashMap::new();
    let mut last_id = 0;
    for mut region in buffer.iter_meta_mut::<Region>() {
        last_id = last_id.max(region.id());
        let owner = owners.claim(region.as_ref());
        regions.extend(owner.map(|index| (index, region.as_mut_ptr())));
    }
    for &index in additions.objects.iter().filter(|_| add_objects) {
        last_id = last_id.saturating_add(1);
        objects[index].region_id = Some(last_id);
        let object = &objects[index];
        let parent_id = object.parent.and_then(|parent| objects[parent].region_id);
        let region = add_region(buffer, object);
        regions.insert(index, region);
        // SAFETY: the buffer is writable, and the meta is new.
        unsafe {
            (*region).id = last_id;
            (*region).parent_id = parent_id.unwrap_or(-1);
            add_param(region, details(object));
        }
    }
    for (owner, attribute) in &additions.attributes {
        if let Some(&region) = owner.and_then(|index| regions.get(&index)) {
            // SAFETY: the buffer is writable, and its metas stay where they are.
            unsafe { add_param(region, structure::encode_attribute(attribute)) };
        }
    }
}

/// Takes away the regions of those `objects` that are `gone`.
pub fn remove(buffer: &mut gst::BufferRef, objects: &[Object], gone: &[bool]) {
    let mut owners = RegionOwners::among(objects);
    let regions = buffer.iter_meta::<Region>();
    let doomed = regions.filter(|region| owners.claim(region).is_some_and(|index| gone[index]));
    for region in Vec::from_iter(doomed.map(|region| region.as_ptr())) {
        // SAFETY: the buffer is writable, and has this meta.
        unsafe { gst::ffi::gst_buffer_remove_meta(buffer.as_mut_ptr(), region.cast_mut().cast()) };
    }
}

fn details(object: &Object) -> gst::Structure {
    fields::structure!("rsinfer",
        "component": object.component,
        "class-id": object.class_id,
        "confidence": f64::from(object.confidence)
    )
}

/// A region is unsigned, so what lies left of or above the frame is cut off.
fn add_region(buffer: &mut gst::BufferRef, object: &Object) -> *mut RawRegion {
    let [left, top, width, height] = object.pixel_bounds();
    let inside = |size: i32, start: i32| size.saturating_add(start.min(0));
    let [x, y, width, height] =
        [left, top, inside(width, left), inside(height, top)].map(|value| value.max(0) as u32);
    let name = class_name(object.label.as_deref(), object.class_id.into());
    let add = gst_video::ffi::gst_buffer_add_video_region_of_interest_meta_id;
    // SAFETY: the buffer is writable.
    unsafe { add(buffer.as_mut_ptr(), name.into_glib(), x, y, width, height) }
}

/// # Safety
/// `region` must be a meta of a writable buffer.
unsafe fn add_param(region: *mut RawRegion, param: gst::Structure) {
    // SAFETY: the meta takes the structure.
    unsafe {
        gst_video::ffi::gst_video_region_of_interest_meta_add_param(region, param.into_glib_ptr());
    }
}
