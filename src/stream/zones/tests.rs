use proptest::prelude::*;

use super::EventKind::{CrossIn, CrossOut, Dwell, Enter, Leave};
use super::*;
use crate::values::results::Rect;

const DOOR: &str = "door: 200,500 800,500";
const TILL: &str = "till: 20%,50% 80%,50% 80%,100% 20%,100%";

/// The events of a person of 60 by 140 whose feet take this path, at 10 frames a second.
fn walk(areas: &str, lines: &str, path: impl IntoIterator<Item = Option<[f32; 2]>>) -> Vec<Event> {
    let mut counter = Counter::new(Shape::parse_all(areas, lines).unwrap().into());
    let mut events = Vec::new();
    for (frame, feet) in (0..).zip(path) {
        let mut scene = Scene::default();
        scene.pts = Some(gst::ClockTime::from_mseconds(frame * 100));
        scene.results.size = [1000, 1000];
        scene.results.objects.extend(feet.map(|[x, y]| Object {
            rect: Rect::new(x - 30.0, y - 140.0, 60.0, 140.0),
            track: Some(7),
            ..Object::default()
        }));
        counter.step(&mut scene, &Rules::default());
        events.extend(scene.results.events);
        let count =
            |kinds: [EventKind; 2]| events.iter().filter(|it| kinds.contains(&it.kind)).count();
        let zone = &scene.results.zones[0];
        assert_eq!(zone.r#in as usize, count([Enter, CrossIn]));
        assert_eq!(zone.out as usize, count([Leave, CrossOut]));
    }
    events
}

fn kinds(events: &[Event]) -> Vec<EventKind> {
    events.iter().map(|event| event.kind).collect()
}

proptest! {
    #![proptest_config(crate::support::seeded(64))]

    #[test]
    fn jitter_on_an_edge_counts_once(jitter in proptest::collection::vec(-9f32..9.0, 60)) {
        let linger = || jitter.iter().map(|shift| 500.0 + shift);
        let heights = [400.0].into_iter().chain(linger()).chain([600.0]).chain(linger());
        let path = Vec::from_iter(heights.chain([400.0]).map(|y| Some([500.0, y])));
        prop_assert_eq!(kinds(&walk("", DOOR, path.clone())), [CrossIn, CrossOut]);
        prop_assert_eq!(kinds(&walk(TILL, "", path)), [Enter, Leave]);
    }
}

#[test]
fn the_order_of_a_lines_points_says_which_way_is_in() {
    let down = [[500.0, 400.0], [500.0, 600.0]].map(Some);
    assert_eq!(kinds(&walk("", "door: 800,500 200,500", down)), [CrossOut]);
}

#[test]
fn going_round_a_line_is_no_crossing() {
    let round = [[500, 400], [900, 400], [900, 600], [500, 600], [500, 400]];
    let path = round.map(|point| Some(point.map(|it| it as f32)));
    assert_eq!(kinds(&walk("", DOOR, path)), [CrossOut]);
}

#[test]
fn a_crossing_out_of_sight_counts() {
    let path = [
        vec![Some([500.0, 400.0])],
        vec![None; 40],
        vec![Some([500.0, 600.0])],
    ];
    assert_eq!(kinds(&walk("", DOOR, path.concat())), [CrossIn]);
}

#[test]
fn one_who_stays_with_feet_cut_off_dwells_once_and_leaves_when_lost() {
    let path = [vec![Some([500.0, 1000.0]); 151], vec![None; 31]];
    let events = walk(TILL, "", path.concat());
    assert_eq!(kinds(&events), [Enter, Dwell, Leave]);
    let seconds = events.iter().map(|it| it.seconds.map(f64::round));
    assert_eq!(Vec::from_iter(seconds), [None, Some(10.0), Some(15.0)]);
}

#[test]
fn an_area_smaller_than_the_margin_can_be_entered() {
    let mat = "mat: 495,495 505,495 505,505 495,505";
    assert_eq!(kinds(&walk(mat, "", [Some([500.0, 500.0])])), [Enter]);
}

#[test]
fn shapes_are_read_as_people_type_them() {
    let clean = Shape::parse_all("", "a:b: 0,50% 10,20").unwrap();
    assert_eq!(&*clean[0].name, "a:b");
    assert_eq!(
        Shape::parse_all(" ", " a:b :\n 0 , 50%\t10, 20 ;"),
        Ok(clean)
    );
}

#[test]
fn a_bad_shape_is_named() {
    for (areas, lines, words) in [
        ("", "0,0 9,9", "has no name"),
        ("", "a: 0,0 9,9 5,5", "needs 2 points"),
        ("", "a: 5,5 5,5", "starts where it ends"),
        ("", "a: 0,0.5 1,0.5", "write 50%"),
        ("", "a: 0,0 nan,5", "'nan,5' of 'a' is no point"),
        ("a: 0,0 9,9", "", "3 to 1024"),
        ("a: 0,0 9,9 9,0 0,9", "", "cross"),
        ("a: 0,0 9,0 9,9", "a: 0,0 9,9", "called 'a'"),
    ] {
        let message = Shape::parse_all(areas, lines).unwrap_err().message;
        assert!(message.contains(words), "{message}");
    }
}
