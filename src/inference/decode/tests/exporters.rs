//! Real exporters' graphs and post-processing, from the folders that `tools/exporters` writes.

use std::f32::consts::PI;
use std::path::PathBuf;

use crate::description::config::Config;
use crate::description::model_file::read_onnx;
use crate::inference::preprocess::Preprocessor;
use crate::stream::attach::{self, FrameResults};
use crate::values::overlap::rotated_iou;
use serde::Deserialize;

use super::*;

#[derive(Deserialize)]
struct Recording {
    frame: [u32; 2],
    network: u32,
    outputs: Vec<(String, Vec<usize>)>,
    layout: String,
    threshold: f32,
    iou: f32,
    labels: Vec<String>,
    objects: Vec<Object>,
}

#[derive(Debug, Deserialize)]
struct Object {
    class_id: u32,
    confidence: f32,
    corners: Vec<f32>,
    angle: f32,
    keypoints: Vec<[f32; 3]>,
    mask_file: Option<PathBuf>,
}

/// Sets up as `model=` does, with nothing but the graph and the thresholds.
fn load(folder: &Path) -> (Case, Recording) {
    let read = |name: String| std::fs::read(folder.join(name)).expect("run `make test-exporters`");
    let recording: Recording = serde_json::from_slice(&read("case.json".into())).unwrap();
    let model = folder.join("model.onnx");
    let mut config = Config::for_model(&model);
    config.decode.model_labels.clone_from(&recording.labels);
    assert_eq!(
        config.adopt(&read_onnx(&model).unwrap().metadata, None),
        [""; 0]
    );
    config.decode.classes.all.pre_threshold = recording.threshold;
    config.decode.classes.all.nms_iou = Some(recording.iou);

    let side = recording.network as usize;
    let input = TensorInfo {
        name: "images".into(),
        data_type: DataType::F32,
        dims: vec![3, side, side],
        binding: 0,
        most_rows: None,
    };
    let preprocessor = Preprocessor::new(&config.input, &input, |_| Ok(None)).unwrap();
    let outputs = recording
        .outputs
        .iter()
        .enumerate()
        .map(|(index, (name, dims))| {
            tensor(
                name,
                dims,
                &bytemuck::pod_collect_to_vec(&read(format!("{index}.bin"))),
            )
        });
    let mut case = Case {
        config: config.decode,
        network: preprocessor.network(),
        mapping: preprocessor.place(recording.frame, None).unwrap().mapping(),
        ..Case::new(None, outputs.collect::<Vec<_>>())
    };
    case.config = case.resolved(&mut Vec::new()).unwrap();
    assert_eq!(case.config.layout.unwrap().to_string(), recording.layout);
    (case, recording)
}

fn check(name: &str) {
    let folder = Path::new(".deps/exporters").join(name);
    let (case, recording) = load(&folder);
    if let Decoded::Classification(found) = case.decoded() {
        let (found, expected) = (&found.attributes[0], &recording.objects[0]);
        assert_eq!(found.class_id, expected.class_id);
        return assert_close(&[found.confidence], &[expected.confidence], 1e-5);
    }

    let frame = recording.frame.map(|side| side as f32);
    let clip = |value: f32, axis: usize| value.clamp(0.0, frame[axis % 2]);
    let mut found = case.detections();
    if let Ok(picture) = std::fs::read(folder.join("picture.rgb")) {
        assert_the_element_finds(&found, &folder, &recording, picture);
    }
    let (mut compared, mut pixels, mut agreeing) = (0, 0, 0);
    for expected in &recording.objects {
        // The exporters report objects in the padding too.
        let mut corners: [f32; 4] = expected.corners[..].try_into().unwrap();
        if !recording.layout.ends_with("obb") {
            corners = [0, 1, 2, 3].map(|axis| clip(corners[axis], axis));
        } else if misses_the_frame(expected, recording.frame) {
            continue;
        }
        if corners[0] >= corners[2] || corners[1] >= corners[3] {
            continue;
        }
        let position = found
            .iter()
            .position(|found| is_same(found, expected, corners));
        let found =
            found.remove(position.unwrap_or_else(|| panic!("{expected:?} is not in {found:#?}")));
        assert_eq!(
            found.label.as_deref(),
            Some(["ant", "bee", "cat", "dog", "eel"][found.class_id as usize])
        );
        let points = found
            .keypoints
            .iter()
            .map(|it| [clip(it.x, 0), clip(it.y, 1), it.confidence]);
        assert_close(
            points.collect::<Vec<_>>().as_flattened(),
            expected.keypoints.as_flattened(),
            0.01,
        );
        if let Some(file) = &expected.mask_file {
            let mask = std::fs::read(folder.join(file)).unwrap();
            let verdicts = mask_agreement(&found, &mask, recording.frame[0] as usize);
            pixels += verdicts.len();
            agreeing += verdicts.iter().filter(|&&same| same).count();
        }
        compared += 1;
    }
    assert!(
        compared >= 5 && found.is_empty(),
        "{compared} matched, and these did not: {found:#?}"
    );
    println!("{name}: {compared} objects; {agreeing} of {pixels} mask cells agree");
    assert!(agreeing * 100 >= pixels * 95 && (pixels > 0) == name.ends_with("seg"));
}

/// Runs the graph on the picture, so that preprocessing from the metadata counts too.
fn assert_the_element_finds(
    expected: &[Detection],
    folder: &Path,
    recording: &Recording,
    picture: Vec<u8>,
) {
    static INIT: std::sync::Once = std::sync::Once::new();
    INIT.call_once(|| {
        gst::init().unwrap();
        crate::plugin_register_static().unwrap();
    });
    let (model, [width, height]) = (folder.join("model.onnx"), recording.frame);
    let mut harness = gst_check::Harness::new_parse(&format!(
        "rsinfer backend=cpu model={} threshold={} nms-iou-threshold={}",
        model.display(),
        recording.threshold,
        recording.iou
    ));
    harness.set_src_caps_str(&format!(
        "video/x-raw,format=RGB,width={width},height={height},framerate=0/1"
    ));
    let buffer = harness.push_and_pull(gst::Buffer::from_slice(picture));
    let found = FrameResults::of(&buffer.unwrap()).unwrap().objects;
    assert_eq!(found.len(), expected.len());
    for expected in expected {
        let is_close = |found: &attach::Object| {
            let mut sides = sides(found.rect).into_iter().zip(sides(expected.rect));
            found.label == expected.label
                && (found.confidence - expected.confidence).abs() < 1e-3
                && sides.all(|(a, b)| (a - b).abs() < 0.5)
        };
        assert!(found.iter().any(is_close), "{:?} is missing", expected.rect);
    }
}

fn misses_the_frame(turned: &Object, frame: [u32; 2]) -> bool {
    let [left, top, right, bottom] = turned.corners[..].try_into().unwrap();
    let rect = Rect::new(left, top, right - left, bottom - top);
    rotated_iou(&rect, turned.angle, &Rect::whole(frame), 0.0) == 0.0
}

fn is_same(found: &Detection, expected: &Object, corners: [f32; 4]) -> bool {
    let [left, top, width, height] = sides(found.rect);
    let turn = (found.angle - expected.angle).rem_euclid(2.0 * PI);
    let ours = [left, top, left + width, top + height];
    found.class_id == expected.class_id
        && (found.confidence - expected.confidence).abs() < 1e-5
        && turn.min(2.0 * PI - turn) < 1e-4
        && ours
            .iter()
            .zip(corners)
            .all(|(ours, theirs)| (ours - theirs).abs() < 0.01)
}

/// For each cell of our mask, whether the pixel at its centre agrees.
fn mask_agreement(found: &Detection, expected: &[u8], frame_width: usize) -> Vec<bool> {
    let (mask, rect) = (found.mask.as_ref().unwrap(), found.rect);
    let cells = (0..).zip(&mask.values).map(|(index, &value)| {
        let x = rect.left + ((index % mask.width) as f32 + 0.5) / mask.width as f32 * rect.width;
        let y = rect.top + ((index / mask.width) as f32 + 0.5) / mask.height as f32 * rect.height;
        (value > mask.threshold) == (expected[y as usize * frame_width + x as usize] == 1)
    });
    cells.collect()
}

macro_rules! cases {
    ($($test:ident: $folder:literal,)+) => {$(
        #[test]
        #[ignore = "needs the models that `make test-exporters` writes"]
        fn $test() {
            check($folder);
        }
    )+};
}

cases! {
    exporters_yolo11: "yolo11",
    exporters_yolo11_nms: "yolo11-nms",
    exporters_yolo11_seg: "yolo11-seg",
    exporters_yolo11_pose: "yolo11-pose",
    exporters_yolo11_obb: "yolo11-obb",
    exporters_yolo11_cls: "yolo11-cls",
    exporters_yolov10: "yolov10",
    exporters_yolo26: "yolo26",
    exporters_yolo26_seg: "yolo26-seg",
    exporters_yolo26_pose: "yolo26-pose",
    exporters_yolo26_obb: "yolo26-obb",
    exporters_rtdetr: "rtdetr",
    exporters_hf_detr: "hf-detr",
    exporters_hf_rt_detr: "hf-rt-detr",
    exporters_hf_d_fine: "hf-d-fine",
    exporters_rf_detr: "rf-detr",
    exporters_rf_detr_seg: "rf-detr-seg",
}
