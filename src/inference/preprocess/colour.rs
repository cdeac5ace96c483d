//! Colour conversion as fixed-point matrices, so that every processor gives the same levels.

use bytemuck::{Pod, Zeroable};

use super::Method;
use crate::description::config::ColourFormat;
use crate::values::image::{Colour, Image, Matrix};

/// `COLOUR_BITS` in `kernel.cu`. Sums stay below 2^10 levels, so they fit 31 bits.
const FRACTION_BITS: u32 = 21;

/// NvBufSurfTransform's full-range output is brighter than the standard's by this factor.
const FULL_RANGE_GAIN: f64 = 1.00386;

/// The weights of three levels, and a constant.
pub(super) type Row = [i32; 4];

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Conversion {
    /// From the picture's channels to the network's; to R, G and B for a grey network.
    pub matrix: [Row; 3],
    /// A grey network's second step.
    pub grey: Row,
}

/// A weighted sum as a level: truncated, then clamped.
#[inline(always)]
pub(super) fn level(sum: i32) -> i32 {
    (sum >> FRACTION_BITS).clamp(0, 255)
}

impl Conversion {
    /// Also tells how many of the picture's channels matter, counting from the first.
    pub fn new(image: &Image, network: ColourFormat, method: Method) -> (Self, u32) {
        const IDENTITY: [[f64; 4]; 3] = [[1., 0., 0., 0.], [0., 1., 0., 0.], [0., 0., 1., 0.]];
        let exact = method == Method::HalfPixel;
        let copies = network == ColourFormat::Grey && first_channel_is_grey(image, method);
        let mut matrix = match image.colour {
            Colour::Yuv { matrix, full_range } if !copies => from_yuv(matrix, full_range, exact),
            _ => IDENTITY,
        };
        if network == ColourFormat::Bgr {
            matrix.reverse();
        }
        let [r, g, b] = luma_weights(Matrix::Bt601);
        let grey = if copies {
            IDENTITY[0]
        } else if exact {
            [r, g, b, 0.5]
        } else if method.is_wide() {
            [r, g, b, 0.0]
        } else {
            let range = 219.0 / 255.0;
            [r * range, g * range, b * range, 16.0]
        };
        let conversion = Self {
            matrix: matrix.map(fixed),
            grey: fixed(grey),
        };
        (conversion, if copies { 1 } else { 3 })
    }
}

/// NvBufSurfTransform takes grey to be BT.601 limited-range luma, though its wide filters copy any
/// luma. Half-pixel sampling wants the grey of the RGB picture.
fn first_channel_is_grey(image: &Image, method: Method) -> bool {
    match image.colour {
        Colour::Rgb => image.channels[1..] == [image.channels[0]; 2],
        Colour::Yuv { .. } if method == Method::HalfPixel => false,
        Colour::Yuv { matrix, full_range } => {
            method.is_wide() || (matrix == Matrix::Bt601 && !full_range)
        }
    }
}

fn luma_weights(matrix: Matrix) -> [f64; 3] {
    let (red, blue) = match matrix {
        Matrix::Bt601 => (0.299, 0.114),
        Matrix::Bt709 => (0.2126, 0.0722),
        Matrix::Bt2020 => (0.2627, 0.0593),
    };
    [red, 1.0 - red - blue, blue]
}

/// The standard's matrix, rounding; or NvBufSurfTransform's, truncating.
fn from_yuv(matrix: Matrix, full_range: bool, exact: bool) -> [[f64; 4]; 3] {
    let [red, green, blue] = luma_weights(matrix);
    let (black, luma, chroma) = match (full_range, exact) {
        (false, _) => (16.0, 255.0 / 219.0, 255.0 / 224.0),
        (true, true) => (0.0, 1.0, 1.0),
        (true, false) => (0.0, FULL_RANGE_GAIN, FULL_RANGE_GAIN),
    };
    let (red_v, blue_u) = (2.0 * (1.0 - red) * chroma, 2.0 * (1.0 - blue) * chroma);
    let rounding = if exact { 0.5 } else { 0.0 };
    [
        [0.0, red_v],
        [-blue_u * blue / green, -red_v * red / green],
        [blue_u, 0.0],
    ]
    .map(|[u, v]| [luma, u, v, rounding - luma * black - 128.0 * (u + v)])
}

/// Rounds up, so that a sum that should be whole, such as white, is not truncated to one less.
fn fixed(row: [f64; 4]) -> Row {
    row.map(|weight| (weight * f64::from(1 << FRACTION_BITS)).ceil() as i32)
}
