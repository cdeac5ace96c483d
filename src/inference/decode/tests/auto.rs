//! `decoder=auto`, and the errors where no decoder fits.

use crate::description::config::{NetworkType, TensorOrder};
use proptest::prelude::*;
use strum::VariantArray;

use super::*;

type Outputs<'a> = &'a [(&'a str, &'a [usize])];

fn case(outputs: Outputs, labels: usize) -> Case {
    let zeros = |&(name, dims): &(&str, &[usize])| {
        let data_type = if name == "argmax" {
            DataType::I64
        } else {
            DataType::F32
        };
        typed(name, data_type, dims, &vec![0.0; dims.iter().product()])
    };
    Case::new(Layout::Auto, outputs.iter().map(zeros).collect::<Vec<_>>())
        .with(|config| config.model_labels = vec!["name".into(); labels])
}

#[track_caller]
fn resolved(case: &Case) -> DecodeConfig {
    case.resolved(&mut Vec::new()).unwrap()
}

/// The outputs are all zeros, so the trial run tells nothing. The count is the model's own.
#[test]
fn names_shapes_and_metadata_settle_the_layout() {
    use Layout::*;
    let prototypes = ("output1", &[32, 16, 16][..]);
    let known: &[(Layout, usize, Outputs)] = &[
        (
            Detectnet,
            0,
            &[("cov", &[4, 34, 60]), ("bbox", &[16, 34, 60])],
        ),
        (Rows, 80, &[("output", &[8400, 6])]),
        (
            Rows,
            80,
            &[
                ("boxes", &[8400, 4]),
                ("scores", &[8400, 1]),
                ("classes", &[8400, 1]),
            ],
        ),
        (Yolov5, 80, &[("output0", &[6300, 85])]),
        (
            Yolov5,
            80,
            &[("output0", &[6300, 85]), ("head", &[3, 10, 10, 85])],
        ),
        (Yolov8, 80, &[("output", &[84, 484])]),
        (Yolov8, 80, &[("output0", &[84, 21])]),
        (Yolov8, 80, &[("output0", &[2100, 84])]),
        (Yolov8Seg, 0, &[("output0", &[116, 2100]), prototypes]),
        (Yolov8Pose, 1, &[("output0", &[56, 2100])]),
        (Yolov8Obb, 15, &[("output0", &[20, 2100])]),
        (
            Detr,
            91,
            &[("logits", &[100, 92]), ("pred_boxes", &[100, 4])],
        ),
        (
            RtDetr,
            0,
            &[("labels", &[300]), ("boxes", &[300, 4]), ("scores", &[300])],
        ),
        (RtDetrUltralytics, 80, &[("output0", &[300, 84])]),
        (RfDetr, 90, &[("dets", &[300, 4]), ("labels", &[300, 91])]),
        (
            RfDetr,
            80,
            &[("logits", &[300, 80]), ("pred_boxes", &[300, 4])],
        ),
        (Classifier, 0, &[("scores", &[1000])]),
        (
            Classifier,
            0,
            &[("colour", &[12, 1, 1]), ("make", &[20, 1, 1])],
        ),
        (Classifier, 10, &[("scores", &[1, 10])]),
        (Segmentation, 0, &[("scores", &[19, 50, 100])]),
        (ClassIndices, 0, &[("argmax", &[50, 100, 1])]),
    ];
    for &(layout, labels, outputs) in known {
        let config = case(outputs, labels).resolved(&mut Vec::new());
        assert_eq!(config.map(|it| it.layout), Ok(Some(layout)), "{outputs:?}");
    }
}

#[test]
fn the_layout_settles_type_classes_and_clustering() {
    let summary =
        |config: DecodeConfig| (config.network_type, config.num_classes, config.cluster_mode);
    let seg = case(&[("output0", &[116, 2100]), ("output1", &[32, 16, 16])], 0);
    assert_eq!(
        summary(resolved(&seg)),
        (
            NetworkType::InstanceSegmentation,
            80,
            Some(ClusterMode::Nms)
        )
    );
    let obb = case(&[("output0", &[300, 7])], 15)
        .with(|config| config.layout = Some(Layout::EndToEndObb));
    assert_eq!(
        summary(resolved(&obb)),
        (NetworkType::Detector, 15, Some(ClusterMode::None))
    );
    let channels_last = resolved(&case(&[("scores", &[64, 48, 19])], 19));
    assert_eq!(
        (channels_last.segmentation_order, channels_last.num_classes),
        (TensorOrder::Nhwc, 19)
    );
}

#[test]
fn ambiguous_shapes_list_the_candidates_and_the_key() {
    let rows = ["[484, 6]", "`decoder=rows`", "`decoder=end-to-end`"];
    case(&[("output", &[484, 6])], 80).fails_with(&rows);
    let grid = [
        "`decoder=yolov8`",
        "`decoder=yolov8-pose`",
        "`decoder=yolov8-obb`",
    ];
    case(&[("output0", &[84, 2100])], 0).fails_with(&grid);
    case(&[("logits", &[100, 92]), ("pred_boxes", &[100, 4])], 0)
        .fails_with(&["`decoder=detr`", "`decoder=rf-detr`"]);
}

#[test]
fn outputs_that_nothing_reads_say_what_to_do() {
    let odd = case(&[("a", &[3, 5, 7, 9])], 0);
    odd.fails_with(&["[3, 5, 7, 9]", "decoder=custom", "decoder=raw"]);
    (odd.clone()
        .with(|config| config.layout = Some(Layout::Yolov8)))
    .fails_with(&["decoder=yolov8", "[4+classes, rows]", "[3, 5, 7, 9]"]);
    let plain = odd.with(|config| config.layout = None);
    plain.fails_with(&["num-detected-classes"]);
    plain
        .with(|config| config.num_classes = 1)
        .fails_with(&["cov", "`decoder`"]);
}

#[test]
fn auto_gives_way_to_a_parser_and_to_tensors_only() {
    let rows = case(&[("output", &[484, 6])], 80);
    let parsed = rows
        .clone()
        .with(|config| config.bbox_func = Some("Parse".into()));
    assert_eq!(resolved(&parsed).layout, None);
    let unparsed = rows.with(|config| config.network_type = NetworkType::Other);
    assert_eq!(unparsed.decoded(), Decoded::Unparsed);
}

const NAMES: [&str; 8] = [
    "cov",
    "bbox",
    "labels",
    "scores",
    "generate_detections",
    "mask_fcn_logits",
    "heat",
    "dets",
];
const SIZES: [usize; 12] = [1, 1, 2, 3, 4, 4, 5, 6, 7, 8, 16, 17];

fn any_output() -> impl Strategy<Value = (&'static str, Vec<usize>)> {
    let dims = prop::collection::vec(prop::sample::select(&SIZES[..]), 1..5);
    let is_small = |dims: &Vec<usize>| dims.iter().product::<usize>() < 2000;
    (
        prop::sample::select(&NAMES[..]),
        dims.prop_filter("large", is_small),
    )
}

fn any_value() -> impl Strategy<Value = f32> {
    prop_oneof![8 => -1.0..3f32, 1 => prop::num::f32::ANY]
}

proptest! {
    #![proptest_config(seeded(400))]

    /// Whatever a decoder accepts at the start, it reads within bounds.
    #[test]
    fn any_shapes_are_read_or_refused(
        outputs in prop::collection::vec(any_output(), 1..5),
        classes in 0..4u32,
        values in prop::collection::vec(any_value(), 1..40),
    ) {
        let outputs: Vec<_> = outputs.iter().map(|(name, dims)| {
            let values = values.iter().copied().cycle().take(dims.iter().product());
            tensor(name, dims, &values.collect::<Vec<_>>())
        }).collect();
        let layouts = Layout::VARIANTS.iter().map(|&layout| Case::new(layout, outputs.clone()));
        let stand_in = |function| samples::stand_in(function, outputs.clone());
        for case in layouts.chain(samples::STAND_INS.map(stand_in)) {
            let case = case.unchecked().with(|config| config.num_classes = classes);
            if let Ok(decoder) = case.build(&mut Vec::new()) {
                let refusal = case.run(&decoder).err().map(|it| it.message);
                let is_told = |message: &String| message.contains("no probability");
                prop_assert!(refusal.as_ref().is_none_or(is_told), "{refusal:?}");
            }
        }
    }
}
