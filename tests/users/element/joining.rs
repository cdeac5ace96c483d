//! Batches that are filled across buffers, and the buffers that upstream is asked for.

use gst::prelude::*;

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::nvds::Object;
use crate::support::rig::{Rig, wait_until};

twins!(
    waiting_frames_share_batches_and_keep_their_own_results,
    objects_of_several_buffers_share_batches
);

/// Pushes `first`, and the rest while downstream does not take that.
fn behind_a_stall(rig: &mut Rig, first: gst::Buffer, rest: impl Iterator<Item = gst::Buffer>) {
    let stall = Stall::new(rig);
    rig.push(first);
    stall.wait();
    rest.for_each(|buffer| rig.push(buffer));
}

fn waiting_frames_share_batches_and_keep_their_own_results(backend: Backend) {
    let mut rig = playing(backend, &[SPOTS, "batch-size=16"], &caps());
    behind_a_stall(&mut rig, numbered(0), (1..30).map(numbered));
    assert!(rig.pull_all().iter().map(number_of).eq(0..30));
    assert!(rig.count("batches") <= 6, "{}", rig.stats());
}

#[test]
fn a_lone_frame_waits_for_no_other() {
    let mut rig = playing(Cpu, &[SPOTS, "batch-size=16"], &caps());
    for number in 0..5 {
        assert_eq!(number_of(&rig.process(numbered(number))), number);
    }
}

fn objects_of_several_buffers_share_batches(backend: Backend) {
    let mut rig = playing(backend, &[COLOURS, "batch-size=8"], &nvmm());
    let frames = surfaces(backend, &[&RGB]);
    let stripes = |number: usize| {
        Vec::from_iter((0..[1, 5, 0, 3, 11, 2, 1][number]).map(|it| (it + number) % 3))
    };
    let mut buffers = (0..7).map(|number| {
        let objects = Vec::from_iter(stripes(number).into_iter().map(in_stripe));
        with_objects(&frames, number as i32, &objects)
    });
    behind_a_stall(&mut rig, buffers.next().unwrap(), buffers);
    for (number, buffer) in rig.pull_all().iter().enumerate() {
        assert_eq!(
            classified(buffer),
            Vec::from_iter(stripes(number).iter().map(|&it| NAMES[it]))
        );
    }
    assert!(rig.count("batches") < 7, "{}", rig.stats());
}

#[test]
fn a_track_never_gets_the_class_of_a_later_frame() {
    let mut rig = playing(
        Cpu,
        &[COLOURS, "batch-size=8 secondary-reinfer-interval=1"],
        &nvmm(),
    );
    let tracked = [Object {
        track: Some(7),
        ..in_stripe(0)
    }];
    let frames = RGB.map(|colour| surfaces(Cpu, &[&[colour]]));
    let mut buffers = (0..8).map(|it| with_objects(&frames[it / 2 % 3], it as i32, &tracked));
    behind_a_stall(&mut rig, buffers.next().unwrap(), buffers);
    let found = Vec::from_iter(rig.pull_all().iter().flat_map(classified));
    assert_eq!(found, Vec::from_iter((0..8).map(|it| NAMES[it / 2 % 3])));
    assert_eq!(rig.count("skipped-history"), 4);
}

#[test]
fn the_buffers_before_a_bad_one_leave_with_their_results() {
    let mut rig = playing(Cpu, &[SPOTS, "batch-size=16"], &caps());
    let bad = gst::Buffer::from_slice([0; 10]);
    behind_a_stall(&mut rig, numbered(0), (1..5).map(numbered).chain([bad]));
    wait_until("an error", || rig.has(gst::MessageType::Error));
    assert!(rig.pull_all().iter().map(number_of).eq(0..5));
    rig.only_error();
}

/// The buffers that the element wants of a source with these caps.
fn asked_of(is_live: bool, keys: &str, caps: &gst::Caps) -> u32 {
    let folder = Folder::new();
    let rig = Rig::new(Cpu, &folder, &[SPOTS, keys]).playing(caps);
    let answer = move |_: &gst::Pad, info: &mut gst::PadProbeInfo| match info
        .query_mut()
        .map(|it| it.view_mut())
    {
        Some(gst::QueryViewMut::Latency(latency)) => {
            latency.set(is_live, gst::ClockTime::ZERO, None::<gst::ClockTime>);
            gst::PadProbeReturn::Handled
        }
        _ => gst::PadProbeReturn::Ok,
    };
    rig.upstream()
        .add_probe(gst::PadProbeType::QUERY_UPSTREAM, answer);
    let mut query = gst::query::Allocation::new(Some(caps), true);
    rig.upstream().peer_query(&mut query);
    query
        .allocation_pools()
        .next()
        .map_or(0, |(_, _, least, _)| least)
}

#[test]
fn only_a_file_of_single_frames_is_asked_for_more_buffers() {
    assert_eq!(asked_of(false, "batch-size=16", &caps()), 32);
    assert_eq!(asked_of(true, "batch-size=16", &caps()), 0);
    assert_eq!(asked_of(false, "batch-size=1", &caps()), 0);
    assert_eq!(asked_of(false, "batch-size=16", &nvmm()), 0);
}

#[test]
fn a_decoders_buffer_without_a_surface_is_an_error_and_not_an_empty_frame() {
    let mut rig = playing(Cpu, &[SPOTS], &nvmm());
    rig.push(gst::Buffer::from_slice([0; 72]));
    assert!(rig.only_error().message().contains("holds no picture"));
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_upstream_takes_pinned_memory_and_the_results_stay() {
    let folder = Folder::new();
    let config = folder.config("config.txt", &[SPOTS]);
    let element = Backend::Gpu.element(&[("config-file-path", &config)]);
    let line = "videotestsrc num-buffers=20 pattern=green ! video/x-raw,format=NV12,width=1920,height=1080";
    let source = gst::parse::bin_from_description(&format!("{line} ! identity"), true).unwrap();
    let sink = gst_app::AppSink::builder().sync(false).build();
    let pipeline = gst::Pipeline::new();
    let chain = [source.upcast_ref(), &element, sink.upcast_ref()];
    pipeline.add_many(chain).unwrap();
    gst::Element::link_many(chain).unwrap();
    pipeline.set_state(gst::State::Playing).unwrap();
    let samples = Vec::from_iter(std::iter::from_fn(|| sink.pull_sample().ok()));
    pipeline.set_state(gst::State::Null).unwrap();
    assert_eq!(samples.len(), 20);
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    for buffer in samples.iter().map(|it| it.buffer_owned().unwrap()) {
        assert_eq!(labels(&buffer), ["green"]);
        let address = buffer.map_readable().unwrap().as_ptr() as u64;
        let holds = |line: &&str| {
            let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
            let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).unwrap());
            (start..end).contains(&address)
        };
        // The driver maps pinned memory as shared, and the heap is private.
        let mapping = maps.lines().find(holds).unwrap();
        assert!(mapping.contains(" rw-s "), "{mapping}");
    }
}
