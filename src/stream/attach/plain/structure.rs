//! Converts between [`FrameResults`] and the `GstStructure` that C and Python read.

use glib::prelude::*;
use gst::{Structure, StructureRef};

use super::fields::{self, array, field, get, list, real, set, structure};
use super::model::{
    ClassMap, Classified, Embedding, FrameResults, MapData, MaskData, Object, Outputs, TensorData,
};
use super::zones;
use crate::stream::attach::c_text;
use crate::values::results::{Attribute, Keypoint, Rect};
use crate::values::tensor::DataType;

/// Rises when a field changes its meaning or goes away.
const VERSION: u32 = 1;

pub fn encode(results: &FrameResults, into: &mut StructureRef) {
    set!(into,
        "version": VERSION,
        "width": results.size[0],
        "height": results.size[1],
        "objects": array(&results.objects, encode_object);
        "zones": unless_empty(&results.zones, zones::encode_zone),
        "events": unless_empty(&results.events, zones::encode_event),
        "detectors": values_unless_empty(results.detectors.iter().copied())
    );
    encode_outputs(&results.outputs, into);
}

/// Applications can edit the structure, so a missing or mistyped field reads as its default.
pub fn decode(from: &StructureRef) -> FrameResults {
    FrameResults {
        size: [field(from, "width"), field(from, "height")],
        objects: list(from, "objects", |object| Some(decode_object(object))),
        outputs: decode_outputs(from),
        zones: list(from, "zones", zones::decode_zone),
        events: list(from, "events", zones::decode_event),
        detectors: values(from, "detectors").collect(),
    }
}

/// Objects that have left the picture, with only what finds them in the standard metas.
pub fn encode_departed(objects: &[Object], into: &mut StructureRef) {
    let trace = |object: &Object| {
        structure!("object",
            "component": object.component,
            "class-id": object.class_id;
            "label": object.label.as_deref().map(c_text),
            "analytics-id": object.analytics_id,
            "region-id": object.region_id
        )
    };
    set!(into, ; "departed": unless_empty(objects, trace));
}

pub fn decode_departed(from: &StructureRef) -> Vec<Object> {
    list(from, "departed", |object| Some(decode_object(object)))
}

fn values_unless_empty(
    items: impl ExactSizeIterator<Item = impl Into<glib::Value> + Send>,
) -> Option<gst::Array> {
    (items.len() > 0).then(|| gst::Array::new(items))
}

fn values<'a, T: glib::value::FromValue<'a>>(
    from: &'a StructureRef,
    name: &str,
) -> impl Iterator<Item = T> {
    let items = get::<gst::ArrayRef>(from, name).map(|it| it.as_slice());
    (items.unwrap_or_default().iter()).filter_map(|item| item.get().ok())
}

fn encode_rect(rect: Rect, mut into: Structure) -> Structure {
    set!(&mut into,
        "left": f64::from(rect.left),
        "top": f64::from(rect.top),
        "width": f64::from(rect.width),
        "height": f64::from(rect.height)
    );
    into
}

fn decode_rect(from: &StructureRef) -> Rect {
    Rect {
        left: real(from, "left"),
        top: real(from, "top"),
        width: real(from, "width"),
        height: real(from, "height"),
    }
}

fn encode_object(object: &Object) -> Structure {
    let mut into = encode_rect(
        object.rect,
        structure!("object",
            "angle": f64::from(object.angle),
            "confidence": f64::from(object.confidence),
            "component": object.component,
            "class-id": object.class_id;
            "label": object.label.as_deref().map(c_text),
            "parent": object.parent.map(|index| index as u32),
            "track": object.track,
            "carried": object.carried.then_some(true),
            "zones": values_unless_empty(object.zones.iter().map(|name| c_text(name))),
            "analytics-id": object.analytics_id,
            "region-id": object.region_id,
            "mask": object.mask.as_ref().map(encode_mask),
            "keypoints": unless_empty(&object.keypoints, encode_keypoint)
        ),
    );
    encode_outputs(&object.outputs, &mut into);
    into
}

fn decode_object(from: &StructureRef) -> Object {
    Object {
        component: field(from, "component"),
        class_id: field(from, "class-id"),
        label: get::<&str>(from, "label").map(Into::into),
        confidence: real(from, "confidence"),
        rect: decode_rect(from),
        angle: real(from, "angle"),
        parent: get::<u32>(from, "parent").map(|index| index as usize),
        track: get(from, "track"),
        carried: field(from, "carried"),
        zones: values::<&str>(from, "zones").map(Into::into).collect(),
        analytics_id: get(from, "analytics-id"),
        region_id: get(from, "region-id"),
        mask: get(from, "mask").and_then(decode_mask),
        keypoints: list(from, "keypoints", |point| {
            Some(Keypoint {
                x: real(point, "x"),
                y: real(point, "y"),
                confidence: real(point, "confidence"),
            })
        }),
        outputs: decode_outputs(from),
    }
}

fn unless_empty<T>(items: &[T], encode: fn(&T) -> Structure) -> Option<gst::Array> {
    (!items.is_empty()).then(|| array(items, encode))
}

fn encode_keypoint(point: &Keypoint) -> Structure {
    structure!("keypoint",
        "x": f64::from(point.x),
        "y": f64::from(point.y),
        "confidence": f64::from(point.confidence)
    )
}

fn encode_mask(mask: &MaskData) -> Structure {
    structure!("mask",
        "width": mask.width,
        "height": mask.height,
        "threshold": f64::from(mask.threshold),
        "data": &mask.data
    )
}

fn decode_mask(from: &StructureRef) -> Option<MaskData> {
    Some(MaskData {
        width: field(from, "width"),
        height: field(from, "height"),
        threshold: real(from, "threshold"),
        data: get(from, "data")?,
    })
}

fn encode_outputs(outputs: &Outputs, into: &mut StructureRef) {
    set!(into, ;
        "attributes": unless_empty(&outputs.attributes, encode_attribute),
        "class-maps": unless_empty(&outputs.class_maps, encode_class_map),
        "maps": unless_empty(&outputs.maps, encode_map),
        "embeddings": unless_empty(&outputs.embeddings, encode_embedding),
        "tensors": unless_empty(&outputs.tensors, encode_tensor)
    );
}

fn decode_outputs(from: &StructureRef) -> Outputs {
    Outputs {
        attributes: list(from, "attributes", |from| Some(decode_attribute(from))),
        class_maps: list(from, "class-maps", decode_class_map),
        maps: list(from, "maps", decode_map),
        embeddings: list(from, "embeddings", decode_embedding),
        tensors: list(from, "tensors", decode_tensor),
    }
}

pub fn encode_attribute(classified: &Classified) -> Structure {
    let attribute = &classified.attribute;
    structure!("attribute",
        "component": classified.component,
        "index": attribute.index,
        "class-id": attribute.class_id as i32,
        "confidence": f64::from(attribute.confidence);
        "label": attribute.label.as_deref().map(c_text),
        "type": classified.classifier_type.as_deref().map(c_text)
    )
}

fn decode_attribute(from: &StructureRef) -> Classified {
    Classified {
        component: field(from, "component"),
        classifier_type: get(from, "type"),
        attribute: Attribute {
            index: field(from, "index"),
            class_id: field::<i32>(from, "class-id") as u32,
            confidence: real(from, "confidence"),
            label: get::<&str>(from, "label").map(Into::into),
        },
    }
}

fn encode_class_map(map: &ClassMap) -> Structure {
    structure!("class-map",
        "component": map.component,
        "classes": map.classes,
        "width": map.width,
        "height": map.height,
        "area": encode_rect(map.area, fields::empty(fields::quark!("area"))),
        "data": &map.data;
        "probabilities": map.probabilities.as_ref()
    )
}

fn decode_class_map(from: &StructureRef) -> Option<ClassMap> {
    Some(ClassMap {
        component: field(from, "component"),
        classes: field(from, "classes"),
        width: field(from, "width"),
        height: field(from, "height"),
        area: decode_rect(get(from, "area")?),
        data: get(from, "data")?,
        probabilities: get(from, "probabilities"),
    })
}

fn encode_map(map: &MapData) -> Structure {
    structure!("map",
        "component": map.component,
        "kind": <&str>::from(map.kind),
        "width": map.width,
        "height": map.height,
        "area": encode_rect(map.area, fields::empty(fields::quark!("area"))),
        "data": &map.data
    )
}

fn decode_map(from: &StructureRef) -> Option<MapData> {
    Some(MapData {
        component: field(from, "component"),
        kind: get::<&str>(from, "kind")?.parse().ok()?,
        width: field(from, "width"),
        height: field(from, "height"),
        area: decode_rect(get(from, "area")?),
        data: get(from, "data")?,
    })
}

fn encode_embedding(embedding: &Embedding) -> Structure {
    structure!("embedding", "component": embedding.component, "data": &embedding.data)
}

fn decode_embedding(from: &StructureRef) -> Option<Embedding> {
    Some(Embedding {
        component: field(from, "component"),
        data: get(from, "data")?,
    })
}

fn encode_tensor(tensor: &TensorData) -> Structure {
    let dims = tensor.dims.iter().map(|&dim| (dim as u64).to_send_value());
    structure!("tensor",
        "component": tensor.component,
        "name": c_text(&tensor.name),
        "type": tensor.data_type.name(),
        "dims": gst::Array::from_values(dims),
        "data": &tensor.data,
        "device": tensor.device
    )
}

fn decode_tensor(from: &StructureRef) -> Option<TensorData> {
    use DataType::{Bool, F16, F32, I8, I32, I64, U8};
    let type_name: &str = get(from, "type")?;
    let mut types = [F32, F16, I8, I32, I64, U8, Bool].into_iter();
    let dims = get::<gst::ArrayRef>(from, "dims")?;
    let dims = dims.as_slice().iter().map(|dim| dim.get::<u64>().ok());
    Some(TensorData {
        component: field(from, "component"),
        name: field(from, "name"),
        data_type: types.find(|known| known.name() == type_name)?,
        dims: dims.map(|dim| Some(dim? as usize)).collect::<Option<_>>()?,
        data: get(from, "data")?,
        device: field(from, "device"),
    })
}
