//! The masks of the objects that are reported.

use crate::description::layouts::Values;
use crate::values::error::Result;
use crate::values::results::{Mask, Rect};
use crate::values::tensor::{NetworkSize, Tensor};

/// An output whose last two dimensions are a plane's height and width.
pub struct Planes<'a> {
    values: Values<'a>,
    size: [usize; 2],
}

impl<'a> Planes<'a> {
    pub fn new(tensor: &'a Tensor) -> Result<Self> {
        let dims = &tensor.info.dims;
        Ok(Self {
            values: Values::new(tensor)?,
            size: [dims[dims.len() - 1], dims[dims.len() - 2]],
        })
    }

    /// One plane as it is.
    pub fn plane(&self, index: usize) -> Mask {
        let mut buffer = vec![0.0; self.size[0] * self.size[1]];
        let values = self.values.run(index * buffer.len(), &mut buffer).to_vec();
        mask(self.size, values)
    }

    /// The mask over `rect`, in network pixels, where the planes from `first` on span the picture
    /// and their weighted sum holds its values. Only the cells under the box are computed.
    pub fn blend(&self, first: usize, weights: &[f32], rect: Rect, network: NetworkSize) -> Mask {
        let picture = Rect::whole([network.width, network.height]);
        let spans = spans(rect, picture, self.size);
        let [across, down] = [0, 1].map(|axis| spans[axis].cells(self.size[axis]));
        let mut sums = vec![0.0; across.len() * down.len()];
        let mut buffer = vec![0.0; across.len()];
        for (y, line) in down.clone().zip(sums.chunks_exact_mut(across.len())) {
            for (plane, weight) in (first..).zip(weights) {
                let start = (plane * self.size[1] + y) * self.size[0] + across.start;
                for (sum, value) in line.iter_mut().zip(self.values.run(start, &mut buffer)) {
                    *sum += weight * value;
                }
            }
        }
        let spans = [spans[0].after(across.start), spans[1].after(down.start)];
        resample(&sums, [across.len(), down.len()], spans)
    }
}

/// The part over `rect` of a mask that covers `covered`.
pub fn crop(mask: Mask, covered: Rect, rect: Rect) -> Mask {
    let size = [mask.width as usize, mask.height as usize];
    if covered == rect || mask.values.is_empty() || holds_keypoints(&mask) {
        return mask;
    }
    resample(&mask.values, size, spans(rect, covered, size))
}

/// Pose parsers keep points in a mask. Its size is then the network's, or that of a list of points
/// with two or three values each, which are pixels rather than probabilities.
fn holds_keypoints(mask: &Mask) -> bool {
    let is_grid = mask.values.len() == mask.width as usize * mask.height as usize;
    let is_list = mask.width.min(mask.height) <= 3;
    !is_grid || (is_list && mask.values.iter().any(|&value| value > 1.0))
}

/// A stretch of one axis, in cells.
#[derive(Clone, Copy)]
struct Span {
    start: f32,
    length: f32,
}

/// Where `rect` lies on a grid of `size` cells that covers `covered`.
fn spans(rect: Rect, covered: Rect, size: [usize; 2]) -> [Span; 2] {
    let span = |start: f32, length: f32, scale: f32| Span {
        start: start * scale,
        length: length * scale,
    };
    [
        span(
            rect.left - covered.left,
            rect.width,
            size[0] as f32 / covered.width,
        ),
        span(
            rect.top - covered.top,
            rect.height,
            size[1] as f32 / covered.height,
        ),
    ]
}

impl Span {
    /// The cells, at least one, that interpolation within the span reads.
    fn cells(self, size: usize) -> std::ops::Range<usize> {
        let first = ((self.start - 0.5) as usize).min(size - 1);
        first..((self.start + self.length + 1.5) as usize).clamp(first + 1, size)
    }

    fn after(self, cells: usize) -> Self {
        Self {
            start: self.start - cells as f32,
            ..self
        }
    }

    /// For about one sample per cell: the two cells around it, and the share of the second.
    fn taps(self, size: usize) -> Vec<(usize, usize, f32)> {
        let samples = (self.length.ceil() as usize).clamp(1, size);
        let taps = (0..samples).map(|sample| {
            let centre = self.start + (sample as f32 + 0.5) * self.length / samples as f32;
            let position = (centre - 0.5).max(0.0).min((size - 1) as f32);
            let cell = (position as usize).min(size - 1);
            (cell, (cell + 1).min(size - 1), position - cell as f32)
        });
        taps.collect()
    }
}

fn resample(values: &[f32], size: [usize; 2], spans: [Span; 2]) -> Mask {
    let (across, down) = (spans[0].taps(size[0]), spans[1].taps(size[1]));
    let mix = |a: f32, b: f32, share: f32| a + (b - a) * share;
    let mut samples = Vec::with_capacity(across.len() * down.len());
    for &(above, below, lower) in &down {
        let lines = [above, below].map(|y| &values[y * size[0]..]);
        samples.extend(across.iter().map(|&(left, right, share)| {
            let [above, below] = lines.map(|line| mix(line[left], line[right], share));
            mix(above, below, lower)
        }));
    }
    mask([across.len(), down.len()], samples)
}

fn mask([width, height]: [usize; 2], values: Vec<f32>) -> Mask {
    Mask {
        width: width as u32,
        height: height as u32,
        values,
        threshold: 0.0,
    }
}
