//! `input-tensor-meta`: tensors that nvdspreprocess made.

use crate::foreign::cuda::{Device, Stream};
use serde_json::json;

use crate::support::backend::Backend::{self, Cpu};
use crate::support::backend::twins;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::nvds::{self, InputTensor, Region};
use crate::support::rig::{Rig, assert_mentions};

twins!(
    each_row_is_detected_in_its_region,
    tensors_of_one_group_share_their_regions
);

const FROM_META: &str = "input-tensor-from-meta=1 gie-unique-id=1 batch-size=2";

fn tensor(
    backend: Backend,
    name: &str,
    shape: &[i32],
    values: Vec<f32>,
    regions: &[Region],
) -> InputTensor {
    let on_device = (backend == Backend::Gpu).then(|| {
        let stream = Stream::new(Device::open(0).unwrap()).unwrap();
        let copy = stream.upload(bytemuck::cast_slice(&values)).unwrap();
        stream.synchronize().unwrap();
        copy
    });
    let mut tensor = InputTensor::on_host(1, name, shape, values, regions.to_vec());
    if let Some(copy) = on_device {
        (tensor.address, tensor.owner) = (copy.address(), Box::new(copy));
    }
    tensor
}

/// A red row for the first region, a green one for the second, and so on.
fn pictures(backend: Backend, regions: &[Region]) -> InputTensor {
    let channels = RGB.iter().take(regions.len()).flatten();
    let values = channels.flat_map(|&level| [f32::from(level) / 255.0; 64]);
    tensor(
        backend,
        "input",
        &[regions.len() as i32, 3, 8, 8],
        values.collect(),
        regions,
    )
}

fn batch(backend: Backend, tensors: impl IntoIterator<Item = InputTensor>) -> gst::Buffer {
    let buffer = surfaces(backend, &[&[[0; 3]], &[[0; 3]]]).batch(0);
    tensors
        .into_iter()
        .for_each(|tensor| nvds::add_input_tensor(&buffer, tensor));
    buffer
}

fn regions() -> [Region; 3] {
    [(0, 10.0), (1, 20.0), (1, 40.0)].map(|(frame, left)| Region {
        ratio: [0.5; 2],
        ..Region::at(frame, [left, 6.0, 16.0, 16.0])
    })
}

fn each_row_is_detected_in_its_region(backend: Backend) {
    let mut rig = playing(backend, &[SPOTS, FROM_META, "interval=3"], &nvmm());
    for _ in 0..2 {
        let buffer = rig.process(batch(backend, [pictures(backend, &regions())]));
        assert_eq!(detected(&buffer), ["red", "blue green"]);
        assert_eq!(
            nvds::read(&buffer)[1]["objects"][0]["box"],
            json!([40.0, 14.0, 8.0, 4.0])
        );
    }
    assert_eq!(rig.count("batches"), 4);
}

#[test]
fn a_classifier_labels_regions_with_and_without_an_object() {
    let mut rig = playing(Cpu, &[COLOURS, FROM_META, "output-tensor-meta=1"], &nvmm());
    let (buffer, mut regions) = (batch(Cpu, []), regions());
    regions[1].object = Some(nvds::add_object(&buffer, 1, &in_stripe(0)));
    nvds::add_input_tensor(&buffer, pictures(Cpu, &regions));
    let buffer = rig.process(buffer);
    assert_eq!(classified(&buffer), ["green"]);
    let regions = nvds::read_regions(&buffer);
    assert!(
        regions
            .iter()
            .map(|region| &region["attributes"][0]["label"])
            .eq(NAMES.iter())
    );
    assert_eq!(regions[2]["tensors"]["output"], json!([0.0, 0.0, 1.0]));
    let copy = &nvds::read_in_full(&buffer)[0]["regions"][0];
    assert_eq!(copy["tensors"]["output"], json!([1.0, 0.0, 0.0]));
}

fn tensors_of_one_group_share_their_regions(backend: Backend) {
    let mut rig = playing(
        backend,
        &[
            MEANS,
            FROM_META,
            "onnx-file=extra-inputs.onnx extra-inputs=size:3",
        ],
        &nvmm(),
    );
    let regions = regions();
    let gains = tensor(backend, "gain", &[3, 1], vec![2.0, 3.0, 4.0], &regions);
    let buffer = rig.process(batch(backend, [gains, pictures(backend, &regions)]));
    let found = nvds::read_regions(&buffer)
        .into_iter()
        .filter(|region| !region["tensors"].is_null());
    let found: Vec<_> = found.map(|region| region["tensors"].clone()).collect();
    assert_eq!(found.len(), 3);
    assert_eq!(
        found[2],
        json!({"output": [0.0, 0.0, 4.0], "size_out": [3.0, 3.0]})
    );

    rig.push(batch(backend, [pictures(backend, &regions)]));
    assert_mentions(
        rig.only_error().message(),
        &["upstream sent no tensor for the model's input", "gain"],
    );
}

#[test]
fn tensors_for_others_and_of_unknown_names_are_skipped() {
    let mut rig = playing(Cpu, &[SPOTS, FROM_META], &nvmm());
    for _ in 0..2 {
        let other = InputTensor {
            targets: vec![2, 3],
            ..pictures(Cpu, &regions())
        };
        let unknown = InputTensor {
            name: "images".into(),
            ..pictures(Cpu, &regions())
        };
        assert_eq!(
            detected(&rig.process(batch(Cpu, [other, unknown]))),
            ["", ""]
        );
    }
    rig.warning_about("The tensor 'images' from upstream is skipped");
    assert_eq!(rig.count("skipped-tensor-name"), 2);
}

#[test]
fn a_tensor_that_does_not_fit_is_refused() {
    type Damage = fn(&mut InputTensor);
    let cases: [(Damage, &str); 9] = [
        (
            |tensor| tensor.data_type = 7,
            "is fp16, but the model's input is",
        ),
        (|tensor| tensor.data_type = 99, "is of an unsupported type"),
        (
            |tensor| tensor.shape = vec![3, 8, 8, 3],
            "correct network-input-shape",
        ),
        (|tensor| tensor.shape[0] = 2, "for each of 3 regions"),
        (|tensor| tensor.shape[0] = -1, "is [-1, 3, 8, 8]"),
        (|tensor| tensor.shape.clear(), "is []"),
        (|tensor| tensor.bytes -= 1, "has 2303 bytes"),
        (|tensor| tensor.address = 0, "has no data"),
        (|tensor| tensor.gpu_id = 1, "is on GPU 1, but gpu-id is 0"),
    ];
    for (damage, cause) in cases {
        let mut rig = playing(Cpu, &[SPOTS, FROM_META], &nvmm());
        let mut tensor = pictures(Cpu, &regions());
        damage(&mut tensor);
        rig.push(batch(Cpu, [tensor]));
        assert_mentions(
            rig.only_error().message(),
            &["the tensor 'input' from upstream", cause],
        );
    }
}

#[test]
fn a_buffer_without_batch_meta_is_refused() {
    let mut rig = playing(Cpu, &[SPOTS, FROM_META], &caps());
    rig.push(numbered(0));
    assert_mentions(
        rig.only_error().message(),
        &["needs buffers from nvdspreprocess"],
    );
}

#[test]
fn the_model_is_swapped_in_this_mode_too() {
    let folder = Folder::new();
    let mut rig = Rig::new(Cpu, &folder, &[SPOTS, FROM_META]).playing(&nvmm());
    rig.set(
        "config-file-path",
        &folder.config("right.txt", &[SPOTS, "onnx-file=spots-right.onnx"]),
    );
    crate::support::rig::wait_until("the new model", || {
        let buffer = rig.process(batch(Cpu, [pictures(Cpu, &regions())]));
        nvds::read(&buffer)[0]["objects"][0]["box"][0] == 18.0
    });
    assert_eq!([rig.update().0, rig.update().0], [0, 0]);
}
