//! Turned crops, against a plain reference in `f64`.

use std::f32::consts::FRAC_PI_2;

use super::picture::{PACKINGS, Packing, Picture};
use super::setup::{METHODS, Setup, centred, difference, half_pixel, rect};
use crate::description::config::{ColourFormat, InputConfig};

const FRAME: [u32; 2] = [97, 61];
const NETWORK: [u32; 2] = [37, 23];
const PAD: u8 = 114;

/// Boxes and angles: within the frame, over its edges, and around all of it.
pub const BOXES: [([f32; 4], f32); 6] = [
    ([30.25, 20.5, 31.0, 17.5], 0.4),
    ([40.0, 10.0, 13.0, 41.0], -2.5),
    ([-9.0, -7.0, 30.0, 22.0], 0.9),
    ([70.0, 45.0, 50.0, 20.0], 7.0),
    ([-5.5, 50.25, 40.0, 20.0], 0.0),
    ([-40.0, -50.0, 180.0, 160.0], 3.0),
];

fn run(setup: &Setup, picture: &Picture, sides: [f32; 4], angle: f32) -> Vec<u8> {
    let preprocessor = &setup.preprocessor;
    let placement = preprocessor.place_turned(picture.size(), rect(sides).unwrap(), angle);
    // SAFETY: the picture is borrowed throughout.
    unsafe { setup.run_job(&preprocessor.job(&picture.image(), &placement.unwrap())) }
}

/// The point of the frame at these shares of a turned box's width and height.
fn in_box(sides: [f32; 4], angle: f32, shares: [f64; 2]) -> [f64; 2] {
    let [left, top, width, height] = sides.map(f64::from);
    let (sin, cos) = f64::from(angle).sin_cos();
    let x = (shares[0] - 0.5) * width;
    let y = (shares[1] - 0.5) * height;
    [
        left + width / 2.0 + x * cos - y * sin,
        top + height / 2.0 + x * sin + y * cos,
    ]
}

/// Bilinear sampling of an RGB picture that has `PAD` all around it, as `warpAffine` does it.
fn sample(picture: &Picture, channel: usize, point: [f64; 2]) -> u8 {
    let [x, y] = point.map(|value| value - 0.5);
    let [width, height] = picture.size().map(f64::from);
    let mut sum = 0.0;
    for row in [y.floor(), y.floor() + 1.0] {
        for column in [x.floor(), x.floor() + 1.0] {
            let exists = (0.0..width).contains(&column) && (0.0..height).contains(&row);
            let level = if exists {
                picture.sample(channel, column as u32, row as u32)
            } else {
                PAD
            };
            sum += f64::from(level) * (1.0 - (x - column).abs()) * (1.0 - (y - row).abs());
        }
    }
    sum.round() as u8
}

/// Interleaved RGB with the box in `target`.
fn reference(picture: &Picture, sides: [f32; 4], angle: f32, target: [u32; 4]) -> Vec<u8> {
    let [left, top, width, height] = target.map(f64::from);
    let mut levels = Vec::new();
    for y in 0..NETWORK[1] {
        for x in 0..NETWORK[0] {
            let shares = [
                (f64::from(x) + 0.5 - left) / width,
                (f64::from(y) + 0.5 - top) / height,
            ];
            if shares.iter().all(|share| (0.0..1.0).contains(share)) {
                let point = in_box(sides, angle, shares);
                levels.extend([0, 1, 2].map(|channel| sample(picture, channel, point)));
            } else {
                levels.extend([PAD; 3]);
            }
        }
    }
    levels
}

#[test]
fn a_turned_crop_is_bilinear_and_padded_whatever_the_filter() {
    let picture = Picture::noise(Packing::Bgrx, FRAME, 3);
    for (sampling, filter) in METHODS {
        let stretched = InputConfig {
            sampling,
            filter,
            pad_value: PAD,
            ..InputConfig::default()
        };
        for config in [stretched.clone(), centred(stretched)] {
            let setup = Setup::bytes(&config, NETWORK);
            for (sides, angle) in BOXES {
                let placement = setup
                    .preprocessor
                    .place_turned(FRAME, rect(sides).unwrap(), angle);
                let expected = reference(&picture, sides, angle, placement.unwrap().target());
                let (most, share) = difference(&run(&setup, &picture, sides, angle), &expected);
                assert!(most <= 1 && share < 0.03, "{sides:?}: {most}, {share}");
            }
        }
    }
}

#[test]
fn a_quarter_turn_of_every_packing_is_the_upright_crop_turned() {
    const SIDE: usize = 20;
    let sides = [31.0, 12.0, 20.0, 20.0];
    for (colour, channels) in [(ColourFormat::Bgr, 3), (ColourFormat::Grey, 1)] {
        let config = InputConfig {
            colour,
            ..half_pixel()
        };
        let setup = Setup::bytes(&config, [SIDE as u32; 2]);
        for packing in PACKINGS {
            let picture = Picture::noise(packing, FRAME, 1);
            let upright = setup.run(&picture, rect(sides));
            let turned = run(&setup, &picture, sides, FRAC_PI_2);
            // At its edge, an upright crop leaves out the chroma beyond.
            for y in 1..SIDE - 1 {
                for x in 1..SIDE - 1 {
                    let ours = &turned[(y * SIDE + x) * channels..][..channels];
                    let theirs = &upright[(x * SIDE + SIDE - 1 - y) * channels..][..channels];
                    // A tie in the chroma may round either way, and counts double in blue.
                    let (most, _) = difference(ours, theirs);
                    assert!(most <= 3, "{packing:?} at {x}, {y}: {most}");
                }
            }
        }
    }
}

#[test]
fn points_return_to_where_they_were_sampled() {
    let setup = Setup::bytes(&centred(InputConfig::default()), NETWORK);
    for (sides, angle) in BOXES {
        let placement = setup
            .preprocessor
            .place_turned(FRAME, rect(sides).unwrap(), angle);
        let placement = placement.unwrap();
        let [left, top, width, height] = placement.target().map(|side| side as f32);
        assert!(
            (width * sides[3] / sides[2] - height).abs() <= 1.0,
            "{sides:?}"
        );
        for shares in [[0.0, 0.0], [1.0, 0.0], [0.25, 0.75]] {
            let point = [left + shares[0] * width, top + shares[1] * height];
            let found = placement.mapping().transform.point(point).map(f64::from);
            let expected = in_box(sides, angle, shares.map(f64::from));
            let gap = (found[0] - expected[0]).hypot(found[1] - expected[1]);
            assert!(gap < 1e-4, "{sides:?}: {found:?} for {expected:?}");
        }
    }
}

#[test]
fn a_box_that_shows_nothing_has_no_placement() {
    let preprocessor = Setup::bytes(&InputConfig::default(), NETWORK).preprocessor;
    let place = |sides, angle| preprocessor.place_turned(FRAME, rect(sides).unwrap(), angle);
    let above = [10.0, -12.0, 40.0, 4.0];
    assert!(place(above, FRAC_PI_2).is_some());
    for (sides, angle) in [
        (above, 0.1),
        ([10.0, 10.0, 0.5, 20.0], 1.0),
        ([10.0, 10.0, -20.0, -20.0], 1.0),
        ([10.0, 10.0, f32::NAN, 20.0], 1.0),
        ([10.0, 10.0, 20.0, 20.0], f32::INFINITY),
    ] {
        assert_eq!(place(sides, angle), None, "{sides:?} at {angle}");
    }
}
