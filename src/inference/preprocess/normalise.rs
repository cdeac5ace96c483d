//! The step from a pixel's level to the value that the network gets.

use std::fmt;

use crate::description::config::InputConfig;
use crate::values::error::{Result, bail};
use crate::values::tensor::{DataType, NetworkSize, TensorInfo};

/// One network channel's constants, as the kernel reads them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub(super) struct Terms {
    pub offset: f32,
    pub scale: f32,
    pub mean: f32,
    /// One over the deviation.
    pub gain: f32,
}

impl Terms {
    const NONE: Self = Self {
        offset: 0.0,
        scale: 1.0,
        mean: 0.0,
        gain: 1.0,
    };

    /// `level` is the pixel's, less the mean image's where there is one.
    #[inline(always)]
    pub fn apply(self, level: i32) -> f32 {
        (self.scale * (level as f32 - self.offset) - self.mean) * self.gain
    }
}

#[derive(Clone, Debug)]
pub(super) struct Normalisation {
    pub channels: [Terms; 3],
    channel_count: usize,
    /// Interleaved. It takes the place of the offsets.
    pub mean_image: Option<Vec<u8>>,
}

impl Normalisation {
    pub fn new(
        config: &InputConfig,
        tensor: &TensorInfo,
        size: NetworkSize,
        mean_image: Option<Vec<u8>>,
    ) -> Result<Self> {
        let count = size.channels as usize;
        let per_channel = |what: &str, values: &[f32], default: f32| {
            if !values.is_empty() && values.len() != count {
                bail!(
                    Config,
                    "input {tensor} needs {count} {what}, one for each channel, not {}",
                    values.len()
                );
            }
            if let Some(value) = values.iter().find(|value| !value.is_finite()) {
                bail!(Config, "the {what} of input {tensor} include {value}");
            }
            Ok([0, 1, 2].map(|channel| values.get(channel).copied().unwrap_or(default)))
        };
        if !config.scale.is_finite() {
            bail!(Config, "net-scale-factor is {}", config.scale);
        }
        // As in nvinfer, a scale of 0 or less switches off itself and the offsets.
        let scaled = config.scale > 0.0;
        let offsets = if scaled && mean_image.is_none() {
            per_channel("offsets", &config.offsets, 0.0)?
        } else {
            [0.0; 3]
        };
        let means = per_channel("means", &config.mean, 0.0)?;
        let gains = per_channel("deviations", &config.deviation, 1.0)?.map(f32::recip);
        if gains.iter().any(|gain| !gain.is_finite()) {
            bail!(Config, "the deviations of input {tensor} include 0");
        }
        if let Some(image) = &mean_image
            && image.len() != tensor.elements()
        {
            bail!(
                Model,
                "the mean image has {} values, but input {tensor} has {}",
                image.len(),
                tensor.elements()
            );
        }

        let takes_levels = matches!(tensor.data_type, DataType::U8 | DataType::I32);
        let shifted = mean_image.is_some() || offsets != [0.0; 3] || means != [0.0; 3];
        if takes_levels && (shifted || gains != [1.0; 3]) {
            bail!(
                Config,
                "input {tensor} takes pixels as they are; \
                 remove the offsets, mean file, mean and deviation"
            );
        }
        Ok(Self {
            channels: [0, 1, 2].map(|channel| Terms {
                offset: offsets[channel],
                scale: if scaled && !takes_levels {
                    config.scale
                } else {
                    1.0
                },
                mean: means[channel],
                gain: gains[channel],
            }),
            channel_count: count,
            mean_image,
        })
    }

    /// The level that gave `value`; `interleaved` is its index in the mean image.
    pub fn undo(&self, value: f32, channel: usize, interleaved: usize) -> u8 {
        let terms = self.channels[channel];
        let mean = (self.mean_image.as_ref()).map_or(0, |image| image[interleaved]);
        let level = (value / terms.gain + terms.mean) / terms.scale + terms.offset;
        (level + f32::from(mean)).round() as u8
    }
}

impl fmt::Display for Normalisation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let channels = &self.channels[..self.channel_count];
        let mut steps = Vec::new();
        let mut step = |verb: &str, term: fn(&Terms) -> f32| {
            let mut values: Vec<f32> = channels.iter().map(term).collect();
            if values.iter().all(|&value| value == values[0]) {
                values.truncate(1);
            }
            if values != [term(&Terms::NONE)] {
                // Six digits hide the rounding of a deviation's round trip through its inverse.
                let short = |value: &f32| format!("{value:.5e}").parse().unwrap_or(*value);
                let values: Vec<_> = values.iter().map(|v| short(v).to_string()).collect();
                steps.push(format!("{verb} {}", values.join("/")));
            }
        };
        step("minus", |terms| terms.offset);
        step("times", |terms| terms.scale);
        step("minus", |terms| terms.mean);
        step("divided by", |terms| terms.gain.recip());
        if self.mean_image.is_some() {
            steps.insert(0, "minus the mean image".into());
        }
        write!(f, "levels 0 to 255")?;
        steps.iter().try_for_each(|step| write!(f, ", {step}"))
    }
}
