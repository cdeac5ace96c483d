//! Buffers without batch meta: `RsInferMeta` and regions of interest.

use crate::stream::attach::{FrameResults, Object, Wanted};
use crate::values::results::Decoded;
use gst_video::VideoRegionOfInterestMeta as Region;

use crate::stream::attach::tests::fixtures::*;
use crate::stream::attach::tests::pipelines::*;

fn objects(buffer: &gst::BufferRef) -> Vec<Object> {
    FrameResults::of(buffer).unwrap().objects
}

pub fn classes(object: &Object) -> Vec<&str> {
    let attributes = object.outputs.attributes.iter();
    attributes
        .map(|class| class.attribute.label.as_deref().unwrap())
        .collect()
}

#[test]
fn results_outlive_their_writer_and_travel_with_copies() {
    let mut original = plain_buffer();
    let found = rich_detection();
    let (tensor, alive) = tensor();
    attach_to(&mut original, &config(7), Wanted::Frames, |snapshot| {
        let detections = Decoded::Detections(vec![found.clone()]);
        vec![with_tensor(on_frame(snapshot, 0, detections), tensor)]
    });
    let copy = original.copy();
    drop(original);

    let results = FrameResults::of(&copy).unwrap();
    let ([object], [tensor]) = (&results.objects[..], &results.outputs.tensors[..]) else {
        panic!("{results:?}")
    };
    assert_eq!(
        (results.size, object.component, object.class_id),
        (SIZE, 7, 3)
    );
    assert_eq!((&object.label, object.confidence), (&found.label, 0.75));
    assert_eq!((object.rect, object.angle), (found.rect, found.angle));
    assert_eq!(object.keypoints, found.keypoints);
    assert_eq!(
        object.mask.as_ref().unwrap().values(),
        found.mask.unwrap().values
    );
    assert_eq!((&*tensor.name, &tensor.dims[..]), ("scores", &[1, 3][..]));
    assert_eq!(tensor.data, bytemuck::cast_slice(&[1.0f32, 2.0, 3.5])[..]);
    drop((results, copy));
    assert_eq!(alive.strong_count(), 0);
}

#[test]
fn a_buffer_that_another_branch_holds_is_left_alone() {
    let mut buffer = plain_buffer();
    let other_branch = buffer.clone();
    detect(&mut buffer, vec![rich_detection()]);
    assert_eq!(objects(&buffer).len(), 1);
    assert_eq!(FrameResults::of(&other_branch), None);
}

#[test]
fn a_class_maps_area_includes_the_padding() {
    for (symmetric, left) in [(false, 0.0), (true, -16.0)] {
        let mut buffer = plain_buffer();
        let mut config = config(1);
        (
            config.input.maintain_aspect_ratio,
            config.input.symmetric_padding,
        ) = (true, symmetric);
        attach_to(&mut buffer, &config, Wanted::Frames, |snapshot| {
            vec![on_frame(snapshot, 0, segmentation().0)]
        });
        let map = &FrameResults::of(&buffer).unwrap().outputs.class_maps[0];
        assert_eq!(map.values(), [1, -1]);
        assert_eq!(map.area, rect([left, 0.0, 128.0, 64.0]));
    }
}

#[test]
fn objects_are_regions_where_gstreamer_has_no_analytics() {
    let mut buffer = plain_buffer();
    let overhanging = detection(4, "", [-2.0, 3.4, 10.0, 5.2]);
    detect(&mut buffer, vec![rich_detection(), overhanging]);
    let eye = Decoded::Detections(vec![detection(0, "eye", [12.0, 22.0, 4.0, 4.0])]);
    for decoded in [eye, classification("black")] {
        attach_to(&mut buffer, &config(2), Wanted::Objects, |snapshot| {
            vec![on_object(snapshot, 0, decoded)]
        });
    }
    let objects = objects(&buffer);
    let parents: Vec<_> = objects.iter().map(|object| object.parent).collect();
    assert_eq!(parents, [None, None, Some(0)]);

    let regions: Vec<_> = buffer.iter_meta::<Region>().collect();
    if objects[0].analytics_id.is_some() {
        return assert!(regions.is_empty());
    }
    let summary = regions.iter();
    let summary = summary.map(|it| (it.roi_type(), it.rect(), it.id(), it.parent_id()));
    let expected = [
        ("cat", (10, 20, 40, 30), 1, -1),
        ("4", (0, 3, 8, 6), 2, -1),
        ("eye", (12, 22, 4, 4), 3, 1),
    ];
    assert_eq!(summary.collect::<Vec<_>>(), expected);
    let param = |name| regions[0].param(name).unwrap();
    assert_eq!(param("rsinfer").get("confidence"), Ok(0.75));
    assert_eq!(param("attribute").get("label"), Ok("black"));
}

#[test]
fn a_secondary_finds_each_object_once_behind_a_converter_and_a_scaler() {
    let between = "videoconvert ! videoscale ! video/x-raw,format=I420,width=192,height=256";
    let description = format!("{DETECTOR} ! {between} ! {CLASSIFIER}");
    let buffer = through(&description, SIZE, filled(SIZE, RED));
    let results = FrameResults::gather(&buffer, None);
    let [object] = &results.objects[..] else {
        panic!("{results:#?}")
    };
    assert_eq!(object.rect, rect([0.0, 0.0, 96.0, 64.0]));
    assert_eq!((object.component, classes(object)), (1, vec!["red"]));
}

#[test]
fn secondaries_take_the_regions_of_other_elements() {
    // Red above and green below, with a region on each. Both have the id 0.
    let halves = [RED, [0, 255, 0, 0]].map(|colour| filled([96, 32], colour));
    let [mut buffer, below] = halves;
    buffer.append(below);
    for top in [0, 32] {
        Region::add(buffer.make_mut(), "face", (8, top, 32, 32));
    }
    let description =
        format!("{CLASSIFIER} ! videoconvert ! video/x-raw,format=BGR ! {CLASSIFIER}");
    let buffer = through(&description, SIZE, buffer);

    let objects = objects(&buffer);
    let found: Vec<_> = objects.iter().map(classes).collect();
    assert_eq!(found, [["red"; 2], ["green"; 2]]);
    assert_eq!(objects[1].label.as_deref(), Some("face"));
    let regions = buffer.iter_meta::<Region>();
    let labels = regions.map(|it| it.param("attribute").unwrap().get("label").unwrap());
    assert_eq!(labels.collect::<Vec<String>>(), ["red", "green"]);
}
