//! Types, orders and normalisation, and the inputs that are refused.

use crate::description::config::{ColourFormat, InputConfig, TensorOrder};
use crate::inference::preprocess::{Job, Preprocessor};
use crate::values::tensor::DataType::{self, F16, F32, I64, U8};
use bytemuck::{Zeroable, pod_collect_to_vec};
use half::f16;

use super::picture::{Packing, Picture, noise};
use super::setup::{Setup, centred, half_pixel, tensor};

const PIXELS: usize = 13 * 11;

fn config(change: impl FnOnce(&mut InputConfig)) -> InputConfig {
    let mut config = InputConfig::default();
    change(&mut config);
    config
}

#[test]
fn every_type_and_order_holds_the_normalised_picture() {
    let plain = InputConfig {
        pad_value: 114,
        ..centred(half_pixel())
    };
    let picture = Picture::noise(Packing::Nv12, [51, 27], 2);
    let rgb = Setup::bytes(&plain, [13, 11]).run(&picture, None);
    assert_eq!(rgb[..13 * 3], [114; 13 * 3]);
    let config = InputConfig {
        colour: ColourFormat::Bgr,
        scale: 0.5,
        offsets: vec![100.0, 110.0, 120.0],
        mean: vec![1.0, 2.0, 3.0],
        deviation: vec![2.0, 4.0, 8.0],
        ..plain
    };
    for mean_image in [None, Some(noise(3 * PIXELS))] {
        let value = |pixel: usize, k: usize| {
            let offset = (mean_image.as_ref())
                .map_or(config.offsets[k], |image| image[3 * pixel + k].into());
            let level = f32::from(rgb[3 * pixel + 2 - k]);
            (0.5 * (level - offset) - config.mean[k]) / config.deviation[k]
        };
        let planar = (0..3 * PIXELS).map(|n| value(n % PIXELS, n / PIXELS));
        let interleaved = (0..3 * PIXELS).map(|n| value(n / 3, n % 3));
        for (dims, expected) in [
            ([3, 11, 13], Vec::from_iter(planar)),
            ([11, 13, 3], Vec::from_iter(interleaved)),
        ] {
            for data_type in [F32, F16] {
                let setup = Setup::new(&config, tensor(data_type, &dims), mean_image.clone());
                let bytes = setup.run(&picture, None);
                let values: Vec<f32> = match data_type {
                    F32 => pod_collect_to_vec(&bytes),
                    _ => Vec::from_iter(pod_collect_to_vec(&bytes).into_iter().map(f16::to_f32)),
                };
                assert_eq!(values, expected, "{}", setup.input);
                assert_eq!(setup.preprocessor.picture(&bytes), rgb, "{}", setup.input);
            }
        }
    }
}

#[test]
fn a_byte_input_takes_pixels_as_they_are() {
    let picture = Picture::noise(Packing::Rgb, [14, 10], 0);
    let scaled = config(|c| c.scale = 1.0 / 255.0);
    let setup = Setup::new(&scaled, tensor(U8, &[3, 10, 14]), None);
    let planes = (0..3).flat_map(|channel| picture.bytes[channel..].iter().step_by(3));
    assert_eq!(setup.run(&picture, None), Vec::from_iter(planes.copied()));
}

#[test]
fn a_grey_picture_reaches_a_grey_network_unchanged() {
    let picture = Picture::noise(Packing::Grey, [14, 10], 0);
    let setup = Setup::bytes(&config(|c| c.colour = ColourFormat::Grey), [14, 10]);
    assert_eq!(setup.run(&picture, None), picture.bytes);
    let shown = Vec::from_iter(picture.bytes.iter().flat_map(|&level| [level; 3]));
    assert_eq!(setup.preprocessor.picture(&picture.bytes), shown);
}

#[test]
fn a_zeroed_job_is_normalised_padding() {
    let config = config(|c| (c.pad_value, c.scale, c.offsets) = (10, 2.0, vec![1.0, 2.0, 3.0]));
    let setup = Setup::new(&config, tensor(F32, &[3, 1, 2]), None);
    // SAFETY: a zeroed job reads nothing.
    let values: Vec<f32> = pod_collect_to_vec(&unsafe { setup.run_job(&Job::zeroed()) });
    assert_eq!(values, [18.0, 18.0, 16.0, 16.0, 14.0, 14.0]);
}

fn outcome(config: &InputConfig, data_type: DataType, dims: &[usize]) -> Result<String, String> {
    Preprocessor::new(config, &tensor(data_type, dims), |_| Ok(None))
        .map(|preprocessor| preprocessor.describe())
        .map_err(|error| error.message)
}

#[test]
fn shapes_are_recognised() {
    let (rgb, grey) = (config(|_| ()), config(|c| c.colour = ColourFormat::Grey));
    let nhwc = config(|c| c.order = Some(TensorOrder::Nhwc));
    let stated = config(|c| c.infer_dims = Some([3, 20, 28]));
    for (config, dims, start) in [
        (&rgb, &[3, 20, 28][..], "28x20 RGB NCHW"),
        (&rgb, &[20, 28, 3], "28x20 RGB NHWC"),
        (&rgb, &[1, 3, 20, 28], "28x20 RGB NCHW"),
        (&rgb, &[1, 28, 3], "28x1 RGB NHWC"),
        (&rgb, &[3, 20, 3], "3x20 RGB NCHW"),
        (&nhwc, &[3, 20, 3], "20x3 RGB NHWC"),
        (&stated, &[20, 28, 3], "28x20 RGB NHWC"),
        (&stated, &[1680], "28x20 RGB NCHW"),
        (&grey, &[1, 20, 28], "28x20 grey"),
        (&grey, &[20, 28, 1], "28x20 grey"),
        (&grey, &[20, 28], "28x20 grey"),
    ] {
        let description = outcome(config, F32, dims).unwrap();
        assert!(description.starts_with(start), "{dims:?}: {description}");
    }
}

#[test]
fn the_description_gives_each_step() {
    let config = InputConfig {
        scale: 1.0 / 255.0,
        mean: vec![0.485, 0.456, 0.406],
        deviation: vec![0.229, 0.224, 0.225],
        pad_value: 114,
        ..centred(half_pixel())
    };
    assert_eq!(
        outcome(&config, F16, &[3, 20, 28]).unwrap(),
        "28x20 RGB NCHW fp16; centred and padded with 114; half-pixel bilinear; levels 0 to 255, \
         times 0.00392157, minus 0.485/0.456/0.406, divided by 0.229/0.224/0.225"
    );
}

#[test]
fn a_refusal_names_the_tensor_and_the_cause() {
    let picture = &[3, 20, 28][..];
    for (config, data_type, dims, cause) in [
        (config(|_| ()), I64, picture, "fp32, fp16, uint8 or int32"),
        (config(|_| ()), F32, &[1000], "a picture's shape"),
        (config(|_| ()), F32, &[4, 20, 28], "a picture's shape"),
        (config(|_| ()), F32, &[3, 8, 20, 28], "a picture's shape"),
        (config(|_| ()), F32, &[3, 0, 28], "1 to 16384"),
        (config(|_| ()), F32, &[1, 20, 28], "model-color-format=2"),
        (
            config(|c| c.colour = ColourFormat::Grey),
            F32,
            picture,
            "has 3 channels",
        ),
        (
            config(|c| c.order = Some(TensorOrder::Nhwc)),
            F32,
            picture,
            "says NHWC",
        ),
        (
            config(|c| c.infer_dims = Some([3, 28, 20])),
            F32,
            picture,
            "needs 3;20;28",
        ),
        (
            config(|c| c.offsets = vec![1.0]),
            F32,
            picture,
            "needs 3 offsets",
        ),
        (
            config(|c| c.mean = vec![f32::NAN; 3]),
            F32,
            picture,
            "include NaN",
        ),
        (
            config(|c| c.deviation = vec![0.0; 3]),
            F32,
            picture,
            "include 0",
        ),
        (
            config(|c| c.offsets = vec![1.0; 3]),
            U8,
            picture,
            "as they are",
        ),
    ] {
        let message = outcome(&config, data_type, dims).unwrap_err();
        assert!(
            message.contains("'images'") && message.contains(cause),
            "{message}"
        );
    }
    let short = |_| Ok(Some(vec![0; 5]));
    let error = Preprocessor::new(&config(|_| ()), &tensor(F32, picture), short).unwrap_err();
    assert!(error.message.contains("mean image has 5 values"), "{error}");
}
