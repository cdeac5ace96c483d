//! Jetson's surfaces, against a strict stand-in for NVIDIA's libraries.

mod board;

use std::process::Command;

use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::nvds::{self, Frame};
use crate::support::rig::{Rig, assert_mentions};
use crate::support::shell::output;
use crate::support::stand_in::with_stand_ins;
use board::*;

const ALL: &[u32] = &[XAVIER, ORIN, THOR];
/// Red, green and blue as Y, U and V of BT.601.
const YUV: [[u8; 3]; 3] = [[81, 90, 240], [145, 54, 34], [41, 240, 110]];

fn rgba(kind: Kind, frames: &[&[Colour]]) -> Surfaces {
    let pixels = Vec::from_iter(frames.iter().map(|stripes| pixels(stripes)));
    let frames = pixels.iter().map(|it| Frame::rgba(WIDTH, HEIGHT, it));
    Surfaces::new(kind, &Vec::from_iter(frames))
}

fn nv12(kind: Kind, [width, height]: [u32; 2], colour: usize) -> Surfaces {
    let [y, u, v] = YUV[colour];
    let mut pixels = vec![y; (width * height) as usize];
    pixels.extend([u, v].repeat((width.div_ceil(2) * height.div_ceil(2)) as usize));
    Surfaces::new(kind, &[Frame::nv12(width, height, &pixels)])
}

fn detector(keys: &str) -> Rig {
    playing(Cpu, &[SPOTS, keys], &nvmm())
}

#[test]
fn every_kind_of_surface_gives_its_own_colours() {
    on_boards(ALL, |_| {
        for keys in ["batch-size=2", "batch-size=2 isolation=process"] {
            let mut rig = detector(keys);
            for kind in [DEFAULT, UNIFIED, PITCHED, BLOCK_LINEAR] {
                let batch = rig.process(rgba(kind, &[&[GREEN], &[BLUE], &[RED]]).batch());
                assert_eq!(detected(&batch), ["green", "blue", "red"], "{kind:?}");
                for (colour, name) in NAMES.iter().enumerate() {
                    let decoded = rig.process(nv12(kind, [WIDTH, HEIGHT], colour).bare());
                    assert_eq!(labels(&decoded), [*name], "{kind:?}");
                }
            }
        }
    });
}

#[test]
fn the_steady_state_makes_and_registers_nothing() {
    on_boards(ALL, |_| {
        let sources = [0, 1, 2].map(|colour| nv12(BLOCK_LINEAR, [WIDTH, HEIGHT], colour));
        let mut rig = detector("batch-size=3");
        (0..300).for_each(|number| rig.push(sources[number % 3].bare()));
        for (number, buffer) in rig.pull_all().iter().enumerate() {
            assert_eq!(labels(buffer), [NAMES[number % 3]]);
        }
        assert_eq!(calls("GPU").max(calls("VIC")), 300);
        let inside = QUEUE_DEPTH as i32;
        assert!(calls("NvBufSurfaceCreate") <= 3 + inside);
        assert!(calls("cuGraphicsEGLRegisterImage") <= inside);
    });
}

#[test]
fn a_secondary_copies_only_the_frames_that_have_objects() {
    on_boards(&[ORIN], |_| {
        let mut rig = playing(Cpu, &[COLOURS], &nvmm());
        let buffer = rgba(BLOCK_LINEAR, &[&[RED], &RGB, &[RED]]).batch();
        nvds::add_objects(&buffer, 1, &[2, 1, 0].map(in_stripe));
        assert_eq!(classified(&rig.process(buffer)), NAMES);
        assert_eq!(calls("NvBufSurfTransformAsync"), 1);
    });
}

#[test]
fn the_key_picks_the_copier_within_the_vics_limits() {
    on_boards(&[XAVIER, ORIN], |_| {
        for (key, size, hardware) in [
            (0, [96, 48], "VIC"),
            (1, [96, 48], "GPU"),
            (2, [96, 48], "VIC"),
            (2, [96, 14], "GPU"),
            (0, [97, 47], "GPU"),
        ] {
            let before = calls(hardware);
            let mut rig = detector(&format!("scaling-compute-hw={key}"));
            assert_eq!(
                labels(&rig.process(nv12(PITCHED, size, 1).bare())),
                ["green"]
            );
            assert_eq!(calls(hardware) - before, 1, "{key} {size:?}");
        }
    });
}

#[test]
fn the_gpu_takes_over_from_a_vic_that_refuses() {
    on_boards(&[ORIN, THOR], |_| {
        fail("VIC");
        let mut rig = detector("scaling-compute-hw=2");
        for colour in RGB {
            assert_eq!(
                labels(&rig.process(rgba(PITCHED, &[&[colour]]).bare())).len(),
                1
            );
        }
        assert_eq!([calls("VIC"), calls("GPU")], [1, 3]);
    });
}

#[test]
fn whichever_call_fails_is_named_and_nothing_is_left() {
    on_boards(&[ORIN], |_| {
        for call in [
            "NvBufSurfaceCreate",
            "NvBufSurfaceMapEglImage",
            "cuGraphicsEGLRegisterImage",
            "cuGraphicsResourceGetMappedEglFrame",
            "NvBufSurfTransformSetSessionParams",
            "NvBufSurfTransformAsync",
            "NvBufSurfTransformSyncObjWait",
            "NvBufSurfTransformSyncObjDestroy",
        ] {
            let buffer = rgba(BLOCK_LINEAR, &[&[RED], &[BLUE]]).batch();
            let mut rig = detector("");
            fail(call);
            _ = rig.try_push(buffer);
            assert_mentions(&rig.only_error().to_string(), &[call]);
            fail("");
        }
    });
}

fn self_test(command: &mut Command) -> String {
    let home = Folder::empty();
    output(
        command
            .args(["doctor", "--self-test"])
            .env("HOME", home.path("")),
    )
}

#[test]
fn the_self_test_tries_each_kind_of_surface() {
    for jetpack in [XAVIER, THOR] {
        let folder = libraries(jetpack);
        let command = Command::new(env!("CARGO_BIN_EXE_rsinfer"));
        let report = self_test(&mut with_stand_ins(command, &folder));
        let checks = [
            "ok       NVMM block-linear array scaling-compute-hw=2",
            "ok       NVMM unified",
        ];
        assert_mentions(&report, &checks);
    }
}

#[test]
fn the_self_test_passes_on_this_machine() {
    let report = self_test(&mut Command::new(env!("CARGO_BIN_EXE_rsinfer")));
    assert_mentions(
        &report,
        &[
            "ok       Decoder",
            "ok       Worker process",
            "self-test passed",
        ],
    );
}
