//! Which of NVIDIA's libraries are loaded, shown with stand-ins. None of this needs a GPU.

use std::process::Command;

use crate::support::folder::Folder;
use crate::support::rig::assert_mentions;
use crate::support::stand_in::*;

const ONE_GPU: &str =
    "int cuInit() { return 0; } int cuDeviceGetCount(int *n) { *n = 1; return 0; }";
const STUB: &str = "int cuInit() { return 34; }";

fn tensorrt(folder: &Folder, major: u32) -> String {
    let source = format!("int getInferLibVersion() {{ return {major}0400; }}");
    stand_in(folder, &format!("libnvinfer.so.{major}"), &source, &[])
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
            "network-type=100",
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
