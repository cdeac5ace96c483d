//! Samples of more than 8 bits, integer inputs, and the crop at the centre.

use super::picture::{PACKINGS, Packing, Picture};
use super::setup::{METHODS, Setup, half_pixel, rect, tensor};
use crate::description::config::{Filter, InputConfig};
use crate::values::image::Colour;
use crate::values::tensor::DataType;

/// A picture with these many bits whose samples round to those of `picture`, from either side.
fn near(picture: &Picture, bits: u32, is_big_endian: bool) -> Picture {
    let steps = f64::from(1 << bits);
    let level = match picture.image().colour {
        Colour::Rgb => (steps - 1.0) / 255.0,
        Colour::Yuv { .. } => steps / 256.0,
    };
    picture.deepened(bits, is_big_endian, |byte, index| {
        let error = [-0.3, 0.0, 0.3][index % 3];
        ((f64::from(byte) + error) * level).round().min(steps - 1.0) as u16
    })
}

#[test]
fn a_deep_picture_gives_what_its_nearest_levels_give() {
    for (sampling, filter) in METHODS {
        let config = InputConfig {
            sampling,
            filter,
            ..InputConfig::default()
        };
        let setup = Setup::bytes(&config, [22, 14]);
        for packing in PACKINGS {
            // Only for bytes do the wide filters follow NvBufSurfTransform's slip with NV12.
            if packing == Packing::Nv12 && !matches!(filter, Filter::Nearest | Filter::Bilinear) {
                continue;
            }
            let picture = Picture::noise(packing, [37, 29], 1);
            for (bits, is_big_endian) in [(10, false), (12, false), (16, false), (16, true)] {
                let deep = near(&picture, bits, is_big_endian);
                for object in [None, rect([5.0, 3.0, 40.0, 9.0])] {
                    let same = setup.run(&deep, object) == setup.run(&picture, object);
                    assert!(same, "{packing:?} in {bits} bits, {filter:?}");
                }
            }
        }
    }
}

#[test]
fn a_turned_crop_reads_deep_samples_too() {
    let setup = Setup::bytes(&half_pixel(), [9, 11]);
    let picture = Picture::noise(Packing::Nv12, [37, 29], 0);
    let object = rect([20.0, 10.0, 18.0, 22.0]).unwrap();
    let placement = setup.preprocessor.place_turned(picture.size(), object, 0.6);
    let [shallow, deep] = [&picture, &near(&picture, 10, false)].map(|picture| {
        let job = setup
            .preprocessor
            .job(&picture.image(), &placement.unwrap());
        // SAFETY: the picture is borrowed throughout.
        unsafe { setup.run_job(&job) }
    });
    assert_eq!(shallow, deep);
}

#[test]
fn bits_past_the_depth_give_white() {
    let stray = Picture::noise(Packing::Grey, [2, 2], 0).deepened(10, false, |_, _| u16::MAX);
    assert_eq!(
        Setup::bytes(&half_pixel(), [1, 1]).run(&stray, None),
        [255; 3]
    );
}

#[test]
fn an_int32_input_gets_the_levels_themselves() {
    let config = InputConfig {
        scale: 1.0 / 255.0,
        ..half_pixel()
    };
    let picture = Picture::noise(Packing::Rgb, [6, 4], 0);
    let setup = Setup::new(&config, tensor(DataType::I32, &[4, 6, 3]), None);
    let written = setup.run(&picture, None);
    let levels = picture.bytes.iter().map(|&level| i32::from(level));
    assert_eq!(written, Vec::from_iter(levels.flat_map(i32::to_ne_bytes)));
    assert_eq!(setup.preprocessor.picture(&written), picture.bytes);
}

#[test]
fn a_centre_crop_has_the_networks_shape() {
    let crop = |share, network, frame, object| {
        let config = InputConfig {
            centre_crop: Some(share),
            maintain_aspect_ratio: true,
            ..half_pixel()
        };
        let placement = Setup::bytes(&config, network)
            .preprocessor
            .place(frame, object)?;
        assert_eq!(placement.target(), [0, 0, network[0], network[1]]);
        Some(placement.crop())
    };
    let square = [224, 224];
    assert_eq!(crop(1.0, square, [640, 480], None), Some([80, 0, 480, 480]));
    assert_eq!(
        crop(0.875, square, [256, 512], None),
        Some([16, 144, 224, 224])
    );
    assert_eq!(
        crop(1.0, [32, 16], [100, 100], None),
        Some([0, 25, 100, 50])
    );
    let cut_off = rect([-60.0, 10.0, 100.0, 20.0]);
    assert_eq!(
        crop(1.0, square, [100, 100], cut_off),
        Some([10, 10, 20, 20])
    );
    for nothing in [[200.0, 0.0, 9.0, 9.0], [f32::NAN, 0.0, 9.0, 9.0]] {
        assert_eq!(crop(1.0, square, [100, 100], rect(nothing)), None);
    }
}
