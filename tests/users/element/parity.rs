//! nvinfer's configs, as they are, against the results recorded from nvinfer.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::support::backend::Backend;
use crate::support::folder::{Folder, in_reference, in_repository};
use crate::support::nvds::{self, Frame, Object};
use crate::support::rig::Rig;

const SYNTHETIC: &str = "tests/data/parity";
const SHOP_FRAME_BYTES: usize = 1920 * 1080 * 3 / 2;

#[derive(Deserialize)]
struct Case {
    frames: String,
    width: u32,
    height: u32,
    batch: usize,
    buffers: usize,
}

/// Frames 0, 30, ... 210 of the shop clip as NV12. `RSINFER_SHOP_FRAMES` names a file of them,
/// for machines without libav.
static SHOP: LazyLock<Vec<u8>> = LazyLock::new(|| {
    if let Some(file) = std::env::var_os("RSINFER_SHOP_FRAMES") {
        return fs::read(in_repository(file)).unwrap();
    }
    let clip = in_reference("media/shop-1080p-h265.mp4");
    let rest = "! qtdemux ! h265parse ! avdec_h265 ! videoconvert ! video/x-raw,format=NV12 \
                ! identity eos-after=212 ! fdsink";
    let mut decoder = Command::new("gst-launch-1.0")
        .args(["-q", "filesrc", &format!("location={}", clip.display())])
        .args(rest.split_whitespace())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut pixels = decoder.stdout.take().unwrap();
    let (mut frame, mut kept) = (vec![0; SHOP_FRAME_BYTES], Vec::new());
    for number in 0..=210 {
        std::io::Read::read_exact(&mut pixels, &mut frame).unwrap();
        if number % 30 == 0 {
            kept.extend(&frame);
        }
    }
    std::io::copy(&mut pixels, &mut std::io::sink()).unwrap();
    assert!(decoder.wait().unwrap().success());
    kept
});

/// Runs a case from a copy of its files, and gives what was found and what was recorded.
fn run(backend: Backend, cases: &Path, name: &str) -> [Vec<Value>; 2] {
    let folder = Folder::empty();
    folder.copy_files(&cases.join(name), "parity/case");
    folder.copy_files(&cases.join("models"), "parity/models");
    if name == "shop-people" {
        folder.copy_files(&in_reference("models"), "models");
    }
    let text = |file| fs::read_to_string(cases.join(name).join(file));
    let case: Case = serde_json::from_str(&text("case.json").unwrap()).unwrap();
    let objects = text("objects.txt").unwrap_or_default();
    let objects: Vec<_> = objects.lines().map(Object::parse).collect();
    let pixels = match &case.frames[..] {
        "shop" if name.starts_with("detect-") => vec![128; SHOP_FRAME_BYTES],
        "shop" => SHOP.clone(),
        file => fs::read(cases.join(file)).unwrap(),
    };
    let frames = pixels.chunks((case.width * case.height * 3 / 2) as usize);
    let mut frames = (frames.map(|pixels| Frame::nv12(case.width, case.height, pixels))).cycle();

    let config = folder.path("parity/case/config.txt");
    let mut rig = Rig::around(backend.element(&[("config-file-path", &config)]))
        .playing(&nvds::caps("NV12", case.width, case.height));
    for number in 0..case.buffers {
        let batch: Vec<_> = frames.by_ref().take(case.batch).collect();
        let buffer = backend.surfaces(&batch).batch(number as i32);
        for slot in 0..case.batch {
            nvds::add_objects(&buffer, slot, &objects);
        }
        rig.push(buffer);
    }
    let found = (0..case.buffers).flat_map(|_| nvds::read(&rig.pull()));
    let recorded = text("expected.jsonl").unwrap();
    let recorded = recorded
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    [found.collect(), recorded.collect()]
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Compares two results. `path` ends in the field that they are part of, and `levels` is how far
/// the values of tensors may differ.
fn compare(path: &str, found: &Value, recorded: &Value, levels: f64) {
    match (found, recorded) {
        (Value::Object(found), Value::Object(recorded)) => {
            let [ours, theirs] = [found, recorded].map(|map| Vec::from_iter(map.keys()));
            assert_eq!(ours, theirs, "{path}");
            for (key, value) in recorded {
                compare(&format!("{path}.{key}"), &found[key], value, levels);
            }
        }
        (Value::Array(found), Value::Array(recorded)) => {
            assert_eq!(found.len(), recorded.len(), "the length of {path}");
            let pairs = found.iter().zip(recorded);
            if path.ends_with(".class_map") {
                let same = pairs.filter(|(ours, theirs)| ours == theirs).count();
                return assert!(same * 100 >= recorded.len() * 98, "{path}: {same} equal");
            }
            for (index, (ours, theirs)) in pairs.enumerate() {
                compare(&format!("{path}[{index}]"), ours, theirs, levels);
            }
        }
        (Value::Number(_), Value::Number(_)) => {
            let tolerance = match path.rsplit(['.']).next().unwrap().split('[').next() {
                Some("output") => levels,
                Some("box" | "prob") => 0.01,
                Some("confidence") => 1e-5,
                _ => 0.0,
            };
            let is_near = (number(found) - number(recorded)).abs() <= tolerance;
            assert!(is_near, "{path} is {found}, not {recorded}");
        }
        _ => assert_eq!(found, recorded, "{path}"),
    }
}

fn check(backend: Backend, cases: &Path, name: &str, levels: u8) {
    let [found, recorded] = run(backend, cases, &name.replace('_', "-"));
    compare("frames", &found.into(), &recorded.into(), levels.into());
}

/// A case, and by how many levels its input tensors may differ.
macro_rules! synthetic {
    ($($name:ident: $levels:literal,)+) => {
        $(fn $name(backend: Backend) {
            check(backend, &in_repository(SYNTHETIC), stringify!($name), $levels);
        })+
        crate::support::backend::twins!($($name),+);

        #[test]
        fn every_recorded_case_is_run() {
            let entries = fs::read_dir(in_repository(SYNTHETIC)).unwrap().map(Result::unwrap);
            let cases = entries.filter(|entry| entry.path().join("case.json").exists());
            assert_eq!(cases.count(), [$(stringify!($name)),+].len());
        }
    };
}

synthetic! {
    classify_cached: 0,
    classify_primary: 0,
    classify_secondary: 0,
    detect_class_attrs: 0,
    detect_default_cluster: 0,
    detect_detectnet: 0,
    detect_interval: 0,
    detect_letterbox: 0,
    detect_letterbox_cropped: 0,
    detect_nms: 0,
    detect_secondary: 0,
    detect_unclustered: 0,
    input_bgr_offsets: 1,
    input_bilinear: 5,
    input_crops: 1,
    input_crops_letterbox: 5,
    input_cubic: 2,
    input_default: 1,
    input_grey: 1,
    input_lanczos: 3,
    input_nhwc: 1,
    input_padded: 1,
    input_super: 2,
    input_unscaled: 1,
    segment: 0,
}

fn input_from_1080p(backend: Backend) {
    check(backend, &in_reference("parity"), "input-from-1080p", 5);
}

fn input_letterbox(backend: Backend) {
    check(backend, &in_reference("parity"), "input-letterbox", 1);
}

/// Nine in ten objects of each side have a twin on the other. Those at the threshold need none.
fn shop_people(backend: Backend) {
    let [found, recorded] = run(backend, &in_reference("parity"), "shop-people");
    assert_eq!(found.len(), recorded.len());
    let is_twin = |a: &Value, b: &Value| {
        let is_near = |a, b, tolerance| (number(a) - number(b)).abs() <= tolerance;
        let mut sides = list(&a["box"]).iter().zip(list(&b["box"]));
        (a["class_id"] == b["class_id"] && a["label"] == b["label"])
            && is_near(&a["confidence"], &b["confidence"], 0.02)
            && sides.all(|(a, b)| is_near(a, b, 8.0))
    };
    for (these, those) in [(&found, &recorded), (&recorded, &found)] {
        let (mut certain, mut matched) = (0, 0);
        for (this, that) in these.iter().zip(those) {
            for key in ["buffer", "slot", "infer_done"] {
                assert_eq!(this[key], that[key]);
            }
            let objects = list(&this["objects"]).iter();
            for object in objects.filter(|object| number(&object["confidence"]) >= 0.52) {
                let mut others = list(&that["objects"]).iter();
                certain += 1;
                matched += usize::from(others.any(|other| is_twin(object, other)));
            }
        }
        assert!(certain > 20, "only {certain} objects");
        assert!(matched * 10 >= certain * 9, "{matched} of {certain}");
    }
}

macro_rules! reference_twins {
    ($($name:ident),+) => {$(
        mod $name {
            #[test]
            #[ignore = "needs the reference data"]
            fn reference_cpu() {
                super::$name(super::Backend::Cpu);
            }

            #[test]
            #[ignore = "needs the reference data, a GPU, TensorRT and libnvbufsurface"]
            fn gpu_reference_twin() {
                super::$name(super::Backend::Gpu);
            }
        }
    )+};
}

reference_twins!(input_from_1080p, input_letterbox, shop_people);
