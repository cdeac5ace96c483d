//! The element inside the bin that draws, in place, on frames that cairo can address.

use std::sync::Once;

use gst_base::subclass::BaseTransformMode;
use gst_video::prelude::*;
use gst_video::subclass::prelude::*;
use gst_video::{VideoFormat, VideoFrameRef};
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use super::draw;
use super::style::Style;
use crate::foreign::deepstream::has_batch_meta;
use crate::stream::attach::FrameResults;
use crate::values::log::CAT;

/// cairo's pixels are 32-bit words in the machine's byte order.
const FORMATS: [VideoFormat; 2] = if cfg!(target_endian = "little") {
    [VideoFormat::Bgrx, VideoFormat::Bgra]
} else {
    [VideoFormat::Xrgb, VideoFormat::Argb]
};

glib::wrapper! {
    pub struct Painter(ObjectSubclass<State>)
        @extends gst_video::VideoFilter, gst_base::BaseTransform, gst::Element, gst::Object;
}

pub struct State {
    pub style: Mutex<Style>,
    batch_warning: Once,
}

#[glib::object_subclass]
impl ObjectSubclass for State {
    const NAME: &'static str = "GstRsInferPainter";
    type Type = Painter;
    type ParentType = gst_video::VideoFilter;

    fn new() -> Self {
        Self {
            style: Mutex::default(),
            batch_warning: Once::new(),
        }
    }
}

impl ObjectImpl for State {}
impl GstObjectImpl for State {}

impl ElementImpl for State {
    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: Lazy<[gst::PadTemplate; 2]> = Lazy::new(|| {
            let caps = gst_video::VideoCapsBuilder::new()
                .format_list(FORMATS)
                .build();
            crate::front::pad_templates(&caps, &caps)
        });
        &*TEMPLATES
    }
}

impl BaseTransformImpl for State {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;
}

impl VideoFilterImpl for State {
    fn transform_frame_ip(
        &self,
        frame: &mut VideoFrameRef<&mut gst::BufferRef>,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        if has_batch_meta(frame.buffer()) {
            self.batch_warning.call_once(|| {
                gst::element_imp_warning!(
                    self,
                    gst::StreamError::NotImplemented,
                    ("rsinferoverlay does not draw NvDsBatchMeta: after nvstreammux, use nvdsosd")
                );
            });
        }
        let results = FrameResults::gather(frame.buffer(), Some([frame.width(), frame.height()]));
        let style = self.style.lock().clone();
        // A picture without its boxes is better than a stopped stream.
        if let Err(cause) = paint(frame, &results, &style) {
            gst::warning!(CAT, imp = self, "could not draw everything: {cause}");
        }
        Ok(gst::FlowSuccess::Ok)
    }
}

fn paint(
    frame: &mut VideoFrameRef<&mut gst::BufferRef>,
    results: &FrameResults,
    style: &Style,
) -> Result<(), cairo::Error> {
    let format = if frame.format_info().has_alpha() {
        cairo::Format::ARgb32
    } else {
        cairo::Format::Rgb24
    };
    let width = frame.width();
    let height = frame.height();
    let stride = frame.plane_stride()[0];
    let row_bytes = usize::try_from(stride).map_err(|_| cairo::Error::InvalidStride)?;
    let pixels = frame.plane_data_mut(0).ok();
    let pixels = pixels.filter(|pixels| pixels.as_ptr().cast::<u32>().is_aligned());
    let pixels = pixels.filter(|pixels| pixels.len() >= row_bytes * height as usize);
    let pixels = pixels.ok_or(cairo::Error::InvalidStride)?.as_mut_ptr();
    // SAFETY: the plane has `height` rows of `stride` bytes, and the surface is finished before
    // the frame is unmapped.
    let surface = unsafe {
        cairo::ImageSurface::create_for_data_unsafe(
            pixels,
            format,
            width as i32,
            height as i32,
            stride,
        )
    }?;
    let outcome = draw::results(&surface, results, style);
    surface.finish();
    outcome
}
