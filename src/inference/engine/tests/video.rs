//! Real video through a real detector, from every kind of memory, against the CPU backend.

use crate::stream::attach::FrameResults;
use gst::prelude::*;
use serde_json::Value;

use crate::support::backend::Backend;
use crate::support::folder::{Folder, in_reference};
use crate::support::nvds::{self, Frame, Memory, Surfaces};
use crate::support::rig::Rig;

const FRAME_BYTES: usize = 1920 * 1080 * 3 / 2;
const V4L2: &str = "nvv4l2decoder";
const CUDA: &str = "nvh265dec ! video/x-raw(memory:CUDAMemory)";

/// Class, confidence and box.
type Found = (i64, f64, [f64; 4]);

fn detector(backend: Backend, folder: &Folder, keys: &str) -> gst::Element {
    folder.copy_files(&in_reference("models"), "");
    let model = "onnx-file=coco-rows.onnx labelfile-path=coco-labels.txt batch-size=32 \
        network-mode=2 model-color-format=1 scaling-filter=1 \
                 net-scale-factor=0.0039215697906911373 decoder=rows cluster-mode=2";
    let config = folder.config(
        "detector.txt",
        &[
            model,
            keys,
            "[class-attrs-all] pre-cluster-threshold=0.5 nms-iou-threshold=0.45",
        ],
    );
    backend.element(&[("config-file-path", &config)])
}

/// Plays the clip through `decoder` and `last`, and gives what `read` makes of each buffer.
fn play<T: Send + 'static>(
    decoder: &str,
    last: gst::Element,
    read: fn(usize, &gst::Buffer) -> Option<T>,
) -> Vec<T> {
    let clip = in_reference("media/shop-1080p-h265.mp4");
    let head = format!(
        "filesrc location=\"{}\" ! qtdemux ! h265parse ! {decoder} ! identity name=tail",
        clip.display()
    );
    let pipeline: gst::Pipeline = gst::parse::launch(&head).unwrap().downcast().unwrap();
    let sink = gst::ElementFactory::make("fakesink").build().unwrap();
    pipeline.add_many([&last, &sink]).unwrap();
    gst::Element::link_many([&pipeline.by_name("tail").unwrap(), &last, &sink]).unwrap();
    let (sender, results) = std::sync::mpsc::channel();
    let count = std::sync::atomic::AtomicUsize::new(0);
    sink.static_pad("sink")
        .unwrap()
        .add_probe(gst::PadProbeType::BUFFER, move |_, info| {
            let number = count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            read(number, info.buffer().unwrap()).map(|value| sender.send(value));
            gst::PadProbeReturn::Ok
        });
    _ = pipeline.set_state(gst::State::Playing);
    let end = pipeline.bus().unwrap().timed_pop_filtered(
        gst::ClockTime::from_seconds(120),
        &[gst::MessageType::Eos, gst::MessageType::Error],
    );
    assert_eq!(
        end.as_ref().map(|message| message.type_()),
        Some(gst::MessageType::Eos),
        "{:?}",
        end.as_ref().map(|message| message.view())
    );
    pipeline.set_state(gst::State::Null).unwrap();
    results.try_iter().collect()
}

fn plain(_: usize, buffer: &gst::Buffer) -> Option<Vec<Found>> {
    let objects = FrameResults::of(buffer)
        .unwrap_or_default()
        .objects
        .into_iter();
    Some(
        objects
            .map(|o| {
                (
                    o.class_id.into(),
                    o.confidence.into(),
                    [o.rect.left, o.rect.top, o.rect.width, o.rect.height].map(f64::from),
                )
            })
            .collect(),
    )
}

fn batched(buffer: &gst::Buffer) -> Vec<Vec<Found>> {
    let number = |value: &Value| value.as_f64().unwrap();
    let object = |o: &Value| {
        (
            o["class_id"].as_i64().unwrap(),
            number(&o["confidence"]),
            std::array::from_fn(|side| number(&o["box"][side])),
        )
    };
    nvds::read(buffer)
        .iter()
        .map(|frame| {
            frame["objects"]
                .as_array()
                .unwrap()
                .iter()
                .map(object)
                .collect()
        })
        .collect()
}

/// Nearly every frame has people, and 95% of the CPU's clear objects have a twin.
#[track_caller]
fn assert_agrees(what: &str, cpu: &[Vec<Found>], gpu: &[Vec<Found>]) {
    assert_eq!(cpu.len(), gpu.len());
    let with_people = gpu
        .iter()
        .filter(|frame| frame.iter().any(|object| object.0 == 0))
        .count();
    let is_twin = |a: &Found, b: &Found| {
        a.0 == b.0
            && (a.1 - b.1).abs() < 0.02
            && a.2.iter().zip(b.2).all(|(a, b)| (a - b).abs() < 8.0)
    };
    let pairs = cpu.iter().zip(gpu).flat_map(|(cpu, gpu)| {
        cpu.iter()
            .filter(|a| a.1 > 0.52)
            .map(move |a| gpu.iter().any(|b| is_twin(a, b)))
    });
    let (twins, all) = pairs.fold((0, 0), |(twins, all), found| {
        (twins + usize::from(found), all + 1)
    });
    println!(
        "{what}: people in {with_people} of {} frames; {twins} of the CPU's {all} objects",
        gpu.len()
    );
    assert!(with_people * 10 >= gpu.len() * 9 && twins * 100 >= all * 95);
}

#[test]
#[ignore = "needs a GPU, TensorRT, both decoders and the reference data"]
fn gpu_reference_decoded_video_agrees_with_the_cpu() {
    let folder = Folder::empty();
    for decoder in [V4L2, CUDA] {
        let [cpu, gpu] = [Backend::Cpu, Backend::Gpu]
            .map(|backend| play(decoder, detector(backend, &folder, ""), plain));
        assert_eq!(gpu.len(), 603);
        assert_agrees(decoder, &cpu, &gpu);
    }
}

fn pictures() -> Vec<Vec<u8>> {
    crate::support::backend::init();
    let every_19th = |number: usize, buffer: &gst::Buffer| {
        number
            .is_multiple_of(19)
            .then(|| buffer.map_readable().unwrap()[..FRAME_BYTES].to_vec())
    };
    let last = gst::ElementFactory::make("identity").build().unwrap();
    play(
        "nvv4l2decoder ! nvvideoconvert ! video/x-raw,format=NV12",
        last,
        every_19th,
    )
}

fn started(element: gst::Element) -> Rig {
    Rig::around(element).playing(&nvds::caps("NV12", 1920, 1080))
}

#[test]
#[ignore = "needs a GPU, TensorRT, DeepStream's decoder and the reference data"]
fn gpu_reference_batches_of_32_agree_with_the_cpu() {
    let folder = Folder::empty();
    let pictures = pictures();
    let frames: Vec<_> = pictures
        .iter()
        .map(|pixels| Frame::nv12(1920, 1080, pixels))
        .collect();
    assert_eq!(frames.len(), 32);
    let cpu = batched(
        &started(detector(Backend::Cpu, &folder, "")).process(Surfaces::system(&frames).batch(0)),
    );
    let mut rig = started(detector(Backend::Gpu, &folder, ""));
    for memory in [
        Memory::Default,
        Memory::Device,
        Memory::Pinned,
        Memory::Unified,
        Memory::System,
    ] {
        assert_agrees(
            &format!("{memory:?}"),
            &cpu,
            &batched(&rig.process(Surfaces::real(&frames, memory).batch(0))),
        );
    }
}

#[test]
#[ignore = "needs a GPU, TensorRT, DeepStream's decoder and the reference data"]
fn gpu_reference_each_fast_path_gives_the_slow_paths_results() {
    let folder = Folder::empty();
    let pictures = pictures();
    let frames: Vec<_> = pictures
        .iter()
        .map(|pixels| Frame::nv12(1920, 1080, pixels))
        .collect();
    let surfaces = Surfaces::real(&frames, Memory::Device);
    let run = |keys: &str, lanes: &str, counts: &[u32]| {
        let element = detector(Backend::Gpu, &folder, keys);
        element.set_property_from_str("lanes", lanes);
        let mut rig = started(element);
        for (number, &count) in (0..).zip(counts) {
            let slot = |index| nvds::Slot {
                source: index,
                batch_id: (index + number) % 32,
                frame_num: number as i32,
            };
            rig.push(surfaces.batch_of(&(0..count).map(slot).collect::<Vec<_>>()));
        }
        rig.pull_all().iter().flat_map(batched).collect::<Vec<_>>()
    };
    let slow = "cuda-graphs=0 gpu-decode=0";
    let full = [32; 12];
    let expected = run(slow, "1", &full);
    assert!(expected.iter().flatten().count() > 500);
    for (keys, lanes) in [
        ("gpu-decode=0", "1"),
        ("cuda-graphs=0", "1"),
        (slow, "3"),
        ("", "3"),
    ] {
        assert!(
            run(keys, lanes, &full) == expected,
            "{keys:?} on {lanes} lanes differs"
        );
    }
    // TensorRT may pick other kernels for another batch size, so these agree but need not be equal.
    let varying = [[5, 32, 1, 6].repeat(10), vec![1; 12]].concat();
    assert_agrees(
        "varying batches",
        &run(slow, "1", &varying),
        &run("", "2", &varying),
    );
}
