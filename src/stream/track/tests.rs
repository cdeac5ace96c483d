use super::*;

const DETECTOR: i32 = 1;

#[derive(Default)]
struct Camera {
    tracker: Tracker,
    rules: Rules,
    ids: Ids,
}

fn person(left: f32, confidence: f32) -> Object {
    Object {
        component: DETECTOR,
        confidence,
        rect: Rect::new(left, 100.0, 40.0, 100.0),
        ..Object::default()
    }
}

impl Camera {
    /// `None` is a frame that was not inferred.
    fn show(&mut self, objects: Option<Vec<Object>>) -> Vec<Object> {
        let mut scene = Scene::default();
        scene.results.size = [1920, 1080];
        if let Some(objects) = objects {
            scene.results.objects = objects;
            scene.mark_searched(DETECTOR);
        }
        self.tracker.step(&mut scene, &self.rules, &mut self.ids);
        scene.results.objects
    }

    fn tracks(&mut self, objects: &[Object]) -> Vec<Option<u64>> {
        let objects = self.show(Some(objects.to_vec()));
        objects.iter().map(|object| object.track).collect()
    }
}

#[test]
fn two_who_pass_each_other_keep_their_ids() {
    let mut camera = Camera::default();
    for step in 0..60 {
        let walked = step as f32 * 7.0;
        let both = [person(100.0 + walked, 0.9), person(500.0 - walked, 0.9)];
        assert_eq!(camera.tracks(&both), [Some(1), Some(2)], "step {step}");
    }
}

#[test]
fn a_doubtful_detection_continues_a_track_and_starts_none() {
    let mut camera = Camera::default();
    camera.tracks(&[person(100.0, 0.9)]);
    for _ in 0..5 {
        let doubtful = [person(102.0, 0.1), person(900.0, 0.1)];
        assert_eq!(camera.tracks(&doubtful), [Some(1), None]);
    }
}

#[test]
fn a_detection_without_a_confidence_starts_a_track() {
    let mut camera = Camera::default();
    assert_eq!(camera.tracks(&[person(100.0, NO_CONFIDENCE)]), [Some(1)]);
}

#[test]
fn a_newcomer_must_be_seen_twice_and_a_lost_one_is_awaited() {
    let mut camera = Camera::default();
    let one = [person(100.0, 0.9)];
    camera.tracks(&[]);
    assert_eq!(
        [camera.tracks(&one), camera.tracks(&one)],
        [[None], [Some(1)]]
    );
    for (absence, expected) in [(30, Some(1)), (31, None)] {
        (0..absence).for_each(|_| assert_eq!(camera.tracks(&[]), []));
        assert_eq!(camera.tracks(&one), [expected]);
    }
}

#[test]
fn boxes_are_carried_across_skipped_frames_even_of_a_fast_walker() {
    for interval in [8, 10, 40] {
        let mut camera = Camera::default();
        let speed = 40.0 / interval as f32;
        for frame in 0..interval * 10 {
            let truth = person(frame as f32 * speed, 0.9);
            let is_inferred = frame % interval == 0;
            let shown = camera.show(is_inferred.then(|| vec![truth.clone()]));
            assert_eq!(shown.len(), 1);
            assert_eq!((shown[0].track, shown[0].carried), (Some(1), !is_inferred));
            let error = (shown[0].rect.left - truth.rect.left).abs();
            assert!(
                frame < interval * 5 || error < 5.0,
                "{interval} {frame} {error}"
            );
        }
    }
}

#[test]
fn a_silent_detectors_boxes_go_in_the_end() {
    let mut camera = Camera::default();
    camera.tracks(&[person(100.0, 0.9)]);
    let carried = (0..1000).filter(|_| !camera.show(None).is_empty());
    assert_eq!(carried.count(), MOST_CARRIED_FRAMES as usize);
}

#[test]
fn classes_are_kept_apart_unless_told() {
    for (match_classes, expected) in [(true, None), (false, Some(1))] {
        let mut camera = Camera::default();
        camera.rules.match_classes = match_classes;
        camera.tracks(&[person(100.0, 0.9)]);
        let other = Object {
            class_id: 3,
            ..person(100.0, 0.9)
        };
        assert_eq!(camera.tracks(&[other]), [expected]);
    }
}

#[test]
fn broken_boxes_and_those_past_the_limit_stay_untracked() {
    let mut camera = Camera::default();
    let broken = [f32::NAN, f32::INFINITY].map(|left| person(left, 0.9));
    let crowd =
        (0..=MOST_OBJECTS).map(|index| person(index as f32 * 50.0, 1.0 - index as f32 / 1e4));
    let tracks = camera.tracks(&Vec::from_iter(crowd.chain(broken)));
    assert!(tracks[..MOST_OBJECTS].iter().all(Option::is_some));
    assert_eq!(tracks[MOST_OBJECTS..], [None; 3]);
}
