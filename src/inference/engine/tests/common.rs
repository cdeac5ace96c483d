//! Flat grey pictures and small engines.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::foreign::tensorrt::TensorRt;
use crate::stream::attach::FrameResults;
use crate::values::tensor::DataType;
use once_cell::sync::Lazy;

use crate::support::backend::Backend;
pub use crate::support::child::*;
use crate::support::folder::{Folder, in_repository};
use crate::support::rig::Rig;

pub const TENSORS: &str = "network-type=100 output-tensor-meta=1";

pub fn folder() -> Folder {
    let folder = Folder::new();
    folder.copy_files(&in_repository("tests/data/tensorrt"), "");
    folder
}

/// In NULL, with a cache of its own in the folder.
pub fn rig(folder: &Folder, keys: &[&str]) -> Rig {
    Rig::new(Backend::Gpu, folder, keys).with("engine-cache-dir", &folder.path("cache"))
}

pub fn rgb_caps(size: u32) -> gst::Caps {
    gst::init().unwrap();
    gst_video::VideoCapsBuilder::new()
        .format(gst_video::VideoFormat::Rgb)
        .width(size as i32)
        .height(size as i32)
        .framerate((30, 1).into())
        .build()
}

/// An 8x8 RGB picture of one level.
pub fn grey(level: u8) -> gst::Buffer {
    gst::Buffer::from_slice([level; 192])
}

pub fn first_output(buffer: &gst::Buffer) -> Vec<f32> {
    let tensor = FrameResults::of(buffer).unwrap().outputs.tensors.remove(0);
    match tensor.data_type {
        DataType::F16 => bytemuck::cast_slice::<_, half::f16>(&tensor.data)
            .iter()
            .map(|value| value.to_f32())
            .collect(),
        _ => bytemuck::cast_slice(&tensor.data).to_vec(),
    }
}

/// Starts an element whose model gives back a grey picture's level, and checks that it does.
#[track_caller]
pub fn assert_keeps_levels(rig: &mut Rig, tolerance: f32) {
    rig.play(&rgb_caps(8));
    // Enough buffers for a short batch to earn its own graph.
    for level in (10..200).step_by(15) {
        let middle = first_output(&rig.process(grey(level)))[27];
        assert!(
            (middle - f32::from(level)).abs() <= tolerance,
            "{level} came back as {middle}"
        );
    }
}

pub fn progress(rig: &mut Rig) -> Vec<String> {
    let text = |message: gst::Message| message.structure().unwrap().get::<String>("text").unwrap();
    rig.take(gst::MessageType::Progress)
        .into_iter()
        .map(text)
        .collect()
}

/// The info messages so far, one on each line.
pub fn notes(rig: &mut Rig) -> String {
    let text = |message: gst::Message| match message.view() {
        gst::MessageView::Info(info) => format!("{}\n", info.error()),
        _ => unreachable!(),
    };
    let messages = rig.take(gst::MessageType::Info);
    messages.into_iter().map(text).collect()
}

/// tests/libraries/tensorrt.cpp, compiled against the TensorRT in use.
pub fn library() -> &'static [u8] {
    static BYTES: Lazy<Vec<u8>> = Lazy::new(|| {
        let tensorrt = TensorRt::get().unwrap();
        let version = tensorrt.version;
        let out = tempfile::NamedTempFile::new().unwrap();
        let named = std::env::var_os("TENSORRT_INCLUDE").unwrap_or_default();
        let unpacked = std::fs::read_dir(in_repository(".deps/tensorrt"))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path());
        let installed = PathBuf::from(format!("/usr/include/{}-linux-gnu", std::env::consts::ARCH));
        let compile = |headers: PathBuf| {
            let mut command = Command::new("g++");
            command
                .args(["-std=c++17", "-shared", "-fPIC", "-w"])
                .arg("-I")
                .arg(headers);
            command
                .arg("-I")
                .arg(in_repository("src/foreign/tensorrt/adapter/include"));
            command.arg(format!("-DWANTED_MAJOR={}", version.release.major));
            command.arg(format!(
                "-DHAS_PLUGINS={}",
                u8::from(version.release.is_weakly_typed())
            ));
            command
                .arg(in_repository("tests/libraries/tensorrt.cpp"))
                .arg(tensorrt.path())
                .arg("-ldl");
            command.arg("-o").arg(out.path()).output().unwrap()
        };
        let mut complaints = String::new();
        for outcome in std::env::split_paths(&named)
            .chain([installed])
            .chain(unpacked)
            .map(compile)
        {
            if outcome.status.success() {
                return std::fs::read(out.path()).unwrap();
            }
            complaints += &String::from_utf8_lossy(&outcome.stderr);
        }
        panic!("no headers of {version} were found: {complaints}")
    });
    &BYTES
}

/// The path of the library's copy in this folder.
fn library_in(folder: &Folder) -> String {
    let path = folder.path("creators.so");
    if !Path::new(&path).exists() {
        folder.write("creators.so", library());
    }
    path
}

/// Calls one of the library's functions without arguments, as an application would.
pub fn call_in_library(folder: &Folder, name: &str) -> bool {
    // SAFETY: these functions have this signature, and the library stays loaded.
    unsafe {
        let library = ManuallyDrop::new(libloading::Library::new(library_in(folder)).unwrap());
        library.get::<extern "C" fn() -> bool>(name).unwrap()()
    }
}

/// In NULL, with the engine from one of the library's creators.
pub fn created(folder: &Folder, creator: &str, keys: &str) -> Rig {
    library_in(folder);
    rig(
        folder,
        &[
            TENSORS,
            "custom-lib-path=creators.so",
            &format!("engine-create-func-name={creator}"),
            keys,
        ],
    )
}
