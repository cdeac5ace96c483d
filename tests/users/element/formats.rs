//! Every kind of memory and pixel format gives the model the same colours.

use gst::prelude::*;
use gst_video::{VideoConverter, VideoFormat, VideoFrame, VideoFrameFlags, VideoInfo, VideoMeta};

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::nvds::{self, Frame, Slot, format};
use crate::support::rig::assert_mentions;

twins!(
    system_memory_of_any_format_and_stride,
    unbatched_nvmm_gets_plain_metadata,
    deep_and_packed_surfaces_are_read,
    frames_find_their_surface_by_batch_id
);

const ORANGE: Colour = [220, 120, 40];
const TEAL: Colour = [20, 160, 180];

/// Converted by GStreamer. Of the eight columns that the model sees, six are orange and two teal.
fn converted(to: &VideoInfo) -> gst::Buffer {
    let buffer = gst::Buffer::from_mut_slice(vec![0; to.size()]);
    let from = VideoInfo::from_caps(&caps()).unwrap();
    let source = VideoFrame::from_buffer_readable(
        picture(&[[ORANGE; 11].as_slice(), &[TEAL; 5]].concat()),
        &from,
    )
    .unwrap();
    let mut target = VideoFrame::from_buffer_writable(buffer, to).unwrap();
    VideoConverter::new(&from, to, None)
        .unwrap()
        .frame(&source, &mut target);
    target.into_buffer()
}

/// The same picture with odd strides and with gaps before the planes, all filled with white.
fn padded(tight: &gst::Buffer, info: &VideoInfo) -> gst::Buffer {
    let source = tight.map_readable().unwrap();
    let (mut bytes, mut offsets) = (Vec::new(), Vec::new());
    for (plane, (&offset, &stride)) in (0..).zip(info.offset().iter().zip(info.stride())) {
        bytes.extend([255; 7]);
        offsets.push(bytes.len());
        for row in source[offset..]
            .chunks(stride as usize)
            .take(info.comp_height(plane) as usize)
        {
            bytes.extend(row.iter().chain(&[255; 13]));
        }
    }
    let strides: Vec<_> = info.stride().iter().map(|stride| stride + 13).collect();
    let mut buffer = gst::Buffer::from_mut_slice(bytes);
    let (flags, format) = (VideoFrameFlags::empty(), info.format());
    VideoMeta::add_full(
        buffer.make_mut(),
        flags,
        format,
        info.width(),
        info.height(),
        &offsets,
        &strides,
    )
    .unwrap();
    buffer
}

/// The same bytes in two blocks of memory.
fn split(buffer: &gst::Buffer) -> gst::Buffer {
    let bytes = buffer.map_readable().unwrap();
    let [first, second] =
        [&bytes[..100], &bytes[100..]].map(|part| gst::Buffer::from_slice(part.to_vec()));
    let mut joined = first;
    joined.append(second);
    joined
}

fn system_memory_of_any_format_and_stride(backend: Backend) {
    let mut rig = playing(backend, &[MEANS], &caps());
    let template = rig.element.pad_template("sink").unwrap();
    let formats: gst::List = template
        .caps()
        .iter()
        .last()
        .unwrap()
        .get("format")
        .unwrap();
    let formats: Vec<VideoFormat> = formats
        .iter()
        .map(|name| name.get::<&str>().unwrap().parse().unwrap())
        .collect();
    assert!(formats.len() >= 30);
    let mixed = [0, 1, 2]
        .map(|channel| (6.0 * f32::from(ORANGE[channel]) + 2.0 * f32::from(TEAL[channel])) / 8.0);
    for format in formats {
        for [width, height] in [[WIDTH, HEIGHT], [1281, 721]] {
            let info = VideoInfo::builder(format, width, height).build().unwrap();
            rig.send(gst::event::Caps::new(&info.to_caps().unwrap()));
            let tight = converted(&info);
            let [tight, split, padded] = [tight.clone(), split(&tight), padded(&tight, &info)]
                .map(|buffer| output(&rig.process(buffer), 0));
            assert_eq!((&tight, &tight), (&split, &padded), "{format}");
            if info.is_gray() {
                assert_near(&tight, &[tight[0].clamp(115.0, 145.0); 3], 0.01);
            } else {
                assert_near(&tight, &mixed, 3.0);
            }
        }
    }
}

#[test]
fn the_colour_matrix_and_range_come_from_the_caps() {
    let mut rig = playing(
        Cpu,
        &["onnx-file=from-uint8.onnx network-type=100 output-tensor-meta=1"],
        &caps(),
    );
    for colorimetry in ["bt601", "bt709", "bt2020", "1:4:0:0", "1:3:0:0"] {
        let colorimetry = colorimetry.parse().unwrap();
        let info = VideoInfo::builder(VideoFormat::I420, WIDTH, HEIGHT)
            .colorimetry(&colorimetry)
            .build()
            .unwrap();
        rig.send(gst::event::Caps::new(&info.to_caps().unwrap()));
        let buffer = converted(&info);
        assert_near(
            &output(&rig.process(buffer), 0)[..3],
            &ORANGE.map(f32::from),
            3.0,
        );
    }
}

fn unbatched_nvmm_gets_plain_metadata(backend: Backend) {
    crate::support::backend::init();
    let mut rig = playing(backend, &[SPOTS], &nvds::caps("NV12", WIDTH, HEIGHT));
    let luma = (WIDTH * HEIGHT) as usize;
    let red = [vec![63; luma], [102, 240].repeat(luma / 4)].concat();
    let frame = Frame::nv12(WIDTH, HEIGHT, &red).with_format(format::NV12_709);
    let found = results(&rig.process(backend.surfaces(&[frame]).bare()));
    assert_eq!((found.size, found.objects.len()), ([WIDTH, HEIGHT], 1));
    assert_eq!(found.objects[0].label.as_deref(), Some("red"));
    assert_near(&[found.objects[0].confidence], &[1.0], 0.01);
}

fn deep_and_packed_surfaces_are_read(backend: Backend) {
    crate::support::backend::init();
    let mut rig = playing(backend, &[MEANS], &nvmm());
    for (format, name, code) in [
        (VideoFormat::P01010le, "P010_10LE", format::NV12_10LE),
        (VideoFormat::Uyvy, "UYVY", format::UYVY),
    ] {
        let info = VideoInfo::builder(format, WIDTH, HEIGHT).build().unwrap();
        let buffer = converted(&info);
        rig.send(gst::event::Caps::new(&info.to_caps().unwrap()));
        let expected = output(&rig.process(buffer.clone()), 0);

        let pixels = buffer.map_readable().unwrap();
        let frame = Frame::nv12(WIDTH, HEIGHT, &pixels).with_format(code);
        rig.send(gst::event::Caps::new(&nvds::caps(name, WIDTH, HEIGHT)));
        let surface = backend.surfaces(&[frame]).bare();
        assert_eq!(output(&rig.process(surface), 0), expected, "{name}");
    }
}

fn frames_find_their_surface_by_batch_id(backend: Backend) {
    let mut rig = playing(backend, &[SPOTS, "batch-size=2"], &nvmm());
    let slots = [2, 0, 1].map(|batch_id| Slot {
        source: 7 - batch_id,
        batch_id,
        frame_num: 0,
    });
    let buffer = surfaces(backend, &[&[RED], &[GREEN], &[BLUE]]).batch_of(&slots);
    assert_eq!(detected(&rig.process(buffer)), ["blue", "red", "green"]);
    assert_eq!((rig.count("batches"), rig.count("items")), (2, 3));
}

#[test]
fn an_empty_gap_buffer_passes() {
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    let mut gap = gst::Buffer::new();
    gap.make_mut().set_flags(gst::BufferFlags::GAP);
    assert_eq!(rig.process(gap).size(), 0);
    assert_eq!(number_of(&rig.process(numbered(1))), 1);
}

#[test]
fn planes_in_separate_memories_are_read_where_they_are() {
    crate::support::backend::init();
    let info = VideoInfo::builder(VideoFormat::I420, WIDTH, HEIGHT)
        .build()
        .unwrap();
    let mut rig = playing(Cpu, &[MEANS], &info.to_caps().unwrap());
    let whole = converted(&info);
    let bytes = whole.map_readable().unwrap();
    let ends = [0, info.offset()[1], info.offset()[2], info.size()];
    let mut planes = gst::Buffer::new();
    for plane in ends.windows(2) {
        let memory = gst::Memory::from_slice(bytes[plane[0]..plane[1]].to_vec());
        planes.make_mut().append_memory(memory);
    }
    let planes = rig.process(planes);
    assert_eq!(planes.n_memory(), 3);
    assert_eq!(output(&planes, 0), output(&rig.process(whole.clone()), 0));
}

#[test]
fn caps_need_no_frame_rate() {
    let mut bare = caps();
    bare.make_mut()
        .structure_mut(0)
        .unwrap()
        .remove_field("framerate");
    let mut rig = playing(Cpu, &[SPOTS], &caps());
    assert!(rig.upstream().peer_query_accept_caps(&bare));
    rig.send(gst::event::Caps::new(&bare));
    assert_eq!(number_of(&rig.process(numbered(1))), 1);
    assert_eq!(rig.downstream().current_caps(), Some(bare));
}

#[test]
fn a_small_buffer_cannot_pose_as_a_huge_picture() {
    for ([width, height], cause) in [
        ([1000, 60_000], "overlap"),
        ([100_000, 1], "65536 pixels at most"),
    ] {
        let mut rig = playing(Cpu, &[SPOTS], &caps_of(width, height));
        let mut buffer = gst::Buffer::from_mut_slice(vec![0; 4 * width as usize]);
        let (flags, format) = (VideoFrameFlags::empty(), VideoFormat::Rgba);
        VideoMeta::add_full(buffer.make_mut(), flags, format, width, 1, &[0], &[0]).unwrap();
        rig.push(buffer);
        assert_mentions(rig.only_error().message(), &[cause]);
    }
}
