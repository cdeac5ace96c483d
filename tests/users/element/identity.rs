//! What deepstream-app relies on: the same buffer leaves, and nothing keeps a reference to it.

use std::sync::mpsc;

use gst::prelude::*;
use gst::{PadProbeReturn, PadProbeType};

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::{Folder, in_repository};
use crate::support::nvds;
use crate::support::rig::{PATIENCE, segment, wait_until};

twins!(
    three_secondaries_share_a_buffer_behind_a_tee,
    an_application_config_builds_a_cascade
);

#[test]
fn the_same_batch_leaves_even_where_it_is_not_writable() {
    for keys in [
        SPOTS,
        MEANS,
        COLOURS,
        &format!("{COLOURS} classifier-async-mode=1"),
    ] {
        let mut rig = playing(Cpu, &[keys], &nvmm());
        let object = nvds::Object {
            track: Some(1),
            ..in_stripe(0)
        };
        let buffer = with_objects(&surfaces(Cpu, &[&RGB]), 0, &[object]);
        let left = rig.process(buffer.clone());
        assert_eq!(left.as_ptr(), buffer.as_ptr());
        drop(left);
        assert!(buffer.is_writable(), "{keys}");
    }
}

#[test]
fn a_plain_buffer_is_copied_only_where_it_is_shared_and_its_pixels_never() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let buffer = numbered(0);
    let address = buffer.as_ptr();
    let left = rig.process(buffer);
    assert!(left.as_ptr() == address && left.is_writable());

    let shared = numbered(1);
    let left = rig.process(shared.clone());
    assert_eq!(left.peek_memory(0).as_ptr(), shared.peek_memory(0).as_ptr());
    assert_eq!(
        (number_of(&left), shared.iter_meta::<gst::Meta>().count()),
        (1, 0)
    );
}

/// Runs buffers through deepstream-app's topology. Its last branch lets a buffer go on once the
/// secondaries' branches have dropped it.
fn through_a_tee(
    first: gst::Element,
    secondaries: &[gst::Element],
    buffers: Vec<gst::Buffer>,
) -> Vec<gst::Buffer> {
    let make = |name| gst::ElementFactory::make(name).build().unwrap();
    let (pipeline, tee) = (gst::Pipeline::new(), make("tee"));
    pipeline.add_many([&first, &tee]).unwrap();
    first.link(&tee).unwrap();
    let last = make("identity");
    for element in secondaries.iter().chain([&last]) {
        let (queue, sink) = (make("queue"), make("fakesink"));
        for property in ["async", "sync", "enable-last-sample"] {
            sink.set_property(property, false);
        }
        pipeline.add_many([&queue, element, &sink]).unwrap();
        gst::Element::link_many([&tee, &queue, element, &sink]).unwrap();
    }
    let (sender, finished) = mpsc::channel();
    last.static_pad("sink")
        .unwrap()
        .add_probe(PadProbeType::BUFFER, move |_, info| {
            let buffer = info.buffer().unwrap();
            wait_until("the other branches", || buffer.is_writable());
            sender.send(buffer.clone()).unwrap();
            PadProbeReturn::Handled
        });

    pipeline.set_state(gst::State::Playing).unwrap();
    let pad = first.static_pad("sink").unwrap();
    for event in [
        gst::event::StreamStart::new("test"),
        gst::event::Caps::new(&nvmm()),
        segment(),
    ] {
        assert!(pad.send_event(event));
    }
    let addresses: Vec<_> = buffers.iter().map(|buffer| buffer.as_ptr()).collect();
    buffers
        .into_iter()
        .for_each(|buffer| _ = pad.chain(buffer).unwrap());
    let left: Vec<_> = addresses
        .iter()
        .map(|_| finished.recv_timeout(PATIENCE).unwrap())
        .collect();
    assert!(left.iter().map(|buffer| buffer.as_ptr()).eq(addresses));
    pipeline.set_state(gst::State::Null).unwrap();
    left
}

fn three_secondaries_share_a_buffer_behind_a_tee(backend: Backend) {
    let folder = Folder::new();
    folder.write("capitals.txt", "RED;GREEN;BLUE");
    let detector = format!("{SPOTS} process-mode=2 batch-size=4 gie-unique-id=4");
    let secondaries = [
        [COLOURS, ""],
        [COLOURS, "gie-unique-id=3 labelfile-path=capitals.txt"],
        [&detector, ""],
    ]
    .map(|[keys, more]| {
        let config = folder.config("config.txt", &[keys, more, "operate-on-gie-id=1"]);
        backend.element(&[("config-file-path", &config)])
    });
    let batch = surfaces(backend, &[&RGB, &RGB]);
    let buffers = (0..100).map(|number| with_objects(&batch, number, &[0, 1, 2].map(in_stripe)));
    let first = gst::ElementFactory::make("identity").build().unwrap();
    for buffer in through_a_tee(first, &secondaries, buffers.collect()) {
        let of_a_frame = ["", "", "", "RED red", "GREEN green", "BLUE blue"];
        assert_eq!(classified(&buffer), of_a_frame.repeat(2));
        assert_eq!(detected(&buffer), ["   blue green red"; 2]);
    }
}

/// Sets the properties that deepstream-app sets for one of its groups, in its order.
fn as_the_application_does(backend: Backend, folder: &Folder, group: &str) -> gst::Element {
    let file = glib::KeyFile::new();
    file.load_from_file(
        folder.path("plugin-config/deepstream-app.txt"),
        glib::KeyFileFlags::NONE,
    )
    .unwrap();
    let text = |key| file.string(group, key).ok().map(String::from);
    let is_primary = group == "primary-gie";
    let config = folder.path(&format!("plugin-config/{}", text("config-file").unwrap()));
    let mode = if is_primary { "1" } else { "2" };
    let element = backend.element(&[
        ("config-file-path", &config),
        ("process-mode", mode),
        ("input-tensor-meta", "false"),
    ]);
    let order: &[_] = match is_primary {
        true => &["gpu-id", "batch-size", "interval", "gie-unique-id"],
        false => &[
            "operate-on-class-ids",
            "batch-size",
            "interval",
            "gie-unique-id",
            "operate-on-gie-id",
            "gpu-id",
        ],
    };
    for key in order {
        if let Some(value) = text(key) {
            let property = key
                .replace("operate-", "infer-")
                .replace("gie-unique", "unique");
            element.set_property_from_str(&property, &value.replace(';', ":"));
        }
    }
    element
}

/// The shipped configs, as they are, with small models in place of the samples.
fn an_application_config_builds_a_cascade(backend: Backend) {
    let folder = Folder::new();
    folder.copy_files(&in_repository("plugin-config"), "plugin-config");
    let classes: Vec<_> = (0..91).map(|class| format!("class {class}")).collect();
    folder.write(
        "out/models/detr-resnet-50.onnx",
        folder.read("stripes-detr.onnx"),
    );
    folder.write("out/models/detr-resnet-50-labels.txt", classes.join("\n"));
    folder.write("out/models/resnet18.onnx", folder.read("means.onnx"));
    folder.write(
        "out/models/resnet18-labels.txt",
        folder.read("colour-labels.txt"),
    );
    let [primary, secondaries @ ..] = ["primary-gie", "secondary-gie0", "secondary-gie1"]
        .map(|group| as_the_application_does(backend, &folder, group));
    assert_eq!(
        secondaries[0].property::<String>("infer-on-class-ids"),
        "16:17:18:"
    );

    let wide = pixels(&RGB)
        .as_chunks::<4>()
        .0
        .iter()
        .flat_map(|pixel| [*pixel; 4])
        .flatten()
        .collect::<Vec<_>>();
    let batch = backend.surfaces(&[nvds::Frame::rgba(4 * WIDTH, HEIGHT, &wide)]);
    let buffers = (0..10).map(|number| batch.batch(number)).collect();
    for buffer in through_a_tee(primary, &secondaries, buffers) {
        let frame = &nvds::read(&buffer)[0];
        let found = list(&frame["objects"]).iter().map(|object| {
            let attribute = &object["attributes"][0];
            serde_json::json!([
                object["component"],
                object["label"],
                attribute["component"],
                attribute["class_id"]
            ])
        });
        let expected = serde_json::json!([
            [1, "class 47", 3, 2],
            [1, "class 17", 2, 1],
            [1, "class 1", null, null]
        ]);
        assert_eq!(found.collect::<serde_json::Value>(), expected);
    }
}
