//! Zones and their events as structures.

use gst::{Structure, StructureRef};

use super::fields::{array, field, get, list, real, structure};
use crate::stream::attach::c_text;
use crate::values::zones::{Event, Zone};

pub fn encode_zone(zone: &Zone) -> Structure {
    let point = |&[x, y]: &[f32; 2]| structure!("point", "x": f64::from(x), "y": f64::from(y));
    structure!("zone",
        "name": c_text(&zone.name),
        "points": array(&zone.points, point),
        "inside": zone.inside,
        "in": zone.r#in,
        "out": zone.out
    )
}

pub fn decode_zone(from: &StructureRef) -> Option<Zone> {
    Some(Zone {
        name: get::<&str>(from, "name")?.into(),
        points: list(from, "points", |it| Some([real(it, "x"), real(it, "y")])),
        inside: field(from, "inside"),
        r#in: field(from, "in"),
        out: field(from, "out"),
    })
}

pub fn encode_event(event: &Event) -> Structure {
    structure!("event",
        "event": <&str>::from(event.kind),
        "zone": c_text(&event.zone),
        "track": event.track,
        "class-id": event.class_id;
        "label": event.label.as_deref().map(c_text),
        "seconds": event.seconds
    )
}

pub fn decode_event(from: &StructureRef) -> Option<Event> {
    Some(Event {
        kind: get::<&str>(from, "event")?.parse().ok()?,
        zone: get::<&str>(from, "zone")?.into(),
        track: field(from, "track"),
        class_id: field(from, "class-id"),
        label: get::<&str>(from, "label").map(Into::into),
        seconds: get(from, "seconds"),
    })
}
