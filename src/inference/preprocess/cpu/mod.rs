//! The kernel's twin: the same arithmetic, as loops over rows that the compiler vectorises.
//!
//! Everything that `run` calls per row is `#[inline(always)]`, so that each of its versions is
//! compiled for its own instruction set.

mod sampler;
mod turned;
mod wide;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::colour::{Row, level};
use super::input::Element;
use super::{Job, Preprocessor};
use crate::description::config::TensorOrder;
use sampler::{LANES, Sampler};

/// # Safety
/// As for [`Preprocessor::run_on_cpu`].
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
pub(super) unsafe fn run(preprocessor: &Preprocessor, job: &Job, out: &mut [u8]) {
    let [width, height] = preprocessor.input.extent().map(|size| size as usize);
    let channels = preprocessor.input.size.channels as usize;
    let grey = channels == 1;
    let [left, top] = job.start.map(|start| start as usize);
    let [columns, rows] = job.size.map(|size| size as usize);
    let rows = if columns == 0 { 0 } else { rows };

    let mut upright = if job.turned == 0 {
        // SAFETY: by the caller; a job without pixels is never asked for a row.
        Some(unsafe { Converter::new(preprocessor, job) })
    } else {
        None
    };
    let mut writer = Writer::new(preprocessor);
    let padding = vec![i32::from(preprocessor.pad); width * channels];
    let mut levels = padding.clone();
    for y in 0..height {
        if !(top..top + rows).contains(&y) {
            writer.write(y, &padding, out);
            continue;
        }
        if let Some(converter) = &mut upright {
            converter.sample(y - top);
            for (channel, row) in levels.chunks_exact_mut(width).enumerate() {
                converter.convert(channel, &mut row[left..left + columns]);
            }
        } else {
            for i in 0..columns {
                // SAFETY: by the caller; the target has this pixel.
                let pixel = unsafe { turned::pixel(job, [i, y - top], grey, preprocessor.pad) };
                for (row, level) in levels.chunks_exact_mut(width).zip(pixel) {
                    row[left + i] = level;
                }
            }
        }
        writer.write(y, &levels, out);
    }
}

/// Makes the network's levels for one row of the target at a time.
struct Converter<'a> {
    job: &'a Job,
    grey: bool,
    samplers: Vec<Sampler>,
    /// A row of each plane's samples, one for each pixel.
    samples: [Vec<i32>; 3],
    /// Chroma before each sample is doubled.
    halved: Vec<i32>,
    chroma_row: Option<usize>,
}

impl<'a> Converter<'a> {
    /// # Safety
    /// The job's planes stay readable while the converter is used.
    #[inline(always)]
    unsafe fn new(preprocessor: &Preprocessor, job: &'a Job) -> Self {
        let columns = job.size[0] as usize;
        let mut samplers = Vec::with_capacity(3);
        for (index, plane) in job.planes.iter().enumerate().take(job.planes_read as usize) {
            let axes = job.axes[index.min(1)];
            let count = columns.div_ceil(1 << axes[0].shift);
            // SAFETY: by the caller; a job's axes stay within its planes.
            samplers
                .push(unsafe { Sampler::new(*plane, job.depth, axes, count, preprocessor.method) });
        }
        Self {
            job,
            grey: preprocessor.input.size.channels == 1,
            samplers,
            samples: std::array::from_fn(|_| vec![0; columns.next_multiple_of(LANES)]),
            halved: vec![0; columns.div_ceil(2).next_multiple_of(LANES)],
            chroma_row: None,
        }
    }

    #[inline(always)]
    fn sample(&mut self, row: usize) {
        let [across, down] = self.job.axes[1];
        let chroma_row = row >> down.shift;
        let fresh = self.chroma_row.replace(chroma_row) != Some(chroma_row);
        let planes = self.samplers.iter().zip(&mut self.samples);
        for (index, (sampler, samples)) in planes.enumerate() {
            if index == 0 {
                sampler.sample(row, samples);
            } else if fresh && across.shift == 0 {
                sampler.sample(chroma_row, samples);
            } else if fresh {
                sampler.sample(chroma_row, &mut self.halved);
                for (pair, &sample) in samples.as_chunks_mut().0.iter_mut().zip(&self.halved) {
                    *pair = [sample; 2];
                }
            }
        }
    }

    #[inline(always)]
    fn convert(&self, channel: usize, out: &mut [i32]) {
        let [first, second, third] = &self.samples;
        let pixels = out.iter_mut().zip(first).zip(second).zip(third);
        let conversion = self.job.conversion;
        if self.grey {
            let [red, green, blue] = conversion.matrix;
            for (((out, &a), &b), &c) in pixels {
                let (r, g, b) = (mix(red, a, b, c), mix(green, a, b, c), mix(blue, a, b, c));
                *out = mix(conversion.grey, r, g, b);
            }
        } else {
            let row = conversion.matrix[channel];
            for (((out, &a), &b), &c) in pixels {
                *out = mix(row, a, b, c);
            }
        }
    }
}

#[inline(always)]
fn mix(row: Row, a: i32, b: i32, c: i32) -> i32 {
    level(row[0] * a + (row[1] * b + row[2] * c + row[3]))
}

/// Normalises rows of levels and puts them in the tensor.
struct Writer<'a> {
    preprocessor: &'a Preprocessor,
    /// A row of each channel, one after the other.
    planar: Vec<f32>,
    interleaved: Vec<f32>,
}

impl<'a> Writer<'a> {
    fn new(preprocessor: &'a Preprocessor) -> Self {
        let size = preprocessor.input.size;
        let values = (size.width * size.channels) as usize;
        Self {
            preprocessor,
            planar: vec![0.0; values],
            interleaved: vec![0.0; values],
        }
    }

    /// `levels` holds row `y` of each channel, one after the other.
    #[inline(always)]
    fn write(&mut self, y: usize, levels: &[i32], out: &mut [u8]) {
        let input = self.preprocessor.input;
        let [width, height] = input.extent().map(|size| size as usize);
        let planar = input.order == TensorOrder::Nchw;
        let rows = (levels.chunks_exact(width)).zip(self.planar.chunks_exact_mut(width));
        for (channel, (levels, values)) in rows.enumerate() {
            let index = (channel * height + y) * width;
            if planar && input.element == Element::F32 {
                let out = &mut bytemuck::cast_slice_mut(out)[index..][..width];
                normalise(self.preprocessor, y, channel, levels, out);
                continue;
            }
            normalise(self.preprocessor, y, channel, levels, values);
            if planar {
                store(input.element, values, out, index);
            }
        }
        if !planar {
            let (first, rest) = self.planar.split_at(width);
            let (second, third) = rest.split_at(width);
            let pixels = self.interleaved.as_chunks_mut().0.iter_mut();
            for (((pixel, &a), &b), &c) in pixels.zip(first).zip(second).zip(third) {
                *pixel = [a, b, c];
            }
            store(input.element, &self.interleaved, out, y * width * 3);
        }
    }
}

#[inline(always)]
fn normalise(of: &Preprocessor, y: usize, channel: usize, levels: &[i32], out: &mut [f32]) {
    let terms = of.normalisation.channels[channel];
    let values = out.iter_mut().zip(levels);
    if let Some(image) = &of.normalisation.mean_image {
        let channels = of.input.size.channels as usize;
        let means = &image[y * levels.len() * channels + channel..];
        for ((out, &level), &mean) in values.zip(means.iter().step_by(channels)) {
            *out = terms.apply(level - i32::from(mean));
        }
    } else {
        for (out, &level) in values {
            *out = terms.apply(level);
        }
    }
}

/// Writes `values` as the tensor's elements from `index` on.
#[inline(always)]
fn store(element: Element, values: &[f32], out: &mut [u8], index: usize) {
    let range = index..index + values.len();
    match element {
        Element::F32 => bytemuck::cast_slice_mut(out)[range].copy_from_slice(values),
        Element::F16 => {
            bytemuck::cast_slice_mut::<_, f16>(out)[range].convert_from_f32_slice(values)
        }
        Element::I32 => {
            let out = &mut bytemuck::cast_slice_mut::<_, i32>(out)[range];
            for (out, &value) in out.iter_mut().zip(values) {
                *out = value as i32;
            }
        }
        Element::U8 => {
            for (out, value) in out[range].iter_mut().zip(values) {
                // Adding 2^23 leaves a whole level in the low bits; `as u8` would not vectorise.
                *out = (value + 8_388_608.0).to_bits() as u8;
            }
        }
    }
}
