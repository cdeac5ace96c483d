//! nvinfer's properties: their defaults, and how they combine with a config file.

use std::collections::BTreeSet;

use gst::prelude::*;

use crate::support::backend::Backend::Cpu;
use crate::support::backend::init;
use crate::support::colours::*;
use crate::support::folder::{Folder, in_repository};
use crate::support::rig::{Rig, assert_mentions};

fn text(value: &glib::Value) -> String {
    match value.get::<Option<String>>() {
        Ok(text) => text.unwrap_or_default(),
        Err(_) if value.type_() == glib::Type::POINTER => {
            format!("{:?}", value.get::<glib::Pointer>().unwrap())
        }
        Err(_) => match glib::EnumValue::from_value(value) {
            Some((_, named)) => named.nick().into(),
            None => value.serialize().unwrap().into(),
        },
    }
}

fn read(element: &gst::Element, name: &str) -> String {
    text(&element.property_value(name))
}

fn untouched() -> gst::Element {
    init();
    gst::ElementFactory::make("rsinfer").build().unwrap()
}

#[test]
fn nvinfers_properties_have_its_types_and_defaults() {
    let element = untouched();
    for (name, kind, default) in [
        ("config-file-path", "gchararray", ""),
        ("model-engine-file", "gchararray", ""),
        ("unique-id", "guint", "15"),
        ("process-mode", "GstRsInferProcessMode", "primary"),
        ("batch-size", "guint", "1"),
        ("interval", "guint", "0"),
        ("gpu-id", "guint", "0"),
        ("infer-on-gie-id", "gint", "-1"),
        ("infer-on-class-ids", "gchararray", ""),
        ("filter-out-class-ids", "gchararray", ""),
        ("input-tensor-meta", "gboolean", "false"),
        ("output-tensor-meta", "gboolean", "false"),
        ("output-instance-mask", "gboolean", "false"),
        ("crop-objects-to-roi-boundary", "gboolean", "false"),
        ("raw-output-file-write", "gboolean", "false"),
        ("raw-output-generated-callback", "gpointer", "0x0"),
        ("raw-output-generated-userdata", "gpointer", "0x0"),
        ("clip-object-outside-roi", "gboolean", "true"),
        ("strongly-typed", "gboolean", "false"),
        ("dynamic-properties", "gchararray", ""),
        ("qos", "gboolean", "false"),
    ] {
        let spec = element.find_property(name).unwrap();
        assert_eq!(
            (spec.value_type().name(), &*read(&element, name)),
            (kind, default),
            "{name}"
        );
        assert!(spec.flags().contains(glib::ParamFlags::READWRITE), "{name}");
    }
}

#[test]
fn the_manual_lists_every_property_signal_and_statistic() {
    let manual = std::fs::read_to_string(in_repository("docs/element.md")).unwrap();
    let rows = |heading: &str| -> Vec<Vec<String>> {
        let section = manual
            .split("\n## ")
            .find(|section| section.starts_with(heading))
            .unwrap();
        let rows = section.lines().filter(|line| line.starts_with("| `"));
        rows.map(|row| {
            row.split('|')
                .skip(1)
                .map(|cell| cell.trim().replace('`', ""))
                .collect()
        })
        .collect()
    };
    let names =
        |heading| BTreeSet::from_iter(rows(heading).into_iter().map(|mut row| row.remove(0)));
    let element = untouched();
    let specs = element.list_properties();
    let specs: Vec<_> = specs
        .iter()
        .filter(|spec| spec.owner_type() == element.type_())
        .collect();
    assert_eq!(
        names("Properties"),
        specs.iter().map(|spec| spec.name().to_owned()).collect()
    );
    for row in rows("Properties").iter().filter(|row| row[0] != "stats") {
        let spec = element.find_property(&row[0]).unwrap();
        let default = text(spec.default_value());
        assert_eq!(read(&element, &row[0]), default, "{row:?}");
        assert_eq!(row[1], default.replace("0x0", ""), "{row:?}");
        assert_eq!(
            row[2] == "yes",
            spec.flags().contains(gst::PARAM_FLAG_MUTABLE_PLAYING),
            "{row:?}"
        );
    }

    let mut count = 0;
    // SAFETY: the list is only counted and freed.
    unsafe {
        use glib::translate::IntoGlib;
        glib::ffi::g_free(
            glib::gobject_ffi::g_signal_list_ids(element.type_().into_glib(), &mut count).cast(),
        );
    }
    assert_eq!(names("Signals").len(), count as usize);
    for name in names("Signals") {
        assert!(
            glib::subclass::SignalId::lookup(&name, element.type_()).is_some(),
            "{name}"
        );
    }
    let mut rig = playing(Cpu, &[SPOTS, "isolation=process"], &caps());
    rig.process(numbered(0));
    let stats = rig.stats();
    assert_eq!(
        names("Statistics"),
        stats.fields().map(|name| name.to_string()).collect()
    );
}

#[test]
fn a_property_set_before_the_file_follows_nvinfers_rule_and_one_set_after_it_wins() {
    let folder = Folder::empty();
    // The property and its value; the file's key; the result with an ini file, and with YAML.
    for (name, value, key, results) in [
        ("unique-id", "3", "gie-unique-id=4", ["3", "3"]),
        (
            "process-mode",
            "primary",
            "process-mode=2",
            ["primary", "primary"],
        ),
        ("batch-size", "3", "batch-size=4", ["3", "3"]),
        ("interval", "0", "interval=4", ["0", "0"]),
        ("gpu-id", "0", "gpu-id=4", ["0", "0"]),
        (
            "model-engine-file",
            "a.engine",
            "model-engine-file=/b",
            ["a.engine"; 2],
        ),
        ("infer-on-gie-id", "3", "operate-on-gie-id=4", ["3", "3"]),
        (
            "infer-on-class-ids",
            "0:2:",
            "operate-on-class-ids=4",
            ["0:2:"; 2],
        ),
        (
            "filter-out-class-ids",
            "0;2;",
            "filter-out-class-ids=1",
            ["0;1;2;"; 2],
        ),
        (
            "input-tensor-meta",
            "false",
            "input-tensor-from-meta=1",
            ["false"; 2],
        ),
        (
            "output-tensor-meta",
            "true",
            "output-tensor-meta=0",
            ["true", "false"],
        ),
        (
            "output-tensor-meta",
            "false",
            "output-tensor-meta=1",
            ["true", "true"],
        ),
        (
            "output-instance-mask",
            "true",
            "output-instance-mask=0",
            ["true", "false"],
        ),
        (
            "crop-objects-to-roi-boundary",
            "true",
            "crop-objects-to-roi-boundary=0",
            ["true", "false"],
        ),
        (
            "raw-output-file-write",
            "false",
            "raw-output-file-write=1",
            ["true", "true"],
        ),
        (
            "strongly-typed",
            "false",
            "strongly-typed=1",
            ["true", "false"],
        ),
        (
            "dynamic-properties",
            "a=1",
            "dynamic-properties=b",
            ["b", "b"],
        ),
    ] {
        let ini = folder.config("config.txt", &[key]);
        let yaml = folder.write(
            "config.yml",
            format!("property:\n  {}\n", key.replace('=', ": ")),
        );
        for (path, result) in [ini, yaml].iter().zip(results) {
            let element = Cpu.element(&[(name, value), ("config-file-path", path)]);
            assert_eq!(read(&element, name), result, "{name} before {path}");
            element.set_property_from_str(name, value);
            assert_eq!(read(&element, name), value, "{name} after {path}");
        }
    }
}

#[test]
fn getters_show_the_files_values_at_once() {
    let folder = Folder::empty();
    let config = folder.config(
        "config.txt",
        &["gie-unique-id=7 operate-on-gie-id=3 operate-on-class-ids=1;4"],
    );
    let filters = |element| {
        ["unique-id", "infer-on-gie-id", "infer-on-class-ids"].map(|name| read(&element, name))
    };
    assert_eq!(
        filters(Cpu.element(&[("config-file-path", &config)])),
        ["7", "3", "1:4:"]
    );
    // Either filter property hides both of the file's keys.
    let element = Cpu.element(&[("infer-on-class-ids", "2,0"), ("config-file-path", &config)]);
    assert_eq!(filters(element), ["7", "-1", "0:2:"]);
}

#[test]
fn results_carry_the_default_id_where_none_is_set() {
    let mut rig = playing(Cpu, &[MEANS], &caps());
    assert_eq!(
        results(&rig.process(numbered(0))).outputs.tensors[0].component,
        15
    );
}

#[test]
fn qos_is_accepted_with_a_warning() {
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS])
        .with("qos", "true")
        .playing(&caps());
    rig.warning_about("qos has no effect");
    rig.set("qos", "false");
    rig.set("qos", "true");
    rig.warning_about("qos has no effect");
    assert!(rig.element.property::<bool>("qos"));
}

#[test]
fn bad_settings_fail_the_start_and_are_named() {
    let folder = Folder::new();
    for (name, value, cause) in [
        (
            "config-file-path",
            "",
            "set config-file-path to a config file, or model",
        ),
        ("infer-on-class-ids", "cats", "infer-on-class-ids"),
        ("filter-out-class-ids", "1;;x", "filter-out-class-ids"),
        (
            "decoder",
            "yolov99",
            "'yolov99' is not a decoder; the decoders are auto, ",
        ),
        ("unique-id", "0", "must not be 0"),
        (
            "results-file",
            &folder.path("no/such/folder"),
            "cannot open results-file",
        ),
    ] {
        let error = Rig::new(Cpu, &folder, &[SPOTS]).with(name, value).refusal();
        assert!(error.matches(gst::LibraryError::Settings), "{error}");
        assert_mentions(error.message(), &[cause]);
    }
}
