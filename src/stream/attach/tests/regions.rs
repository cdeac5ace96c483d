//! Input tensors from nvdspreprocess, and the results of their regions.

use crate::stream::attach::{self, Finding, Snapshot, Target, Wanted};
use crate::values::results::Decoded;
use crate::values::tensor::DataType;
use serde_json::json;

use crate::stream::attach::tests::fixtures::*;
use crate::support::nvds::{self, InputTensor, Object, Region};

const WANTED: Wanted = Wanted::Tensors { unique_id: 1 };
const BOX: [f32; 4] = [8.0, 4.0, 40.0, 20.0];

fn input(target: u64, name: &str, regions: &[Region]) -> InputTensor {
    let rows = regions.len();
    InputTensor::on_host(
        target,
        name,
        &[rows as i32, 2],
        vec![0.0; rows * 2],
        regions.into(),
    )
}

/// One frame with one object, which is the only region.
fn object_as_region() -> gst::Buffer {
    let buffer = surfaces(1).batch(0);
    let region = Region {
        object: Some(nvds::add_object(&buffer, 0, &Object::at(BOX))),
        ..Region::at(0, BOX)
    };
    nvds::add_input_tensor(&buffer, input(1, "input", &[region]));
    buffer
}

fn on_region(snapshot: &Snapshot, decoded: Decoded) -> Finding {
    let region = &snapshot.tensors[0].regions[0];
    Finding {
        target: Target::Region(snapshot.frames[region.frame].handle, region.handle),
        ..on_frame(snapshot, region.frame, decoded)
    }
}

#[test]
fn tensors_of_one_meta_id_share_their_regions() {
    let buffer = surfaces(2).batch(0);
    let scaled = Region {
        ratio: [0.5, 0.25],
        offset: [1.0, 2.0],
        ..Region::at(1, BOX)
    };
    let regions = [Region::at(0, BOX), scaled];
    let long_name = "a name too long for a short string";
    let second_group = InputTensor {
        meta_id: 1,
        data_type: 7,
        maintain_aspect_ratio: true,
        ..input(1, long_name, &regions[..1])
    };
    for tensor in [
        input(1, "left", &regions),
        input(1, "right", &regions),
        input(2, "for another element", &regions),
        second_group,
    ] {
        nvds::add_input_tensor(&buffer, tensor);
    }

    let groups = attach::snapshot(&buffer, WANTED).unwrap().tensors;
    let [pair, single] = &groups[..] else {
        panic!("{groups:?}")
    };
    assert_eq!((pair.tensors.len(), pair.regions.len()), (2, 2));
    assert_eq!(
        (&pair.tensors[0].shape, pair.tensors[0].bytes),
        (&vec![2, 2], 16)
    );
    let region = pair.regions[1];
    assert_eq!((region.frame, region.rect), (1, rect(BOX)));
    assert_eq!((region.ratio, region.offset), (scaled.ratio, scaled.offset));
    assert_eq!(single.tensors[0].name, long_name);
    assert_eq!(single.tensors[0].data_type, Some(DataType::F16));
    assert!(single.maintain_aspect_ratio && !pair.maintain_aspect_ratio);
}

#[test]
fn input_tensors_need_batch_meta() {
    let refusal = attach::snapshot(&plain_buffer(), WANTED).unwrap_err();
    assert!(refusal.message.contains("nvdspreprocess"));
}

#[test]
fn a_regions_detections_are_children_of_its_object() {
    let mut buffer = object_as_region();
    attach_to(&mut buffer, &config(1), WANTED, |snapshot| {
        vec![on_region(
            snapshot,
            Decoded::Detections(vec![detection(0, "bee", BOX)]),
        )]
    });
    let object = &nvds::read(&buffer)[0]["objects"][0];
    assert_eq!(
        (&object["label"], &object["has_parent"]),
        (&json!("bee"), &json!(true))
    );
}

#[test]
fn a_region_without_an_object_takes_classes_and_class_maps() {
    let mut buffer = surfaces(1).batch(0);
    nvds::add_input_tensor(&buffer, input(1, "input", &[Region::at(0, BOX)]));
    attach_to(&mut buffer, &config(1), WANTED, |snapshot| {
        let results = [classification("red"), segmentation().0];
        results.map(|decoded| on_region(snapshot, decoded)).into()
    });
    let region = &nvds::read_regions(&buffer)[0];
    assert_eq!(region["attributes"][0]["label"], "red");
    assert_eq!(region["segmentation"]["class_map"], json!([1, -1]));
    let bare_frame = json!({"buffer": 0, "slot": 0, "infer_done": true, "objects": []});
    assert_eq!(nvds::read_in_full(&buffer), [bare_frame]);
}

#[test]
fn the_frame_and_the_object_get_filled_copies_of_the_region() {
    for decoded in [classification("red"), segmentation().0] {
        let mut original = object_as_region();
        let (tensor, alive) = tensor();
        attach_to(&mut original, &config(1), WANTED, |snapshot| {
            vec![with_tensor(on_region(snapshot, decoded), tensor)]
        });
        let regions = nvds::read_regions(&original);
        let frames = nvds::read_in_full(&original);
        assert_eq!(regions[0]["tensors"]["scores"], json!([1.0, 2.0, 3.5]));
        assert_eq!(frames[0]["regions"], json!(regions));
        assert_eq!(frames[0]["objects"][0]["regions"], json!(regions));

        let copy = original.copy();
        drop(original);
        let frames = nvds::read_in_full(&copy);
        for copied in [
            &frames[0]["regions"][0],
            &frames[0]["objects"][0]["regions"][0],
        ] {
            for field in ["box", "tensors", "attributes"] {
                assert_eq!(copied[field], regions[0][field]);
            }
            let class_map = &regions[0]["segmentation"]["class_map"];
            assert_eq!(&copied["segmentation"]["class_map"], class_map);
            assert!(copied["slot"].is_null(), "it points into the freed batch");
        }
        drop(copy);
        assert_eq!(alive.strong_count(), 0);
    }
}
