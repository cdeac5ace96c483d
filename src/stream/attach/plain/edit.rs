//! Writes an edited scene back to a plain buffer.

use std::collections::HashSet;

use super::{Additions, FrameResults, Object, roi, store};
use crate::values::error::Result;

/// What the standard metas say of a scene's objects, as it was read.
#[derive(Clone, Default)]
pub struct Original {
    objects: Vec<Object>,
    departed: Vec<Object>,
}

pub fn read(buffer: &gst::BufferRef, frame_size: Option<[u32; 2]>) -> (FrameResults, Original) {
    let (results, departed) = FrameResults::gather_with_departed(buffer, frame_size);
    let objects = results.objects.iter().map(outline).collect();
    (results, Original { objects, departed })
}

/// The part of an object that the standard metas hold.
fn outline(object: &Object) -> Object {
    Object {
        component: object.component,
        class_id: object.class_id,
        label: object.label.clone(),
        confidence: object.confidence,
        rect: object.rect,
        angle: object.angle,
        analytics_id: object.analytics_id,
        region_id: object.region_id,
        ..Object::default()
    }
}

/// An analytics meta's entries cannot be changed, so a changed object departs and comes anew.
pub fn write(
    buffer: &mut gst::BufferRef,
    original: Original,
    mut results: FrameResults,
    removed: &HashSet<usize>,
) -> Result<()> {
    let Original {
        objects: before,
        mut departed,
    } = original;
    let is_outdated = |(index, old): (usize, &Object)| {
        removed.contains(&index) || outline(&results.objects[index]) != *old
    };
    let outdated = Vec::from_iter(before.iter().enumerate().map(is_outdated));
    if outdated.contains(&true) {
        roi::remove(buffer, &before, &outdated);
    }
    let gone = before.into_iter().zip(&outdated).filter(|(_, gone)| **gone);
    departed.extend(gone.filter_map(|(old, _)| {
        old.analytics_id.is_some().then_some(Object {
            region_id: None,
            ..old
        })
    }));

    let mut additions = Additions::default();
    let mut new_indices = Vec::new();
    for (index, mut object) in std::mem::take(&mut results.objects).into_iter().enumerate() {
        let is_kept = !removed.contains(&index);
        new_indices.push(is_kept.then_some(results.objects.len()));
        if !is_kept {
            continue;
        }
        if outdated.get(index) != Some(&false) {
            object.analytics_id = None;
            object.region_id = None;
            additions.objects.push(results.objects.len());
        }
        results.objects.push(object);
    }
    for object in &mut results.objects {
        object.parent = object.parent.and_then(|old| *new_indices.get(old)?);
    }
    store(buffer, results, &additions, &departed)
}
