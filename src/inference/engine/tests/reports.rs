//! Failures that users reported of nvinfer and TensorRT. A tensor without an address is covered by
//! the `compile_fail` example of `Bindings`.

use crate::foreign::cuda::{Device, DeviceBuffer, Module, Stream};
use crate::stream::attach::FrameResults;
use gst::FlowError;

use crate::inference::engine::tests::common::*;
use crate::support::backend::Backend;
use crate::support::rig::{Rig, assert_mentions, wait_for};

const ILLEGAL_ADDRESS: [&str; 4] = [
    "CUDA_ERROR_ILLEGAL_ADDRESS (700)",
    "cudaErrorIllegalAddress",
    "TensorRT's last message",
    "must restart",
];

#[track_caller]
fn assert_fails_once(rig: &mut Rig, level: u8) {
    assert_eq!(
        wait_for("a flow error", || rig.try_push(grey(level)).err()),
        FlowError::Error
    );
    let error = rig.only_error().to_string();
    println!("{error}");
    assert_mentions(&error, &ILLEGAL_ADDRESS);
    assert!(
        error.starts_with("inference: ") || error.starts_with("starting inference: "),
        "no stage in {error}"
    );
}

#[test]
#[ignore = "needs a GPU and TensorRT 8.5 to 10"]
fn gpu_weak_a_faulty_plugin_gives_one_error() {
    in_own_process(|| {
        let folder = folder();
        let _turn = folder.work_in("work");
        let mut rig = created(&folder, "FaultyPlugin", "");
        assert_keeps_levels(&mut rig, 0.0);
        assert_fails_once(&mut rig, 255);
    });
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_an_illegal_address_ends_three_elements_cleanly() {
    in_own_process(|| {
        let folder = folder();
        let mut rigs = ["1", "2", "3"]
            .map(|lanes| rig(&folder, &[TENSORS, "onnx-file=blur.onnx"]).with("lanes", lanes));
        rigs.iter_mut()
            .for_each(|rig| assert_keeps_levels(rig, 0.5));
        let held = rigs[0].process(grey(50));

        let device = Device::open(0).unwrap();
        let module = Module::load(
            device,
            r#"extern "C" __global__ void fault(int* at) { *at = 1; }"#,
            &[],
            None,
        )
        .unwrap();
        let stream = Stream::new(device).unwrap();
        // SAFETY: it is not; the fault is the point, and it stays on the GPU.
        unsafe {
            module
                .kernel(c"fault")
                .unwrap()
                .launch(&stream, [1; 3], [1; 3], 16u64)
        }
        .unwrap();

        rigs.iter_mut().for_each(|rig| assert_fails_once(rig, 50));
        assert!((first_output(&held)[27] - 50.0).abs() < 0.5);
        assert_mentions(&rigs[0].refusal().to_string(), &["700", "must restart"]);
    });
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_54264_by_518_output_works_from_an_engine_file() {
    let folder = folder();
    rig(&folder, &[TENSORS, "onnx-file=wide.onnx"]).play(&rgb_caps(8));
    let mut rig = rig(
        &folder,
        &[
            TENSORS,
            "model-engine-file=wide.onnx_b1_gpu0_fp32.engine force-implicit-batch-dim=1",
        ],
    )
    .playing(&rgb_caps(8));
    for level in 0..12 {
        let buffer = rig.process(grey(level));
        let tensor = FrameResults::of(&buffer).unwrap().outputs.tensors.remove(0);
        assert_eq!(tensor.dims, [54264, 518]);
        let row: Vec<_> = (0..518u16)
            .map(|column| f32::from(column + u16::from(level)))
            .collect();
        assert!(
            bytemuck::cast_slice::<_, f32>(&tensor.data)
                .chunks(518)
                .all(|values| values == row)
        );

        let stream = Stream::new(Device::open(0).unwrap()).unwrap();
        let mut last = [0f32; 518];
        // SAFETY: the meta keeps the device copy alive, and `last` outlives the wait.
        unsafe {
            stream.copy(
                last.as_mut_ptr() as u64,
                tensor.device + 54263 * 518 * 4,
                518 * 4,
            )
        }
        .unwrap();
        stream.synchronize().unwrap();
        assert_eq!(last[..], row);
    }
}

fn fp16_tensors_give_right_results(backend: Backend) {
    let folder = folder();
    let mut rig = Rig::new(
        backend,
        &folder,
        &[TENSORS, "onnx-file=half.onnx batch-size=2"],
    )
    .playing(&rgb_caps(640));
    let pixels: Vec<_> = (0..640 * 640 * 3)
        .map(|index| (index % 251) as u8)
        .collect();
    let blue: Vec<_> = pixels.chunks(3).map(|pixel| f32::from(pixel[2])).collect();
    for _ in 0..6 {
        assert!(
            first_output(&rig.process(gst::Buffer::from_slice(pixels.clone())))
                == blue[blue.len() - 14 * 8400..]
        );
    }
}
crate::support::backend::twins!(fp16_tensors_give_right_results);

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_an_engine_that_does_not_load_is_rebuilt_or_explained() {
    let folder = folder();
    assert_keeps_levels(&mut rig(&folder, &[TENSORS, "onnx-file=blur.onnx"]), 0.5);
    let whole = folder.read("blur.onnx_b1_gpu0_fp32.engine");
    // The words after the magic number are the version of the format.
    let foreign = [&whole[..8], &[0x11; 8], &whole[16..]].concat();
    let random: Vec<_> = (0..4096u32)
        .map(|index| (index.wrapping_mul(2_654_435_761) >> 13) as u8)
        .collect();
    for damaged in [&whole[..whole.len() / 2], &whole[..20], &foreign, &random] {
        folder.write("bad.engine", damaged);
        let error = rig(&folder, &[TENSORS, "model-engine-file=bad.engine"])
            .refusal()
            .to_string();
        println!("{error}");
        let library = crate::foreign::tensorrt::TensorRt::get()
            .unwrap()
            .path()
            .canonicalize()
            .unwrap();
        assert_mentions(
            &error,
            &[
                "bad.engine",
                "deserializeCudaEngine",
                "MiB free",
                library.to_str().unwrap(),
                "no onnx-file",
            ],
        );

        let mut rig = rig(
            &folder,
            &[TENSORS, "model-engine-file=bad.engine onnx-file=blur.onnx"],
        );
        assert_keeps_levels(&mut rig, 0.5);
        assert_mentions(&rig.warning_about("bad.engine"), &["blur.onnx instead"]);
    }
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_errors_are_quoted_where_another_user_has_tensorrts_logger() {
    in_own_process(|| {
        let folder = folder();
        assert!(call_in_library(&folder, "TakeTheLogger"));
        folder.write("bad.engine", [7; 4096]);
        let error = rig(&folder, &[TENSORS, "model-engine-file=bad.engine"]).refusal();
        assert_mentions(&error.to_string(), &["deserializeCudaEngine failed: "]);
    });
}

#[test]
#[ignore = "needs a GPU to itself, and TensorRT"]
fn gpu_a_start_without_memory_says_so() {
    in_own_process(|| {
        let folder = folder();
        rig(&folder, &[TENSORS, "onnx-file=wide.onnx"]).play(&rgb_caps(8));
        let device = Device::open(0).unwrap();
        let mut taken = Vec::new();
        for bytes in [1 << 30, 1 << 25, 1 << 21] {
            taken.extend(std::iter::from_fn(|| DeviceBuffer::new(device, bytes).ok()));
        }
        let mut rig = rig(
            &folder,
            &[TENSORS, "model-engine-file=wide.onnx_b1_gpu0_fp32.engine"],
        );
        let error = rig.refusal().to_string();
        drop(taken);
        println!("{error}");
        assert!(
            error.contains("OUT_OF_MEMORY") || error.contains("MiB free"),
            "{error}"
        );
        rig.play(&rgb_caps(8));
        assert_eq!(first_output(&rig.process(grey(3)))[1], 4.0);
    });
}
