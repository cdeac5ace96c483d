//! Turns part of a picture into a network's input: crop, scale, convert, pad, normalise, lay out.
//!
//! Every decision is taken once, on the host, and written into a [`Job`]. The CUDA kernel and its
//! CPU twin only carry a job out, and give the same bits.

mod colour;
mod cpu;
mod depth;
mod device;
mod geometry;
mod input;
mod job;
mod normalise;
#[cfg(test)]
mod tests;

use half::f16;

pub use device::DevicePreprocessor;
pub use geometry::Placement;
pub use job::Job;

use crate::description::config::{ColourFormat, Filter, InputConfig, Sampling, TensorOrder};
use crate::foreign::cuda::{ImageStore, Stream};
use crate::values::error::Result;
use crate::values::image::Image;
use crate::values::results::Rect;
use crate::values::tensor::{NetworkSize, TensorInfo};
use geometry::Fit;
use input::{Element, Input};
use normalise::Normalisation;

/// How samples are taken. The numbers are those of `METHOD` in `kernel.cu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    Nearest = 0,
    Bilinear = 1,
    HalfPixel = 2,
    Cubic = 3,
    Super = 4,
    Lanczos = 5,
}

impl Method {
    fn of(config: &InputConfig) -> Self {
        match (config.sampling, config.filter) {
            (Sampling::HalfPixel, _) => Self::HalfPixel,
            (_, Filter::Nearest) => Self::Nearest,
            (_, Filter::Bilinear) => Self::Bilinear,
            (_, Filter::Cubic) => Self::Cubic,
            (_, Filter::Super) => Self::Super,
            (_, Filter::Lanczos) => Self::Lanczos,
        }
    }

    /// Whether a sample may weigh more than two by two pixels.
    fn is_wide(self) -> bool {
        matches!(self, Self::Cubic | Self::Super | Self::Lanczos)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Nearest => "nearest",
            Self::Bilinear => "bilinear",
            Self::HalfPixel => "half-pixel bilinear",
            Self::Cubic => "cubic",
            Self::Super => "super",
            Self::Lanczos => "Lanczos",
        }
    }
}

/// The preprocessing of one model's picture input.
#[derive(Clone, Debug)]
pub struct Preprocessor {
    input: Input,
    method: Method,
    fit: Fit,
    centre_crop: Option<f32>,
    pad: u8,
    normalisation: Normalisation,
}

impl Preprocessor {
    /// `mean_image` gives the mean file's interleaved bytes, once the network's size is known.
    pub fn new(
        config: &InputConfig,
        input: &TensorInfo,
        mean_image: impl FnOnce(NetworkSize) -> Result<Option<Vec<u8>>>,
    ) -> Result<Self> {
        let picture = Input::recognise(config, input)?;
        let mean_image = mean_image(picture.size)?;
        Ok(Self {
            input: picture,
            method: Method::of(config),
            fit: Fit::of(config),
            centre_crop: config.centre_crop,
            pad: config.pad_value,
            normalisation: Normalisation::new(config, input, picture.size, mean_image)?,
        })
    }

    pub fn network(&self) -> NetworkSize {
        self.input.size
    }

    /// The effective preprocessing, in one line.
    pub fn describe(&self) -> String {
        let fit = match self.fit {
            Fit::Stretch => "stretched".into(),
            Fit::Corner => format!("padded right and below with {}", self.pad),
            Fit::Line => format!("at full height, padded right with {}", self.pad),
            Fit::Centre => format!("centred and padded with {}", self.pad),
        };
        let fit = match self.centre_crop {
            Some(share) => format!("{:.1}% of the largest crop at the centre", share * 100.0),
            None => fit,
        };
        let method = self.method.name();
        format!("{}; {fit}; {method}; {}", self.input, self.normalisation)
    }

    /// Where an object, or else the whole frame, goes in the network's input. `None` where nothing
    /// is left to crop. Any floats are safe.
    pub fn place(&self, frame: [u32; 2], object: Option<Rect>) -> Option<Placement> {
        let network = self.input.extent();
        let Some(share) = self.centre_crop else {
            return Placement::upright(frame, object, network, self.fit, self.method);
        };
        let centre = geometry::centre_crop(frame, object, network, share)?;
        Placement::upright(frame, Some(centre), network, Fit::Stretch, self.method)
    }

    /// Where `rect` goes when it is turned by `angle` (radians, clockwise about its centre). The
    /// network sees it upright, sampled bilinearly, with padding for what lies outside the frame.
    /// `None` where it misses the frame or a side is under a pixel. Any floats are safe.
    pub fn place_turned(&self, frame: [u32; 2], rect: Rect, angle: f32) -> Option<Placement> {
        let network = self.input.extent();
        let Some(share) = self.centre_crop else {
            return Placement::turned(frame, rect, angle, network, self.fit);
        };
        let centre = geometry::centre_of(rect, network, share);
        Placement::turned(frame, centre, angle, network, Fit::Stretch)
    }

    /// Only notes the image's addresses. Whoever runs the job vouches for them.
    pub fn job(&self, image: &Image, placement: &Placement) -> Job {
        Job::new(image, placement, &self.input, self.method)
    }

    /// Writes one item's tensor to `out`, which has its size and is aligned for its type.
    ///
    /// # Safety
    /// The job is zeroed, or comes from this preprocessor and an image that is in host memory and
    /// stays readable and unchanged.
    pub unsafe fn run_on_cpu(&self, job: &Job, out: &mut [u8]) {
        // SAFETY: by the caller.
        unsafe { cpu::run(self, job, out) }
    }

    /// An item's tensor back as interleaved RGB: what the network saw.
    pub fn picture(&self, tensor: &[u8]) -> Vec<u8> {
        let values: Vec<f32> = match self.input.element {
            Element::F32 => (tensor.as_chunks().0.iter())
                .map(|bytes| f32::from_ne_bytes(*bytes))
                .collect(),
            Element::F16 => (tensor.as_chunks().0.iter())
                .map(|bytes| f16::from_ne_bytes(*bytes).to_f32())
                .collect(),
            Element::I32 => (tensor.as_chunks().0.iter())
                .map(|bytes| i32::from_ne_bytes(*bytes) as f32)
                .collect(),
            Element::U8 => tensor.iter().copied().map(f32::from).collect(),
        };
        let [width, height] = self.input.extent().map(|size| size as usize);
        let pixels = width * height;
        let channels = self.input.size.channels as usize;
        let shown = match self.input.colour {
            ColourFormat::Rgb => [0, 1, 2],
            ColourFormat::Bgr => [2, 1, 0],
            ColourFormat::Grey => [0, 0, 0],
        };
        let level = |pixel: usize, channel: usize| {
            let interleaved = pixel * channels + channel;
            let index = match self.input.order {
                TensorOrder::Nchw => channel * pixels + pixel,
                TensorOrder::Nhwc => interleaved,
            };
            values.get(index).map_or(0, |&value| {
                self.normalisation.undo(value, channel, interleaved)
            })
        };
        (0..pixels)
            .flat_map(|pixel| shown.map(|channel| level(pixel, channel)))
            .collect()
    }

    /// Compiles and loads the kernel on the stream's device.
    pub fn on_device(
        &self,
        stream: &Stream,
        store: Option<&dyn ImageStore>,
    ) -> Result<DevicePreprocessor> {
        DevicePreprocessor::new(self, stream, store)
    }
}
