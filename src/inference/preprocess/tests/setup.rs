//! Makes preprocessors and runs them on the CPU.

use crate::description::config::{ColourFormat, Filter, InputConfig, Sampling, TensorOrder};
use crate::inference::preprocess::{Job, Preprocessor};
use crate::values::results::Rect;
use crate::values::tensor::{DataType, TensorInfo};

use super::picture::Picture;

pub const METHODS: [(Sampling, Filter); 6] = [
    (Sampling::Nvinfer, Filter::Nearest),
    (Sampling::Nvinfer, Filter::Bilinear),
    (Sampling::Nvinfer, Filter::Cubic),
    (Sampling::Nvinfer, Filter::Super),
    (Sampling::Nvinfer, Filter::Lanczos),
    (Sampling::HalfPixel, Filter::Nearest),
];

pub fn tensor(data_type: DataType, dims: &[usize]) -> TensorInfo {
    TensorInfo {
        name: "images".into(),
        data_type,
        dims: dims.to_vec(),
        binding: 0,
        most_rows: None,
    }
}

pub fn rect([left, top, width, height]: [f32; 4]) -> Option<Rect> {
    Some(Rect {
        left,
        top,
        width,
        height,
    })
}

pub fn half_pixel() -> InputConfig {
    InputConfig {
        sampling: Sampling::HalfPixel,
        ..InputConfig::default()
    }
}

pub fn centred(config: InputConfig) -> InputConfig {
    InputConfig {
        maintain_aspect_ratio: true,
        symmetric_padding: true,
        ..config
    }
}

/// A preprocessor and the input that it writes.
pub struct Setup {
    pub preprocessor: Preprocessor,
    pub input: TensorInfo,
}

impl Setup {
    pub fn new(config: &InputConfig, input: TensorInfo, mean_image: Option<Vec<u8>>) -> Self {
        Self {
            preprocessor: Preprocessor::new(config, &input, |_| Ok(mean_image)).unwrap(),
            input,
        }
    }

    /// For an input of interleaved bytes, which is a plain picture.
    pub fn bytes(config: &InputConfig, size: [u32; 2]) -> Self {
        let [width, height] = size.map(|side| side as usize);
        let grey = config.colour == ColourFormat::Grey;
        let dims = [height, width, if grey { 1 } else { 3 }];
        let config = InputConfig {
            order: Some(TensorOrder::Nhwc),
            ..config.clone()
        };
        Self::new(&config, tensor(DataType::U8, &dims), None)
    }

    pub fn run(&self, picture: &Picture, object: Option<Rect>) -> Vec<u8> {
        let placement = self.preprocessor.place(picture.size(), object).unwrap();
        // SAFETY: the picture is borrowed throughout.
        unsafe { self.run_job(&self.preprocessor.job(&picture.image(), &placement)) }
    }

    /// # Safety
    /// As for `Preprocessor::run_on_cpu`.
    pub unsafe fn run_job(&self, job: &Job) -> Vec<u8> {
        let mut words = vec![0xA5A5_A5A5_u32; self.input.bytes().div_ceil(4)];
        let out = &mut bytemuck::cast_slice_mut(&mut words)[..self.input.bytes()];
        // SAFETY: by the caller.
        unsafe { self.preprocessor.run_on_cpu(job, out) };
        out.to_vec()
    }
}

/// The largest difference between two pictures, and the share of values that differ.
pub fn difference(ours: &[u8], theirs: &[u8]) -> (u8, f64) {
    assert_eq!(ours.len(), theirs.len());
    let gaps = || ours.iter().zip(theirs).map(|(a, b)| a.abs_diff(*b));
    let differing = gaps().filter(|&gap| gap > 0).count();
    (gaps().max().unwrap(), differing as f64 / ours.len() as f64)
}
