//! Copies opaque surfaces to pitched ones, which are made once and used again.

use std::ptr::null_mut;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::api::{Batch, Fence, Session, TransformApi, TransformParams, check};
use super::platform::{Platform, platform};
use super::{Kind, Opaque, OwnSurface, Shape};
use crate::foreign::cuda::{Device, Stream};
use crate::foreign::deepstream::packing::Packing;
use crate::foreign::deepstream::sys;
use crate::values::error::{Result, error};
use crate::values::image::{Colour, Frame, Hardware};
use crate::values::log::SELECT;

/// How long a copy on the VIC may take. It needs milliseconds.
const PATIENCE_MS: u32 = 1000;
/// When a surface must be made, those that have been free for this long are of a past size.
const STALE_AFTER: Duration = Duration::from_secs(1);
const VIC_SIDES: std::ops::RangeInclusive<u32> = 16..=16384;
const SET_FILTER: u32 = 4;

struct Target {
    surface: OwnSurface,
    frame: Frame,
    shape: Shape,
}

type FreeTargets = Mutex<Vec<(Target, Instant)>>;

/// A pitched surface for one frame. Nothing else writes to it until it is dropped.
pub struct Canvas {
    target: Option<Target>,
    pool: Weak<FreeTargets>,
}

impl Canvas {
    fn target(&self) -> &Target {
        self.target.as_ref().expect("only the drop takes it")
    }

    pub fn frame(&self) -> Frame {
        self.target().frame
    }
}

impl Drop for Canvas {
    fn drop(&mut self) {
        if let Some((pool, target)) = self.pool.upgrade().zip(self.target.take()) {
            pool.lock().push((target, Instant::now()));
        }
    }
}

pub struct Copier {
    device: Device,
    api: &'static TransformApi,
    platform: Platform,
    /// For copies on the GPU.
    stream: Stream,
    prefers_vic: bool,
    /// The colour formats that the VIC has turned down.
    refused_by_vic: Vec<u32>,
    free: Arc<FreeTargets>,
}

impl Copier {
    pub fn new(gpu_id: u32, hardware: Hardware) -> Result<Self> {
        let platform = platform()?;
        let device = Device::open(gpu_id)?;
        Ok(Self {
            api: TransformApi::get()?,
            stream: Stream::new(device.as_application())?,
            prefers_vic: match hardware {
                Hardware::Default => platform.is_tegra && platform.has_vic,
                Hardware::Gpu => false,
                Hardware::Vic => platform.has_vic,
            },
            device,
            platform,
            refused_by_vic: Vec::new(),
            free: Arc::default(),
        })
    }

    pub fn canvas(&self, shape: Shape) -> Result<Canvas> {
        let mut free = self.free.lock();
        let target = match free.iter().rposition(|(target, _)| target.shape == shape) {
            Some(index) => free.remove(index).0,
            None => {
                free.retain(|(_, since)| since.elapsed() < STALE_AFTER);
                drop(free);
                self.new_target(shape)?
            }
        };
        Ok(Canvas {
            target: Some(target),
            pool: Arc::downgrade(&self.free),
        })
    }

    fn new_target(&self, shape: Shape) -> Result<Target> {
        let kind = if self.platform.is_tegra {
            Kind::PitchedArray
        } else {
            Kind::Device
        };
        gst::debug!(SELECT, "Making a {kind} surface for {shape:?}");
        let mut surface = OwnSurface::new(self.device, kind, shape)?;
        Ok(Target {
            frame: surface.expose()?,
            surface,
            shape,
        })
    }

    /// Copies each surface to its canvas, and waits for that.
    ///
    /// # Safety
    /// The sources must be valid, and nothing may be reading the canvases.
    pub unsafe fn fill(&mut self, pairs: &[(Opaque, &Canvas)]) -> Result<()> {
        let pairs = pairs.iter().map(|(from, to)| (*from, &to.target().surface));
        // SAFETY: by the caller.
        unsafe { self.copy(pairs) }
    }

    /// As [`Self::fill`], to any surfaces of the sources' shapes.
    ///
    /// # Safety
    /// As for [`Self::fill`].
    pub unsafe fn copy<'a>(
        &mut self,
        pairs: impl IntoIterator<Item = (Opaque, &'a OwnSurface)>,
    ) -> Result<()> {
        let _current = self.device.enter_primary()?;
        let mut fences = Vec::new();
        let mut outcome = pairs.into_iter().try_for_each(|(from, to)| {
            // SAFETY: by the caller; every fence is waited for below.
            fences.push(unsafe { self.start(&from, to) }?);
            Ok(())
        });
        for fence in fences {
            // SAFETY: each fence is new.
            outcome = outcome.and(unsafe { self.finish(fence) });
        }
        outcome.and(self.stream.synchronize())
    }

    unsafe fn start(&mut self, from: &Opaque, to: &OwnSurface) -> Result<Fence> {
        let format = from.shape.format;
        if self.prefers_vic && suits_vic(from.shape) && !self.refused_by_vic.contains(&format) {
            // SAFETY: by the caller.
            match unsafe { self.start_on(Hardware::Vic, from, to) } {
                Ok(fence) => return Ok(fence),
                Err(cause) => gst::info!(SELECT, "The GPU copies format {format}: {cause}"),
            }
            self.refused_by_vic.push(format);
        }
        // SAFETY: by the caller.
        unsafe { self.start_on(Hardware::Gpu, from, to) }
    }

    unsafe fn start_on(&self, hardware: Hardware, from: &Opaque, to: &OwnSurface) -> Result<Fence> {
        let mut session = Session {
            compute: hardware as u32,
            gpu_id: self.device.ordinal,
            stream: self.stream.raw() as usize,
            ..Session::default()
        };
        let mut source = Batch {
            start: sys::Surface {
                batch_size: 1,
                num_filled: 1,
                is_contiguous: 0,
                list: from.entry as *const _,
                ..from.batch
            },
            rest: [0; 5],
        };
        let mut params = TransformParams {
            flags: SET_FILTER,
            ..TransformParams::default()
        };
        let mut fence = null_mut();
        // SAFETY: by the caller. A session belongs to the thread, where others may have set theirs.
        unsafe {
            let status = (self.api.set_session)(&mut session);
            check("NvBufSurfTransformSetSessionParams", status)?;
            let status = (self.api.start)(&mut source, to.raw(), &mut params, &mut fence);
            check("NvBufSurfTransformAsync", status)?;
        }
        Ok(fence)
    }

    /// A fence whose wait has failed is not destroyed, as the library forbids that.
    unsafe fn finish(&self, mut fence: Fence) -> Result<()> {
        if fence.is_null() {
            return Ok(());
        }
        // SAFETY: by the caller.
        unsafe {
            let status = (self.api.wait)(fence, PATIENCE_MS);
            check("NvBufSurfTransformSyncObjWait", status).map_err(|cause| {
                error!(
                    Runtime,
                    "{cause}: a copy has failed, or took over {PATIENCE_MS} ms"
                )
            })?;
            let status = (self.api.destroy_fence)(&mut fence);
            check("NvBufSurfTransformSyncObjDestroy", status)
        }
    }
}

/// The VIC takes no tiny or huge sides, no odd ones with subsampled chroma, no grey and no RGB of
/// three bytes.
fn suits_vic(shape: Shape) -> bool {
    let Some(packing) = Packing::of(shape.format) else {
        return false;
    };
    let (_, _, pixel_bytes) = packing.components[0];
    let fits = |(side, is_halved): (u32, bool)| {
        VIC_SIDES.contains(&side) && (!is_halved || side.is_multiple_of(2))
    };
    let mut sides = [shape.width, shape.height]
        .into_iter()
        .zip(packing.is_chroma_halved);
    sides.all(fits) && (packing.colour != Colour::Rgb || pixel_bytes == 4)
}
