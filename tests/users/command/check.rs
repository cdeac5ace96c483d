//! `rsinfer check`.

use crate::support::folder::Folder;

const ROWS: &str = "onnx-file=spots.onnx num-detected-classes=3 backend=cpu";

#[test]
fn config_only_opens_no_other_file_and_names_the_nearest_key() {
    let folder = Folder::empty();
    let keys =
        "onnx-file=absent.onnx labelfile-path=absent.txt num-detected-classes=3 batch-sise=2";
    folder.config("config.txt", &[keys]);
    let outcome = folder.rsinfer("check --config-only config.txt").succeeded();
    outcome
        .prints("config.txt:5: ")
        .prints("did you mean batch-size?")
        .prints("config.txt is valid");
}

#[test]
fn config_only_refuses_a_bad_value_and_keys_that_disagree() {
    let folder = Folder::empty();
    for (keys, cause) in [
        ("batch-size=many", "config.txt:2: batch-size"),
        ("network-type=0", "needs num-detected-classes"),
    ] {
        folder.config("config.txt", &[keys]);
        folder
            .rsinfer("check --config-only config.txt")
            .failed(cause);
    }
    let absent = folder.rsinfer("check --config-only absent.txt");
    absent.failed("cannot read the config file 'absent.txt'");
}

#[test]
fn every_missing_file_and_symbol_is_named_at_once() {
    let folder = Folder::new();
    folder.write("empty.txt", "");
    let files = "onnx-file=absent.onnx labelfile-path=empty.txt model-engine-file=later.engine";
    let parser = "num-detected-classes=3 custom-lib-path=absent.so parse-bbox-func-name=Mine";
    folder.config("config.txt", &[files, parser]);
    let outcome = (folder.rsinfer("check config.txt"))
        .failed("absent.onnx: No such file")
        .tells("empty.txt: it is empty")
        .tells("Mine has no built-in equivalent")
        .prints("later.engine");
    assert!(!outcome.stderr.contains("later.engine"));
}

#[test]
fn a_custom_parser_is_looked_up_and_tried() {
    let folder = Folder::new();
    folder.add_parsers();
    let check = |function| {
        let parser = format!("custom-lib-path=parsers.so parse-bbox-func-name={function}");
        folder.config("config.txt", &[ROWS, &parser]);
        folder.rsinfer("check config.txt")
    };
    let misspelt = check("Thorw").failed("has no symbol Thorw");
    assert!(!misspelt.stdout.contains("Backend"), "it loaded the model");
    check("Throw")
        .failed("the parser gave up")
        .prints("Throw is in the library");
}

#[test]
fn it_shows_tensors_preprocessing_and_a_trial() {
    let folder = Folder::new();
    let options = "--backend cpu --bgr --scale 1 --mean 28,-72,28 --std 2,2,4 --letterbox";
    (folder.rsinfer(&format!("check means.onnx {options}")))
        .succeeded()
        .prints("'input' fp32 [3, 8, 8]")
        .prints("8x8 BGR NCHW fp32; centred and padded with 114")
        .prints("minus 28/-72/28, divided by 2/2/4")
        .prints("decoder classifier")
        .prints("'output' from 25 to 100")
        .prints("passed");
}

#[test]
fn a_model_that_takes_ready_tensors_gets_zeros() {
    let folder = Folder::new();
    let keys = "onnx-file=means.onnx network-type=100 input-tensor-from-meta=1 backend=cpu";
    folder.config("config.txt", &[keys]);
    let outcome = folder.rsinfer("check config.txt").succeeded();
    outcome.prints("'output' from 0 to 0");
}

#[test]
fn outputs_that_are_not_numbers_fail_the_trial() {
    let outcome =
        Folder::new().rsinfer("check spots.onnx --decoder rows --backend cpu --scale 3e38");
    outcome.failed("are NaN");
}

#[test]
fn options_that_do_not_fit_are_refused() {
    let folder = Folder::new();
    folder.config("config.txt", &[ROWS]);
    for (line, cause) in [
        ("check", "name a model"),
        ("check config.txt --keys lane=2", "did you mean lanes?"),
        ("check means.onnx --model spots.onnx", "not both"),
        ("check means.onnx --config-only", "needs a config"),
        (
            "check means.onnx --std 0,0,0",
            "error: input-std: every value",
        ),
        (
            "check spots-16x16.onnx --backend cpu",
            "`decoder=end-to-end`",
        ),
    ] {
        folder.rsinfer(line).failed(cause);
    }
}
