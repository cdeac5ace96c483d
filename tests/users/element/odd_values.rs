//! Names that are not UTF-8, and texts that C cannot hold.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;

use gst::prelude::*;

use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::{Rig, assert_mentions, wait_until};

fn set(element: &gst::Element, property: &str, bytes: &[u8]) {
    let value = glib::Value::from_type(glib::Type::STRING);
    let text = CString::new(bytes).unwrap();
    // SAFETY: the value is a string, and copies the text.
    unsafe { glib::gobject_ffi::g_value_set_string(value.as_ptr(), text.as_ptr()) };
    element.set_property_from_value(property, &value);
}

fn bytes_of(value: &glib::Value) -> Vec<u8> {
    // SAFETY: the element's strings are never NULL.
    let text = unsafe { CStr::from_ptr(glib::gobject_ffi::g_value_get_string(value.as_ptr())) };
    text.to_bytes().into()
}

/// Gives a file of the folder a name in Latin-1.
fn renamed(folder: &Folder, name: &str) -> Vec<u8> {
    let path = [folder.path("").as_bytes(), b"caf\xe9-", name.as_bytes()].concat();
    std::fs::rename(folder.path(name), OsStr::from_bytes(&path)).unwrap();
    path
}

#[test]
fn files_are_used_whatever_their_names() {
    let folder = Folder::new();
    folder.config("config.txt", &[SPOTS]);
    folder.write("results.jsonl", "");
    let element = Cpu.element(&[]);
    set(&element, "name", b"caf\xe9");
    let paths = [
        ("config-file-path", "config.txt"),
        ("model", "spots.onnx"),
        ("labels", "spot-labels.txt"),
        ("results-file", "results.jsonl"),
    ]
    .map(|(property, name)| {
        let path = renamed(&folder, name);
        set(&element, property, &path);
        assert_eq!(bytes_of(&element.property_value(property)), path);
        path
    });
    let (sender, updates) = std::sync::mpsc::channel();
    element.connect("model-updated", false, move |values| {
        sender.send(bytes_of(&values[2])).unwrap();
        None
    });
    let mut harness = gst_check::Harness::new_empty();
    harness.add_element_src_pad(&element.static_pad("src").unwrap());
    harness.add_element_sink_pad(&element.static_pad("sink").unwrap());
    element.set_state(gst::State::Playing).unwrap();
    harness.push_event(gst::event::StreamStart::new("test"));
    harness.set_src_caps(caps());
    assert_eq!(number_of(&harness.push_and_pull(numbered(1)).unwrap()), 1);
    assert_ne!(std::fs::read(OsStr::from_bytes(&paths[3])).unwrap(), b"");

    let right = renamed(&folder, "spots-right.onnx");
    set(&element, "labels", &paths[2]);
    set(&element, "model", &right);
    wait_until("the swap", || {
        is_on_the_right(&harness.push_and_pull(numbered(0)).unwrap())
    });
    assert_eq!(
        Vec::from_iter(updates.try_iter()),
        [paths[0].clone(), right]
    );
    element.set_state(gst::State::Null).unwrap();
}

#[test]
fn any_string_property_takes_any_bytes() {
    let folder = Folder::new();
    let _directory = folder.work_in("work");
    let config = folder.config("config.txt", &[SPOTS]);
    let specs = Cpu.element(&[]).list_properties();
    for spec in specs
        .iter()
        .filter(|spec| spec.value_type() == glib::Type::STRING)
    {
        for state in [gst::State::Null, gst::State::Playing] {
            let element = Cpu.element(&[("config-file-path", &config)]);
            let bus = gst::Bus::new();
            element.set_bus(Some(&bus));
            element.set_state(state).unwrap();
            set(&element, spec.name(), b"1\xff\xfe%s.txt");
            element.property_value(spec.name());
            _ = element.set_state(gst::State::Playing);
            element.set_state(gst::State::Null).unwrap();
            for message in bus.iter() {
                if let gst::MessageView::Error(error) = message.view() {
                    assert!(
                        !error.error().message().contains("panic"),
                        "{}",
                        spec.name()
                    );
                }
            }
        }
    }
}

#[test]
fn a_nul_does_not_cut_a_message_short() {
    let folder = Folder::new();
    let config = folder.write("config.yml", "property:\n  onnx-file: \"ab\\0cd.onnx\"\n");
    let mut rig = Rig::around(Cpu.element(&[("config-file-path", &config)]));
    assert_mentions(rig.refusal().message(), &["cd.onnx"]);
}

#[test]
fn swaps_do_not_pile_up_without_bound() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let held = std::sync::Arc::new(parking_lot::Mutex::new(()));
    let turn = held.clone();
    let _hold = held.lock();
    rig.element.connect("model-updated", false, move |_| {
        drop(turn.lock());
        None
    });
    (0..300).for_each(|_| rig.set("model", "absent.onnx"));
    let refusals = rig
        .warnings()
        .into_iter()
        .filter(|text| text.contains("256 swaps are waiting"));
    assert!((43..=44).contains(&refusals.count()));
}
