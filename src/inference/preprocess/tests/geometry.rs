//! Crops and targets, from sensible rectangles and from any others.

use crate::description::config::{ColourFormat, InputConfig};
use crate::values::results::Source;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::picture::{PACKINGS, Packing, Picture};
use super::setup::{METHODS, Setup, centred, half_pixel, rect};

const FRAME: [u32; 2] = [96, 64];

#[test]
fn crops_are_rounded_and_clamped() {
    let nvinfer = Setup::bytes(&InputConfig::default(), [28, 20]).preprocessor;
    let exact = Setup::bytes(&half_pixel(), [28, 20]).preprocessor;
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    for (object, even, whole) in [
        (
            [47.7, 25.6, 18.6, 19.7],
            Some([48, 26, 18, 18]),
            Some([47, 25, 19, 20]),
        ),
        (
            [0.1, 0.1, 9.9, 9.9],
            Some([0, 0, 8, 8]),
            Some([0, 0, 10, 10]),
        ),
        (
            [-10.0, -3.0, 31.0, 20.0],
            Some([0, 0, 20, 16]),
            Some([0, 0, 21, 17]),
        ),
        (
            [81.0, 50.0, 40.0, 40.0],
            Some([82, 50, 14, 14]),
            Some([81, 50, 15, 14]),
        ),
        (
            [4.0, 4.0, infinity, 1e30],
            Some([4, 4, 92, 60]),
            Some([4, 4, 92, 60]),
        ),
        ([8.0, 8.0, 1.5, 20.0], None, Some([8, 8, 1, 20])),
        ([8.2, 8.0, 0.5, 20.0], None, None),
        ([95.0, 8.0, 20.0, 20.0], None, Some([95, 8, 1, 20])),
        ([96.0, 8.0, 20.0, 20.0], None, None),
        ([-30.0, 8.0, 20.0, 20.0], None, None),
        ([30.0, 8.0, -20.0, 20.0], None, None),
        ([nan, 8.0, 20.0, 20.0], None, None),
        ([8.0, 8.0, 20.0, nan], None, None),
        ([-infinity, 8.0, infinity, 20.0], None, None),
    ] {
        let crops = [&nvinfer, &exact].map(|p| p.place(FRAME, rect(object)).map(|at| at.crop()));
        assert_eq!(crops, [even, whole], "{object:?}");
    }
}

#[test]
fn results_map_back_from_the_visible_corner() {
    let source = |config: &InputConfig, object| {
        let setup = Setup::bytes(config, [28, 20]);
        let placement = setup.preprocessor.place(FRAME, rect(object)).unwrap();
        placement.mapping().source
    };
    let object = |sides| Source::Object(rect(sides).unwrap());
    let (inside, outside) = ([47.7, 25.6, 18.6, 19.7], [-10.0, 50.5, 31.0, 20.0]);
    let nvinfer = InputConfig::default();
    assert_eq!(source(&nvinfer, inside), object(inside));
    assert_eq!(source(&nvinfer, outside), object([0.0, 50.5, 21.0, 13.5]));
    assert_eq!(source(&half_pixel(), inside), object([47., 25., 19., 20.]));
}

#[test]
fn a_letterbox_truncates_as_nvinfer_does() {
    let setup = Setup::bytes(&centred(InputConfig::default()), [28, 20]);
    let placement = setup.preprocessor.place([1921, 1080], None).unwrap();
    assert_eq!(placement.target(), [0, 2, 28, 15]);
    let mapping = placement.mapping();
    assert_eq!(mapping.transform.ratio, [28.0 / 1920.0, 15.0 / 1080.0]);
    assert_eq!(mapping.transform.offset, [0.0, 2.0]);
    assert_eq!(
        (mapping.source, mapping.frame),
        (Source::Frame, [1921, 1080])
    );
}

#[test]
fn the_rows_written_are_those_of_nvbufsurftransform() {
    let white = |height| Picture::noise(Packing::Rgba, [96, height], 0).painted(|_, _, _| 255);
    for (colour, height, rows) in [
        (ColourFormat::Rgb, 66, 7..39),
        (ColourFormat::Grey, 66, 8..40),
        (ColourFormat::Rgb, 2, 23..25),
        (ColourFormat::Grey, 2, 24..26),
    ] {
        let config = centred(InputConfig {
            colour,
            ..InputConfig::default()
        });
        let ours = Setup::bytes(&config, [48, 48]).run(&white(height), None);
        let lit: Vec<_> = (0..48).filter(|y| ours[y * ours.len() / 48] > 0).collect();
        assert_eq!(lit, Vec::from_iter(rows), "{colour:?} {height}");
    }
}

fn any_config() -> impl Strategy<Value = InputConfig> {
    let colours = select(vec![ColourFormat::Rgb, ColourFormat::Grey]);
    (select(METHODS.to_vec()), colours, any::<[bool; 2]>()).prop_map(
        |((sampling, filter), colour, [maintain_aspect_ratio, symmetric_padding])| InputConfig {
            sampling,
            filter,
            colour,
            maintain_aspect_ratio,
            symmetric_padding,
            ..InputConfig::default()
        },
    )
}

fn any_side(frame: f32) -> impl Strategy<Value = f32> + Clone {
    prop_oneof![8 => -0.2 * frame..frame, 1 => proptest::num::f32::ANY]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn crops_stay_in_the_frame_and_targets_in_the_network(
        config in any_config(),
        frame in [prop_oneof![0..2000_u32, any::<u32>()], prop_oneof![0..2000_u32, any::<u32>()]],
        network in [1..700_u32, 1..700],
        object in proptest::option::of(proptest::array::uniform4(any_side(1000.0))),
    ) {
        let setup = Setup::bytes(&config, network);
        if let Some(placement) = setup.preprocessor.place(frame, object.and_then(rect)) {
            for (inner, outer) in [(placement.crop(), frame), (placement.target(), network)] {
                for axis in 0..2 {
                    let length = inner[axis + 2];
                    prop_assert!(length > 0 && inner[axis] + length <= outer[axis]);
                }
            }
            let ratios = placement.mapping().transform.ratio;
            prop_assert!(ratios.iter().all(|ratio| ratio.is_normal()));
        }
    }

    /// The same picture gives the same tensor, whatever lies between and around its rows.
    #[test]
    fn only_the_pictures_samples_are_used(
        config in any_config(),
        packing in select(PACKINGS.to_vec()),
        frame in [1..24_u32, 1..24],
        network in [1..20_u32, 1..20],
        object in proptest::option::of(proptest::array::uniform4(any_side(16.0))),
        angle in proptest::option::of(any_side(7.0)),
    ) {
        let setup = Setup::bytes(&config, network);
        let placement = match (object.and_then(rect), angle) {
            (Some(rect), Some(angle)) => setup.preprocessor.place_turned(frame, rect, angle),
            (object, _) => setup.preprocessor.place(frame, object),
        };
        if let Some(placement) = placement {
            let packed = Picture::noise(packing, frame, 0);
            let spaced = Picture::noise(packing, frame, 5);
            let spaced = spaced.painted(|c, x, y| packed.sample(c, x, y));
            let [first, second] = [(packed, 0), (spaced, 255)].map(|(picture, filler)| {
                const MARGIN: usize = 512;
                let memory = [&[filler; MARGIN][..], &picture.bytes, &[filler; MARGIN]].concat();
                let image = picture.image_at(memory[MARGIN..].as_ptr() as u64);
                // SAFETY: `memory` outlives the call.
                unsafe { setup.run_job(&setup.preprocessor.job(&image, &placement)) }
            });
            prop_assert_eq!(first, second);
        }
    }
}
