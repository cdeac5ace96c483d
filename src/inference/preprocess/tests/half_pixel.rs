//! Half-pixel sampling against its definition, and colour against the standards.

use crate::description::config::{ColourFormat, InputConfig};
use crate::values::image::Matrix;

use super::picture::{Packing, Picture};
use super::setup::{METHODS, Setup, centred, half_pixel, rect};

/// `cv2.resize(picture[top:top + height, left:left + width], size)` without rounding.
fn reference(picture: &Picture, crop: [u32; 4], size: [u32; 2]) -> Vec<f64> {
    let taps = |axis: usize, index: u32| {
        let length = f64::from(crop[axis + 2]);
        let at = (f64::from(index) + 0.5) * length / f64::from(size[axis]) - 0.5;
        let at = at.clamp(0.0, length - 1.0);
        [(at.floor(), 1.0 - at.fract()), (at.ceil(), at.fract())]
            .map(|(pixel, weight)| (crop[axis] + pixel as u32, weight))
    };
    let value = |i: u32, j: u32, channel: usize| {
        let row = |y| taps(0, i).map(|(x, w)| w * f64::from(picture.sample(channel, x, y)));
        let rows = taps(1, j).map(|(y, weight)| weight * row(y).iter().sum::<f64>());
        rows[0] + rows[1]
    };
    let pixels = (0..size[1]).flat_map(|j| (0..size[0]).map(move |i| (i, j)));
    pixels
        .flat_map(|(i, j)| [0, 1, 2].map(|channel| value(i, j, channel)))
        .collect()
}

#[test]
fn rgb_follows_the_definition() {
    for (packing, frame, crop, size) in [
        (Packing::Rgb, [97, 63], [0, 0, 97, 63], [41, 29]),
        (Packing::Rgb, [97, 63], [0, 0, 97, 63], [97, 63]),
        (Packing::Rgba, [97, 63], [13, 7, 11, 5], [64, 48]),
        (Packing::Bgrx, [97, 63], [90, 61, 7, 2], [13, 11]),
        (Packing::Grey, [97, 63], [5, 5, 1, 1], [7, 5]),
        (Packing::Rgb, [1, 1], [0, 0, 1, 1], [5, 7]),
        (Packing::Rgb, [1920, 1080], [0, 0, 1920, 1080], [352, 352]),
        (Packing::Rgba, [3840, 40], [3601, 3, 239, 37], [224, 96]),
    ] {
        let picture = Picture::noise(packing, frame, 3);
        let ours = Setup::bytes(&half_pixel(), size).run(&picture, rect(crop.map(|n| n as f32)));
        let exact = reference(&picture, crop, size);
        let errors = ours
            .iter()
            .zip(exact)
            .map(|(&a, b)| (f64::from(a) - b).abs());
        let worst = errors.fold(0.0, f64::max);
        assert!(worst < 0.7, "{packing:?} {crop:?} to {size:?}: {worst}");
    }
}

#[test]
fn chroma_stays_under_its_luma() {
    // V rises by 2 for each pixel to the right and U by 2 for each pixel down, at any subsampling.
    let ramp = |packing, steps: [u32; 2]| {
        let level = |at: u32, step: u32| (64 + 2 * at * step + step - 1) as u8;
        Picture::noise(packing, [63, 47], 0).painted(|channel, x, y| match channel {
            0 => 128,
            1 => level(y, steps[1]),
            _ => level(x, steps[0]),
        })
    };
    let setup = Setup::bytes(&half_pixel(), [17, 13]);
    let crop = rect([7.0, 5.0, 51.0, 39.0]);
    let full = setup.run(&ramp(Packing::Y444, [1, 1]), crop);
    assert_eq!(setup.run(&ramp(Packing::Nv12, [2, 2]), crop), full);
    assert_eq!(setup.run(&ramp(Packing::I420, [2, 2]), crop), full);
    assert_eq!(setup.run(&ramp(Packing::Yuy2, [2, 1]), crop), full);
}

#[test]
fn each_matrix_recovers_the_colour_that_its_standard_encodes() {
    let rgb = [200.0, 90.0, 40.0];
    for (matrix, red, blue) in [
        (Matrix::Bt601, 0.299, 0.114),
        (Matrix::Bt709, 0.2126, 0.0722),
        (Matrix::Bt2020, 0.2627, 0.0593),
    ] {
        for (full_range, black, luma, chroma) in [(false, 16., 219., 224.), (true, 0., 255., 255.)]
        {
            let y: f64 = red * rgb[0] + (1.0 - red - blue) * rgb[1] + blue * rgb[2];
            let yuv = [
                black + y * luma / 255.0,
                128.0 + (rgb[2] - y) / (2.0 - 2.0 * blue) * chroma / 255.0,
                128.0 + (rgb[0] - y) / (2.0 - 2.0 * red) * chroma / 255.0,
            ];
            let picture = Picture::noise(Packing::Nv12, [10, 10], 0)
                .with_matrix(matrix, full_range)
                .painted(|channel, _, _| yuv[channel].round() as u8);
            for (sampling, filter) in METHODS {
                let config = InputConfig {
                    sampling,
                    filter,
                    ..InputConfig::default()
                };
                let ours = Setup::bytes(&config, [4, 4]).run(&picture, None);
                let close = |(&a, b): (&u8, &f64)| (f64::from(a) - b).abs() <= 1.0;
                assert!(
                    ours.iter().zip(rgb.iter().cycle()).all(close),
                    "{matrix:?} {full_range} {sampling:?} {filter:?}: {:?}",
                    &ours[..3]
                );
            }
        }
    }
}

#[test]
fn grey_is_full_range() {
    let config = InputConfig {
        colour: ColourFormat::Grey,
        ..half_pixel()
    };
    for (packing, levels, grey) in [
        (Packing::Rgb, [255, 0, 0], 76),
        (Packing::Rgb, [255, 255, 255], 255),
        (Packing::Nv12, [235, 128, 128], 255),
        (Packing::Nv12, [16, 128, 128], 0),
    ] {
        let picture = Picture::noise(packing, [6, 4], 0).painted(|channel, _, _| levels[channel]);
        assert_eq!(Setup::bytes(&config, [3, 3]).run(&picture, None), [grey; 9]);
    }
}

#[test]
fn a_letterbox_has_the_size_and_place_that_ultralytics_gives_it() {
    let setup = Setup::bytes(&centred(half_pixel()), [640, 640]);
    for (frame, target) in [
        ([1920, 1080], [0, 140, 640, 360]),
        ([810, 1080], [80, 0, 480, 640]),
        ([500, 333], [0, 107, 640, 426]),
        ([1000, 667], [0, 106, 640, 427]),
        // 360.5 and 361.5 round to even.
        ([1280, 721], [0, 140, 640, 360]),
        ([1280, 723], [0, 139, 640, 362]),
    ] {
        let placement = setup.preprocessor.place(frame, None).unwrap();
        assert_eq!(placement.target(), target, "{frame:?}");
    }
}
