//! Exports of each family give their right results, or a refusal whose advice works.

mod boxes;
mod classes;
mod described_rows;
mod faces_and_poses;
mod inputs;
mod look_alikes;
mod maps_and_vectors;
mod onnx;
mod text;

use gstrsinfer::{Detection, Error, Inference, Item, Model, Picture};

use crate::support::backend::{Backend, twins};
use crate::support::folder::Folder;
use crate::support::rig::assert_mentions;
use onnx::{Export, Output};

/// A class, a confidence and corners.
type Object = (u32, f32, [f32; 4]);

const TWO_OBJECTS: [Object; 2] = [
    (1, 0.9, [100.0, 60.0, 260.0, 300.0]),
    (2, 0.8, [400.0, 320.0, 560.0, 400.0]),
];

/// The colour of the picture that a run sees.
const COLOUR: [u8; 3] = [204, 102, 51];

/// An export in a folder, to run as `model=` does.
struct Run {
    folder: Folder,
    size: [usize; 2],
    backend: Backend,
    labels: Option<String>,
}

impl Run {
    fn of(export: &Export) -> Self {
        let folder = Folder::empty();
        folder.write("model.onnx", export.to_bytes());
        Self {
            folder,
            size: export.size,
            backend: Backend::Cpu,
            labels: None,
        }
    }

    fn on(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// With a label file of so many names.
    fn labelled(mut self, count: usize) -> Self {
        let names: String = (0..count).map(|class| format!("class{class}\n")).collect();
        self.labels = Some(self.folder.write("labels.txt", names));
        self
    }

    /// On a picture of another size than the network's.
    fn seeing(self, width: usize, height: usize) -> Self {
        Self {
            size: [width, height],
            ..self
        }
    }

    /// Each word of `keys` is a line of a config.
    fn load(&self, keys: &str) -> Result<Model, Error> {
        let backend = if self.backend == Backend::Gpu {
            "tensorrt"
        } else {
            "cpu"
        };
        let mut all = vec![("backend", backend), ("engine-cache", "0")];
        all.extend(self.labels.as_deref().map(|it| ("labelfile-path", it)));
        all.extend(
            keys.split_whitespace()
                .map(|it| it.split_once('=').unwrap()),
        );
        Model::from_file(self.folder.path("model.onnx"), &all)
    }

    fn infer_with(&self, model: &Model) -> Result<Inference, Error> {
        let [width, height] = self.size;
        let picture = Picture::rgb(width as u32, height as u32, COLOUR.repeat(width * height))?;
        Ok(model.infer(&[Item::whole(&picture)])?.remove(0))
    }

    /// It must come without a warning.
    #[track_caller]
    fn result(&self, keys: &str) -> Inference {
        let model = self.load(keys).unwrap();
        assert_eq!(model.warnings(), [""; 0]);
        self.infer_with(&model).unwrap()
    }

    #[track_caller]
    fn finds(&self, keys: &str, expected: &[Object]) -> Vec<Detection> {
        let found = self.result(keys).objects().to_vec();
        assert_objects(&found, expected);
        found
    }

    /// The message with which loading or inferring fails.
    #[track_caller]
    fn refusal(&self, keys: &str) -> String {
        let result = self.load(keys).and_then(|model| self.infer_with(&model));
        result.expect_err("it gave results").to_string()
    }
}

/// The lines that a message offers, in backticks, and that mention `word`.
#[track_caller]
fn advice(message: &str, word: &str) -> String {
    let mut offers = message.split('`').skip(1).step_by(2);
    let found = offers.find(|offer| offer.contains('=') && offer.contains(word));
    found
        .unwrap_or_else(|| panic!("no advice has {word:?}: {message}"))
        .into()
}

#[track_caller]
fn assert_near(found: &[f32], expected: &[f32]) {
    let is_near = |(a, b): (&f32, &f32)| (a - b).abs() < 0.01;
    let are_near = found.len() == expected.len() && found.iter().zip(expected).all(is_near);
    assert!(are_near, "found {found:?}, expected {expected:?}");
}

#[track_caller]
fn assert_objects(found: &[Detection], expected: &[Object]) {
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, &(class_id, confidence, corners)) in found.iter().zip(expected) {
        let rect = found.rect;
        assert_eq!(found.class_id, class_id, "{found:?}");
        assert_near(&[found.confidence], &[confidence]);
        assert_near(
            &[
                rect.left,
                rect.top,
                rect.left + rect.width,
                rect.top + rect.height,
            ],
            &corners,
        );
    }
}

/// The two objects and a weaker copy of the first, each as `row` writes it, among rows of zeros.
fn candidates<const N: usize>(
    name: &str,
    count: usize,
    row: impl Fn(Object) -> [f32; N],
) -> Output {
    let weaker = (1, 0.7, [104.0, 60.0, 264.0, 300.0]);
    let rows = [
        (7, weaker),
        (30, TWO_OBJECTS[0]),
        (count - 1, TWO_OBJECTS[1]),
    ];
    Output::rows(name, count, &rows.map(|(at, object)| (at, row(object))))
}

/// The two objects, each as `row` writes it, and then rows of zeros.
fn final_rows<const N: usize>(name: &str, row: impl Fn(Object) -> [f32; N]) -> Output {
    Output::rows(name, 100, &[0, 1].map(|at| (at, row(TWO_OBJECTS[at]))))
}

fn centred([left, top, right, bottom]: [f32; 4]) -> [f32; 4] {
    [
        (left + right) / 2.0,
        (top + bottom) / 2.0,
        right - left,
        bottom - top,
    ]
}

fn fractions(values: [f32; 4]) -> [f32; 4] {
    values.map(|value| value / 640.0)
}

/// Of three classes.
fn scores((class, confidence, _): Object) -> [f32; 3] {
    [0, 1, 2].map(|it| if it == class { confidence } else { 0.0 })
}

fn joined<const N: usize>(parts: &[&[f32]]) -> [f32; N] {
    parts.concat().try_into().unwrap()
}

fn logit(probability: f32) -> f32 {
    (probability / (1.0 - probability)).ln().max(-20.0)
}

fn yolov8() -> Export {
    let rows = candidates::<7>("output0", 8400, |it| joined(&[&centred(it.2), &scores(it)]));
    Export::new([rows.transposed()])
}
