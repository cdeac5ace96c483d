//! Masks, mattes, depth and embeddings.

use gstrsinfer::MapKind;

use super::*;

twins!(a_mask_of_one_channel_has_a_foreground);

const SIDE: usize = 64;

fn is_foreground(index: usize) -> bool {
    (16..48).contains(&(index / SIDE)) && (8..24).contains(&(index % SIDE))
}

fn logits(name: &str, dims: &[usize]) -> Output {
    Output::filled(name, dims, |index| {
        logit(if is_foreground(index) { 0.8 } else { 0.3 })
    })
}

fn run_of(output: Output) -> Run {
    Run::of(&Export::new([output]).sized(SIDE, SIDE))
}

#[track_caller]
fn assert_mask(result: &Inference) {
    let mask = result.segmentation().unwrap();
    let expected = (0..SIDE * SIDE).map(|index| if is_foreground(index) { 0 } else { -1 });
    assert!(mask.class_map().iter().copied().eq(expected));
    let probabilities = mask.probabilities().unwrap();
    assert_near(
        &[probabilities[0], probabilities[20 * SIDE + 10]],
        &[0.3, 0.8],
    );
}

fn a_mask_of_one_channel_has_a_foreground(backend: Backend) {
    let run = run_of(logits("output", &[1, SIDE, SIDE]).ending("Sigmoid")).on(backend);
    assert_mask(&run.result(""));
    let run = run_of(logits("output", &[SIDE, SIDE, 1])).on(backend);
    assert_mask(&run.result(&advice(&run.refusal(""), "mask")));
}

#[test]
fn a_masks_threshold_is_a_probability() {
    let run = run_of(logits("mask", &[1, SIDE, SIDE]));
    assert_mask(&run.result("decoder=segmentation"));
    for (threshold, class) in [("0.2", 0), ("0.9", -1), ("1", -1)] {
        let result = run.result(&format!("segmentation-threshold={threshold}"));
        assert_eq!(
            result.segmentation().unwrap().class_map(),
            [class; SIDE * SIDE]
        );
    }
}

#[test]
fn a_matte_keeps_its_soft_values() {
    let result = run_of(logits("alpha", &[1, SIDE, SIDE])).result("");
    let matte = result.map().unwrap();
    assert_eq!(matte.kind, MapKind::Matte);
    assert_near(
        &[matte.values()[0], matte.values()[20 * SIDE + 10]],
        &[0.3, 0.8],
    );
}

#[test]
fn depth_is_read_with_or_without_a_channel_and_a_name() {
    let depth = |index: usize| 0.4 + 5.6 * (index / SIDE) as f32 / (SIDE - 1) as f32;
    for dims in [&[1, SIDE, SIDE][..], &[SIDE, SIDE]] {
        let nameless = run_of(Output::filled("output", dims, depth)).seeing(128, 96);
        let named = run_of(Output::filled("predicted_depth", dims, depth)).seeing(128, 96);
        for result in [
            named.result(""),
            nameless.result(&advice(&nameless.refusal(""), "depth")),
        ] {
            let map = result.map().unwrap();
            assert_eq!((map.kind, map.width, map.height), (MapKind::Depth, 64, 64));
            assert_near(
                &[map.values()[0], map.values()[SIDE * SIDE - 1]],
                &[0.4, 6.0],
            );
            assert_near(&[map.area.width, map.area.height], &[128.0, 96.0]);
        }
        assert_mentions(&named.refusal("crop-margin=0.1"), &["remove crop-margin"]);
    }
}

#[test]
fn an_embedding_is_normalised_on_request() {
    let value = |index| [3.0, -4.0, 0.0][usize::min(index, 2)];
    let named = run_of(Output::filled("embedding", &[512], value));
    assert_near(
        &named.result("").embedding().unwrap()[..3],
        &[3.0, -4.0, 0.0],
    );
    let result = named.result("normalise-embedding=1");
    assert_near(&result.embedding().unwrap()[..3], &[0.6, -0.8, 0.0]);

    let of_length_one = run_of(Output::filled("683", &[512], |index| value(index) / 5.0));
    assert_eq!(of_length_one.result("").embedding().unwrap().len(), 512);
    let nameless = run_of(Output::filled("683", &[512], value));
    let line = advice(&nameless.refusal(""), "embedding");
    assert_eq!(nameless.result(&line).embedding().unwrap().len(), 512);
}
