//! Compiles and launches `kernel.cu`.

use super::input::Input;
use super::normalise::Terms;
use super::{Method, Preprocessor};
use crate::description::config::TensorOrder;
use crate::foreign::cuda::{DeviceBuffer, ImageStore, Kernel, Module, Stream};
use crate::values::error::{Result, bail};

const SOURCE: &str = include_str!("kernel.cu");
const THREADS: u32 = 128;
/// CUDA's limit for a grid's second dimension, which counts the items.
const MAX_ITEMS: usize = 65535;

/// `Arguments` in `kernel.cu`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Arguments {
    jobs: u64,
    out: u64,
    mean_image: u64,
    width: u32,
    height: u32,
    terms: [Terms; 3],
    pad: u32,
}

/// A [`Preprocessor`] on one GPU. Any stream of that GPU can use it.
#[derive(Debug)]
pub struct DevicePreprocessor {
    kernel: Kernel,
    arguments: Arguments,
    _mean_image: Option<DeviceBuffer>,
}

fn defines(input: &Input, method: Method) -> Vec<String> {
    vec![
        format!("THREADS={THREADS}"),
        format!("METHOD={}", method as u32),
        format!("ELEMENT={}", input.element as u32),
        format!("CHANNELS={}", input.size.channels),
        format!("NHWC={}", u32::from(input.order == TensorOrder::Nhwc)),
    ]
}

impl DevicePreprocessor {
    pub(super) fn new(
        host: &Preprocessor,
        stream: &Stream,
        store: Option<&dyn ImageStore>,
    ) -> Result<Self> {
        let module = Module::load(
            stream.device(),
            SOURCE,
            &defines(&host.input, host.method),
            store,
        )?;
        let mean_image = host.normalisation.mean_image.as_deref();
        let mean_image = mean_image.map(|image| stream.upload(image)).transpose()?;
        Ok(Self {
            kernel: module.kernel(c"preprocess")?,
            arguments: Arguments {
                jobs: 0,
                out: 0,
                mean_image: mean_image.as_ref().map_or(0, DeviceBuffer::address),
                width: host.input.size.width,
                height: host.input.size.height,
                terms: host.normalisation.channels,
                pad: host.pad.into(),
            },
            _mean_image: mean_image,
        })
    }

    /// Queues one launch, which can be captured, that writes `count` items one after the other.
    ///
    /// # Safety
    /// When the kernel runs, the GPU can reach `count` jobs at `jobs`, their images, and `count`
    /// items at `out`, aligned for their type. Each job is zeroed or from the same preprocessor.
    pub unsafe fn launch(&self, stream: &Stream, jobs: u64, count: usize, out: u64) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        if count > MAX_ITEMS {
            bail!(Config, "a batch has {count} items; the most is {MAX_ITEMS}");
        }
        let arguments = Arguments {
            jobs,
            out,
            ..self.arguments
        };
        // A thread writes 2x2 pixels, and an odd offset can add a row and a column of those.
        let threads = (arguments.width / 2 + 1) * (arguments.height / 2 + 1);
        let grid = [threads.div_ceil(THREADS), count as u32, 1];
        // SAFETY: `Arguments` mirrors the kernel's struct; the caller vouches for the memory.
        unsafe { self.kernel.launch(stream, grid, [THREADS, 1, 1], arguments) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::description::config::ColourFormat;
    use crate::inference::preprocess::input::Element;
    use crate::values::tensor::NetworkSize;

    #[test]
    fn the_variants_compile() {
        use Method::*;
        let layouts = [
            (ColourFormat::Rgb, 3, TensorOrder::Nchw),
            (ColourFormat::Rgb, 3, TensorOrder::Nhwc),
            (ColourFormat::Grey, 1, TensorOrder::Nchw),
        ];
        let methods = [Nearest, Bilinear, HalfPixel, Cubic, Super, Lanczos];
        let elements = [Element::F32, Element::F16, Element::U8, Element::I32];
        // Every method meets every layout, and the types take turns.
        let pairs = methods
            .iter()
            .flat_map(|&method| layouts.map(|layout| (method, layout)));
        for ((method, (colour, channels, order)), &element) in pairs.zip(elements.iter().cycle()) {
            let size = NetworkSize {
                channels,
                ..NetworkSize::default()
            };
            let input = Input {
                size,
                element,
                order,
                colour,
            };
            let defines = defines(&input, method);
            let cubin = crate::foreign::cuda::compile(SOURCE, &defines, 75)
                .unwrap_or_else(|cause| panic!("{defines:?}: {cause}"));
            assert!(cubin.starts_with(b"\x7fELF"), "{defines:?}");
        }
    }
}
