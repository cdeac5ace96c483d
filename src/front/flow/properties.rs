//! Sets elements' properties from what users wrote. GLib would abort where this gives an error.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use glib::translate::{ToGlibPtr, ToGlibPtrMut};
use gst::prelude::*;

use crate::front::property_value::string_value;

/// rsinfer's properties that name a file or a folder. The first two come before any other, since
/// what they bring is then overridden.
const PATHS: [&str; 6] = [
    "config-file-path",
    "model",
    "model-engine-file",
    "labels",
    "engine-cache-dir",
    "results-file",
];

pub fn is_path(name: &str) -> bool {
    PATHS.contains(&name)
}

/// Properties are set in rising order of this.
pub fn rank(name: &str) -> usize {
    let place = PATHS.iter().position(|path| *path == name);
    place.unwrap_or(PATHS.len())
}

pub fn set(element: &gst::Element, name: &str, text: impl AsRef<[u8]>) -> Result<()> {
    let specs = element.list_properties();
    let is_settable = |spec: &&glib::ParamSpec| {
        spec.flags().contains(glib::ParamFlags::WRITABLE)
            && spec.owner_type() == element.type_()
            && spec.value_type() != glib::Type::POINTER
    };
    let mut settable = specs.iter().filter(is_settable);
    let Some(spec) = settable.clone().find(|spec| spec.name() == name) else {
        let nearest = settable.find(|spec| strsim::damerau_levenshtein(spec.name(), name) <= 2);
        match nearest {
            Some(spec) => bail!("there is no setting '{name}'. Is it '{}'?", spec.name()),
            None if element.has_property("keys") => {
                bail!(
                    "there is no setting '{name}'. A config's key goes in 'keys', as {name}=VALUE"
                )
            }
            None => bail!("there is no setting '{name}'"),
        }
    };
    let bytes = text.as_ref();
    let refusal = || format!("'{name}' cannot be '{}'", String::from_utf8_lossy(bytes));
    let value = parse(spec, bytes).with_context(refusal)?;
    element.set_property_from_value(name, &value);
    Ok(())
}

fn parse(spec: &glib::ParamSpec, bytes: &[u8]) -> Result<glib::Value> {
    if bytes.contains(&0) {
        bail!("it has a NUL");
    }
    let text = &*String::from_utf8_lossy(bytes);
    let kind = spec.value_type();
    let mut value = match kind {
        glib::Type::STRING => string_value(bytes),
        // GStreamer would read 010 as octal, and -1 as the largest number.
        glib::Type::U32 => text.parse::<u32>()?.to_value(),
        glib::Type::I32 => text.parse::<i32>()?.to_value(),
        _ => glib::Value::deserialize(text, kind).map_err(|_| anyhow!("{}", expectation(spec)))?,
    };
    // SAFETY: the value has the spec's type.
    let is_mended = unsafe {
        glib::gobject_ffi::g_param_value_validate(spec.to_glib_none().0, value.to_glib_none_mut().0)
    };
    if is_mended != 0 {
        ensure!(!text.parse().is_ok_and(f64::is_nan), "it must be a number");
        let nearest = value.serialize().unwrap_or_default();
        bail!("the nearest that it can be is {nearest}");
    }
    Ok(value)
}

fn expectation(spec: &glib::ParamSpec) -> String {
    match glib::EnumClass::with_type(spec.value_type()) {
        Some(class) => {
            let names = Vec::from_iter(class.values().iter().map(|value| value.nick()));
            format!("it is one of {}", names.join(", "))
        }
        None if spec.value_type() == glib::Type::BOOL => "it is true or false".into(),
        None => "it is a number".into(),
    }
}

/// Gives the model at this place of a cascade what it has unless it says otherwise: an id of its
/// own, and after the first, the objects of those before it to work on.
pub fn place_in_cascade(element: &gst::Element, index: usize) {
    element.set_property("unique-id", index as u32 + 1);
    if index > 0 {
        element.set_property_from_str("process-mode", "secondary");
    }
}

/// Results are told apart by their element's id.
pub fn require_own_ids(models: &[gst::Element]) -> Result<()> {
    let mut ids = HashSet::new();
    for id in models
        .iter()
        .map(|model| model.property::<u32>("unique-id"))
    {
        if !ids.insert(id) {
            bail!(
                "two of the models have the id {id}. A model without a config has its place as its \
                 id, counted from 1, so give each config another gie-unique-id"
            );
        }
    }
    Ok(())
}
