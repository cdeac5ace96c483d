//! Lines of text are found as turned boxes, and read with a dictionary.

use std::f32::consts::FRAC_PI_2;

use super::*;

twins!(
    paddleocr_and_crnn_read_a_line,
    lines_are_found_as_turned_boxes
);

const DICTIONARY: &str = "0123456789abcdefghijklmnopqrstuvwxyz";
/// A `-` is a blank.
const STEPS: &str = "hh-ee-ll-ll-oo-44-22";

/// The dictionary's index at each step.
fn symbol_at(step: usize) -> Option<usize> {
    DICTIONARY.find(STEPS.chars().nth(step)?)
}

/// Logits with the blank first.
fn logits(name: &str, steps: usize, symbols: usize) -> Output {
    Output::filled(name, &[steps, symbols], |index| {
        let best = symbol_at(index / symbols).map_or(0, |it| it + 1);
        if index % symbols == best { 9.0 } else { 0.0 }
    })
}

fn reader(export: Export) -> Run {
    let mut run = Run::of(&export);
    let lines: String = DICTIONARY.chars().map(|it| format!("{it}\r\n")).collect();
    run.labels = Some(run.folder.write("dictionary.txt", lines));
    run
}

#[track_caller]
fn assert_reads(run: &Run, keys: &str, confidence: f32) {
    let result = run.result(keys);
    let [text] = result.attributes() else {
        panic!("{result:?}");
    };
    assert_eq!(text.label.as_deref(), Some("hello42"));
    assert_near(&[text.confidence], &[confidence]);
}

fn paddleocr_and_crnn_read_a_line(backend: Backend) {
    let paddle = Export::new([logits("softmax_11.tmp_0", 40, 38).ending("Softmax")]);
    assert_reads(
        &reader(paddle.sized(320, 48).trained()).on(backend),
        "",
        0.995,
    );
    let crnn = Export::new([logits("output", 24, 37).steps_first()]);
    assert_reads(&reader(crnn.sized(100, 32)).on(backend), "", 0.995);
}

#[test]
fn lprnet_has_its_blank_last() {
    let best = |step| symbol_at(step).unwrap_or(36);
    let chosen = Export::new([
        Output::filled("tf_op_layer_ArgMax", &[24], |step| best(step) as f32).of_type(onnx::INT64),
        Output::filled("tf_op_layer_Max", &[24], |_| 0.9),
    ]);
    assert_reads(&reader(chosen.sized(96, 48)), "", 0.9);

    let score = |index: usize| {
        if index % 37 == best(index / 37) {
            9.0
        } else {
            0.0
        }
    };
    let by_symbol = Export::new([Output::filled("output", &[20, 37], score).transposed()]);
    let run = reader(by_symbol.sized(94, 24));
    assert_mentions(
        &run.refusal("decoder=ctc ctc-blank=last"),
        &["candidate-axis"],
    );
    assert_reads(&run, "decoder=ctc candidate-axis=last", 0.995);
}

#[test]
fn the_dictionary_may_be_in_the_model_and_must_fit() {
    let export = Export::new([logits("output", 24, 37)]).sized(100, 32);
    assert_mentions(
        &Run::of(&export).refusal(""),
        &["needs the model's dictionary"],
    );
    assert_mentions(
        &Run::of(&export).labelled(30).refusal(""),
        &["30 characters", "37 symbols"],
    );
    let lines = String::from_iter(DICTIONARY.chars().map(|it| format!("{it}\n")));
    assert_reads(
        &Run::of(&export.described(&[("character", lines.leak())])),
        "",
        0.995,
    );
}

#[test]
fn a_reader_without_ctcs_steps_is_left_to_the_user() {
    let run = reader(Export::new([logits("output", 26, 37)]).sized(128, 32));
    assert_reads(&run, &advice(&run.refusal(""), "ctc"), 0.995);
}

/// A map of 160x160 with a core of this centre, size and angle.
fn core_of_text(centre: [f32; 2], size: [f32; 2], angle: f32) -> Export {
    let (sin, cos) = angle.sin_cos();
    let value = |index: usize| {
        let x = (index % 160) as f32 + 0.5 - centre[0];
        let y = (index / 160) as f32 + 0.5 - centre[1];
        let is_along = (x * cos + y * sin).abs() < size[0] / 2.0;
        let is_across = (y * cos - x * sin).abs() < size[1] / 2.0;
        if is_along && is_across { 0.9 } else { 0.05 }
    };
    Export::new([Output::filled("sigmoid_0.tmp_0", &[1, 160, 160], value)]).sized(160, 160)
}

fn lines_are_found_as_turned_boxes(backend: Backend) {
    for angle in [0.0, -0.4, FRAC_PI_2] {
        let run = Run::of(&core_of_text([80.0, 70.0], [100.0, 12.0], angle)).on(backend);
        let result = run.seeing(320, 320).result("decoder=db-text");
        let [line] = result.objects() else {
            panic!("{result:?}");
        };
        assert_eq!(line.label.as_deref(), Some("text"));
        assert_near(&[line.angle, line.confidence], &[angle, 0.9]);
        // The core grows by 1.5 times its area over its perimeter on each side.
        let rect = line.rect;
        let found = [
            rect.left + rect.width / 2.0,
            rect.top + rect.height / 2.0,
            rect.width,
            rect.height,
        ];
        crate::support::colours::assert_near(&found, &[160.0, 140.0, 230.0, 54.0], 2.5);
    }
}

#[test]
fn paddles_planes_may_be_text_or_a_mask() {
    let run = Run::of(&core_of_text([80.0, 70.0], [100.0, 12.0], 0.0));
    let refusal = run.refusal("");
    assert_eq!(run.result(&advice(&refusal, "db-text")).objects().len(), 1);
    assert!(
        run.result(&advice(&refusal, "mask"))
            .segmentation()
            .is_some()
    );
}
