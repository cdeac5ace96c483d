//! Classifiers and semantic segmentation.

use crate::description::config::{NetworkType, TensorOrder};

use super::*;

fn classifier(outputs: &[&[f32]], labels: &NamedTempFile) -> Case {
    let outputs = outputs
        .iter()
        .map(|scores| tensor("scores", &[scores.len(), 1, 1], scores));
    Case::new(None, outputs.collect::<Vec<_>>()).with(|config| {
        config.network_type = NetworkType::Classifier;
        config.label_file = Some(labels.path().into());
    })
}

#[test]
fn each_output_is_an_attribute_whose_first_maximum_wins() {
    let labels = text_file("red;green;blue\nsmall;large\nday;night\n");
    let case = classifier(&[&[0.25, 0.75, 0.75], &[0.5, 0.5], &[0.0, 2.0]], &labels);
    assert_eq!(case.classification().description, "green small night ");
    let found = case
        .with(|config| config.classifier_threshold = 0.5)
        .classification();
    let winners: Vec<_> = found
        .attributes
        .iter()
        .map(|it| (it.index, it.class_id, it.confidence))
        .collect();
    assert_eq!(winners, [(0, 1, 0.75), (2, 1, 2.0)]);
    assert_eq!(
        classifier(&[&[-1.0, 0.0]], &labels).classification(),
        Classification::default()
    );
}

#[test]
fn labels_one_per_line_serve_one_output_that_has_classes_for_them() {
    let labels = text_file("red\r\ngreen\r\nblue\r\n");
    let description =
        |outputs: &[&[f32]]| classifier(outputs, &labels).classification().description;
    assert_eq!(description(&[&[0.1, 0.2, 0.7]]), "blue ");
    assert_eq!(description(&[&[0.1, 0.7, 0.1, 0.1]]), "green ");
    assert_eq!(description(&[&[0.1, 0.1, 0.1, 0.7]]), "3 ");
    assert_eq!(
        description(&[&[0.1, 0.2, 0.7], &[0.7, 0.2, 0.1]]),
        "2 green "
    );
    let too_many = classifier(&[&[0.9, 0.1]], &labels);
    assert_eq!(too_many.classification().description, "0 ");
    assert!(matches!(&too_many.warnings()[..], [only] if only.contains("3 lines")));
}

#[test]
fn a_class_without_a_name_goes_by_its_number() {
    for dims in [&[3][..], &[1, 3], &[3, 1, 1], &[1, 1, 3]] {
        let case = Case::new(None, [tensor("scores", dims, &[0.1, 0.7, 0.2])])
            .with(|config| config.network_type = NetworkType::Classifier);
        let found = case.classification();
        assert_eq!(found.description, "1 ");
        assert_eq!(found.attributes[0].label.as_deref(), Some("1"));
        assert!(case.warnings().is_empty());
    }
    let labels = text_file("red;green;\n");
    let case = classifier(&[&[0.1, 0.2, 0.7], &[0.1, 0.9]], &labels);
    assert_eq!(case.classification().description, "2 1 ");
}

#[test]
fn softmax_turns_logits_into_a_probability() {
    let logits = typed("logits", DataType::F16, &[1, 2], &[-101.0, -100.0]);
    let case = Case::new(Layout::Classifier, [logits])
        .with(|config| config.row_keys.activation = Some(Activation::Softmax));
    assert_close(
        &[case.classification().attributes[0].confidence],
        &[0.731_058_6],
        1e-6,
    );
}

#[test]
fn a_classifier_counts_outputs_that_are_not_finite() {
    let labels = text_file("a;b\nc;d\n");
    let case = classifier(&[&[f32::NAN, 0.5], &[f32::INFINITY, 0.5]], &labels);
    assert_eq!(
        (
            case.classification().description.as_str(),
            case.counts().non_finite
        ),
        ("b ", 2)
    );
}

#[test]
fn only_tensor_output_ignores_an_unreadable_label_file() {
    let case = Case::new(None, [tensor("scores", &[2, 1, 1], &[0.0; 2])]).with(|config| {
        config.label_file = Some("/absent/labels.txt".into());
        config.num_classes = 2;
    });
    for kind in [NetworkType::Classifier, NetworkType::Segmentation] {
        case.clone()
            .with(|config| config.network_type = kind)
            .fails_with(&["/absent/labels.txt"]);
    }
    assert_eq!(
        case.with(|config| config.network_type = NetworkType::Other)
            .decoded(),
        Decoded::Unparsed
    );
}

fn segmentation(output: Tensor) -> Case {
    Case::new(None, [output]).with(|config| {
        config.network_type = NetworkType::Segmentation;
        config.num_classes = 2;
        config.segmentation_threshold = 0.5;
    })
}

#[test]
fn a_changed_threshold_can_be_restored() {
    let scores = tensor("scores", &[2, 1, 1], &[0.25, 0.75]);
    let classifier = Case::new(Layout::Classifier, [scores.clone()]);
    for case in [classifier, segmentation(scores)] {
        let decoder = case.decoder();
        let strict = ThresholdOverrides {
            score: Some(0.9),
            iou: None,
        };
        assert_ne!(case.run_with(&decoder, strict).unwrap().0, case.decoded());
        assert_eq!(case.run(&decoder).unwrap().0, case.decoded());
    }
}

#[test]
fn the_map_has_the_outputs_size_in_either_order_and_type() {
    let planes = [0.75, 0.5, 0.75, f32::NAN, 0.25, 0.5, 0.75, 1.0];
    let pixels = [0.75, 0.25, 0.5, 0.5, 0.75, 0.75, f32::NAN, 1.0];
    for data_type in [DataType::F32, DataType::F16] {
        let first = segmentation(typed("scores", data_type, &[2, 1, 4], &planes));
        let last = segmentation(typed("scores", data_type, &[1, 4, 2], &pixels))
            .with(|config| config.segmentation_order = TensorOrder::Nhwc);
        for (case, raw) in [(first, planes), (last, pixels)] {
            let found = case.segmentation();
            assert_eq!((found.width, found.height, found.classes), (4, 1, 2));
            assert_eq!(*found.class_map, [0, -1, 0, 1]);
            assert_eq!(found.probabilities.unwrap()[..3], raw[..3]);
            assert_eq!(case.counts().non_finite, 1);
        }
    }
}

#[test]
fn long_lines_of_pixels_are_whole() {
    let scores: Vec<_> = (0..2 * 2051)
        .map(|index| (index % 2051 % 3 + index / 2051) as f32 % 3.0)
        .collect();
    let found = segmentation(tensor("scores", &[2, 7, 293], &scores)).segmentation();
    assert!((found.class_map.iter().copied()).eq((0..2051).map(|pixel| i32::from(pixel % 3 != 2))));
}

#[test]
fn probabilities_are_shared_or_left_out() {
    let case = segmentation(tensor("scores", &[2, 1, 1], &[0.25, 0.75]));
    assert_eq!(
        case.segmentation().probabilities.unwrap().as_ptr().cast(),
        case.outputs[0].host.as_ptr()
    );
    assert_eq!(
        case.with(|config| config.segmentation_probabilities = false)
            .segmentation()
            .probabilities,
        None
    );
}

#[test]
fn the_segmentation_decoder_takes_negative_logits() {
    let case = segmentation(tensor("logits", &[2, 1, 1], &[-3.0, -2.0]))
        .with(|config| config.segmentation_threshold = 0.0);
    assert_eq!(*case.segmentation().class_map, [-1]);
    assert_eq!(
        *case
            .with(|config| config.layout = Some(Layout::Segmentation))
            .segmentation()
            .class_map,
        [1]
    );
}

#[test]
fn the_number_of_classes_must_match() {
    segmentation(tensor("scores", &[3, 1, 1], &[0.0; 3]))
        .fails_with(&["num-detected-classes is 2", "3 classes"]);
}

#[test]
fn class_indices_are_checked() {
    for dims in [&[2, 2][..], &[1, 2, 2], &[2, 2, 1]] {
        let output = typed("argmax", DataType::I64, dims, &[0.0, 2.0, 3.0, -7.0]);
        let case = Case::new(Layout::ClassIndices, [output]).with(|config| config.num_classes = 3);
        assert_eq!(*case.segmentation().class_map, [0, 2, -1, -1]);
        assert_eq!(case.counts().unknown_class, 2);
    }
}
