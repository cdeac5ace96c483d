//! `rsinfer eval`. tests/python/ compares its figures with pycocotools'.

use serde_json::{Value, json};

use super::{Outcome, SPOTS};
use crate::support::colours::{BLUE, GREEN, RED};
use crate::support::folder::Folder;

const CLASSIFIER: &str =
    "--model means.onnx --decoder classifier --scale 0.003 --labels spot-labels.txt --backend cpu";

impl Folder {
    fn eval(&self, line: &str) -> Outcome {
        self.rsinfer(&format!("eval {line} --json figures.json"))
    }

    fn figures(&self, run: usize) -> Value {
        self.json("figures.json")[0]["runs"][run].clone()
    }

    fn by_class(&self, figure: &str) -> Value {
        let classes = self.figures(0)["classes"].as_array().unwrap().clone();
        classes
            .iter()
            .map(|it| json!([it["name"], it[figure]]))
            .collect()
    }
}

/// The detector is right about red and green. Blue's box overlaps the truth by two thirds.
fn annotations() -> Value {
    let image = |id, name| json!({"id": id, "file_name": name, "width": 96, "height": 64});
    let object =
        |image, class, bounds| json!({"image_id": image, "category_id": class, "bbox": bounds});
    json!({
        "images": [image(3, "r.png"), image(1, "g.png"), image(2, "b.png")],
        "categories": [{"id": 7, "name": "Red"}, {"id": 5, "name": "green"}, {"id": 9, "name": "blue"}],
        "annotations": [object(3, 7, [0, 0, 48, 16]), object(1, 5, [0, 16, 48, 16]), object(2, 9, [0, 32, 72, 16])],
    })
}

fn with_pictures(place: &str) -> Folder {
    let folder = Folder::new();
    for (name, colour) in [("r", RED), ("g", GREEN), ("b", BLUE)] {
        folder.paint(&format!("{place}/{name}.png"), colour);
    }
    folder
}

fn with_coco() -> Folder {
    let folder = with_pictures("coco/val2017");
    folder.write(COCO, annotations().to_string());
    folder
}

const COCO: &str = "coco/annotations/instances_val2017.json";

#[test]
fn cocos_classes_are_paired_by_name() {
    let folder = with_coco();
    let saved_on_windows = format!("\u{feff}{:#}", annotations()).replace('\n', "\r\n");
    folder.write(COCO, saved_on_windows);
    let outcome = folder.eval(&format!("{COCO} {SPOTS} --detections found.json"));
    outcome.succeeded().prints("0.8000").prints("3 pictures");
    assert_eq!(
        folder.by_class("AP"),
        json!([["green", 1.0], ["Red", 1.0], ["blue", 0.4]])
    );
    assert_eq!(folder.figures(0)["mAP50"], 1.0);
    let first = &folder.json("found.json")[0][0];
    assert_eq!(
        json!([first["image_id"], first["category_id"]]),
        json!([1, 5])
    );
}

#[test]
fn classes_that_may_be_paired_in_two_ways_are_not_guessed() {
    let folder = with_coco();
    let nameless = format!("{COCO} {}", SPOTS.replace("--labels spot-labels.txt", ""));
    folder.eval(&nameless).failed("--match-classes order");
    folder
        .eval(&format!("{nameless} --match-classes order"))
        .succeeded();
    assert_eq!(
        folder.by_class("AP50"),
        json!([["green", 0.0], ["Red", 0.0], ["blue", 1.0]])
    );

    folder.write(COCO, annotations().to_string().replace("blue", "azure"));
    folder
        .eval(&format!("{COCO} {SPOTS}"))
        .failed("no class of these names: azure");
    folder
        .eval(&format!("{COCO} {SPOTS} --match-classes name"))
        .succeeded();
    assert_eq!(folder.by_class("AP50")[2], json!(["azure", 0.0]));
}

#[test]
fn a_bad_picture_is_left_out_aloud_and_no_output_overwrites_the_data() {
    let folder = with_coco();
    folder
        .rsinfer(&format!("eval {COCO} {SPOTS} -j {COCO}"))
        .failed("would overwrite the data set");
    folder.write("coco/val2017/r.png", "no picture");
    image::RgbImage::new(64, 96)
        .save(folder.path("coco/val2017/g.png"))
        .unwrap();
    let outcome = folder
        .eval(&format!("{COCO} {SPOTS}"))
        .failed("2 of the pictures");
    outcome
        .tells("r.png")
        .tells("it is 64x96, but its boxes are for 96x64");
    assert_eq!(folder.by_class("AP"), json!([["blue", 0.4]]));
}

#[test]
fn an_interval_leaves_out_no_picture() {
    let folder = with_coco();
    let outcome = folder.eval(&format!("{COCO} {SPOTS} --against --keys=interval=4"));
    outcome
        .succeeded()
        .prints("the same results on every picture");
}

#[test]
fn a_filter_that_changes_nothing_says_what_it_lacks() {
    let folder = with_coco();
    let outcome = folder.eval(&format!("{COCO} {SPOTS} --against --keys=scaling-filter=0"));
    (outcome.succeeded())
        .tells("has no effect without sampling=nvinfer")
        .prints("the same results on every picture");
}

#[test]
fn cocos_boxes_in_shares_are_refused_and_not_scored_as_misses() {
    let folder = with_coco();
    let mut annotations = annotations();
    for object in annotations["annotations"].as_array_mut().unwrap() {
        object["bbox"] = json!([0, 0.25, 0.5, 0.25]);
    }
    folder.write(COCO, annotations.to_string());
    folder
        .eval(&format!("{COCO} {SPOTS}"))
        .failed("COCO's are in pixels");
}

fn with_yolo() -> Folder {
    let folder = with_pictures("set/valid/images");
    folder.paint("set/valid/images/background.png", [0; 3]);
    folder.write(
        "set/valid/labels/r.txt",
        "\u{feff}0 0.25 0.125 0.5 0.25\r\n\r\n",
    );
    folder.write("set/valid/labels/g.txt", "1 0 0.25 0.5 0.25 0.25 0.5");
    folder.write("set/valid/labels/b.txt", "2.0\t0.375 0.625 0.75 0.25 \n");
    folder.write("set/valid/labels/background.txt", "");
    folder
}

#[test]
fn yolos_data_sets_are_read_as_tools_write_them() {
    let folder = with_yolo();
    folder.write(
        "set/val.txt",
        "./valid/images/r.png\r\n./valid/images/g.png\r\nvalid/images/b.png",
    );
    for description in [
        "val: ../valid/images\nnc: 3\nnames: ['red', 'green', 'blue']",
        "\u{feff}path: /elsewhere\r\nval: [valid/images]\r\nnames:\r\n  0: red\r\n  2: blue\r\n  1: green\r\n",
        "path: .\nval: val.txt\nnames: {0: red, 1: green, 2: blue, 3: no, 4: 7}",
    ] {
        folder.write("set/data.yaml", description);
        folder.eval(&format!("set {SPOTS}")).succeeded();
        assert_eq!(
            folder.by_class("AP"),
            json!([["red", 1.0], ["green", 1.0], ["blue", 0.4]])
        );
    }
    folder
        .eval(&format!("set/valid {SPOTS}"))
        .failed("kpt_shape decides");
    folder.write("set/valid/labels/g.txt", "1 0.25 0.375 0.5 0.25");
    folder
        .eval(&format!("set/valid {SPOTS}"))
        .succeeded()
        .prints("0.8000");
}

#[test]
fn a_bad_label_is_named_with_its_line() {
    let folder = with_yolo();
    folder.write(
        "set/data.yaml",
        "val: valid/images\nnames: [red, green, blue]",
    );
    for (line, cause) in [
        ("3 0.5 0.5 0.1 0.1", "there is no class 3"),
        ("0 24 8 48 16", "shares of the picture"),
        ("0 0,5 0,5 0,1 0,1", "'0,5' is not a number"),
        ("0 0.5 0.5 nan 0.1", "shares of the picture"),
        ("0 0.5 0.5 0.1 0.1 0.9", "it must be a class"),
    ] {
        folder.write("set/valid/labels/r.txt", format!("\r\n{line}"));
        folder
            .eval(&format!("set {SPOTS}"))
            .failed("r.txt: line 2")
            .tells(cause);
    }
}

#[test]
fn folders_give_top_1_and_a_second_setting_its_cost() {
    let folder = Folder::new();
    for (file, colour) in [
        ("red/1", RED),
        ("red/2", GREEN),
        ("Green/3", GREEN),
        ("blue/4", [0, 0, 90]),
    ] {
        folder.paint(&format!("set/{file}.png"), colour);
    }
    let outcome = folder
        .eval(&format!("set {CLASSIFIER} --against --bgr -o worst"))
        .succeeded();
    let outcome = outcome.prints("-0.5000");
    let (_, worst) = outcome.stdout.split_once("differ most").unwrap();
    let files = worst
        .lines()
        .skip(1)
        .filter_map(|line| line.split(' ').next_back());
    assert!(files.eq(["set/red/1.png", "set/blue/4.png"]), "{worst}");
    assert_eq!(
        folder.by_class("top-1"),
        json!([["Green", 1.0], ["blue", 1.0], ["red", 0.5]])
    );
    assert_eq!(folder.figures(1)["top-1"], 0.25);
    assert_eq!(folder.list("worst"), ["1-1.png", "2-4.png"]);
    assert_eq!(folder.pixels("worst/1-1.png").len(), 2 * 96 * 64);

    let same = folder.eval(&format!("set {CLASSIFIER} --against --batch-size=2"));
    same.succeeded().prints("the same results on every picture");
    folder
        .eval(&format!("set {SPOTS}"))
        .failed("the model is no classifier");
}
