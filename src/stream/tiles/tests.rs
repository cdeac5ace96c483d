use proptest::prelude::*;

use super::*;
use crate::support::seeded;
use crate::values::results::{Detection, Mask};

const FRAME: [u32; 2] = [1000, 600];

fn tiling(size: u32, overlap: f32, adds_whole: bool) -> Tiling {
    Tiling {
        regions: Vec::new(),
        tile_size: Some([size; 2]),
        overlap,
        adds_whole,
    }
}

/// What a detector without faults finds: each object, as far as the view shows it.
fn views(tiling: &Tiling, objects: &[Rect]) -> Vec<View> {
    let view = |rect: Rect| {
        let seen = objects.iter().map(|object| object.within(rect));
        let seen = seen.filter(|it| it.width > 0.0 && it.height > 0.0);
        let detection = |rect| Detection {
            rect,
            confidence: 0.9,
            ..Detection::default()
        };
        View {
            rect,
            detections: seen.map(detection).collect(),
        }
    };
    parts(tiling, FRAME)
        .unwrap()
        .into_iter()
        .map(view)
        .collect()
}

fn merged(views: Vec<View>) -> Vec<Rect> {
    let mut rects: Vec<_> = merge(views, FRAME, false)
        .iter()
        .map(|it| it.rect)
        .collect();
    rects.sort_by(|a, b| a.left.total_cmp(&b.left));
    rects
}

#[test]
fn tiles_overlap_and_the_last_moves_back() {
    let found = parts(&tiling(640, 0.2, true), [1920, 640]).unwrap();
    let lefts: Vec<_> = found.iter().map(|it| (it.left, it.width)).collect();
    let tiles = [0.0, 512.0, 1024.0, 1280.0].map(|left| (left, 640.0));
    assert_eq!(lefts, [&tiles[..], &[(0.0, 1920.0)]].concat());
    assert_eq!(
        parts(&tiling(640, 0.2, true), [320, 240]).unwrap(),
        [Rect::whole([320, 240])]
    );
}

#[test]
fn regions_are_cut_to_the_frame() {
    let within = |regions: &[[u32; 4]]| {
        let regions = regions.into();
        parts(
            &Tiling {
                regions,
                ..Tiling::default()
            },
            FRAME,
        )
    };
    let beyond = [2000, 0, u32::MAX, 10];
    assert_eq!(
        within(&[[900, 10, 500, 20], beyond]).unwrap(),
        [Rect::new(900.0, 10.0, 100.0, 20.0)]
    );
    assert!(
        within(&[beyond])
            .unwrap_err()
            .message
            .contains("outside the frame")
    );
}

#[test]
fn too_many_tiles_are_refused() {
    let refusal = parts(&tiling(16, 0.9, false), [65536; 2]).unwrap_err();
    assert!(refusal.message.contains("Raise tile-size"));
}

#[test]
fn objects_that_one_view_tells_apart_stay_apart() {
    let pair = [
        Rect::new(330.0, 50.0, 60.0, 60.0),
        Rect::new(336.0, 50.0, 60.0, 60.0),
    ];
    assert_eq!(merged(views(&tiling(400, 0.2, true), &pair)), pair);
}

#[test]
fn a_head_above_a_seam_belongs_to_its_person() {
    let person = Rect::new(100.0, 340.0, 150.0, 240.0);
    let mut views = views(&tiling(400, 0.2, false), &[person]);
    views[0].detections[0].rect = Rect::new(150.0, 340.0, 60.0, 60.0);
    assert_eq!(merged(views), [person]);
}

#[test]
fn a_cut_child_does_not_belong_to_an_adult_that_only_the_whole_frame_shows() {
    let child = Rect::new(150.0, 340.0, 60.0, 100.0);
    let adult = Rect::new(100.0, 340.0, 150.0, 240.0);
    let mut views = views(&tiling(400, 0.2, true), &[child]);
    views.last_mut().unwrap().detections[0].rect = adult;
    assert_eq!(merged(views), [adult, child]);
}

#[test]
fn classes_stay_apart_unless_asked() {
    let two_classes = || {
        let mut views = views(
            &tiling(400, 0.2, false),
            &[Rect::new(330.0, 50.0, 60.0, 60.0)],
        );
        views[1].detections[0].class_id = 1;
        views
    };
    assert_eq!(merge(two_classes(), FRAME, false).len(), 2);
    assert_eq!(merge(two_classes(), FRAME, true).len(), 1);
}

#[test]
fn the_masks_of_parts_are_joined() {
    let mut views = views(
        &tiling(400, 0.0, false),
        &[Rect::new(380.0, 50.0, 40.0, 10.0)],
    );
    for (view, values) in views.iter_mut().zip([[0.0, 1.0], [0.75, 0.25]]) {
        view.detections[0].mask = Some(Mask {
            width: 2,
            height: 1,
            values: values.into(),
            threshold: 0.5,
        });
    }
    let found = merge(views, FRAME, false);
    assert_eq!(
        found[0].mask.as_ref().unwrap().values,
        [0.0, 1.0, 0.75, 0.25]
    );
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn each_object_comes_back_once_and_whole(
        size in 100..500u32,
        overlap in prop_oneof![Just(0.0), 0.1..0.5f32],
        adds_whole: bool,
        shapes in prop::array::uniform3((0..100u32, 0..300u32, 20..200u32, 20..300u32)),
    ) {
        let place = |(index, (left, top, width, height)): (u32, (u32, u32, u32, u32))| {
            Rect::new((index * 330 + left) as f32, top as f32, width as f32, height as f32)
        };
        let objects: Vec<_> = (0..).zip(shapes).map(place).collect();
        let mut views = views(&tiling(size, overlap, adds_whole), &objects);
        // No detector finds a sliver.
        for view in &mut views {
            view.detections.retain(|it| it.rect.width.min(it.rect.height) > 5.0);
        }
        let found = merged(views);
        prop_assert_eq!(found.len(), objects.len(), "{:?} for {:?}", found, objects);
        for (found, object) in found.iter().zip(&objects) {
            let edges = |rect: &Rect| [rect.left, rect.top, rect.end()[0], rect.end()[1]];
            let is_near = |(a, b): (f32, f32)| (a - b).abs() <= 5.0;
            prop_assert!(edges(found).into_iter().zip(edges(object)).all(is_near), "{:?} for {:?}", found, object);
        }
    }
}
