//! The keys that describe any detector's rows.

use super::*;

#[test]
fn every_box_format_gives_the_same_objects() {
    type Write = fn([f32; 4]) -> [f32; 4];
    fn swapped([a, b, c, d]: [f32; 4]) -> [f32; 4] {
        [b, a, d, c]
    }
    fn sized([left, top, right, bottom]: [f32; 4]) -> [f32; 4] {
        [left, top, right - left, bottom - top]
    }
    let formats: [(&str, Write); 6] = [
        ("xyxy box-units=pixels", |it| it),
        ("yxyx box-units=fractions", |it| fractions(swapped(it))),
        ("cxcywh box-units=fractions", |it| fractions(centred(it))),
        ("cycxhw box-units=pixels", |it| swapped(centred(it))),
        ("xywh box-units=pixels", sized),
        ("yxhw box-units=pixels", |it| swapped(sized(it))),
    ];
    for (format, write) in formats {
        let rows = candidates::<7>("a:0", 50, |it| {
            joined(&[&[9.0, it.0 as f32, it.1], &write(it.2)])
        });
        let keys = "decoder=custom box-columns=a:0:3- score-columns=2 class-column=1";
        Run::of(&Export::new([rows])).finds(&format!("{keys} box-format={format}"), &TWO_OBJECTS);
    }
}

const CORNERS: &str = "decoder=custom box-format=xyxy box-units=pixels";

#[test]
fn columns_come_from_several_outputs_along_either_axis() {
    let outputs = [
        candidates("objectness", 50, |it| [logit(it.1)]).shaped(&[50]),
        candidates("boxes", 50, |it| it.2).shaped(&[50, 1, 4]),
        candidates("logits", 50, |it| {
            scores(it).map(|score| score * 40.0 - 10.0)
        })
        .transposed(),
    ];
    let keys = "box-columns=boxes:0-3 score-columns=logits:0- objectness-column=objectness:0 activation=sigmoid";
    Run::of(&Export::new(outputs)).finds(&format!("{CORNERS} {keys}"), &TWO_OBJECTS);
}

#[test]
fn a_softmax_may_have_its_background_first() {
    let row = |it: Object| {
        let logits = [1.0 - it.1, scores(it)[1], scores(it)[2]].map(|it| it.ln().max(-20.0) + 2.0);
        joined::<7>(&[&it.2, &logits])
    };
    let keys = "box-columns=0-3 score-columns=4- activation=softmax background-class=first";
    Run::of(&Export::new([candidates("output", 50, row)]))
        .finds(&format!("{CORNERS} {keys}"), &TWO_OBJECTS);
}

#[test]
fn a_row_may_have_an_angle_and_keypoints() {
    let row = [
        100.0, 60.0, 260.0, 300.0, 0.9, 0.5, 110.0, 70.0, 120.0, 80.0,
    ];
    let run = Run::of(&Export::new([Output::rows("output", 2, &[(1, row)])]));
    let keys = format!(
        "{CORNERS} box-columns=0-3 score-columns=4 angle-column=5 keypoint-columns=6- keypoint-shape=2;2"
    );
    assert_mentions(&run.refusal(&keys), &["candidate-axis"]);
    let found = run.finds(
        &format!("{keys} candidate-axis=first"),
        &[(0, 0.9, TWO_OBJECTS[0].2)],
    );
    let point = found[0].keypoints[1];
    assert_near(&[found[0].angle, point.x, point.y], &[0.5, 120.0, 80.0]);
}

#[test]
fn a_description_that_does_not_fit_names_its_key() {
    let run = Run::of(&yolov8());
    for (keys, cause) in [
        (
            "box-columns=0-3",
            "needs box-columns, box-format, box-units and score-columns",
        ),
        (
            "box-columns=0-2 score-columns=4-",
            "box-columns names 3 columns, and must name 4",
        ),
        (
            "box-columns=0-3 score-columns=4-7",
            "score-columns goes past the last column",
        ),
        (
            "box-columns=0-3 score-columns=x:4",
            "score-columns names no output",
        ),
        (
            "box-columns=0-3 score-columns=4- class-column=6",
            "must name 1",
        ),
        (
            "box-columns=0-3 score-columns=4 keypoint-columns=5-",
            "keypoint-shape",
        ),
        ("box-columns=a-b", "is not columns such as"),
    ] {
        assert_mentions(&run.refusal(&format!("{CORNERS} {keys}")), &[cause]);
    }
}
