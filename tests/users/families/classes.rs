//! A classifier's confidences are probabilities, whatever its output holds.

use super::*;

twins!(logits_are_found_by_a_trial_run);

fn classifier(output: Output) -> Run {
    Run::of(&Export::new([output]).sized(64, 64))
}

#[track_caller]
fn assert_classes(run: &Run, keys: &str, expected: &[(u32, f32)]) {
    let result = run.result(keys);
    let (classes, confidences): (Vec<_>, Vec<_>) = expected.iter().copied().unzip();
    let found = result.attributes();
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.class_id)), classes);
    assert_near(
        &Vec::from_iter(found.iter().map(|it| it.confidence)),
        &confidences,
    );
}

fn logits_are_found_by_a_trial_run(backend: Backend) {
    let run = classifier(Output::vector("output", &[-2.0, 6.0, 4.0]))
        .on(backend)
        .labelled(3);
    assert_classes(&run, "", &[(1, 0.88)]);
    assert_classes(&run, "decoder=classifier", &[(1, 0.88)]);
}

#[test]
fn negative_scores_have_a_winner() {
    let negative = Output::vector("output", &[0.1f32, 0.8, 0.1].map(|it| it.ln() - 3.0));
    for output in [
        negative.clone(),
        negative.clone().ending("LogSoftmax"),
        negative.ending("Softmax"),
    ] {
        assert_classes(&classifier(output), "", &[(1, 0.8)]);
    }
}

#[test]
fn the_keys_keep_scores_as_they_are() {
    let run = classifier(Output::vector("output", &[-2.0, 6.0, 4.0]));
    for keys in ["activation=none", "classifier-softmax=0"] {
        assert_classes(&run, keys, &[(1, 6.0)]);
    }
}

#[test]
fn sigmoids_give_every_label_that_holds() {
    let logits = Output::vector("output", &[0.9, 0.1, 0.7, 0.8, 0.4].map(logit));
    let all = [(0, 0.9), (3, 0.8), (2, 0.7)];
    let run = classifier(logits.clone().ending("Sigmoid")).labelled(5);
    assert_classes(&run, "", &all);
    assert_classes(&run, "classifier-threshold=0.75", &all[..2]);
    assert_classes(&run, "classifier-top-k=2", &all[..2]);
    assert_classes(&run, "classifier-multi-label=0", &all[..1]);
    assert_classes(&classifier(logits), "activation=sigmoid", &all);
}

#[test]
fn the_best_classes_come_in_order() {
    let run = classifier(Output::vector("output", &[0.1, 0.5, 0.05, 0.35]));
    assert_classes(&run, "classifier-top-k=3", &[(1, 0.5), (3, 0.35), (0, 0.1)]);
    assert_classes(
        &run,
        "classifier-top-k=9 classifier-threshold=0.2",
        &[(1, 0.5), (3, 0.35)],
    );
}

#[test]
fn one_sigmoid_is_one_label_or_a_choice_of_two() {
    let single =
        |probability| classifier(Output::vector("output", &[logit(probability)]).ending("Sigmoid"));
    assert_classes(&single(0.8).labelled(1), "", &[(0, 0.8)]);
    assert_classes(&single(0.3).labelled(1), "", &[]);
    assert_classes(&single(0.8).labelled(2), "", &[(1, 0.8)]);
    assert_classes(&single(0.3).labelled(2), "", &[(0, 0.7)]);
}

#[test]
fn one_number_may_be_no_logit() {
    let run = classifier(Output::vector("output", &[logit(0.8)]));
    assert_classes(&run, &advice(&run.refusal(""), "classifier"), &[(0, 0.8)]);
}

#[test]
fn logits_that_the_trial_run_missed_are_an_error() {
    // The trial's picture has about half of full red, and ours has 0.8.
    let run = classifier(Output::vector("output", &[-4.5, 0.2]).probing(0, 10.0));
    let refusal = run.refusal("");
    assert_mentions(&refusal, &["no probability"]);
    assert_classes(&run, &advice(&refusal, "softmax"), &[(0, 0.964)]);
}
