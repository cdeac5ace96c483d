//! Models as they are exported, their inputs, and keys that cannot be honoured.

use serde_json::json;

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::nvds;
use crate::support::rig::{Rig, assert_mentions};

twins!(
    a_fixed_batch_runs_any_number_of_frames,
    extra_inputs_take_constants_and_sizes,
    an_8_bit_nhwc_input_is_recognised,
    a_mean_file_is_subtracted_pixel_by_pixel,
    unparsed_outputs_reach_the_host_whatever_the_config_says,
    thresholds_change_while_playing,
);

#[test]
fn a_model_with_metadata_needs_no_config() {
    let folder = Folder::new();
    let model = folder.path("spots-described.onnx");
    let mut rig = Rig::around(Cpu.element(&[("model", &model)])).playing(&caps());
    let found = results(&rig.process(picture(&[[0, 204, 51]])));
    assert_eq!(found.objects.len(), 1);
    assert_eq!(found.objects[0].label.as_deref(), Some("leaf"));
    assert_near(&[found.objects[0].confidence], &[0.8], 1e-4);
    assert_eq!((rig.update(), rig.warnings()), ((0, model), Vec::new()));
}

#[test]
fn properties_name_the_labels_and_settle_an_ambiguous_decoder() {
    let folder = Folder::new();
    let mut rig = Rig::around(Cpu.element(&[("model", &folder.path("spots-16x16.onnx"))]));
    assert_mentions(
        rig.refusal().message(),
        &["fit more than one decoder", "rows"],
    );
    rig.set("decoder", "rows");
    rig.set("labels", &folder.path("spot-labels.txt"));
    rig.play(&caps());
    assert_eq!(number_of(&rig.process(numbered(2))), 2);
}

fn a_fixed_batch_runs_any_number_of_frames(backend: Backend) {
    let mut rig = playing(
        backend,
        &[SPOTS, "onnx-file=spots-batch-2.onnx batch-size=8"],
        &nvmm(),
    );
    for count in [5, 1, 2] {
        let frames: Vec<_> = RGB.chunks(1).cycle().take(count).collect();
        let found = detected(&rig.process(surfaces(backend, &frames).batch(0)));
        assert!(
            found.iter().eq(NAMES.iter().cycle().take(count)),
            "{found:?}"
        );
    }
    // TensorRT builds it for `batch-size`, as with nvinfer.
    let for_five = if backend == Cpu { 3 } else { 1 };
    assert_eq!(rig.count("batches"), for_five + 1 + 1);
}

#[test]
fn a_fixed_batch_larger_than_batch_size_is_padded() {
    let mut rig = playing(
        Cpu,
        &[SPOTS, "onnx-file=spots-batch-2.onnx batch-size=1"],
        &caps(),
    );
    assert_eq!(number_of(&rig.process(numbered(1))), 1);
}

const EXTRA: &str = "onnx-file=extra-inputs.onnx batch-size=2";

fn extra_inputs_take_constants_and_sizes(backend: Backend) {
    let keys = "process-mode=2 extra-inputs=size:frame-size;gain:0.5";
    let mut rig = playing(backend, &[MEANS, EXTRA, keys], &nvmm());
    let objects = [in_stripe(2), nvds::Object::at([0.0, 0.0, 30.0, 10.0])];
    let frame =
        &nvds::read(&rig.process(with_objects(&surfaces(backend, &[&RGB]), 0, &objects)))[0];
    assert_eq!(
        frame["objects"][0]["tensors"],
        json!({"output": [0.0, 0.0, 127.5], "size_out": [20.0, 20.0]})
    );
    assert_eq!(
        frame["objects"][1]["tensors"],
        json!({"output": [127.5, 0.0, 0.0], "size_out": [30.0, 10.0]})
    );
}

#[test]
fn extra_inputs_must_all_be_filled() {
    for (size, expected) in [
        ("frame-size", [96.0, 48.0]),
        ("network-size", [8.0; 2]),
        ("3,4", [3.0, 4.0]),
    ] {
        let mut rig = playing(
            Cpu,
            &[MEANS, EXTRA, &format!("extra-inputs=gain:1;size:{size}")],
            &caps(),
        );
        assert_eq!(output(&rig.process(numbered(0)), 1), expected);
    }
    for (inputs, cause) in [
        ("size:1", "nothing fills the model's input"),
        ("size:1,2,3;gain:1", "gives 3 values"),
        (
            "size:1;gain:1;bias:1",
            "'bias', which is not an extra input",
        ),
    ] {
        let folder = Folder::new();
        let mut rig = Rig::new(
            Cpu,
            &folder,
            &[MEANS, EXTRA, &format!("extra-inputs={inputs}")],
        );
        assert_mentions(rig.refusal().message(), &[cause]);
    }
}

fn an_8_bit_nhwc_input_is_recognised(backend: Backend) {
    let mut rig = playing(backend, &[MEANS, "onnx-file=from-uint8.onnx"], &caps());
    let seen = output(&rig.process(picture(&[[1, 2, 3], [201, 202, 203]])), 0);
    let row = [[1.0, 2.0, 3.0].repeat(4), [201.0, 202.0, 203.0].repeat(4)].concat();
    assert_eq!(seen, row.repeat(8));
}

#[test]
fn an_output_of_54264_by_518_values_is_attached() {
    let keys = "onnx-file=huge.onnx force-implicit-batch-dim=1";
    let buffer = playing(Cpu, &[MEANS, keys], &caps()).process(picture(&[[9; 3]]));
    let tensor = results(&buffer).outputs.tensors.remove(0);
    assert_eq!(tensor.dims, [54264, 518]);
    assert_eq!(tensor.data.last_chunk(), Some(&526f32.to_ne_bytes()));
}

fn a_mean_file_is_subtracted_pixel_by_pixel(backend: Backend) {
    let folder = Folder::new();
    let means = (0..64).flat_map(|pixel| [pixel, 10, 20]);
    folder.write(
        "mean.ppm",
        Vec::from_iter(b"P6 8 8 255\n".iter().copied().chain(means)),
    );
    let keys = "mean-file=mean.ppm model-color-format=1 net-scale-factor=2";
    let mut rig = Rig::new(backend, &folder, &[MEANS, keys]).playing(&caps());
    assert_near(
        &output(&rig.process(picture(&[[50, 100, 200]])), 0),
        &[337.0, 180.0, 60.0],
        0.01,
    );
}

#[test]
fn a_large_mean_file_serves_an_fp16_model() {
    let folder = Folder::new();
    folder.write(
        "mean.ppm",
        [&b"P6 640 640 255\n"[..], &vec![30; 640 * 640 * 3]].concat(),
    );
    let keys = [MEANS, "onnx-file=half.onnx mean-file=mean.ppm"];
    let buffer = Rig::new(Cpu, &folder, &keys)
        .playing(&caps())
        .process(picture(&[[100; 3]]));
    let expected = half::f16::from_f32(70.0).to_ne_bytes().repeat(14 * 8400);
    assert!(*results(&buffer).outputs.tensors[0].data == expected);
}

fn unparsed_outputs_reach_the_host_whatever_the_config_says(backend: Backend) {
    let mut rig = playing(backend, &[MEANS, "disable-output-host-copy=1"], &caps());
    assert_eq!(output(&rig.process(numbered(1)), 0), [0.0, 255.0, 0.0]);
}

fn thresholds_change_while_playing(backend: Backend) {
    let mut rig = playing(
        backend,
        &[SPOTS, "[class-attrs-2] pre-cluster-threshold=0.05"],
        &caps(),
    );
    let mut found = |threshold| {
        rig.set("threshold", threshold);
        labels(&rig.process(picture(&[[204, 102, 26]])))
    };
    assert_eq!(found("-1"), NAMES);
    assert_eq!(found("0.5"), ["red"]);
    assert_eq!(found("0.3"), ["red", "green"]);
    assert_eq!(found("-1"), NAMES);
}

#[test]
fn the_nms_threshold_changes_while_playing() {
    let mut rig = playing(
        Cpu,
        &["onnx-file=rows.onnx decoder=rows cluster-mode=2"],
        &caps(),
    );
    let [strict, lax] = ["0", "1"].map(|overlap| {
        rig.set("nms-iou-threshold", overlap);
        results(&rig.process(numbered(0))).objects.len()
    });
    assert!(0 < strict && strict < lax, "{strict} and {lax}");
}

#[test]
fn a_classifiers_threshold_changes_while_playing() {
    let mut rig = playing(Cpu, &[COLOURS, "process-mode=1"], &caps());
    let counts = ["99", "101"].map(|threshold| {
        rig.set("threshold", threshold);
        results(&rig.process(picture(&[[0, 100, 0]])))
            .outputs
            .attributes
            .len()
    });
    assert_eq!(counts, [1, 0]);
}

#[test]
fn keys_that_cannot_be_honoured_are_named() {
    for (keys, warning) in [
        (
            "network-mode=2 enable-dla=1",
            "ignores network-mode, enable-dla",
        ),
        (
            "output-io-formats=output:fp16:chw",
            "ignores output-io-formats",
        ),
        (
            "layer-device-precision=a:fp16:gpu",
            "ignores layer-device-precision",
        ),
        (
            "disable-output-host-copy=1",
            "ignores disable-output-host-copy",
        ),
        (
            "output-blob-names=output;boxes",
            "'boxes', which is not an output",
        ),
        ("scaling-filter=5", "config.txt:7: scaling-filter"),
        ("batchsize=2", "did you mean batch-size?"),
        ("cluster-mode=0", "topk"),
    ] {
        let mut rig = playing(Cpu, &[SPOTS, keys], &caps());
        rig.warning_about(warning);
        assert_eq!(number_of(&rig.process(numbered(0))), 0);
    }
}

#[test]
fn models_of_old_formats_get_the_way_forward() {
    let folder = Folder::new();
    for (keys, format) in [
        ("model-file=a.caffemodel proto-file=a.prototxt", "Caffe"),
        ("uff-file=a.uff", "UFF"),
        ("tlt-encoded-model=a.etlt tlt-model-key=key", "TLT"),
    ] {
        let error = Rig::new(Cpu, &folder, &["network-type=100", keys]).refusal();
        assert!(error.matches(gst::ResourceError::Failed));
        assert_mentions(error.message(), &[format, "ONNX", "model-engine-file"]);
    }
}

#[test]
fn configs_that_do_not_fit_the_model_are_refused() {
    let folder = Folder::new();
    for (keys, cause) in [
        (
            "onnx-file=spots.onnx",
            "a detector needs num-detected-classes",
        ),
        (
            "onnx-file=spots.onnx num-detected-classes=3",
            "the default parser reads",
        ),
        (
            "onnx-file=means.onnx network-type=100 model-color-format=2",
            "channel",
        ),
        (
            "onnx-file=means.onnx network-type=100 infer-dims=3;16;16",
            "infer-dims",
        ),
        (
            "model-engine-file=a.engine network-type=100",
            "backend=cpu needs an onnx-file",
        ),
        ("network-type=100", "no model is named"),
    ] {
        assert_mentions(
            Rig::new(Cpu, &folder, &[keys]).refusal().message(),
            &[cause],
        );
    }
}
