//! The five cluster modes and the class attributes that they use.

use crate::description::config::ClassAttrs;
use proptest::prelude::*;

use super::*;

fn rows(mode: ClusterMode, rows: &[[f32; 6]]) -> Case {
    Case::new(Layout::Rows, [by_row("output", rows)])
        .with(|config| (config.cluster_mode, config.num_classes) = (Some(mode), 3))
}

/// A box of class 0 and 10x10 pixels.
fn at(left: f32, confidence: f32) -> [f32; 6] {
    [left, 0.0, left + 10.0, 10.0, confidence, 0.0]
}

#[track_caller]
fn lefts(case: &Case) -> Vec<f32> {
    case.detections()
        .iter()
        .map(|found| found.rect.left)
        .collect()
}

#[test]
fn nms_keeps_an_overlap_at_the_threshold_and_drops_a_confidence_at_it() {
    let half = [0.0, 0.0, 5.0, 10.0, 0.75, 0.0];
    let case = rows(ClusterMode::Nms, &[at(50.0, 0.5), half, at(0.0, 0.875)])
        .with(|config| config.classes.all.nms_iou = Some(0.5));
    assert_eq!(lefts(&case), [0.0, 0.0, 50.0]);
    assert_eq!(
        lefts(&case.with(|config| config.classes.all.post_threshold = 0.5)),
        [0.0, 0.0]
    );
}

#[test]
fn mode_0_forces_topk_and_iou_and_says_so() {
    let boxes: Vec<_> = (0..30).map(|step| at(step as f32 * 4.0, 0.9)).collect();
    let case = rows(ClusterMode::GroupRectangles, &boxes).with(|config| {
        (config.classes.all.topk, config.classes.all.nms_iou) = (Some(1), Some(0.0))
    });
    assert_eq!(case.detections().len(), 20);
    assert!(matches!(&case.warnings()[..], [only] if only.contains("cluster-mode=2")));
}

#[test]
fn without_a_mode_a_crowd_stays_whole_and_the_class_attributes_count() {
    // Neighbours have an IoU of 0.43.
    let boxes: Vec<_> = (0..36).map(|step| at(step as f32 * 4.0, 0.9)).collect();
    let by_decoder = rows(ClusterMode::Nms, &boxes);
    let by_parser = Case::parsed_by("NvDsInferParseYolo", by_decoder.outputs.clone());
    assert_eq!(by_decoder.detections().len(), 18);
    for case in [by_decoder, by_parser] {
        let case = case.with(|config| config.cluster_mode = None);
        let count = |topk, nms_iou| {
            let mut case = case.clone();
            case.config.classes.all.topk = topk;
            case.config.classes.all.nms_iou = nms_iou;
            case.detections().len()
        };
        assert_eq!(count(None, None), 36);
        assert_eq!(count(Some(30), None), 30);
        assert_eq!(count(None, Some(0.3)), 18);
        assert!(!case.warnings().concat().contains("cluster-mode"));
    }
}

#[test]
fn each_mode_finds_every_object_of_a_large_crowd() {
    let twins = (0..20_000u16).flat_map(|object| {
        let [x, y] = [object % 200, object / 200].map(f32::from);
        [0.0, 0.0625].map(|shift| [x + shift, y, x + 0.75, y + 0.75, 0.9 - shift, 0.0])
    });
    let twins: Vec<_> = twins.collect();
    for mode in [ClusterMode::Nms, ClusterMode::Dbscan, ClusterMode::Hybrid] {
        let case = dbscan(mode, 2, &twins).with(|config| config.layout = Some(Layout::EndToEnd));
        assert_eq!(case.detections().len(), 20_000);
    }
}

#[test]
fn without_clustering_only_topk_sorts_and_nothing_has_a_post_threshold() {
    let case = rows(
        ClusterMode::None,
        &[at(1.0, 0.3), at(2.0, 0.9), at(3.0, 0.3)],
    )
    .with(|config| config.classes.all.post_threshold = 0.95);
    assert_eq!(lefts(&case), [1.0, 2.0, 3.0]);
    assert_eq!(
        lefts(
            &case
                .clone()
                .with(|config| config.classes.all.topk = Some(2))
        ),
        [2.0, 1.0]
    );
    assert!(lefts(&case.with(|config| config.classes.all.topk = Some(0))).is_empty());
}

fn dbscan(mode: ClusterMode, min_boxes: u32, boxes: &[[f32; 6]]) -> Case {
    // Boxes 1 pixel apart are neighbours, and those 2 apart are not.
    rows(mode, boxes)
        .with(|config| (config.classes.all.eps, config.classes.all.min_boxes) = (0.3, min_boxes))
}

#[test]
fn dbscan_gives_the_weighted_mean_of_a_box_and_its_direct_neighbours() {
    let chain = [at(0.0, 0.25), at(1.0, 0.75), at(2.0, 0.5), at(90.0, 0.9)];
    let case = dbscan(ClusterMode::Dbscan, 2, &chain);
    case.finds(&[
        (0, 0.75, [0.75, 0.0, 10.0, 10.0]),
        (0, 0.5, [2.0, 0.0, 10.0, 10.0]),
    ]);
    assert_eq!(
        lefts(
            &case
                .clone()
                .with(|config| config.classes.all.dbscan_min_score = 1.0)
        ),
        [0.75]
    );
    assert_eq!(
        lefts(&case.with(|config| config.classes.all.post_threshold = 0.75)),
        [0.75]
    );
    // Only the middle box is a core box, and the ends do not join it.
    assert_eq!(lefts(&dbscan(ClusterMode::Dbscan, 3, &chain)), [1.0]);
    assert_eq!(
        lefts(&dbscan(ClusterMode::Dbscan, 0, &chain)),
        [0.0, 1.0, 2.0, 90.0]
    );
}

#[test]
fn dbscan_drops_a_large_box_with_few_members() {
    let large = [0.0, 0.0, 200.0, 100.0, 0.9, 0.0];
    assert!(lefts(&dbscan(ClusterMode::Dbscan, 1, &[large])).is_empty());
    assert_eq!(lefts(&dbscan(ClusterMode::Dbscan, 1, &[large; 2])), [0.0]);
}

#[test]
fn the_hybrid_mode_suppresses_among_cluster_members() {
    let boxes = [at(0.0, 0.25), at(1.0, 0.75), at(90.0, 0.9)];
    assert_eq!(lefts(&dbscan(ClusterMode::Hybrid, 2, &boxes)), [1.0]);
}

#[test]
fn thresholds_change_while_playing() {
    let case = rows(
        ClusterMode::Nms,
        &[at(0.0, 0.9), at(1.0, 0.8), at(50.0, 0.1)],
    );
    let decoder = case.decoder();
    let count = |score, iou| {
        let found = case.run_with(&decoder, ThresholdOverrides { score, iou });
        detections(found.unwrap().0).len()
    };
    assert_eq!(count(None, None), 1);
    assert_eq!(count(Some(0.05), None), 2);
    assert_eq!(count(Some(0.05), Some(0.9)), 3);
    assert_eq!(count(None, Some(0.9)), 2);
    assert_eq!(count(None, None), 1);
}

/// NMS by the book, on whole pixels: take the best box, strike out its rivals, repeat.
fn naive_nms(config: &DecodeConfig, rows: &[[f32; 6]]) -> Vec<(u32, f32, [f32; 4])> {
    let attrs = |row: &[f32; 6]| config.classes.get(row[5] as u32);
    let iou = |a: &[f32; 6], b: &[f32; 6]| {
        let covers = |row: &[f32; 6], pixel: u32| {
            (row[0]..row[2]).contains(&((pixel % 20) as f32))
                && (row[1]..row[3]).contains(&((pixel / 20) as f32))
        };
        let both = (0..400)
            .filter(|&pixel| covers(a, pixel) && covers(b, pixel))
            .count();
        let either = (0..400)
            .filter(|&pixel| covers(a, pixel) || covers(b, pixel))
            .count();
        both as f32 / either as f32
    };
    let mut left: Vec<_> = rows
        .iter()
        .filter(|row| row[4] >= attrs(row).pre_threshold)
        .collect();
    let mut kept = Vec::new();
    while let Some(best) =
        (0..left.len()).reduce(|a, b| if left[b][4] > left[a][4] { b } else { a })
    {
        let winner = left.remove(best);
        let competes = |row: &[f32; 6]| config.class_agnostic_nms || row[5] == winner[5];
        left.retain(|row| !competes(row) || iou(row, winner) <= attrs(row).max_iou());
        kept.push(winner);
    }
    let of_class = |class: u32| {
        let attrs = config.classes.get(class);
        (kept.iter())
            .filter(move |row| row[5] == class as f32 && row[4] > attrs.post_threshold)
            .take(attrs.topk.unwrap_or(u32::MAX) as usize)
            .map(move |row| {
                (
                    class,
                    row[4],
                    [row[0], row[1], row[2] - row[0], row[3] - row[1]],
                )
            })
    };
    (0..3).flat_map(of_class).collect()
}

fn eighths() -> impl Strategy<Value = f32> {
    (0..=8u8).prop_map(|count| f32::from(count) / 8.0)
}

prop_compose! {
    fn any_row()(corner in [0..10u8, 0..10u8], size in [1..10u8, 1..10u8], score in eighths(), class in 0..3u8) -> [f32; 6] {
        let ([x, y], [width, height]) = (corner.map(f32::from), size.map(f32::from));
        [x, y, x + width, y + height, score, class.into()]
    }
}

prop_compose! {
    fn any_attrs()(pre in eighths(), post in eighths(), nms_iou in eighths(), topk in prop::option::of(0..6u32)) -> ClassAttrs {
        ClassAttrs { pre_threshold: pre / 2.0, post_threshold: post / 2.0, nms_iou: Some(nms_iou), topk, ..ClassAttrs::default() }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn nms_agrees_with_a_naive_one(
        boxes in prop::collection::vec(any_row(), 1..120),
        all in any_attrs(),
        second in any_attrs(),
        across_classes: bool,
    ) {
        let case = rows(ClusterMode::Nms, &boxes).with(|config| {
            config.classes.all = all;
            config.classes.numbered.insert(1, second);
            config.class_agnostic_nms = across_classes;
        });
        case.finds(&naive_nms(&case.config, &boxes));
    }

    /// Turning a whole scene about one point changes no overlap.
    #[test]
    fn rotated_nms_agrees_with_upright_nms(boxes in prop::collection::vec(any_row(), 1..150), angle in -4.0..4f32) {
        let upright = rows(ClusterMode::Nms, &boxes).with(|config| config.classes.all.nms_iou = Some(0.3337));
        let (sin, cos) = angle.sin_cos();
        let turned: Vec<_> = boxes.iter().map(|&[x1, y1, x2, y2, score, class]| {
            let (x, y) = ((x1 + x2) / 2.0, (y1 + y2) / 2.0);
            [50.0 + x * cos - y * sin, 50.0 + x * sin + y * cos, x2 - x1, y2 - y1, score, class, angle]
        }).collect();
        let config = DecodeConfig { layout: Some(Layout::EndToEndObb), ..upright.config.clone() };
        let rotated = Case { config, ..Case::new(None, [by_row("output0", &turned)]) };
        let summary = |case: &Case| -> Vec<_> {
            let found = case.detections().into_iter();
            found.map(|it| (it.class_id, it.confidence, it.rect.width.round(), it.rect.height.round())).collect()
        };
        prop_assert_eq!(summary(&rotated), summary(&upright));
    }
}
