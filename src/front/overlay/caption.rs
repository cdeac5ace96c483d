//! The words beside an object, and in a frame's corner.

use super::style::{Layer, Style};
use crate::stream::attach::{Object, Outputs};
use crate::values::zones::Zone;

pub fn of_object(object: &Object, style: &Style) -> String {
    let mut words = Vec::new();
    // A region has neither a class nor a name.
    if object.class_id >= 0 || object.label.is_some() {
        if style.shows(Layer::Labels) {
            words.push(name(object.label.as_deref(), object.class_id.into()));
        }
        words.extend(percent(object.confidence, style));
    }
    if style.shows(Layer::Tracks) {
        words.extend(object.track.map(|track| format!("#{track}")));
    }
    let mut parts = vec![words.join(" "), of_outputs(&object.outputs, style)];
    parts.retain(|part| !part.is_empty());
    parts.join(", ")
}

pub fn of_outputs(outputs: &Outputs, style: &Style) -> String {
    if !style.shows(Layer::Attributes) {
        return String::new();
    }
    let mut classes = Vec::new();
    for class in outputs.attributes.iter().map(|it| &it.attribute) {
        let mut words = vec![name(class.label.as_deref(), class.class_id.into())];
        words.extend(percent(class.confidence, style));
        classes.push(words.join(" "));
    }
    classes.join(", ")
}

pub fn of_zone(zone: &Zone) -> String {
    if zone.is_line() {
        format!("{}: {} in, {} out", zone.name, zone.r#in, zone.out)
    } else {
        format!("{}: {}", zone.name, zone.inside)
    }
}

fn name(label: Option<&str>, class_id: i64) -> String {
    label.map_or_else(|| format!("class {class_id}"), String::from)
}

fn percent(confidence: f32, style: &Style) -> Option<String> {
    (style.shows(Layer::Confidences) && confidence.is_finite())
        .then(|| format!("{:.0}%", confidence * 100.0))
}
