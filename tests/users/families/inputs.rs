//! A model gets the preprocessing of its training, or a refusal with the lines to add.

use super::*;

/// What red comes to under ImageNet's normalisation.
const IMAGENET_RED: f32 = (0.8 - 0.485) / 0.229;

/// A transformer whose one object moves right by ten pixels for each unit of its first channel.
fn transformer(names: [&str; 2], idle: [f32; 3]) -> Export {
    let logit = |index: usize| if index == 0 { 20.0 } else { idle[index % 3] };
    let boxes = Output::filled(names[1], &[100, 4], |it| [0.5, 0.5, 0.1, 0.1][it % 4]);
    Export::new([
        Output::filled(names[0], &[100, 3], logit),
        boxes.probing(0, 10.0 / 640.0),
    ])
}

#[track_caller]
fn first_channel(run: &Run, keys: &str) -> f32 {
    (run.result(keys).objects()[0].rect.left - 288.0) / 10.0
}

#[test]
fn detr_and_rf_detr_are_normalised_unless_the_config_says_otherwise() {
    let detr = transformer(["logits", "pred_boxes"], [-5.0, -5.0, 8.0]);
    for export in [detr, transformer(["labels", "dets"], [-5.0; 3])] {
        let run = Run::of(&export);
        for (keys, expected) in [
            ("", IMAGENET_RED),
            ("net-scale-factor=0.00392", IMAGENET_RED),
            ("input-mean=0;0;0", 0.8),
            ("net-scale-factor=0.01", 2.04),
            ("offsets=102;0;0", 0.4),
        ] {
            assert_near(&[first_channel(&run, keys)], &[expected]);
        }
    }
}

#[test]
fn a_transformer_whose_family_is_open_is_refused_with_both_ways() {
    let run = Run::of(&transformer(["logits", "pred_boxes"], [-5.0; 3]));
    let refusal = run.refusal("");
    assert_mentions(
        &refusal,
        &["RT-DETR", "Deformable", "preprocessor_config.json"],
    );
    assert_near(
        &[first_channel(&run, &advice(&refusal, "input-mean=0;0;0"))],
        &[0.8],
    );
    assert_near(
        &[first_channel(&run, &advice(&refusal, "input-std"))],
        &[IMAGENET_RED],
    );
}

#[test]
fn a_preprocessor_config_beside_the_model_settles_it() {
    let run = Run::of(&transformer(["logits", "pred_boxes"], [-5.0; 3]));
    let terms = r#""image_mean": [0.5, 0.4, 0.3], "image_std": 0.25"#;
    for (more, keys, expected) in [
        (r#""do_normalize": true"#, "", 1.2),
        (r#""do_normalize": false"#, "", 0.8),
        (r#""rescale_factor": 0.01"#, "", 6.16),
        (
            r#""do_normalize": false, "do_flip_channel_order": true"#,
            "",
            0.2,
        ),
        (r#""do_normalize": true"#, "offsets=102;0;0", 0.4),
    ] {
        run.folder
            .write("preprocessor_config.json", format!("{{{terms}, {more}}}"));
        assert_near(&[first_channel(&run, keys)], &[expected]);
    }
    run.folder.write("preprocessor_config.json", "{");
    assert_mentions(&run.refusal(""), &["how its input is normalised"]);
    let model = run.load("input-mean=0;0;0").unwrap();
    assert_mentions(
        &model.warnings().concat(),
        &["preprocessor_config.json", "ignored"],
    );
}

#[test]
fn the_models_own_metadata_wins_over_a_file_beside_it() {
    let export = transformer(["logits", "pred_boxes"], [-5.0; 3]);
    let run = Run::of(&export.described(&[("rsinfer.net-scale-factor", "0.003921569")]));
    run.folder.write(
        "preprocessor_config.json",
        r#"{"image_mean": 9, "image_std": 9}"#,
    );
    assert_near(&[first_channel(&run, "")], &[0.8]);
}

#[test]
fn a_trained_classifier_without_a_word_of_its_input_is_refused() {
    let output = Output::vector("output", &[0.0, 0.0]).probing(0, 1.0);
    let run = Run::of(
        &Export::new([output.ending("Softmax")])
            .sized(64, 64)
            .trained(),
    );
    let refusal = run.refusal("");
    for (word, red) in [("0.485", IMAGENET_RED), ("0;0;0", 0.8), ("0.5;0.5", 0.6)] {
        let confidence = run.result(&advice(&refusal, word)).attributes()[0].confidence;
        assert_near(&[logit(confidence)], &[red]);
    }
}

#[test]
fn yolox_takes_bgr_levels_padded_at_the_bottom() {
    let row = [2.0, 2.0, 0.0, 0.0, 1.0, 0.0];
    let output = Output::rows("output", 8400, &[(0, row)]).probing(5, 0.01);
    let run = Run::of(&Export::new([output])).seeing(1280, 640);
    let blue_and_padding = (51.0 + 114.0) / 2.0;
    run.finds(
        "decoder=yolox",
        &[(0, blue_and_padding / 100.0, [24.0, 24.0, 40.0, 40.0])],
    );
}
