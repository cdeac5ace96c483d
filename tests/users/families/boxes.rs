//! Each family of detectors, under `decoder=auto`.

use super::onnx::{INT32, INT64, UINT8};
use super::*;

twins!(
    yolox_gets_its_grid,
    pp_yoloe_gets_its_scale_factor,
    yolov8_needs_no_labels
);

fn yolov8_needs_no_labels(backend: Backend) {
    Run::of(&yolov8()).on(backend).finds("", &TWO_OBJECTS);
}

#[test]
fn yolov5_needs_no_labels() {
    let rows = candidates::<8>("output", 25200, |it| {
        joined(&[&centred(it.2), &[1.0], &scores(it)])
    });
    Run::of(&Export::new([rows])).finds("", &TWO_OBJECTS);
}

#[test]
fn yolov5_with_masks_is_not_a_transposed_yolov8() {
    let row = |it: Object| joined(&[&centred(it.2), &[1.0], &scores(it), &[9.0, 0.0]]);
    let prototypes = Output::filled("output1", &[2, 160, 160], |_| 1.0);
    let export = Export::new([candidates::<10>("output0", 25200, row), prototypes]);
    let found = Run::of(&export).finds("", &TWO_OBJECTS);
    assert!(
        found[0]
            .mask
            .as_ref()
            .unwrap()
            .values
            .iter()
            .all(|&it| it > 0.99)
    );
}

fn yolox_gets_its_grid(backend: Backend) {
    let row = |object: Object, first: usize, stride: f32, [column, line]: [usize; 2]| {
        let [x, y, width, height] = centred(object.2).map(|it| it / stride);
        let relative = [x - column as f32, y - line as f32, width.ln(), height.ln()];
        let at = first + line * (640 / stride as usize) + column;
        (at, joined::<8>(&[&relative, &[1.0], &scores(object)]))
    };
    let rows = [
        row(TWO_OBJECTS[0], 8000, 32.0, [5, 5]),
        row((1, 0.7, [104.0, 60.0, 264.0, 300.0]), 6400, 16.0, [11, 11]),
        row(TWO_OBJECTS[1], 0, 8.0, [60, 44]),
    ];
    let run = Run::of(&Export::new([Output::rows("output", 8400, &rows)])).on(backend);
    run.labelled(3).finds("", &TWO_OBJECTS);
}

#[test]
fn boxes_and_scores_come_in_either_order() {
    let boxes = candidates("913", 8400, |it| it.2);
    let classes = candidates("904", 8400, scores);
    for outputs in [[boxes.clone(), classes.clone()], [classes, boxes]] {
        Run::of(&Export::new(outputs))
            .labelled(3)
            .finds("", &TWO_OBJECTS);
    }
}

#[test]
fn four_classes_are_told_from_a_box_by_their_sigmoid() {
    let boxes = candidates("b", 8400, |it| it.2);
    let classes = candidates::<4>("a", 8400, |it| joined(&[&scores(it).map(logit), &[-20.0]]));
    let run = Run::of(&Export::new([classes.ending("Sigmoid"), boxes]));
    // The rows of zeros score 0.5, and have no box.
    run.finds("", &TWO_OBJECTS);
}

fn pp_yoloe_gets_its_scale_factor(backend: Backend) {
    let outputs = [
        candidates("tmp_16", 8400, |it| it.2),
        candidates("concat_14.tmp_0", 8400, scores).transposed(),
    ];
    let export = Export::new(outputs).divided_by("scale_factor");
    Run::of(&export).on(backend).finds("", &TWO_OBJECTS);
}

#[test]
fn paddles_final_rows_start_with_their_class() {
    let rows = final_rows::<6>("nms", |it| joined(&[&[it.0 as f32, it.1], &it.2]));
    let count = Output::vector("count", &[1.0]).of_type(INT32);
    let export = Export::new([rows, count]).divided_by("scale_factor");
    Run::of(&export).finds("", &TWO_OBJECTS[..1]);
}

#[test]
fn ssds_background_is_no_object() {
    let boxes = candidates("boxes", 3000, |it| fractions(it.2));
    let classes = candidates("scores", 3000, |it| {
        [1.0 - it.1, scores(it)[1], scores(it)[2]]
    });
    Run::of(&Export::new([classes, boxes])).finds("", &TWO_OBJECTS);
}

#[test]
fn tensorflows_boxes_are_fractions_with_y_first() {
    let boxes = [
        (0, [0.1, 0.5, 0.4, 0.9]),
        (1, [0.6, 0.2, 0.8, 0.3]),
        (2, [0.1, 0.1, 0.2, 0.2]),
    ];
    let column = |name, values: [f32; 3]| {
        Output::filled(name, &[100], |row| values.get(row).copied().unwrap_or(0.0))
    };
    let expected = [
        (3, 0.8, [60.0, 180.0, 90.0, 240.0]),
        (18, 0.9, [150.0, 30.0, 270.0, 120.0]),
    ];
    for names in [
        [
            "detection_boxes:0",
            "detection_classes:0",
            "detection_scores:0",
            "num_detections:0",
        ],
        ["a", "b", "c", "d"],
    ] {
        let outputs = [
            Output::rows(names[0], 100, &boxes),
            column(names[1], [18.0, 3.0, 1.0]),
            column(names[2], [0.9, 0.8, 0.7]),
            Output::vector(names[3], &[2.0]),
        ];
        Run::of(&Export::new(outputs).sized(300, 300).taking(UINT8)).finds("", &expected);
    }
}

fn labels(name: &str, data_type: i64) -> Output {
    final_rows(name, |it| [it.0 as f32])
        .shaped(&[100])
        .of_type(data_type)
}

fn final_scores() -> Output {
    final_rows("scores", |it| [it.1]).shaped(&[100])
}

#[test]
fn efficient_nms_is_not_tensorflow() {
    let count = Output::vector("num_detections", &[2.0]).of_type(INT32);
    let outputs = [
        count,
        final_rows("detection_boxes", |it| it.2),
        final_scores(),
        labels("detection_classes", INT32),
    ];
    Run::of(&Export::new(outputs)).finds("", &TWO_OBJECTS);
}

#[test]
fn mmdeploys_dets_and_labels_may_have_masks() {
    let dets = final_rows::<5>("dets", |it| joined(&[&it.2, &[it.1]]));
    let mut outputs = vec![dets, labels("labels", INT64)];
    Run::of(&Export::new(outputs.clone()))
        .labelled(3)
        .finds("", &TWO_OBJECTS);
    outputs.push(Output::filled("masks", &[100, 4, 4], |index| {
        (index / 16) as f32 * 0.75
    }));
    let found = Run::of(&Export::new(outputs)).finds("", &TWO_OBJECTS);
    assert_eq!(found[1].mask.as_ref().unwrap().values, [0.75; 16]);
}

#[test]
fn torchvisions_masks_are_probabilities_and_its_keypoints_pixels() {
    let outputs = [
        final_rows("3731", |it| it.2),
        labels("3732", INT64),
        final_scores(),
    ];
    let with =
        |more: &[Output]| Run::of(&Export::new([&outputs, more].concat())).finds("", &TWO_OBJECTS);
    assert!(with(&[])[0].mask.is_none());

    let masks = Output::filled("masks", &[100, 1, 20, 20], |index| {
        (index / 400) as f32 * 0.75
    });
    let mask = with(&[masks]).remove(1).mask.unwrap();
    assert!(mask.values.iter().all(|&value| value == 0.75), "{mask:?}");

    let points = final_rows("keypoints", |it| {
        [it.2[0], it.2[1], 1.0, it.2[2], it.2[3], 1.0]
    });
    let found = with(&[
        points.shaped(&[100, 2, 3]),
        Output::rows::<2>("keypoints_scores", 100, &[]),
    ]);
    let last = found[1].keypoints[1];
    assert_near(&[last.x, last.y], &[560.0, 400.0]);
}

#[test]
fn final_rows_are_told_by_their_ranking_and_keep_their_overlaps() {
    let twins = [TWO_OBJECTS[0], (1, 0.8, TWO_OBJECTS[0].2)];
    let row = |at: usize| (at, joined::<6>(&[&twins[at].2, &[twins[at].1, 1.0]]));
    let rows = [row(0), row(1)];
    Run::of(&Export::new([Output::rows("output", 300, &rows)])).finds("", &twins);
    Run::of(&Export::new([Output::rows("output0", 8400, &rows)])).finds("", &twins[..1]);
}

#[test]
#[ignore = "needs the reference data"]
fn reference_detectors_need_no_decoder() {
    let picture = image::open(crate::support::folder::in_repository(
        ".deps/pictures/astronaut.png",
    ));
    let pixels = picture.unwrap().into_rgb8();
    let picture = Picture::rgb(pixels.width(), pixels.height(), pixels.into_raw()).unwrap();
    let found = ["channels", "rows"].map(|name| {
        let path = crate::support::folder::in_reference(&format!("models/coco-{name}.onnx"));
        let model =
            Model::from_file(path, &[("backend", "cpu"), ("model-color-format", "1")]).unwrap();
        assert_eq!(model.warnings(), [""; 0]);
        model.infer(&[Item::whole(&picture)]).unwrap().remove(0)
    });
    assert_eq!(found[0].objects()[0].class_id, 0);
    assert_eq!(found[0].objects().len(), found[1].objects().len());
}
