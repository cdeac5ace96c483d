//! The syntax and limits of YAML files.

use crate::description::config::Config;

use crate::description::config::tests::{YAML, assert_fails, assert_warns, clean, parse, property};

#[test]
fn lists_and_booleans_may_be_written_either_way() {
    let ini = clean(property(
        "offsets=1;2;3\noutput-tensor-meta=1\noutput-blob-names=a;b\nonnx-file=m.onnx",
    ));
    for (offsets, flag, names) in [
        ("1;2;3", "1", "a;b"),
        ("1;2;3; # note", "2", "'a;b;'"),
        ("[1, 2.0, 3]", "true", "[a, b]"),
        ("\n    - 1\n    - 2\n    - 3", "Yes", "\n    - a\n    - b"),
    ] {
        let text = format!(
            "\u{feff}---\nproperty:\n  offsets: {offsets}\n  output-tensor-meta: {flag}\n  \
             output-blob-names: {names}\n  onnx-file: \"m.onnx\"\n  mean-file:\n"
        );
        assert_eq!(clean(parse(YAML, &text)), ini, "{text}");
        assert_eq!(clean(parse(YAML, &text.replace('\n', "\r\n"))), ini);
    }
}

#[test]
fn aliases_share_values_and_groups() {
    let text = "property: {num-detected-classes: &n 3}\n\
                class-attrs-0: &shared {topk: *n}\nclass-attrs-2: *shared\n";
    let classes = clean(parse(YAML, text)).decode.classes;
    let topk = [0, 1, 2].map(|class| classes.get(class).topk);
    assert_eq!(topk, [Some(3), None, Some(3)]);
}

#[test]
fn older_keys_are_ignored_as_nvinfer_ignores_them() {
    for (text, warning) in [
        ("property:\n  is-classifier: 1", "use network-type"),
        (
            "property:\nclass-attrs-all:\n  threshold: 0.9",
            ":3: threshold: ignored in YAML",
        ),
        ("property:\nbatch-size: 2", "stands outside its group"),
    ] {
        assert_eq!(assert_warns(parse(YAML, text), warning), Config::default());
    }
}

#[test]
fn faults_are_named_with_their_line() {
    for (text, fault) in [
        ("property:\n  a: 1\n b: [", "a.yml:3: bad YAML"),
        ("property:\n  batch-size: [1]", ":2: batch-size: takes a"),
        ("property:\n  offsets: {a: 1}", ":2: offsets: takes a list"),
        ("property:\n  batch-size=1", ":1: 'property' must hold"),
        ("property: &a {b: *a}", "inside its own anchor"),
        ("[property]", "has no 'property:' group"),
        ("# nothing", "has no 'property:' group"),
    ] {
        assert_fails(parse(YAML, text), fault);
    }
}

#[test]
fn nesting_is_bounded() {
    let nested = |depth| format!("property:\nx: {}{}", "[".repeat(depth), "]".repeat(depth));
    clean(parse(YAML, &nested(31)));
    assert_fails(parse(YAML, &nested(32)), "nested over 32 deep");
    assert_fails(parse(YAML, &"- ".repeat(400_000)), "nested over 32 deep");
    assert_fails(parse(YAML, &nested(400_000)), "YAML");

    let chain = (1..20_000).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1));
    let text = format!("a0: &a0 x\n{}", chain.collect::<String>());
    assert_fails(parse(YAML, &text), "nested over 32 deep");
}

#[test]
fn aliases_cannot_multiply_without_bound() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10));
    let text = format!("a0: &a0 x\n{}", (1..20).map(level).collect::<String>());
    assert_fails(parse(YAML, &text), "aliases expand to over 2 MiB");
}
