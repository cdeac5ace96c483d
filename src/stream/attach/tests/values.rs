//! Depth, embeddings, long text and a frame's parts, in both kinds of metadata.

use std::ffi::CStr;

use super::fixtures::*;
use crate::foreign::deepstream::{LockedBatch, entries, sys};
use crate::stream::attach::{self, Finding, FrameResults, Snapshot, Target, Wanted};
use crate::support::nvds::{self, Object};
use crate::values::results::{Decoded, MapKind, Rect};

/// As rsinfer.h declares it.
#[repr(C)]
struct RsInferValues {
    component: i32,
    kind: u32,
    size: [u32; 2],
    area: [f32; 4],
    values: *const [f32; 2],
}

fn embedding() -> Decoded {
    Decoded::Embedding(vec![0.6, 0.8].into())
}

fn on_part(snapshot: &Snapshot, part: Rect, decoded: Decoded) -> Finding {
    Finding {
        target: Target::Part(snapshot.frames[0].handle, part),
        ..on_frame(snapshot, 0, decoded)
    }
}

#[test]
fn maps_and_embeddings_reach_a_plain_buffer() {
    let mut buffer = plain_buffer();
    let part = rect([4.0, 2.0, 10.0, 12.0]);
    attach_to(&mut buffer, &config(3), Wanted::Frames, |snapshot| {
        vec![
            on_frame(snapshot, 0, depth()),
            on_part(snapshot, part, embedding()),
        ]
    });
    let results = FrameResults::of(&buffer).unwrap();
    let map = &results.outputs.maps[0];
    assert_eq!(
        (map.kind, map.component, map.values()),
        (MapKind::Depth, 3, &[0.5, 6.0][..])
    );
    assert_eq!(
        (results.objects[0].rect, results.objects[0].class_id),
        (part, -1)
    );
    assert_eq!(
        results.objects[0].outputs.embeddings[0].values(),
        [0.6, 0.8]
    );

    let halved = FrameResults::gather(&buffer, Some(SIZE.map(|side| side / 2)));
    assert_eq!(halved.outputs.maps[0].area.width, map.area.width / 2.0);
}

#[test]
fn they_reach_a_batch_and_its_copy() {
    for (decoded, kind, expected) in [(embedding(), 0, [0.6, 0.8]), (depth(), 1, [0.5, 6.0])] {
        let surfaces = surfaces(1);
        let mut buffer = surfaces.batch(0);
        let part = rect([4.0, 2.0, 10.0, 12.0]);
        attach_to(&mut buffer, &config(3), Wanted::Frames, |snapshot| {
            vec![on_part(snapshot, part, decoded)]
        });
        let copy = buffer.copy();
        drop(buffer);
        let objects = &attach::snapshot(&copy, Wanted::Objects).unwrap().frames[0].objects;
        assert_eq!((objects[0].rect, objects[0].class_id), (part, -1));
        // SAFETY: the only user meta is ours, and has two values.
        let (meta, values) = unsafe {
            let meta = &*nvds::first_object_user_meta(&copy)
                .1
                .cast::<RsInferValues>();
            (meta, *meta.values)
        };
        assert_eq!((meta.component, meta.kind, meta.size), (3, kind, [2, 1]));
        assert_eq!(values, expected);
    }
}

#[test]
fn a_secondary_gets_angles_and_keypoints_from_both() {
    let surfaces = surfaces(1);
    for mut buffer in [plain_buffer(), surfaces.batch(0)] {
        let found = rich_detection();
        detect(&mut buffer, vec![found.clone()]);
        let objects = &attach::snapshot(&buffer, Wanted::Objects).unwrap().frames[0].objects;
        assert!((objects[0].angle - found.angle).abs() < 1e-6);
        assert_eq!(objects[0].keypoints, found.keypoints);
    }
}

#[test]
fn stale_memory_in_a_batchs_angle_turns_no_box() {
    let surfaces = surfaces(1);
    let stale = [-2.9e19, 1.7e6, 100.0, f32::INFINITY, f32::NAN].map(|angle| (angle, 0.0));
    for (angle, expected) in [&stale[..], &[(-3.0, -3.0), (7.0, 7.0)]].concat() {
        let mut buffer = surfaces.batch(0);
        let mut found = rich_detection();
        found.angle = angle;
        detect(&mut buffer, vec![found]);
        let objects = &attach::snapshot(&buffer, Wanted::Objects).unwrap().frames[0].objects;
        assert!((objects[0].angle - expected).abs() < 1e-6, "{angle}");
    }
}

#[test]
fn a_long_line_of_text_stays_whole_in_a_batch() {
    let text = "größer ".repeat(30);
    let surfaces = surfaces(1);
    let mut buffer = surfaces.batch(0);
    nvds::add_object(&buffer, 0, &Object::at([0.0, 0.0, 9.0, 9.0]));
    attach_to(&mut buffer, &config(2), Wanted::Objects, |snapshot| {
        vec![on_object(snapshot, 0, classification(&text))]
    });
    let batch = LockedBatch::of(&buffer).unwrap().unwrap();
    // SAFETY: the batch is locked, and each of these lists has one record.
    let whole = unsafe {
        let frame = entries::<sys::FrameMeta>((*batch.raw()).frames)
            .next()
            .unwrap();
        let object = entries((*frame).objects).next().unwrap();
        let classifiers = (*batch.api().layout.object_tail(object)).classifiers;
        let classifier = entries::<sys::ClassifierMeta>(classifiers).next().unwrap();
        let label = entries::<sys::LabelInfo>((*classifier).labels)
            .next()
            .unwrap();
        CStr::from_ptr((*label).long_label)
    };
    assert_eq!(whole.to_str(), Ok(&*text));
}
