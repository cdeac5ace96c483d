//! The syntax of ini files, and what is said about slips in them.

use std::path::Path;

use crate::description::config::{self, Config};
use proptest::prelude::*;

use crate::description::config::tests::{
    INI, YAML, assert_fails, assert_warns, clean, parse, property,
};

const TIDY: &str = "[property]\nnet-scale-factor=0.5\nbatch-size=4\noutput-tensor-meta=1\n\
                    offsets=1;2;3\nonnx-file=m.onnx\n";

#[test]
fn files_as_people_save_them_read_as_the_tidy_one() {
    let tidy = clean(parse(INI, TIDY));
    assert_eq!((tidy.input.scale, tidy.engine.batch_size), (0.5, 4));
    for text in [
        format!("\u{feff}{TIDY}"),
        TIDY.replace('\n', "\r\n"),
        TIDY.replace('\n', "\r# note\r"),
        TIDY.replace('\n', " \t\n\n  "),
        TIDY.replace('=', " = "),
        TIDY.trim_end().to_owned(),
        TIDY.replace("0.5", "5e-1 # a half"),
        TIDY.replace("=4", "=4#four"),
        TIDY.replace("meta=1", "meta=True # yes"),
        TIDY.replace("1;2;3", "1.0; 2; 3; # red; green"),
        TIDY.replace("[property]", "# note\n[property] # the model"),
        TIDY.replace("batch", "[tracker]\nwidth=x\n[property]\nbatch"),
    ] {
        assert_eq!(clean(parse(INI, &text)), tidy, "{text:?}");
    }
}

#[test]
fn only_values_need_be_utf8() {
    let read = |bytes| config::parse(Config::default(), bytes, Path::new(INI));
    assert_eq!(clean(read(b"# caf\xe9\n[property]\n")), Config::default());
    assert_fails(read(b"[property]\nonnx-file=caf\xe9"), ":2: onnx-file: ");
    assert_fails(read(b"\xff\xfe[\0p\0"), "not UTF-8");
}

#[test]
fn broken_lines_are_named() {
    assert_fails(property("batch-size 4"), "a.txt:2: 'batch-size 4' is not");
    assert_fails(property("\n=4"), "a.txt:3: '=4' is not");
    assert_fails(property("[a]b"), ":2: '[a]b' is not a valid [group]");
    assert_fails(property("[a"), ":2: '[a' is not a valid [group]");
    assert_fails(parse(INI, "a=1\n[property]"), ":1: 'a=1' stands before");
    assert_fails(parse(INI, "[other]\n"), "has no [property] group");
    assert_fails(parse(INI, "[primary-gie]\n"), "an application's config");
}

#[test]
fn the_last_of_a_repeated_key_wins_even_over_a_bad_value() {
    let loaded = property("batch-size=x\nbatch-size=3");
    let config = assert_warns(loaded, ":2: batch-size: ignored: line 3");
    assert_eq!(config.engine.batch_size, 3);
    clean(property("batch-size=3\nbatch-size=3"));
}

#[test]
fn an_integer_ends_at_white_space() {
    let config = assert_warns(property("interval=1 0"), "'1 0' is read as 1");
    assert_eq!(config.select.interval, 1);
}

#[test]
fn text_keeps_comments_and_quotes_and_says_so() {
    let config = assert_warns(property("classifier-type=a # b"), "comment is part");
    assert_eq!(config.output.classifier_type.unwrap(), "a # b");
    let config = assert_warns(property("classifier-type=\"a\""), "quotes are part");
    assert_eq!(config.output.classifier_type.unwrap(), "\"a\"");
}

#[test]
fn escapes_are_gkeyfiles() {
    let config = clean(property(r"output-blob-names=a\;b;c\sd;e\\f;"));
    assert_eq!(config.engine.output_blob_names, ["a;b", "c d", r"e\f"]);
    assert_fails(property(r"onnx-file=models\a.onnx"), "stray backslash");
}

#[test]
fn unknown_keys_get_the_nearest_known_one() {
    for (line, warning) in [
        ("batchsize=2", "did you mean batch-size?"),
        ("Batch_Size=2", "did you mean batch-size?"),
        ("model-colour-format=1", "did you mean model-color-format?"),
        ("topk=2", ":2: 'topk': ignored: it belongs in a class-attrs"),
        ("[class-attrs-all]\nminboxes=2", "did you mean minBoxes?"),
        ("[class-attrs-all]\ninterval=2", "belongs in the property"),
        ("[class-attr-all]\ntopk=2", "did you mean class-attrs-all"),
    ] {
        assert_eq!(assert_warns(property(line), warning), Config::default());
    }
    assert_eq!(
        property("frobnicate=1").unwrap().warnings,
        ["/configs/a.txt:2: 'frobnicate': unknown key, ignored"]
    );
}

#[test]
fn a_refusal_keeps_the_hint_about_a_slip() {
    let hint = "did you mean num-detected-classes?";
    let loaded = property("frobnicate=1\nnum-detected-clases=2").unwrap();
    let refusal = loaded.hinted(loaded.config.validate().unwrap_err()).message;
    assert!(
        refusal.contains(hint) && !refusal.contains("frobnicate"),
        "{refusal}"
    );
    assert_fails(property("num-detected-clases=2\n[class-attrs-1]"), hint);
    assert_fails(parse(INI, "[Property]\n"), "did you mean property?");
    assert_fails(
        property("onnx-file=a # b\n[class-attrs-1]"),
        "comment is part",
    );
    let odd_space = "property:\n  interval:\u{a0}1\n  gpu-id: 0";
    assert_fails(parse(YAML, odd_space), "line 2 has a no-break");
}

#[test]
fn warnings_are_bounded_in_number_and_length() {
    let lines: String = (0..5000).map(|n| format!("k{n:0100}=1\n")).collect();
    let warnings = property(&lines).unwrap().warnings;
    assert_eq!(warnings.len(), 101);
    assert!(warnings.iter().all(|warning| warning.len() < 150));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_value_loads_or_is_refused_with_its_line(
        key in "offsets|onnx-file|infer-dims|extra-inputs|output-io-formats|decoder|enable-dla",
        value in r"[-0-9a-f;:,.#é \\]{0,12}",
    ) {
        let yaml = parse(YAML, &format!("property:\n  {key}: '{value}'"));
        for result in [property(&format!("{key}={value}")), yaml] {
            if let Err(error) = result {
                let place = format!(":2: {key}: ");
                prop_assert!(error.message.contains(&place), "{}", error);
            }
        }
    }
}
