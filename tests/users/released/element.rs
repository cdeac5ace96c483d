//! Properties, signals, formats and statistics.

use glib::ParamFlags;
use glib::subclass::SignalId;
use gst::prelude::*;

use super::rows;
use crate::support::backend::Backend::Cpu;
use crate::support::backend::init;
use crate::support::colours::{SPOTS, caps, playing};

fn element() -> gst::Element {
    init();
    gst::ElementFactory::make("rsinfer").build().unwrap()
}

/// As the manual writes it.
fn text(value: &glib::Value) -> String {
    if let Ok(text) = value.get::<Option<String>>() {
        return text.unwrap_or_default();
    }
    if let Ok(pointer) = value.get::<glib::Pointer>() {
        return if pointer.is_null() { "" } else { "set" }.into();
    }
    match glib::EnumValue::from_value(value) {
        Some((_, named)) => named.nick().into(),
        None => value.serialize().unwrap().into(),
    }
}

#[test]
fn properties_keep_their_types_defaults_and_values() {
    for [name, kind, default, access, values] in rows("properties.txt") {
        let element = element();
        let spec = element.find_property(&name).expect(&name);
        assert_eq!(spec.value_type().name(), kind, "{name}");
        let flags = match &*access {
            "read" => ParamFlags::READABLE,
            "write" => ParamFlags::READWRITE,
            _ => ParamFlags::READWRITE | gst::PARAM_FLAG_MUTABLE_PLAYING,
        };
        assert!(spec.flags().contains(flags), "{name}");
        if access != "read" {
            assert_eq!(text(&element.property_value(&name)), default, "{name}");
        }
        for value in values.split_whitespace() {
            element.set_property_from_str(&name, value);
            let expected = glib::Value::deserialize(value, spec.value_type()).unwrap();
            // Lists read with a separator at their end.
            let found = text(&element.property_value(&name));
            assert_eq!(
                found.trim_end_matches([':', ';']),
                text(&expected),
                "{name}"
            );
        }
    }
}

#[test]
fn signals_keep_their_arguments() {
    for [name, arguments] in rows("signals.txt") {
        let signal = SignalId::lookup(&name, element().type_()).expect(&name);
        let query = signal.query();
        let types = query.param_types().iter().map(|kind| kind.type_().name());
        assert_eq!(types.collect::<Vec<_>>().join(" "), arguments, "{name}");
    }
}

#[test]
fn formats_are_still_taken() {
    let pads = element().pads();
    for [memory, formats] in rows("formats.txt") {
        for format in formats.split_whitespace() {
            let caps = gst::Caps::builder("video/x-raw").features([&*memory]);
            let caps = caps.field("format", format).build();
            let is_taken = |pad: &gst::Pad| pad.pad_template_caps().can_intersect(&caps);
            assert!(pads.iter().all(is_taken), "{caps}");
        }
    }
}

#[test]
fn statistics_keep_their_types() {
    let stats = playing(Cpu, &[SPOTS], &caps()).stats();
    for [name, kind] in rows("stats.txt") {
        let value = stats.value(&name).expect(&name);
        assert_eq!(value.type_().name(), kind, "{name}");
    }
}
