//! Which of NVIDIA's libraries are loaded, shown with stand-ins. None of this needs a GPU.

use std::path::Path;
use std::process::Command;

use gstrsinfer::cuda;

use crate::common::*;
use crate::folder::Folder;
use crate::nvds::{self, Frame, Surfaces};
use crate::rig::{Rig, assert_mentions};

const IDLE: &str = r#"extern "C" __global__ void idle() {}"#;
const ONE_GPU: &str =
    "int cuInit() { return 0; } int cuDeviceGetCount(int *n) { *n = 1; return 0; }";
const STUB: &str = "int cuInit() { return 34; }";

/// Compiles C or C++ into a library at `path`, whose soname is its file name. Returns the whole path.
fn stand_in(folder: &Folder, path: &str, source: &str, linked_to: &[&str]) -> String {
    let suffix = if source.contains("extern \"C\"") {
        "cpp"
    } else {
        "c"
    };
    let source = folder.write(&format!("{path}.{suffix}"), source);
    let soname = Path::new(path).file_name().unwrap().display();
    let status = Command::new("cc")
        .args(["-shared", "-fPIC", "-Wl,--no-as-needed", &source])
        .arg(format!("-Wl,-soname,{soname}"))
        .args(linked_to)
        .args(["-o", &folder.path(path)])
        .status();
    assert!(status.unwrap().success());
    folder.path(path)
}

fn tensorrt(folder: &Folder, major: u32) -> String {
    let source = format!("int getInferLibVersion() {{ return {major}0400; }}");
    stand_in(folder, &format!("libnvinfer.so.{major}"), &source, &[])
}

/// With the folder's stand-ins ahead of every real library.
fn with_stand_ins(mut command: Command, folder: &Folder) -> Command {
    let others = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    command.env("LD_LIBRARY_PATH", format!("{}:{others}", folder.path("")));
    command.env_remove("RSINFER_TENSORRT");
    command
}

/// A folder without a space in its name, which `LD_PRELOAD` would take for a separator.
fn plain_folder() -> Folder {
    Folder::with_prefix("rsinfer-")
}

/// All that the command prints.
fn rsinfer(folder: &Folder, preloaded: &str, arguments: &[&str]) -> String {
    let mut command = with_stand_ins(Command::new(env!("CARGO_BIN_EXE_rsinfer")), folder);
    let printed = command
        .env("LD_PRELOAD", preloaded)
        .args(arguments)
        .output();
    let printed = printed.unwrap();
    String::from_utf8([printed.stdout, printed.stderr].concat()).unwrap()
}

#[test]
fn tensorrt_is_the_one_that_is_loaded_then_deepstreams_then_10() {
    let folder = plain_folder();
    let [ten, eleven, future] = [10, 11, 99].map(|major| tensorrt(&folder, major));
    std::os::unix::fs::symlink(future, folder.path("libnvinfer.so")).unwrap();
    stand_in(&folder, "libnvds_infer.so", "", &[]);
    assert_mentions(&rsinfer(&folder, "", &["doctor"]), &[&ten]);

    stand_in(&folder, "libnvds_infer.so", "", &[&eleven]);
    assert_mentions(&rsinfer(&folder, "", &["doctor"]), &[&eleven]);
    assert_mentions(&rsinfer(&folder, &ten, &["doctor"]), &[&ten]);
}

#[test]
fn a_library_for_another_tensorrt_is_refused_before_it_loads() {
    let folder = plain_folder();
    let [ten, eleven] = [10, 11].map(|major| tensorrt(&folder, major));
    stand_in(&folder, "libcuda.so.1", ONE_GPU, &[]);
    let loud = r#"int puts(); __attribute__((constructor)) void say() { puts("I am loaded"); }"#;
    stand_in(&folder, "mine.so", loud, &[&eleven]);
    folder.write("a.engine", "plan");
    let config = folder.config(
        "a.txt",
        &[
            TENSORS,
            "model-engine-file=a.engine custom-lib-path=mine.so",
        ],
    );
    let printed = rsinfer(&folder, &ten, &["check", &config]);
    assert_mentions(&printed, &["mine.so is linked to libnvinfer.so.11", &ten]);
    assert!(!printed.contains("I am loaded"), "{printed}");
}

#[test]
fn a_plugin_library_that_is_loaded_wins_over_the_one_beside_tensorrt() {
    let folder = plain_folder();
    tensorrt(&folder, 10);
    let plugins = |path: &str| {
        let source =
            format!(r#"int puts(); _Bool initLibNvInferPlugins() {{ return puts("<{path}>"); }}"#);
        stand_in(&folder, path, &source, &[])
    };
    plugins("libnvinfer_plugin.so.10");
    let rebuilt = plugins("rebuilt/libnvinfer_plugin.so.10");
    assert_mentions(&rsinfer(&folder, "", &["doctor"]), &["<libnvinfer_plugin"]);
    assert_mentions(&rsinfer(&folder, &rebuilt, &["doctor"]), &["<rebuilt/"]);
}

#[test]
fn tensorrts_threads_start_through_us_and_do_their_work() {
    let folder = plain_folder();
    let driver = r#"int puts(); int cuInit() { return 100; }
                    int cuThreadExchangeStreamCaptureMode() { return puts("<mode>") < 0; }"#;
    stand_in(&folder, "libcuda.so.1", driver, &[]);
    let source = r#"#include <cstdio>
        #include <thread>
        extern "C" int getInferLibVersion() { return 100400; }
        extern "C" void work() {
            pthread_t plain;
            pthread_create(&plain, 0, [](void *text) { puts((char *)text); return text; }, (void *)"<C>");
            pthread_join(plain, 0);
            std::thread([] { puts("<C++>"); }).join();
        }"#;
    let ten = stand_in(&folder, "libnvinfer.so.10", source, &["-lstdc++"]);
    let plugins = "void work(); _Bool initLibNvInferPlugins() { work(); return 1; }";
    stand_in(&folder, "libnvinfer_plugin.so.10", plugins, &[&ten]);
    let printed = rsinfer(&folder, "", &["doctor"]);
    assert_mentions(&printed, &["<mode>\n<C>", "<mode>\n<C++>"]);
}

#[test]
fn the_toolkits_stub_is_passed_over_or_explained() {
    let folder = plain_folder();
    stand_in(&folder, "libcuda.so", STUB, &[]);
    stand_in(&folder, "libcuda.so.1", ONE_GPU, &[]);
    assert_mentions(&rsinfer(&folder, "", &["doctor"]), &["GPU 0"]);

    let stub = stand_in(&folder, "libcuda.so.1", STUB, &[]);
    let printed = rsinfer(&folder, "", &["doctor"]);
    assert_mentions(&printed, &["(34)", &stub, "stub, not the driver"]);
}

#[test]
fn nvrtc_compiles_from_a_folder_off_the_loaders_path() {
    if child_argument().is_some() {
        return drop(cuda::compile(IDLE, &[], 75).unwrap());
    }
    let version = cuda::compiler_version().unwrap();
    let (_, path) = version.trim_end_matches(')').split_once('(').unwrap();
    let mut command = child("");
    command
        .env_remove("LD_LIBRARY_PATH")
        .env("LD_PRELOAD", path);
    passed(command.spawn().unwrap());
}

#[test]
fn an_nvrtc_that_does_not_know_the_gpu_gives_way_to_the_next() {
    if child_argument().is_some() {
        assert_mentions(&cuda::compiler_version().unwrap(), &["11.2"]);
        let image = cuda::compile(IDLE, &[], 75).unwrap();
        return assert!(image.starts_with(b"\x7fELF"));
    }
    let folder = plain_folder();
    let old = "void nvrtcVersion(int *a, int *b) { *a = 11; *b = 2; }
               void nvrtcGetNumSupportedArchs(int *n) { *n = 1; }
               void nvrtcGetSupportedArchs(int *list) { *list = 52; }";
    stand_in(&folder, "libnvrtc.so", old, &[]);
    passed(with_stand_ins(child(""), &folder).spawn().unwrap());
}

#[test]
fn after_the_fall_to_the_cpu_nobody_gets_a_null_device_pointer() {
    if child_argument().is_none() {
        let no_gpu = child("").env("CUDA_VISIBLE_DEVICES", "").spawn();
        return drop(passed(no_gpu.unwrap()));
    }
    let folder = folder();
    let fallen =
        |keys| rig(&folder, &[TENSORS, "onnx-file=blur.onnx", keys]).with("backend", "auto");
    let feed = |rig: &mut Rig| {
        rig.play(&nvds::caps("RGBA", 8, 8));
        let surfaces = Surfaces::system(&[Frame::rgba(8, 8, &[9; 256])]);
        _ = rig.try_push(surfaces.batch(0));
        rig.pull_all().len()
    };
    let advice = "set backend=cpu";

    let mut batched = fallen("");
    assert_eq!(feed(&mut batched), 0);
    assert_mentions(&batched.only_error().to_string(), &["tensor meta", advice]);
    let refusal = fallen("disable-output-host-copy=1").refusal();
    assert_mentions(&refusal.to_string(), &["disable-output-host-copy", advice]);

    assert_eq!(feed(&mut fallen("").with("backend", "cpu")), 1);
    // `RsInferMeta` says that its device address may be 0.
    assert_keeps_levels(&mut fallen(""), 0.5);
}
