//! Random sequences of sets, swaps and restarts, against a plain model of the settings.

use gst::prelude::*;
use gstrsinfer::attach::FrameResults;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::swap::{red, swap};
use crate::support::backend::Backend::Cpu;
use crate::support::colours::*;
use crate::support::folder::Folder;
use crate::support::rig::Rig;

/// The picture's colour, and so each class's score.
const COLOUR: Colour = [102, 153, 255];
const SCORES: [f32; 3] = [0.4, 0.6, 1.0];
const FRENCH: [&str; 3] = ["rouge", "vert", "bleu"];

#[derive(Debug)]
struct File {
    name: &'static str,
    /// `None` cannot be loaded.
    is_right: Option<bool>,
    has_labels: bool,
    threshold: f32,
    unique_id: u32,
}

const fn file(
    name: &'static str,
    is_right: Option<bool>,
    has_labels: bool,
    threshold: f32,
    unique_id: u32,
) -> File {
    File {
        name,
        is_right,
        has_labels,
        threshold,
        unique_id,
    }
}

static FILES: [File; 5] = [
    file("left.txt", Some(false), true, 0.3, 1),
    file("left-bare.txt", Some(false), false, 0.5, 2),
    file("right.txt", Some(true), true, 0.7, 3),
    file("right-bare.txt", Some(true), false, 0.3, 4),
    file("broken.txt", None, true, 0.9, 5),
];

impl File {
    fn write(&self, folder: &Folder, keys: &str) {
        let model = match self.is_right {
            Some(true) => "spots-right",
            Some(false) => "spots",
            None => "absent",
        };
        let labels = if self.has_labels {
            "labelfile-path=spot-labels.txt"
        } else {
            ""
        };
        let own = format!(
            "onnx-file={model}.onnx decoder=rows net-scale-factor=0.00392157 gie-unique-id={} \
             [class-attrs-all] pre-cluster-threshold={}",
            self.unique_id, self.threshold
        );
        folder.config(self.name, &[keys, labels, &own]);
    }
}

#[derive(Clone, Debug)]
enum Step {
    Threshold(f32),
    FilterOut(Option<u32>),
    Interval(u32),
    UniqueId(u32),
    FrenchLabels,
    Swap(&'static File),
    /// The stop comes before the load, within it or after it.
    SwapAndRestart(&'static File),
    Restart,
}

fn step() -> impl Strategy<Value = Step> {
    let file = || select(Vec::from_iter(&FILES));
    prop_oneof![
        2 => select(&[-1.0, 0.1, 0.5, 0.8][..]).prop_map(Step::Threshold),
        2 => select(&[None, Some(0), Some(1)][..]).prop_map(Step::FilterOut),
        1 => (0..3u32).prop_map(Step::Interval),
        1 => (10..20u32).prop_map(Step::UniqueId),
        1 => Just(Step::FrenchLabels),
        4 => file().prop_map(Step::Swap),
        2 => file().prop_map(Step::SwapAndRestart),
        2 => Just(Step::Restart),
    ]
}

/// What the manual promises.
#[derive(Debug)]
struct Expected {
    file: &'static File,
    threshold: f32,
    filtered: Option<u32>,
    interval: u32,
    unique_id: u32,
    next_unique_id: u32,
    labels: Option<[&'static str; 3]>,
    /// Whether `labels` has been set, and waits for a swap or a restart.
    is_french_next: bool,
}

impl Expected {
    fn apply(&mut self, step: &Step) {
        match *step {
            Step::Threshold(threshold) => self.threshold = threshold,
            Step::FilterOut(class) => self.filtered = class,
            Step::Interval(interval) => self.interval = interval,
            Step::UniqueId(id) => self.next_unique_id = id,
            Step::FrenchLabels => self.is_french_next = true,
            Step::Swap(file) => self.swap(file),
            Step::SwapAndRestart(file) => {
                self.swap(file);
                self.apply(&Step::Restart);
            }
            Step::Restart => {
                self.unique_id = self.next_unique_id;
                self.take_french();
            }
        }
    }

    fn swap(&mut self, file: &'static File) {
        if file.is_right.is_none() {
            return;
        }
        let own = file.has_labels.then_some(NAMES);
        if file.is_right != self.file.is_right {
            self.labels = own;
        } else if self.labels != Some(FRENCH) {
            self.labels = own.or(self.labels);
        }
        self.file = file;
        self.take_french();
    }

    fn take_french(&mut self) {
        if self.is_french_next {
            self.labels = Some(FRENCH);
        }
        self.is_french_next = false;
    }

    /// Each object's class, label, component and side.
    fn objects(&self) -> Vec<(u32, Option<String>, u32, bool)> {
        let is_set = self.threshold >= 0.0;
        let threshold = if is_set {
            self.threshold
        } else {
            self.file.threshold
        };
        let passes = |class: &u32| SCORES[*class as usize] >= threshold;
        let classes = (0..3)
            .filter(passes)
            .filter(|class| Some(*class) != self.filtered);
        let label = |class| self.labels.map(|names| names[class as usize].to_owned());
        let is_right = self.file.is_right.unwrap();
        classes
            .map(|class| (class, label(class), self.unique_id, is_right))
            .collect()
    }
}

fn play(rig: &mut Rig, folder: &Folder, step: &Step) {
    match *step {
        Step::Threshold(threshold) => rig.element.set_property("threshold", threshold),
        Step::FilterOut(class) => rig.set("filter-out-class-ids", &id_list(class)),
        Step::Interval(interval) => rig.element.set_property("interval", interval),
        Step::UniqueId(id) => rig.element.set_property("unique-id", id),
        Step::FrenchLabels => rig.set("labels", &folder.path("french.txt")),
        Step::Swap(file) => {
            let status = swap(rig, "config-file-path", &folder.path(file.name), red);
            assert_eq!(status == 0, file.is_right.is_some());
        }
        Step::SwapAndRestart(file) => {
            rig.set("config-file-path", &folder.path(file.name));
            play(rig, folder, &Step::Restart);
        }
        Step::Restart => {
            rig.stop();
            rig.play(&caps());
            while rig.try_update().is_some() {}
        }
    }
}

fn id_list(class: Option<u32>) -> String {
    class.map(|class| format!("{class};")).unwrap_or_default()
}

fn assert_getters(element: &gst::Element, folder: &Folder, expected: &Expected) {
    let text = |name| element.property::<String>(name);
    assert_eq!(text("config-file-path"), folder.path(expected.file.name));
    assert_eq!(text("filter-out-class-ids"), id_list(expected.filtered));
    assert_eq!(element.property::<f32>("threshold"), expected.threshold);
    assert_eq!(element.property::<u32>("interval"), expected.interval);
    assert_eq!(
        element.property::<u32>("unique-id"),
        expected.next_unique_id
    );
    let label_file = match expected.labels {
        _ if expected.is_french_next => folder.path("french.txt"),
        Some(FRENCH) => folder.path("french.txt"),
        Some(_) => folder.path("spot-labels.txt"),
        None => String::new(),
    };
    assert_eq!(text("labels"), label_file);
}

/// Of any six buffers, each interval up to 2 infers a whole number.
fn assert_results(rig: &mut Rig, expected: &Expected) {
    let buffers = (0..6).map(|_| rig.process(picture(&[COLOUR])));
    let inferred: Vec<_> = buffers.filter_map(|it| FrameResults::of(&it)).collect();
    assert_eq!(inferred.len() as u32, 6 / (expected.interval + 1));
    for results in inferred {
        let objects = results.objects.iter().map(|it| {
            let label = it.label.as_deref().map(str::to_owned);
            (
                it.class_id as u32,
                label,
                it.component as u32,
                it.rect.left > 0.0,
            )
        });
        let mut objects: Vec<_> = objects.collect();
        objects.sort();
        assert_eq!(objects, expected.objects(), "{expected:?}");
    }
}

fn check(steps: &[Step], keys: &str) {
    let folder = Folder::new();
    folder.write("french.txt", FRENCH.join("\n"));
    FILES.iter().for_each(|file| file.write(&folder, keys));
    let start = || {
        let element = Cpu.element(&[("config-file-path", &folder.path(FILES[0].name))]);
        let rig = Rig::around(element).playing(&caps());
        rig.update();
        rig
    };
    let at_first = || Expected {
        file: &FILES[0],
        threshold: -1.0,
        filtered: None,
        interval: 0,
        unique_id: 1,
        next_unique_id: 1,
        labels: Some(NAMES),
        is_french_next: false,
    };
    let mut rig = start();
    let mut bystander = start();
    let mut expected = at_first();
    for step in steps {
        play(&mut rig, &folder, step);
        expected.apply(step);
        assert_getters(&rig.element, &folder, &expected);
        assert_results(&mut rig, &expected);
    }
    assert_results(&mut bystander, &at_first());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_time: 30_000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn results_and_getters_follow_the_settings(
        steps in proptest::collection::vec(step(), 1..20),
        keys in select(&["", "model-instance-id=settings batch-timeout=0"][..]),
    ) {
        check(&steps, keys);
    }
}
