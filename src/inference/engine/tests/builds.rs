//! Building engines: custom libraries, fixed batches, and the keys that steer TensorRT's builder.

use crate::foreign::tensorrt::TensorRt;
use crate::stream::attach::FrameResults;
use crate::values::tensor::DataType;

use crate::inference::engine::tests::common::*;
use crate::support::rig::{Rig, assert_mentions};

fn largest_batch(rig: &Rig) -> usize {
    let element = gst::prelude::Cast::downcast_ref::<crate::front::element::RsInfer>(&rig.element);
    element.unwrap().model().unwrap().signature().batches.most
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_engine_creators_and_model_parsers_build() {
    let folder = folder();
    let _turn = folder.work_in("work");
    let mut rig = created(&folder, "BatchFromConfig", "batch-size=7");
    assert_keeps_levels(&mut rig, 0.0);
    assert_eq!(largest_batch(&rig), 7);
    assert_keeps_levels(
        &mut crate::inference::engine::tests::common::rig(
            &folder,
            &[TENSORS, "custom-lib-path=creators.so"],
        ),
        0.0,
    );
    assert_eq!(
        folder.list("work"),
        [
            "model_b7_gpu0_fp32.engine",
            "model_b7_gpu0_fp32.engine.rsinfer.json",
            "parsed_b1_gpu0_fp32.engine",
            "parsed_b1_gpu0_fp32.engine.rsinfer.json",
        ]
    );

    assert_mentions(
        &created(&folder, "Throws", "").refusal().to_string(),
        &["Throws", "the creator's own words"],
    );
    assert_mentions(
        &created(&folder, "Misspelt", "").refusal().to_string(),
        &["engine-create-func-name", "Misspelt"],
    );
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_an_absent_yolo_creator_is_replaced_once() {
    let folder = folder();
    let _turn = folder.work_in("work");
    let mut rig = rig(
        &folder,
        &[
            TENSORS,
            "onnx-file=blur.onnx custom-lib-path=absent.so \
             engine-create-func-name=NvDsInferYoloCudaEngineGet",
        ],
    );
    assert_keeps_levels(&mut rig, 0.5);
    assert_mentions(
        &rig.warning_about("NvDsInferYoloCudaEngineGet"),
        &["absent.so", "built-in"],
    );
}

#[test]
#[ignore = "needs a GPU and TensorRT"]
fn gpu_a_fixed_batch_is_opened_only_where_the_model_bears_it() {
    for (model, batch) in [("fixed", 4), ("fixed-reshape", 1), ("fixed-mixing", 1)] {
        let folder = folder();
        let keys = format!(
            "onnx-file={model}.onnx model-engine-file={model}.onnx_b4_gpu0_fp32.engine \
             batch-size=4 engine-cache=0"
        );
        let mut first = rig(&folder, &[TENSORS, &keys]);
        assert_keeps_levels(&mut first, 0.5);
        assert_eq!(largest_batch(&first), batch, "{model}");
        assert_eq!(notes(&mut first).contains("keeps its batch"), batch == 1);

        let mut second = rig(&folder, &[TENSORS, &keys]);
        assert_keeps_levels(&mut second, 0.5);
        assert_eq!(progress(&mut second), [""; 0], "{model} was built again");
    }
}

#[test]
#[ignore = "needs a GPU and TensorRT 8.5 to 10"]
fn gpu_weak_precision_keys_are_honoured() {
    let folder = folder();
    let scale = format!("{:08x}", (255f32 / 127.0).to_bits());
    folder.write(
        "scales.cache",
        format!("TRT-8503-EntropyCalibration2\npicture: {scale}\nConv_0: {scale}\nout: {scale}\n"),
    );
    let mut int8 = rig(
        &folder,
        &[
            TENSORS,
            "onnx-file=blur.onnx network-mode=1 int8-calib-file=scales.cache",
        ],
    );
    assert_keeps_levels(&mut int8, 3.0);
    assert_eq!(int8.warnings(), [""; 0]);

    let mut uncalibrated = rig(&folder, &[TENSORS, "onnx-file=blur.onnx network-mode=1"]);
    assert_keeps_levels(&mut uncalibrated, 0.5);
    assert_mentions(
        &uncalibrated.warning_about("calibration"),
        &["building in fp16"],
    );
    let saved = folder.list("");
    assert!(
        ["int8", "fp16"]
            .iter()
            .all(|mode| saved.contains(&format!("blur.onnx_b1_gpu0_{mode}.engine"))),
        "{saved:?}"
    );

    let keys = "onnx-file=blur.onnx network-mode=2 output-io-formats=out:fp16:chw \
        layer-device-precision=Conv_0:fp32:gpu;Absent:fp16:gpu";
    let mut typed = rig(&folder, &[TENSORS, keys]);
    assert_keeps_levels(&mut typed, 0.5);
    assert_eq!(
        FrameResults::of(&typed.process(grey(1)))
            .unwrap()
            .outputs
            .tensors[0]
            .data_type,
        DataType::F16
    );
    assert_mentions(
        &typed.warning_about("layer-device-precision"),
        &["'Absent'"],
    );
}

#[test]
#[ignore = "needs a GPU without DLA, and TensorRT"]
fn gpu_keys_that_cannot_be_honoured_say_so() {
    let folder = folder();
    let mut rig = rig(
        &folder,
        &[TENSORS, "onnx-file=blur.onnx network-mode=2 enable-dla=1"],
    );
    assert_keeps_levels(&mut rig, 0.5);
    let warnings = rig.warnings().join("\n");
    assert_mentions(&warnings, &["enable-dla has no effect"]);
    let is_weak = TensorRt::get().unwrap().version.release.is_weakly_typed();
    assert_eq!(
        warnings.contains("network-mode asks for fp16, but the engine runs in fp32"),
        !is_weak,
        "{warnings}"
    );

    let error = crate::inference::engine::tests::common::rig(
        &folder,
        &[
            TENSORS,
            "onnx-file=blur.onnx output-io-formats=typo:fp16:chw",
        ],
    )
    .refusal();
    assert_mentions(&error.to_string(), &["output-io-formats", "'typo'"]);
    let error = crate::inference::engine::tests::common::rig(
        &folder,
        &[TENSORS, "onnx-file=blur.onnx gpu-id=99"],
    )
    .with("backend", "auto")
    .refusal();
    assert_mentions(&error.to_string(), &["gpu-id is 99"]);
}
