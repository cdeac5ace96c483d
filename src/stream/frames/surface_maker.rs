//! Makes NVMM buffers of any kind from known pixels, with NVIDIA's libraries, for the self-test.

use crate::foreign::cuda::{Device, Stream};
use crate::foreign::deepstream::{self, Copier, Kind, OwnSurface, Shape};
use crate::values::error::{Result, bail};
use crate::values::image::{Hardware, Image};

pub struct SurfaceMaker {
    stream: Stream,
    copier: Copier,
}

impl SurfaceMaker {
    pub fn new() -> Result<Self> {
        Ok(Self {
            stream: Stream::new(Device::open(0)?)?,
            copier: Copier::new(0, Hardware::Gpu)?,
        })
    }

    /// `pixels` are the planes' rows without padding. They go to a surface that CUDA can write to,
    /// and NVIDIA's transform takes them from there.
    pub fn buffer(&mut self, kind: Kind, shape: Shape, pixels: &[u8]) -> Result<gst::Buffer> {
        let device = self.stream.device();
        let is_array = matches!(kind, Kind::PitchedArray | Kind::BlockLinearArray);
        let is_tegra = deepstream::platform()?.is_tegra;
        let writable = match kind {
            _ if !is_tegra => Kind::Device,
            _ if is_array => Kind::PitchedArray,
            kind => kind,
        };
        let mut source = OwnSurface::new(device, writable, shape)?;
        self.write(&source.expose()?.image, pixels)?;
        let surface = OwnSurface::new(device, kind, shape)?;
        // SAFETY: both surfaces are new, and ours.
        unsafe { self.copier.copy([(source.opaque(), &surface)]) }?;
        Ok(gst::Buffer::from_slice(surface))
    }

    /// Writes NV12 or RGBA.
    fn write(&self, image: &Image, mut pixels: &[u8]) -> Result<()> {
        let [first, second, _] = image.channels;
        let is_packed = first.step > 1;
        let planes = if is_packed {
            &[first][..]
        } else {
            &[first, second]
        };
        for plane in planes {
            for y in 0..plane.height {
                let Some(row) = pixels.split_off(..(plane.width * plane.step) as usize) else {
                    bail!(Input, "there are too few pixels for the surface");
                };
                let to = plane.address + u64::from(y * plane.pitch);
                // SAFETY: the row lies in the surface, and both outlive the wait.
                let queued = unsafe { self.stream.copy(to, row.as_ptr() as u64, row.len()) };
                self.stream.synchronize().and(queued)?;
            }
        }
        Ok(())
    }
}
