//! Compiled parsers, from `tests/libraries/parsers.cpp`.

use std::process::Command;
use std::sync::LazyLock;

use crate::description::config::NetworkType;

use super::*;

/// Built for DeepStream 9, built for earlier releases, and each taken for the other.
static LIBRARIES: LazyLock<[Arc<CustomLibrary>; 4]> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let [new, old] = ["WITH_ANGLE", "WITHOUT_ANGLE"].map(|define| {
        let path = folder.path().join(format!("{define}.so"));
        let mut compiler = Command::new("g++");
        compiler.args([
            "-std=c++17",
            "-shared",
            "-fPIC",
            "tests/libraries/parsers.cpp",
            "-D",
            define,
        ]);
        assert!(compiler.arg("-o").arg(&path).status().unwrap().success());
        path
    });
    [(&new, true), (&old, false), (&old, true), (&new, false)]
        .map(|(path, has_angle)| CustomLibrary::open(path, has_angle).unwrap())
});

const ROWS: [[f32; 6]; 3] = [
    [40.0, 20.0, 60.0, 60.0, 0.9, 2.0],
    [41.0, 20.0, 61.0, 60.0, 0.8, 2.0],
    [0.0, 0.0, 10.0, 10.0, 0.5, 0.0],
];

fn parser(kind: NetworkType, function: &str) -> Case {
    let mut case = Case::parsed_by(function, [by_row("output", &ROWS)]);
    (case.library, case.library_absent) = (Some(LIBRARIES[0].clone()), false);
    case.with(|config| {
        config.network_type = kind;
        config.mask_func = Some(function.into());
        config.classifier_func = Some(function.into());
        config.segmentation_func = Some(function.into());
    })
}

fn detector(function: &str) -> Case {
    parser(NetworkType::Detector, function)
}

#[test]
fn objects_of_either_size_are_clustered() {
    for library in &LIBRARIES[..2] {
        let case = Case {
            library: Some(library.clone()),
            ..detector("ParseRows")
        }
        .with(|config| config.cluster_mode = Some(ClusterMode::Nms));
        case.finds(&[
            (0, 0.5, [0.0, 0.0, 10.0, 10.0]),
            (2, 0.9, [40.0, 20.0, 20.0, 40.0]),
        ]);
        assert!(case.warnings().is_empty());
    }
}

#[test]
fn a_library_for_another_release_is_noticed_at_any_number_of_objects() {
    for count in 1..=42 {
        let rows = vec![[0.0, 0.0, 10.0, 10.0, 0.5, 0.0]; count];
        for (library, fits) in LIBRARIES.iter().zip([true, true, false, false]) {
            let case = Case {
                library: Some(library.clone()),
                outputs: vec![by_row("output", &rows)],
                ..detector("ParseRows")
            };
            if fits {
                assert_eq!(case.detections().len(), count);
            } else {
                case.fails_with(&["ParseRows", "another DeepStream release"]);
            }
        }
    }
}

#[test]
fn an_angle_counts_if_it_is_the_models_own_or_on_request() {
    let angle = |case: &Case| (case.detections()[0].angle, case.counts().doubtful_angles);
    let told = |case: &Case, zero| {
        let mut case = case.clone();
        case.config.zero_parser_angle = Some(zero);
        angle(&case)
    };
    let oriented = |function| Case {
        outputs: vec![by_row(
            "output",
            &[[40.0, 20.0, 60.0, 60.0, 0.9, 2.0, -0.25]],
        )],
        ..detector(function)
    };
    assert_eq!(angle(&oriented("ParseOriented")), (-0.25, 0));
    assert_eq!(told(&oriented("ParseOriented"), true), (0.0, 0));
    assert_eq!(angle(&oriented("ParseTilted")), (0.0, 1));
    assert_eq!(angle(&detector("ParseTilted")), (0.0, 3));
    assert_eq!(told(&detector("ParseTilted"), false), (0.5, 0));
}

#[test]
fn a_parser_gets_layers_network_and_thresholds() {
    detector("ThrowArguments")
        .with(|config| config.classes.all.post_threshold = 0.7)
        .fails_with(&["threw: output 0 2 3 18 0 200 100 20 70."]);
}

#[test]
fn wild_objects_are_counted_and_dropped() {
    let case = detector("ParseWild");
    case.finds(&[(0, 0.9, [1.0, 2.0, 3.0, 4.0])]);
    assert_eq!(
        case.counts(),
        Counts {
            non_finite: 3,
            unknown_class: 2,
            ..Counts::default()
        }
    );
}

#[test]
fn every_kind_of_parser_can_fail_throw_or_be_missing() {
    use NetworkType::*;
    for kind in [Detector, InstanceSegmentation, Classifier, Segmentation] {
        parser(kind, "Fail").fails_with(&["Fail returned false", "[3, 6]"]);
        parser(kind, "Throw").fails_with(&["the parser gave up"]);
        parser(kind, "ThrowNumber").fails_with(&["unknown type"]);
        parser(kind, "Absent").fails_with(&["no symbol Absent"]);
    }
}

#[test]
fn a_file_that_is_no_library_is_an_error() {
    let file = text_file("not a library");
    let message = CustomLibrary::open(file.path(), true).unwrap_err().message;
    assert!(message.contains("custom-lib-path") && message.contains(file.path().to_str().unwrap()));
    // The loader's path has this one.
    assert!(CustomLibrary::open(Path::new("libc.so.6"), true).is_err());
}

#[test]
fn calls_take_turns() {
    let case = detector("ParseAlone");
    let decoder = case.decoder();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!((0..10).all(|_| case.run(&decoder).is_ok())));
        }
    });
}

#[test]
fn device_pointers_replace_the_host_copy() {
    let mut case = detector("ParseRows");
    let (infos, library) = (case.infos(), case.library.clone());
    let decoder = Decoder::new(
        &case.config,
        case.config.model(&infos, NETWORK, Default::default()),
        library,
        None,
        true,
        &mut Vec::new(),
    )
    .unwrap();
    assert!(!decoder.needs_host() && case.decoder().needs_host());
    // Host memory serves as the device's, since this parser reads it on the CPU.
    let memory = std::mem::replace(&mut case.outputs[0].host, aligned(&[]));
    case.outputs[0].device = memory.as_ptr() as u64;
    assert_eq!(detections(case.run(&decoder).unwrap().0).len(), 3);
}

#[test]
fn a_mask_is_passed_on_as_it_is_unless_clipping_cuts_its_box() {
    let mut case = parser(NetworkType::InstanceSegmentation, "ParseMasks")
        .with(|config| (config.classes.all.topk, config.segmentation_threshold) = (Some(1), 0.25));
    case.mapping.transform.offset = [45.0, 0.0];
    let mask = |case: &Case| {
        let mask = case.detections().pop().unwrap().mask.unwrap();
        (mask.width, mask.height, mask.threshold, mask.values)
    };
    assert_eq!(mask(&case), (3, 2, 0.25, [1.0, 0.0, 0.0].repeat(2)));
    let points = case
        .clone()
        .with(|config| config.mask_func = Some("ParsePoints".into()));
    assert_eq!(mask(&points), (3, 1, 0.25, vec![50.0, 30.0, 0.5]));
    assert_eq!(
        mask(&case.with(|config| config.clip_boxes = false)),
        (4, 2, 0.25, [1.0, 1.0, 0.0, 0.0].repeat(2))
    );
}

#[test]
fn masks_and_labels_are_freed() {
    let mebibytes = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let size = status
            .lines()
            .find_map(|line| line.strip_prefix("VmSize:"))
            .unwrap();
        size.trim_end_matches("kB").trim().parse::<i64>().unwrap() / 1024
    };
    let masks = |function| {
        parser(NetworkType::InstanceSegmentation, function)
            .with(|config| config.classes.all.topk = Some(1))
    };
    let labels = parser(NetworkType::Classifier, "ParseAttributes");
    for (case, parses) in [
        (masks("ParseHeavyMasks"), true),
        (masks("ThrowAfterHeavyMasks"), false),
        (labels, true),
    ] {
        let (decoder, before) = (case.decoder(), mebibytes());
        // A leak takes at least 64 MiB a call, which dwarfs what other tests take meanwhile.
        for _ in 0..200 {
            assert_eq!(case.run(&decoder).is_ok(), parses);
        }
        assert!(mebibytes() - before < 100 * 64, "{}", decoder.describe());
    }
}

#[test]
fn the_label_file_names_what_a_classifier_parser_leaves_open() {
    let labels = text_file("red;green\nno;no\n");
    let mut case = parser(NetworkType::Classifier, "ParseAttributes")
        .with(|config| config.label_file = Some(labels.path().into()));
    case.outputs = vec![tensor("scores", &[2], &[0.25, 0.75])];
    let found = case.classification();
    let names: Vec<_> = found
        .attributes
        .iter()
        .map(|it| it.label.as_deref())
        .collect();
    assert_eq!(names, [Some("green"), Some("own")]);
    assert_eq!(found.description, "a description from the parser green ");
    assert_eq!(
        case.with(|config| config.classifier_threshold = 0.8)
            .classification(),
        Classification::default()
    );
}

#[test]
fn attributes_without_a_description_or_labels_are_kept() {
    let found = parser(NetworkType::Classifier, "ParseTersely").classification();
    assert_eq!(found.description, "own 7 ");
}

#[test]
fn a_segmentation_parser_lends_its_probabilities() {
    let mut case = parser(NetworkType::Segmentation, "ParseClassMap")
        .with(|config| (config.num_classes, config.segmentation_threshold) = (2, 0.5));
    case.network = NetworkSize {
        width: 3,
        height: 1,
        channels: 3,
    };
    case.outputs = vec![tensor(
        "scores",
        &[2, 1, 3],
        &[0.9, 0.1, 0.6, 0.1, 0.9, 0.4],
    )];
    let found = case.segmentation();
    assert_eq!(
        (found.width, found.height, &*found.class_map),
        (3, 1, &[1, 0, 1][..])
    );
    assert_eq!(found.probabilities, Some(case.outputs[0].host.cast()));
    // The output is too small to hold them for three classes.
    assert_eq!(
        case.with(|config| config.num_classes = 3)
            .segmentation()
            .probabilities,
        None
    );
}

#[test]
fn the_initialiser_fills_a_whole_batch() {
    let input = |data_type| (typed("sizes", data_type, &[2], &[0.0; 2]).info, Vec::new());
    let mut inputs = [input(DataType::I64)];
    assert!(
        LIBRARIES[0]
            .initialise_inputs(&mut inputs, NETWORK, 2)
            .unwrap()
    );
    assert_eq!(
        bytemuck::pod_collect_to_vec::<_, i64>(&inputs[0].1),
        [200, 100, 200, 100]
    );
    let refused = LIBRARIES[0].initialise_inputs(&mut [input(DataType::U8)], NETWORK, 2);
    assert!(
        refused
            .unwrap_err()
            .message
            .contains("NvDsInferInitializeInputLayers returned false")
    );
}
