//! Which NVRTC compiles the kernels. This needs no GPU.

use crate::foreign::cuda;
use crate::support::child::*;
use crate::support::rig::assert_mentions;
use crate::support::stand_in::*;

const IDLE: &str = r#"extern "C" __global__ void idle() {}"#;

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
