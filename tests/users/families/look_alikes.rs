//! What cannot be told from its look-alikes is refused, and the advice works.

use super::*;

fn yolov5(rows: usize) -> Export {
    let row = |it: Object| joined(&[&centred(it.2), &[1.0], &scores(it)]);
    Export::new([candidates::<8>("output", rows, row)])
}

#[test]
fn a_label_file_that_is_a_line_off_changes_nothing_and_is_named() {
    for export in [yolov8(), yolov5(25200), yolov5(1200)] {
        for count in [2, 4] {
            let run = Run::of(&export).labelled(count);
            let model = run.load("").unwrap();
            assert_objects(run.infer_with(&model).unwrap().objects(), &TWO_OBJECTS);
            let expected = format!("3 classes, but the label file has {count} names");
            assert_mentions(&model.warnings().concat(), &[&expected]);
        }
    }
}

/// Two classes and an angle, or three classes.
fn turned(angle: f32) -> Export {
    let row = [180.0, 180.0, 160.0, 240.0, 0.0, 0.9, angle];
    Export::new([Output::rows("output0", 8400, &[(5, row)]).transposed()])
}

#[test]
fn an_angle_that_no_score_could_be_is_evidence() {
    let found = Run::of(&turned(-0.5)).finds("", &TWO_OBJECTS[..1]);
    assert_near(&[found[0].angle], &[-0.5]);
}

#[test]
fn an_angle_that_could_be_a_score_is_left_to_the_user() {
    let run = Run::of(&turned(0.5));
    let refusal = run.refusal("");
    for (word, angle) in [("yolov8", 0.0), ("yolov8-obb", 0.5)] {
        let found = run.finds(&advice(&refusal, word), &TWO_OBJECTS[..1]);
        assert_near(&[found[0].angle], &[angle]);
    }
}

#[test]
fn labels_that_settle_a_tie_say_so() {
    let run = Run::of(&turned(0.5)).labelled(2);
    let warning = run.load("").unwrap().warnings().concat();
    assert_mentions(&warning, &["only because the label file has 2 names"]);
    let found = run.finds(&advice(&warning, "yolov8-obb"), &TWO_OBJECTS[..1]);
    assert_near(&[found[0].angle], &[0.5]);
}

#[test]
fn keypoints_are_not_classes() {
    let row = joined::<56>(&[
        &centred(TWO_OBJECTS[0].2),
        &[0.9],
        &[150.0, 90.0, 0.5].repeat(17),
    ]);
    let run = Run::of(&Export::new([
        Output::rows("output0", 8400, &[(5, row)]).transposed()
    ]));
    assert_eq!(
        run.finds("", &[(0, 0.9, TWO_OBJECTS[0].2)])[0]
            .keypoints
            .len(),
        17
    );
}

#[test]
fn a_two_class_rt_detr_is_not_taken_for_finished_boxes() {
    let row = |it: Object| joined::<6>(&[&fractions(centred(it.2)), &scores(it)[1..]]);
    let large = (1, 0.9, [10.0, 10.0, 600.0, 600.0]);
    let export = Export::new([Output::rows("output0", 300, &[(0, row(large))])]);
    let ultralytics = [
        ("stride", "32"),
        ("names", "['a', 'b']"),
        ("head", "RTDETRDecoder"),
    ];
    let objects = Export::new([Output::rows(
        "output0",
        300,
        &[0, 1].map(|it| (it, row(TWO_OBJECTS[it]))),
    )]);
    let expected = TWO_OBJECTS.map(|(class, score, corners)| (class - 1, score, corners));
    Run::of(&objects).finds("", &expected);
    Run::of(&objects.described(&ultralytics)).finds("", &expected);
    assert_mentions(
        &Run::of(&export).refusal("decoder=end-to-end"),
        &["decoder=end-to-end"],
    );
}

#[test]
fn a_few_unranked_rows_may_or_may_not_await_nms() {
    let rows = candidates::<6>("output", 300, |it| joined(&[&it.2, &[it.1, it.0 as f32]]));
    let run = Run::of(&Export::new([rows]));
    let refusal = run.refusal("");
    run.finds(&advice(&refusal, "rows"), &TWO_OBJECTS);
    assert_eq!(
        run.result(&advice(&refusal, "end-to-end")).objects().len(),
        3
    );
}

/// YOLOv8's shape, with each box and score written in another way.
fn varied(write: fn([f32; 4]) -> [f32; 4], score: fn(f32) -> f32) -> Run {
    let row = |it: Object| joined(&[&write(it.2), &scores(it).map(score)]);
    Run::of(&Export::new([
        candidates::<7>("output0", 8400, row).transposed()
    ]))
}

#[test]
fn an_export_that_departs_from_its_family_gets_the_key_for_that() {
    for (run, key) in [
        (
            varied(|it| fractions(centred(it)), |it| it),
            "box-units=fractions",
        ),
        (varied(centred, logit), "activation=sigmoid"),
    ] {
        run.finds(&advice(&run.refusal(""), key), &TWO_OBJECTS);
        // With the decoder named there is no trial run, so the first picture brings the error.
        let line = advice(&run.refusal("decoder=yolov8"), key);
        run.finds(&format!("decoder=yolov8 {line}"), &TWO_OBJECTS);
    }
}

#[test]
fn values_that_cannot_be_right_are_never_results() {
    let pixels = Export::new([
        candidates("logits", 100, |it| scores(it).map(logit)),
        candidates("dets", 100, |it| centred(it.2)),
    ]);
    let wide = candidates::<56>("output0", 8400, |it| {
        joined(&[&centred(it.2), &[it.1], &[0.01; 51]])
    });
    let decoded = Output::rows("output", 8400, &[(9, [500.0, 500.0, 3.0, 3.0, 1.0, 0.9])]);
    let two_classes = final_rows::<6>("output0", |it| joined(&[&it.2, &[it.1, 0.25]]));
    for (export, keys, cause) in [
        (pixels, "decoder=rf-detr", "box-units=pixels"),
        (Export::new([decoded]), "decoder=yolox", "in pixels already"),
        (
            Export::new([wide.transposed()]),
            "decoder=yolov8-pose",
            "scores of classes",
        ),
        (
            Export::new([two_classes]),
            "decoder=end-to-end",
            "not a whole number",
        ),
    ] {
        assert_mentions(&Run::of(&export).refusal(keys), &[cause]);
    }
}

#[test]
fn other_kinds_of_model_are_not_read_as_ours() {
    let noise = |index: usize| (index as f32 * 12.9898).sin();
    for output in [
        // An embedding, a backbone's features, a raw YOLO head and a picture that is enlarged.
        Output::filled("output", &[512], noise),
        Output::filled("output", &[256, 2, 2], noise),
        Output::filled("output", &[255, 4, 4], noise),
        Output::filled("output", &[3, 128, 128], |it| noise(it).abs()),
        // The coordinates of 68 points.
        Output::filled("output", &[136], |it| 32.0 + 30.0 * noise(it)),
    ] {
        let run = Run::of(&Export::new([output]).sized(64, 64));
        let result = run.load("").and_then(|model| run.infer_with(&model));
        if let Err(refusal) = result {
            let line = advice(&refusal.to_string(), "raw");
            assert!(run.result(&line).output("output").is_some());
        } else if let Ok(found) = result {
            let is_misread = found.segmentation().is_some()
                || found.attributes().len() + found.objects().len() > 0;
            assert!(!is_misread, "{found:?}");
        }
    }
}

#[test]
fn auto_takes_over_from_a_parser_that_cannot_be_had() {
    let run = Run::of(&yolov8());
    for parser in ["NvDsInferParseYolo", "ParseMine"] {
        let keys = format!(
            "onnx-file=model.onnx backend=cpu num-detected-classes=3 custom-lib-path=absent.so parse-bbox-func-name={parser}"
        );
        let refusal = Model::from_config(run.folder.config("a.txt", &[&keys]))
            .err()
            .unwrap();
        assert_mentions(&refusal.to_string(), &["decoder=auto"]);
        let model =
            Model::from_config(run.folder.config("a.txt", &[&keys, "decoder=auto"])).unwrap();
        assert_objects(run.infer_with(&model).unwrap().objects(), &TWO_OBJECTS);
    }
}

#[test]
fn each_key_without_an_effect_brings_one_warning() {
    let classifier = Export::new([Output::vector("output", &[0.1, 0.7, 0.2])]).sized(64, 64);
    let for_detectors = [
        "cluster-mode=2",
        "class-agnostic-nms=1",
        "box-units=pixels",
        "[class-attrs-all] pre-cluster-threshold=0.9",
    ];
    let for_others = [
        "classifier-threshold=0.95",
        "classifier-softmax=0",
        "segmentation-threshold=0.5",
        "keypoint-shape=17;3",
        "score-columns=4",
        "operate-on-class-ids=1",
        "decoder=yolov8 network-type=1",
        "[class-attrs-1] eps=0.2",
    ];
    for (export, lines, objects) in [
        (classifier, &for_detectors[..], &[][..]),
        (yolov8(), &for_others, &TWO_OBJECTS),
    ] {
        let run = Run::of(&export);
        for line in lines {
            let keys = ["onnx-file=model.onnx backend=cpu decoder=auto", line];
            let keys = if line.starts_with("decoder") {
                ["onnx-file=model.onnx backend=cpu", line]
            } else {
                keys
            };
            let model = Model::from_config(run.folder.config("a.txt", &keys)).unwrap();
            let key = line.rsplit(' ').next().unwrap().split('=').next().unwrap();
            assert!(
                matches!(model.warnings(), [only] if only.contains(&format!("{key}: has no effect"))),
                "{line}: {:?}",
                model.warnings()
            );
            assert_objects(run.infer_with(&model).unwrap().objects(), objects);
        }
    }
}
