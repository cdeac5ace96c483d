//! Surfaces, events, timestamps and the release, with DeepStream's real libraries.

use std::process::Command;

use crate::foreign::deepstream::{self, StreamEvent, Surface, SurfaceMemory, Version};
use crate::stream::attach::{self, Wanted};
use crate::values::image::{Colour, Image, Matrix};

use crate::stream::attach::tests::fixtures::*;
use crate::support::nvds::{self, Frame, Memory, format};

fn read(surfaces: &nvds::Surfaces) -> (SurfaceMemory, Vec<Image>) {
    let buffer = surfaces.bare();
    // SAFETY: the buffer holds an `NvBufSurface`.
    let read = unsafe { deepstream::read_surfaces(&buffer.map_readable().unwrap()) }.unwrap();
    let image = |surface| match surface {
        Surface::Pitched(image) => image,
        Surface::Opaque(opaque) => panic!("{opaque:?}"),
    };
    (read.memory, read.list.into_iter().map(image).collect())
}

/// The three channels at a position in each one's own samples, for memory that the host can read.
fn samples(image: &Image, x: u32, y: u32) -> [u8; 3] {
    image.channels.map(|channel| {
        assert!(x < channel.width && y < channel.height);
        let address = channel.address + u64::from(y * channel.pitch + x * channel.step);
        // SAFETY: the sample lies in the surface, as asserted.
        unsafe { *std::ptr::with_exposed_provenance(address as usize) }
    })
}

/// Runs one test of this binary in a process of its own, and returns whether it passed and what
/// it printed.
fn in_a_new_process(test: &str, variables: &[(&str, &str)]) -> (bool, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", test])
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(printed.contains("running 1 test"), "{printed}");
    (output.status.success(), printed)
}

#[test]
fn each_surface_of_a_batch_has_its_own_size_and_format() {
    init();
    let counting: Vec<u8> = (0..=255).collect();
    let batch = nvds::Surfaces::system(&[
        Frame::nv12(6, 4, &counting).with_format(format::NV12_709_FULL),
        Frame::rgba(5, 3, &counting),
        Frame::nv12(5, 3, &counting),
    ]);
    let (memory, images) = read(&batch);
    assert_eq!(memory, SurfaceMemory::System);
    let matrix = Matrix::Bt709;
    let full_range = true;
    assert_eq!(images[0].colour, Colour::Yuv { matrix, full_range });
    assert_eq!(samples(&images[0], 2, 1), [8, 34, 35]);
    assert_eq!((images[1].colour, images[1].size()), (Colour::Rgb, [5, 3]));
    assert_eq!(samples(&images[1], 4, 2), [56, 57, 58]);
    assert_eq!(samples(&images[2], 2, 1), [7, 25, 26]);
    assert!(read(&surfaces(0)).1.is_empty());
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_real_surfaces_of_every_memory_type_are_read() {
    init();
    let pixels: Vec<u8> = (0..=255).cycle().take(96 * 96).collect();
    let frames = [Frame::nv12(96, 64, &pixels); 3];
    for (memory, expected) in [
        (Memory::Default, SurfaceMemory::Device),
        (Memory::Device, SurfaceMemory::Device),
        (Memory::Pinned, SurfaceMemory::Pinned),
        (Memory::Unified, SurfaceMemory::Unified),
    ] {
        let batch = nvds::Surfaces::real(&frames, memory);
        let (memory, images) = read(&batch);
        assert_eq!(
            (memory, images.len(), images[2].size()),
            (expected, 3, SIZE)
        );
        if memory != SurfaceMemory::Device {
            assert_eq!(samples(&images[2], 2, 1), [98, 100, 101]);
        }
    }
}

#[test]
fn stream_events_are_told_by_their_number() {
    init();
    for (event, expected) in [
        (nvds::pad_added(3), Some(StreamEvent::PadAdded(3))),
        (nvds::pad_deleted(0), Some(StreamEvent::PadDeleted(0))),
        (nvds::stream_eos(7), Some(StreamEvent::StreamEos(7))),
        (nvds::interval_update(5), Some(StreamEvent::Interval(5))),
        (nvds::stream_reset(1), None),
        (gst::event::Eos::new(), None),
        (gst::event::StreamStart::new("a"), None),
    ] {
        assert_eq!(deepstream::parse_event(&event), expected);
    }
}

#[test]
fn stamps_reach_the_batch_when_latency_is_measured() {
    let variable = "NVDS_ENABLE_COMPONENT_LATENCY_MEASUREMENT";
    let measuring = std::env::var_os(variable).is_some();
    let buffer = surfaces(1).batch(0);
    deepstream::stamp_input(&buffer, c"infer0");
    deepstream::stamp_output(&buffer, c"infer0");

    let stamps = nvds::read_latency(&buffer);
    assert_eq!(stamps.len(), usize::from(measuring));
    if let [(element, entered, left)] = &stamps[..] {
        assert_eq!(element, "infer0");
        assert!(*entered > 0.0 && left >= entered);
    } else {
        let this =
            "stream::attach::tests::streams::stamps_reach_the_batch_when_latency_is_measured";
        let variables = [(variable, "1"), ("NVDS_ENABLE_LATENCY_MEASUREMENT", "1")];
        let (passed, printed) = in_a_new_process(this, &variables);
        assert!(passed, "{printed}");
    }
}

#[test]
fn the_release_is_told_from_the_library() {
    assert!(deepstream::describe().unwrap().contains("libnvds_meta.so"));
    assert_eq!(deepstream::abi_version(), Ok(Version::V9));
}

#[test]
fn the_override_is_checked_against_the_library() {
    for (release, outcome) in [
        ("9.1", "1 passed"),
        ("8.0", "552 bytes, not 544"),
        ("5.1", "it takes 6.3"),
        ("latest", "it takes 6.3"),
    ] {
        let variables = [("RSINFER_DEEPSTREAM_VERSION", release)];
        let (_, printed) = in_a_new_process(
            "stream::attach::tests::streams::the_release_is_told_from_the_library",
            &variables,
        );
        assert!(printed.contains(outcome), "{printed}");
    }
}

#[test]
fn buffers_without_batch_meta_never_load_deepstream() {
    const ALONE: &str = "RSINFER_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let this =
            "stream::attach::tests::streams::buffers_without_batch_meta_never_load_deepstream";
        let (passed, printed) = in_a_new_process(this, &[(ALONE, "1")]);
        assert!(passed, "{printed}");
    } else {
        let from_a_decoder = surfaces(1);
        let mut buffer = from_a_decoder.bare();
        assert_eq!(read(&from_a_decoder).1.len(), 1);
        deepstream::stamp_input(&buffer, c"infer0");
        detect(&mut buffer, vec![rich_detection()]);
        assert!(!attach::snapshot(&buffer, Wanted::Objects).unwrap().batched);
        let loaded = format!("{:?}", crate::foreign::library::loaded_files());
        assert!(!loaded.contains("libnvds"), "{loaded}");
    }
}
